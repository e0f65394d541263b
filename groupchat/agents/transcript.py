"""The methods of an agent through which programs read a chat: the running one, or else the agent's latest."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Mapping
from typing import Any

from groupchat.callbacks.active_chat import Agent, chat_of, last_chats, place_of
from groupchat.context.variables import ContextVariables
from groupchat.errors import DefinitionError
from groupchat.messages.message import Message, MessageDict


class Transcript(Agent):
    _own_context: ContextVariables

    @property
    def context_variables(self) -> ContextVariables:
        """Return the chat's context.

        Before any chat, return the agent's own, which supplies each chat's missing values.
        """
        place = place_of(self)
        return place.context if place else self._own_context

    @context_variables.setter
    def context_variables(self, values: Mapping[str, Any]) -> None:
        if chat_of(self):
            replacement = dict(values)
            context = self.context_variables
            context.clear()
            context.update(replacement)
        else:
            self._own_context = values if isinstance(values, ContextVariables) else ContextVariables(values)
            last_chats.pop(self, None)

    @property
    def chat_messages(self) -> dict[Any, list[MessageDict]]:
        """Return a copy of the messages, keyed by the other party: a group's manager, or the partner in a dialogue."""
        place = place_of(self)
        return defaultdict(list, {place.partner_of(self): seen_by(self.name, place.log_of(self))} if place else {})

    def chat_messages_for_summary(self, agent: Agent | None = None) -> list[MessageDict]:
        """Return a copy of the messages of this agent's running or latest chat.

        Other agents' messages have the role "user".

        Args:
            agent: Has no effect: a chat has one log.
        """
        place = place_of(self)
        return seen_by(self.name, place.log_of(self)) if place else []

    def last_message(self, agent: Agent | None = None) -> MessageDict | None:
        """Return the last message of this agent's running or latest chat, if there is one.

        Args:
            agent: Has no effect: a chat has one log.
        """
        messages = self.chat_messages_for_summary()
        return messages[-1] if messages else None

    def get_total_usage(self) -> dict[str, Any] | None:
        """Return this agent's tokens and cost in its latest chat, by model."""
        return self._usage_of_kind("usage_including_cached_inference")

    def get_actual_usage(self) -> dict[str, Any] | None:
        """Return what `get_total_usage` does, without the replies that came from the cache."""
        return self._usage_of_kind("usage_excluding_cached_inference")

    def reset(self) -> None:
        """Forget the latest chat. Every chat starts clean without this."""
        if chat_of(self):
            raise DefinitionError(f"{self.name!r} cannot be reset inside a chat. Limit what it sees with history=.")
        last_chats.pop(self, None)

    def clear_history(self, recipient: Agent | None = None) -> None:
        """Forget the latest chat, as `reset` does.

        Args:
            recipient: Has no effect: a chat has one log.
        """
        self.reset()

    def _usage_of_kind(self, kind: str) -> dict[str, Any] | None:
        place = last_chats.get(self)
        usage: dict[str, Any] = place.cost_of(self.name)[kind] if place else {}
        return usage if len(usage) > 1 else None


def seen_by(name: str, log: list[Message]) -> list[MessageDict]:
    """Return the log as AG2 shows it to one agent, in which what others said has the role "user"."""
    entries = [message.to_dict() for message in log if message.audience in (None, name)]
    for entry in entries:
        if "name" in entry and entry["role"] in ("user", "assistant") and "tool_calls" not in entry:
            entry["role"] = "assistant" if entry["name"] == name else "user"
    return entries
