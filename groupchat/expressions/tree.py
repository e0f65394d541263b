"""The immutable nodes of a parsed expression. `str(node)` is text that parses back to an equal node."""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import dataclass
from typing import ClassVar, Self

# How tightly each kind of node binds, loosest first. The order is Python's.
OR, AND, NOT, COMPARE, NEGATE, ATOM = range(6)


class Node:
    precedence: ClassVar[int] = ATOM

    @property
    def children(self) -> tuple[Node, ...]:
        return ()

    def walk(self) -> Iterator[Node]:
        """Yield this node and all the nodes below it, in the order of the text."""
        waiting: list[Node] = [self]
        while waiting:
            node = waiting.pop()
            yield node
            waiting.extend(reversed(node.children))

    @property
    def variables(self) -> tuple[str, ...]:
        return tuple(dict.fromkeys(node.root for node in self.walk() if isinstance(node, Variable)))

    def __deepcopy__(self, memo: object) -> Self:
        return self


@dataclass(frozen=True, eq=False)
class Literal(Node):
    """A constant. A minus sign before a number is part of it."""

    value: str | int | float | bool | None

    # Literals are compared by their spelling, because Python holds 1, 1.0 and True equal.
    def __eq__(self, other: object) -> bool:
        return isinstance(other, Literal) and str(self) == str(other)

    def __hash__(self) -> int:
        return hash(self.value)

    def __str__(self) -> str:
        return repr(self.value)


@dataclass(frozen=True)
class Variable(Node):
    """`${user.tier}` has the name "user.tier" and the root "user"."""

    name: str

    @property
    def root(self) -> str:
        return self.name.partition(".")[0]

    def __str__(self) -> str:
        return f"${{{self.name}}}"


@dataclass(frozen=True)
class ListOf(Node):
    items: tuple[Node, ...]

    @property
    def children(self) -> tuple[Node, ...]:
        return self.items

    def __str__(self) -> str:
        return f"[{', '.join(map(str, self.items))}]"


@dataclass(frozen=True)
class _Unary(Node):
    operand: Node

    @property
    def children(self) -> tuple[Node, ...]:
        return (self.operand,)


class Length(_Unary):
    def __str__(self) -> str:
        return f"len({self.operand})"


class Negate(_Unary):
    precedence = NEGATE

    def __str__(self) -> str:
        return f"-{_bracket(self.operand, NEGATE)}"


class Not(_Unary):
    precedence = NOT

    def __str__(self) -> str:
        return f"not {_bracket(self.operand, NOT)}"


@dataclass(frozen=True)
class Compare(Node):
    """`a < b <= c` has the operands (a, b, c) and the operators ("<", "<=")."""

    operands: tuple[Node, ...]
    operators: tuple[str, ...]  # ==, !=, <, <=, >, >=, in, not in, is, is not
    precedence = COMPARE

    @property
    def children(self) -> tuple[Node, ...]:
        return self.operands

    def __str__(self) -> str:
        first, *rest = [_bracket(operand, COMPARE + 1) for operand in self.operands]
        return first + "".join(f" {operator} {text}" for operator, text in zip(self.operators, rest, strict=True))


@dataclass(frozen=True)
class _Chain(Node):
    """Two or more operands side by side, so that a long chain makes no deep tree."""

    operands: tuple[Node, ...]
    word: ClassVar[str]

    @property
    def children(self) -> tuple[Node, ...]:
        return self.operands

    def __str__(self) -> str:
        return f" {self.word} ".join([_bracket(operand, self.precedence + 1) for operand in self.operands])


class And(_Chain):
    precedence = AND
    word = "and"


class Or(_Chain):
    precedence = OR
    word = "or"


def _bracket(node: Node, loosest: int) -> str:
    return str(node) if node.precedence >= loosest else f"({node})"
