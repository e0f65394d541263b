"""What a chat shares with the program: the context object while it runs, and its messages afterwards."""

from __future__ import annotations

import weakref
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from typing import Any

from groupchat._util.structs import Struct
from groupchat.api.usage import calls_of, cost_summary
from groupchat.callbacks.active_chat import Agent, last_chats
from groupchat.callbacks.chat_view import ChatView
from groupchat.context.variables import ContextVariables
from groupchat.engine.chat_view import ReadOnlyChat, running_frame
from groupchat.engine.frame import Frame
from groupchat.errors import DefinitionError
from groupchat.messages.message import Message
from groupchat.state.chat import ChatState

_contexts_in_use: dict[int, object] = {}


def current_chat() -> ChatView | None:
    """Return the chat that the calling tool, hook or condition is part of, or None outside a chat."""
    frame = running_frame()
    return ReadOnlyChat(frame) if frame else None


@contextmanager
def reserve_context(context: ContextVariables) -> Iterator[None]:
    """Reserve a context for one chat, and raise if another chat is using it.

    A chat that a tool or a hook starts may share the context of the chat around it.
    """
    outer = running_frame()
    key = id(context.data)
    mark = object()
    if outer and outer.context.data is context.data:
        yield
        return
    if _contexts_in_use.setdefault(key, mark) is not mark:
        raise DefinitionError(
            "Another chat is running on this ContextVariables, and each would see the other's values. "
            "Give every chat its own, with context_variables=pattern.context_variables.copy()."
        )
    try:
        yield
    finally:
        del _contexts_in_use[key]


class _AgentInChat(Struct):
    context: ContextVariables
    log: list[Message]
    state: ChatState
    partner: Callable[[], Agent | None]

    def log_of(self, agent: Agent) -> list[Message]:
        return self.log

    def partner_of(self, agent: Agent) -> Agent | None:
        return self.partner()

    def cost_of(self, name: str) -> dict[str, Any]:
        return cost_summary([call for call in calls_of(self.state) if call.agent == name])


def remember_last_chat(frame: Frame) -> None:
    """Let each agent show this chat as its latest. The record must not keep its own agent alive."""
    group = frame.group
    manager = group.pattern.manager
    state = frame.run.state
    with_manager = _AgentInChat(frame.context, frame.log, state, lambda: manager)
    nested = _last_nested_logs(state)
    for agent in frame.run.plan.agents.values():
        member = group.members.get(agent.name)
        if agent is not manager and (member is None or member.agent is not agent):
            last_chats[agent] = _AgentInChat(frame.context, nested.get(agent.name, []), state, with_manager.partner)
        elif (partner := group.flow.partner_of(group, agent)) is manager:
            last_chats[agent] = with_manager
        else:
            last_chats[agent] = _AgentInChat(frame.context, frame.log, state, weakref.ref(partner))


def _last_nested_logs(state: ChatState) -> dict[str, list[Message]]:
    """Map each agent's name to the log of the last nested chat in which it spoke."""
    logs = {}
    for path, conversation in state.conversation.walk():
        for name, agent in conversation.cursor.agents.items():
            if path and agent.turns:
                logs[name] = conversation.messages
    return logs
