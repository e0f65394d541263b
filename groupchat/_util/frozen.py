"""Lists and dicts that cannot change, for the records that a chat shows to users' code."""

from __future__ import annotations

from collections.abc import Iterable
from copy import deepcopy
from typing import Any, NoReturn, Self

from groupchat._util.structs import FrozenStruct


def _refuse(*_: object, **__: object) -> NoReturn:
    raise TypeError("This is part of a chat's record, which cannot change. Edit a copy, made with copy.deepcopy.")


class FrozenList(list[Any]):
    __slots__ = ()
    append = extend = insert = remove = pop = clear = sort = reverse = _refuse
    __setitem__ = __delitem__ = __iadd__ = __imul__ = _refuse

    def __reduce_ex__(self, protocol: object) -> tuple[Any, ...]:
        return list, (list(self),)  # so that a copy is a plain list


class FrozenDict(dict[Any, Any]):
    __slots__ = ()
    update = setdefault = pop = popitem = clear = _refuse
    __setitem__ = __delitem__ = __ior__ = _refuse

    def __reduce_ex__(self, protocol: object) -> tuple[Any, ...]:
        return dict, (dict(self),)


NO_ITEMS = FrozenList()
_NO_KEYS = FrozenDict()


class Record(FrozenStruct, frozen=True, gc=False):
    """The base of what a chat records. A subclass freezes the lists and dicts in its fields in `__post_init__`.

    A record cannot come to refer to itself, so the garbage collector need not look at it.
    """

    def __deepcopy__(self, memo: object) -> Self:
        return self


def frozen(value: Any) -> Any:
    """Return the value with every plain list and dict in it replaced by a read-only one."""
    kind = type(value)
    if kind is list:
        return FrozenList(map(frozen, value)) if value else NO_ITEMS
    if kind is dict:
        return FrozenDict({key: frozen(item) for key, item in value.items()}) if value else _NO_KEYS
    return value


def frozen_records(records: Iterable[Record]) -> FrozenList:
    return FrozenList(records) if records else NO_ITEMS


def thawed(value: Any) -> Any:
    """Return an editable deep copy of a frozen value."""
    return value if value is None or isinstance(value, str) else deepcopy(value)
