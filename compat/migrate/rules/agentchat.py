"""Points the imports of Microsoft's AutoGen at `compat.agentchat`, and notes what that lacks."""

from __future__ import annotations

import libcst as cst

from compat import agentchat_names
from compat.agentchat_names import HOME
from compat.migrate import catalog
from compat.migrate.draft import Draft
from compat.migrate.layout import Item, path
from compat.migrate.references import Import, aliases_of, local_name, root_of
from compat.migrate.tree import dotted, last_word

_TEAMS = ("RoundRobinGroupChat", "SelectorGroupChat", "Swarm")


def move_imports(draft: Draft) -> None:
    roots = set(agentchat_names.ROOTS) - set(draft.around.own_modules)
    is_used = False
    for statement in draft.refs.statements:
        if isinstance(statement, cst.ImportFrom) and root_of(statement) in roots:
            is_used = True
            _move_names(draft, statement)
        elif isinstance(statement, cst.ImportFrom):
            is_used |= dotted(statement.module) == HOME
        elif old := [alias for alias in statement.names if root_of(statement, alias) in roots]:
            is_used = True
            _move_modules(draft, statement, old)
    if is_used and draft.around.checks:
        _note_missing_members(draft)


def _move_names(draft: Draft, statement: cst.ImportFrom) -> None:
    module = dotted(statement.module)
    aliases = aliases_of(statement)
    if not aliases and not agentchat_names.is_module(module):
        draft.notes.append((statement, catalog.unsupported_message(module)))
        return
    ours = [alias for alias in aliases if agentchat_names.has_name(module, dotted(alias.name))]
    if ours == aliases:
        draft.edit(statement, lambda old: old.with_changes(module=path(HOME)))
        return
    new: list[Import] = []
    left = []
    for alias in (one for one in aliases if one not in ours):
        name = f"{module}.{dotted(alias.name)}"
        if not agentchat_names.is_module(name):
            draft.notes.append((alias, catalog.unsupported_message(name)))
            left.append(alias)
        elif _uses_only_ours(draft, name, local_name(alias)):
            new.append(_import_as(local_name(alias)))
        else:
            left.append(alias)
    if ours or new:
        for source, names in ((HOME, ours), (module, left)):
            items = [Item(alias.with_changes(comma=cst.MaybeSentinel.DEFAULT)) for alias in names]
            new += [draft.layout.from_import(source, items)] if items else []
        draft.edit(statement, lambda _: new)


def _move_modules(draft: Draft, statement: cst.Import, old: list[cst.ImportAlias]) -> None:
    new: list[Import] = []
    for alias in statement.names:
        module = dotted(alias.name) if alias.asname else local_name(alias)
        if alias in old and _uses_only_ours(draft, module, local_name(alias)):
            new.append(_import_as(local_name(alias)))
        else:
            new.append(cst.Import([alias.with_changes(comma=cst.MaybeSentinel.DEFAULT)]))
    if any(isinstance(one, cst.ImportFrom) for one in new):
        draft.edit(statement, lambda _: new)


def _import_as(local: str) -> cst.ImportFrom:
    return cst.ImportFrom(path("compat"), [cst.ImportAlias(cst.Name("agentchat"), cst.AsName(cst.Name(local)))])


def _uses_only_ours(draft: Draft, module: str, local: str) -> bool:
    """Tell whether we have all that the file takes from a module. If so, shorten each use to `local.Name`."""
    uses = []
    for use in draft.tree.names.get(local, ()):
        node: cst.CSTNode = use
        name = module
        if draft.tree.enclosing(use, cst.Import) or draft.tree.enclosing(use, cst.ImportFrom):
            continue
        while agentchat_names.is_module(name) and isinstance(parent := draft.tree.parents[node], cst.Attribute):
            node, name = parent, f"{name}.{parent.attr.value}"
        uses.append((node, name))
    missing = [(node, name) for node, name in uses if not agentchat_names.has_name(*name.rpartition(".")[::2])]
    draft.notes += [(node, catalog.unsupported_message(name)) for node, name in missing]
    for node, _ in () if missing else uses:
        draft.edit(node, lambda old: old.with_changes(value=cst.Name(local)))
    return not missing


def _note_missing_members(draft: Draft) -> None:
    for call in draft.tree.all(cst.Call):
        if last_word(call) in _TEAMS and any(dotted(given.keyword) == "runtime" for given in call.args):
            draft.notes.append((call, f"runtime= of a team is missing here: see {catalog.MISSING_LIST}."))
