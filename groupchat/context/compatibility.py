"""Checks whether a stored value still fits a class that has changed. No validator runs.

A value is stored with a mark for the type of each field. Only a field whose mark has changed is looked at, so a program
that has not changed gets back whatever it put there.
"""

from __future__ import annotations

import dataclasses
import operator
import types
import typing
import zlib
from collections.abc import Callable, Mapping
from enum import Enum
from typing import Annotated, Any, Literal, get_args, get_origin
from weakref import WeakKeyDictionary

from pydantic import BaseModel

_STANDS_FOR: dict[type, tuple[type, ...]] = {float: (int, float), complex: (int, float, complex)}
# By the attribute under which pydantic's Field keeps each bound.
_BOUNDS: dict[str, Callable[[Any, Any], bool]] = {
    "gt": operator.gt,
    "ge": operator.ge,
    "lt": operator.lt,
    "le": operator.le,
    "min_length": lambda value, least: len(value) >= least,
    "max_length": lambda value, most: len(value) <= most,
}
_marks: WeakKeyDictionary[type, dict[str, str]] = WeakKeyDictionary()


def type_marks(cls: type) -> str:
    return " ".join(_marks_of(cls).values())


def check_fit(cls: type, values: Mapping[str, Any], stored_marks: str) -> None:
    """Raise `ValueError` if the type of a field has changed and its stored value is not of the new type."""
    known = stored_marks.split()
    changed = [name for name, mark in _marks_of(cls).items() if mark not in known and name in values]
    if not changed:
        return
    declared = _resolved_types(cls)
    keeps_enum_values = issubclass(cls, BaseModel) and bool(cls.model_config.get("use_enum_values"))
    for name in changed:
        if not _fits(values[name], declared[name], keeps_enum_values):
            raise ValueError(
                f"the type of {cls.__qualname__}.{name} has changed, and the stored {type(values[name]).__name__} "
                "does not fit it. Let the field accept what it did before"
            )


def _marks_of(cls: type) -> dict[str, str]:
    if cls not in _marks:
        described = {name: f"{name}: {kind!r}".encode() for name, kind in _declared_types(cls).items()}
        _marks[cls] = {name: f"{zlib.crc32(text) & 0xFFFFFF:x}" for name, text in described.items()}
    return _marks[cls]


def _declared_types(cls: type[Any]) -> dict[str, Any]:
    if issubclass(cls, BaseModel):
        return {name: _with_bounds(field.annotation, field.metadata) for name, field in cls.model_fields.items()}
    if dataclasses.is_dataclass(cls):
        return {field.name: field.type for field in dataclasses.fields(cls)}
    return {name: kind for base in reversed(cls.__mro__) for name, kind in getattr(base, "__annotations__", {}).items()}


def _with_bounds(kind: Any, notes: list[Any]) -> Any:
    bounds = [note for note in notes if any(hasattr(note, name) for name in _BOUNDS)]
    return Annotated[kind, *bounds] if bounds else kind


def _resolved_types(cls: type) -> dict[str, Any]:
    declared = _declared_types(cls)
    if issubclass(cls, BaseModel):
        return declared
    try:
        return declared | typing.get_type_hints(cls)
    except (NameError, TypeError, AttributeError, SyntaxError):  # a postponed annotation names something out of reach
        return declared


def _fits(value: Any, kind: Any, enum_values: bool) -> bool:
    """Return whether a value is of a type. A type that cannot be judged accepts every value."""
    origin = get_origin(kind)
    arguments = get_args(kind)
    if origin is Annotated:
        return _fits(value, arguments[0], enum_values) and all(_is_within(value, note) for note in arguments[1:])
    if origin in (typing.Union, types.UnionType):
        return any(_fits(value, option, enum_values) for option in arguments)
    if origin is Literal:
        return value in arguments
    cls = type(None) if kind is None else origin or kind
    if cls is Any or not isinstance(cls, type):
        return True
    if enum_values and issubclass(cls, Enum) and any(value == member.value for member in cls):
        return True
    if not _is_instance(value, cls):
        return False
    return all(_fits(item, item_kind, enum_values) for item, item_kind in _typed_items(value, arguments))


def _is_instance(value: Any, cls: type) -> bool:
    try:
        if isinstance(value, _STANDS_FOR.get(cls, cls)):
            return True
    except TypeError:  # a protocol, or a TypedDict
        return True
    # A function may define its class anew at each call, and `Box[int]` is a subclass of `Box`.
    wanted = cls.__qualname__.partition("[")[0]
    return any(base.__qualname__ == wanted for base in type(value).__mro__)


def _typed_items(value: Any, arguments: tuple[Any, ...]) -> list[tuple[Any, Any]]:
    """Return the items of a collection, each with the type that it should have."""
    if isinstance(value, Mapping) and len(arguments) == 2:
        return [(key, arguments[0]) for key in value] + [(item, arguments[1]) for item in value.values()]
    if type(value) is tuple and len(arguments) > 1 and arguments[1] is not ...:
        if len(value) != len(arguments):
            return [(value, None)]
        return list(zip(value, arguments, strict=True))
    if arguments and type(value) in (list, tuple, set, frozenset):
        return [(item, arguments[0]) for item in value]
    return []


def _is_within(value: Any, note: Any) -> bool:
    bounds = [(holds, getattr(note, name, None)) for name, holds in _BOUNDS.items()]
    try:
        return all(bound is None or holds(value, bound) for holds, bound in bounds)
    except TypeError:  # such as None, in an optional field
        return True
