"""Rewrites one file's code: parse, let each rule plan its edits, apply them, and check the outcome."""

from __future__ import annotations

import ast
import warnings
from dataclasses import dataclass

import libcst as cst

from compat.migrate import catalog, editor
from compat.migrate.draft import Draft, FileContext, Kept
from compat.migrate.imports import is_shared_name, move_imports
from compat.migrate.report import Note, Unreadable
from compat.migrate.rules import agentchat, agents, chats, classic, differences, handoffs, leftovers, results
from compat.migrate.rules.context import Contexts
from compat.migrate.rules.targets import Targets
from compat.migrate.tree import Tree

_TOO_DEEP = "Its code is nested too deeply to rewrite. Split the longest expression or chain of elif."


@dataclass
class Rewritten:
    code: str
    notes: list[Note]
    relied_on: set[Kept]


def rewrite(code: str, around: FileContext) -> Rewritten:
    error = _syntax_error(code)
    try:
        draft = Draft(Tree(_parse(code, error)), around)
        _plan(draft)
        new = editor.apply(draft.tree, draft.edits).code if draft.edits else code
        notes = sorted({Note(draft.tree.line(node), advice) for node, advice in draft.notes})
    except RecursionError:
        raise Unreadable(_TOO_DEEP) from None
    if not error and (error := _syntax_error(new)):
        raise Unreadable(f"Its rewrite would not parse ({error.msg}). Please report this.")
    return Rewritten(new, notes, draft.relied_on)


def _syntax_error(code: str) -> SyntaxError | None:
    try:
        with warnings.catch_warnings(action="ignore"):
            ast.parse(code)
    except SyntaxError as error:
        return error
    except ValueError as error:
        return SyntaxError(str(error))
    except (RecursionError, MemoryError):
        raise Unreadable(_TOO_DEEP) from None
    return None


def _parse(code: str, error: SyntaxError | None) -> cst.Module:
    """Parse code with libcst, given the error that Python's own parser found in it, if any.

    libcst may know newer syntax than this Python, but it has no guard against deep nesting, and its errors are vaguer.
    """
    if error and error.msg.startswith("too many"):
        raise Unreadable(_TOO_DEEP, error.lineno)
    try:
        return cst.parse_module(code)
    except (cst.ParserSyntaxError, cst.CSTValidationError) as refusal:
        reason, line = (
            (error.msg, error.lineno) if error else (str(refusal).splitlines()[0], getattr(refusal, "raw_line", None))
        )
        raise Unreadable(f"It does not parse: {reason.rstrip('.')}.", line) from None


def _plan(draft: Draft) -> None:
    leftovers.pin_listed_names(draft)
    shared = {binding.name for binding in draft.refs.bindings if is_shared_name(draft, binding)}
    if "AfterWorkOption" in shared:
        draft.around.kept.add(Kept.OPTIONS)
    if draft.survey.has_nested_chats:
        draft.old_forms |= shared & {"OnCondition", "OnContextCondition"}
    targets = Targets(draft, has_user=chats.always_has_user(draft))
    contexts = Contexts(draft)
    if draft.refs.bindings:
        targets.keep_inspected_options()
        results.rewrite_results(draft, targets)
        handoffs.rewrite_conditions(draft, targets)
        handoffs.rewrite_registrations(draft, targets)
        chats.rewrite_starts(draft, targets, contexts)
        targets.of_loose_options()
        if draft.refs.named(*catalog.SWARM_NAMES):
            contexts.annotate_tools()
            handoffs.allow_missing_variables(draft)
        agents.rewrite_agents(draft)
        classic.keep_classic_agents(draft, agents.old_attributes())
        agents.choose_agent_classes(draft)
        leftovers.rewrite_strings(draft)
        leftovers.rewrite_other_names(draft)
        if draft.around.checks:
            differences.note_differences(draft)
    move_imports(draft)
    agentchat.move_imports(draft)
