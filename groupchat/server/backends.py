"""Where a thread's runs happen: in this process, or on Temporal's workers."""

from __future__ import annotations

from collections.abc import Callable, Mapping
from contextlib import suppress
from functools import partial
from typing import Any

from groupchat._util.structs import Struct
from groupchat.agents.redactor import Redactor
from groupchat.api import launch
from groupchat.api.post import store_submission
from groupchat.api.result import ChatResult
from groupchat.context.variables import ContextVariables
from groupchat.engine.plan import Plan
from groupchat.engine.submission import Submission
from groupchat.errors import DefinitionError, GroupChatError
from groupchat.events import ChatStarted, Event, MessageAdded
from groupchat.patterns.pattern import Pattern
from groupchat.runtime import threads
from groupchat.runtime.listeners import EventFunction, make_listener
from groupchat.runtime.settings import RunSettings
from groupchat.runtime.stopper import Stopper
from groupchat.server.options import Caller
from groupchat.state.chat import WAS_INTERRUPTED, ChatState
from groupchat.state.phases import Tools
from groupchat.stores import ChatExistsError, Store, executors
from groupchat.stores.live import LiveChat, LiveChats
from groupchat.stores.reader import read_state
from groupchat.workers.client import WorkerClient

Tell = Callable[[Event], None]
NOBODY = Caller("", may_review=True)  # for whom a run is started when something has come due
_BEAT_SECONDS = 0.5


class Job(Struct):
    thread_id: str
    caller: Caller
    submission: Submission
    earlier: ChatState | None
    is_by_staff: bool  # the caller is staff, and the thread is someone else's
    max_rounds: int
    title: str | None  # of a new thread
    owner: str | None = None  # of a thread that has begun
    metadata: Mapping[str, Any] | None = None  # of a new thread

    @property
    def length(self) -> int:
        """Return how many messages the thread has."""
        return len(self.earlier.conversation.messages) if self.earlier else 0

    @property
    def labels(self) -> dict[str, Any]:
        """Return what a new thread is stored with."""
        return {"owner": self.caller.id, "title": self.title, "metadata": self.metadata}

    @property
    def context(self) -> Mapping[str, Any]:
        """Return the caller's context variables.

        Return none when staff act in a customer's thread, so that their values do not overwrite the customer's.
        """
        return {} if self.is_by_staff else self.caller.context


class InProcess:
    def __init__(
        self, pattern: Pattern, store: Store, options: Mapping[str, Any], deps_for: Callable[[str], Any] | None
    ) -> None:
        self._deps_for = deps_for
        self._pattern = pattern
        self._store = store
        self._options = options
        self._live = LiveChats(store, _BEAT_SECONDS)
        self._lacks_deps = options["deps"] is None and deps_for is None and _needs_deps(pattern)

    def live(self, thread_id: str) -> LiveChat | None:
        return self._live.running.get(thread_id)

    async def can_run_unasked(self, thread_id: str) -> bool:
        """Tell whether a thread can run with no request. The server's deps never stand in for those of its owner."""
        if self._deps_for or self._lacks_deps:
            return not self._lacks_deps
        return not await executors.run_read(self._store._coordination.has_own_deps, thread_id)

    async def advance(self, job: Job, tell: Tell) -> ChatResult:
        if job.is_by_staff and not await self._can_run_for_staff(job):
            return await self._leave_to_owner(job)
        settings = RunSettings()
        async with self._live.watch(job.thread_id, job.length, settings.stopper) as live:
            listeners: list[EventFunction] = [live, tell, *self._options["on_event"]]
            options: Any = {**self._options, "store": self._store, "chat_id": job.thread_id, "on_event": listeners}
            options |= {"human": "pause", "silent": True, "stream": True}
            if job.caller.deps is not None:
                options["deps"] = job.caller.deps
                if job.is_by_staff:
                    listeners.append(partial(_stop_after_tools, settings.stopper))
            elif self._deps_for:
                options["deps"] = await threads.call(self._deps_for, (job.owner or job.caller.id,))
            if not job.length:
                return await self._start(job, options, settings)
            await self._note_runner(job)
            options |= {"context_variables": job.context, "max_rounds": job.max_rounds}
            return (await launch.resume(self._pattern, None, options, settings, job.submission))[0]

    async def cancel(self, thread_id: str) -> None:
        """Do nothing, since cancelling the task that awaits `advance` stops the chat."""

    async def _start(self, job: Job, options: Any, settings: RunSettings) -> ChatResult:
        with suppress(ChatExistsError):  # the run that stores the first step has the thread, and any other is refused
            await executors.run_write(self._store.create, job.thread_id, **job.labels)
        await self._note_runner(job)
        context = ContextVariables({**(self._pattern.context_variables or {}), **job.context}).copy()
        options |= {"context_variables": context, "owner": job.caller.id}
        return (await launch.start(self._pattern, job.submission.reply or "", job.max_rounds, options, settings))[0]

    async def _note_runner(self, job: Job) -> None:
        if not job.is_by_staff:
            has_own_deps = job.caller.deps is not None
            await executors.run_write(self._store._coordination.note_runner, job.thread_id, "", has_own_deps)

    async def _can_run_for_staff(self, job: Job) -> bool:
        """Tell whether a request of staff can run a customer's thread. Otherwise it waits for the owner's next request.

        Staff's own deps are used only for the calls that they approve, or the customer could steer tools that have
        staff's rights.
        """
        if job.caller is NOBODY:
            return await self.can_run_unasked(job.thread_id)
        if job.caller.deps is None:
            return not self._lacks_deps
        assert job.earlier
        verdicts = job.submission.approve
        return isinstance(verdicts, Mapping) and any(verdicts.values()) and not _has_unseen_calls(job.earlier)

    async def _leave_to_owner(self, job: Job) -> ChatResult:
        redactor = Redactor(self._pattern.guardrails)
        await store_submission(self._store, job.thread_id, job.submission, redactor)
        return ChatResult(await executors.run_read(read_state, self._store, job.thread_id))


class OnWorkers:
    def __init__(self, store: Store, address: str, on_event: list[EventFunction], **where: Any) -> None:
        self._listeners = list(map(make_listener, on_event))
        self._store = store
        self._address = address
        self._where = where
        self._client: WorkerClient | None = None

    def live(self, thread_id: str) -> None:
        """Return None, since what a worker is writing can be read only from the store."""

    async def can_run_unasked(self, thread_id: str) -> bool:
        return True

    async def advance(self, job: Job, tell: Tell) -> ChatResult:
        if job.caller.deps is not None:
            raise DefinitionError(
                "Caller(deps=...) cannot be sent to a worker. Start the workers with --deps-for FILE.py:NAME instead."
            )
        client = self._client = self._client or await WorkerClient.connect(self._address, self._store, **self._where)
        options: Any = {"context_variables": job.context, "max_rounds": job.max_rounds}
        after = 0
        if job.length:
            after = await client._submit(job.thread_id, job.submission, job.context, job.max_rounds)
        else:
            await client.start(job.submission.reply or "", chat_id=job.thread_id, **job.labels, **options)
        tell(ChatStarted(job.thread_id, (), None, "", bool(job.length)))
        async for event in client.follow(job.thread_id, after):
            tell(event)
            for listener in self._listeners:
                await listener([event], False)
        result = ChatResult(await executors.run_read(read_state, self._store, job.thread_id))
        if result.stop_reason == "error":
            raise GroupChatError(result.stop_detail)
        return result

    async def cancel(self, thread_id: str) -> None:
        if self._client:
            await self._client.cancel(thread_id)


def _needs_deps(pattern: Pattern) -> bool:
    try:
        Plan(pattern, has_deps=False)
    except DefinitionError:
        return True
    return False


def _has_unseen_calls(state: ChatState) -> bool:
    """Tell whether a reply that waits for approval also has a call that nobody is asked about."""
    for _, conversation in state.conversation.walk():
        cursor = conversation.cursor
        if not cursor.pending or not isinstance(cursor.phase, Tools):
            continue
        seen = {question.call_id for question in cursor.pending}
        seen |= {outcome.result.call_id for outcome in cursor.phase.outcomes}
        seen |= {one.call_id or one.id.rpartition("/")[2] for one in conversation.approvals if one.id in cursor.answers}
        if any(not call.handoff and call.id not in seen for call in conversation.messages[-1].tool_calls):
            return True
    return False


def _stop_after_tools(stopper: Stopper, event: Event) -> None:
    """Stop the run once tool results are logged. It counts as interrupted, so the owner's next request resumes it."""
    if isinstance(event, MessageAdded) and event.message.results:
        stopper.detail = WAS_INTERRUPTED
        stopper.is_requested = True
