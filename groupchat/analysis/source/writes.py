"""Which context variables a function can write, and with what."""

from __future__ import annotations

import ast
from collections.abc import Callable, Collection, Iterator
from typing import Any, TypeAlias

from groupchat.analysis.source.function import Source, source_of
from groupchat.context.variables import ContextVariables
from groupchat.handoffs.functions import FunctionTargetResult
from groupchat.tools.results import ReplyResult

# A write is a variable's name (None for any variable) and the type that is written to it. The type is `object` if it
# may be any, and None if the variable keeps its type.
Write: TypeAlias = tuple[str | None, type | None]
ANYTHING: Write = (None, object)
_READERS = ("get", "keys", "values", "items", "contains", "to_dict", "copy", "pop", "remove", "clear", "model_dump")
_KINDS = {kind.__name__: kind for kind in (bool, int, float, str, list, dict)}


def writes_of(function: Callable[..., Any], context_names: Collection[str] = ()) -> list[Write]:
    """List the variables that a function can write. `context_names` are its parameters that are given the context."""
    source = source_of(function)
    return list(_writes(source, context_names)) if source else [ANYTHING]


def _writes(source: Source, names: Collection[str]) -> Iterator[Write]:
    for node, parent in source.parents.items():
        if _is_context(source, node, names) and not _is_context(source, parent, names):
            yield from _use(source, node, parent)
        elif isinstance(node, ast.Call) and _is_result(source, node):
            given = [*node.args[2:3], *(one.value for one in node.keywords if one.arg in ("context_variables", None))]
            for value in given:
                yield from () if _is_context(source, value, names) else _entries(source, value)
        elif isinstance(node, ast.Call) and getattr(node.func, "attr", "") in ("set_context", "update_context"):
            yield ANYTHING


def _is_context(source: Source, node: ast.AST, names: Collection[str]) -> bool:
    match node:
        case ast.Attribute(attr="context_variables" | "_context_variables"):
            return True
        case ast.Attribute(value, "data"):
            return _is_context(source, value, names)
        case ast.Name(name):
            return name in names or isinstance(source.value_of(node), ContextVariables)
    return False


def _is_result(source: Source, call: ast.AST | None) -> bool:
    kind = source.value_of(call.func) if isinstance(call, ast.Call) else None
    return isinstance(kind, type) and issubclass(kind, ReplyResult | FunctionTargetResult)


def _use(source: Source, node: ast.AST, parent: ast.AST) -> Iterator[Write]:
    above = source.parents.get(parent)
    match parent, above:
        case ast.Subscript(slice=key, ctx=ast.Store()), ast.AugAssign(op=operator):
            yield _key(source, key), object if isinstance(operator, ast.Div) else None
        case ast.Subscript(slice=key, ctx=ast.Store()), _:
            yield _key(source, key), _kind(source, getattr(above, "value", None))
        case ((ast.Subscript() | ast.Compare() | ast.FormattedValue() | ast.If() | ast.UnaryOp()), _):
            pass
        case ast.Attribute(attr="set" | "setdefault"), ast.Call(args=[key, value]):
            yield _key(source, key), _kind(source, value)
        case ast.Attribute(attr="update"), ast.Call() as call:
            yield from _arguments(source, call)
        case ast.Attribute(attr=method), _ if method in _READERS:
            pass
        case _ if not _is_result(source, above if isinstance(parent, ast.keyword) else parent):
            yield ANYTHING  # it is handed to other code


def _entries(source: Source, node: ast.expr) -> Iterator[Write]:
    if isinstance(node, ast.Dict):
        yield from (
            (_key(source, key) if key else None, _kind(source, value))
            for key, value in zip(node.keys, node.values, strict=True)
        )
    elif isinstance(node, ast.Call) and any(source.value_of(node.func) is kind for kind in (dict, ContextVariables)):
        yield from _arguments(source, node)
    elif source.value_of(node) is not None:
        yield ANYTHING


def _arguments(source: Source, call: ast.Call) -> Iterator[Write]:
    for value in [*call.args, *(one.value for one in call.keywords if one.arg == "data")]:
        yield from _entries(source, value)
    yield from ((one.arg, _kind(source, one.value)) for one in call.keywords if one.arg != "data")


def _key(source: Source, node: ast.AST) -> str | None:
    key = source.value_of(node)
    return key if isinstance(key, str) else None


def _kind(source: Source, node: ast.AST | None) -> type:
    match node:
        case ast.Constant(value):
            return type(value)
        case ast.JoinedStr():
            return str
        case ast.Compare() | ast.UnaryOp(op=ast.Not()):
            return bool
        case ast.Name(name) if name in source.parameters and name not in source.assigned:
            return _KINDS.get(getattr(source.parameters[name].annotation, "id", ""), object)
    return object
