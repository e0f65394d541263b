"""The keywords of `LLMConfig`, for type checkers. A chat never imports this module.

`keys.py` has the types that values must have once they are read. These are wider: a setting may be None, a tuple or a
`SecretStr`, and go by another library's name. A test keeps the two lists alike.
"""

from __future__ import annotations

from collections.abc import Callable, Mapping, Sequence
from os import PathLike
from typing import Any, Literal, TypedDict

from pydantic import AnyUrl, SecretStr

from groupchat.models.calls import Model


class ModelOptions(TypedDict, total=False):
    """The settings of a model. None leaves one unset."""

    temperature: float | None
    top_p: float | None
    top_k: int | None
    min_p: float | None
    frequency_penalty: float | None
    presence_penalty: float | None
    repetition_penalty: float | None
    repeat_penalty: float | None
    seed: int | None
    logit_bias: Mapping[Any, Any] | None
    stop: Sequence[str] | None
    max_tokens: int | None
    max_completion_tokens: int | None
    num_ctx: int | None
    reasoning_effort: str | None
    thinking: Mapping[Any, Any] | None
    verbosity: str | None
    tool_choice: str | Mapping[str, Any] | None
    parallel_tool_calls: bool | None
    web_search_options: Mapping[Any, Any] | None
    response_format: type[Any] | Mapping[str, Any] | Literal["text", "json", "json_object"] | None
    user: str | None
    service_tier: str | None
    prompt_cache_key: str | None
    store: bool | None
    metadata: Mapping[Any, Any] | None
    safe_prompt: bool | None
    safety_settings: Sequence[Any] | None
    api_version: str | None
    azure_deployment: str | None
    azure_ad_token: str | SecretStr | None
    azure_ad_token_provider: Callable[..., Any] | Literal["DEFAULT"] | None
    aws_region: str | None
    aws_access_key: str | SecretStr | None
    aws_secret_key: str | SecretStr | None
    aws_session_token: str | SecretStr | None
    aws_profile_name: str | None
    project_id: str | None
    location: str | None
    google_application_credentials: str | None
    model: str | Model | None
    api_type: str | None
    api_key: str | SecretStr | None
    base_url: str | AnyUrl | None
    organization: str | None
    transport: Literal["direct", "litellm"] | None
    tags: Sequence[str] | None
    routing_method: Literal["fixed_order", "round_robin"] | None
    steering: Literal["default", "guided"] | None
    stream: bool | None
    tools: Sequence[Mapping[str, Any]] | None
    functions: Sequence[Mapping[str, Any]] | None
    thinking_budget: int | None
    prompt_cache: Literal["5m", "1h", "off"] | None
    timeout: float | None
    max_retries: int | None
    rpm: int | None
    tpm: int | None
    retry_wait: float | None
    price: Sequence[float] | None
    context_window: int | None
    cache_seed: int | str | None
    cache_path_root: str | PathLike[str] | None
    default_headers: Mapping[Any, Any] | None
    default_query: Mapping[Any, Any] | None
    extra_body: Mapping[Any, Any] | None
    litellm_params: Mapping[Any, Any] | None
    drop_params: bool | None

    # Other names for the above
    api_base: str | AnyUrl | None
    azure_endpoint: str | AnyUrl | None
    client_host: str | AnyUrl | None
    extra_headers: Mapping[Any, Any] | None
    extra_query: Mapping[Any, Any] | None
    request_timeout: float | None
    stop_sequences: Sequence[str] | None
    max_output_tokens: int | None
    num_predict: int | None
    random_seed: int | None
    gcp_project_id: str | None
    gcp_region: str | None
    aws_region_name: str | None
    aws_access_key_id: str | SecretStr | None
    aws_secret_access_key: str | SecretStr | None
    vertex_project: str | None
    vertex_location: str | None

    # AG2's, with the values that ask for nothing
    n: Literal[1] | None
    hide_tools: Literal["never"] | None
    native_tool_calls: Literal[True] | None
    allow_format_str_template: Literal[False] | None
    model_client_cls: None
    http_client: None
    proxy: None
    check_every_ms: None
