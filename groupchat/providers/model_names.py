"""Which provider, and which of its models, an entry of a config list names."""

from __future__ import annotations

import os

from groupchat.models.settings import ModelSettings
from groupchat.providers.registry import PROVIDERS

# LiteLLM's names for AG2's api types, where they differ.
_API_TYPES = {
    "open_ai": "openai",
    "responses": "openai",
    "google": "gemini",
    "together": "together_ai",
    "cohere": "cohere_chat",
    "ollama_chat": "ollama",
    "vllm": "hosted_vllm",
}
# These, and the table's names, mean a provider even beside a base URL.
# There, any other prefix is part of the model's name, as in "Qwen/Qwen3-8B".
_LITELLM_PREFIXES = frozenset(
    {"azure_ai", "bedrock", "cohere", "cohere_chat", "databricks", "gemini", "huggingface", "ollama_chat"}
    | {"perplexity", "sagemaker", "vertex_ai", "watsonx"}
)
_FAMILIES = {"claude": "anthropic", "gemini": "gemini"}


class Environment:
    """Reads environment variables, and knows later whether any that it read has changed."""

    def __init__(self) -> None:
        self._read: dict[str, str | None] = {}

    def get(self, name: str) -> str | None:
        value = self._read[name] = os.environ.get(name)
        return (value or "").strip() or None

    def first(self, *names: str) -> str | None:
        return next(filter(None, map(self.get, names)), None)

    def has_changed(self, unchanged: list[Environment]) -> bool:
        """Tell whether a variable has changed. `unchanged` holds those just found to be current, and grows."""
        if any(self._read == other._read for other in unchanged):
            return False
        if any(os.environ.get(name) != value for name, value in self._read.items()):
            return True
        unchanged.append(self)
        return False


def label_of(settings: ModelSettings) -> str:
    """Return the model's name as usage, prices and errors show it."""
    provider, model = provider_and_model(settings, Environment())
    return str(settings["model"]) if provider == "openai" else f"{provider}/{model}"


def provider_and_model(settings: ModelSettings, environment: Environment) -> tuple[str, str]:
    name: str = settings["model"]
    api_type = settings.get("api_type", "").lower()
    provider = _API_TYPES.get(api_type, api_type)
    prefix, _, rest = name.partition("/")
    named = _API_TYPES.get(prefix, prefix) if rest else None
    if provider in ("gemini", "anthropic") and "project_id" in settings and "api_key" not in settings:
        return "vertex_ai", name
    if provider and provider != "openai":
        return provider, rest if named == provider else name
    base_url = settings.get("base_url")
    is_elsewhere = base_url or environment.first(*PROVIDERS["openai"].url_variables)
    if (provider and is_elsewhere) or (base_url and _is_name_at_router(name, base_url, settings)):
        return "openai", name
    if named and (prefix in PROVIDERS or prefix in _LITELLM_PREFIXES or not is_elsewhere):
        return named, rest
    if provider or is_elsewhere:
        return "openai", name
    return _FAMILIES.get(name.partition("-")[0], "openai"), name


def _is_name_at_router(name: str, base_url: str, settings: ModelSettings) -> bool:
    """Return whether the "maker/" in a name is part of a router's name for the model, and so not a provider prefix."""
    if name.startswith("openai/gpt-oss") or ("//openrouter.ai/" in base_url and not name.startswith("openrouter/")):
        return True
    if "//api.anthropic.com/" in base_url:
        return False
    # A base URL for Anthropic's protocol is usually given without /v1.
    return name.startswith("anthropic/") and base_url.rstrip("/").endswith("/v1") and "transport" not in settings
