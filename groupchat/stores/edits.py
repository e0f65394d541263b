"""The difference between two JSON values, in space that follows the change and not the values.

An edit is one of these. Neither function changes what it is given, so results may share their parts.

    a number, a truth value, a text or a list    the new value
    {"value": VALUE}                             the new value, where that is null or an object
    {"keys": {KEY: EDIT or null}, "last": KEYS}  an object: null removes a key, and the keys in `last` move to its end
    {"parts": [PART, ...]}                       a list or a text, put together from its parts

A part is `[start, stop]` of the old value, `{"add": ITEMS}`, or `{"at": index, "edit": EDIT}` for one changed item.
"""

from __future__ import annotations

from collections.abc import Callable
from typing import Any, TypeAlias

Same: TypeAlias = Callable[[Any, Any], bool]

_SHORT_TEXT = 200
_SHORT_LIST = 8


def exactly_same(one: Any, other: Any) -> bool:
    """Compare two JSON values. Unlike `==`, this tells 1 from 1.0 and from True, and minds the order of keys."""
    return bool(one == other) and (type(one) is str or repr(one) == repr(other))


def replacement_edit(value: Any) -> Any:
    """Return the edit that replaces any old value with `value`."""
    return {"value": value} if value is None or type(value) is dict else value


def edit_between(before: Any, after: Any, same: Same) -> Any:
    """Return the edit that turns `before` into `after`. The two must differ."""
    kind = type(after)
    if kind is not type(before) or not before or not after:
        return replacement_edit(after)
    if kind is dict:
        return _object_edit(before, after, same)
    if kind is list and not _is_short(after):
        return _list_edit(before, after, same)
    if kind is str and len(after) > _SHORT_TEXT and not after.startswith("data:"):  # a whole file is stored once
        return _text_edit(before, after)
    return replacement_edit(after)


def key_edits(before: dict[str, Any], after: dict[str, Any], same: Same) -> dict[str, Any]:
    """Return an edit for each key that has changed, and None for each key that was removed."""
    edits: dict[str, Any] = {key: None for key in before if key not in after}
    for key, value in after.items():
        if key not in before:
            edits[key] = replacement_edit(value)
        elif not same(before[key], value):
            edits[key] = edit_between(before[key], value, same)
    return edits


def apply_edit(before: Any, edit: Any) -> Any:
    """Return the result of applying an edit to `before`."""
    if type(edit) is not dict:
        return edit
    if "value" in edit:
        return edit["value"]
    if "parts" in edit:
        return _join_parts(before, edit["parts"])
    after = apply_key_edits(before, edit["keys"])
    for key in edit.get("last", ()):
        after[key] = after.pop(key)
    return after


def apply_key_edits(before: dict[str, Any], edits: dict[str, Any]) -> dict[str, Any]:
    after = {**before}
    for key, edit in edits.items():
        if edit is None:
            del after[key]
        else:
            after[key] = apply_edit(before.get(key), edit)
    return after


def _object_edit(before: dict[str, Any], after: dict[str, Any], same: Same) -> Any:
    edit: dict[str, Any] = {"keys": key_edits(before, after, same)}
    wanted = list(after)
    # Edits alone leave the old keys in their order, and put the new ones after them.
    given = [key for key in before if key in after] + [key for key in after if key not in before]
    if given != wanted:
        in_place = 0
        for key in given:
            if key == wanted[in_place]:
                in_place += 1
        edit["last"] = wanted[in_place:]
    return edit


def _is_short(items: list[Any]) -> bool:
    if len(items) > _SHORT_LIST:
        return False
    return not any(_may_be_large(item) for item in items)


def _may_be_large(value: Any) -> bool:
    return type(value) in (dict, list) or (type(value) is str and len(value) > _SHORT_TEXT)


def _list_edit(before: list[Any], after: list[Any], same: Same) -> Any:
    if len(after) > len(before) and same(before, after[: len(before)]):
        return {"parts": [[0, len(before)], {"add": after[len(before) :]}]}
    places: dict[str, int] = {}
    for place, item in enumerate(before):
        places.setdefault(repr(item), place)
    parts: list[Any] = []
    expected = 0  # where the next item was, if nothing has moved
    for item in after:
        is_in_range = expected < len(before)
        found = expected if is_in_range and same(before[expected], item) else places.get(repr(item))
        if found is not None:
            _keep(parts, found)
            expected = found + 1
            continue
        if is_in_range and _may_be_large(item):
            parts.append({"at": expected, "edit": edit_between(before[expected], item, same)})
        else:
            _add(parts, item)
        expected += 1
    return {"parts": parts}


def _keep(parts: list[Any], place: int) -> None:
    if parts and type(parts[-1]) is list and parts[-1][1] == place:
        parts[-1][1] = place + 1
    else:
        parts.append([place, place + 1])


def _add(parts: list[Any], item: Any) -> None:
    if parts and type(parts[-1]) is dict and "add" in parts[-1]:
        parts[-1]["add"].append(item)
    else:
        parts.append({"add": [item]})


def _text_edit(before: str, after: str) -> Any:
    head = _shared_start(before, after)
    tail = _shared_start(before[head:][::-1], after[head:][::-1])
    if head + tail < _SHORT_TEXT:
        return after
    middle = after[head : len(after) - tail]
    return {"parts": [[0, head], {"add": middle}, [len(before) - tail, len(before)]]}


def _shared_start(one: str, other: str) -> int:
    """Return the length of the common prefix. A binary search on slices is faster than a loop over characters."""
    low = 0
    high = min(len(one), len(other))
    while low < high:
        middle = (low + high + 1) // 2
        if one[low:middle] == other[low:middle]:
            low = middle
        else:
            high = middle - 1
    return low


def _join_parts(before: Any, parts: list[Any]) -> Any:
    after = before[:0]
    for part in parts:
        if type(part) is list:
            after += before[part[0] : part[1]]
        elif "add" in part:
            after += part["add"]
        else:
            after.append(apply_edit(before[part["at"]], part["edit"]))
    return after
