"""The order of turns between two agents."""

from __future__ import annotations

from functools import partial
from typing import Any

from compat.ag2.classic import messaging, people, replying
from compat.ag2.classic.mail import mail_of
from compat.ag2.classic.session import Delivery, Session
from groupchat.api.host import Ending, Turn


async def deliver(
    session: Session, delivery: Delivery, message: Any, request_reply: bool | None, silent: bool | None
) -> None:
    session.delivery = delivery
    try:
        await messaging.transmit(delivery.sender, message, delivery.recipient, request_reply, silent, session.is_async)
    finally:
        session.delivery = None


class Dialogue:
    """Each replies for as long as it is asked to. With `max_turns`, only the sender asks, and only that often."""

    def __init__(
        self, session: Session, sender: Any, recipient: Any, silent: bool, max_turns: int | None = None
    ) -> None:
        self._session = session
        self._sender = sender
        self._recipient = recipient
        self._silent = silent
        self._max_turns = max_turns
        self._turns = 0
        self._opening: Any = None
        self._last: Delivery | None = None
        self._ending: Ending | None = None

    def open_with(self, message: Any) -> None:
        self._opening = message

    def open_with_reply(self) -> None:
        """The recipient has its message already."""
        self._last = Delivery(self._sender, self._recipient, wants_reply=True)

    async def next_turn(self) -> Turn | Ending:
        last = self._last
        if self._ending:
            return self._ending
        if last and last.wants_reply:
            reply = partial(self._reply, last.recipient, last.sender)
            return Turn(last.recipient, f"{last.sender.name} asked for a reply", reply)
        if self._max_turns is not None and (ending := await self._limit(self._max_turns)):
            return ending
        if self._opening is not None:
            await self._open()
            return await self.next_turn()
        if self._max_turns is None:
            return Ending("no reply was asked for")
        self._turns += 1
        return Turn(
            self._sender,
            f"turn {self._turns} of {self._max_turns}",
            partial(self._reply, self._sender, self._recipient),
        )

    async def _limit(self, max_turns: int) -> Ending | None:
        mail = mail_of(self._sender)
        if self._turns >= max_turns:
            return Ending(f"the chat has had its {max_turns} turns")
        if mail.auto_replies[self._recipient] >= self._recipient._reply_limit(None):
            return Ending(f"the limit on replies of {self._recipient.name} is reached")
        last = mail.messages[self._recipient][-1:] if self._turns else []
        if last and last[0].get("content") is not None and await people.is_final(self._recipient, last[0]):
            return Ending(f"the last message ends the chat for {self._recipient.name}")
        return None

    async def _open(self) -> None:
        message = self._opening
        self._opening = None
        self._turns = 1
        await self._send(Delivery(self._sender, self._recipient, is_logged=True), message)

    async def _reply(self, agent: Any, partner: Any) -> None:
        session = self._session
        self._last = None
        is_ours = not messaging.override_of(agent, "generate_reply", session.is_async)
        session.replying_agent = agent if is_ours else None
        reply = await replying.reply_of(agent, partner, session.is_async, with_messages=True)
        session.replying_agent = None
        if reply is not None:
            await self._send(Delivery(agent, partner), reply)
        elif agent is self._sender or not hasattr(agent, "groupchat"):  # a manager's reply is its group's chat
            self._ending = Ending(f"{agent.name} gave no reply")

    async def _send(self, delivery: Delivery, message: Any) -> None:
        asks = True if self._max_turns is not None and delivery.sender is self._sender else None
        self._last = delivery
        is_async = self._session.is_async
        is_watched = messaging.override_of(delivery.recipient, "receive", is_async)
        if asks and is_watched and not hasattr(delivery.recipient, "groupchat"):
            delivery.answer_at_once = partial(self._reply, delivery.recipient, delivery.sender)
        await deliver(self._session, delivery, message, asks, self._silent)
