"""Merges changes to context values. Overlapping tools, delegates and branches all use it."""

from __future__ import annotations

from collections import Counter
from collections.abc import Callable
from copy import copy
from typing import Any, TypeAlias

MISSING: Any = object()  # the value of a variable, or of a key in a dict, that is not there
Resolver: TypeAlias = Callable[[Any, list[Any]], Any]


def merge_values(before: Any, values: list[Any], resolve: Resolver, *, add_numbers: bool) -> Any:
    """Combine what several writers have made of one value.

    A list keeps what each writer appended, a set what each added or removed, and a dict is merged key by key. Numbers
    are added only under `add_numbers` or in a `Counter`, because the values alone do not tell a count from a price
    or an id. Changes that cannot be combined go to `resolve(before, changed_values)`, which picks a result or raises.
    """
    changed = [value for value in values if not is_same(before, value)]
    if len(changed) < 2:
        return changed[0] if changed else before
    is_new = before is MISSING or before is None
    if add_numbers and all(map(is_number, changed)) and (is_new or is_number(before)):
        start = 0 if is_new else before
        return changed[0] + sum(value - start for value in changed[1:])
    kind = type(changed[0])
    if all(type(value) is kind for value in changed):
        if issubclass(kind, dict):
            return _merge_dicts(before if isinstance(before, dict) else {}, changed, resolve, add_numbers)
        if kind is set:
            members = before if type(before) is set else set()
            return members.intersection(*changed).union(*(value - members for value in changed))
        if kind is list:
            items = before if type(before) is list else []
            if all(extends(items, value) for value in changed):
                return items + [item for value in changed for item in value[len(items) :]]
    return resolve(before, changed)


def _merge_dicts(before: dict[Any, Any], changed: list[Any], resolve: Resolver, add_numbers: bool) -> Any:
    merged = copy(changed[0])  # which keeps its class, and a defaultdict's factory
    add_numbers = add_numbers or isinstance(merged, Counter)
    for key in dict.fromkeys(key for value in changed for key in value):
        values = [value.get(key, MISSING) for value in changed]
        merged[key] = merge_values(before.get(key, MISSING), values, resolve, add_numbers=add_numbers)
        if merged[key] is MISSING:
            del merged[key]
    return merged


def extends(before: list[Any], after: list[Any]) -> bool:
    return is_same(before, after[: len(before)])


def is_number(value: object) -> bool:
    return hasattr(value, "as_integer_ratio") and not isinstance(value, bool)  # Decimal is no numbers.Real


def is_same(before: Any, after: Any) -> bool:
    try:
        return before is after or (type(before) is type(after) and bool(before == after))
    except Exception:  # arrays and the like have no single answer
        return False


def are_same(values: list[Any]) -> bool:
    return all(is_same(values[0], value) for value in values[1:])
