"""`initiate_swarm_chat` and its kin become a pattern and the call that starts it."""

from __future__ import annotations

from dataclasses import replace
from itertools import chain, count

import libcst as cst

from compat.migrate import catalog
from compat.migrate.draft import Draft, Unsafe
from compat.migrate.layout import Item, indent_of, items_of, moved
from compat.migrate.rules.context import Contexts
from compat.migrate.rules.kinds import Kind, kind_of, text_of
from compat.migrate.rules.targets import Targets
from compat.migrate.tree import is_none

_PARAMETERS = (
    *("initial_agent", "messages", "agents", "user_agent", "swarm_manager_args", "max_rounds"),
    *("context_variables", "after_work", "exclude_transit_message"),
)
_OF_THE_CALL = ("messages", "max_rounds")
_RENAMED = {"swarm_manager_args": "group_manager_args", "after_work": "group_after_work"}
_MANAGER_KEYS = {"name", "llm_config", "system_message", "is_termination_msg", "description", "silent"}


def always_has_user(draft: Draft) -> bool:
    """Tell whether every chat that the file's agents can be in has a user to revert to."""
    calls = [draft.tree.call_of(reference.node) for reference in draft.refs.named(*catalog.STARTS)]
    users = [
        [a.value for a in call.args if a.keyword and a.keyword.value == "user_agent"] if call else [] for call in calls
    ]
    are_given = all(user and kind_of(draft, user[0]) is Kind.AGENT for user in users)
    return bool(calls) and are_given and not draft.around.others_start_chats


def rewrite_starts(draft: Draft, targets: Targets, contexts: Contexts) -> None:
    for reference in draft.refs.named(*catalog.STARTS):
        if not (call := draft.tree.call_of(reference.node)):
            continue
        with draft.attempt(reference.node, reference.name):
            arguments = draft.arguments(call, _PARAMETERS)
            values = {name: given.value for name, given in arguments.items() if not is_none(given.value)}
            if "after_work" in values:
                targets.of_after_work(values["after_work"])
            if "swarm_manager_args" in values:
                _check_manager(draft, values["swarm_manager_args"])
            draft.rename(reference.node, catalog.STARTS[reference.name])
            if "initiate" in reference.name:
                contexts.take_result(call, values.get("context_variables"))
            _split(draft, call, list(arguments))
            contexts.take_argument(values.get("context_variables"))


def _check_manager(draft: Draft, options: cst.BaseExpression) -> None:
    for value in draft.tree.values(options) if isinstance(options, cst.Name) else [options]:
        for element in value.elements if isinstance(value, cst.Dict) else ():
            key = text_of(element.key) if isinstance(element, cst.DictElement) else None
            is_default = text_of(element.value) == "NEVER" or draft.tree.code(element.value) == "False"
            if key and key not in _MANAGER_KEYS and not (is_default and key.endswith(("_mode", "_config"))):
                raise Unsafe(element, f"a native manager has no {key}, so remove it first")


def _split(draft: Draft, call: cst.Call, names: list[str]) -> None:
    layout = draft.layout
    pattern_class = draft.need("DefaultPattern", call)
    statement = _own_statement(draft, call)
    variable = cst.Name(_free_name(draft))
    hoisted: list[cst.BaseSmallStatement] = []

    def start(old: cst.Call) -> cst.BaseExpression:
        base = indent_of(old) if old.args else ""
        items = [
            replace(item, keyword=_RENAMED.get(name, name))
            for name, item in zip(names, items_of(old, base), strict=True)
        ]
        settings = [item for item in items if item.keyword not in _OF_THE_CALL]
        pattern = layout.call(pattern_class, settings, broken=not layout.fits(settings, 30))
        if statement:
            hoisted.append(cst.Assign([cst.AssignTarget(variable)], pattern))
        rest = [Item(variable if statement else pattern, "pattern"), *(i for i in items if i.keyword in _OF_THE_CALL)]
        broken = isinstance(old.whitespace_before_args, cst.ParenthesizedWhitespace) or not layout.fits(rest, 40)
        new = layout.call(old.func, rest, broken).with_changes(lpar=old.lpar, rpar=old.rpar)
        return cst.ensure_type(moved(Item(new), base), cst.Call)

    draft.edit(call, start)
    if statement:
        draft.edit(statement, lambda old: [*hoisted, *(old if isinstance(old, list) else [old])])


def _own_statement(draft: Draft, call: cst.Call) -> cst.CSTNode | None:
    """Return the call's statement if nothing in it runs before the call.

    The pattern can then be made on the line above.
    """
    parent = draft.tree.parents[call]
    statement = draft.tree.parents[parent] if isinstance(parent, cst.Await) else parent
    is_plain = isinstance(statement, cst.Assign | cst.AnnAssign | cst.Expr | cst.Return)
    return statement if is_plain and isinstance(draft.tree.parents[statement], cst.SimpleStatementLine) else None


def _free_name(draft: Draft) -> str:
    taken = draft.tree.names.keys() | draft.tree.bound_names | draft.imported_names | draft.around.taken
    names = chain(["pattern", "chat_pattern"], (f"pattern_{number}" for number in count(2)))
    return next(name for name in names if name not in taken)
