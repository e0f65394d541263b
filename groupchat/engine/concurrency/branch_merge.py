"""Merges the changes that parallel branches have made to their copies of the context."""

from __future__ import annotations

from collections.abc import Iterator
from typing import Any

from groupchat._util.text import listing
from groupchat.context.merge import MISSING, are_same, merge_values
from groupchat.context.variables import snapshot
from groupchat.engine.effects import RunCode, Step
from groupchat.engine.frame import Frame
from groupchat.errors import DefinitionError
from groupchat.handoffs.parallel import MergeRule, ParallelTarget
from groupchat.state.chat import Conversation


class _CannotAddError(Exception):
    pass


def merge_contexts(frame: Frame, branches: list[Conversation], target: ParallelTarget) -> Step[None]:
    """Write the branches' changes into the frame's context, by the target's merge rules.

    If any variable cannot be merged, nothing is written, so the chat can be resumed once a rule has been added.
    """
    written: dict[str, dict[str, Any]] = {}
    for branch in branches:
        for key in _changed_in(branch):
            written.setdefault(key, {})[branch.label] = snapshot((branch.context or {}).get(key, MISSING))
    merged = {}
    for key, values in written.items():
        before = snapshot(frame.context.get(key, MISSING))
        merged[key] = yield from _merge_variable(key, before, values, target._rule_for(key))
    for key, value in merged.items():
        if value is MISSING:
            frame.context.remove(key)
        else:
            frame.context[key] = value


def _changed_in(conversation: Conversation) -> Iterator[str]:
    yield from (change.key for change in conversation.context_changes)
    for child in conversation.children:
        if child.context is None:
            yield from _changed_in(child)


def _merge_variable(key: str, before: Any, by_branch: dict[str, Any], rule: MergeRule | None) -> Step[Any]:
    values = list(by_branch.values())
    if len(values) == 1 or rule == "first" or (rule is None and are_same(values)):
        return values[0]
    if rule == "last":
        return values[-1]
    if callable(rule):
        before, *values = [None if value is MISSING else value for value in (before, *values)]
        return (yield RunCode(rule, (before, values)))
    problem = f"The branches {listing(by_branch)} set the context variable {key!r} differently"
    if rule is None:
        raise DefinitionError(
            f"{problem}. Say how to merge them, as in ParallelTarget(..., merge={{{key!r}: 'add'}}), "
            "or with 'first', 'last' or function(before, values). Then resume the chat."
        )
    try:
        return merge_values(before, values, _require_agreement, add_numbers=True)
    except _CannotAddError:
        raise DefinitionError(f"{problem}, in a way that 'add' cannot merge. Give it a function as its rule.") from None


def _require_agreement(before: Any, changed: list[Any]) -> Any:
    if not are_same(changed):
        raise _CannotAddError
    return changed[0]
