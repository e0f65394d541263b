"""What an evaluation found, and its saved form."""

from __future__ import annotations

import json
import math
import os
from collections import Counter
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from pydantic import TypeAdapter, ValidationError
from pydantic_core import to_jsonable_python

from groupchat._util.text import shortened
from groupchat.evals.cases import Case, CaseError

FORMAT_VERSION = 3  # 2 added the turns of whole conversations, and 3 their tools' results
_Z_95 = 1.959964


@dataclass(frozen=True, slots=True)
class MadeCall:
    name: str
    arguments: Any
    handoff: bool = False


@dataclass(frozen=True, slots=True, kw_only=True)
class EvalRun:
    """One try at one case.

    Attributes:
        function: The first function that was called.
        arguments: Its arguments: a dict, or the model's text when that is not JSON.
        reply: What was said.
        agent: Who holds the conversation afterwards.
        outcome: The function or agent, whichever the case is about. It is the column in the confusion table.
        problem: Why it is wrong, or None if it is right.
        error: What was raised, when there was no answer to judge.
        model_calls: How many it took.
        tokens: What they used.
        cost: In dollars, or None when a price is unknown.
        calls: In a turn of a whole conversation, every call.
        unasked: The tools among them that the turn did not expect.
    """

    function: str | None = None
    arguments: Any = None
    reply: str = ""
    agent: str | None = None
    outcome: str = ""
    problem: str | None = None
    error: str | None = None
    model_calls: int = 0
    tokens: int = 0
    cost: float | None = 0.0
    calls: list[MadeCall] = field(default_factory=list)
    unasked: list[str] = field(default_factory=list)

    @property
    def correct(self) -> bool:
        """Return whether the try went as the case expects."""
        return self.problem is None


@dataclass(frozen=True, slots=True)
class CaseResult:
    """Every try at one case.

    Attributes:
        case: The case, as it was read.
        expected: Its row in the confusion table.
        runs: The tries.
    """

    case: Case
    expected: str
    runs: list[EvalRun]

    @property
    def accuracy(self) -> float:
        """Return the share of this case's tries that were right, in percent."""
        return 100 * sum(run.correct for run in self.runs) / len(self.runs)


@dataclass(frozen=True, slots=True)
class UncoveredHandoff:
    """A handoff that no case expects.

    Attributes:
        agent: Whose it is.
        target: Where it leads.
        condition: As people read it.
    """

    agent: str
    target: str
    condition: str


@dataclass(frozen=True, slots=True)
class EvalReport:
    """What `evaluate` has found. It prints as the command's report.

    Attributes:
        results: One for each case, in their order.
        uncovered: The handoffs that no case expects.
    """

    results: list[CaseResult] = field(repr=False)
    uncovered: list[UncoveredHandoff] = field(repr=False)

    @property
    def runs(self) -> list[EvalRun]:
        """Return every try at every case."""
        return [run for result in self.results for run in result.runs]

    @property
    def accuracy(self) -> float:
        """Return the share of runs that were right, in percent. A run that raised is wrong."""
        runs = self.runs
        return 100 * sum(run.correct for run in runs) / len(runs)

    @property
    def interval(self) -> tuple[float, float]:
        """Return Wilson's 95% interval for the accuracy, in percent.

        Repeats of a case, and turns of a conversation, count as one.
        """
        share = self.accuracy / 100
        count = len({result.case.origin if result.case.turn else id(result) for result in self.results})
        pull = _Z_95**2 / count
        spread = _Z_95 * math.sqrt(share * (1 - share) / count + pull / (4 * count))
        low, high = ((share + pull / 2 + side) / (1 + pull) for side in (-spread, spread))
        return max(0.0, round(100 * low, 6)), min(100.0, round(100 * high, 6))

    @property
    def confusion(self) -> dict[str, dict[str, int]]:
        """Count the runs by outcome, as `confusion[expected][actual]`."""
        table: dict[str, Counter[str]] = {}
        for result in self.results:
            table.setdefault(result.expected, Counter()).update(run.outcome for run in result.runs)
        return {expected: dict(row) for expected, row in table.items()}

    @property
    def failed(self) -> list[CaseResult]:
        """Return the cases with at least one wrong run."""
        return [result for result in self.results if not all(run.correct for run in result.runs)]

    @property
    def tokens(self) -> int:
        """Return how many tokens all the tries used."""
        return sum(run.tokens for run in self.runs)

    @property
    def cost(self) -> float | None:
        """Return the cost in dollars, or None when the price of any call is unknown."""
        costs = [run.cost for run in self.runs]
        return None if None in costs else sum(cost or 0.0 for cost in costs)

    def __str__(self) -> str:
        from groupchat.evals.terminal import as_text

        return as_text(self)

    def to_json(self) -> str:
        """Return the report with its totals, as the text that `save` writes."""
        totals = {name: getattr(self, name) for name in ("accuracy", "interval", "tokens", "cost", "confusion")}
        # A context given from Python may hold live objects. The report only has to name them.
        body = to_jsonable_python(self, fallback=repr, inf_nan_mode="strings")
        return json.dumps({"version": FORMAT_VERSION, **totals, **body}, indent=2)

    def save(self, path: str | os.PathLike[str]) -> None:
        """Write the report as JSON, and create its folder if that is missing.

        Args:
            path: The file.
        """
        text = self.to_json() + "\n"
        Path(path).parent.mkdir(parents=True, exist_ok=True)
        Path(path).write_text(text, encoding="utf-8")

    @classmethod
    def load(cls, path: str | os.PathLike[str]) -> EvalReport:
        """Read what `save` wrote, in this release or an earlier one.

        Args:
            path: The file.

        Raises:
            CaseError: It is no saved evaluation, or a later release has written it.
        """
        try:
            saved = json.loads(Path(path).read_bytes())
            version = saved["version"]
            if version <= FORMAT_VERSION:
                return TypeAdapter(cls).validate_python(saved)
        except OSError as error:
            raise CaseError(f"Cannot read {os.fspath(path)}: {error.strerror}.") from None
        except (ValueError, KeyError, TypeError, RecursionError, ValidationError) as error:
            raise CaseError(f"{os.fspath(path)} is not a saved evaluation: {shortened(str(error))}") from None
        raise CaseError(f"{os.fspath(path)} was saved by a later release (format {version}). Upgrade to read it.")
