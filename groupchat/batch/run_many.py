"""`run_many` and `a_run_many`."""

from __future__ import annotations

import sys
from collections.abc import AsyncGenerator, Generator, Mapping, Sequence
from typing import Any, Generic, TypedDict, Unpack

from groupchat._util.generics import NeededDeps
from groupchat._util.text import refuse_unknown, require_count
from groupchat.api.options import apply_options, check_start
from groupchat.batch.batch import Batch, Openings
from groupchat.batch.result import BatchResult
from groupchat.batch.runners import LocalRunner
from groupchat.context.typed import ContextLike
from groupchat.patterns.pattern import Pattern
from groupchat.runtime import threads
from groupchat.runtime.budget import Budget
from groupchat.runtime.listeners import EventFunction
from groupchat.runtime.settings import RunSettings
from groupchat.runtime.tool_calls import ToolErrorHook
from groupchat.stores import StoreLike, open_store
from groupchat.stores.filters import metadata_text

DEFAULT_CONCURRENCY = 16


class BatchOptions(TypedDict, Generic[NeededDeps], total=False):
    """The keywords of `run_many`, which says what each means."""

    store: StoreLike | None
    concurrency: int
    budget: Budget | None
    max_rounds: int
    context_variables: ContextLike | None
    deps: NeededDeps
    owner: str | None
    metadata: Mapping[str, Any] | None
    seed: int | None
    on_event: EventFunction | Sequence[EventFunction] | None
    on_tool_error: ToolErrorHook | None


def run_many(
    pattern: Pattern[NeededDeps], openings: Openings, **options: Unpack[BatchOptions[NeededDeps]]
) -> Generator[BatchResult, None, None]:
    """Run a chat for each opening, several at a time, and yield each one's result as it ends.

    A chat that fails or needs a person is reported, and stops no other. The chats run while you iterate, and leaving
    the loop stops them. With a store, running the batch again gives the finished chats from there and resumes the rest.

    Args:
        pattern: The agents of every chat.
        openings: A dict of openings by chat id, or an iterable of `(id, opening)`, which is read as places come free.
            `(id, opening, variables)` gives that chat context variables of its own. An opening may be a function that
            gives it, which is called when its chat starts.
        **options: Any of those below.
        store: Where each step is saved: the path of a SQLite file, a postgresql:// URL, or a `Store`.
        concurrency: How many chats run at a time. By default 16.
        budget: The most that all the chats may spend together, with what the stored ones have spent before.
        max_rounds: The most rounds of each chat. By default 20.
        context_variables: Values that go on top of those that the pattern was defined with. Each chat gets a copy.
        deps: What tools get as `run.deps`. All the chats share it.
        owner: Whose chats they are.
        metadata: JSON data by which the store can find them.
        seed: Makes each chat's random choices repeatable.
        on_event: A function, or a list of them, that gets every chat's `events`.
        on_tool_error: `function(error, call)`, as for `initiate_group_chat`.

    Raises:
        DefinitionError: The pattern, an option or an id has a mistake.
        StoreError: The store cannot be opened.

    Example:
        >>> from groupchat import ConversableAgent, DefaultPattern, run_many
        >>> from groupchat.testing import ScriptedModel
        >>> reader = ConversableAgent("reader", llm_config=ScriptedModel(["Fine.", "Fine."]))
        >>> results = run_many(DefaultPattern(reader, [reader]), {"a": "Check the lease.", "b": "Check the will."})
        >>> sorted((result.chat_id, result.summary) for result in results)
        [('a', 'Fine.'), ('b', 'Fine.')]
    """
    return results_of(_make_batch(pattern, openings, options))


def a_run_many(
    pattern: Pattern[NeededDeps], openings: Openings, **options: Unpack[BatchOptions[NeededDeps]]
) -> AsyncGenerator[BatchResult, None]:
    """Run a batch as `run_many` does, for `async for`. To leave the loop early, wrap it in `contextlib.aclosing`.

    Args:
        pattern: The agents of every chat.
        openings: As for `run_many`, or an async iterable of the same items.
        **options: The keywords of `run_many`.

    Raises:
        GroupChatError: As for `run_many`.
    """
    return _async_results_of(_make_batch(pattern, openings, options))


def results_of(batch: Batch) -> Generator[BatchResult, None, None]:
    caller = threads.WaitingThread()
    try:
        while result := caller.run(batch.next_result):
            yield result
    finally:
        if threads.running_loop() is caller.loop:  # the garbage collector may close a generator on any thread
            caller.loop.create_task(batch.close())
        elif not sys.is_finalizing():
            caller.run(batch.close)


async def _async_results_of(batch: Batch) -> AsyncGenerator[BatchResult, None]:
    try:
        while result := await batch.next_result():
            yield result
    finally:
        await batch.close()


def _make_batch(pattern: Pattern, openings: Openings, options: BatchOptions) -> Batch:
    refuse_unknown(options, BatchOptions.__annotations__, "run_many")
    given: Any = {**options, "human": "pause", "silent": True}
    concurrency = given.pop("concurrency", DEFAULT_CONCURRENCY)
    max_rounds = given.pop("max_rounds", 20)
    require_count(concurrency, "concurrency")
    require_count(max_rounds, "max_rounds")
    check_start(pattern, given)
    apply_options(given, RunSettings())
    metadata_text(given.get("metadata"))
    store = given["store"] = None if given.get("store") is None else open_store(given["store"])
    budget, variables = given.pop("budget", None), given.pop("context_variables", None)
    return Batch(
        pattern,
        openings,
        LocalRunner(pattern, given),
        store=store,
        concurrency=concurrency,
        budget=budget,
        max_rounds=max_rounds,
        variables=variables,
        owner=given.get("owner"),
    )
