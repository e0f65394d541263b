"""Checking, copying and showing the settings of a model config. `keys.py` says which there are."""

from __future__ import annotations

from collections.abc import Mapping
from typing import Any, TypeAlias

from groupchat._util.text import suggest
from groupchat.errors import DefinitionError
from groupchat.models.keys import KNOWN_KEYS, InProcessModel, expected_instead

ModelSettings: TypeAlias = dict[str, Any]
"""One model's settings, by name."""

SECRET_KEYS = frozenset({"api_key", "azure_ad_token", "aws_access_key", "aws_secret_key", "aws_session_token"})
# These hold keys as often as not, so they are never shown either.
OPAQUE_KEYS = frozenset({"default_headers", "default_query", "litellm_params", "google_application_credentials"})
MASK = "********"

_ALIASES = {
    "api_base": "base_url",
    "azure_endpoint": "base_url",
    "client_host": "base_url",
    "extra_headers": "default_headers",
    "extra_query": "default_query",
    "request_timeout": "timeout",
    "stop_sequences": "stop",
    "max_output_tokens": "max_tokens",
    "num_predict": "max_tokens",
    "random_seed": "seed",
    "gcp_project_id": "project_id",
    "gcp_region": "location",
    "aws_region_name": "aws_region",
    "aws_access_key_id": "aws_access_key",
    "aws_secret_access_key": "aws_secret_key",
    "vertex_project": "project_id",
    "vertex_location": "location",
}
# AG2's keys that we cannot honour: the value that asks for nothing, and what to do instead of any other.
_NOT_OFFERED: dict[str, tuple[object, str]] = {
    "n": (1, "An agent gives one reply a turn."),
    "model_client_cls": (None, "Subclass groupchat.Model and pass an instance as llm_config."),
    "http_client": (None, "For a proxy set HTTPS_PROXY; for your own certificates set SSL_CERT_FILE."),
    "proxy": (None, "Set HTTPS_PROXY."),
    "hide_tools": ("never", "Gate a handoff with available=."),
    "native_tool_calls": (True, "Use a model that calls tools natively."),
    "allow_format_str_template": (False, "Use UpdateSystemMessage with a template."),
    "check_every_ms": (None, "It was for OpenAI's Assistants API."),
}


def validate_settings(given: Mapping[str, Any]) -> ModelSettings:
    """Return a validated copy of `given`, with our names for its keys.

    A mistake raises a `DefinitionError` that shows no secret.
    """
    settings: ModelSettings = {}
    for written, value in given.items():
        key = canonical(written)
        if key in _NOT_OFFERED:
            harmless, advice = _NOT_OFFERED[key]
            if value not in (None, harmless):
                raise DefinitionError(f"llm_config does not offer {written!r}. Remove it. {advice}")
        elif key not in KNOWN_KEYS:
            near = suggest(key, (*KNOWN_KEYS, "config_list"))
            advice = near or " Put a provider's own request fields in 'extra_body', and LiteLLM's in 'litellm_params'."
            raise DefinitionError(f"llm_config has the unknown key {written!r}.{advice}")
        else:
            value = _validate_value(key, value)
            if value is not None and settings.get(key) not in (None, value):
                raise DefinitionError(f"llm_config sets {key!r} twice, once as {written!r}. Keep one.")
            if value is not None or key not in settings:
                settings[key] = value
    return settings


def canonical(key: object) -> str:
    folded = str(key).strip().lower()
    return _ALIASES.get(folded, folded)


def _validate_value(key: str, value: Any) -> Any:
    if hasattr(value, "get_secret_value"):
        value = value.get_secret_value()
    elif key == "base_url" and value is not None:
        value = str(value)  # pydantic's and httpx's URL types
    elif key == "tags" and isinstance(value, str):
        value = [value]
    if isinstance(value, str) and not isinstance(value, InProcessModel) and key != "stop":
        value = value.strip() or None
    if value is None:
        return None
    value = plain_copy(value)
    if expected := expected_instead(key, value):
        shown = type(value).__name__ if key in SECRET_KEYS | OPAQUE_KEYS | {"model"} else f"{value!r:.80}"
        raise DefinitionError(f"llm_config's {key!r} must be {expected}, not {shown}.")
    return value


def plain_copy(value: Any) -> Any:
    """Copy nested dicts and lists. Models, classes and functions in them stay shared."""
    if isinstance(value, str | int | float):
        return value
    if isinstance(value, list | tuple):
        return [plain_copy(item) for item in value]
    if isinstance(value, Mapping):
        return {key: plain_copy(item) for key, item in value.items()}
    return value


def mask_secrets(settings: Mapping[str, Any]) -> ModelSettings:
    """Return a copy of `settings` that is safe to show, with everything that may be a secret masked."""
    shown = dict(settings)
    for written, value in settings.items():
        key = canonical(written)
        if value and (key in SECRET_KEYS or key in OPAQUE_KEYS or (key not in KNOWN_KEYS and key != "config_list")):
            shown[written] = MASK
        elif value and key == "base_url":
            shown[written] = public_url(str(value))
    return shown


def public_url(url: str) -> str:
    """Return a URL without its user, password and query."""
    scheme, slashes, rest = url.partition("?")[0].rpartition("://")
    return scheme + slashes + rest.rpartition("@")[2]


class ConfigEntry(dict[str, Any]):
    """One entry of a config list: a dict whose keys are attributes too, and whose repr shows no secret."""

    __slots__ = ()

    def __getattr__(self, name: str) -> Any:
        if name in self or name in KNOWN_KEYS:
            return self.get(name, "openai" if name == "api_type" else None)
        raise AttributeError(f"A config entry has no {name!r}.{suggest(name, KNOWN_KEYS)}")

    def __setattr__(self, name: str, value: Any) -> None:
        self.update(validate_settings({name: value}))

    def __repr__(self) -> str:
        return repr(mask_secrets(self))

    def copy(self) -> ConfigEntry:
        """Return a copy that shares no dict or list with this entry."""
        return ConfigEntry(plain_copy(self))

    def model_dump(self) -> ModelSettings:
        """Return a plain dict of the settings that are set, secrets included."""
        return {key: plain_copy(value) for key, value in self.items() if value is not None}
