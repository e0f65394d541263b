"""`evaluate`: every case, some number of times, concurrently."""

from __future__ import annotations

import asyncio
from collections.abc import Callable
from functools import partial
from typing import Any, Generic, TypedDict, Unpack

from groupchat._util.generics import NeededDeps
from groupchat._util.text import refuse_unknown, require_count
from groupchat.engine.plan import Plan
from groupchat.evals import score
from groupchat.evals.cases import Case, CaseError
from groupchat.evals.conversations import try_conversation
from groupchat.evals.files import Cases, load_cases
from groupchat.evals.probe import try_case
from groupchat.evals.report import CaseResult, EvalReport, EvalRun
from groupchat.patterns.pattern import Pattern
from groupchat.runtime.threads import run_blocking


class EvalOptions(TypedDict, Generic[NeededDeps], total=False):
    """The keywords of `evaluate`, which says what each means."""

    n: int
    concurrency: int
    run_tools: bool
    deps: NeededDeps
    on_progress: Callable[[int, int], object] | None


def evaluate(
    pattern: Pattern[NeededDeps] | Callable[[], Pattern[NeededDeps]],
    cases: Cases,
    **options: Unpack[EvalOptions[NeededDeps]],
) -> EvalReport:
    """Measure how often a chat's models route and call tools as some cases expect.

    Args:
        pattern: The chat, or a function that builds it anew for each try.
        cases: A JSON or JSON Lines file, or a list of dicts. A case has a "conversation" and the "agent" or "function"
            that should follow, or the "turns" of a whole conversation.
        **options: Any of those below.
        n: How often each case is tried. By default once.
        concurrency: How many tries run at a time. By default 8.
        run_tools: Run the tools that are called. By default they are only noted.
        deps: What those tools get as `run.deps`.
        on_progress: `function(done, total)`, called after each try.

    Raises:
        CaseError: The cases cannot be read, or do not fit the chat.
        DefinitionError: The pattern or an option has a mistake.

    Example:
        >>> from groupchat import ConversableAgent, DefaultPattern, OnCondition, evaluate
        >>> from groupchat.testing import ScriptedModel, handoff
        >>> model = ScriptedModel([handoff("billing")])
        >>> triage = ConversableAgent("triage", llm_config=model, handoffs=[OnCondition("billing", "Bills")])
        >>> pattern = DefaultPattern(triage, [triage, ConversableAgent("billing", llm_config=model)])
        >>> evaluate(pattern, [{"conversation": "Why is my bill so high?", "agent": "billing"}]).accuracy
        100.0
    """
    return run_blocking(partial(a_evaluate, pattern, cases, **options))


async def a_evaluate(
    pattern: Pattern[NeededDeps] | Callable[[], Pattern[NeededDeps]],
    cases: Cases,
    **options: Unpack[EvalOptions[NeededDeps]],
) -> EvalReport:
    """Evaluate a pattern on cases, as `evaluate` does, from async code.

    Args:
        pattern: The chat, or a function that builds it anew for each try.
        cases: A JSON or JSON Lines file, or a list of dicts. A case has a "conversation" and the "agent" or "function"
            that should follow, or the "turns" of a whole conversation.
        **options: The keywords of `evaluate`.

    Raises:
        CaseError: The cases cannot be read, or do not fit the chat.
        DefinitionError: The pattern or an option has a mistake.
    """
    refuse_unknown(options, EvalOptions.__annotations__, "evaluate")
    repeats = options.get("n", 1)
    concurrency = options.get("concurrency", 8)
    require_count(repeats, "n")
    require_count(concurrency, "concurrency")
    run_tools = options.get("run_tools", False)
    build = pattern if callable(pattern) else lambda: pattern
    plan = Plan(build())
    group = plan.root
    fitted = [score.resolve_names(case, group, plan.groups) for case in load_cases(cases)]
    if not run_tools:
        _require_results(fitted)
    results = [CaseResult(case, score.expectation(case), []) for case in fitted]
    tries = _chats_of(results) * repeats
    outcomes: dict[int, list[EvalRun]] = {}
    waiting = enumerate(tries)

    async def work() -> None:
        for number, turns in waiting:
            outcomes[number] = await _try(build(), [turn.case for turn in turns], run_tools, options.get("deps"))
            if report_progress := options.get("on_progress"):
                report_progress(len(outcomes), len(tries))

    try:
        async with asyncio.TaskGroup() as workers:
            for _ in range(min(concurrency, len(tries))):
                workers.create_task(work())
    except ExceptionGroup as failures:
        raise failures.exceptions[0] from None
    for number, turns in enumerate(tries):
        for result, run in zip(turns, outcomes[number], strict=True):
            result.runs.append(score.judge_run(result.case, run, result.case.start or group.pattern.initial_agent.name))
    # A turn that expects nothing only leads up to the next, and would count as right whatever happened.
    measured = [result for result in results if result.case.expects_something or not result.case.turn]
    return EvalReport(measured, score.find_uncovered(fitted, group))


def _chats_of(results: list[CaseResult]) -> list[list[CaseResult]]:
    """Group the results by chat. The turns of a conversation share a chat, and any other case has its own."""
    chats: list[list[CaseResult]] = []
    for result in results:
        if result.case.turn in (None, 1) or not chats:
            chats.append([])
        chats[-1].append(result)
    return chats


async def _try(pattern: Pattern, cases: list[Case], run_tools: bool, deps: Any) -> list[EvalRun]:
    if cases[0].turn:
        return await try_conversation(pattern, cases, run_tools, deps)
    return [await try_case(pattern, cases[0], run_tools, deps)]


def _require_results(cases: list[Case]) -> None:
    for case in cases:
        if case.calls and case.facts and case.result is None and not case.results:
            raise CaseError(
                f"{case.position} expects facts after a tool call, but tools are not run. "
                "Pass --run-tools (run_tools=True), or give the turn the 'result' that its tool would give."
            )
