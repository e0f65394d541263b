"""Which hosts may be sent the keys that the environment holds for a provider."""

from __future__ import annotations

from urllib.parse import urlsplit

from groupchat.models.settings import ModelSettings
from groupchat.providers.model_names import Environment
from groupchat.providers.registry import PROVIDERS

_AZURE = (
    "api.cognitive.microsoft.com",
    *(f"{service}.azure.{cloud}" for service in ("openai", "cognitiveservices", "ai") for cloud in ("com", "us", "cn")),
)
_THIS_MACHINE = ("localhost", "127.0.0.1", "::1")
# The domains of providers that have several hosts, or no row in the table.
_DOMAINS = {
    "openai": ("api.openai.com",),
    "azure": _AZURE,
    "azure_ai": _AZURE,
    "cohere": ("cohere.com", "cohere.ai"),
    "cohere_chat": ("cohere.com", "cohere.ai"),
    "databricks": ("databricks.com", "azuredatabricks.net"),
    "gemini": ("generativelanguage.googleapis.com",),
    "huggingface": ("huggingface.co", "huggingface.cloud"),
    "ollama": ("ollama.com",),
    "perplexity": ("perplexity.ai",),
    "together_ai": ("together.xyz",),
    "watsonx": ("ml.cloud.ibm.com",),
}


def may_send_keys(provider: str, settings: ModelSettings, environment: Environment) -> bool:
    """Say whether every address that a config gives is the provider's own, or one that the environment names."""
    passed_on = settings.get("litellm_params", {})
    given = [url for url in (settings.get("base_url"), passed_on.get("api_base"), passed_on.get("base_url")) if url]
    if not given:
        return True
    row = PROVIDERS.get(provider)
    variables = row.url_variables if row else [f"{provider.upper()}_API_BASE"]
    homes = [url for url in (row.base_url if row else None, *map(environment.get, variables)) if url]
    domains = _DOMAINS.get(provider, ())
    if provider == "ollama":  # its home is this machine, on whichever port
        homes += [url for url in map(str, given) if (origin := _origin(url)) and origin[1] in _THIS_MACHINE]
    if row and not homes and not domains:  # a server that people host themselves has only the config's address
        return True
    return all(_is_home(_origin(str(url)), homes, domains) for url in given)


def _is_home(origin: tuple[str, str, int] | None, homes: list[str], domains: tuple[str, ...]) -> bool:
    if origin is None:
        return False
    scheme, host, _ = origin
    is_in_domain = scheme == "https" and any(f".{host}".endswith(f".{domain}") for domain in domains)
    return is_in_domain or origin in map(_origin, homes)


def _origin(url: str) -> tuple[str, str, int] | None:
    try:
        parts = urlsplit(url)
        return parts.scheme, parts.hostname or "", parts.port or (443 if parts.scheme == "https" else 80)
    except ValueError:
        return None
