"""A worker: one heartbeating activity that drives the loop until the chat ends or needs a person."""

from __future__ import annotations

import asyncio
import logging
import threading
import time
from collections.abc import AsyncIterator, Callable
from contextlib import asynccontextmanager, suppress
from datetime import UTC, datetime, timedelta
from typing import Any

from groupchat._util.structs import Struct
from groupchat.api import launch
from groupchat.api.contexts import class_named
from groupchat.api.options import RunOptions
from groupchat.context.codec import decode_context
from groupchat.context.typed import ContextLike, instance_of
from groupchat.context.variables import ContextVariables
from groupchat.engine.submission import Submission
from groupchat.errors import DefinitionError, GroupChatError, StoreError, UnstorableError
from groupchat.patterns.pattern import Pattern
from groupchat.runtime import threads
from groupchat.runtime.settings import RunSettings
from groupchat.runtime.stopper import Stopper
from groupchat.stores import Store, UnknownChatError, executors
from groupchat.stores.base import RUNNING, UNFINISHED
from groupchat.stores.due import Look, look_at
from groupchat.stores.live import LiveChats
from groupchat.stores.reader import enable_chat_cache, read_state
from groupchat.workers.client import WorkerClient
from groupchat.workers.workflow import ACTIVITY, HEARTBEAT_SECONDS, ChatInput, ChatWorkflow

DepsFor = Callable[[str | None], Any]  # from a chat's owner
_SHARING_SECONDS = 0.1
_FROZEN_SECONDS = 4 * HEARTBEAT_SECONDS
_SWEEP_SECONDS = 1
_SOON_SECONDS = 0.05
_log = logging.getLogger("groupchat")


@asynccontextmanager
async def running_worker(
    client: Any,
    pattern: Pattern,
    store: Store,
    queue: str,
    max_chats: int,
    options: RunOptions,
    deps_for: DepsFor | None = None,
) -> AsyncIterator[Any]:
    """Run a Temporal worker for the length of the block, with its heartbeat in the store and its sweep of wakes."""
    from temporalio.worker import Worker

    enable_chat_cache(store)
    beat = timedelta(seconds=HEARTBEAT_SECONDS)
    worker = Worker(
        client,
        task_queue=queue,
        workflows=[ChatWorkflow],
        activities=[_activity(_Runner(pattern, store, queue, options, deps_for, LiveChats(store, _SHARING_SECONDS)))],
        max_cached_workflows=0,  # or a chat would wait for the worker that last had it
        max_concurrent_activities=max_chats,
        max_heartbeat_throttle_interval=beat,
        graceful_shutdown_timeout=timedelta(seconds=20),
    )
    threading.Thread(target=_beat_in_store, args=[store], name="groupchat-heartbeat", daemon=True).start()
    sweeping = asyncio.create_task(_sweep(WorkerClient(client, store, queue)))
    try:
        async with worker:
            yield worker
    finally:
        sweeping.cancel()


def _beat_in_store(store: Store) -> None:
    """Beat until the process ends. A tool that blocks the event loop, or outlasts the worker, is still alive."""
    while True:
        time.sleep(HEARTBEAT_SECONDS)
        with suppress(StoreError):  # the runs themselves report a store that is down
            store._coordination.beat()


async def _sweep(client: WorkerClient) -> None:
    """Start the chats that were posted to, or were answered while Temporal was down."""
    while True:
        with suppress(StoreError):
            if await client._send_owed_wakes():
                await client._wake_ringing()
        await asyncio.sleep(_SWEEP_SECONDS)


def _activity(runner: _Runner) -> Callable[..., Any]:
    from temporalio import activity
    from temporalio.exceptions import ApplicationError

    async def heartbeat() -> None:
        while True:
            activity.heartbeat()
            await asyncio.sleep(HEARTBEAT_SECONDS)

    @activity.defn(name=ACTIVITY)
    async def advance(chat_input: ChatInput) -> Any:
        settings = RunSettings()
        beating = asyncio.create_task(heartbeat())
        running = asyncio.create_task(runner.advance(chat_input, settings, activity.info().attempt > 1))
        try:
            try:
                return await asyncio.shield(running)
            except asyncio.CancelledError:
                why = activity.cancellation_details()
                if not why or why.cancel_requested or why.worker_shutdown or activity.is_worker_shutdown():
                    raise
            # Temporal has given this attempt up, as after a restart of its own. The run still holds the chat, and may
            # be inside a tool, so it goes on. The next attempt waits for it.
            return await asyncio.shield(running)
        except asyncio.CancelledError:
            if (why := activity.cancellation_details()) and why.cancel_requested:
                settings.stopper.request()
            else:
                running.cancel()  # this worker is stopping, so another carries on
            await asyncio.gather(running, return_exceptions=True)
            raise
        except Exception as error:
            _log.exception("The chat %r failed.", chat_input.chat_id)
            # Model calls have had their retries. Only trouble with the store is worth another attempt.
            may_pass = isinstance(error, StoreError) and not isinstance(error, UnstorableError | UnknownChatError)
            detail = str(error) if isinstance(error, GroupChatError) else type(error).__name__
            raise ApplicationError(detail, type=type(error).__name__, non_retryable=not may_pass) from None
        finally:
            beating.cancel()

    return advance


class _Runner(Struct):
    pattern: Pattern
    store: Store
    queue: str
    options: RunOptions
    deps_for: DepsFor | None
    live: LiveChats

    async def advance(self, chat_input: ChatInput, settings: RunSettings, is_retry: bool) -> str | dict[str, Any]:
        """Run a chat if it needs it. Return its status, with the seconds to its next deadline if it has one.

        What to do is read from the store, so Temporal can repeat this after a failure at any point.
        """
        chat_id = chat_input.chat_id
        is_frozen = is_retry and await self._wait_for_live_run(chat_id, settings.stopper)
        await executors.run_write(self.store._coordination.note_runner, chat_id, self.queue, False)
        look = await executors.run_write(look_at, self.store, chat_id)
        if look.is_due or look.info.status in UNFINISHED:
            await self._run(chat_input, look, settings, is_frozen)
            look = await executors.run_write(look_at, self.store, chat_id)
        if not (look.is_due or look.next_time):
            return look.info.status
        left = (look.next_time - datetime.now(UTC)).total_seconds() if look.next_time else 0
        return {"status": look.info.status, "seconds": max(left, _SOON_SECONDS)}

    async def _run(self, chat_input: ChatInput, look: Look, settings: RunSettings, is_frozen: bool) -> None:
        info = look.info
        options: Any = {**self.options, "store": self.store, "chat_id": chat_input.chat_id}
        options |= {"human": "pause", "silent": True, "stream": True}
        if self.deps_for:
            options["deps"] = await threads.call(self.deps_for, (info.owner,))
        state = await executors.run_read(read_state, self.store, chat_input.chat_id) if info.steps else None
        length = len(state.conversation.messages) if state else 0
        async with self.live.watch(chat_input.chat_id, length, settings.stopper) as live:
            options["on_event"] = live
            if state:
                cursor = state.conversation.cursor
                rounds = chat_input.max_rounds if look.is_due else max(cursor.max_rounds - cursor.rounds, 1)
                options |= {"max_rounds": rounds, "take_over": is_frozen}
                submission = Submission(after_step=info.steps if look.is_due else None)
                await launch.resume(self.pattern, None, options, settings, submission)
            else:
                options |= {"owner": info.owner, "context_variables": _first_context(self.pattern, chat_input)}
                await launch.start(self.pattern, chat_input.opening or (), chat_input.max_rounds, options, settings)

    async def _wait_for_live_run(self, chat_id: str, stopper: Stopper) -> bool:
        """Wait while another run holds the chat and shows signs of life. Return True if it holds it and shows none.

        Temporal cannot tell a frozen worker from one that it could not hear, so the heartbeat in the store decides.
        """
        coordination = self.store._coordination
        last_beat = None
        heard_at = time.monotonic()
        while (await executors.run_read(self.store.info, chat_id)).status == RUNNING:
            if stopper.is_requested:
                await executors.run_write(coordination.ask_to_stop, chat_id)
            if (beat := await executors.run_read(coordination.last_beat, chat_id)) != last_beat:
                last_beat = beat
                heard_at = time.monotonic()
            elif time.monotonic() - heard_at > _FROZEN_SECONDS:
                return True
            await asyncio.sleep(HEARTBEAT_SECONDS / 4)
        return False


def _first_context(pattern: Pattern, chat_input: ChatInput) -> ContextLike:
    given = decode_context(chat_input.context, pattern.context_variables)
    if chat_input.context_class and not pattern._context_class:
        try:
            typed: ContextLike = instance_of(class_named(chat_input.context_class), given)
        except (StoreError, ValueError) as error:  # which another attempt would not mend
            raise DefinitionError(f"The worker cannot build the context that it was sent: {error}") from None
        return typed
    return ContextVariables({**(pattern.context_variables or {}), **given}).copy()
