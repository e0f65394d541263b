"""What a pattern or a target is shown of the chat."""

from __future__ import annotations

from random import Random
from typing import Protocol

from groupchat.callbacks.active_chat import AnyAgent
from groupchat.context.variables import ContextVariables
from groupchat.messages.message import MessageDict


class ChatView(Protocol):
    """One running chat, to read. Patterns and targets are given one, and `current_chat()` gives one anywhere."""

    @property
    def agents(self) -> list[AnyAgent]:
        """Everyone who can speak, the user last."""

    @property
    def agent_names(self) -> list[str]:
        """The names of `agents`."""

    @property
    def user_agent(self) -> AnyAgent | None:
        """The pattern's user, if it has one."""

    @property
    def last_speaker(self) -> AnyAgent | None:
        """Who spoke last, the user included."""

    @property
    def last_agent(self) -> AnyAgent | None:
        """Who spoke last, other than the user."""

    @property
    def messages(self) -> list[MessageDict]:
        """The messages so far, in OpenAI's format."""

    @property
    def context_variables(self) -> ContextVariables:
        """The chat's context."""

    @property
    def random(self) -> Random:
        """Seeded by the chat and its position, so a resumed or replayed chat draws the same."""

    def agent_by_name(self, name: str) -> AnyAgent | None:
        """One of `agents`, or None if there is no such agent.

        Args:
            name: Its name.
        """

    def turns_taken(self, agent: AnyAgent) -> int:
        """How many replies an agent has given, tool calls included.

        Args:
            agent: Which one.
        """
