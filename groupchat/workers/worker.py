"""A worker: one heartbeating activity that drives the loop until the chat ends or needs a person."""

from __future__ import annotations

import asyncio
import logging
from collections.abc import Callable
from datetime import timedelta
from typing import Any

from groupchat.api import launch
from groupchat.api.contexts import class_named
from groupchat.api.options import RunOptions
from groupchat.context.codec import decode_context
from groupchat.context.typed import ContextLike, instance_of
from groupchat.context.variables import ContextVariables
from groupchat.errors import DefinitionError, GroupChatError, StoreError, UnstorableError
from groupchat.patterns.pattern import Pattern
from groupchat.runtime import threads
from groupchat.runtime.settings import RunSettings
from groupchat.stores import Store, UnknownChatError, waiting
from groupchat.stores.base import UNFINISHED
from groupchat.stores.live import LiveChats
from groupchat.stores.reading import keep_chats_of, read_state
from groupchat.structs import struct
from groupchat.workers.workflow import ACTIVITY, HEARTBEAT_SECONDS, ChatWorkflow, Order

DepsFor = Callable[[str | None], Any]  # from a chat's owner
_SHARING_SECONDS = 0.1
_log = logging.getLogger("groupchat")


def build_worker(
    client: Any,
    pattern: Pattern,
    store: Store,
    queue: str,
    max_chats: int,
    options: RunOptions,
    deps_for: DepsFor | None = None,
) -> Any:
    from temporalio.worker import Worker

    keep_chats_of(store)
    beat = timedelta(seconds=HEARTBEAT_SECONDS)
    return Worker(
        client,
        task_queue=queue,
        workflows=[ChatWorkflow],
        activities=[_activity(_Runner(pattern, store, options, deps_for, LiveChats(store, _SHARING_SECONDS)))],
        max_cached_workflows=0,  # or a chat would wait for the worker that last had it
        max_concurrent_activities=max_chats,
        max_heartbeat_throttle_interval=beat,
        graceful_shutdown_timeout=timedelta(seconds=20),
    )


def _activity(runner: _Runner) -> Callable[..., Any]:
    from temporalio import activity
    from temporalio.exceptions import ApplicationError

    async def heartbeat() -> None:
        while True:
            activity.heartbeat()
            await asyncio.sleep(HEARTBEAT_SECONDS)

    @activity.defn(name=ACTIVITY)
    async def advance(order: Order) -> str:
        settings = RunSettings()
        beating = asyncio.create_task(heartbeat())
        running = asyncio.create_task(runner.advance(order, settings, activity.info().attempt > 1))
        try:
            return await asyncio.shield(running)
        except asyncio.CancelledError:
            if (why := activity.cancellation_details()) and why.cancel_requested:
                settings.stopper.request()
            else:
                running.cancel()  # this worker is stopping, or has been given up on, so another carries on
            await asyncio.gather(running, return_exceptions=True)
            raise
        except Exception as error:
            _log.exception("The chat %r failed.", order.chat_id)
            # Model calls have had their retries. Only trouble with the store is worth another attempt.
            may_pass = isinstance(error, StoreError) and not isinstance(error, UnstorableError | UnknownChatError)
            detail = str(error) if isinstance(error, GroupChatError) else type(error).__name__
            raise ApplicationError(detail, type=type(error).__name__, non_retryable=not may_pass) from None
        finally:
            beating.cancel()

    return advance


@struct
class _Runner:
    pattern: Pattern
    store: Store
    options: RunOptions
    deps_for: DepsFor | None
    live: LiveChats

    async def advance(self, order: Order, settings: RunSettings, is_retry: bool) -> str:
        """It goes by the store alone, so it can be repeated after a failure at any point."""
        info = await waiting.reading(self.store.info, order.chat_id)
        if info.status not in UNFINISHED:
            return info.status
        options: Any = {**self.options, "store": self.store, "chat_id": order.chat_id}
        options |= {"human": "pause", "silent": True, "stream": True}
        if self.deps_for:
            options["deps"] = await threads.call(self.deps_for, (info.owner,))
        state = await waiting.reading(read_state, self.store, order.chat_id) if info.steps else None
        length = len(state.conversation.messages) if state else 0
        async with self.live.watching(order.chat_id, length, settings.stopper) as live:
            options["on_event"] = live
            if state:
                cursor = state.conversation.cursor
                options |= {"max_rounds": max(cursor.max_rounds - cursor.rounds, 1), "take_over": is_retry}
                result, _, _ = await launch.resume(self.pattern, None, options, settings)
            else:
                options |= {"owner": info.owner, "context_variables": _first_context(self.pattern, order)}
                result, _, _ = await launch.start(
                    self.pattern, order.opening or (), order.max_rounds, options, settings
                )
        return str(result.stop_reason)


def _first_context(pattern: Pattern, order: Order) -> ContextLike:
    given = decode_context(order.context, pattern.context_variables)
    if order.context_class and not pattern._context_class:
        try:
            typed: ContextLike = instance_of(class_named(order.context_class), given)
        except (StoreError, ValueError) as error:  # which another attempt would not mend
            raise DefinitionError(f"The worker cannot build the context that it was sent: {error}") from None
        return typed
    return ContextVariables({**(pattern.context_variables or {}), **given}).copy()
