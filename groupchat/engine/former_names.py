"""Renames the agents in a loaded chat, as `former_names=` asks. The journal's earlier entries keep the old names."""

from __future__ import annotations

from collections.abc import Iterable, Mapping
from dataclasses import fields, is_dataclass, replace
from typing import Any

from groupchat.agents.agent import AgentBase
from groupchat.errors import DefinitionError
from groupchat.messages.message import Message
from groupchat.state.chat import GROWING, ChatState
from groupchat.state.commands import Say
from groupchat.state.cursor import Cursor
from groupchat.state.records import (
    Approval,
    ContextChange,
    Decision,
    DeferredCall,
    HistoryCut,
    ModelCall,
    PanelRound,
    Question,
    Retry,
    Route,
)

# The fields that hold an agent's name, a list of names, or a dict by name.
_NAMING: dict[type, tuple[str, ...]] = {
    Cursor: ("speaker", "last_speaker", "last_agent", "visited", "agents"),
    Message: ("name", "audience"),
    Route: ("name", "among"),
    Question: ("agent", "options"),
    Decision: ("after", "chosen"),
    ModelCall: ("agent",),
    ContextChange: ("agent",),
    HistoryCut: ("agent",),
    Approval: ("agent",),
    DeferredCall: ("agent",),
    Retry: ("agent",),
    Say: ("speaker",),
    PanelRound: ("views", "failed"),
}


def new_names(agents: Iterable[AgentBase]) -> dict[str, str]:
    """Map each former name of these agents to the agent's current name."""
    listed = list(agents)
    in_use = {agent.name for agent in listed}
    found: dict[str, str] = {}
    for agent in listed:
        for former in agent.former_names:
            if former in in_use or found.setdefault(former, agent.name) != agent.name:
                raise DefinitionError(
                    f"{agent.name!r} has the former name {former!r}, which also stands for "
                    f"{found.get(former, former)!r}. A stored chat could not tell them apart, so give it to one alone."
                )
    return found


def rename_agents(state: ChatState, names: Mapping[str, str]) -> None:
    if not names:
        return
    for _, conversation in state.conversation.walk():
        name, mark, number = conversation.label.partition(" #")
        conversation.label = names.get(conversation.label) or f"{names.get(name, name)}{mark}{number}"
        conversation.cursor = _rename_in(conversation.cursor, names)
        for records in GROWING:
            setattr(conversation, records, _rename_in(getattr(conversation, records), names))


def _rename_in(value: Any, names: Mapping[str, str]) -> Any:
    if isinstance(value, list):
        return [_rename_in(item, names) for item in value]
    if not is_dataclass(value) or isinstance(value, type):
        return value
    naming = _NAMING.get(type(value), ())
    changes = {
        field.name: (_replace_names if field.name in naming else _rename_in)(getattr(value, field.name), names)
        for field in fields(value)
    }
    if isinstance(value, Route) and value.kind == "target":
        changes["name"] = _target_key(value.name or "", names)
    return replace(value, **changes)


def _replace_names(value: Any, names: Mapping[str, str]) -> Any:
    if isinstance(value, list):
        return [names.get(name, name) for name in value]
    if isinstance(value, dict):
        return {names.get(name, name): item for name, item in value.items()}
    return names.get(value, value)


def _target_key(key: str, names: Mapping[str, str]) -> str:
    """Rename the agent at the start of a target's key, which has the form "agent/target/number"."""
    former = next((name for name in names if key.startswith(f"{name}/")), None)
    return key if former is None else names[former] + key.removeprefix(former)
