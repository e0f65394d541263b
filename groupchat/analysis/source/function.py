"""A function's syntax tree, and the values that its free names have now."""

from __future__ import annotations

import ast
import builtins
import inspect
import textwrap
from collections import defaultdict
from collections.abc import Callable, Iterator
from contextlib import suppress
from functools import lru_cache
from types import CodeType
from typing import Any, TypeAlias

UNKNOWN: Any = object()
Definition: TypeAlias = ast.FunctionDef | ast.AsyncFunctionDef | ast.Lambda


class Source:
    def __init__(self, function: Any, tree: Definition, owner: object) -> None:
        self.tree = tree
        self.parameters = {one.arg: one for one in ast.walk(tree.args) if isinstance(one, ast.arg)}
        self.parents = {child: node for node in ast.walk(tree) for child in ast.iter_child_nodes(node)}
        self._free = {}
        for name, cell in zip(function.__code__.co_freevars, function.__closure__ or (), strict=True):
            with suppress(ValueError):  # not yet assigned
                self._free[name] = cell.cell_contents
        self._globals = function.__globals__
        if owner is not None and self.parameters:
            self._free[self.parameters.pop(next(iter(self.parameters))).arg] = owner
        self.assigned: dict[str, list[ast.expr | None]] = defaultdict(list)  # None where the value is not plain to see
        for node in ast.walk(tree):
            if isinstance(node, ast.Name) and isinstance(node.ctx, ast.Store):
                parent = self.parents[node]
                is_plain = isinstance(parent, ast.Assign | ast.AnnAssign | ast.NamedExpr | ast.AugAssign)
                self.assigned[node.id].append(getattr(parent, "value", None) if is_plain else None)

    def returned(self) -> Iterator[ast.expr]:
        if isinstance(self.tree, ast.Lambda):
            yield self.tree.body
            return
        waiting: list[ast.AST] = list(self.tree.body)
        for node in waiting:
            if isinstance(node, ast.Return):
                yield node.value or ast.Constant(None)
            elif not isinstance(node, Definition):
                waiting += ast.iter_child_nodes(node)

    def value_of(self, node: ast.AST) -> Any:
        """Return the value of a constant, a free name or an attribute of one, or else UNKNOWN.

        No property is called.
        """
        match node:
            case ast.Constant(value):
                return value
            case ast.Name(name) if name not in self.assigned and name not in self.parameters:
                return next((s[name] for s in (self._free, self._globals, vars(builtins)) if name in s), UNKNOWN)
            case ast.Attribute(value, name) if (owner := self.value_of(value)) is not UNKNOWN:
                found = inspect.getattr_static(owner, name, UNKNOWN)
                if inspect.isfunction(found) and not isinstance(owner, type) and not inspect.ismodule(owner):
                    return found.__get__(owner)
                return UNKNOWN if isinstance(found, property) else found
        return UNKNOWN


def source_of(function: Callable[..., Any]) -> Source | None:
    """Return a function's parsed source, or None if that cannot be read.

    A decorator's wrapper is assumed to return what the wrapped function does.
    """
    inner = getattr(function, "func", function)
    owner = getattr(inner, "__self__", None)
    plain = inspect.unwrap(getattr(inner, "__func__", inner))
    tree = _tree(plain.__code__) if inspect.isfunction(plain) else None
    return Source(plain, tree, owner) if tree else None


@lru_cache(maxsize=4096)
def _tree(code: CodeType) -> Definition | None:
    try:
        text = inspect.getsource(code)
        module = ast.parse(f"if True:\n{text}" if text[:1].isspace() else textwrap.dedent(text))
    except (OSError, SyntaxError, TypeError):
        return None
    found = [node for node in ast.walk(module) if isinstance(node, Definition)]
    named = [node for node in found if getattr(node, "name", "<lambda>") == code.co_name]
    return named[0] if named and (len(named) == 1 or code.co_name != "<lambda>") else None
