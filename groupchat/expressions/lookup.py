"""Reads a variable, or a part of one, for expressions and templates alike."""

from __future__ import annotations

import reprlib
from collections.abc import Mapping, Sequence
from contextlib import suppress
from types import CodeType, FrameType, ModuleType
from typing import Any

from groupchat._util.regexes import late_regex
from groupchat._util.text import printable, suggest
from groupchat.errors import ExpressionError, MissingVariableError

MISSING: Any = object()

_INDEX = late_regex(r"-?\d{1,18}")
# Public attributes such as a generator's `gi_frame` lead to these, and they lead to every global.
_INTERPRETER_PARTS = (CodeType, FrameType, ModuleType)


def look_up(context: Mapping[str, Any], name: str, root: str, steps: Sequence[str]) -> Any:
    """Return the variable called `name`.

    If there is none, start at the variable `root` and follow `steps`, such as ".tier" and "[0]".
    """
    value = context.get(name, MISSING)
    if value is not MISSING:
        return value
    value = context.get(root, MISSING)
    if value is MISSING:
        near = suggest(name, context) or suggest(root, context)
        raise MissingVariableError(f"The context has no variable {root!r}{f' for {name!r}' if steps else ''}.{near}")
    for taken, step in enumerate(steps):
        try:
            part = _item(value, step[1:-1].strip("'\"")) if step[0] == "[" else _member(value, step[1:])
        except Exception as error:
            raise ExpressionError(f"Reading {name!r} failed: {reason(error)}.") from error
        if part is MISSING:
            raise _no_such_part(name, root + "".join(steps[:taken]), value, step.strip(".[]"))
        value = part
    return value


def _member(value: Any, key: str) -> Any:
    if isinstance(value, Mapping) or _INDEX.fullmatch(key):
        part = _item(value, key)
        if part is not MISSING:
            return part
    part = MISSING if key.startswith("_") else getattr(value, key, MISSING)
    return MISSING if callable(part) or isinstance(part, _INTERPRETER_PARTS) else part


def _item(value: Any, key: str) -> Any:
    for spelling in (int(key), key) if _INDEX.fullmatch(key) else (key,):
        if isinstance(value, Mapping):
            if spelling in value:  # asking first leaves a defaultdict unchanged
                return value[spelling]
        else:
            with suppress(LookupError, TypeError):
                return value[spelling]
    return MISSING


def _no_such_part(name: str, owner: str, value: Any, key: str) -> MissingVariableError:
    if isinstance(value, Mapping):
        hint = suggest(key, value)
    elif key.startswith("_") or key in dir(value):
        hint = " Only public attributes that hold data are read."
    else:
        hint = suggest(key, [known for known in dir(value) if not known.startswith("_")])
    return MissingVariableError(f"Cannot read {name!r}: {owner!r} is {show_value(value)}, which has no {key!r}.{hint}")


def show_value(value: Any) -> str:
    """Return a repr of a value that is short enough for an error message."""
    short = reprlib.Repr()
    short.maxlevel = 2
    short.maxstring = 60
    short.maxother = 60
    try:
        return clip(short.repr(value))
    except ValueError:  # an integer with too many digits to print
        return f"a very large {type(value).__name__}"


def reason(error: Exception) -> str:
    return clip(str(error) or type(error).__name__).rstrip(".")


def clip(text: str, most: int = 160) -> str:
    return printable(text if len(text) <= most else f"{text[:most]}...")
