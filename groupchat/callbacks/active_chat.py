"""The chat that the running code belongs to. It lets a shared agent answer for one chat without holding it."""

from __future__ import annotations

from collections.abc import Callable
from contextvars import ContextVar
from typing import Any, Protocol, TypeAlias
from weakref import WeakKeyDictionary

from groupchat.context.variables import ContextVariables
from groupchat.errors import DefinitionError
from groupchat.messages.message import Message

# The layers below `ConversableAgent` cannot name that class.
AnyAgent: TypeAlias = Any
"""A `ConversableAgent`. A function or an override may annotate it with its real class."""


class Agent:
    """Anything that can speak in a chat. Use it in annotations, and `ConversableAgent` to make one.

    Attributes:
        name: What handoffs and messages call it. It is unique in a chat.
    """

    name: str


class AgentInChat(Protocol):
    """What an agent can read of a chat that it is in, whether that is running or finished."""

    @property
    def context(self) -> ContextVariables: ...

    def log_of(self, agent: Agent) -> list[Message]:
        """Return the chat's messages, without those that a guardrail withholds from this agent."""

    def partner_of(self, agent: Agent) -> Agent | None: ...


class ActiveChat(Protocol):
    def place_of(self, agent: Agent) -> AgentInChat: ...

    def includes(self, agent: Agent) -> bool: ...

    @property
    def configs(self) -> dict[int, Any]: ...

    def system_message_of(self, agent: Agent) -> str | None: ...

    def set_system_message(self, agent: Agent, text: str) -> None: ...


class AgentInFinishedChat(AgentInChat, Protocol):
    @property
    def cost_of(self) -> Callable[[str], dict[str, Any]]: ...


active_chat: ContextVar[ActiveChat | None] = ContextVar("active_chat", default=None)
# Read by programs after a chat, and never fed into a new one.
last_chats: WeakKeyDictionary[Agent, AgentInFinishedChat] = WeakKeyDictionary()


def chat_of(agent: Agent | None) -> ActiveChat | None:
    """Return the running chat, if this code is inside one and the agent is part of it."""
    chat = active_chat.get()
    return chat if chat and agent and chat.includes(agent) else None


def place_of(agent: Agent) -> AgentInChat | None:
    chat = chat_of(agent)
    return chat.place_of(agent) if chat else last_chats.get(agent)


def refuse_inside_chat(agent: Agent | None, what: str) -> None:
    if agent and chat_of(agent):
        raise DefinitionError(
            f"The {what} of {agent.name!r} cannot change inside a chat, because other chats share that agent. "
            "Define them all beforehand, and switch handoffs on and off with available= and a context variable."
        )
