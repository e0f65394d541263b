"""The providers that are called directly, and how each differs from the others. LiteLLM reaches the rest."""

from __future__ import annotations

import re
from dataclasses import fields
from typing import TYPE_CHECKING, Any, Unpack, get_args

from groupchat._util.text import refuse_unknown
from groupchat.errors import DefinitionError
from groupchat.providers.dialects.base import Provider, Quirk
from groupchat.providers.dialects.chat_completions import ChatCompletions

if TYPE_CHECKING:
    from groupchat.providers.keywords import ProviderOptions

# Each provider has words of its own for these, which LiteLLM knows.
_REASONING_AND_SEARCH = ("thinking", "thinking_budget", "web_search_options")


def _hosted(base_url: str, variable_prefix: str, *other_keys: str, **differences: Any) -> Provider:
    return Provider(
        dialect=ChatCompletions,
        base_url=base_url,
        url_variables=[f"{variable_prefix}_API_BASE"],
        key_variables=[f"{variable_prefix}_API_KEY", *other_keys],
        **{"litellm_keys": _REASONING_AND_SEARCH, **differences},
    )


def _self_hosted(variable_prefix: str) -> Provider:
    return Provider(
        dialect=ChatCompletions,
        url_variables=[f"{variable_prefix}_API_BASE"],
        key_variables=[f"{variable_prefix}_API_KEY"],
    )


ANY_SERVER = Provider(dialect=ChatCompletions)

PROVIDERS: dict[str, Provider] = {
    "openai": Provider(
        dialect=ChatCompletions,
        base_url="https://api.openai.com/v1",
        url_variables=["OPENAI_BASE_URL", "OPENAI_API_BASE"],
        key_variables=["OPENAI_API_KEY"],
        call_ids=".{1,40}",
    ),
    "anthropic": Provider(
        dialect="groupchat.providers.dialects.anthropic_messages:AnthropicMessages",
        base_url="https://api.anthropic.com",
        url_variables=["ANTHROPIC_API_BASE", "ANTHROPIC_BASE_URL"],
        key_variables=["ANTHROPIC_API_KEY"],
        key_header="x-api-key",
        path_prefix="/v1",
        call_ids="[A-Za-z0-9_-]{1,64}",
    ),
    "azure": Provider(
        dialect=ChatCompletions,
        url_variables=["AZURE_API_BASE", "AZURE_OPENAI_ENDPOINT"],
        key_variables=["AZURE_OPENAI_API_KEY", "AZURE_API_KEY"],
        key_header="api-key",
        call_ids=".{1,40}",
        litellm_keys=["azure_ad_token_provider", *_REASONING_AND_SEARCH],
    ),
    "cerebras": _hosted("https://api.cerebras.ai/v1", "CEREBRAS", quirks=["no_files"]),
    "deepinfra": _hosted("https://api.deepinfra.com/v1/openai", "DEEPINFRA", quirks=["no_files"]),
    "deepseek": _hosted(
        "https://api.deepseek.com/beta",
        "DEEPSEEK",
        quirks=["no_json_schema", "no_files"],
        renamed={"max_completion_tokens": "max_tokens"},
        wants_reasoning=True,
    ),
    "fireworks_ai": _hosted(
        "https://api.fireworks.ai/inference/v1",
        "FIREWORKS",
        "FIREWORKS_AI_API_KEY",
        "FIREWORKSAI_API_KEY",
        "FIREWORKS_AI_TOKEN",
        model_prefix="accounts/fireworks/models/",
        quirks=["no_files"],
    ),
    "groq": _hosted("https://api.groq.com/openai/v1", "GROQ", quirks=["no_files"]),
    "mistral": _hosted(
        "https://api.mistral.ai/v1",
        "MISTRAL",
        path_prefix="/v1",
        quirks=["no_stream_options"],  # it reports usage unasked
        renamed={"seed": "random_seed", "max_completion_tokens": "max_tokens"},
        call_ids="[A-Za-z0-9]{9}",
        litellm_keys=["reasoning_effort", *_REASONING_AND_SEARCH],
    ),
    "openrouter": _hosted("https://openrouter.ai/api/v1", "OPENROUTER", "OR_API_KEY", caches_claude=True),
    "sambanova": _hosted("https://api.sambanova.ai/v1", "SAMBANOVA", quirks=["no_files"]),
    "together_ai": _hosted(
        "https://api.together.ai/v1",
        "TOGETHER_AI",
        "TOGETHER_API_KEY",
        "TOGETHERAI_API_KEY",
        "TOGETHER_AI_TOKEN",
        quirks=["no_files"],
    ),
    "xai": _hosted("https://api.x.ai/v1", "XAI", quirks=["no_files"]),
    "ollama": Provider(
        dialect=ChatCompletions,
        base_url="http://localhost:11434",
        url_variables=["OLLAMA_API_BASE"],
        key_variables=["OLLAMA_API_KEY"],
        path_prefix="/v1",
        quirks=["no_files"],
        litellm_keys=["num_ctx", "repeat_penalty", "top_k"],  # its OpenAI endpoint ignores them
    ),
    "hosted_vllm": _self_hosted("HOSTED_VLLM"),
    "litellm_proxy": _self_hosted("LITELLM_PROXY"),
    "llamafile": _self_hosted("LLAMAFILE"),
    "lm_studio": _self_hosted("LM_STUDIO"),
}


def register_provider(name: str, **differences: Unpack[ProviderOptions]) -> None:
    """Add a provider, so that the model "name/model" is called directly. Call it before the first chat.

    Args:
        name: The prefix of its models. For a name that is known, the differences replace those of its row.
        **differences: How it differs from OpenAI's chat protocol: any of those below.
        base_url: Where it is.
        url_variables: Environment variables that give another base URL.
        key_variables: Environment variables that hold its key.
        key_header: The header for the key, if that is not "Authorization".
        path_prefix: An ending, such as "/v1", that is added to a base URL which lacks it.
        model_prefix: What is added to a model's name that has no slash.
        quirks: What it refuses, such as "no_system_role".
        renamed: Request fields that it knows by other names.
        call_ids: A regular expression for the ids of tool calls that it takes.
        wants_reasoning: Every assistant message must have `reasoning_content`.
        caches_claude: It serves Claude, and passes `cache_control` on.
        litellm_keys: Config keys that send an entry through LiteLLM.
        dialect: For contributors: the class that speaks its protocol.

    Raises:
        DefinitionError: The name, a keyword or a quirk is not valid.
    """
    if not isinstance(name, str) or not re.fullmatch(r"[a-z0-9_.-]+", name):
        raise DefinitionError(f"A provider's name is made of small letters, digits, '_', '.' and '-', unlike {name!r}.")
    columns = [column.name for column in fields(Provider)]
    refuse_unknown(differences, columns, "register_provider")
    before = PROVIDERS.get(name, ANY_SERVER)
    row: dict[str, Any] = {column: getattr(before, column) for column in columns} | dict(differences)
    for column in ("url_variables", "key_variables", "quirks", "litellm_keys"):
        if isinstance(row[column], str):
            row[column] = [row[column]]
    refuse_unknown(row["quirks"], get_args(Quirk), "A provider's list of quirks")
    try:
        re.compile(row["call_ids"])
    except (re.error, TypeError) as error:
        raise DefinitionError(f"call_ids must be a regular expression: {error}.") from None
    PROVIDERS[name] = Provider(**row)
