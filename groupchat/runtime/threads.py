"""Where code runs. Chats run on an event loop, and a user's blocking code never does."""

from __future__ import annotations

import asyncio
import inspect
import os
import threading
from collections.abc import Awaitable, Callable, Mapping, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from contextvars import ContextVar, copy_context
from functools import cache, partial
from queue import SimpleQueue
from typing import Any, TypeVar

T = TypeVar("T")
POOL_SIZE = 64
_POLL_SECONDS = 0.02

calling_thread: ContextVar[WaitingThread | None] = ContextVar("calling_thread", default=None)
_loops: list[asyncio.AbstractEventLoop] = []
_starting = threading.Lock()


class BlockingCall:
    """A blocking call, made on another thread for the task that awaits `done`."""

    def __init__(self, function: Callable[[], Any], then: Callable[[], None] | None = None) -> None:
        self._function = function
        self._then = then
        self._context = copy_context()
        self._outcome: tuple[Any, BaseException | None] | None = None
        self.done: asyncio.Future[None] = asyncio.get_running_loop().create_future()
        self.has_started = False
        self.holds_up_caller = False  # it runs on the thread that is waiting for the chat

    @property
    def has_ended(self) -> bool:
        return self._outcome is not None

    @property
    def was_abandoned(self) -> bool:
        return self._outcome is not None and isinstance(self._outcome[1], asyncio.CancelledError)

    def run(self) -> None:
        self.has_started = True
        if self.done.cancelled():
            self._outcome = (None, asyncio.CancelledError())
            return
        try:
            value = self._context.run(self._function)
            if self._then:
                self._then()
        except KeyboardInterrupt:
            self._settle(None, asyncio.CancelledError())
            raise
        except BaseException as error:
            self._settle(None, error)
        else:
            self._settle(value, None)

    async def wait(self) -> None:
        """Wait until the function has ended, on any loop."""
        while self._outcome is None:  # noqa: ASYNC110 (an event would belong to one loop)
            await asyncio.sleep(_POLL_SECONDS)

    async def outcome(self) -> Any:
        """Wait for the function, and return or raise what it did."""
        await self.wait()
        assert self._outcome
        value, error = self._outcome
        if error is not None:
            raise error
        return await value if inspect.isawaitable(value) else value

    def _settle(self, value: Any, error: BaseException | None) -> None:
        def wake() -> None:
            if not self.done.done():
                self.done.set_result(None)

        self._outcome = (value, error)
        with suppress(RuntimeError):  # the loop has closed, so nobody is waiting
            self.done.get_loop().call_soon_threadsafe(wake)


class WaitingThread:
    """A thread that waits for a chat, and meanwhile runs the chat's blocking code.

    Tools can therefore use what is tied to that thread, such as a sqlite3 connection.
    """

    def __init__(self) -> None:
        self.jobs: SimpleQueue[BlockingCall | None] = SimpleQueue()
        self.blocked_loop = running_loop()
        self.loop = background_loop(_loops.index(self.blocked_loop) + 1 if self.blocked_loop in _loops else 0)

    def run(self, function: Callable[..., Awaitable[T]], *args: Any) -> T:
        """Wait for `function(*args)`. Ctrl-C cancels it, and is raised with the chat's state once it has stopped."""
        outcome: list[Any] = []
        tasks: list[asyncio.Task[None]] = []

        async def main() -> None:
            calling_thread.set(self)
            try:
                outcome.extend((await function(*args), None))
            except BaseException as error:
                outcome.extend((None, error))

        def start() -> None:
            tasks.append(self.loop.create_task(main()))
            tasks[0].add_done_callback(lambda _: self.jobs.put(None))

        self.loop.call_soon_threadsafe(start)
        try:
            self._serve(lambda: bool(tasks) and tasks[0].done())
        except KeyboardInterrupt as interrupt:
            self.loop.call_soon_threadsafe(lambda: tasks[0].cancel())
            self._serve(lambda: bool(tasks) and tasks[0].done())
            if outcome and hasattr(outcome[1], "state"):
                interrupt.state = outcome[1].state  # type: ignore[attr-defined]
            raise
        if outcome[1] is not None:
            raise outcome.pop()
        result: T = outcome[0]
        return result

    def _serve(self, is_done: Callable[[], bool]) -> None:
        while not is_done():
            if job := self.jobs.get():
                job.run()


def run_blocking(function: Callable[..., Awaitable[T]], *args: Any) -> T:
    """Wait for an async function from sync code, whether or not this thread has a running loop."""
    return WaitingThread().run(function, *args)


async def call(
    function: Callable[..., Any],
    args: Sequence[Any],
    kwargs: Mapping[str, Any] | None = None,
    *,
    alone: bool = False,
    overlaps: bool = False,
    then: Callable[[], None] | None = None,
) -> Any:
    """Call a function of the user's, sync or async.

    With `alone`, a sync one gets a thread that can be left behind, and with `overlaps` one of the pool's.
    `then` is called on its thread once it has returned.
    """
    if inspect.iscoroutinefunction(function):
        return await function(*args, **kwargs or {})
    job = BlockingCall(partial(function, *args, **kwargs or {}), then)
    if alone:
        threading.Thread(target=job.run, name="groupchat-call", daemon=True).start()
    elif (caller := calling_thread.get()) and not overlaps:
        job.holds_up_caller = True
        caller.jobs.put(job)
    else:
        _pool().submit(job.run)
    try:
        await job.done
    except asyncio.CancelledError as cancelled:
        vars(cancelled)["blocking_call"] = job
        raise
    return await job.outcome()


def call_left_by(cancelled: asyncio.CancelledError) -> BlockingCall | None:
    """Return the blocking call that a cancelled `call` was waiting for, if it had begun and so may still finish."""
    job: BlockingCall | None = vars(cancelled).pop("blocking_call", None)
    return job if job and job.has_started and not job.was_abandoned else None


def forget_caller() -> None:
    """Stop sending blocking calls to the thread that waits for an outer chat, if this code runs on another loop.

    That happens when a sync tool starts an async chat. The waiting thread is then busy inside that very tool.
    """
    caller = calling_thread.get()
    if caller and caller.loop is not running_loop():
        calling_thread.set(None)


def running_loop() -> asyncio.AbstractEventLoop | None:
    return asyncio._get_running_loop()


@cache
def _pool() -> ThreadPoolExecutor:
    return ThreadPoolExecutor(POOL_SIZE, thread_name_prefix="groupchat-tool")


def background_loop(level: int = 0) -> asyncio.AbstractEventLoop:
    """Return the background event loop of this level, and start it on first use.

    Level 0 serves all sync callers. Async code that starts a sync chat blocks its own loop, so that chat runs on the
    loop of the next level.
    """
    with _starting:
        if level == len(_loops):
            loop = asyncio.new_event_loop()
            threading.Thread(target=loop.run_forever, name="groupchat-loop", daemon=True).start()
            _loops.append(loop)
        return _loops[level]


def _forget_threads() -> None:
    global _starting
    _starting = threading.Lock()
    _loops.clear()
    _pool.cache_clear()


if hasattr(os, "register_at_fork"):
    os.register_at_fork(after_in_child=_forget_threads)
