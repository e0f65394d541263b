"""`ContextExpression`: a condition over context variables."""

from __future__ import annotations

from collections.abc import Mapping
from functools import partial
from typing import TYPE_CHECKING, Any, Self

from groupchat.errors import DefinitionError
from groupchat.expressions.lookup import MISSING

if TYPE_CHECKING:
    from groupchat.expressions.tree import Node


class ContextExpression:
    """A condition over the context. It is parsed when it is made, and never run as Python.

    Args:
        expression: Variables as `${name}`, with constants, lists, `len`, comparisons, `not`, `and` and `or`.
        missing: The value of each variable that the context lacks. Without it, that is an error.

    Raises:
        ExpressionSyntaxError: The text is no expression.

    Example:
        >>> from groupchat import ContextExpression
        >>> ContextExpression("${signed_in} and len(${orders}) > 0").evaluate({"signed_in": True, "orders": [7]})
        True
    """

    def __init__(self, expression: str, *, missing: Any = MISSING) -> None:
        # Every chat imports this class, and many have no expression to parse.
        from groupchat.expressions.evaluator import compile_test
        from groupchat.expressions.parser import parse

        if not isinstance(expression, str):
            raise DefinitionError(
                f"ContextExpression takes text such as '${{count}} > 3', not {type(expression).__name__}."
            )
        self._expression = expression
        self._tree = parse(expression)
        self._test = compile_test(self._tree)
        self._options = {} if missing is MISSING else {"missing": missing}
        if self._options:
            test = self._test
            defaults = dict.fromkeys(self.variables, missing)
            self._test = lambda context: test({**defaults, **context})

    @property
    def expression(self) -> str:
        """Return the text that the expression was made from."""
        return self._expression

    @property
    def tree(self) -> Node:
        """Return the syntax tree, which `check` reads. The classes of its nodes are private."""
        return self._tree

    @property
    def variables(self) -> tuple[str, ...]:
        """Return the variables that it reads, in order of first use. `${user.tier}` reads "user"."""
        return self._tree.variables

    def evaluate(self, context_variables: Mapping[str, Any]) -> bool:
        """Return whether the condition holds.

        Args:
            context_variables: The values.

        Raises:
            MissingVariableError: A variable that is read is not there.
            ExpressionError: A value does not suit its comparison, as in `None > 3`.
        """
        return self._test(context_variables)

    def __eq__(self, other: object) -> bool:
        if not isinstance(other, ContextExpression):
            return NotImplemented
        return (self._expression, self._options) == (other._expression, other._options)

    def __hash__(self) -> int:
        return hash(self._expression)

    def __repr__(self) -> str:
        options = "".join(f", {name}={value!r}" for name, value in self._options.items())
        return f"{type(self).__name__}({self._expression!r}{options})"

    def __reduce__(self) -> tuple[partial[Self], tuple[str]]:
        return partial(type(self), **self._options), (self._expression,)  # closures cannot cross to another process
