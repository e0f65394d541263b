"""Options that AG2 took and we cannot honour. Where leaving one out is safe, it is dropped with one warning."""

from __future__ import annotations

import math
import sys
from collections.abc import Mapping
from contextlib import suppress
from typing import Any, NoReturn

import groupchat
from compat.ag2.model_clients import ClientModel
from compat.notices import warn_ignored
from groupchat._util.text import suggest
from groupchat.models.keywords import ModelOptions

# None of these decides where a request goes. Those that do, such as `http_client`, are still refused.
IDLE_MODEL_KEYS = frozenset(
    {"api_rate_limit", "cache", "check_every_ms", "hide_tools", "max_retry_period", "native_tool_calls"}
    | {"retry_wait_time", "use_cache"}
)
_MODEL_KEYS = ("config_list", *ModelOptions.__annotations__)
_NUMBERS = ("temperature", "top_p", "max_tokens", "seed", "timeout", "request_timeout", "max_retries")
_IDLE_MANAGER_KEYS = frozenset(
    {"code_execution_config", "default_auto_reply", "human_input_mode", "max_consecutive_auto_reply"}
)


class LLMConfig(groupchat.LLMConfig):
    """An `LLMConfig` that also accepts, with a warning, AG2's keys that have no effect here."""

    __slots__ = ()
    _adapts_requests = False
    _sends_keys_to_any_host = True

    def __init__(self, *configs: Any, **settings: Any) -> None:
        super().__init__(*map(model_options, configs), **model_options(settings))


def model_options(config: Any) -> Any:
    """Return an `llm_config` of any form without the keys that have no effect, and warn of each."""
    if isinstance(config, list | tuple):
        return [model_options(entry) for entry in config]
    if not isinstance(config, dict):
        return config
    if config.get("model_client_cls") and "config_list" not in config:
        return {"model": ClientModel(config), **({"tags": config["tags"]} if "tags" in config else {})}
    idle = {key for key in config if key in IDLE_MODEL_KEYS or _means_nothing(key, config[key])}
    for key in idle:
        warn_ignored(f"{key!r} in llm_config")
    kept = {key: _as_number(value) if key in _NUMBERS else value for key, value in config.items() if key not in idle}
    return {**kept, "config_list": model_options(kept["config_list"])} if "config_list" in kept else kept


def _means_nothing(key: object, value: object) -> bool:
    """Tell whether a key is unknown, and safe to drop. One that may be a misspelt address or key is not."""
    name = str(key).strip().lower()
    if name in _MODEL_KEYS or suggest(name, _MODEL_KEYS) or "://" in str(value):
        return False
    return not any(word in name for word in ("url", "host", "endpoint", "base", "client", "prox", "model", "config"))


def _as_number(value: object) -> object:
    """Read a number that came as text, as from an environment variable."""
    for kind in (int, float) if isinstance(value, str) else ():
        with suppress(ValueError):
            return kind(str(value))
    return value


def agent_options(given: Mapping[str, Any]) -> dict[str, Any]:
    """Return an agent's options in the types that a native agent wants. AG2 checked none until it was used."""
    options = dict(given)
    if (test := options.get("is_termination_msg")) is not None and not callable(test):

        def refuse(message: object) -> NoReturn:
            raise groupchat.DefinitionError(f"is_termination_msg must be a function, not {type(test).__name__}.")

        options["is_termination_msg"] = refuse
    for key in ("system_message", "description"):
        lines = options.get(key)
        if isinstance(lines, tuple | list | set) and all(isinstance(line, str) for line in lines):  # a stray comma
            options[key] = "\n".join(lines)
    if isinstance(limit := _as_number(options.get("max_consecutive_auto_reply")), int | float):
        options["max_consecutive_auto_reply"] = math.ceil(max(0, min(limit, sys.maxsize)))
    return options


def manager_options(given: Mapping[str, Any]) -> dict[str, Any]:
    """Return the options for a swarm's manager without those that have no effect, and warn of each."""
    options = {key: value for key, value in given.items() if key not in _IDLE_MANAGER_KEYS}
    for key in given.keys() & _IDLE_MANAGER_KEYS:
        if given[key] not in ("NEVER", False):
            warn_ignored(f"The manager's {key}")
    if "llm_config" in options:
        options["llm_config"] = model_options(options["llm_config"])
    return options
