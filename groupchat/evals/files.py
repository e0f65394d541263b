"""Reading cases from JSON and JSON Lines."""

from __future__ import annotations

import os
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import replace
from typing import Any, TypeAlias

from groupchat._util.files import FileError, json_values, read_text
from groupchat.evals.cases import Case, CaseError, read_case
from groupchat.evals.turns import is_conversation, read_conversation

Cases: TypeAlias = str | os.PathLike[str] | Iterable[Case | Mapping[str, Any] | Sequence[Mapping[str, Any]]]
"""An evaluation's cases: the path of a JSON or JSON Lines file, or a list of dicts."""

MAX_FILE_BYTES = 100_000_000
MAX_DEPTH = 100


def load_cases(source: Cases) -> list[Case]:
    """Load cases from a JSON or JSON Lines file, or from dicts of the same shape.

    Each turn of a conversation is one case.
    """
    if isinstance(source, str | os.PathLike):
        origin = os.fspath(source)
        entries: Iterable[tuple[int | None, object]] = _entries(origin)
    elif isinstance(source, Iterable) and not isinstance(source, Mapping):
        origin = ""
        listed = list(source)
        entries = [(None, entry) for entry in ([listed] if is_conversation(listed) else listed)]
    else:
        raise CaseError(f"cases must be a file's path or a list of cases, not {type(source).__name__}.")
    cases: list[Case] = []
    for number, (line, entry) in enumerate(entries, start=1):
        position = f"{origin}, case {number}" if origin else f"Case {number}"
        position += f" (line {line})" if line else ""
        if isinstance(entry, Case):
            cases.append(replace(entry, position=entry.position or position))
            continue
        if _too_deep(entry):
            raise CaseError(f"{position} is nested more than {MAX_DEPTH} levels deep.")
        cases += read_conversation(entry, position) if is_conversation(entry) else [read_case(entry, position)]
    if not cases:
        raise CaseError(f"{origin or 'The list'} is empty: it holds no cases.")
    return cases


def _entries(path: str) -> Iterator[tuple[int | None, object]]:
    """Yield each case in a file with its line number. Each JSON value in it is a case or a list of cases."""
    try:
        for line, value in json_values(read_text(path, MAX_FILE_BYTES), path):
            if isinstance(value, list) and not is_conversation(value):
                yield from ((None, entry) for entry in value)
            else:
                yield line, value
    except FileError as error:
        raise CaseError(str(error)) from None


def _too_deep(value: object) -> bool:
    level = [value]
    for _ in range(MAX_DEPTH + 1):
        nested = [one.values() if isinstance(one, dict) else one for one in level if isinstance(one, dict | list)]
        if not nested:
            return False
        level = [child for children in nested for child in children]
    return True
