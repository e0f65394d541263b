"""Finds a file's old imports, and follows them through aliases, module paths and stars to each use."""

from __future__ import annotations

from collections.abc import Collection, Iterator
from dataclasses import dataclass
from functools import cached_property

import libcst as cst

from compat.migrate import catalog
from compat.migrate.tree import Tree, dotted

Import = cst.Import | cst.ImportFrom


@dataclass(frozen=True)
class Binding:
    """One name that an import makes. `path` is what it stands for, such as `autogen.agentchat.SwarmResult`."""

    statement: Import
    alias: cst.ImportAlias | None  # None under a star
    local: str
    path: str

    @property
    def name(self) -> str:
        return self.path.rpartition(".")[2]

    @property
    def is_module(self) -> bool:
        return isinstance(self.statement, cst.Import) or catalog.is_module(self.path)

    @cached_property
    def is_supported(self) -> bool:
        if self.is_module:
            return catalog.is_module(self.path) and (self.alias is None or self._names_a_module(self.alias))
        return is_supported(self.path)

    def _names_a_module(self, alias: cst.ImportAlias) -> bool:
        return isinstance(self.statement, cst.ImportFrom) or catalog.is_module(dotted(alias.name))


@dataclass(frozen=True)
class Reference:
    """A use of an old name: `SwarmResult`, `Result` if that is its alias, or `autogen.SwarmResult`."""

    node: cst.BaseExpression
    name: str
    local: str
    through_module: bool


def is_supported(path: str) -> bool:
    module, _, name = path.rpartition(".")
    return catalog.is_module(module) and catalog.home(catalog.ALWAYS_RENAMED.get(name, name)) is not None


def root_of(statement: Import, alias: cst.ImportAlias | None = None) -> str:
    if isinstance(statement, cst.ImportFrom):
        return "" if statement.relative else dotted(statement.module).partition(".")[0]
    return dotted(alias.name).partition(".")[0] if alias else ""


def aliases_of(statement: Import) -> list[cst.ImportAlias]:
    return [] if isinstance(statement.names, cst.ImportStar) else list(statement.names)


def local_name(alias: cst.ImportAlias) -> str:
    return dotted(alias.asname.name) if alias.asname else dotted(alias.name).partition(".")[0]


class References:
    """A file's old imports and their uses.

    `pinned` holds the names that must stay, since other code binds or needs them.
    """

    def __init__(self, tree: Tree, roots: Collection[str], outside: Collection[str]) -> None:
        self.tree = tree
        self.statements: list[Import] = sorted(
            [*tree.all(cst.Import), *tree.all(cst.ImportFrom)], key=tree.order.__getitem__
        )
        self.bindings = [found for one in self.statements for found in self._bindings(one, roots, outside)]
        self.pinned: set[str] = set()
        self.unsupported: dict[str, list[tuple[cst.CSTNode, str]]] = {}
        self.at: dict[cst.CSTNode, Reference] = {}
        for local in dict.fromkeys(binding.local for binding in self.bindings):
            self._follow(local, [binding for binding in self.bindings if binding.local == local])

    def named(self, *names: str) -> list[Reference]:
        found = (reference for reference in self.at.values() if reference.name in names)
        return sorted(found, key=lambda reference: self.tree.order[reference.node])

    def name_of(self, node: cst.CSTNode) -> str:
        return self.at[node].name if node in self.at else ""

    def called(self, node: cst.CSTNode | None) -> str:
        """Return the old name that this node calls, or ""."""
        return self.name_of(node.func) if isinstance(node, cst.Call) else ""

    def _bindings(self, statement: Import, roots: Collection[str], outside: Collection[str]) -> Iterator[Binding]:
        for alias in aliases_of(statement):
            if root_of(statement, alias) not in roots:
                continue
            if isinstance(statement, cst.ImportFrom):
                path = f"{dotted(statement.module)}.{dotted(alias.name)}"
            else:
                path = dotted(alias.name) if alias.asname else local_name(alias)
            binding = Binding(statement, alias, local_name(alias), path)
            # compat has other things too, such as `install` and `swarm`, which are where they belong.
            if binding.is_supported or root_of(statement, alias) != catalog.COMPAT:
                yield binding
        if isinstance(statement, cst.ImportFrom) and not aliases_of(statement) and root_of(statement) in roots:
            unbound = {name for name, uses in self.tree.names.items() if not all(map(self.tree.bindings, uses))}
            for name in sorted(unbound.union(outside) - self.tree.bound_names):
                if is_supported(path := f"{dotted(statement.module)}.{name}"):
                    yield Binding(statement, None, name, path)

    def _follow(self, local: str, bindings: list[Binding]) -> None:
        by_statement: dict[cst.CSTNode, Binding] = {binding.statement: binding for binding in bindings}
        starred = [binding for binding in bindings if binding.alias is None]
        for use in self.tree.names.get(local, ()):
            nodes = self.tree.bindings(use)
            old = [by_statement[node] for node in nodes if node in by_statement] if nodes else starred
            if not old:
                continue
            if len(old) < len(nodes) or len({(binding.name, binding.is_module) for binding in old}) > 1:
                self.pinned.add(local)
            elif old[0].is_module:
                self._follow_module(use, old[0])
            elif old[0].is_supported:
                self.at[use] = Reference(use, old[0].name, local, through_module=False)

    def _follow_module(self, use: cst.Name, binding: Binding) -> None:
        node: cst.BaseExpression = use
        path = binding.path
        while catalog.is_module(path) and isinstance(parent := self.tree.parents[node], cst.Attribute):
            node = parent
            path = f"{path}.{parent.attr.value}"
        if is_supported(path) and not self._is_assigned(node):
            self.at[node] = Reference(node, path.rpartition(".")[2], binding.local, through_module=True)
        elif catalog.is_module(path) or is_supported(path) or path.endswith("__") or binding.path == catalog.COMPAT:
            self.pinned.add(binding.local)
        else:
            self.unsupported.setdefault(binding.local, []).append((node, path))

    def _is_assigned(self, node: cst.CSTNode) -> bool:
        return isinstance(self.tree.parents[node], cst.AssignTarget | cst.Del)
