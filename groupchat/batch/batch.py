"""`Batch`: keeps a number of chats running, and hands on each result.

The store is the only record of a batch. Before a chat starts, its id is looked up there. A chat that has finished or
paused is given as it stands, and one that was cut short is resumed. So a batch that is run again repeats no call.

An input is read only when a place is free, and a result keeps its place until it has been taken. So memory holds no
more chats than may run at once, however many inputs there are and however slowly the results are read.
"""

from __future__ import annotations

import asyncio
from collections.abc import AsyncIterable, Callable, Iterable, Mapping, Sized
from time import perf_counter
from typing import Any, TypeAlias

from groupchat._util.text import is_name
from groupchat.api.contexts import first_context
from groupchat.api.usage import calls_of
from groupchat.batch.result import BatchResult, result_of_failure, result_of_unstarted
from groupchat.batch.runners import Job, Runner
from groupchat.context import typed
from groupchat.context.codec import encode_context
from groupchat.context.typed import ContextLike
from groupchat.context.variables import snapshot
from groupchat.engine.effects import Halt
from groupchat.engine.plan import Plan
from groupchat.errors import DefinitionError
from groupchat.messages.message import Opening, read_opening
from groupchat.patterns.pattern import Pattern
from groupchat.runtime import threads
from groupchat.runtime.budget import Budget, Meter
from groupchat.runtime.settings import RunSettings
from groupchat.runtime.stopper import GRACE_SECONDS
from groupchat.state.chat import WAS_INTERRUPTED, ChatState
from groupchat.stores import ChatExistsError, Store, UnknownChatError, executors
from groupchat.stores.entries import state_from

_Opening: TypeAlias = Opening | Callable[[], Opening]
_Item: TypeAlias = tuple[Any, _Opening] | tuple[Any, _Opening, ContextLike]
Openings: TypeAlias = Mapping[Any, _Opening] | Iterable[_Item] | AsyncIterable[_Item]
"""The chats of a batch: openings by id, or an iterable of `(id, opening)` or `(id, opening, variables)`."""

_NO_MORE = object()
_CUT_SHORT = (None, "error", "budget")


class Batch:
    def __init__(
        self,
        pattern: Pattern,
        openings: Openings,
        runner: Runner,
        *,
        store: Store | None,
        concurrency: int,
        budget: Budget | None = None,
        max_rounds: int = 20,
        variables: ContextLike | None = None,
        owner: str | None = None,
    ) -> None:
        if isinstance(openings, str | bytes) or not isinstance(openings, Iterable | AsyncIterable):
            raise DefinitionError(f"A batch takes a dict of openings by id, not {type(openings).__name__}.")
        items = openings.items() if isinstance(openings, Mapping) else openings
        self._items: Any = aiter(items) if isinstance(items, AsyncIterable) else iter(items)
        self._may_be_endless = not isinstance(openings, Sized)
        self._pattern = pattern
        self._plan = Plan(pattern)
        self._runner = runner
        self._store = store
        self._concurrency = concurrency
        self._meter = Meter(budget, "the batch") if budget else None
        self._max_rounds = max_rounds
        self._variables = variables
        self._owner = owner
        self._began: float | None = None
        self._has_inputs = True
        self._input_error: Exception | None = None
        self._places: dict[asyncio.Task[BatchResult], Job] = {}
        self._ended: asyncio.Queue[asyncio.Task[BatchResult]] = asyncio.Queue()

    async def next_result(self) -> BatchResult | None:
        """Wait for the next chat to end. Return None after the last."""
        if self._began is None:
            self._began = perf_counter()
            await self._runner.check(self._meter)
        while self._has_inputs and len(self._places) < self._concurrency:
            await self._start_next()
        if self._places:
            del self._places[task := await self._ended.get()]
            return task.result()
        if self._input_error:
            raise self._input_error
        return None

    async def close(self) -> None:
        """Stop the running chats. A call that is under way gets a few seconds, so that no later run repeats it."""
        self._has_inputs = False
        running = [task for task in self._places if not task.done()]
        for task in running:
            stopper = self._places[task].settings.stopper
            stopper.detail = WAS_INTERRUPTED
            stopper.is_requested = True
        try:
            if running and self._store:
                await asyncio.wait(running, timeout=GRACE_SECONDS)
        finally:
            for task in running:
                task.cancel()
            await asyncio.gather(*running, return_exceptions=True)

    async def _start_next(self) -> None:
        try:
            item = await self._read_item()
            if item is _NO_MORE:
                self._has_inputs = False
                return
            job = self._job_for(item)
        except Exception as error:  # the chats that are running finish first
            self._has_inputs, self._input_error = False, error
            return
        task = asyncio.create_task(self._run(job))
        task.add_done_callback(self._ended.put_nowait)
        self._places[task] = job

    async def _read_item(self) -> object:
        if isinstance(self._items, AsyncIterable):
            return await anext(self._items, _NO_MORE)  # type: ignore[call-overload]
        if threads.calling_thread.get():  # the iterable may be tied to the caller's thread, as a sqlite3 cursor is
            return await threads.call(next, (self._items, _NO_MORE))
        return next(self._items, _NO_MORE)

    def _job_for(self, item: object) -> Job:
        if not isinstance(item, tuple | list) or len(item) not in (2, 3):
            raise DefinitionError("Each input of a batch is (id, opening) or (id, opening, variables).")
        chat_id, opening, *variables = item
        if chat_id is None or not is_name(str(chat_id)):
            raise DefinitionError(f"A chat's id is 1 to 256 printable characters, not {chat_id!r:.60}.")
        settings = RunSettings(skips_last_chat=True, shared_meter=self._meter, shared_since=self._began or 0.0)
        return Job(str(chat_id), opening, variables[0] if variables else {}, settings)

    async def _run(self, job: Job) -> BatchResult:
        threads.calling_thread.set(None)  # so that the chats' blocking tools overlap, on the pool
        try:
            if callable(job.opening):  # its files are read now, so that one that is refused fails this chat alone
                job.opening = await threads.call(job.opening, ())
            stored = await executors.run_read(self._load, job, self._store) if self._store else None
            if stored and stored.stop_reason not in _CUT_SHORT and stored.stop_detail != WAS_INTERRUPTED:
                self._count(stored)
                return BatchResult(stored, from_store=True)
            return BatchResult(await self._advance(job, stored))
        except Halt as halt:
            self._has_inputs &= not self._may_be_endless
            return result_of_unstarted(job.chat_id, "budget", halt.detail) if not stored else _halted(stored, halt)
        except Exception as error:
            return result_of_failure(job.chat_id, error)

    async def _advance(self, job: Job, stored: ChatState | None) -> ChatState:
        counted = self._count(stored) if stored else 0
        if self._meter:
            self._meter.allow_model(perf_counter() - job.settings.shared_since)
        if stored:
            cursor = stored.conversation.cursor
            state = await self._runner.resume(job, max(cursor.max_rounds - cursor.rounds, 1))
        else:
            state = await self._runner.start(job, self._context_for(job), self._max_rounds)
        if not self._runner.counts_calls:
            self._count(state, counted)
        return state

    def _count(self, state: ChatState, known: int = 0) -> int:
        """Add a chat's model calls to the batch's meter, but for the first `known`, and return how many it has."""
        calls = calls_of(state)
        if self._meter:
            self._meter.add_earlier(calls[known:])
        return len(calls)

    def _context_for(self, job: Job) -> ContextLike:
        """Build a context that shares nothing with the pattern's, the batch's or any other chat's."""
        layers = [one for one in (self._variables, job.variables) if one is not None]
        given = {key: value for layer in layers for key, value in typed.variables_in(layer).items()}
        values: dict[str, Any] = snapshot(self._pattern._default_context | given)
        context_class = next(filter(None, map(typed.class_of, reversed(layers))), None)
        return typed.instance_of(context_class, values) if context_class else values

    def _load(self, job: Job, store: Store) -> ChatState | None:
        """Return the chat that the store has under this id. Raise if it is another chat, whose result would mislead."""
        try:
            entries = store.entries(job.chat_id)
        except UnknownChatError:
            return None
        if not entries:
            return None
        first = state_from(job.chat_id, entries[:1])
        if difference := self._find_difference(job, first):
            raise ChatExistsError(
                f"The store's chat {job.chat_id!r} began with another {difference}. Use a new id, or delete that chat."
            )
        return state_from(job.chat_id, entries)

    def _find_difference(self, job: Job, first: ChatState) -> str | None:
        opening = read_opening(job.opening, self._plan.root.opener)
        names = typed.variables_in(job.variables).keys() & first.context.keys()
        context = first_context(self._pattern, self._context_for(job))[0].data if names else {}
        if redactor := self._plan.redactor:
            opening, context = redactor.value(opening), context | redactor.variables(context)
        if [one.content for one in opening] != [one.content for one in first.conversation.messages]:
            return "opening"
        if first.owner not in (None, self._owner) or (self._owner and not first.owner):
            return "owner"
        given, stored = (encode_context({name: one[name] for name in names}) for one in (context, first.context))
        return next((f"value of {name!r}" for name in sorted(names) if given[name] != stored[name]), None)


def _halted(state: ChatState, halt: Halt) -> BatchResult:
    return BatchResult(state.model_copy(update={"stop_reason": halt.reason, "stop_detail": halt.detail}))
