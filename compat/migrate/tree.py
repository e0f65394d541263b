"""A parsed file, indexed for the questions that the rules ask: whose child is this, and what is bound to that name?"""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import fields
from functools import cache, cached_property
from typing import Any, TypeVar

import libcst as cst
from libcst.metadata import Assignment, MetadataWrapper, PositionProvider, Scope, ScopeProvider

Node = TypeVar("Node", bound=cst.CSTNode)
_LAYOUT = ("whitespace", "lpar", "rpar", "lbra", "rbra", "comma", "equal", "dot", "semicolon", "colon", "lines")
# Names in these fields refer to no variable.
_LABELS = {(cst.Attribute, "attr"), (cst.Arg, "keyword"), (cst.MatchKeywordElement, "key")}


@cache
def _code_fields(kind: type[Any]) -> list[str]:
    names = [field.name for field in fields(kind) if not any(word in field.name for word in _LAYOUT)]
    return [name for name in names if (kind, name) not in _LABELS]


class _Wrapper(MetadataWrapper):
    """Skips a walk of the whole tree for each scope provider, since those do all their work on entering the module."""

    def visit_batched(self, visitors: Iterable[Any], *hooks: Any, **named_hooks: Any) -> cst.CSTNode:
        visitors = list(visitors)
        if hooks or named_hooks or any(visitor.get_visitors().keys() != {"visit_Module"} for visitor in visitors):
            return super().visit_batched(visitors, *hooks, **named_hooks)
        for visitor in visitors:
            with visitor.resolve(self):
                visitor.visit_Module(self.module)
        return self.module


class Tree:
    def __init__(self, module: cst.Module) -> None:
        self.module = module
        self._wrapper = _Wrapper(module, unsafe_skip_copy=True)
        self._scopes = self._wrapper.resolve(ScopeProvider)
        self.parents: dict[cst.CSTNode, cst.CSTNode] = {}
        self.order: dict[cst.CSTNode, int] = {}
        self.names: defaultdict[str, list[cst.Name]] = defaultdict(list)
        self._by_kind: defaultdict[type, list[Any]] = defaultdict(list)
        self._index(module)

    def _index(self, node: cst.CSTNode) -> None:
        # This walk leaves out whitespace and rebuilds nothing, which makes it ten times as fast as a visitor.
        self.order[node] = len(self.order)
        self._by_kind[type(node)].append(node)
        if type(node) is cst.Name:
            self.names[node.value].append(node)
        elif not isinstance(node, cst.Import | cst.ImportFrom):
            for name in _code_fields(type(node)):
                value = getattr(node, name)
                for child in value if isinstance(value, tuple | list) else (value,):
                    if isinstance(child, cst.CSTNode):
                        self.parents[child] = node
                        self._index(child)

    def all(self, kind: type[Node]) -> Sequence[Node]:
        return self._by_kind[kind]

    def ancestors(self, node: cst.CSTNode) -> Iterator[cst.CSTNode]:
        while node in self.parents:
            node = self.parents[node]
            yield node

    def enclosing(self, node: cst.CSTNode, kind: type[Node]) -> Node | None:
        return next((outer for outer in self.ancestors(node) if isinstance(outer, kind)), None)

    def call_of(self, function: cst.CSTNode) -> cst.Call | None:
        """Return the call in which this node is the function, or None."""
        parent = self.parents[function]
        return parent if isinstance(parent, cst.Call) and parent.func is function else None

    def call_given(self, value: cst.CSTNode) -> cst.Call | None:
        """Return the call in which this node is an argument, or None."""
        call = self.parents[self.parents[value]] if isinstance(self.parents[value], cst.Arg) else None
        return call if isinstance(call, cst.Call) else None

    def scope(self, node: cst.CSTNode) -> Scope | None:
        return self._scopes.get(node)

    def bindings(self, name: cst.Name) -> list[cst.CSTNode]:
        """Return each import, parameter, definition or assigned name that gives this variable a value."""
        scope = self._scopes.get(name)
        if scope is None:
            return []
        nodes = [found.node for found in scope[name.value] if isinstance(found, Assignment)]
        return sorted(nodes, key=lambda node: self.order.get(node, 0))

    def assigned(self, binding: cst.CSTNode) -> cst.BaseExpression | None:
        """Return the value in `name = value`, or None if the name is bound in another way."""
        parent = self.parents.get(binding)
        if isinstance(parent, cst.AssignTarget):
            parent = self.parents[parent]
        if isinstance(parent, cst.AnnAssign) or (isinstance(parent, cst.Assign) and len(parent.targets) == 1):
            return parent.value
        return None

    def values(self, name: cst.Name) -> list[cst.BaseExpression]:
        """Return every value that a variable is set to. The list is empty if any of them is unknown."""
        values = [self.assigned(binding) for binding in self.bindings(name)]
        known = [value for value in values if value is not None]
        return known if len(known) == len(values) else []

    def reads(self, name: str, binding: cst.CSTNode) -> list[cst.Name]:
        """Return the uses of the variable that `binding` sets."""
        return [
            use
            for use in self.names[name]
            if not isinstance(self.parents[use], cst.NameItem) and binding in (found := self.bindings(use))
            if use not in found and self.parents[use] not in found
        ]

    @cached_property
    def bound_names(self) -> set[str]:
        """Return every name that something other than an import binds, in any scope."""
        scopes = {scope for scope in self._scopes.values() if scope}
        found = (one for scope in scopes for one in scope.assignments if isinstance(one, Assignment))
        return {one.name for one in found if not isinstance(one.node, cst.Import | cst.ImportFrom)}

    def line(self, node: cst.CSTNode) -> int:
        return self._wrapper.resolve(PositionProvider)[node].start.line

    def code(self, node: cst.CSTNode) -> str:
        return self.module.code_for_node(node)


def dotted(node: cst.CSTNode | None) -> str:
    """Return `a.b.c` for a name or a chain of attributes, and "" for anything else."""
    if isinstance(node, cst.Attribute):
        return f"{owner}.{node.attr.value}" if (owner := dotted(node.value)) else ""
    return node.value if isinstance(node, cst.Name) else ""


def last_word(node: cst.CSTNode) -> str:
    """Return the name that says most about a value: `billing` in `self.billing`, `agents` in `agents[0]`."""
    if isinstance(node, cst.Subscript | cst.Await):
        return last_word(node.value if isinstance(node, cst.Subscript) else node.expression)
    if isinstance(node, cst.Call):
        return last_word(node.func)
    return node.attr.value if isinstance(node, cst.Attribute) else dotted(node)


def is_none(node: cst.CSTNode | None) -> bool:
    return node is None or dotted(node) == "None"
