"""`run_function_evals`, on the code of `groupchat eval`."""

from __future__ import annotations

import json
import os
from datetime import datetime
from pathlib import Path
from typing import TYPE_CHECKING, Any
from uuid import uuid4

import groupchat
from compat.swarm.adapter import SwarmAdapter
from compat.swarm.types import Agent

if TYPE_CHECKING:
    from groupchat.types import CaseResult


def run_function_evals(
    agent: Agent, test_cases: Any, n: int = 1, eval_path: str | os.PathLike[str] | None = None
) -> float:
    """Return the percentage of runs whose first function is the expected one. The functions really run."""
    earlier = _records(Path(eval_path)) if eval_path else []
    report = groupchat.evaluate(lambda: SwarmAdapter(agent, {}).pattern, test_cases, n=n, run_tools=True)
    print(report)
    if eval_path:
        record = {
            "id": str(uuid4()),
            "timestamp": datetime.now().isoformat(),
            "results": list(map(_result, report.results)),
            "correct_evals": sum(run.correct for run in report.runs),
            "total_evals": len(report.runs),
            "overall_accuracy_percent": f"{report.accuracy:.2f}%",
        }
        path = Path(eval_path)
        path.parent.mkdir(parents=True, exist_ok=True)
        draft = path.with_name(f".{path.name}.{record['id']}")
        draft.write_text(json.dumps([*earlier, record], indent=4), encoding="utf-8")
        draft.replace(path)
    return report.accuracy


def _records(path: Path) -> list[Any]:
    """Read the earlier results. This comes before any model call, so that a bad file costs nothing and is kept."""
    try:
        records = json.loads(path.read_bytes().strip() or b"[]") if path.exists() else []
    except ValueError:
        records = None
    if not isinstance(records, list):
        raise groupchat.DefinitionError(f"{path} holds no JSON list of earlier results. Name another file.")
    return records


def _result(result: CaseResult) -> dict[str, Any]:
    return {
        "messages": result.case.conversation,
        "expected_function": result.case.function,
        "actual_function": [run.function or "None" for run in result.runs],
        "actual_message": [run.reply or "None" for run in result.runs],
        "case_accuracy": f"{result.accuracy:.2f}%",
    }
