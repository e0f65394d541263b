"""Reading cases from JSON and JSON Lines."""

from __future__ import annotations

import json
import os
import re
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any, TypeAlias

from groupchat._util.text import encoding_of
from groupchat.evals.cases import Case, CaseError, read_case
from groupchat.evals.turns import is_conversation, read_conversation

Cases: TypeAlias = str | os.PathLike[str] | Iterable[Case | Mapping[str, Any] | Sequence[Mapping[str, Any]]]
"""An evaluation's cases: the path of a JSON or JSON Lines file, or a list of dicts."""

MAX_FILE_BYTES = 100_000_000
MAX_DEPTH = 100
_SPACE = re.compile(r"[\s\ufeff]*")  # files joined with `cat` have a byte-order mark at each seam


def load_cases(source: Cases) -> list[Case]:
    """Load cases from a JSON or JSON Lines file, or from dicts of the same shape.

    Each turn of a conversation is one case.
    """
    if isinstance(source, str | os.PathLike):
        origin = os.fspath(source)
        entries: Iterable[tuple[int | None, object]] = _entries(_read(origin), origin)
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


def _read(path: str) -> str:
    try:
        with Path(path).open("rb") as file:
            data = file.read(MAX_FILE_BYTES + 1)
    except OSError as error:
        raise CaseError(f"Cannot read {path}: {error.strerror}.") from None
    if len(data) > MAX_FILE_BYTES:
        raise CaseError(f"{path} is larger than {MAX_FILE_BYTES // 1_000_000} MB. Split it.")
    try:
        return data.decode(encoding_of(data)).replace("\r\n", "\n").replace("\r", "\n")
    except UnicodeDecodeError as error:
        line = data.count(b"\n", 0, error.start) + 1
        raise CaseError(f"{path}, line {line} is not text. Save the file as UTF-8.") from None


def _entries(text: str, path: str) -> Iterator[tuple[int | None, object]]:
    """Yield each case in a file with its line number.

    The file is read as a run of JSON values, each a case or a list of cases, which covers JSON and JSON Lines alike.
    """
    decoder = json.JSONDecoder()
    line = 1
    counted = 0
    start = _skip_space(text, 0)
    while start < len(text):
        line += text.count("\n", counted, start)
        counted = start
        try:
            value, end = decoder.raw_decode(text, start)
        except json.JSONDecodeError as error:
            within = f" It is in the value that starts on line {line}." if error.lineno != line else ""
            where = f"{path}, line {error.lineno}, column {error.colno}"
            cause = _slip_at(text, error.pos) or error.msg.removesuffix(" at")
            raise CaseError(f"{where} is not valid JSON: {cause}.{within}") from None
        except RecursionError:
            raise CaseError(f"{path}, line {line} is nested more than {MAX_DEPTH} levels deep.") from None
        except ValueError as error:  # a number with thousands of digits
            raise CaseError(f"{path}, line {line} cannot be read: {error}") from None
        if isinstance(value, list) and not is_conversation(value):
            yield from ((None, entry) for entry in value)
        else:
            yield line, value
        start = _skip_space(text, end)


def _slip_at(text: str, position: int) -> str | None:
    """Describe the common mistake at a position of a JSON error, if there is one.

    The decoder says only that it expected a value.
    """
    if text.startswith(("//", "/*", "#"), position):
        return "it has a comment. Remove that, or make it a field such as 'note'"
    if text.startswith("```", position):
        return "it has a Markdown fence. Remove that"
    if text.startswith(("]", "}"), position) and text[:position].rstrip().endswith(","):
        return "it has a comma before a closing bracket. Remove that"
    return None


def _skip_space(text: str, start: int) -> int:
    space = _SPACE.match(text, start)
    return space.end() if space else start


def _too_deep(value: object) -> bool:
    level = [value]
    for _ in range(MAX_DEPTH + 1):
        nested = [one.values() if isinstance(one, dict) else one for one in level if isinstance(one, dict | list)]
        if not nested:
            return False
        level = [child for children in nested for child in children]
    return True
