"""Several chats or steps at once."""

from __future__ import annotations

import asyncio
from collections.abc import AsyncIterator, Awaitable, Callable, Iterator, Mapping, Sequence
from contextlib import asynccontextmanager, contextmanager
from contextvars import ContextVar
from functools import partial
from types import MappingProxyType

from groupchat.engine.effects import Halt, OutOfTime, RunChats
from groupchat.engine.frame import Frame
from groupchat.state.phases import Done


class _Worker:
    """A task that runs jobs for `run_concurrently`.

    When another job fails, the task is cancelled, but only after its running tools have ended. A tool that was cut
    short would have an unknown outcome.
    """

    def __init__(self) -> None:
        task = asyncio.current_task()
        assert task
        self.task = task
        self.tools_running = 0
        self.is_stopping = False

    def stop(self) -> None:
        self.is_stopping = True
        if not self.tools_running:
            self.task.cancel()

    def tool_has_ended(self) -> None:
        self.tools_running -= 1
        if self.is_stopping and not self.tools_running:
            self.task.cancel()


_workers_above: ContextVar[tuple[_Worker, ...]] = ContextVar("workers_above", default=())
_inner_locks: ContextVar[Mapping[asyncio.Lock, asyncio.Lock]] = ContextVar("inner_locks", default=MappingProxyType({}))


@asynccontextmanager
async def hold_lock(lock: asyncio.Lock) -> AsyncIterator[None]:
    """Hold a run's lock.

    Work that the holder starts, such as a delegate's chat, would deadlock on that lock, so it gets a new one.
    """
    inner = _inner_locks.get()
    async with inner.get(lock, lock):
        token = _inner_locks.set({**inner, lock: asyncio.Lock()})
        try:
            yield
        finally:
            _inner_locks.reset(token)


@contextmanager
def shield_tool() -> Iterator[None]:
    """Keep this block, which runs a tool, from being cancelled when a parallel job fails."""
    workers = _workers_above.get()
    token = _workers_above.set(())  # a chat that the tool starts is part of the tool
    for worker in workers:
        worker.tools_running += 1
    try:
        yield
    finally:
        _workers_above.reset(token)
        for worker in workers:
            worker.tool_has_ended()


def stop_if_another_job_failed() -> None:
    """Cancel this job if a parallel one has failed, and this one went on only to finish its tool."""
    for worker in _workers_above.get():
        if worker.is_stopping:
            raise asyncio.CancelledError


async def run_chats(effect: RunChats, drive: Callable[[Frame], Awaitable[None]]) -> list[Exception | None]:
    errors: list[Exception | None] = [None] * len(effect.frames)

    async def run(position: int, frame: Frame) -> None:
        limit = asyncio.timeout(effect.timeout)
        try:
            async with limit:
                await drive(frame)
        except OutOfTime as recorded:
            if recorded.path != frame.path:
                raise
            errors[position] = _give_up(frame, effect.timeout)
        except Exception as error:
            if limit.expired():
                errors[position] = _give_up(frame, effect.timeout)
            elif isinstance(error, effect.tolerate):
                errors[position] = error
            else:
                raise

    unfinished = [(at, frame) for at, frame in enumerate(effect.frames) if not isinstance(frame.cursor.phase, Done)]
    if len(unfinished) == 1:
        await run(*unfinished[0])
    else:
        await run_concurrently([partial(run, *pair) for pair in unfinished], effect.limit)
    return errors


async def run_concurrently(jobs: Sequence[Callable[[], Awaitable[None]]], limit: int | None = None) -> None:
    """Run the jobs concurrently, at most `limit` at a time.

    If a job pauses, the others still finish. If a job fails, the others are cancelled once their tools have ended.
    """
    waiting = iter(jobs)
    halts: list[Halt] = []
    failures: list[BaseException] = []
    workers: list[_Worker] = []

    async def work() -> None:
        workers.append(_Worker())
        _workers_above.set((*_workers_above.get(), workers[-1]))
        for job in waiting:
            if failures:
                return
            try:
                await job()
            except Halt as halt:
                halts.append(halt)
            except BaseException as error:  # even SystemExit, which would stop the loop if it left a task
                fail(error)
                return

    def fail(error: BaseException) -> None:
        if not failures:
            for worker in workers:
                if worker.task is not asyncio.current_task():
                    worker.stop()
        failures.append(error)

    async with asyncio.TaskGroup() as group:
        for _ in range(min(limit or len(jobs), len(jobs))):
            group.create_task(work())
    if failures:
        raise failures[0]
    if halts:
        raise min(halts, key=lambda halt: halt.reason != "awaiting_approval")


def _give_up(frame: Frame, timeout: float | None) -> TimeoutError:
    """Mark a nested chat as timed out, and return its error. A replay finds the timeout by the stop reason."""
    frame.cursor.stop_reason = "cancelled"
    frame.cursor.stop_detail = f"it gave no answer in {timeout:g} s" if timeout else "it gave no answer in time"
    for path, conversation in frame.conversation.walk(frame.path):
        conversation.cursor.pending = []
        frame.run.changed[path] = conversation
    return TimeoutError(frame.cursor.stop_detail)
