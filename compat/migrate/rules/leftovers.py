"""Plain renames, old names inside strings, and a note for whatever stays without one."""

from __future__ import annotations

import re
from contextlib import suppress

import libcst as cst

from compat.migrate import catalog
from compat.migrate.draft import Draft, Kept, Unsafe
from compat.migrate.rules.kinds import text_of
from compat.migrate.tree import last_word

_NAME = re.compile(r"(?<![\w.])[A-Za-z_][\w.]*")
_LOADERS = {"patch", "import_module", "__import__", "setattr", "find_spec", "importorskip"}


def pin_listed_names(draft: Draft) -> None:
    """Keep the names in `__all__` as they are, since other modules may import them."""
    for name in draft.tree.names.get("__all__", ()):
        if line := draft.tree.enclosing(name, cst.SimpleStatementLine):
            draft.refs.pinned.update(_NAME.findall(draft.tree.code(line)))


def rewrite_strings(draft: Draft) -> None:
    tree = draft.tree
    for node in tree.all(cst.SimpleString):
        if "autogen." in node.value or node.value[1:-1] == "autogen":
            call = tree.call_given(node)
            if call and last_word(call) in _LOADERS:
                draft.notes.append((node, f"{node.value} names an old module in a string. Point it at groupchat."))
        if isinstance(tree.parents[node], cst.Annotation | cst.Index) and tree.enclosing(node, cst.Annotation):
            outer = tree.enclosing(node, cst.Subscript)
            is_value = outer is not None and last_word(outer.value) in ("Literal", "Annotated")
            if text_of(node) and not is_value:
                _rewrite_annotation(draft, node)


def _rewrite_annotation(draft: Draft, node: cst.SimpleString) -> None:
    bindings = {binding.local: binding for binding in draft.refs.bindings if binding.is_supported}

    def successor(found: re.Match[str]) -> str:
        binding = bindings.get(local := found[0].partition(".")[0])
        if binding is None:
            return found[0]
        name = found[0].rpartition(".")[2] if binding.is_module else binding.name
        new = catalog.RENAMED.get(name, "ConversableAgent" if name == "SwarmAgent" else name)
        if name == "SwarmResult" and not draft.is_kept(Kept.RESULTS):
            new = "ReplyResult"
        with suppress(Unsafe):
            if catalog.home(new) and (new != name or binding.is_module):
                return draft.need(new, node).value
        draft.refs.pinned.add(local)
        return found[0]

    text = node.prefix + _NAME.sub(successor, node.value[len(node.prefix) :])
    draft.edit(node, lambda old: old.with_changes(value=text))


def rewrite_other_names(draft: Draft) -> None:
    replaced = set(draft.replaced)
    noted: set[str] = set()
    for node, reference in draft.refs.at.items():
        name = reference.name
        if node in replaced:
            continue
        if name in catalog.RENAMED or reference.through_module:
            with draft.attempt(node, name):
                draft.rename(reference.node, catalog.RENAMED.get(name, name))
        is_excused = node in draft.explained or any(
            isinstance(outer, cst.Call) and outer.func in draft.explained for outer in draft.tree.ancestors(node)
        )
        if name in catalog.ADVICE and not is_excused and (name in catalog.SWARM_NAMES or name not in noted):
            noted.add(name)
            draft.notes.append((node, f"{name} stays on compat. {catalog.ADVICE[name]}"))
