"""The part of compat's agent that sends, receives and keeps messages."""

from __future__ import annotations

from typing import Any, ClassVar

import groupchat
from compat.ag2.classic import messaging, two_agent_chat
from compat.ag2.classic.histories import Histories, histories_of
from compat.ag2.classic.replies import Messages
from compat.ag2.classic.scheduler import note_classic_use, shows_native_chat
from compat.notices import warn_once
from groupchat import DefinitionError
from groupchat._util.overrides import builtin
from groupchat._util.text import require_count
from groupchat.api.host import wait
from groupchat.callbacks.active_chat import refuse_inside_chat

Message = dict[str, Any] | str


class _ReplyLimits(dict[Any, int]):
    """An agent's limit on replies to each sender. Assigning to a key changes that limit."""

    def __init__(self, agent: MessageMixin) -> None:
        super().__init__(agent._reply_limits)
        self._agent = agent

    def __missing__(self, sender: Any) -> int:
        return self._agent._reply_limit(sender)

    def __setitem__(self, sender: Any, limit: int) -> None:
        self._agent.update_max_consecutive_auto_reply(limit, sender)
        super().__setitem__(sender, limit)


@builtin
class MessageMixin(groupchat.ConversableAgent):
    """AG2's methods for messages and histories."""

    MAX_CONSECUTIVE_AUTO_REPLY: ClassVar[int] = 100

    _histories: Histories
    _reply_limits: dict[Any, int]  # for single senders

    def send(
        self, message: Message, recipient: Any, request_reply: bool | None = None, silent: bool | None = False
    ) -> None:
        """Send a message. With `request_reply=None`, the recipient replies only if the two are in a chat."""
        wait(messaging.send, self, message, recipient, request_reply, silent, False)

    async def a_send(
        self, message: Message, recipient: Any, request_reply: bool | None = None, silent: bool | None = False
    ) -> None:
        await messaging.send(self, message, recipient, request_reply, silent, True)

    def receive(
        self, message: Message, sender: Any, request_reply: bool | None = None, silent: bool | None = False
    ) -> None:
        wait(messaging.receive, self, message, sender, request_reply, silent, False)

    async def a_receive(
        self, message: Message, sender: Any, request_reply: bool | None = None, silent: bool | None = False
    ) -> None:
        await messaging.receive(self, message, sender, request_reply, silent, True)

    @property
    def chat_messages(self) -> dict[Any, Messages]:
        """Return the history with each partner. In or after a native chat, return a copy of that chat's messages."""
        return super().chat_messages if shows_native_chat(self) else histories_of(self).messages

    def chat_messages_for_summary(self, agent: Any = None) -> Messages:
        if shows_native_chat(self):
            return super().chat_messages_for_summary(agent)
        return next(reversed(self.chat_messages.values()), []) if agent is None else self.chat_messages[agent]

    def last_message(self, agent: Any = None) -> dict[str, Any] | None:
        if shows_native_chat(self):
            return super().last_message(agent)
        histories = self.chat_messages
        if agent is None and len(histories) > 1:
            raise DefinitionError(f"{self.name!r} has several partners. Name one: last_message(agent).")
        if agent is not None and agent not in histories:
            raise KeyError(f"{self.name!r} has had no chat with {agent.name!r}.")
        messages = self.chat_messages_for_summary(agent) if agent is None else histories[agent]
        return messages[-1] if messages else None

    def clear_history(self, recipient: Any = None, nr_messages_to_preserve: int | None = None) -> None:
        if shows_native_chat(self):
            super().reset()
        histories = histories_of(self).messages
        if recipient is not None:
            histories[recipient] = []
        elif not nr_messages_to_preserve:
            histories.clear()
        else:
            for partner, messages in list(histories.items()):
                histories[partner] = _keep_latest(messages, nr_messages_to_preserve)

    def reset(self) -> None:
        self.clear_history()
        self.reset_consecutive_auto_reply_counter()
        self.stop_reply_at_receive()
        if not groupchat.current_chat():
            super().reset()

    @property
    def reply_at_receive(self) -> dict[Any, bool]:
        return histories_of(self).replies_at_receive

    def stop_reply_at_receive(self, sender: Any = None) -> None:
        if sender is None:
            self.reply_at_receive.clear()
        else:
            self.reply_at_receive[sender] = False

    def reset_consecutive_auto_reply_counter(self, sender: Any = None) -> None:
        if sender is None:
            self._consecutive_auto_reply_counter.clear()
        else:
            self._consecutive_auto_reply_counter[sender] = 0

    def max_consecutive_auto_reply(self, sender: Any = None) -> int | None:
        return self._reply_limits.get(sender, super().max_consecutive_auto_reply())

    def update_max_consecutive_auto_reply(self, value: int | None, sender: Any = None) -> None:
        if sender is None or value is None:
            super().update_max_consecutive_auto_reply(value)
            self._reply_limits = {}
            return
        refuse_inside_chat(self, "reply limits")
        require_count(value, f"max_consecutive_auto_reply of {self.name!r}", least=0)
        self._reply_limits[sender] = value

    # Subclasses call and override the rest, so they have AG2's names.

    @property
    def _oai_messages(self) -> dict[Any, Messages]:
        if shows_native_chat(self):
            warn_once(
                "_oai_messages is a copy here, so edits to it are lost. Use a process_all_messages_before_reply hook."
            )
        return self.chat_messages

    @_oai_messages.setter
    def _oai_messages(self, histories: dict[Any, Messages]) -> None:
        given = dict(histories)
        self.clear_history()
        for partner, messages in given.items():
            histories_of(self).messages[partner] = messages

    @property
    def _consecutive_auto_reply_counter(self) -> dict[Any, int]:
        return histories_of(self).auto_replies

    @property
    def _max_consecutive_auto_reply(self) -> int:
        return self._reply_limit(None)

    @_max_consecutive_auto_reply.setter
    def _max_consecutive_auto_reply(self, value: int) -> None:
        self.update_max_consecutive_auto_reply(value)

    @property
    def _max_consecutive_auto_reply_dict(self) -> dict[Any, int]:
        return _ReplyLimits(self)

    _message_to_dict = staticmethod(messaging.as_dict)

    def _append_oai_message(
        self, message: Message, conversation_id: Any, role: Any = "assistant", name: Any = None, **old: Any
    ) -> bool:
        partner = conversation_id
        if isinstance(conversation_id, str):  # before 0.10, the role came first
            partner = role
            role = conversation_id
            name = None if old.get("is_sending", True) else partner.name
        entry = messaging.as_entry(message, role, name or self.name)
        if entry is not None:
            note_classic_use(self)
            histories_of(self).messages[partner].append(entry)
        return entry is not None

    def _process_received_message(self, message: Message, sender: Any, silent: bool | None) -> None:
        wait(messaging.store_received, self, message, sender, silent)

    def _print_received_message(self, message: Message, sender: Any, skip_head: bool = False) -> None:
        """Do nothing, since the chat prints each message itself. Subclasses override this."""

    def _prepare_chat(
        self, recipient: Any, clear_history: bool, prepare_recipient: bool = True, reply_at_receive: bool = True
    ) -> None:
        note_classic_use(self)
        self.reset_consecutive_auto_reply_counter(recipient)
        self.reply_at_receive[recipient] = reply_at_receive
        if clear_history:
            self.clear_history(recipient)
        if prepare_recipient:
            recipient._prepare_chat(self, clear_history, False, reply_at_receive)

    def _reply_limit(self, sender: Any) -> int:
        limit = self.max_consecutive_auto_reply(sender)
        return self.MAX_CONSECUTIVE_AUTO_REPLY if limit is None else limit

    async def _answer_now(self, sender: Any, silent: bool, is_async: bool) -> None:
        await two_agent_chat.answer_now(self, sender, silent, is_async)


def _keep_latest(messages: Messages, count: int) -> Messages:
    """Return the last `count` messages, and one more if they would begin with a tool's result."""
    kept = messages[-count:]
    return messages[-count - 1 :] if kept and "tool_responses" in kept[0] else kept
