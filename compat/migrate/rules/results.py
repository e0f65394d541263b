"""`SwarmResult` becomes `ReplyResult`."""

from __future__ import annotations

import libcst as cst

from compat.migrate.draft import Draft, Kept, Unsafe
from compat.migrate.rules.targets import Targets
from compat.migrate.tree import dotted

_KEYWORDS = {"values": "message", "agent": "target", "context_variables": "context_variables", "value": "message"}


def rewrite_results(draft: Draft, targets: Targets) -> None:
    for reference in draft.refs.named("SwarmResult"):
        node = reference.node
        if draft.is_kept(Kept.RESULTS):
            draft.explained.add(node)
            continue
        with draft.attempt(node, reference.name):
            if call := draft.tree.call_of(node):
                _rewrite_call(draft, targets, call)
            elif not _is_type(draft, node):
                # Its arguments, or a subclass of it, use the old field names.
                draft.around.kept.add(Kept.RESULTS)
                raise Unsafe(node, "it is used as a value or a base class")
            draft.rename(node, "ReplyResult")


def _is_type(draft: Draft, node: cst.CSTNode) -> bool:
    tree = draft.tree
    if isinstance(tree.parents[node], cst.Element):
        node = tree.parents[tree.parents[node]]
    call = tree.call_given(node)
    is_tested = call is not None and dotted(call.func).lower().endswith("isinstance")
    return is_tested or isinstance(tree.parents[node], cst.Index) or tree.enclosing(node, cst.Annotation) is not None


def _rewrite_call(draft: Draft, targets: Targets, call: cst.Call) -> None:
    arguments = draft.arguments(call, tuple(_KEYWORDS))
    if {"value", "values"} <= arguments.keys():
        raise Unsafe(call, "it has both value and values")
    if "agent" in arguments:
        targets.of_result(arguments["agent"].value)
    for name, given in arguments.items():
        if given.keyword and name != _KEYWORDS[name]:
            draft.edit(given, lambda old: old.with_changes(keyword=cst.Name(_KEYWORDS[old.keyword.value])))
