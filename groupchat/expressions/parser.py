"""A precedence-climbing parser from an expression's text to its tree."""

from __future__ import annotations

from groupchat.errors import ExpressionSyntaxError
from groupchat.expressions.lookup import show_value
from groupchat.expressions.tokens import KEYWORDS, Token, syntax_error, tokenize
from groupchat.expressions.tree import (
    COMPARE,
    NEGATE,
    NOT,
    OR,
    And,
    Compare,
    Length,
    ListOf,
    Literal,
    Negate,
    Node,
    Not,
    Or,
)

MAX_LENGTH = 200_000
MAX_NESTING = 100  # keeps every recursive walk of a tree well inside Python's stack

_TOO_DEEP = f"Brackets and operators nest at most {MAX_NESTING} levels deep."
_COMPARISONS = frozenset({"==", "!=", "<", "<=", ">", ">=", "in", "not", "is"})
_HINTS = {
    "=": "To compare, write '=='.",
    ",": "A list goes in square brackets, as in [1, 2].",
    **dict.fromkeys("${", "A variable is written ${name}."),
    **dict.fromkeys(".[", "A part of a variable is written ${user.tier} or ${items.0}."),
    **dict.fromkeys("+-*/%", "There is no arithmetic: work the value out in a tool."),
    **dict.fromkeys("‘’“”`", "Text goes in straight quotes."),
}


def parse(source: str) -> Node:
    if len(source) > MAX_LENGTH:
        raise syntax_error(source, MAX_LENGTH, f"An expression has at most {MAX_LENGTH:,} characters.")
    parser = _Parser(source)
    tree = parser.expression(OR)
    parser.expect("end", "an operator or the end")
    # Left operands deepen the tree without deepening the parser's own recursion.
    level = [tree]
    for _ in range(MAX_NESTING + 1):
        level = [child for node in level for child in node.children]
        if not level:
            return tree
    raise syntax_error(source, 0, _TOO_DEEP)


def _only_quotes_variables(comparison: Compare) -> bool:
    """Return whether a comparison has only constants, one of which is a variable in quotes.

    That is a mistake: `'${role}' != 'banned'` would hold for every role.
    """
    parts = [part for side in comparison.operands for part in (side.items if isinstance(side, ListOf) else [side])]
    return all(isinstance(part, Literal) for part in parts) and any("${" in str(part) for part in parts)


class _Parser:
    def __init__(self, source: str) -> None:
        self.source = source
        self.tokens = tokenize(source)
        self.token = next(self.tokens)
        self.depth = 0
        self.open_lists = 0

    def expression(self, loosest: int) -> Node:
        """Parse the longest expression from here whose operators bind at least as tightly as `loosest`."""
        if self.depth > MAX_NESTING:
            raise self.error(_TOO_DEEP)
        self.depth += 1
        start = self.token.start
        node = self.operand(loosest)
        if loosest <= COMPARE and self.token.kind in _COMPARISONS:
            node = self.comparison(node)
            if _only_quotes_variables(node):
                raise syntax_error(self.source, start, "A variable in quotes is only text. Take the quotes off.")
        for chain in (And, Or):
            if loosest <= chain.precedence and self.token.kind == chain.word:
                operands = [node]
                while self.accept(chain.word):
                    operands.append(self.expression(chain.precedence + 1))
                node = chain(tuple(operands))
        self.depth -= 1
        return node

    def operand(self, loosest: int) -> Node:
        if self.token.kind in ("not", "!"):
            if loosest > NOT:
                raise self.error("Expected a value. A negation here needs parentheses, as in (not ${name}).")
            self.advance()
            return Not(self.expression(NOT))
        if self.accept("-"):
            node = self.expression(NEGATE)
            if isinstance(node, Literal) and isinstance(node.value, int | float):
                return Literal(-node.value)
            return Negate(node)
        if self.accept("["):
            return self.list_items()
        if self.accept("len"):
            self.expect("(", "'(' after len")
            return Length(self.until_parenthesis())
        if self.accept("("):
            return self.until_parenthesis()
        return self.atom()

    def until_parenthesis(self) -> Node:
        node = self.expression(OR)
        self.expect(")", "an operator or ')'")
        return node

    def atom(self) -> Node:
        if self.token.node is None:
            raise self.unexpected("a value", self.name_hint() if self.token.kind == "name" else "")
        first = self.advance()
        nodes = [first.node]
        # Adjacent texts join, as in AG2. In a list they are far likelier a forgotten comma.
        while first.kind == self.token.kind == "text" and not self.open_lists:
            nodes.append(self.advance().node)
        if len(nodes) > 1:
            return Literal("".join(str(node.value) for node in nodes if isinstance(node, Literal)))
        assert first.node is not None
        return first.node

    def list_items(self) -> ListOf:
        items = []
        self.open_lists += 1
        while not self.accept("]"):
            items.append(self.expression(OR))
            if self.token.kind != "]":
                self.expect(",", "',' or ']'")
        self.open_lists -= 1
        return ListOf(tuple(items))

    def comparison(self, first: Node) -> Compare:
        operands = [first]
        operators = []
        while self.token.kind in _COMPARISONS:
            operator = self.advance().kind
            if operator == "not":
                self.expect("in", "'in' after 'not'")
                operator = "not in"
            elif operator == "is" and self.accept("not"):
                operator = "is not"
            start = self.token.start
            right = self.expression(NEGATE)
            # Whether equal numbers or texts are one object is an accident of the interpreter.
            if operator in ("is", "is not") and right not in (Literal(None), Literal(True), Literal(False)):
                raise syntax_error(self.source, start, "Expected None, True or False. To compare, write '==' or '!='.")
            operands.append(right)
            operators.append(operator)
        return Compare(tuple(operands), tuple(operators))

    def advance(self) -> Token:
        passed = self.token
        self.token = next(self.tokens, self.token)
        return passed

    def accept(self, kind: str) -> bool:
        found = self.token.kind == kind
        if found:
            self.advance()
        return found

    def expect(self, kind: str, wanted: str) -> None:
        if not self.accept(kind):
            raise self.unexpected(wanted)

    def name_hint(self) -> str:
        name = self.token.text[:40]
        if self.source[self.token.start + len(name) :].lstrip().startswith("("):
            return "The only function is len()."
        return f"For a variable, write ${{{name}}}; for text, '{name}'."

    def unexpected(self, wanted: str, hint: str = "") -> ExpressionSyntaxError:
        kind = self.token.kind
        text = self.token.text
        meant = [word for word in (text.lower(), text.capitalize()) if word in KEYWORDS]
        hint = f"Write '{meant[0]}'." if kind == "name" and meant else _HINTS.get(kind, hint)
        found = "the end" if kind == "end" else show_value(text)
        return self.error(f"Expected {wanted}, but found {found}. {hint}".strip())

    def error(self, problem: str) -> ExpressionSyntaxError:
        return syntax_error(self.source, self.token.start, problem)
