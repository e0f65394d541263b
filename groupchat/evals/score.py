"""Matching a case's names to a chat's, and judging a run."""

from __future__ import annotations

import re
from collections.abc import Collection
from dataclasses import replace
from decimal import Decimal
from typing import Any

from groupchat._util.text import listing, suggest, wire_name
from groupchat.engine.group_plan import GroupPlan
from groupchat.evals.cases import NO_FUNCTION, Case, CaseError, ExpectedCall, fold_name
from groupchat.evals.report import EvalRun, UncoveredHandoff
from groupchat.handoffs.conditions import describe

STAYS = "(no handoff)"
_ANSWER = "(an answer)"
_NUMBER = re.compile(r"(?:\d{1,3}(?:,\d{3})+(?!\d)|\d+)(?:\.\d+)?")
_TYPOGRAPHY = str.maketrans("\u2018\u2019\u201c\u201d\u2010\u2011", "''\"\"--", "*`")


def short_name(function: str) -> str:
    """Return a handoff's name without its number, which changes whenever another handoff is added before it."""
    return re.sub(r"^(transfer_to_.+)_\d+$", r"\1", function)


def resolve_names(case: Case, group: GroupPlan, groups: Collection[GroupPlan]) -> Case:
    """Return the case with its names spelt as the chat spells them. A name that the chat lacks is an error."""
    members = group.members
    # The tools of a turn may also be called in nested chats.
    everyone = [member for one in groups for member in one.members.values()]
    names = [name for member in everyone for name in (*member.tools, *member.handoffs)]
    has_unlisted_tools = any(member.agent._tool_sources for member in everyone)

    def function(name: str) -> str:
        if name == NO_FUNCTION or has_unlisted_tools:
            return name
        return _known(wire_name(name), [*names, *map(short_name, names)], f"{case.position} expects the function")

    return replace(
        case,
        function=case.function and function(case.function),
        calls=[replace(call, name=function(call.name)) for call in case.calls],
        results=[replace(one, name=function(one.name)) for one in case.results],
        never=[function(name) for name in case.never],
        agent=case.agent and _known(case.agent, members, f"{case.position} expects the agent"),
        start=case.start and _known(case.start, members, f"{case.position} starts with the agent"),
    )


def expectation(case: Case) -> str:
    if case.function:
        return short_name(case.function)
    return case.agent or (_ANSWER if case.turn else STAYS)


def judge_run(case: Case, run: EvalRun, start: str) -> EvalRun:
    if run.error:
        return replace(run, problem=f"it raised: {run.error}", outcome="(error)")
    if case.turn:
        return _judge_turn(case, run)
    called = run.function or NO_FUNCTION
    problem = None
    if case.function and case.function not in (called, short_name(called)):
        problem = f"expected {case.function}, got {called}"
    elif not has_arguments(run.arguments, ExpectedCall(called, case.arguments or {})):
        problem = f"expected the arguments {case.arguments}, got {run.arguments}"
    elif (case.agent or case.stays) and run.agent != (case.agent or start):
        problem = f"expected the agent {case.agent or start}, got {run.agent}"
    if case.function:
        outcome = short_name(called)
    elif run.agent == start and case.agent != start:
        outcome = STAYS
    else:
        outcome = run.agent or STAYS
    return replace(run, problem=problem, outcome=outcome)


def _judge_turn(case: Case, run: EvalRun) -> EvalRun:
    problems = [run.problem] if run.problem else []
    others = list(run.calls)
    # The most exact expectation chooses first, so that a looser one does not take its call.
    for expected in sorted(case.calls, key=lambda call: -len(call.arguments) - (call.argument is not None)):
        named = [call for call in others if expected.name in (call.name, short_name(call.name))]
        if match := next((call for call in named if has_arguments(call.arguments, expected)), None):
            others.remove(match)
        elif named:
            wanted = expected.arguments or expected.argument
            problems.append(f"expected {expected.name} with {wanted!r}, got {named[0].arguments}")
        else:
            problems.append(f"expected {expected.name}, got {run.function or NO_FUNCTION}")
    unasked = [call.name for call in others if not call.handoff] if case.function else []
    if unasked and case.function == NO_FUNCTION:
        problems.append(f"expected no tool, got {unasked[0]}")
    problems += [
        f"it called {call.name}, which it never may"
        for call in others
        if short_name(call.name) in map(short_name, case.never)
    ]
    problems += [f"nobody said {fact!r}" for fact in case.facts if not _is_said(fact, run.reply)]
    if case.agent and run.agent != case.agent:
        problems.append(f"expected the agent {case.agent}, got {run.agent}")
    return replace(run, problem="; ".join(problems) or None, outcome=_outcome_of_turn(case, run), unasked=unasked)


def _outcome_of_turn(case: Case, run: EvalRun) -> str:
    if not case.function:
        return (run.agent or STAYS) if case.agent else _ANSWER
    was_called = short_name(case.function) in [short_name(call.name) for call in run.calls]
    return short_name(case.function) if was_called else run.function or NO_FUNCTION


def has_arguments(arguments: object, expected: ExpectedCall) -> bool:
    given = arguments if isinstance(arguments, dict) else {}
    if expected.argument is not None and not any(_is_same(value, expected.argument) for value in given.values()):
        return False
    return all(name in given and _is_same(given[name], value) for name, value in expected.arguments.items())


def _is_same(given: object, expected: object) -> bool:
    """Compare an argument with the expected one. A number equals its text, since the tool gets a number either way."""
    if isinstance(given, list) and isinstance(expected, list):
        return len(given) == len(expected) and all(map(_is_same, given, expected))
    if isinstance(given, dict) and isinstance(expected, dict):
        return given.keys() == expected.keys() and all(_is_same(given[key], expected[key]) for key in given)
    if type(given) is type(expected):
        return given == expected
    return _as_text(given) == _as_text(expected)


def _as_text(value: object) -> str:
    """Write a value so that 12.5 and "12.50" come out the same, and so do true and "True"."""
    text = str(value).strip()
    if re.fullmatch(r"-?(0|[1-9][0-9]*)\.[0-9]+", text):
        return text.rstrip("0").removesuffix(".")
    return text.lower() if text.lower() in ("true", "false") else text


def _is_said(fact: str, reply: str) -> bool:
    """Return whether a reply states a fact, in any letter case and typography, but not as part of a longer number."""
    if _NUMBER.fullmatch(fact) and not re.match(r"0\d", fact):  # leading zeros make it a code
        return _value(fact) in map(_value, _NUMBER.findall(reply))
    before = r"(?<!\d)" if fact[0].isdigit() else ""
    after = r"(?!\d|,\d{3}|\.0*[1-9])" if fact[-1].isdigit() else ""
    words = r"\s+".join(map(re.escape, (_plain(fact) or fact).split()))
    return re.search(before + words + after, _plain(reply)) is not None


def _value(number: str) -> Decimal:
    return Decimal(number.replace(",", ""))


def _plain(text: str) -> str:
    """Normalize text for comparing, since models curl their quotes and add Markdown marks."""
    return fold_name(text).translate(_TYPOGRAPHY).strip()


def find_uncovered(cases: list[Case], group: GroupPlan) -> list[UncoveredHandoff]:
    functions = set()
    targets = set()
    holder: str | None = None
    for case in cases:
        if case.turn in (None, 1):
            holder = case.start or group.pattern.initial_agent.name
        functions |= {(holder, name) for name in (case.function, *(call.name for call in case.calls))}
        expected = case.agent
        if case.turn:
            expected = expected or _owner(case.function, group) or holder
        targets.add((holder, expected))
        holder = expected
    found = []
    for member in group.members.values():
        rules: list[tuple[str, Any]] = [*member.handoffs.items(), *(("", one) for one in member.context_conditions)]
        for name, rule in rules:
            target = rule.target.display_name()
            here = member.name
            if (here, target) not in targets and functions.isdisjoint({(here, name), (here, short_name(name))}):
                found.append(UncoveredHandoff(here, target, describe(rule.condition)[0]))
    return found


def _owner(tool: str | None, group: GroupPlan) -> str | None:
    """Return the only agent that has a tool, if just one has it.

    A turn that expects the tool also expects the chat to reach that agent.
    """
    owners = [member.name for member in group.members.values() if tool in member.tools]
    return owners[0] if len(owners) == 1 else None


def _known(name: str, known: Collection[str], subject: str) -> str:
    near = {one for one in known if fold_name(one) == fold_name(name)}
    if name in known or len(near) == 1:
        return name if name in known else near.pop()
    hint = suggest(name, known) or f" It has {listing(dict.fromkeys(known))}."
    raise CaseError(f"{subject} {name!r}, which the chat does not have.{hint}")
