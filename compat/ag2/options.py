"""Options that AG2 took and we cannot honour. Where leaving one out is safe, it is dropped with one warning."""

from __future__ import annotations

from collections.abc import Mapping
from typing import Any

import groupchat
from compat.ag2.model_clients import ClientModel
from compat.notices import warn_ignored

# None of these decides where a request goes. Those that do, such as `http_client`, are still refused.
IDLE_MODEL_KEYS = frozenset(
    {"api_rate_limit", "cache", "check_every_ms", "hide_tools", "max_retry_period", "native_tool_calls"}
    | {"retry_wait_time", "use_cache"}
)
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
        return {"model": ClientModel(config)}
    for key in config.keys() & IDLE_MODEL_KEYS:
        warn_ignored(f"{key!r} in llm_config")
    kept = {key: value for key, value in config.items() if key not in IDLE_MODEL_KEYS}
    return {**kept, "config_list": model_options(kept["config_list"])} if "config_list" in kept else kept


def manager_options(given: Mapping[str, Any]) -> dict[str, Any]:
    """Return the options for a swarm's manager without those that have no effect, and warn of each."""
    options = {key: value for key, value in given.items() if key not in _IDLE_MANAGER_KEYS}
    for key in given.keys() & _IDLE_MANAGER_KEYS:
        if given[key] not in ("NEVER", False):
            warn_ignored(f"The manager's {key}")
    if "llm_config" in options:
        options["llm_config"] = model_options(options["llm_config"])
    return options
