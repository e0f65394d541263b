"""How each chat of a served team gets agents of its own.

The problem. An agent holds its history, so two users of one served team must never reach the same agent. Yet a deep
copy of everything would fail on connections, and would miss an agent that a tool finds by a global name.

So objects are of two kinds. A `Shared` one, such as a model client, is never copied. A `PerChat` one, an agent or a
team, is copied with all the data that it holds. While a served chat runs the program's code, `using_copies` is in
force, and an agent or a team from outside that chat passes each call on to the chat's copy of it.
"""

from __future__ import annotations

import inspect
import sys
from collections.abc import Callable, Iterator
from contextlib import aclosing, contextmanager
from contextvars import ContextVar
from copy import copy, deepcopy
from functools import wraps
from typing import Any, Self, TypeAlias, TypeVar

T = TypeVar("T")
Memo: TypeAlias = dict[int, Any]  # as `deepcopy` keeps it: each original's id, and its copy

_copies: ContextVar[Memo | None] = ContextVar("copies_of_served_chat", default=None)


class Shared:
    """Something that holds no conversation, so that every chat of a served team uses the same one."""

    def __deepcopy__(self, memo: Memo) -> Self:
        return self


class PerChat:
    """Something that holds a conversation. Each public method of a subclass runs on the served chat's copy."""

    _belongs_to_chat: bool  # whether a served chat made it or copied it

    def __init_subclass__(cls, **options: Any) -> None:
        super().__init_subclass__(**options)
        for name, member in list(vars(cls).items()):
            if inspect.isfunction(member) and not name.startswith("_"):
                setattr(cls, name, _run_on_copy(member))

    def __new__(cls, *positional: Any, **named: Any) -> Self:
        made = super().__new__(cls, *positional, **named)
        made._belongs_to_chat = _copies.get() is not None
        return made

    def __deepcopy__(self, memo: Memo) -> Self:
        twin = copy_attributes(self, memo, self._attributes_to_copy())
        twin._belongs_to_chat = _copies.get() is not None
        return twin

    def _attributes_to_copy(self) -> list[str]:
        return list(vars(self))

    def _for_this_chat(self) -> Self:
        """Return the running served chat's copy of this object, or the object itself if no copy is needed."""
        memo = _copies.get()
        return self if memo is None or self._belongs_to_chat else deepcopy(self, memo)


def _run_on_copy(method: Callable[..., Any]) -> Callable[..., Any]:
    """Wrap a method in a function of the same kind, since web frameworks look at the kind to decide how to call it."""

    def run(self: PerChat, /, *positional: Any, **named: Any) -> Any:
        return method(self._for_this_chat(), *positional, **named)

    async def run_async(self: PerChat, /, *positional: Any, **named: Any) -> Any:
        return await run(self, *positional, **named)

    def stream(self: PerChat, /, *positional: Any, **named: Any) -> Any:
        return (yield from run(self, *positional, **named))

    async def stream_async(self: PerChat, /, *positional: Any, **named: Any) -> Any:
        async with aclosing(run(self, *positional, **named)) as items:
            async for item in items:
                yield item

    if inspect.isasyncgenfunction(method):
        return wraps(method)(stream_async)
    if inspect.isgeneratorfunction(method):
        return wraps(method)(stream)
    return wraps(method)(run_async if inspect.iscoroutinefunction(method) else run)


@contextmanager
def using_copies(memo: Memo | None) -> Iterator[None]:
    """Make `memo` the copies of the running chat. None keeps those of the chat around it, if there is one."""
    token = _copies.set(_copies.get() if memo is None else memo)
    try:
        yield
    finally:
        _copies.reset(token)


def copy_attributes(original: T, memo: Memo, names: list[str] | None = None) -> T:
    """Copy an object, and the data in the named attributes or else in all of them."""
    twin = memo[id(original)] = copy(original)
    for name in vars(original) if names is None else names:
        vars(twin)[name] = _copy_data(vars(original)[name], memo)
    return twin


def _copy_data(value: Any, memo: Memo) -> Any:
    """Copy a value deeply. Of one that holds a connection or a lock, share that part and copy the rest."""
    known = len(memo)
    try:
        return deepcopy(value, memo)
    except (TypeError, ValueError, RuntimeError):  # each is some library's way to refuse
        for half_made in list(memo)[known:]:
            del memo[half_made]
    if isinstance(value, dict | list):
        twin = memo[id(value)] = copy(value)
        for key, item in value.items() if isinstance(value, dict) else enumerate(value):
            twin[key] = _copy_data(item, memo)
        return twin
    if type(value) is tuple:
        return tuple(_copy_data(item, memo) for item in value)
    return copy_attributes(value, memo) if _is_programs_own(value) else value


def _is_programs_own(value: object) -> bool:
    """Tell whether an object is a plain one of the program's. A library's, such as a pool, must stay in one piece."""
    module = type(value).__module__
    path = getattr(inspect.getmodule(type(value)), "__file__", None) or ""
    is_library = module.partition(".")[0] in sys.stdlib_module_names or "-packages" in path
    is_plain = not any("__new__" in vars(kind) for kind in type(value).__mro__[:-1])
    return is_plain and not is_library and hasattr(value, "__dict__")
