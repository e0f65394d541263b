"""The views of a frame that users' code gets: a `ChatView`, and the chat behind the properties of an agent."""

from __future__ import annotations

from collections.abc import Iterator
from random import Random
from typing import Any

from groupchat._util.structs import Struct
from groupchat._util.text import encodable
from groupchat.agents.agent import AgentBase
from groupchat.callbacks.active_chat import Agent, active_chat
from groupchat.context.copies import shared_values
from groupchat.context.variables import ContextVariables
from groupchat.engine.frame import Frame
from groupchat.messages.message import Message, MessageDict


class ReadOnlyChat:
    """The `ChatView` that patterns and targets are given. Its lists are copies, but its context is the live one."""

    __slots__ = ("_frame",)

    def __init__(self, frame: Frame) -> None:
        self._frame = frame

    @property
    def agents(self) -> list[AgentBase]:
        return list(self._frame.group.agents)

    @property
    def agent_names(self) -> list[str]:
        return list(self._frame.group.members)

    @property
    def user_agent(self) -> AgentBase | None:
        return self._frame.group.user

    @property
    def last_speaker(self) -> AgentBase | None:
        return self.agent_by_name(self._frame.cursor.last_speaker or "")

    @property
    def last_agent(self) -> AgentBase | None:
        return self.agent_by_name(self._frame.cursor.last_agent or "")

    @property
    def messages(self) -> list[MessageDict]:
        return [message.to_dict() for message in self._frame.log if message.audience is None]

    @property
    def context_variables(self) -> ContextVariables:
        return self._frame.context

    @property
    def random(self) -> Random:
        frame = self._frame
        return Random(f"{frame.run.state.seed}/{frame.moment(len(frame.conversation.decisions))}")

    def agent_by_name(self, name: str) -> AgentBase | None:
        return _agent_called(name, self._frame)

    def turns_taken(self, agent: Agent) -> int:
        state = self._frame.cursor.agents.get(agent.name)
        return state.turns if state else 0


class ActiveFrame(Struct):
    """The `ActiveChat` while a frame's steps run."""

    frame: Frame

    @property
    def configs(self) -> dict[int, Any]:
        return self.frame.run.configs

    def includes(self, agent: Agent) -> bool:
        return id(agent) in self.frame.run.plan.agents

    def place_of(self, agent: Agent) -> _AgentInChat:
        home = self._home_of(agent)
        is_one_context = shared_values(home.context) is shared_values(self.frame.context)
        return _AgentInChat(home, self.frame.context if is_one_context else home.context)

    def system_message_of(self, agent: Agent) -> str | None:
        for frame in _outwards(self.frame):
            state = frame.cursor.agents.get(agent.name)
            if state and state.system_message is not None and _agent_called(agent.name, frame) in (agent, None):
                return state.system_message
        return None

    def set_system_message(self, agent: Agent, text: str) -> None:
        home = self._home_of(agent)
        home.cursor.of(agent.name).system_message = home.run.redacted(encodable(text))
        home.touch()

    def _home_of(self, agent: Agent) -> Frame:
        """Return the frame of the innermost conversation that the agent is part of."""
        for frame in _outwards(self.frame):
            if _agent_called(agent.name, frame) is agent or frame.group.pattern.manager is agent:
                return frame
        return self.frame


class _AgentInChat(Struct):
    _frame: Frame
    context: ContextVariables

    def log_of(self, agent: Agent) -> list[Message]:
        return self._frame.log_of(agent)

    def partner_of(self, agent: Agent) -> AgentBase:
        return self._frame.group.flow.partner_of(self._frame.group, agent)


def running_frame() -> Frame | None:
    """Return the frame whose step has called the running code, or None outside a chat."""
    scope = active_chat.get()
    return scope.frame if isinstance(scope, ActiveFrame) else None


def _agent_called(name: str, frame: Frame) -> AgentBase | None:
    member = frame.group.members.get(name)
    return member.agent if member else None


def _outwards(frame: Frame | None) -> Iterator[Frame]:
    while frame:
        yield frame
        frame = frame.parent
