"""The threads of a server: who can reach one, and how its runs begin and end."""

from __future__ import annotations

import asyncio
import logging
from collections.abc import Callable, Coroutine, Mapping
from contextlib import suppress
from dataclasses import dataclass, field, replace
from functools import partial
from typing import Any, Protocol
from weakref import WeakValueDictionary

from groupchat.api.result import ChatResult
from groupchat.engine.submission import Submission
from groupchat.errors import ChatBusyError, ResumeError, StoreError, UnstorableError
from groupchat.events import Event
from groupchat.patterns.pattern import Pattern
from groupchat.runtime import threads
from groupchat.server import inputs
from groupchat.server.backends import InProcess, Job, OnWorkers, Tell
from groupchat.server.options import Caller, RefusedError, ServerLimits
from groupchat.server.roles import Roles, is_staff
from groupchat.server.runs import Feed, LiveRun
from groupchat.state.commands import Command, Say
from groupchat.stores import ChatExistsError, ChatInfo, Store, UnknownChatError, executors, inbox
from groupchat.stores.base import QUEUED, RUNNING
from groupchat.stores.due import is_due
from groupchat.stores.reader import read_state

BuildSubmission = Callable[[ChatResult | None], Submission | None]  # what a request says to the chat; None for no run


class UnderWay(Protocol):
    task: asyncio.Task[None]


@dataclass(eq=False)
class Service:
    pattern: Pattern
    roles: Roles
    store: Store
    backend: InProcess | OnWorkers
    limits: ServerLimits
    max_rounds: int
    metadata: Mapping[str, Any] | Callable[[Caller], Any] | None = None
    is_draining: bool = False
    runs: dict[str, UnderWay | None] = field(default_factory=dict)  # None while a request is being checked
    background_tasks: set[asyncio.Task[None]] = field(default_factory=set)
    _kept_waiting: dict[str, Caller] = field(default_factory=dict)  # who has posted to a thread in `runs`
    _change_events: WeakValueDictionary[str, asyncio.Event] = field(default_factory=WeakValueDictionary)

    async def find_thread(self, thread_id: str, caller: Caller) -> ChatInfo | None:
        """Return a thread's info, or None if it does not exist yet. Refuse a caller who has no access to it.

        Staff have access to everyone's threads, but not to a chat that has no owner.
        """
        try:
            info = await executors.run_read(self.store.info, thread_id)
        except UnknownChatError:
            return None
        if not may_open(caller, info):
            raise RefusedError(404, "You have no such thread.")
        return info

    async def read(self, info: ChatInfo) -> ChatResult | None:
        if not info.steps:
            return None
        return ChatResult(await executors.run_read(read_state, self.store, info.id))

    def is_busy(self, info: ChatInfo) -> bool:
        return info.id in self.runs or info.status in (RUNNING, QUEUED)

    def admit(self, thread_id: str, info: ChatInfo | None) -> None:
        if self.is_draining:
            raise RefusedError(503, "This server is stopping.")
        if thread_id in self.runs or (info and info.status == RUNNING):
            raise ChatBusyError(f"The thread {thread_id!r} has a run under way.")
        if len(self.runs) >= self.limits.concurrent_runs:
            raise RefusedError(429, f"This server runs {self.limits.concurrent_runs} chats at a time.")

    async def prepare(
        self, thread_id: str, info: ChatInfo | None, caller: Caller, build_submission: BuildSubmission
    ) -> Job | None:
        """Turn a request into the job of a run. Every protocol comes through here. None means that no run is needed."""
        is_by_staff = bool(info and info.owner != caller.id)
        earlier = await self.read(info) if info else None
        if earlier is None and is_by_staff:
            raise RefusedError(409, "This thread has not begun.")
        submission = build_submission(earlier)
        if submission is None:
            return None
        if earlier is None:
            return await self._first_job(thread_id, info, caller, submission)
        if submission.approve:
            by_customer = submission.by_customer or not is_staff(caller)
            submission = replace(submission, by=caller.id, by_name=caller.name, by_customer=by_customer)
        owner = info.owner if info else None
        return Job(thread_id, caller, submission, earlier.state, is_by_staff, self.max_rounds, None, owner)

    async def _first_job(self, thread_id: str, info: ChatInfo | None, caller: Caller, submission: Submission) -> Job:
        """Return the job that starts a thread.

        If an earlier first run failed, the thread may hold messages that were acknowledged. The oldest then opens it.
        """
        opening = submission.reply
        posts = await inbox.fetch_posts(self.store, thread_id) if info else {}
        oldest = next(iter(posts.values()), None)
        if isinstance(oldest, Say) and oldest.message_id and oldest.speaker is None:
            if opening is not None:
                await self.post(thread_id, inputs.as_post(opening, self.pattern))
            opening = {"content": oldest.content, "message_id": oldest.message_id}  # by that id, it is taken once
        if opening is None:
            raise RefusedError(409, "This thread has not begun.")
        title = inputs.title_of(opening, self.pattern)
        if info:
            await executors.run_write(self.store.set_title, thread_id, title)
        metadata = await threads.call(self.metadata, (caller,)) if callable(self.metadata) else self.metadata
        return Job(thread_id, caller, Submission(opening), None, False, self.max_rounds, title, metadata=metadata)

    async def start(
        self,
        thread_id: str,
        info: ChatInfo | None,
        caller: Caller,
        build_submission: BuildSubmission,
        feed: Feed | None = None,
    ) -> None:
        """Start a run in the background, and return once it has stored its submission."""
        self.admit(thread_id, info)
        self.runs[thread_id] = None
        try:
            if (job := await self.prepare(thread_id, info, caller, build_submission)) is None:
                return
            if feed:
                feed.begin_after(job.earlier)
            run = self.runs[thread_id] = LiveRun(thread_id, partial(self._advance, job), feed)
        finally:
            if self.runs[thread_id] is None:
                self.release(thread_id, None)
        run.task.add_done_callback(lambda _: self.release(thread_id, caller if run.is_under_way else None))
        _raise_refusal(await run.wait_for_start(), has_feed=feed is not None)

    def release(self, thread_id: str, ran_for: Caller | None) -> None:
        """Mark a thread as free in this process, and start a run for its unread posts, if there may be any."""
        del self.runs[thread_id]
        self.notify_change(thread_id)
        caller = self._kept_waiting.pop(thread_id, None) or ran_for
        if caller and not self.is_draining:
            self.in_background(self.carry_on(thread_id, caller))

    def in_background(self, work: Coroutine[Any, Any, None]) -> None:
        task = asyncio.create_task(_log_store_errors(work))
        self.background_tasks.add(task)
        task.add_done_callback(self.background_tasks.discard)

    async def post(self, thread_id: str, *commands: Command) -> None:
        if not inbox.has_inbox(self.store):
            raise RefusedError(501, "This server's store has no inbox, which that needs.")
        for command in commands:
            await executors.run_write(inbox.add_post, self.store, thread_id, command)
        self.notify_change(thread_id)

    async def carry_on(self, thread_id: str, caller: Caller) -> None:
        """Start a run for the posts that no run has read.

        Whoever posts calls this afterwards, and so does each run that ends. So one of the two sees the other's write.
        """
        posts = await inbox.fetch_posts(self.store, thread_id)
        if not posts:
            return

        def build_submission(earlier: ChatResult | None) -> Submission | None:
            return Submission() if earlier is None or is_due(earlier.state, posts) else None

        with suppress(RefusedError, ChatBusyError):
            info = await self.find_thread(thread_id, caller)
            if info and info.hidden:
                return
            if thread_id in self.runs:
                self._kept_waiting[thread_id] = caller
            elif info and (info.steps or info.status != QUEUED):
                await self.start(thread_id, info, caller, build_submission)

    async def stop(self, thread_id: str) -> None:
        if live := self.backend.live(thread_id):
            live.stopper.request()
        else:
            await executors.run_write(self.store._coordination.ask_to_stop, thread_id)

    def change_event(self, thread_id: str) -> asyncio.Event:
        """Return an event that is set when this process next changes the thread."""
        return self._change_events.setdefault(thread_id, asyncio.Event())

    def notify_change(self, thread_id: str) -> None:
        if change_event := self._change_events.pop(thread_id, None):
            change_event.set()

    async def _advance(self, job: Job, tell: Tell) -> ChatResult:
        def tell_and_notify(event: Event) -> None:
            tell(event)
            self.notify_change(job.thread_id)

        return await self.backend.advance(job, tell_and_notify)


def may_open(caller: Caller, info: ChatInfo) -> bool:
    return (info.owner == caller.id and not info.hidden) or (caller.may_review and info.owner is not None)


async def _log_store_errors(task: Coroutine[Any, Any, None]) -> None:
    try:
        await task
    except StoreError as error:
        logging.getLogger("groupchat").error("%s", error)


def _raise_refusal(failure: Exception | None, has_feed: bool) -> None:
    if isinstance(failure, ChatBusyError | ChatExistsError):
        raise ChatBusyError(str(failure))
    if isinstance(failure, ResumeError):
        raise RefusedError(409, "This thread cannot go on with that. Read it again, or start a new one.")
    if isinstance(failure, StoreError) and not isinstance(failure, UnstorableError):
        raise failure
    if failure and not has_feed:
        raise RefusedError(500, "Something went wrong on the server, and that was not taken.")
