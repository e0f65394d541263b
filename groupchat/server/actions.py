"""What customers and staff do to a thread. Each action is safe to repeat, and none waits for the model."""

from __future__ import annotations

import asyncio
import time
from contextlib import suppress
from dataclasses import replace

from ag_ui.core import ResumeEntry

from groupchat.api.result import ChatResult
from groupchat.engine.submission import Submission
from groupchat.errors import ChatBusyError
from groupchat.messages.message import MessageDict
from groupchat.server import inputs
from groupchat.server.options import Caller, RefusedError
from groupchat.server.service import Service
from groupchat.server.unread import holder_of
from groupchat.state.commands import Hold, Say
from groupchat.stores import ChatInfo, executors, inbox
from groupchat.stores.reader import forget_chat

_PATIENCE_SECONDS = 3  # for a thread that is busy only with taking a message
_RETRY_SECONDS = 0.1


class ThreadActions:
    def __init__(self, service: Service) -> None:
        self._service = service

    async def say(self, thread_id: str, caller: Caller, said: MessageDict) -> None:
        service = self._service
        info = await service.find_thread(thread_id, caller)
        command = inputs.as_post(said, service.pattern)
        if info and info.owner != caller.id:
            await self._say_as_staff(info, caller, said, command)
            return

        def build_submission(earlier: ChatResult | None) -> Submission | None:
            if earlier and inputs.is_repeat(said, earlier, service.pattern):
                return None
            return Submission(inputs.attribute_to_customer(said, earlier, service.roles.for_owner(caller)))

        if not (info and service.is_busy(info)):
            with suppress(ChatBusyError):
                await service.start(thread_id, info, caller, build_submission)
                return
        info = await service.find_thread(thread_id, caller)
        if not (info and info.owner == caller.id and inbox.has_inbox(service.store)):
            raise ChatBusyError(f"The thread {thread_id!r} has a run under way.")
        await service.post(thread_id, command)
        await service.carry_on(thread_id, caller)

    async def resume(self, info: ChatInfo, caller: Caller, entries: list[ResumeEntry]) -> None:
        """Answer some interrupts, or with none just go on."""
        service = self._service
        deadline = time.monotonic() + _PATIENCE_SECONDS

        def build_submission(earlier: ChatResult | None) -> Submission:
            return inputs.submission_from_answers(entries, earlier, caller, service.roles, service.limits)

        while True:
            if entries:
                earlier = await service.read(info)
                entries = [entry for entry in entries if not (earlier and inputs.is_settled(entry, earlier))]
                if not entries:
                    return
            try:
                await service.start(info.id, info, caller, build_submission)
            except ChatBusyError:
                if entries and time.monotonic() > deadline:
                    raise
            else:
                return
            if not entries:
                return  # it is going on already
            await asyncio.sleep(_RETRY_SECONDS)
            info = await executors.run_read(service.store.info, info.id)

    async def note(self, info: ChatInfo, caller: Caller, said: MessageDict) -> None:
        """Add a note for other staff and the agents. It takes nothing over, and nobody answers it."""
        service = self._service
        speaker = service.roles.name_of_staff(caller)
        command = inputs.as_post(said, service.pattern)
        await service.post(info.id, replace(command, speaker=speaker, staff_only=True, is_note=True))

    async def delete(self, info: ChatInfo) -> None:
        """Delete a thread for its owner. One that the business must account for is kept, for staff only.

        That is one in which a call was approved or refused, or was handed to another system.
        """
        service = self._service
        store = service.store
        result = await service.read(info)
        cursor = result.state.conversation.cursor if result else None
        if not (result and cursor and (result.approvals or cursor.deferred or cursor.settled)):
            await executors.run_write(store.delete, info.id)
            forget_chat(store, info.id)
        elif service.is_busy(info):
            raise ChatBusyError(f"The thread {info.id!r} has a run under way.")
        elif not inbox.has_inbox(store):
            raise RefusedError(501, "This thread must be kept for staff, which this server's store cannot do.")
        else:
            await executors.run_write(store._coordination.hide, info.id)
        service.notify_change(info.id)

    async def take_over(self, info: ChatInfo, caller: Caller) -> None:
        await self._hold(info, caller)
        await self._service.carry_on(info.id, caller)

    async def give_back(self, info: ChatInfo, caller: Caller) -> None:
        if await self._holder(info) is not None:
            await self._service.post(info.id, Hold(None))
            await self._service.carry_on(info.id, caller)

    async def _say_as_staff(self, info: ChatInfo, caller: Caller, said: MessageDict, command: Say) -> None:
        """Add a message from staff. That takes the thread over, unless the chat was waiting for staff to speak."""
        service = self._service
        earlier = await service.read(info)
        if earlier and inputs.is_repeat(said, earlier, service.pattern):
            return
        turn = service.roles.staff_turn(earlier.state) if earlier else None
        # A takeover is not read until a nested chat has ended, so that chat's question comes first.
        is_nested = earlier and turn not in earlier.state.conversation.cursor.pending
        if turn and (is_nested or await self._holder(info) is None):
            await service.start(info.id, info, caller, lambda _: Submission({**said, "name": turn.agent}))
            return
        await self._hold(info, caller)
        await service.post(info.id, replace(command, speaker=service.roles.name_of_staff(caller)))
        await service.carry_on(info.id, caller)

    async def _hold(self, info: ChatInfo, caller: Caller) -> None:
        name = self._service.roles.name_of_staff(caller)
        if await self._holder(info) != name:
            await self._service.post(info.id, Hold(name))

    async def _holder(self, info: ChatInfo) -> str | None:
        store = self._service.store
        posts = await inbox.fetch_posts(store, info.id)
        result = await self._service.read(await executors.run_read(store.info, info.id))
        if result is None:
            raise RefusedError(409, "This thread has not begun.")
        return holder_of(result.state, posts)
