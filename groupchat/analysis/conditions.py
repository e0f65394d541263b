"""Faults in single conditions: unknown variables, wrong types, and rules that can never be taken."""

from __future__ import annotations

from collections.abc import Iterable, Iterator
from typing import Any

from groupchat._util.text import suggest
from groupchat.agents.hooks import UpdateSystemMessage
from groupchat.analysis.findings import CheckReport, Finding
from groupchat.analysis.logic.atoms import FAILS, Atom, Formula, Opaque
from groupchat.analysis.logic.solver import Solver
from groupchat.analysis.logic.values import ANY, NONE
from groupchat.analysis.routing_graph import Handoff, describe_rule
from groupchat.analysis.variables import Variables
from groupchat.context.template import ContextStr
from groupchat.engine.group_plan import MemberPlan
from groupchat.expressions.lookup import MISSING, show_value
from groupchat.expressions.tree import And, Compare, Literal, Node, Variable
from groupchat.handoffs import conditions as kinds
from groupchat.handoffs.handoffs import OnContextCondition

_NUMBERS = {bool, int, float}


class ConditionChecker:
    def __init__(self, variables: Variables, report: CheckReport) -> None:
        self._variables = variables
        self._report = report
        self.solver = Solver(variables.domain)
        self.formulas: dict[int, Formula] = {}
        self.dead: set[tuple[str, int]] = set()  # each agent's rules that are never taken
        self.mute: set[str] = set()  # the agents that always hand off before they reply
        self._mismatches: dict[Formula, str | None] = {}
        self._hints: dict[str, str] = {}

    def check(self, member: MemberPlan) -> None:
        for rule in _rules(member):
            self.formulas[id(rule)] = self.solver.formula(_node(rule))
        self._check_names(self._names_read(member), member.name)
        first = self._check_in_order(member, member.context_conditions, [])
        for rule in member.handoffs.values():
            self._check_rule(member, rule, first)
        if first and self.solver.find([], list(first)).possible is False:
            self.mute.add(member.name)
        self._check_in_order(member, member.after_works, [r for r in member.after_works if not describe_rule(r)])

    def _check_in_order(
        self, member: MemberPlan, rules: Iterable[Handoff], fallbacks: list[Any]
    ) -> dict[Formula, Handoff]:
        earlier: dict[Formula, Handoff] = {}
        for rule in rules:
            if rule not in fallbacks and self._check_rule(member, rule, earlier):
                earlier[self.formulas[id(rule)]] = rule
        return earlier

    def _check_rule(self, member: MemberPlan, rule: Handoff, earlier: dict[Formula, Handoff]) -> bool:
        formula = self.formulas[id(rule)]
        if formula not in self._mismatches:
            self._mismatches[formula] = next(filter(None, map(self._mismatch, formula.atoms)), None)
        problem = self._mismatches[formula]
        kind = "type_mismatch"
        answer = self.solver.find([formula], list(earlier))
        if answer.possible is False:
            self.dead.add((member.name, id(rule)))
            if not problem and self.solver.find([formula]).possible is False:
                problem = "is never true"
                kind = "never_true"
            elif not problem:
                hiders = " or ".join(
                    f"`{describe_rule(earlier[one]) or 'always'}`" for one in answer.blockers if one in earlier
                )
                problem = f"is never taken: whenever it holds, {hiders} is tried first and holds too"
                kind = "shadowed"
        if problem:
            condition = describe_rule(rule) or "always"
            subject = f"The handoff of {member.name!r} to {rule.target.display_name()!r} on `{condition}`"
            self._report._add(Finding(kind, member.name, f"{subject} {problem}."))  # type: ignore[arg-type]
        return answer.possible is not False

    def _mismatch(self, atom: Atom) -> str | None:
        domains = {name: self._variables.domain(name) for name in atom.names}
        if not domains or any(
            one.declared is MISSING or (one.kinds == ANY and not one.foreign) for one in domains.values()
        ):
            return None
        values = {name: domain.declared for name, domain in domains.items()}
        types = ", ".join(f"{name} is {type(value).__name__} ({show_value(value)})" for name, value in values.items())
        is_fixed = all(len(one.kinds - {NONE}) == 1 or one.foreign for one in domains.values())
        if is_fixed and atom.outcome(values) == FAILS:
            return f"cannot work out `{atom.node}`: {types}"
        match atom.node:
            case Compare((Variable(name), Literal(value)) | (Literal(value), Variable(name)), ("==" | "!=",)):
                allowed = domains[name].kinds | (_NUMBERS if domains[name].kinds & _NUMBERS else set())
                if value is not None and type(value) not in allowed:
                    return f"compares values that are never equal in `{atom.node}`: {types}"
        return None

    def check_stop_when(self, condition: kinds.ContextCondition) -> None:
        self._check_names(kinds.describe(condition)[1], None)

    def _check_names(self, names: Iterable[str], agent: str | None) -> None:
        variables = self._variables
        reader = "stop_when" if agent is None else repr(agent)
        for name in dict.fromkeys(names):
            if variables.is_known(name):
                continue
            root = name.partition(".")[0]
            if root not in self._hints:
                self._hints[root] = suggest(root, [*variables.declared, *variables.written])
            hint = self._hints[root] or " Declare it in the pattern's context_variables."
            maybe = f", unless {variables.opaque[0]} does" if variables.opaque else ""
            message = f"{reader} reads the variable {root!r}, which nothing declares or writes{maybe}.{hint}"
            self._report._add(Finding("unknown_variable", agent, message), certain=not maybe)

    def _names_read(self, member: MemberPlan) -> Iterator[str]:
        for rule in _rules(member):
            yield from self.formulas[id(rule)].names
            if isinstance(rule.condition, kinds.ContextStrLLMCondition):
                yield from rule.condition.context_str.variables
        for hook in member.agent.hook_lists["update_agent_state"]:
            if isinstance(hook, UpdateSystemMessage) and isinstance(hook._source, ContextStr):
                yield from hook._source.variables


def _rules(member: MemberPlan) -> list[Handoff]:
    return [*member.context_conditions, *member.handoffs.values(), *member.after_works]


def _node(rule: Handoff) -> Node:
    parts = [rule.available, rule.condition if isinstance(rule, OnContextCondition) else None]
    nodes = [_node_of(part) for part in parts if part is not None]
    return And(tuple(nodes)) if len(nodes) > 1 else nodes[0] if nodes else Literal(True)


def _node_of(part: Any) -> Node:
    if type(part) in (kinds.ExpressionContextCondition, kinds.ExpressionAvailableCondition):
        tree: Node = part.expression.tree
        return tree
    if type(part) in (kinds.StringContextCondition, kinds.StringAvailableCondition):
        return Variable(kinds.describe(part)[1][0])
    return Opaque(kinds.describe(part)[0])
