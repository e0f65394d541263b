"""The base of the small classes that a chat defines and makes by the hundred.

`dataclass` compiles several methods for each class, which every program would pay for at start, and runs Python for
each instance. msgspec does both in C. But pydantic, which stores our records, knows only dataclasses, and so do
`dataclasses.replace` and its kin. So each struct also describes itself as a dataclass, once one of those asks.
"""

from __future__ import annotations

import dataclasses
import inspect
from functools import cache
from typing import Any

import msgspec


class _FromTwin:
    """Stands for one of the attributes by which a class is known as a dataclass."""

    def __init__(self, name: str) -> None:
        self._name = name

    def __get__(self, instance: object, owner: type) -> Any:
        return getattr(_dataclass_twin(owner), self._name)


_MARKS_OF_DATACLASS = {name: _FromTwin(name) for name in ("__dataclass_fields__", "__dataclass_params__")}


class _PassesAsDataclass:
    __slots__ = ()

    def __init_subclass__(cls) -> None:
        super().__init_subclass__()
        for name, mark in _MARKS_OF_DATACLASS.items():
            setattr(cls, name, mark)


class Struct(_PassesAsDataclass, msgspec.Struct):
    """A class with slots, declared as a dataclass is. A default that is made anew takes `msgspec.field`."""


class FrozenStruct(_PassesAsDataclass, msgspec.Struct, frozen=True):
    """A struct that cannot change. Each subclass says `frozen=True` again, for type checkers."""


@cache
def _dataclass_twin(cls: Any) -> type:
    """Return a dataclass with a struct's fields, which is never instantiated."""
    types = {name: kind for base in reversed(cls.__mro__) for name, kind in inspect.get_annotations(base).items()}
    defaults = dict(zip(reversed(cls.__struct_fields__), reversed(cls.__struct_defaults__), strict=False))
    fields = [(name, types[name], _field(defaults.get(name, dataclasses.MISSING))) for name in cls.__struct_fields__]
    return dataclasses.make_dataclass(cls.__name__, fields, init=False, repr=False, eq=False)


def _field(default: Any) -> Any:
    if factory := getattr(default, "factory", None):
        return dataclasses.field(default_factory=factory)
    if isinstance(default, list):  # a read-only one, which a dataclass would take for mutable
        return dataclasses.field(default_factory=list)
    return dataclasses.field(default=default)


def set_field(instance: object, name: str, value: object) -> None:
    """Set a field of a struct or of any other object, frozen or not."""
    setter = msgspec.structs.force_setattr if isinstance(instance, msgspec.Struct) else object.__setattr__
    setter(instance, name, value)  # type: ignore[arg-type]
