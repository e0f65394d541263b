"""The keys that a model config may hold, and the type of each."""

from collections.abc import Callable
from functools import cache
from os import PathLike
from typing import Annotated, Any, Literal, Protocol, TypedDict, get_args, runtime_checkable

from pydantic import ConfigDict, Field, TypeAdapter, ValidationError

from groupchat._util.structs import FrozenStruct


class InProcessModel:
    """The base of `Model`, by which a config recognizes one without importing the requests that it answers."""


class _Said(FrozenStruct, frozen=True):
    """An annotation that holds the words in which an error describes a type."""

    words: str


@runtime_checkable
class _HasSchema(Protocol):
    def model_json_schema(self) -> Any: ...


_Text = Annotated[str, _Said("text")]
_Flag = Annotated[bool, _Said("True or False")]
_Number = Annotated[float, _Said("a number")]
_Integer = Annotated[int, _Said("a whole number")]
_Count = Annotated[int, Field(ge=0), _Said("a whole number, 0 or more")]
_Quota = Annotated[int, Field(ge=1), _Said("a whole number, 1 or more")]
_Dict = Annotated[dict[Any, Any], _Said("a dict")]
_List = Annotated[list[Any], _Said("a list")]
_Schemas = Annotated[list[dict[Any, Any]], _Said("JSON schemas")]
_Price = Annotated[
    list[Annotated[float, Field(ge=0)]],
    Field(min_length=2, max_length=4),
    _Said("[prompt, completion], and then perhaps cache reads and cache writes, in dollars per 1,000 tokens"),
]


class RequestKeys(TypedDict, total=False):
    """Fields of a request, under the names that OpenAI's chat protocol has for them."""

    temperature: _Number
    top_p: _Number
    top_k: _Integer
    min_p: _Number
    frequency_penalty: _Number
    presence_penalty: _Number
    repetition_penalty: _Number
    repeat_penalty: _Number
    seed: _Integer
    logit_bias: _Dict
    stop: Annotated[str | list[Any], _Said("text or a list")]
    max_tokens: _Integer
    max_completion_tokens: _Integer
    num_ctx: _Integer
    reasoning_effort: _Text
    thinking: _Dict
    verbosity: _Text
    tool_choice: Annotated[str | dict[Any, Any], _Said("text or a dict")]
    parallel_tool_calls: _Flag
    web_search_options: _Dict
    response_format: Annotated[
        dict[Any, Any] | _HasSchema | Literal["text", "json", "json_object"],
        _Said("a pydantic class, a JSON schema or 'json_object'"),
    ]
    user: _Text
    service_tier: _Text
    prompt_cache_key: _Text
    store: _Flag
    metadata: _Dict
    safe_prompt: _Flag
    safety_settings: _List


class CloudKeys(TypedDict, total=False):
    """Where a cloud provider's model is and how to sign in, under AG2's names."""

    api_version: _Text
    azure_deployment: _Text
    azure_ad_token: _Text
    azure_ad_token_provider: Annotated[Callable[..., Any] | Literal["DEFAULT"], _Said("a function or 'DEFAULT'")]
    aws_region: _Text
    aws_access_key: _Text
    aws_secret_key: _Text
    aws_session_token: _Text
    aws_profile_name: _Text
    project_id: _Text
    location: _Text
    google_application_credentials: _Text


class ConfigKeys(RequestKeys, CloudKeys, total=False):
    model: Annotated[str | InProcessModel, _Said("a model's name or a Model")]
    api_type: _Text
    api_key: _Text
    base_url: _Text
    organization: _Text
    transport: Literal["direct", "litellm"]
    tags: _List
    routing_method: Literal["fixed_order", "round_robin"]

    steering: Literal["default", "guided"]
    stream: _Flag
    tools: _Schemas
    functions: _Schemas
    thinking_budget: _Count
    prompt_cache: Literal["5m", "1h", "off"]

    timeout: Annotated[float, Field(gt=0), _Said("a number of seconds above 0")]
    max_retries: _Count
    retry_wait: Annotated[float, Field(ge=0), _Said("a number of seconds")]
    rpm: _Quota
    tpm: _Quota
    price: _Price
    context_window: _Count
    cache_seed: Annotated[int | str, _Said("a whole number, text or None")]
    cache_path_root: Annotated[str | PathLike[Any], _Said("a folder")]

    default_headers: _Dict
    default_query: _Dict
    extra_body: _Dict
    litellm_params: _Dict
    drop_params: _Flag


REQUEST_KEYS = RequestKeys.__annotations__.keys()
KNOWN_KEYS = ConfigKeys.__annotations__.keys()

_STRICT = ConfigDict(strict=True, allow_inf_nan=False, arbitrary_types_allowed=True)


def expected_instead(key: str, value: object) -> str | None:
    """Describe what the value of `key` must be, or return None if `value` is valid."""
    kind = ConfigKeys.__annotations__[key]
    try:
        _adapter(kind).validate_python(value)
    except ValidationError:
        last = get_args(kind)[-1]
        return last.words if isinstance(last, _Said) else " or ".join(map(repr, get_args(kind)))
    return None


@cache
def _adapter(kind: Any) -> TypeAdapter[Any]:
    """Build the validator for one type.

    Each is built on demand, so that a program pays only for the keys that it uses.
    """
    return TypeAdapter(kind, config=_STRICT)
