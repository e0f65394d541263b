"""Where an entry of a config list leads, with which key, and in which dialect."""

from __future__ import annotations

from dataclasses import replace
from pkgutil import resolve_name
from urllib.parse import quote, unquote, urlsplit

from groupchat._util.regexes import late_regex
from groupchat._util.text import listing
from groupchat.errors import DefinitionError
from groupchat.models.settings import ModelSettings, public_url
from groupchat.providers.dialects.base import Dialect, Endpoint, Provider
from groupchat.providers.dialects.chat_completions import ChatCompletions
from groupchat.providers.dialects.fields import REASONING_MODEL
from groupchat.providers.hosts import may_send_keys
from groupchat.providers.model_names import Environment, label_of, provider_and_model
from groupchat.providers.registry import ANY_SERVER, PROVIDERS

_RESPONSES = "groupchat.providers.dialects.openai_responses:OpenAIResponses"
_LEAST_OUTPUT_TOKENS = 16  # the Responses API refuses a lower limit
_AZURE_API_VERSION = "2025-02-01-preview"
_VERSION_VARIABLES = ("AZURE_API_VERSION", "OPENAI_API_VERSION")
# Variables that hold a token, which goes in the header Authorization.
_TOKEN_VARIABLES = {"azure": ("AZURE_AD_TOKEN", "AZURE_OPENAI_AD_TOKEN"), "anthropic": ("ANTHROPIC_AUTH_TOKEN",)}
_OTHER_SIGN_INS = frozenset({"azure_ad_token_provider", "default_headers", "litellm_params"})
# Tokens that must first be exchanged, or need headers of their own. LiteLLM knows how.
_INDIRECT_TOKENS = ("oidc/", "sk-ant-oat")

_OPENAI_MODEL = late_regex(r"gpt-|o\d|codex|computer-use")
# OpenAI's models that take tools on /chat/completions, those that do so only without reasoning, and those only there.
_CHAT_MODEL = late_regex(r"(?!.*-(pro|codex|deep-research))(gpt-[34]|o[134]|gpt-5(\.[1-3])?(-|$)|gpt-(oss|audio))")
_CHAT_MODEL_WITHOUT_EFFORT = late_regex(r"gpt-5\.[45](?!.*-(pro|codex))(-|$)")
_ONLY_CHAT_MODEL = late_regex(r".*-(chat|search|audio)|o1-(mini|preview)")


def resolve_endpoint(settings: ModelSettings, environment: Environment, trusts_any_host: bool = False) -> Endpoint:
    name, model = provider_and_model(settings, environment)
    row = PROVIDERS.get(name, ANY_SERVER)
    base_url = settings.get("base_url") or environment.first(*row.url_variables) or row.base_url
    if base_url:
        _check_url(base_url)
    is_trusted = trusts_any_host or may_send_keys(name, settings, environment)
    api_key, key_header = _key_and_header(name, row, settings, environment if is_trusted else None)
    # The reply cache is named after this, so it may not change with the table.
    stated_url = settings.get("base_url")
    if name == "ollama" or (name == "openai" and environment.first(*row.url_variables)):
        stated_url = base_url
    if settings.get("api_type", "").lower() == "responses" and not model.startswith("responses/"):
        model = f"responses/{model}"
    endpoint = Endpoint(
        provider_name=name,
        provider=_row_of_host(base_url) if name == "openai" else row,
        dialect=None,
        model=model,
        label=label_of(settings),
        base_url=base_url,
        api_key=api_key,
        key_header=key_header,
        is_trusted=is_trusted,
        address=f"{name} {stated_url} {settings.get('azure_deployment')}",
    )
    if name == "azure" and not (is_trusted or api_key or settings.keys() & _OTHER_SIGN_INS):
        raise DefinitionError(
            "its host is not Azure's, so it is sent no key or identity from the environment. "
            "Give api_key in llm_config, or set AZURE_API_BASE to that host."
        )
    if dialect := _choose_dialect(endpoint, settings):
        return _prepare_direct(endpoint, dialect, settings, environment)
    # LiteLLM finds the rest by itself.
    return replace(endpoint, base_url=stated_url, api_key=api_key if name == "openai" else settings.get("api_key"))


def move_to_responses(endpoint: Endpoint, settings: ModelSettings) -> Endpoint | None:
    """Return the same model on its server's Responses API, or None if the config is tied to Chat Completions."""
    responses = _load(_RESPONSES)
    if endpoint.dialect is not ChatCompletions or responses.unsendable(settings) or "extra_body" in settings:
        return None
    address, mark, query = str(endpoint.base_url).partition("?")
    address = address.rstrip("/").removesuffix(ChatCompletions.path)
    if endpoint.provider_name != "azure":
        return replace(endpoint, dialect=responses, base_url=address + mark + query)
    resource, _, deployment = address.partition("/deployments/")
    model = unquote(deployment) or settings.get("azure_deployment", endpoint.model)
    return replace(endpoint, dialect=responses, model=model, base_url=_azure_url(resource, model, "v1"))


def _key_and_header(
    name: str, row: Provider, settings: ModelSettings, environment: Environment | None
) -> tuple[str | None, str]:
    header = row.key_header
    key = settings.get("api_key") or (environment.first(*row.key_variables) if environment else None)
    if name == "azure" and "azure_ad_token" in settings:
        key = settings["azure_ad_token"]
        header = "Authorization"
    elif not key and environment and name in _TOKEN_VARIABLES:
        key = environment.first(*_TOKEN_VARIABLES[name])
        header = "Authorization"
    if key and not (key.isascii() and key.isprintable()):
        raise DefinitionError("its API key holds a line break or a character outside ASCII. Copy the key again.")
    return key, header


def _row_of_host(base_url: str | None) -> Provider:
    """Find the provider that a base URL belongs to, so that its quirks also apply when it is configured as OpenAI."""
    host = urlsplit(base_url or "").hostname or ""
    if f".{host}".endswith(".api.openai.com"):
        return PROVIDERS["openai"]
    for row in PROVIDERS.values():
        is_hosted = row.dialect is ChatCompletions and str(row.base_url).startswith("https:")
        if is_hosted and urlsplit(str(row.base_url)).hostname == host:
            return replace(row, path_prefix="", model_prefix="", litellm_keys=(), base_url=None)
    return ANY_SERVER


def _choose_dialect(endpoint: Endpoint, settings: ModelSettings) -> type[Dialect] | None:
    """Choose an endpoint's dialect. Return None for a model that is reached through LiteLLM."""
    transport = settings.get("transport")
    if transport == "litellm":
        return None
    if endpoint.provider_name not in PROVIDERS or not endpoint.base_url:
        if transport == "direct":
            raise DefinitionError("transport='direct' needs a base_url, and api_type 'openai' or 'anthropic'.")
        return None
    is_responses = endpoint.model.startswith("responses/")
    dialect = _load(_RESPONSES if is_responses and endpoint.provider_name == "openai" else endpoint.provider.dialect)
    if transport == "direct":
        if keys := dialect.unsendable(settings):
            raise DefinitionError(f"its protocol has no field for {listing(keys)}. Remove that, or use extra_body.")
        return dialect
    if dialect.unsendable(settings) or _needs_litellm(endpoint, settings):
        return None
    if endpoint.provider is PROVIDERS["openai"] and not is_responses:
        return _choose_openai_dialect(endpoint.model, settings)
    return dialect


def _load(dialect: type[Dialect] | str) -> type[Dialect]:
    return resolve_name(dialect) if isinstance(dialect, str) else dialect


def _needs_litellm(endpoint: Endpoint, settings: ModelSettings) -> bool:
    if settings.get("drop_params") or settings.get("litellm_params"):
        return True
    if any(key in settings for key in endpoint.provider.litellm_keys):
        return True
    if (endpoint.api_key or "").startswith(_INDIRECT_TOKENS):
        return True
    if endpoint.provider_name != "azure":
        return False
    # With no key, Azure signs in by an identity. Its Responses API is not OpenAI's, in its address and its versions.
    return not endpoint.api_key or endpoint.model.startswith("responses/") or _needs_responses(endpoint.model, settings)


def _choose_openai_dialect(model: str, settings: ModelSettings) -> type[Dialect] | None:
    """Choose between OpenAI's two APIs. Only on Responses does a model keep its reasoning from call to call."""
    needs_responses = _needs_responses(model, settings)
    if _ONLY_CHAT_MODEL.match(model) or not (needs_responses or REASONING_MODEL.match(model)):
        return ChatCompletions
    responses = _load(_RESPONSES)
    is_short = settings.get("max_tokens", _LEAST_OUTPUT_TOKENS) < _LEAST_OUTPUT_TOKENS
    if responses.unsendable(settings) or "extra_body" in settings or is_short:  # written for chat completions
        return None if needs_responses else ChatCompletions
    return responses


def _needs_responses(model: str, settings: ModelSettings) -> bool:
    if not _OPENAI_MODEL.match(model) or _CHAT_MODEL.match(model):
        return False
    return "reasoning_effort" in settings or not _CHAT_MODEL_WITHOUT_EFFORT.match(model)


def _prepare_direct(
    endpoint: Endpoint, dialect: type[Dialect], settings: ModelSettings, environment: Environment
) -> Endpoint:
    row = endpoint.provider
    is_openai = row is PROVIDERS["openai"]
    is_hosted = endpoint.base_url == row.base_url and endpoint.provider_name != "ollama"
    needs_key = row.key_variables and (is_openai or is_hosted)
    if needs_key and not endpoint.api_key and "default_headers" not in settings:
        raise DefinitionError(f"it has no API key. Set {row.key_variables[0]}, or give api_key in llm_config.")
    if is_openai and "thinking_budget" in settings:
        raise DefinitionError("OpenAI takes no thinking_budget. Use reasoning_effort.")
    has_prefix = endpoint.model.startswith("responses/") and dialect is _load(_RESPONSES)
    model = endpoint.model.removeprefix("responses/") if has_prefix else endpoint.model
    if "/" not in model:
        model = row.model_prefix + model
    base_url = endpoint.base_url
    if endpoint.provider_name == "azure":
        version = settings.get("api_version") or environment.first(*_VERSION_VARIABLES) or _AZURE_API_VERSION
        base_url = _azure_url(str(base_url), settings.get("azure_deployment", model), version)
    return replace(endpoint, dialect=dialect, model=model, base_url=base_url)


def _azure_url(base_url: str, deployment: str, version: str) -> str:
    """Build a deployment's address from that of its Azure resource. In the API called v1, all deployments share one."""
    address, _, query = base_url.partition("?")
    address = address.rstrip("/")
    if address.endswith("/openai/v1") or version in ("v1", "preview", "latest"):
        address = address.removesuffix("/v1").removesuffix("/openai") + "/openai/v1"
        return f"{address}?{query}" if query else address
    if "/deployments/" not in address:
        address = f"{address.removesuffix('/openai')}/openai/deployments/{quote(deployment)}"
    if "api-version=" not in query:
        query = f"{query}&api-version={quote(version)}".removeprefix("&")
    return f"{address}?{query}"


def _check_url(url: str) -> None:
    try:
        parts = urlsplit(url)
        valid = parts.scheme in ("http", "https") and bool(parts.hostname) and parts.port != 0
    except ValueError:
        valid = False
    if not valid:
        raise DefinitionError(f"its base URL {public_url(url)!r} is not one such as 'http://localhost:8000/v1'.")
