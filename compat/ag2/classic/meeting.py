"""The order of turns in a `GroupChat`: the manager passes each message on, and then has the next speaker picked."""

from __future__ import annotations

from functools import partial
from typing import Any

from compat.ag2.classic import bridge, messaging, people, replying, selecting
from compat.ag2.classic.dialogue import deliver
from compat.ag2.classic.mail import mail_of
from compat.ag2.classic.replying import Messages, Outcome
from compat.ag2.classic.session import Delivery, Session, running
from compat.ag2.errors import NoEligibleSpeakerError
from groupchat.api.host import Ending, Turn
from groupchat.builtin import overridden
from groupchat.runtime import threads


async def run_group(manager: Any, messages: Messages, sender: Any, config: Any, is_async: bool) -> Outcome:
    """Have the group talk about the last message. The sender gets no reply of its own."""
    group = config or manager.groupchat
    session = running.get()
    is_planned = session is not None and all(agent in session.members for agent in group.agents)
    if session and is_planned and session.replying_agent is manager and len(session.orders) == 1:
        session.orders.append(Meeting(session, manager, group, messages[-1], sender))
        return True, None
    # The program's own code waits for the group, which so needs a chat of its own.
    inner = Session([manager, *group.agents], is_async, cache=session.cache if session else None)
    inner.orders.append(Meeting(inner, manager, group, messages[-1], sender))
    await bridge.run(inner, {"silent": True} if manager.silent else {}, messages[-1])
    return True, None


class Meeting:
    def __init__(self, session: Session, manager: Any, group: Any, opening: dict[str, Any], sender: Any) -> None:
        self._session = session
        self._manager = manager
        self._group = group
        self._message: dict[str, Any] | None = opening
        self._speaker = sender
        self._rounds = 0

    async def next_turn(self) -> Turn | Ending:
        group = self._group
        if self._message is None:
            return Ending(f"{self._speaker.name} gave no reply")
        if self._rounds == 0 and group.send_introductions:
            await self._tell(group.agents, group.introductions_msg())
        self._rounds += 1
        self._manager._note_speaker(self._speaker)
        if own := overridden(group, "append"):
            await threads.call(own, (self._message, self._speaker))
        else:
            group.append(self._message, self._speaker)
        await self._tell([agent for agent in group.agents if agent is not self._speaker], self._message)
        if await people.is_final(self._manager, self._message):
            return Ending(f"the last message ends the chat for {self._manager.name}")
        if self._rounds >= group.max_round:
            return Ending(f"the chat has had its {group.max_round} rounds", is_limit=True)
        try:
            self._speaker = await selecting.speaker_after(group, self._speaker, self._manager, self._session.is_async)
        except NoEligibleSpeakerError as error:
            return Ending(str(error))
        return Turn(self._speaker, "the GroupChat's speaker selection", partial(self._speak, self._speaker))

    async def _tell(self, agents: list[Any], message: Any) -> None:
        for agent in list(agents):
            await messaging.transmit(self._manager, message, agent, False, True, self._session.is_async)

    async def _speak(self, speaker: Any) -> None:
        manager = self._manager
        self._message = None
        reply = await replying.reply_of(speaker, manager, self._session.is_async, with_messages=False)
        if reply is None:
            return
        await deliver(self._session, Delivery(speaker, manager), reply, False, manager.silent)
        self._message = next(reversed(mail_of(manager).messages[speaker]), None)
