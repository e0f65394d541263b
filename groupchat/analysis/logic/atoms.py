"""Splits a condition into `and`, `or`, `not` and atoms: the single comparisons and truth tests below them."""

from __future__ import annotations

from collections.abc import Callable, Iterator, Mapping
from dataclasses import dataclass
from typing import Any

from groupchat.analysis.logic.values import MAX_LENGTH
from groupchat.errors import ExpressionError
from groupchat.expressions.evaluator import compile_test
from groupchat.expressions.tree import And, Compare, Length, ListOf, Literal, Negate, Node, Not, Or, Variable

# How a condition comes out, as bits, so that one number can hold every outcome that is still open.
TRUE = 1
FALSE = 2
FAILS = 4
OPEN = TRUE | FALSE | FAILS

ORDERINGS = ("<", "<=", ">", ">=")
_MIRRORED = {"<": ">", "<=": ">=", ">": "<", ">=": "<=", "==": "==", "!=": "!="}


@dataclass(frozen=True, eq=False)
class Opaque(Node):
    """A condition that is code, and may come out either way each time."""

    text: str

    def __str__(self) -> str:
        return self.text


class Atom:
    def __init__(self, node: Node) -> None:
        self.node = node
        parts = list(node.walk())
        self.names = tuple(dict.fromkeys(part.name for part in parts if isinstance(part, Variable)))
        self.constants = [part.value for part in parts if isinstance(part, Literal)]
        if any(isinstance(part, Negate) for part in parts):
            self.constants += [-value for value in self.constants if isinstance(value, int | float)]
        self.measured = any(isinstance(part, Length) for part in parts)
        self._test: Callable[[Mapping[str, Any]], bool] | None = None
        if not isinstance(node, Opaque):
            self._test = compile_test(node)
        self.exact = self._test is not None and (not self.names or _is_exact(node))

    def outcome(self, values: Mapping[str, Any]) -> int:
        if self._test is None:
            return TRUE | FALSE
        for name in self.names:
            if name not in values:
                return OPEN
        try:
            return TRUE if self._test(values) else FALSE
        except ExpressionError:
            return FAILS


class Formula:
    """A condition that can be worked out before all of its variables have values."""

    def __init__(self, node: Node) -> None:
        self.node = node = _unchain(node)
        self._parts = [Formula(child) for child in node.children] if isinstance(node, And | Or | Not) else []
        self.atoms: list[Atom] = [atom for part in self._parts for atom in part.atoms] or [Atom(node)]
        self.names = tuple(dict.fromkeys(name for atom in self.atoms for name in atom.names))

    def outcome(self, values: Mapping[str, Any]) -> int:
        if not self._parts:
            return self.atoms[0].outcome(values)
        if isinstance(self.node, Not):
            inner = self._parts[0].outcome(values)
            return inner & FAILS | (TRUE if inner & FALSE else 0) | (FALSE if inner & TRUE else 0)
        goes_on = TRUE if isinstance(self.node, And) else FALSE
        stopped = 0
        for part in self._parts:
            inner = part.outcome(values)
            stopped |= inner & ~goes_on
            if not inner & goes_on:
                return stopped
        return stopped | goes_on

    def relax(self) -> Node:
        """Return the condition with a fresh variable in place of each inexact atom.

        An outcome that is impossible for the relaxed condition is impossible for the original too.
        """
        node = self.node
        if isinstance(node, Not):
            return Not(self._parts[0].relax())
        if isinstance(node, And | Or):
            return type(node)(tuple(part.relax() for part in self._parts))
        if self.atoms[0].exact:
            return node
        if not isinstance(node, Compare):
            return Variable(f"?{id(node) if isinstance(node, Opaque) else node}")
        (left, right), (operator,) = map(str, node.operands), node.operators
        if operator in _MIRRORED:  # the sign of the difference, so that `a < b` still rules out `b <= a`
            if right < left:
                left, right, operator = right, left, _MIRRORED[operator]
            return Compare((Variable(f"?{left} - {right}"), Literal(0)), (operator,))
        stand_in = Variable(f"?{left} {'in' if 'in' in operator else 'is'} {right}")
        return Not(stand_in) if "not" in operator else stand_in


def _unchain(node: Node) -> Node:
    if isinstance(node, Compare) and len(node.operators) > 1:
        return And(tuple(_links(node)))
    return node


def _links(node: Compare) -> Iterator[Compare]:
    for at, operator in enumerate(node.operators):
        yield Compare(node.operands[at : at + 2], (operator,))


def _is_exact(node: Node) -> bool:
    """Return whether the values from `values.candidates` are sure to show every outcome of this atom."""
    if not isinstance(node, Compare):
        return _is_term(node)
    (term, other), (operator,) = node.operands, node.operators
    if operator in ("in", "not in"):
        return _is_term(term) and isinstance(other, ListOf) and all(_suits(term, item) for item in other.items)
    if not _is_term(term):
        term, other = other, term
    if not _is_term(term):
        return False
    if other == ListOf(()):
        return operator in ("==", "!=")
    if not isinstance(other, Literal) or not _suits(term, other):
        return False
    if operator in ORDERINGS:
        return not isinstance(other.value, str)
    return operator in ("==", "!=") or other.value is None or isinstance(other.value, bool)


def _is_term(node: Node) -> bool:
    match node:
        case Variable() | Length(Variable()) | Negate(Variable()):
            return True
        case Or((Variable(), Literal())):
            return True
    return False


def _suits(term: Node, constant: Node) -> bool:
    if not isinstance(constant, Literal):
        return False
    return not (isinstance(term, Length) and isinstance(constant.value, int | float) and constant.value > MAX_LENGTH)
