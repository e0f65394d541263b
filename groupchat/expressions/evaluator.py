"""Turns a tree into nested closures, so that evaluating it looks at no text and no node."""

from __future__ import annotations

import operator
from collections.abc import Callable, Mapping
from typing import Any

from groupchat.errors import ExpressionError
from groupchat.expressions.lookup import MISSING, clip, look_up, reason, show_value
from groupchat.expressions.tree import And, Compare, Length, ListOf, Literal, Negate, Node, Not, Or, Variable

Context = Mapping[str, Any]
Evaluator = Callable[[Context], Any]

_COMPARISONS: dict[str, Callable[[Any, Any], Any]] = {
    "==": operator.eq,
    "!=": operator.ne,
    "<": operator.lt,
    "<=": operator.le,
    ">": operator.gt,
    ">=": operator.ge,
    "is": operator.is_,
    "is not": operator.is_not,
    "in": lambda item, group: item in group,
    "not in": lambda item, group: item not in group,
}


def compile_test(node: Node) -> Callable[[Context], bool]:
    """Compile a node into a function that takes the context and returns whether the node is true."""
    if isinstance(node, Compare):
        return _comparison(node)
    if isinstance(node, Not):
        test = compile_test(node.operand)
        return lambda context: not test(context)
    if isinstance(node, And | Or):
        return _chain_test(node)
    return _compile_call(bool, node, node)


def _compile_value(node: Node) -> Evaluator:
    match node:
        case Literal(value):
            return lambda context: value
        case Variable():
            return _variable(node)
        case ListOf(items):
            readers = [_compile_value(item) for item in items]
            return lambda context: [read(context) for read in readers]
        case Length(operand):
            return _compile_call(_length, operand, node)
        case Negate(operand):
            return _compile_call(operator.neg, operand, node)
        case And() | Or():
            return _chain_value(node)
    return compile_test(node)


def _variable(node: Variable) -> Evaluator:
    name = node.name
    root = node.root
    steps = [f".{part}" for part in name.split(".")[1:]]

    def read(context: Context) -> Any:
        value = context.get(name, MISSING)
        return look_up(context, name, root, steps) if value is MISSING else value

    return read


def _length(value: Any) -> int:
    try:
        return len(value)
    except TypeError:
        return 0  # AG2's rule, which lets a list start out as None


def _compile_call(function: Callable[[Any], Any], operand: Node, whole: Node) -> Evaluator:
    read = _compile_value(operand)

    def apply(context: Context) -> Any:
        value = read(context)
        try:
            return function(value)
        except Exception as error:
            raise _failure(whole, error, (operand, value)) from error

    return apply


def _comparison(node: Compare) -> Callable[[Context], bool]:
    read_first, *readers = [_compile_value(operand) for operand in node.operands]
    links = [(at, _COMPARISONS[node.operators[at]], read) for at, read in enumerate(readers)]

    def compare(context: Context) -> bool:
        left = read_first(context)
        for at, holds, read in links:
            right = read(context)
            try:
                if not holds(left, right):
                    return False
            except Exception as error:
                raise _failure(node, error, (node.operands[at], left), (node.operands[at + 1], right)) from error
            left = right
        return True

    return compare


def _chain_test(node: And | Or) -> Callable[[Context], bool]:
    tests = [compile_test(operand) for operand in node.operands]
    decisive = isinstance(node, Or)

    def chain(context: Context) -> bool:
        for test in tests:
            if test(context) is decisive:
                return decisive
        return not decisive

    return chain


def _chain_value(node: And | Or) -> Evaluator:
    """Compile an `and` or `or` whose value is used.

    As in Python, that value is the operand that decides, so `(${count} or 0) > 3` works.
    """
    *leading, (_, read_last) = [(operand, _compile_value(operand)) for operand in node.operands]
    decisive = isinstance(node, Or)

    def chain(context: Context) -> Any:
        for operand, read in leading:
            value = read(context)
            try:
                if bool(value) is decisive:
                    return value
            except Exception as error:
                raise _failure(node, error, (operand, value)) from error
        return read_last(context)

    return chain


def _failure(node: Node, error: Exception, *operands: tuple[Node, Any]) -> ExpressionError:
    values = [f"{clip(str(part))} is {show_value(value)}" for part, value in operands if not isinstance(part, Literal)]
    when = f" when {' and '.join(values)}" if values else ""
    return ExpressionError(f"Cannot work out `{clip(str(node))}`{when}: {reason(error)}.")
