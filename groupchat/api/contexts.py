"""A chat's context on its way in and out: from a caller, from a stored state, and back as its own class."""

from __future__ import annotations

from collections.abc import Collection, Mapping
from typing import Any

from groupchat.context import classes, typed
from groupchat.context.merge import MISSING, is_same
from groupchat.context.typed import ContextLike
from groupchat.context.variables import ContextVariables, snapshot
from groupchat.engine.context_changes import brief
from groupchat.errors import ResumeError, StoreError
from groupchat.handoffs.part import name_of
from groupchat.patterns.pattern import ContextUpgrade, Pattern
from groupchat.state.chat import ChatState
from groupchat.state.records import ContextChange


def first_context(pattern: Pattern, given: ContextLike | None) -> tuple[ContextVariables, type | None]:
    """Return a new chat's context, and its class if it has one.

    If the pattern has a typed context, the values of a given mapping override that context's defaults.
    """
    values = None if given is None else typed.variables_in(given)
    if context_class := typed.class_of(given):
        return ContextVariables(values), context_class
    if context_class := pattern._context_class:
        defaults = pattern._default_context
        new = {key: value for key, value in (values or {}).items() if not is_same(defaults.get(key, MISSING), value)}
        return ContextVariables(snapshot(defaults | typed.validate_values(context_class, new))), context_class
    values = pattern.context_variables if values is None else values
    return ContextVariables() if values is None else ContextVariables.over(values), None


def upgrade_stored_context(
    state: ChatState, pattern: Pattern, given: ContextLike | None = None
) -> tuple[type | None, dict[str, Any]]:
    """Upgrade a stored chat's variables for today's program. Return their class, and the caller's new values."""
    from groupchat.context.codec import resolve_context

    context_class = typed.class_of(given) or pattern._context_class or _stored_class(state)
    state.conversation.cursor.context_class = classes.name_of(context_class) if context_class else None
    updates = {} if given is None else typed.validate_values(context_class, typed.variables_in(given))
    like = {**(pattern.context_variables or {}), **updates}
    _upgrade(state, pattern.upgrade_context, like)
    replaced = [*updates, *state.conversation.cursor.updates]
    for path, conversation in state.conversation.walk():
        if conversation.context:
            resolve_context(conversation.context, like, replaced if not path or conversation.cursor.is_branch else ())
    return context_class, updates


def take_pending_updates(
    state: ChatState, pattern: Pattern, context_class: type | None, replaced: Collection[str]
) -> dict[str, Any]:
    """Remove the values that a `WorkerClient` has left in the cursor, and return them decoded and validated.

    The client has no pattern, so it could not validate them itself.
    """
    cursor = state.conversation.cursor
    if not cursor.updates:
        return {}
    from groupchat.context.codec import decode_context, resolve_context

    left = {key: value for key, value in cursor.updates.items() if key not in replaced}
    values = decode_context(left, pattern.context_variables)
    resolve_context(values, pattern.context_variables)
    cursor.updates = {}
    return typed.validate_values(context_class, values)


def missing_fields(context_class: type | None, variables: Mapping[str, Any]) -> dict[str, Any]:
    """Return the default of each field that the context's class has gained since the chat last ran."""
    if context_class is None:
        return {}
    try:
        whole = classes.attributes_of(typed.instance_of(context_class, variables))
    except ValueError as error:
        raise ResumeError(f"This chat's context does not fit: {error}, or set it in upgrade_context=.") from None
    return {name: value for name, value in whole.items() if name not in variables}


def context_of(state: ChatState) -> Any:
    variables = snapshot(state.context)
    context_class = _stored_class(state)
    try:
        return typed.instance_of(context_class, variables) if context_class else ContextVariables(variables)
    except ValueError as error:
        raise StoreError(f"This chat's context does not fit: {error}, or read state.context.") from None


def _upgrade(state: ChatState, upgrades: list[ContextUpgrade], like: Mapping[str, Any]) -> None:
    cursor = state.conversation.cursor
    if cursor.context_version > len(upgrades):
        raise ResumeError(
            f"This chat's context is past {cursor.context_version} of upgrade_context's functions, and the pattern has "
            f"{len(upgrades)}. Resume it with the newer program, and keep each function in that list for good."
        )
    main, *branches = state.conversation.with_branches()
    for upgrade in upgrades[cursor.context_version :]:
        for conversation in (main, *branches):
            conversation.context = _apply_upgrade(conversation.context or {}, upgrade, like)
        for branch in branches:  # a branch's changes are merged by name, and the names may be new
            for key, value in (branch.context or {}).items():
                before = state.context.get(key, MISSING)
                if not is_same(before, value):
                    change = ContextChange(len(branch.messages), None, key, brief(before), brief(value))
                    branch.context_changes.append(change)
    cursor.context_version = len(upgrades)


def _apply_upgrade(stored: dict[str, Any], upgrade: ContextUpgrade, like: Mapping[str, Any]) -> dict[str, Any]:
    from groupchat.context.codec import resolve_context

    variables: dict[str, Any] = snapshot(stored)
    resolve_context(variables, like, replaced=list(variables))  # the function may replace what cannot be loaded
    try:
        returned = upgrade(variables)
        return variables if returned is None else dict(typed.variables_in(returned))
    except Exception as error:
        problem = f"{name_of(upgrade)}() of upgrade_context= failed on this chat: {type(error).__name__}: {error}"
        raise ResumeError(problem) from error


def _stored_class(state: ChatState) -> type | None:
    name = state.conversation.cursor.context_class
    return None if name is None else class_named(name)


def class_named(name: str) -> type:
    found = classes.find_class("model", name, {}) or classes.find_class("dataclass", name, {})
    if found is None:
        raise StoreError(f"The class of this chat's context, {name!r}, is not defined in this process. Import it.")
    return found
