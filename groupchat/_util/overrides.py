"""Tells our own methods from those that a program has put in their place."""

from __future__ import annotations

from collections.abc import Callable
from types import FunctionType
from typing import Any, TypeVar

_Class = TypeVar("_Class", bound=type)
# Functions are known by identity, because `functools.wraps` would copy a marker attribute onto an override.
_functions: set[int] = set()


def builtin(cls: _Class) -> _Class:
    """Mark the methods that this class defines as ours.

    The engine calls such a method directly, whereas it hands a user's override to the driver.
    """
    _functions.update(id(member) for member in vars(cls).values() if isinstance(member, FunctionType))
    return cls


def is_builtin(function: object) -> bool:
    return id(getattr(function, "__func__", function)) in _functions


def overridden(owner: object, *names: str) -> Callable[..., Any] | None:
    """Return the first of the named methods that a subclass or the program has replaced, or None."""
    for name in names:
        method: Callable[..., Any] | None = getattr(owner, name, None)
        if method is not None and not is_builtin(method):
            return method
    return None
