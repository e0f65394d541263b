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
        """Return everyone who can speak, with the user last."""

    @property
    def agent_names(self) -> list[str]:
        """Return the names of `agents`."""

    @property
    def user_agent(self) -> AnyAgent | None:
        """Return the pattern's user agent, or None if it has none."""

    @property
    def last_speaker(self) -> AnyAgent | None:
        """Return who spoke last, the user included."""

    @property
    def last_agent(self) -> AnyAgent | None:
        """Return who spoke last, other than the user."""

    @property
    def messages(self) -> list[MessageDict]:
        """Return the messages so far, in OpenAI's format."""

    @property
    def context_variables(self) -> ContextVariables:
        """Return the chat's context."""

    @property
    def random(self) -> Random:
        """Return a random generator, seeded so that a resumed or replayed chat draws the same numbers."""

    def agent_by_name(self, name: str) -> AnyAgent | None:
        """Return the agent that has this name, or None if there is none.

        Args:
            name: Its name.
        """

    def turns_taken(self, agent: AnyAgent) -> int:
        """Return how many replies an agent has given, tool calls included.

        Args:
            agent: Which one.
        """
