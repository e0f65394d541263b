"""Dataclasses with slots that are quick to define and to make.

`dataclass` compiles `__init__`, `__eq__`, `__hash__` and `__repr__` anew for each class, which every program would pay
for at start. These classes share the last three, and compile `__init__` only when it is first needed.
"""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import MISSING, dataclass, field, fields
from functools import cache
from operator import attrgetter
from reprlib import recursive_repr
from typing import Any, TypeVar, dataclass_transform

_T = TypeVar("_T")


@dataclass_transform(field_specifiers=(field,))
def struct(cls: type[_T]) -> type[_T]:
    """Make a class a dataclass, as `dataclass(slots=True)` does."""
    return _define(cls, is_frozen=False)


@dataclass_transform(field_specifiers=(field,), frozen_default=True)
def frozen_struct(cls: type[_T]) -> type[_T]:
    """Make a class a frozen dataclass, as `dataclass(frozen=True, slots=True)` does."""
    return _define(cls, is_frozen=True)


def _define(cls: type[_T], is_frozen: bool) -> type[_T]:
    doc = cls.__doc__
    cls.__doc__ = doc or cls.__name__  # or `dataclass` would write one from the signature, which is slow
    made = dataclass(slots=True, frozen=is_frozen, init=False, eq=False, repr=False)(cls)
    made.__doc__ = doc
    shared = {"__eq__": _equals, "__repr__": _repr, "__hash__": _hash if is_frozen else None}
    for name, method in {"__init__": _LateInit(made, is_frozen), **shared}.items():
        if name not in vars(made):
            setattr(made, name, method)
    return made


class _LateInit:
    """Stands for a class's `__init__` until that is first looked up."""

    def __init__(self, cls: Any, is_frozen: bool) -> None:
        self._cls = cls
        self._is_frozen = is_frozen

    def __get__(self, instance: object, owner: type | None = None) -> Any:
        init = self._cls.__init__ = _compile_init(self._cls, self._is_frozen)
        return init.__get__(instance, owner)


class _Factory:
    def __repr__(self) -> str:
        return "<factory>"


def _compile_init(cls: Any, is_frozen: bool) -> Any:
    """Write `__init__` from the names of a class's fields, as `dataclass` would.

    A frozen field is set through its slot, which takes half the time of the `object.__setattr__` that `dataclass` uses.
    """
    scope: dict[str, Any] = {"_FACTORY": _Factory(), "__name__": cls.__module__}
    parameters, lines = ["self"], []
    for one in fields(cls):
        name = value = one.name
        if one.default_factory is not MISSING:
            scope[f"_make_{name}"], scope[f"_default_{name}"] = one.default_factory, scope["_FACTORY"]
            value = f"_make_{name}()" + f" if {name} is _FACTORY else {name}" * one.init
        elif one.default is not MISSING:
            scope[f"_default_{name}"] = one.default
            value = name if one.init else f"_default_{name}"
        elif not one.init:
            continue
        if one.init:
            parameters.append(f"{name}=_default_{name}" if f"_default_{name}" in scope else name)
        scope[f"_set_{name}"] = getattr(cls, name).__set__
        lines.append(f"_set_{name}(self, {value})" if is_frozen else f"self.{name} = {value}")
    lines += ["self.__post_init__()"] * hasattr(cls, "__post_init__")
    exec(f"def __init__({', '.join(parameters)}): {'; '.join(lines) or 'pass'}", scope)  # noqa: S102 (our own names)
    init = scope["__init__"]
    init.__qualname__ = f"{cls.__qualname__}.__init__"
    init.__annotations__ = {one.name: one.type for one in fields(cls) if one.init} | {"return": None}
    return init


def changed(record: _T, name: str, value: object) -> _T:
    """Copy a struct with one field changed, as `dataclasses.replace` does, in a third of the time."""
    names, read = _layout_of(record.__class__)  # type: ignore[arg-type]
    values = list(read(record))
    values[names.index(name)] = value
    return record.__class__(*values)


@cache
def _layout_of(cls: Any) -> tuple[list[str], Callable[[object], tuple[Any, ...]]]:
    names = [one.name for one in fields(cls) if one.init]
    return names, attrgetter(*names)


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
