"""Compares an evaluation with an earlier one, case by case."""

from __future__ import annotations

from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass
from statistics import fmean

from pydantic_core import to_json
from rich.console import Console

from groupchat._util.text import shortened
from groupchat.evals.report import CaseResult, EvalReport
from groupchat.evals.terminal import MOST_LISTED, as_line, name_case, print_heading


@dataclass(frozen=True, slots=True)
class Comparison:
    """How an evaluation differs from an earlier one. A case is known by its name and what it gives the chat.

    Attributes:
        better: For each case that is right more often than before, its earlier and its new `CaseResult`.
        worse: The same for each case that is right less often.
        same: The same for the rest of the cases that both have.
        added: The results of the cases that the earlier one lacks.
        removed: The earlier results of the cases that this one lacks.
    """

    better: list[tuple[CaseResult, CaseResult]]
    worse: list[tuple[CaseResult, CaseResult]]
    same: list[tuple[CaseResult, CaseResult]]
    added: list[CaseResult]
    removed: list[CaseResult]


def compare_reports(earlier: EvalReport, now: EvalReport) -> Comparison:
    before, after = _by_identity(earlier.results), _by_identity(now.results)
    pairs = [(before[key], result) for key, result in after.items() if key in before]
    return Comparison(
        better=[(old, new) for old, new in pairs if new.accuracy > old.accuracy],
        worse=[(old, new) for old, new in pairs if new.accuracy < old.accuracy],
        same=[(old, new) for old, new in pairs if new.accuracy == old.accuracy],
        added=[result for key, result in after.items() if key not in before],
        removed=[result for key, result in before.items() if key not in after],
    )


def print_comparison(comparison: Comparison, console: Console) -> None:
    for title, pairs, style in (("Better", comparison.better, "green"), ("Worse", comparison.worse, "red")):
        if pairs:
            print_heading(f"{title} than before ({len(pairs)})", console)
        for old, new in pairs[:MOST_LISTED]:
            console.print(name_case(new), soft_wrap=True)
            problem = next((f": {shortened(run.problem, 400)}" for run in new.runs if run.problem), "")
            console.print(as_line(f"    {old.accuracy:.0f}% -> {new.accuracy:.0f}%{problem}", style), soft_wrap=True)
    both = [*comparison.better, *comparison.worse, *comparison.same]
    counts = {name: len(getattr(comparison, name)) for name in ("better", "worse", "same", "added", "removed")}
    print_heading(
        f"Against the earlier report: {', '.join(f'{count} {name}' for name, count in counts.items())}", console
    )
    if both:
        before, after = (fmean(result.accuracy for result in side) for side in zip(*both, strict=True))
        console.print(f"On what both have, the accuracy went from {before:.1f}% to {after:.1f}%.", soft_wrap=True)


def _by_identity(results: Sequence[CaseResult]) -> dict[tuple[bytes, int], CaseResult]:
    """Key each result by its case's inputs, and not by its line, since users add and sort cases between runs."""
    found = {}
    seen: Counter[bytes] = Counter()
    conversations: dict[str, list[object]] = {}  # the turns so far, since many conversations have a turn "Yes"
    for result in results:
        case = result.case
        said = conversations.setdefault(case.origin, []) if case.turn else []
        said.append(case.conversation)
        inputs = [case.name, case.turn, case.start, sorted(case.context.items()), said[0], case.conversation]
        seen[key := to_json(inputs, fallback=repr, inf_nan_mode="strings")] += 1
        found[key, seen[key]] = result
    return found
