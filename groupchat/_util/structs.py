"""Dataclasses with slots that are quick to define.

`dataclass` compiles `__eq__`, `__hash__` and `__repr__` anew for each class, which every program would pay for at
start. These classes share one of each.
"""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import dataclass, field, fields
from functools import cache
from operator import attrgetter
from reprlib import recursive_repr
from typing import Any, TypeVar, dataclass_transform

_T = TypeVar("_T")


@dataclass_transform(field_specifiers=(field,))
def struct(cls: type[_T]) -> type[_T]:
    """Make a class a dataclass, as `dataclass(slots=True)` does."""
    return _add_methods(dataclass(slots=True, eq=False, repr=False)(cls), __hash__=None)


@dataclass_transform(field_specifiers=(field,), frozen_default=True)
def frozen_struct(cls: type[_T]) -> type[_T]:
    """Make a class a frozen dataclass, as `dataclass(frozen=True, slots=True)` does."""
    return _add_methods(dataclass(frozen=True, slots=True, eq=False, repr=False)(cls), __hash__=_hash)


def _add_methods(cls: type[_T], **methods: object) -> type[_T]:
    for name, method in {"__eq__": _equals, "__repr__": _repr, **methods}.items():
        if name not in vars(cls):
            setattr(cls, name, method)
    return cls


@cache
def _reader_of(cls: Any) -> Callable[[object], object]:
    """Return a function that reads an instance's class and the fields by which it is compared."""
    return attrgetter("__class__", *(one.name for one in fields(cls) if one.compare))


def _equals(self: Any, other: object) -> Any:
    read = _reader_of(self.__class__)
    if other.__class__ is not self.__class__:
        return NotImplemented
    return read(self) == read(other)


def _hash(self: Any) -> int:
    return hash(_reader_of(self.__class__)(self))


@recursive_repr()
def _repr(self: Any) -> str:
    shown = [f"{one.name}={getattr(self, one.name)!r}" for one in fields(self) if one.repr]
    return f"{type(self).__qualname__}({', '.join(shown)})"
