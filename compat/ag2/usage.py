"""The tokens and dollars that agents have spent."""

from __future__ import annotations

import threading
from collections.abc import Iterable, Mapping
from typing import Any

from groupchat import ConversableAgent

_adding = threading.Lock()  # chats on several threads may share an agent


def gather_usage_summary(agents: Iterable[ConversableAgent]) -> dict[str, dict[str, Any]]:
    """Add up the agents' tokens and dollars, by model. An unknown cost is None."""
    listed = list(agents)
    return {
        "usage_including_cached_inference": _total(agent.get_total_usage() for agent in listed),
        "usage_excluding_cached_inference": _total(agent.get_actual_usage() for agent in listed),
    }


def charge(agent: Any, cost: Mapping[str, Any]) -> None:
    if hasattr(agent, "_spent"):
        with _adding:
            add_usage(agent._spent, cost)


def _total(usages: Iterable[Mapping[str, Any] | None]) -> dict[str, Any]:
    total: dict[str, Any] = {"total_cost": 0.0}
    for usage in filter(None, usages):
        add_usage(total, usage)
    return total


def add_usage(total: dict[str, Any], more: Mapping[str, Any]) -> dict[str, Any]:
    for key, value in more.items():
        if isinstance(value, Mapping):
            add_usage(total.setdefault(key, {}), value)
        else:
            total[key] = None if None in (value, total.get(key, 0)) else total.get(key, 0) + value
    return total
