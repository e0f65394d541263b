"""Runs a server's threads when something is due for them, with no page open. `stores/due.py` says how it finds them."""

from __future__ import annotations

import asyncio
import logging
import time
from contextlib import suppress
from contextvars import Context
from datetime import UTC, datetime, timedelta

from groupchat.engine.submission import Submission
from groupchat.errors import ChatBusyError, StoreError
from groupchat.server.backends import NOBODY
from groupchat.server.options import RefusedError
from groupchat.server.service import Service
from groupchat.state.chat import ChatState
from groupchat.stores import ChatInfo, UnknownChatError, executors
from groupchat.stores.base import INTERRUPTED
from groupchat.stores.due import look_at
from groupchat.stores.reader import read_state

_STARTING = timedelta(seconds=2)  # a new chat is stored a moment before its run holds it
_PAUSE_SECONDS = 60  # for a thread that could not be run
_AT_ONCE = 16
_log = logging.getLogger("groupchat")


class Waker:
    def __init__(self, service: Service, every_seconds: float | None) -> None:
        self._service = service
        self._every_seconds = every_seconds
        self._loop: asyncio.AbstractEventLoop | None = None
        self._paused_until: dict[str, float] = {}

    def start(self) -> None:
        """Keep looking, on the running event loop, until the server drains. It is safe to call this again."""
        if self._every_seconds and self._loop is not asyncio.get_running_loop():
            self._loop = asyncio.get_running_loop()
            self._schedule(self._loop)

    async def wake(self) -> None:
        """Start a run for each thread that is due."""
        self._paused_until = {key: until for key, until in self._paused_until.items() if until > time.monotonic()}
        found = await executors.run_read(self._candidates)
        waiting = (one for one in found if one not in self._paused_until and one not in self._service.runs)

        async def work() -> None:
            for thread_id in waiting:
                await self._wake_or_pause(thread_id)

        await asyncio.gather(*(work() for _ in range(min(len(found), _AT_ONCE))))

    def _schedule(self, loop: asyncio.AbstractEventLoop) -> None:
        async def look() -> None:
            try:
                with suppress(StoreError):  # requests report a store that is down
                    await self.wake()
            finally:
                self._schedule(loop)

        def begin() -> None:
            if loop is self._loop and not self._service.is_draining:
                self._service.in_background(look())

        # A timer, and no task that sleeps, so that a loop which ends without `drain` has nothing left to cancel.
        loop.call_later(self._every_seconds or 0, begin, context=Context())

    def _candidates(self) -> list[str]:
        coordination = self._service.store._coordination
        now = datetime.now(UTC)
        return [*coordination.abandoned(now - _STARTING), *coordination.ringing("", now)]

    async def _wake_or_pause(self, thread_id: str) -> None:
        try:
            await self._wake(thread_id)
        except (ChatBusyError, UnknownChatError):
            pass
        except Exception as error:
            if isinstance(error, RefusedError) and error.status in (429, 503):
                return  # this server is full or stopping
            _log.warning("The thread %r is due, and could not be run: %s", thread_id, error)
            self._paused_until[thread_id] = time.monotonic() + _PAUSE_SECONDS

    async def _wake(self, thread_id: str) -> None:
        service = self._service
        store = service.store
        info, state = await executors.run_write(self._find_due, thread_id)
        if state is None:
            return
        if not service.roles.knows_agents_of(state):  # a server with another pattern shares the store
            self._paused_until[thread_id] = time.monotonic() + _PAUSE_SECONDS
            return
        service.admit(thread_id, info)
        if info.status == INTERRUPTED:
            await executors.run_write(store._coordination.count_revival, thread_id)
            if not await service.backend.can_run_unasked(thread_id):
                return
        await service.start(thread_id, info, NOBODY, lambda _: Submission(after_step=info.steps))

    def _find_due(self, thread_id: str) -> tuple[ChatInfo, ChatState | None]:
        """Return a thread's info, and its state if it needs a run."""
        store = self._service.store
        info = store.info(thread_id)
        if info.owner is None:  # a program runs it, and no server
            store._coordination.set_alarm(thread_id, store._coordination.read_alarm(thread_id), None)
            return info, None
        if info.status == INTERRUPTED and info.steps:
            return info, read_state(store, thread_id)
        look = look_at(store, thread_id)
        return look.info, look.state if look.is_due else None
