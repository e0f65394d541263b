"""Agents, names, options, nested chats and after-work functions become targets."""

from __future__ import annotations

import libcst as cst

from compat.migrate import catalog
from compat.migrate.draft import Draft, Kept, Unsafe
from compat.migrate.layout import argument, in_place_of, indent_of, items_of, moved
from compat.migrate.rules.kinds import Kind, kind_of, text_of
from compat.migrate.tree import dotted, is_none, last_word

AFTER_WORK = ("AfterWork", "AFTER_WORK")
_OPTIONS = {
    "TERMINATE": "TerminateTarget",
    "STAY": "StayTarget",
    "REVERT_TO_USER": "RevertToUserTarget",
    "SWARM_MANAGER": "GroupManagerTarget",
}
_CARRIERS = (cst.Return, cst.Lambda, cst.Assign, cst.AnnAssign, cst.Param, cst.Yield)
_INSPECTORS = {"print", "str", "repr", "isinstance", "type", "format", "dumps", "getattr"}


class Targets:
    """Each method plans the edit that turns one expression into a target, or raises `Unsafe`."""

    def __init__(self, draft: Draft, *, has_user: bool) -> None:
        self.draft = draft
        self.tree = draft.tree
        self.has_user = has_user

    def of_result(self, node: cst.BaseExpression) -> None:
        if isinstance(node, cst.IfExp):
            self.of_result(node.body)
            self.of_result(node.orelse)
        elif not is_none(node) and not self._of_plain(node):
            self._refuse_old_options(node)

    def of_condition(self, node: cst.BaseExpression) -> None:
        kind = kind_of(self.draft, node)
        if kind is Kind.DICT:
            self.draft.wrap(node, "NestedChatTarget")
        elif isinstance(node, cst.IfExp):
            self.of_condition(node.body)
            self.of_condition(node.orelse)
        elif not self._of_plain(node) and kind is not Kind.LIKELY_AGENT and self.draft.survey.has_nested_chats:
            raise Unsafe(node, "its target may be a nested chat's dict, which needs NestedChatTarget(...) around it")

    def of_after_work(self, node: cst.BaseExpression) -> None:
        kind = kind_of(self.draft, node)
        if self.draft.refs.called(node) in AFTER_WORK:
            self._unwrap(cst.ensure_type(node, cst.Call))
        elif isinstance(node, cst.IfExp):
            self.of_after_work(node.body)
            self.of_after_work(node.orelse)
        elif kind is Kind.FUNCTION:
            self._refuse_old_options(node)
            self.draft.wrap(node, "SelectorTarget")
        elif kind is Kind.TEXT and text_of(node) is None:
            raise Unsafe(node, "this text may name an agent or an option")
        elif not self._of_plain(node):
            if kind is not Kind.LIKELY_AGENT and not self._holds_options(node):
                raise Unsafe(node, "this after-work may be an agent, an option, or a function for SelectorTarget")
            self._refuse_old_options(node)

    def option_at(self, node: cst.CSTNode) -> str | None:
        """Return `TERMINATE` for `AfterWorkOption.TERMINATE`, and None for a node that is no option."""
        if isinstance(node, cst.Attribute) and self.draft.refs.name_of(node.value) == "AfterWorkOption":
            return node.attr.value if node.attr.value in _OPTIONS else None
        return None

    def keep_inspected_options(self) -> None:
        """Keep `AfterWorkOption` if the file inspects an option.

        A target has no `.value`, and `is` cannot compare it.
        """
        for reference in self.draft.refs.named("AfterWorkOption"):
            member = self.tree.parents[reference.node]
            if self.tree.enclosing(reference.node, cst.Annotation) or (
                self.option_at(member) and self._is_passed(member)
            ):
                continue
            self.draft.explained.add(reference.node)
            advice = (
                "AfterWorkOption stays on compat: this line looks into an option. Test for a target's class instead."
            )
            self.draft.keep(Kept.OPTIONS, reference.node, advice)

    def of_loose_options(self) -> None:
        """Convert the options that reach the API through a variable or a return value."""
        replaced = set(self.draft.replaced)
        for reference in self.draft.refs.named("AfterWorkOption"):
            member = self.tree.parents[reference.node]
            call = self.tree.call_given(member)
            if reference.node in replaced or self.draft.is_kept(Kept.OPTIONS):
                continue
            if self.draft.refs.called(call) in catalog.SWARM_NAMES:
                self.draft.explained.add(reference.node)  # its call stays, and has the note
                continue
            with self.draft.attempt(reference.node, reference.name):
                if self.option_at(member):
                    self._of_plain(cst.ensure_type(member, cst.Attribute))
                else:
                    self.draft.rename(reference.node, "TransitionTarget")

    def _of_plain(self, node: cst.BaseExpression) -> bool:
        if option := self.option_at(node):
            self._become_option(node, option)
            self.draft.replaced.append(cst.ensure_type(node, cst.Attribute).value)
            return True
        kind = kind_of(self.draft, node)
        if kind is Kind.AGENT or isinstance(node, cst.BaseString):
            self.draft.wrap(node, "AgentTarget" if kind is Kind.AGENT else "AgentNameTarget")
        return kind in (Kind.AGENT, Kind.TEXT, Kind.TARGET)

    def _become_option(self, node: cst.BaseExpression, option: str) -> None:
        may_lack_user = option == "REVERT_TO_USER" and not self.has_user
        arguments = [argument(cst.Name("True"), "or_terminate")] if may_lack_user else []
        target = cst.Call(self.draft.need(_OPTIONS[option], node), arguments)
        self.draft.edit(node, lambda old: in_place_of(old, target))

    def _unwrap(self, call: cst.Call) -> None:
        arguments = self.draft.arguments(call, ("agent", "next_agent_selection_msg"))
        if "agent" not in arguments:
            raise Unsafe(call, "this AfterWork names no agent")
        value = arguments["agent"].value
        message = arguments.get("next_agent_selection_msg")
        option = self.option_at(value) or (text_of(value) or "").upper()
        self.draft.replaced.append(call.func)
        if message and not is_none(message.value):
            if option != "SWARM_MANAGER":
                raise Unsafe(message, "next_agent_selection_msg belongs in the GroupManagerTarget that is chosen")
            manager = self.draft.need("GroupManagerTarget", call)
            at = list(call.args).index(message)
            self.draft.replaced.append(getattr(value, "value", value))
            self.draft.edit(call, lambda old: self._manager(manager, old, at))
            return
        if option in _OPTIONS and text_of(value):
            self._become_option(value, option)
        else:
            self.of_after_work(value)
        at = list(call.args).index(arguments["agent"])
        self.draft.edit(call, lambda old: moved(items_of(old, indent_of(old))[at], indent_of(old)))

    @staticmethod
    def _manager(manager: cst.Name, old: cst.Call, at: int) -> cst.Call:
        last = old.args[-1]
        message = argument(old.args[at].value, "selection_message")
        return old.with_changes(
            func=manager, args=[message.with_changes(comma=last.comma, whitespace_after_arg=last.whitespace_after_arg)]
        )

    def _refuse_old_options(self, node: cst.CSTNode) -> None:
        if self.draft.is_kept(Kept.OPTIONS):
            raise Unsafe(node, "this may give an AfterWorkOption, which the program still needs")

    def _holds_options(self, node: cst.BaseExpression) -> bool:
        values = self.tree.values(node) if isinstance(node, cst.Name) else []
        leaves = [leaf for v in values for leaf in ((v.body, v.orelse) if isinstance(v, cst.IfExp) else (v,))]
        return bool(leaves) and all(self.option_at(leaf) or kind_of(self.draft, leaf) is Kind.AGENT for leaf in leaves)

    def _is_passed(self, node: cst.CSTNode) -> bool:
        """Tell whether a value is only passed on from here, and never inspected."""
        parent = self.tree.parents[node]
        if isinstance(parent, cst.IfExp | cst.BooleanOperation):
            return self._is_passed(parent)
        if call := self.tree.call_given(node):
            return last_word(call) not in _INSPECTORS and not last_word(call).startswith("assert")
        if isinstance(parent, cst.Assign) and isinstance(name := parent.targets[0].target, cst.Name):
            reads = self.tree.reads(name.value, name)
            return not any(dotted(self.tree.parents[read]).endswith(".value") for read in reads)
        return isinstance(parent, _CARRIERS) or (isinstance(parent, cst.DictElement) and parent.value is node)
