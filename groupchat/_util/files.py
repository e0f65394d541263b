"""Reads users' text files, and the JSON in them, with errors that name the line."""

from __future__ import annotations

import json
import os
import re
from collections.abc import Iterator
from pathlib import Path
from typing import Any

from groupchat._util.text import encoding_of
from groupchat.errors import GroupChatError

_SPACE = re.compile(r"[\s\ufeff]*")  # files joined with `cat` have a byte-order mark at each seam


class FileError(GroupChatError, ValueError):
    """A user's file cannot be read."""


def read_text(path: str | os.PathLike[str], most_bytes: int) -> str:
    try:
        with Path(path).open("rb") as file:
            data = file.read(most_bytes + 1)
    except OSError as error:
        raise FileError(f"Cannot read {path}: {error.strerror}.") from None
    if len(data) > most_bytes:
        raise FileError(f"{path} is larger than {most_bytes // 1_000_000} MB. Split it.")
    try:
        return data.decode(encoding_of(data)).replace("\r\n", "\n").replace("\r", "\n")
    except UnicodeDecodeError as error:
        line = data.count(b"\n", 0, error.start) + 1
        raise FileError(f"{path}, line {line} is not text. Save the file as UTF-8.") from None


def json_values(text: str, path: str | os.PathLike[str]) -> Iterator[tuple[int, Any]]:
    """Yield each of a run of JSON values with its line number. That covers JSON and JSON Lines alike."""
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
            raise FileError(f"{where} is not valid JSON: {cause}.{within}") from None
        except RecursionError:
            raise FileError(f"{path}, line {line} is nested more than 100 levels deep.") from None
        except ValueError as error:  # a number with thousands of digits
            raise FileError(f"{path}, line {line} cannot be read: {error}") from None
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
