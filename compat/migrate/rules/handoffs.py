"""Conditions get targets, and `register_hand_off` becomes calls on `agent.handoffs`."""

from __future__ import annotations

import re
from collections.abc import Iterator
from dataclasses import dataclass, replace
from functools import partial

import libcst as cst

from compat.migrate.draft import Draft, Kept, Unsafe
from compat.migrate.layout import Item, Layout, argument, attribute, indent_of, items_of, moved
from compat.migrate.rules.kinds import Kind, kind_of
from compat.migrate.rules.targets import AFTER_WORK, Targets
from compat.migrate.tree import dotted

_LLM = "add_llm_condition"
_CONTEXT = "add_context_condition"
_AFTER = "set_after_work"
_MANY = "add_many"
_VARIABLE = re.compile(r"\$\{+([^}]*)\}")
_METHODS = {"OnCondition": _LLM, "ON_CONDITION": _LLM, "OnContextCondition": _CONTEXT}


def rewrite_conditions(draft: Draft, targets: Targets) -> None:
    for reference in draft.refs.named(*_METHODS):
        with draft.attempt(reference.node, reference.name):
            if call := draft.tree.call_of(reference.node):
                arguments = draft.arguments(call, ("target", "condition", "available", "llm_function_name", "agent"))
                if "agent" in arguments:  # the keyword of 0.4
                    draft.edit(arguments["agent"], lambda old: old.with_changes(keyword=cst.Name("target")))
                if target := arguments.get("target") or arguments.get("agent"):
                    targets.of_condition(target.value)
            elif not draft.tree.enclosing(reference.node, cst.Annotation) and draft.survey.has_nested_chats:
                raise Unsafe(reference.node, "it is used as a value, so it may be given a nested chat's dict")
            if reference.name == "ON_CONDITION":
                draft.rename(reference.node, "OnCondition")


def allow_missing_variables(draft: Draft) -> None:
    """Add `missing=False` to each expression with a variable that no dict in the file sets, as the swarm read it."""
    keys = [element.key for element in draft.tree.all(cst.DictElement)]
    declared = {key.evaluated_value for key in keys if isinstance(key, cst.SimpleString)}
    for reference in draft.refs.named("ContextExpression"):
        call = draft.tree.call_of(reference.node)
        if call and len(call.args) == 1 and not declared.issuperset(_VARIABLE.findall(draft.tree.code(call))):
            draft.edit(call, _with_missing)


def _with_missing(call: cst.Call) -> cst.Call:
    (text,) = call.args
    missing = argument(cst.Name("False"), "missing")
    missing = missing.with_changes(comma=text.comma, whitespace_after_arg=text.whitespace_after_arg)
    return call.with_changes(args=[argument(text.value, text.keyword.value if text.keyword else None), missing])


def rewrite_registrations(draft: Draft, targets: Targets) -> None:
    for reference in draft.refs.named("register_hand_off"):
        if call := draft.tree.call_of(reference.node):
            with draft.attempt(reference.node, reference.name):
                _Registration(draft, targets, call, ("agent", "hand_to")).plan()
                draft.replaced.append(reference.node)
    for method in draft.tree.all(cst.Attribute):
        if method.attr.value == "register_hand_off" and method not in draft.refs.at:
            with draft.attempt(method, "register_hand_off"):
                if not (call := draft.tree.call_of(method)):
                    raise Unsafe(method, "the method is used as a value")
                _Registration(draft, targets, call, ("hand_to",)).plan()
            if method in draft.explained:
                draft.around.kept.add(Kept.AGENTS)


@dataclass(frozen=True)
class _Rule:
    at: int
    method: str
    is_nested: bool = False


class _Registration:
    """One call of `register_hand_off`. A list that is written out is split by kind, and any other is passed whole."""

    def __init__(self, draft: Draft, targets: Targets, call: cst.Call, parameters: tuple[str, ...]) -> None:
        self.draft = draft
        self.tree = draft.tree
        self.targets = targets
        self.call = call
        arguments = draft.arguments(call, parameters)
        if len(arguments) < len(parameters):
            raise Unsafe(call, "an argument is missing")
        self.positions = {name: at for at, name in enumerate(arguments)}
        self.hand_to = arguments["hand_to"].value
        self.agent = (
            arguments["agent"].value if "agent" in arguments else cst.ensure_type(call.func, cst.Attribute).value
        )
        self.is_listed = isinstance(self.hand_to, cst.List | cst.Tuple)
        self.rules: list[_Rule] = []

    def plan(self) -> None:
        if isinstance(self.hand_to, cst.List | cst.Tuple):
            self.rules = [self._rule(at, element) for at, element in enumerate(self.hand_to.elements)]
        elif self._methods_in(self.hand_to) is not None:
            self.rules = [_Rule(0, _MANY)]
        else:
            self.rules = [self._rule(0, cst.Element(self.hand_to))]
        statement = self.tree.parents[self.call]
        # If a call yields the agent, make that call only once, and chain the methods.
        if isinstance(statement, cst.Expr) and not self._has_call(self.agent) and self.rules:
            self.draft.edit(statement, lambda old: [cst.Expr(call) for call in self._calls(old.value, chained=False)])
        else:
            self.draft.edit(self.call, lambda old: self._calls(old, chained=True)[-1])

    def _has_call(self, node: cst.CSTNode) -> bool:
        return not dotted(node) and "(" in self.tree.code(node)

    def _rule(self, at: int, element: cst.BaseElement) -> _Rule:
        value = element.value
        if isinstance(element, cst.StarredElement):
            raise Unsafe(element, "another list is unpacked into hand_to")
        if self.draft.refs.called(value) in AFTER_WORK:
            self.targets.of_after_work(value)
            return _Rule(at, _AFTER)
        if method := self._method_for(value):
            return _Rule(at, method, method == _LLM and self._is_nested(value))
        raise Unsafe(value, "hand_to is built elsewhere, and may hold an AfterWork")

    def _method_for(self, value: cst.BaseExpression) -> str | None:
        values = self.tree.values(value) if isinstance(value, cst.Name) else [value]
        methods = {_METHODS.get(self.draft.refs.called(one)) for one in values}
        return methods.pop() if len(methods) == 1 else None

    def _is_nested(self, condition: cst.BaseExpression) -> bool:
        arguments = condition.args if isinstance(condition, cst.Call) else ()
        return any(kind_of(self.draft, given.value) is Kind.DICT for given in arguments)

    def _methods_in(self, node: cst.BaseExpression, follow: bool = True) -> set[str] | None:
        """Return the `handoffs` methods that a list's conditions need, or None if it may hold anything else."""
        parts: list[set[str] | None]
        if isinstance(node, cst.List | cst.Tuple | cst.ListComp | cst.GeneratorExp):
            values = [e.value for e in node.elements] if isinstance(node, cst.List | cst.Tuple) else [node.elt]
            parts = [{method} if (method := self._method_for(value)) else None for value in values]
        elif isinstance(node, cst.BinaryOperation):
            parts = [self._methods_in(node.left, follow), self._methods_in(node.right, follow)]
        elif isinstance(node, cst.Name) and follow and self.tree.values(node):
            parts = [self._methods_in(value, follow=False) for value in self.tree.values(node)]
            parts += self._added_to(node)
        else:
            return None
        return None if None in parts else {method for part in parts if part for method in part}

    def _added_to(self, variable: cst.Name) -> Iterator[set[str] | None]:
        if variable.value in self.draft.around.taken:
            yield None
        for read in self.tree.reads(variable.value, self.tree.bindings(variable)[0]):
            user = self.tree.call_given(read)
            parent = self.tree.parents[read]
            if user and (self.draft.refs.called(user) or dotted(user.func)).endswith(("register_hand_off", "len")):
                continue
            call = self.tree.call_of(parent) if isinstance(parent, cst.Attribute) else None
            if call and call.args and dotted(parent).endswith((".append", ".insert")):
                yield {method} if (method := self._method_for(call.args[-1].value)) else None
            elif call and call.args and dotted(parent).endswith(".extend"):
                yield self._methods_in(call.args[0].value, follow=False)
            elif not isinstance(parent, cst.BinaryOperation | cst.If):
                yield None

    def _calls(self, old: cst.Call, chained: bool) -> list[cst.BaseExpression]:
        base = indent_of(old)
        arguments = items_of(old, base)
        at = self.positions.get("agent")
        agent = cst.ensure_type(old.func, cst.Attribute).value if at is None else arguments[at].value
        if not isinstance(agent, cst.Name | cst.Attribute | cst.Subscript | cst.Call) and not agent.lpar:
            agent = agent.with_changes(lpar=[cst.LeftParen()], rpar=[cst.RightParen()])
        hand_to = arguments[self.positions["hand_to"]]
        items = items_of(hand_to.value, hand_to.indent) if self.is_listed else [replace(hand_to, keyword=None)]
        owner: cst.BaseExpression = attribute(agent, "handoffs")
        build = partial(_call, self.draft.layout, taken=len(self.tree.code(owner)) + len(_CONTEXT) + 4)
        calls: list[cst.BaseExpression] = []
        for method, rules in self._grouped():
            calls.append(build(calls[-1] if chained and calls else owner, method, [items[rule.at] for rule in rules]))
        return [moved(Item(call), base) for call in calls or [build(owner, _MANY, [])]]

    def _grouped(self) -> Iterator[tuple[str, list[_Rule]]]:
        for method in dict.fromkeys(rule.method for rule in self.rules):
            # The swarm offered nested chats after the other conditions.
            rules = sorted((rule for rule in self.rules if rule.method == method), key=lambda rule: rule.is_nested)
            yield from ((method, group) for group in ([[rule] for rule in rules] if method == _AFTER else [rules]))


def _call(layout: Layout, owner: cst.BaseExpression, method: str, items: list[Item], taken: int) -> cst.Call:
    broken = not layout.fits(items, taken)
    if len(items) == 1:
        return layout.call(attribute(owner, method), items, broken)
    return layout.call(attribute(owner, method + "s" * bool(items)), [Item(layout.list(items, broken))], broken=False)
