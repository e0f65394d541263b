"""The part of an agent that programs read a chat through: the running one, or else the agent's latest."""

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
        """The chat's context. Before any chat, the agent's own, which gives each chat its missing values."""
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
        """A copy of the messages, under the other party: the manager of a group, or the partner in a dialogue."""
        place = place_of(self)
        return defaultdict(list, {place.partner_of(self): seen_by(self.name, place.log_of(self))} if place else {})

    def chat_messages_for_summary(self, agent: Agent | None = None) -> list[MessageDict]:
        """A copy of the messages of this agent's running or latest chat. Others' have the role "user".

        Args:
            agent: Has no effect: a chat has one log.
        """
        place = place_of(self)
        return seen_by(self.name, place.log_of(self)) if place else []

    def last_message(self, agent: Agent | None = None) -> MessageDict | None:
        """The last message of this agent's running or latest chat, if there is one.

        Args:
            agent: Has no effect: a chat has one log.
        """
        messages = self.chat_messages_for_summary()
        return messages[-1] if messages else None

    def get_total_usage(self) -> dict[str, Any] | None:
        """This agent's tokens and cost in its latest chat, by model."""
        return self._usage("usage_including_cached_inference")

    def get_actual_usage(self) -> dict[str, Any] | None:
        """`get_total_usage`, without the replies that came from the cache."""
        return self._usage("usage_excluding_cached_inference")

    def reset(self) -> None:
        """Forget the latest chat. Every chat starts clean without this."""
        if chat_of(self):
            raise DefinitionError(f"{self.name!r} cannot be reset inside a chat. Limit what it sees with history=.")
        last_chats.pop(self, None)

    def clear_history(self, recipient: Agent | None = None) -> None:
        """The same as `reset`.

        Args:
            recipient: Has no effect: a chat has one log.
        """
        self.reset()

    def _usage(self, kind: str) -> dict[str, Any] | None:
        place = last_chats.get(self)
        usage: dict[str, Any] = place.cost_of(self.name)[kind] if place else {}
        return usage if len(usage) > 1 else None


def seen_by(name: str, log: list[Message]) -> list[MessageDict]:
    """The log as AG2 shows it to one agent: what others said has the role "user"."""
    entries = [message.to_dict() for message in log if message.audience in (None, name)]
    for entry in entries:
        if "name" in entry and entry["role"] in ("user", "assistant") and "tool_calls" not in entry:
            entry["role"] = "assistant" if entry["name"] == name else "user"
    return entries
