"""One file's rewrite while it is being planned. A rule reads the original tree, and adds edits and notes here."""

from __future__ import annotations

from collections.abc import Collection, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, field
from enum import Enum, auto
from functools import cached_property

import libcst as cst

from compat.migrate import catalog
from compat.migrate.editor import Edit
from compat.migrate.layout import Layout, argument, in_place_of
from compat.migrate.references import Import, References, aliases_of, local_name, root_of
from compat.migrate.survey import Survey
from compat.migrate.tree import Tree, dotted, last_word


class Kept(Enum):
    """Kinds of old value that some file inspects, so that every file has to go on making them."""

    AGENTS = auto()
    OPTIONS = auto()
    RESULTS = auto()


class Unsafe(Exception):
    """This place cannot be rewritten without a risk of changing what it does."""

    def __init__(self, node: cst.CSTNode, reason: str) -> None:
        super().__init__(reason)
        self.node = node


@dataclass
class FileContext:
    """What a file's rewrite depends on besides its own code."""

    survey: Survey
    kept: set[Kept]
    own_modules: Collection[str] = ()  # old module names that are the program's own here
    taken: set[str] = field(default_factory=set)  # names that others get from this file
    shares_all: bool = False
    others_start_chats: bool = False
    checks: bool = False  # whether to note what compat lacks or does in another way


class Draft:
    def __init__(self, tree: Tree, around: FileContext) -> None:
        self.tree = tree
        self.around = around
        self.survey = around.survey
        self.layout = Layout(tree.module)
        self.refs = References(tree, {"autogen", catalog.COMPAT} - set(around.own_modules), around.taken)
        self.edits: list[tuple[cst.CSTNode, Edit]] = []
        self.replaced: list[cst.CSTNode] = []  # references that are gone from the new code
        self.needs: list[tuple[Import, str, str]] = []  # where to import which name, and as what
        self.notes: list[tuple[cst.CSTNode, str]] = []
        self.explained: set[cst.CSTNode] = set()  # references that stay, and whose reason is noted
        self.old_forms: set[str] = set()  # names that both packages have, and that must come from compat
        self.relied_on: set[Kept] = set()

    def is_kept(self, values: Kept) -> bool:
        if values not in self.around.kept:
            self.relied_on.add(values)
        return values in self.around.kept

    def keep(self, values: Kept, node: cst.CSTNode, advice: str) -> None:
        self.around.kept.add(values)
        self.notes.append((node, advice))

    @contextmanager
    def attempt(self, node: cst.CSTNode, name: str) -> Iterator[None]:
        """Plan all of a rewrite or none of it. If it is unsafe, `name` stays, with a note."""
        plans: Sequence[list[object]] = (self.edits, self.replaced, self.needs)  # type: ignore[assignment]
        lengths = [len(plan) for plan in plans]
        try:
            yield
        except Unsafe as problem:
            for plan, length in zip(plans, lengths, strict=True):
                del plan[length:]
            self.old_forms.add(name)
            advice = f"{name} stays on compat: {problem}. {catalog.ADVICE.get(name, '')}"
            self.notes.append((problem.node, advice.strip()))
            self.explained.add(node)

    def edit(self, node: cst.CSTNode, edit: Edit) -> None:
        self.edits.append((node, edit))

    def rename(self, node: cst.BaseExpression, name: str) -> None:
        new = self.need(name, node)
        self.edit(node, lambda old: in_place_of(old, new))
        self.replaced.append(node)

    def wrap(self, node: cst.BaseExpression, name: str, keyword: str | None = None) -> None:
        function = self.need(name, node)
        self.edit(node, lambda value: cst.Call(function, [argument(value, keyword)]))

    def need(self, name: str, at: cst.CSTNode) -> cst.Name:
        """Import a name for use at a node, and return it. It gets an alias if the file already uses that name."""
        local = name
        while local in self.tree.bound_names or self._imported.get(local, {name}) != {name}:
            local = f"GroupChat{local}" if local[0].isupper() else f"groupchat_{local}"
        self.needs += [(statement, name, local) for statement in self._imports_for(at)]
        return cst.Name(local)

    def arguments(self, call: cst.Call, parameters: Sequence[str]) -> dict[str, cst.Arg]:
        """Return a call's arguments by parameter name, in the order in which they are written."""
        named = {}
        for position, given in enumerate(call.args):
            if given.star:
                raise Unsafe(call, f"its arguments are unpacked with {given.star}")
            name = given.keyword.value if given.keyword else "".join(parameters[position : position + 1])
            if name not in parameters or name in named:
                raise Unsafe(given, f"it has an argument{name and ' ' + name} that is not known here")
            named[name] = given
        return named

    @property
    def imported_names(self) -> set[str]:
        return set(self._imported)

    @cached_property
    def _imported(self) -> dict[str, set[str]]:
        """Map each imported name to the names of ours that it stands for. "" stands for anything else."""
        ours = {(binding.statement, binding.local) for binding in self.refs.bindings if binding.is_supported}
        meanings: dict[str, set[str]] = {}
        for statement in self.refs.statements:
            for alias in aliases_of(statement):
                is_ours = (statement, local_name(alias)) in ours or root_of(statement) == catalog.NATIVE
                meanings.setdefault(local_name(alias), set()).add(dotted(alias.name) if is_ours else "")
        return meanings

    @cached_property
    def _old_imports(self) -> list[Import]:
        return list(dict.fromkeys(binding.statement for binding in self.refs.bindings if binding.is_supported))

    def _imports_for(self, node: cst.CSTNode) -> list[Import]:
        """Return the old imports to which a new name must be added, so that it is defined whenever `node` runs."""
        tree = self.tree
        outers = list(tree.ancestors(node))
        blocks = {one: tree.parents[tree.parents[one]] for one in self._old_imports}
        earlier = [one for one in blocks if tree.order[one] < tree.order[node]]
        if certain := [one for one in earlier if blocks[one] in outers]:
            return certain[:1]
        is_deferred = any(isinstance(outer, cst.IndentedBlock) and self._is_function(outer) for outer in outers)
        in_annotation = any(isinstance(outer, cst.Annotation) for outer in outers)
        possible = [
            one
            for one in (blocks if is_deferred else earlier)
            if (tree.enclosing(one, cst.FunctionDef) or tree.module) in outers
            and (not self._is_for_typing(one) or (in_annotation and self._is_typing_only(node)))
        ]
        if not possible:
            raise Unsafe(node, "no old import is in force here for a new name to join")
        return possible

    def _is_function(self, block: cst.CSTNode) -> bool:
        return isinstance(self.tree.parents[block], cst.FunctionDef)

    def _is_for_typing(self, statement: Import) -> bool:
        guard = self.tree.enclosing(statement, cst.If)
        return guard is not None and last_word(guard.test) == "TYPE_CHECKING"

    def _is_typing_only(self, node: cst.CSTNode) -> bool:
        """Tell whether a node is an old name or a string, which an import for type checkers alone may define."""
        return node in self.refs.at or isinstance(node, cst.SimpleString)
