"""AutoGen's classic style stays on compat: a native agent keeps no history, and runs no code blocks."""

from __future__ import annotations

import re
from collections.abc import Iterator

import libcst as cst

from compat.migrate import catalog
from compat.migrate.draft import Draft, Kept
from compat.migrate.survey import line_at
from compat.migrate.tree import dotted, last_word

_STARTS = re.compile(r"\b(?:a_)?initiate_chats?(?=\()|\bGroupChatManager(?=[()])")
_ASKS_FOR_CODE = re.compile(r"""\bcode_execution_config["']?\]?\s*[=:]\s*+(?!False\b)""")
_STAY = "Agents stay on compat"
_RUNS_CODE = f"{_STAY}: a native agent runs no code blocks. To leave it, give their writer functions=[Sandbox()]."
_RUNS_CODE_BY_DEFAULT = f"{_STAY}: UserProxyAgent runs code blocks, unless code_execution_config=False."


def needs_in_text(code: str) -> Iterator[tuple[int, str]]:
    """Yield the first line that starts a classic chat and the first that runs code. Both need compat's agents."""
    if start := _STARTS.search(code):
        advice = f"{_STAY} for {start[0]}. To leave it, use ask, or a pattern with initiate_group_chat."
        yield line_at(code, start.start()), advice
    if option := _ASKS_FOR_CODE.search(code):
        yield line_at(code, option.start()), _RUNS_CODE


def keep_classic_agents(draft: Draft, old_methods: frozenset[str]) -> None:
    for reference in draft.refs.named(*catalog.CLASSIC_AGENTS):
        draft.keep(Kept.AGENTS, reference.node, f"{_STAY} for {reference.name}, which has no native form.")
    for reference in draft.refs.named(*catalog.AGENT_CLASSES):
        owner = draft.tree.parents[draft.tree.parents[reference.node]]
        subclass = owner if isinstance(owner, cst.ClassDef) else None
        for method in _methods_of(draft, subclass):
            if method.name.value in old_methods:
                draft.keep(Kept.AGENTS, method, f"{_STAY}: a native chat never calls {method.name.value}.")
        if reference.name == "UserProxyAgent" and _has_default_code_execution(draft, reference.node, subclass):
            draft.keep(Kept.AGENTS, reference.node, _RUNS_CODE_BY_DEFAULT)


def _methods_of(draft: Draft, subclass: cst.ClassDef | None) -> list[cst.FunctionDef]:
    return [one for one in draft.tree.all(cst.FunctionDef) if subclass and subclass in draft.tree.ancestors(one)]


def _has_default_code_execution(draft: Draft, node: cst.CSTNode, subclass: cst.ClassDef | None) -> bool:
    tree = draft.tree
    if subclass:
        calls = [one for one in tree.all(cst.Call) if last_word(one) == "__init__" and subclass in tree.ancestors(one)]
    elif call := tree.call_of(node):
        calls = [call]
    else:
        return False
    return not any(dotted(given.keyword) == "code_execution_config" for call in calls for given in call.args)
