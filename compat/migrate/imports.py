"""Rewrites a file's old imports, once the rules have said which names it still needs."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Collection, Iterator
from dataclasses import replace
from functools import partial
from itertools import takewhile

import libcst as cst

from compat.migrate import catalog
from compat.migrate.catalog import COMPAT, NATIVE
from compat.migrate.draft import Draft
from compat.migrate.layout import Item, items_of, path
from compat.migrate.references import Binding, Import, aliases_of, local_name, root_of
from compat.migrate.tree import dotted

# The names to import, by module, then by the name and its alias.
Wanted = defaultdict[str, dict[tuple[str, str], Item]]


def move_imports(draft: Draft) -> None:
    _Imports(draft).plan()
    libraries = set(catalog.INSIDE_COMPAT) - set(draft.around.own_modules)
    for statement in draft.refs.statements:
        roots = libraries.intersection(root_of(statement, alias) for alias in [None, *aliases_of(statement)])
        unsupported_message = list(_lacking(statement, roots))
        draft.notes += [(statement, catalog.unsupported_message(name)) for name in unsupported_message]
        if roots and not unsupported_message:
            draft.edit(statement, partial(_point_at_compat, roots=roots))


def _lacking(statement: Import, roots: Collection[str]) -> Iterator[str]:
    if isinstance(statement, cst.Import):
        modules = [dotted(alias.name) for alias in statement.names if root_of(statement, alias) in roots]
        yield from (module for module in modules if not catalog.is_inside_compat(module))
    elif roots:
        module = dotted(statement.module)
        names: list[str | None] = [dotted(alias.name) for alias in aliases_of(statement)]
        for name in names or [None]:
            if not catalog.is_inside_compat(module, name):
                yield f"{module}.{name}" if name else module


def _point_at_compat(edited: Import | list[Import], roots: Collection[str]) -> list[Import]:
    moved: list[Import] = []
    for statement in edited if isinstance(edited, list) else [edited]:
        if isinstance(statement, cst.ImportFrom):
            inside = statement.with_changes(module=path(f"compat.{dotted(statement.module)}"))
            moved.append(inside if root_of(statement) in roots else statement)
            continue
        for alias in statement.names:
            alias = alias.with_changes(comma=cst.MaybeSentinel.DEFAULT)
            name = dotted(alias.name)
            root = root_of(statement, alias)
            if root not in roots:
                moved.append(cst.Import([alias]))
                continue
            if name != root:
                moved.append(cst.Import([alias.with_changes(name=path(f"compat.{name}"))]))
            if name == root or not alias.asname:
                moved.append(cst.ImportFrom(path(COMPAT), [alias.with_changes(name=path(root))]))
    return moved


class _Imports:
    def __init__(self, draft: Draft) -> None:
        self.draft = draft
        self.tree = draft.tree
        self.refs = draft.refs
        replaced = set(draft.replaced)
        self.used = {reference.local for reference in self.refs.at.values()}
        self.still_used = {reference.local for node, reference in self.refs.at.items() if node not in replaced}
        self.wanted: dict[Import, Wanted] = {}
        self.left: dict[Import, list[cst.ImportAlias]] = {}

    def plan(self) -> None:
        for binding in self.refs.bindings:
            self._open(binding.statement)
            self._place(binding)
        for statement in self.refs.statements:
            if root_of(statement) == "autogen" and catalog.is_module(dotted(getattr(statement, "module", None))):
                self._open(statement)  # a star of which nothing is used
        for statement, name, local in self.draft.needs:
            self._want(statement, name, local)
        self._merge()
        for statement in self.wanted:
            self._rewrite(statement)

    def _open(self, statement: Import) -> None:
        if statement not in self.wanted:
            self.wanted[statement] = defaultdict(dict)
            self.left[statement] = aliases_of(statement)

    def _place(self, binding: Binding) -> None:
        statement = binding.statement
        local = binding.local
        name = binding.name
        if not binding.is_supported:
            shown = dotted(binding.alias.name) if binding.alias and isinstance(statement, cst.Import) else binding.path
            self.draft.notes.append((statement, catalog.unsupported_message(shown)))
            return
        if binding.is_module and not self._module_can_go(binding):
            return
        self.left[statement] = [alias for alias in self.left[statement] if alias is not binding.alias]
        if binding.is_module:
            return
        is_shared = is_shared_name(self.draft, binding)
        is_gone = name in catalog.SWARM_NAMES or name in catalog.RENAMED or (binding.alias is None)
        if local in self.still_used or is_shared or not (is_gone or local in self.used):
            self._want(statement, catalog.ALWAYS_RENAMED.get(name, name), local, binding.alias)
        if is_shared and name in catalog.SWARM_NAMES:
            reason = f"{name} stays on compat: code that migrate cannot follow may use this import."
            self.draft.notes.append((statement, f"{reason} {catalog.ADVICE[name]}"))

    def _module_can_go(self, binding: Binding) -> bool:
        if unsupported_message := self.refs.unsupported.get(binding.local):
            self.draft.notes += [(node, catalog.unsupported_message(name)) for node, name in unsupported_message]
            return False
        if not is_shared_name(self.draft, binding) and binding.local not in self.still_used:
            return True
        if binding.path != COMPAT:
            self.draft.notes.append((
                binding.statement,
                f"{binding.local} is used as a whole module, so its import is left. Import the names that you need "
                "from groupchat; until then, start the program with python -m compat.",
            ))  # fmt: skip
        return False

    def _want(self, statement: Import, name: str, local: str, alias: cst.ImportAlias | None = None) -> None:
        module = catalog.home(name, old_form=name in self.draft.old_forms) or NATIVE
        is_aliased = local != name or (alias is not None and alias.asname is not None)
        new = cst.ImportAlias(cst.Name(name), cst.AsName(cst.Name(local)) if is_aliased else None)
        old = items_of(statement) if alias and isinstance(statement, cst.ImportFrom) else []
        item = next((replace(item, value=new, indent="") for item in old if item.value is alias), Item(new))
        self.wanted[statement][module].setdefault((name, local), item)

    def _merge(self) -> None:
        """Merge the old imports within each run of import lines, since most of them now name the same module."""
        first_of_run: dict[cst.CSTNode, Import] = {}
        for statement in sorted(self.wanted, key=self.tree.order.__getitem__):
            line = self.tree.parents[statement]
            if not isinstance(line, cst.SimpleStatementLine):
                continue
            run = self._run_of(line)
            first = first_of_run.setdefault(run[0], statement)
            has_comments = line.trailing_whitespace.comment or any(above.comment for above in line.leading_lines)
            for module, names in self.wanted[statement].items():
                for key in list(names):
                    if self._is_imported_in(run, module, key):
                        del names[key]
                    elif first is not statement and (not has_comments or key in self.wanted[first][module]):
                        self.wanted[first][module].setdefault(key, names.pop(key))

    def _run_of(self, line: cst.SimpleStatementLine) -> list[cst.SimpleStatementLine]:
        body = list(self.tree.parents[line].body)  # type: ignore[attr-defined]
        at = body.index(line)
        return [
            *reversed(list(takewhile(_is_import, reversed(body[:at])))),
            line,
            *takewhile(_is_import, body[at + 1 :]),
        ]

    def _is_imported_in(self, run: list[cst.SimpleStatementLine], module: str, key: tuple[str, str]) -> bool:
        others = (one for line in run for one in line.body if isinstance(one, cst.ImportFrom))
        natives = (one for one in others if one not in self.wanted and dotted(one.module) == module)
        return any((dotted(alias.name), local_name(alias)) == key for one in natives for alias in aliases_of(one))

    def _rewrite(self, statement: Import) -> None:
        wanted = {module: names for module, names in self.wanted[statement].items() if names}
        left = self.left[statement]
        written = aliases_of(statement)
        if not wanted and left == written != []:
            return
        if isinstance(statement, cst.ImportFrom) and not left and len(wanted) == 1:
            ((module, names),) = wanted.items()
            if set(names) == {(dotted(alias.name), local_name(alias)) for alias in written}:
                self.draft.edit(statement, lambda old: old.with_changes(module=path(module)))
                return
        build = self.draft.layout.from_import
        new: list[Import] = [
            build(module, [wanted[module][key] for key in sorted(wanted[module], key=_by_kind_then_name)])
            for module in (NATIVE, COMPAT)
            if module in wanted
        ]
        bare = [alias.with_changes(comma=cst.MaybeSentinel.DEFAULT) for alias in left]
        if bare and isinstance(statement, cst.ImportFrom):
            new.insert(0, build(dotted(statement.module), [Item(alias) for alias in bare]))
        elif bare:
            new.insert(0, cst.Import(bare))
        self.draft.edit(statement, lambda _: new)


def is_shared_name(draft: Draft, binding: Binding) -> bool:
    """Tell whether code that we cannot rewrite may use this import: another file, `__all__` or a notebook's magic."""
    if binding.local in draft.refs.pinned:
        return True
    if draft.tree.enclosing(binding.statement, cst.FunctionDef):
        return False
    if binding.local in draft.around.taken:
        return True
    alias = binding.alias
    is_offered = alias is not None and alias.asname is not None and dotted(alias.name) == binding.local
    return is_offered or (draft.around.shares_all and not binding.is_module)


def _is_import(line: cst.CSTNode) -> bool:
    return isinstance(line, cst.SimpleStatementLine) and all(isinstance(one, Import) for one in line.body)


def _by_kind_then_name(key: tuple[str, str]) -> tuple[bool, bool, str]:
    """Sort constants first, then classes, then functions, as isort does."""
    return not key[0].isupper(), key[0][0].islower(), key[0].lower()
