"""Context copies: how steps that run at the same time share one context.

The problem. Overlapping tools and delegates all write to the chat's context, which is stored whenever one of them
ends. If they wrote to one dict, the first to end would store what the others were still in the middle of. After a
crash those others run again, and would make their changes twice.

The invariant. The shared context holds the changes of finished steps, all of them and nothing else. Each step works
on a `PrivateValues`. That takes a variable from the shared context when the step first uses it, and remembers the
value as the base. When the step ends, `share` hands its changes over, under a lock. If another step has changed the
same variable since the base was taken, the two changes are merged:

- `+=` and `-=` on a variable ask for addition, so both count. A number that is set with `=` is never added.
- Lists, sets and dicts keep the changes of both steps, as `merge_values` describes.
- Otherwise the step that ends later wins. If it had read the value that it replaces, its result may rest on a value
  that is out of date, so a warning is logged.

An example. The context is `{"spent": 10, "order": 0, "notes": []}`, and two tools overlap:

    first:   spent += 5    order = 4417    notes.append("a")
    second:  spent += 7    order = 5520    notes.append("b")

The first ends, and `{"spent": 15, "order": 4417, "notes": ["a"]}` is stored. The second ends with 17 on a base of 10,
so it adds 7, and the result is `{"spent": 22, "order": 5520, "notes": ["a", "b"]}`. A crash between the two ends
gives the same result, as only the second runs again.

A `ParallelTarget`'s branches differ. Their copies are part of the stored state, and are merged once, when all have
ended, by the rule that the target names. They use the same `merge_values`.
"""

from __future__ import annotations

import dis
import logging
import sys
import threading
from functools import lru_cache, partial
from types import CodeType, FrameType
from typing import Any

from groupchat.context.merge import MISSING, are_same, extends, is_number, is_same, merge_values
from groupchat.context.variables import ContextVariables, snapshot

_CONTEXT = "groupchat.context"  # the package whose classes pass a program's writes on
_log = logging.getLogger("groupchat")
_sharing = threading.RLock()  # blocking tools share their changes from their own threads


class PrivateValues(dict[str, Any]):
    """One step's copy of the variables. `shared` is the chat's dict, or the copy of the step that this one is in."""

    def __init__(self, shared: dict[str, Any]) -> None:
        super().__init__()
        self.shared = shared
        self._bases: dict[str, Any] = {}  # each value as it was taken from `shared`
        self._used: set[str] = set()  # read or written in this step
        self._overwritten: set[str] = set()  # set with no look at what was there
        self._assigned: set[str] = set()  # replaced with `=`, after which `+=` no longer builds on the base
        self._added_to: dict[str, Any] = {}  # for each number that only `+=` and `-=` have changed, where it began
        self.refresh()

    def __getitem__(self, key: str) -> Any:
        self._use(key)
        return super().__getitem__(key)

    def __contains__(self, key: object) -> bool:
        self._use(key)
        return super().__contains__(key)

    def get(self, key: str, default: Any = None) -> Any:
        self._use(key)
        return super().get(key, default)

    def setdefault(self, key: str, default: Any = None) -> Any:
        self._use(key)
        return super().setdefault(key, default)

    def __setitem__(self, key: str, value: Any) -> None:
        current = super().get(key, MISSING)
        if key not in self._used:
            self._used.add(key)
            self._overwritten.add(key)
        elif is_number(current) and key not in self._assigned and _is_addition(sys._getframe(1), key):
            self._added_to.setdefault(key, current)
        elif current is not MISSING and current is not value:  # a variable's first value is only where it begins
            self._assigned.add(key)
            self._added_to.pop(key, None)
        super().__setitem__(key, value)

    def __reduce_ex__(self, protocol: object) -> tuple[Any, ...]:
        return dict, (dict(self.items()),)  # so that a copy is a plain dict

    def share(self) -> None:
        """Hand this step's changes to the chat's context, and take up those of the steps that have finished."""
        with _sharing:
            if isinstance(self.shared, PrivateValues):
                self.shared.share()
            root = _root_of(self)
            for key in [*self, *(self._bases.keys() - self.keys())]:
                mine = super().get(key, MISSING)
                if key not in self._overwritten:
                    if key not in self._added_to and is_same(self._bases.get(key, MISSING), mine):
                        continue
                    mine = self._merge(key, mine, root.get(key, MISSING))
                if mine is MISSING:
                    root.pop(key, None)
                else:
                    root[key] = snapshot(mine)
            self.refresh()

    def refresh(self) -> None:
        """Begin a new step from the shared values."""
        with _sharing:
            for key in [*_root_of(self), *self.shared, *self._bases, *self]:
                self._take(key)
            for marks in (self._used, self._overwritten, self._assigned, self._added_to):
                marks.clear()

    def _merge(self, key: str, mine: Any, theirs: Any) -> Any:
        adds = key in self._added_to and theirs is not MISSING
        base = self._added_to[key] if adds else self._bases.get(key, MISSING)
        return merge_values(base, [theirs, mine], partial(_keep_later, key), add_numbers=adds)

    def _use(self, key: Any) -> None:
        """Copy a variable from the shared context when it is first needed, which may be long after the step began."""
        if key not in self._used:
            with _sharing:
                self._latest(key)
            self._used.add(key)

    def _latest(self, key: str) -> Any:
        """Return this step's value if it has changed the variable, and else the newest shared one."""
        if key not in self._overwritten and is_same(self._bases.get(key, MISSING), super().get(key, MISSING)):
            self._take(key)
        return super().get(key, MISSING)

    def _take(self, key: str) -> None:
        shared = self.shared
        theirs = shared._latest(key) if isinstance(shared, PrivateValues) else shared.get(key, MISSING)
        if theirs is MISSING:
            self._bases.pop(key, None)
            super().pop(key, None)
        elif not is_same(theirs, self._bases.get(key, MISSING)) or not is_same(theirs, super().get(key, MISSING)):
            self._bases[key] = snapshot(theirs)
            super().__setitem__(key, snapshot(theirs))


def private_copy(shared: ContextVariables) -> ContextVariables:
    context = object.__new__(type(shared))
    vars(context).update(vars(shared), data=PrivateValues(shared.data))
    return context


def share(context: ContextVariables) -> None:
    if isinstance(context.data, PrivateValues):
        context.data.share()


def shared_values(context: ContextVariables) -> dict[str, Any]:
    """Return the values that all the private copies of this context lead back to."""
    return _root_of(context.data)


def _root_of(values: dict[str, Any]) -> dict[str, Any]:
    while isinstance(values, PrivateValues):
        values = values.shared
    return values


def _keep_later(key: str, base: Any, changed: list[Any]) -> Any:
    """Settle two changes that cannot be combined in favour of the step that ends later."""
    earlier, later = changed
    if type(base) is type(earlier) is type(later) is list and extends(base, later):
        return earlier + later[len(base) :]
    if is_number(later) or not are_same(changed):  # two equal numbers may be two counts of one each
        _log.warning(
            "Overlapping tools both changed the context variable %r, and the later value has replaced the earlier. "
            "To keep both changes, add to the variable with +=, use a Counter, or turn parallel_tools off.",
            key,
        )
    return later


def _is_addition(caller: FrameType | None, key: str) -> bool:
    """Say whether the program's statement that is setting `key` is a `+=` or a `-=`.

    A mapping is told only the new value, so this reads the statement's bytecode. Handing out a subclass of `int` that
    notices additions would change the type of values that tools pass on to other libraries.
    """
    while caller and (caller.f_code.co_name == "__setitem__" or caller.f_globals.get("__package__") == _CONTEXT):
        caller = caller.f_back
    if caller is None:
        return False
    attribute = _additions_in(caller.f_code).get(caller.f_lasti, MISSING)
    return attribute is None or attribute == key


@lru_cache(maxsize=1024)
def _additions_in(code: CodeType) -> dict[int, str | None]:
    """Map the offset of each store that ends a `+=` or `-=` to its attribute, or to None for a subscript."""
    found = {}
    follows_addition = False
    for instruction in dis.get_instructions(code):
        if follows_addition and instruction.opname in ("STORE_SUBSCR", "STORE_ATTR"):
            found[instruction.offset] = instruction.argval
        if instruction.opname not in ("SWAP", "EXTENDED_ARG"):
            follows_addition = instruction.opname == "BINARY_OP" and instruction.argrepr in ("+=", "-=")
    return found
