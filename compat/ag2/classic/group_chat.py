"""The order of turns in a `GroupChat`: the manager passes each message on, and then has the next speaker picked."""

from __future__ import annotations

from functools import partial
from typing import Any

from compat.ag2.classic import messaging, replies, speaker_selection
from compat.ag2.classic.histories import histories_of
from compat.ag2.classic.messaging import deliver
from compat.ag2.classic.replies import Messages, ReplyPair
from compat.ag2.classic.scheduler import ClassicScheduler, Delivery, run_classic_chat, running_scheduler
from compat.ag2.errors import NoEligibleSpeakerError
from groupchat._util.overrides import overridden
from groupchat.api.host import Ending, Turn
from groupchat.runtime import threads


async def run_group(manager: Any, messages: Messages, sender: Any, config: Any, is_async: bool) -> ReplyPair:
    """Have the manager's group discuss the last message. This is the manager's reply function, and says nothing."""
    group = config or manager.groupchat
    scheduler = running_scheduler.get()
    is_planned = scheduler is not None and all(agent in scheduler.members for agent in group.agents)
    if scheduler and is_planned and scheduler.replying_agent is manager and len(scheduler.turn_orders) == 1:
        scheduler.turn_orders.append(GroupOrder(scheduler, manager, group, messages[-1], sender))
        return True, None
    # The program's code is waiting for the group to finish, so the group runs as an inner chat.
    inner = ClassicScheduler([manager, *group.agents], is_async, cache=scheduler.cache if scheduler else None)
    inner.turn_orders.append(GroupOrder(inner, manager, group, messages[-1], sender))
    await run_classic_chat(inner, {"silent": True} if manager.silent else {}, messages[-1])
    return True, None


class GroupOrder:
    """Passes each message on to the whole group, and then selects the next speaker."""

    def __init__(
        self, scheduler: ClassicScheduler, manager: Any, group: Any, opening: dict[str, Any], sender: Any
    ) -> None:
        self._scheduler = scheduler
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
        if await replies.ends_chat(self._manager, self._message):
            return Ending(f"the last message ends the chat for {self._manager.name}")
        if self._rounds >= group.max_round:
            return Ending(f"the chat has had its {group.max_round} rounds", is_limit=True)
        try:
            self._speaker = await speaker_selection.select_next_speaker(
                group, self._speaker, self._manager, self._scheduler.is_async
            )
        except NoEligibleSpeakerError as error:
            return Ending(str(error))
        return Turn(self._speaker, "the GroupChat's speaker selection", partial(self._speak, self._speaker))

    async def _tell(self, agents: list[Any], message: Any) -> None:
        for agent in list(agents):
            await messaging.dispatch_send(self._manager, message, agent, False, True, self._scheduler.is_async)

    async def _speak(self, speaker: Any) -> None:
        manager = self._manager
        self._message = None
        reply = await replies.ask_for_reply(speaker, manager, self._scheduler.is_async, with_messages=False)
        if reply is None:
            return
        await deliver(self._scheduler, Delivery(speaker, manager), reply, False, manager.silent)
        self._message = next(reversed(histories_of(manager).messages[speaker]), None)
