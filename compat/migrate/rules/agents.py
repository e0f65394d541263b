"""Agents come from `groupchat`, unless the program asks of them what only compat's can do."""

from __future__ import annotations

import inspect
import re
from collections.abc import Iterator
from functools import cache

import libcst as cst

import groupchat
from compat.ag2 import agents as old_agents
from compat.ag2 import missing
from compat.ag2.options import IDLE_MODEL_KEYS
from compat.migrate import catalog
from compat.migrate.draft import Draft, Kept
from compat.migrate.layout import argument, attribute
from compat.migrate.rules import classic
from compat.migrate.rules.kinds import Kind, kind_of
from compat.migrate.survey import line_at
from compat.migrate.tree import dotted, is_none, last_word

_CONTEXT_METHODS = {"get_context": "get", "set_context": "set", "update_context": "update", "pop_context": "pop"}
_CALLBACK_TAKERS = {"OnCondition", "OnContextCondition", "UpdateSystemMessage", *catalog.SWARM_NAMES, *catalog.RENAMED}
_NOT_AGENTS = ("multiprocessing", "mp", "decimal", "click")
_IDLE_KEY = re.compile(
    rf"""["']({"|".join(IDLE_MODEL_KEYS)})["']\s*[:\]]|LLMConfig\([^()]*?\b({"|".join(IDLE_MODEL_KEYS)})="""
)
_READS_TOOLS = re.compile(r"""\.llm_config(?:\[["']tools["']\]|\.tools\b)""")
_CONFIG_EDIT = re.compile(r"\.llm_config(?:\[[^\n]*\][ \t]*=(?!=)|\.(?:update|pop|setdefault)\()")
_STAY = "Agents stay on compat"


@cache
def old_attributes() -> frozenset[str]:
    """Return the attributes that compat's agents have and native agents lack."""
    extra = set(dir(old_agents.ConversableAgent)) - set(dir(groupchat.ConversableAgent))
    return frozenset(name for name in extra - missing.MEMBERS["ConversableAgent"].keys() if not name.startswith("__"))


def needs_in_text(code: str, *, is_parsed: bool) -> Iterator[tuple[int, str]]:
    """Yield the lines that need compat's agents. In a parsed file, attributes are left to `rewrite_agents`."""
    yield from classic.needs_in_text(code)
    if "config" in code.lower():
        for found in _IDLE_KEY.finditer(code):
            yield (
                line_at(code, found.start()),
                f"{_STAY}: {found[1] or found[2]} has no effect in llm_config. Remove it.",
            )
        for found in _READS_TOOLS.finditer(code):
            yield line_at(code, found.start()), f"{_STAY}: a native agent lists its tools in .tools alone."
        for found in _CONFIG_EDIT.finditer(code):
            yield line_at(code, found.start()), f"{_STAY}: llm_config is edited in place. Assign a new one instead."
    for found in () if is_parsed else re.finditer(rf"(\w*)\.({'|'.join(old_attributes())})\b", code):
        if found[1] not in _NOT_AGENTS and (_is_distinct(found[2]) or found[1].lower().endswith("agent")):
            yield line_at(code, found.start()), _advice_on(found[2])


def _is_distinct(name: str) -> bool:
    """Tell whether an attribute's name alone shows that its owner is an agent.

    A single word, like `client`, does not.
    """
    return "_" in name.strip("_")


def _advice_on(name: str) -> str:
    if name in _CONTEXT_METHODS or name == "_context_variables":
        method = f".{_CONTEXT_METHODS[name]}" if name in _CONTEXT_METHODS else ""
        return f"{_STAY} for {name}. If this is an agent, use .context_variables{method} instead."
    return f"{_STAY} for {name}. {catalog.ADVICE.get(name, 'MIGRATION.md has its native form.')}"


def rewrite_agents(draft: Draft) -> None:
    for node in draft.tree.all(cst.Attribute):
        name = node.attr.value
        if name in old_attributes() and name != "register_hand_off" and node not in draft.refs.at:
            _rewrite_attribute(draft, node)
    for reference in draft.refs.named(*catalog.AGENT_CLASSES):
        _check_construction(draft, reference.node, reference.name)


def choose_agent_classes(draft: Draft) -> None:
    """Choose between native agent classes and compat's. Run this after every rule that may find a need for compat's."""
    names = {*catalog.AGENT_CLASSES, "LLMConfig"}
    if not names & ({one.name for one in draft.refs.bindings} | {one.name for one in draft.refs.at.values()}):
        return
    if draft.is_kept(Kept.AGENTS):
        draft.old_forms |= names
    for reference in draft.refs.named("SwarmAgent"):
        if "SwarmAgent" in draft.old_forms:
            draft.explained.add(reference.node)
            continue
        with draft.attempt(reference.node, reference.name):
            draft.rename(reference.node, "ConversableAgent")
            call = draft.tree.call_of(reference.node)
            if call and not any(dotted(given.keyword) == "human_input_mode" for given in call.args):
                draft.edit(call, _never_asking)


def _never_asking(call: cst.Call) -> cst.Call:
    """Add `human_input_mode="NEVER"` to a call, which is the default of SwarmAgent but not of ConversableAgent."""
    *others, last = call.args
    space = others[-1].comma.whitespace_after if others and isinstance(others[-1].comma, cst.Comma) else None
    if isinstance(call.whitespace_before_args, cst.ParenthesizedWhitespace) and not others:
        space = call.whitespace_before_args
    if isinstance(space, cst.ParenthesizedWhitespace):
        space = cst.ParenthesizedWhitespace(indent=space.indent, last_line=space.last_line)
    mode = argument(cst.SimpleString('"NEVER"'), "human_input_mode")
    mode = mode.with_changes(comma=cst.Comma(whitespace_after=space or cst.SimpleWhitespace(" ")))
    if last.keyword:
        return call.with_changes(args=[*others, mode, last])
    mode = mode.with_changes(comma=last.comma, whitespace_after_arg=last.whitespace_after_arg)
    return call.with_changes(args=[*others, argument(last.value), mode])


def _check_construction(draft: Draft, node: cst.CSTNode, name: str) -> None:
    tree = draft.tree
    calls = [call] if (call := tree.call_of(node)) else []
    owner = tree.parents[tree.parents[node]]
    if isinstance(owner, cst.ClassDef):
        calls = [call for call in tree.all(cst.Call) if last_word(call) == "__init__" and owner in tree.ancestors(call)]
    problems: list[tuple[cst.CSTNode, str]] = [
        (given, problem) for call in calls for given in call.args if (problem := _problem_with(given))
    ]
    is_hidden = isinstance(owner, cst.ClassDef) or any(not call.args or _is_opaque(call) for call in calls)
    if name == "SwarmAgent" and is_hidden and not problems:
        problems.append((node, 'its human_input_mode is not plain to see. Use ConversableAgent, with "NEVER"'))
    for given, problem in problems:
        draft.old_forms.add(name)
        draft.notes.append((given, f"{name} stays on compat: {problem}."))


def _is_opaque(call: cst.Call) -> bool:
    return any(given.star for given in call.args) or sum(not given.keyword for given in call.args) > 2


def _problem_with(given: cst.Arg) -> str | None:
    keyword = dotted(given.keyword)
    if keyword and keyword not in inspect.signature(groupchat.ConversableAgent).parameters:
        return f"a native agent has no {keyword}. Remove it"
    if keyword == "chat_messages" and not is_none(given.value):
        return "a native agent holds no history. Pass it as the chat's messages"
    return None


def _rewrite_attribute(draft: Draft, node: cst.Attribute) -> None:
    name = node.attr.value
    call = draft.tree.call_of(node)
    if _is_something_else(draft, node):
        return
    if not _is_agent(draft, node.value):
        if _is_distinct(name):
            draft.keep(Kept.AGENTS, node, _advice_on(name))
    elif name == "_context_variables":
        draft.edit(node, lambda old: old.with_changes(attr=cst.Name("context_variables")))
        if not isinstance(
            draft.tree.parents[node], cst.Attribute | cst.Subscript | cst.AssignTarget | cst.ComparisonTarget
        ):
            draft.edit(node, lambda old: attribute(old, "data"))
    elif name in _CONTEXT_METHODS and call and name not in draft.survey.functions and _suits_mapping(name, call):
        method = cst.Name(_CONTEXT_METHODS[name])
        draft.edit(node, lambda old: old.with_changes(value=attribute(old.value, "context_variables"), attr=method))
        if name == "pop_context" and len(call.args) == 1:
            draft.edit(call, lambda old: old.with_changes(args=[*old.args, argument(cst.Name("None"))]))
    else:
        draft.keep(Kept.AGENTS, node, _advice_on(name))


def _suits_mapping(name: str, call: cst.Call) -> bool:
    return name in ("get_context", "set_context") or not any(given.keyword or given.star for given in call.args)


def _is_something_else(draft: Draft, node: cst.Attribute) -> bool:
    if dotted(node.value) in _NOT_AGENTS:
        return True
    # A class that sets an attribute on itself, such as `self.client`, is not asking compat for it.
    return dotted(node.value) == "self" and (not _is_distinct(node.attr.value) or not _in_derived_class(draft, node))


def _in_derived_class(draft: Draft, node: cst.CSTNode) -> bool:
    owner = draft.tree.enclosing(node, cst.ClassDef)
    return owner is not None and bool(owner.bases)


def _is_agent(draft: Draft, node: cst.BaseExpression) -> bool:
    tree = draft.tree
    if dotted(node) == "self":
        owner = tree.enclosing(node, cst.ClassDef)
        return owner is not None and any(
            draft.refs.name_of(base.value) in catalog.AGENT_CLASSES for base in owner.bases
        )
    if kind_of(draft, node) in (Kind.AGENT, Kind.LIKELY_AGENT):
        return True
    bindings = tree.bindings(node) if isinstance(node, cst.Name) else []
    return bool(bindings) and all(_is_given_an_agent(draft, binding) for binding in bindings)


def _is_given_an_agent(draft: Draft, binding: cst.CSTNode) -> bool:
    """Tell whether a variable is a callback's first parameter or the last item of a chat's result, both agents."""
    tree = draft.tree
    group = tree.parents[binding]
    if isinstance(group, cst.Parameters) and group.params[:1] and group.params[0] is binding:
        function = tree.parents[group]
        uses = tree.reads(function.name.value, function) if isinstance(function, cst.FunctionDef) else [function]
        return any(draft.refs.called(tree.call_given(use)) in _CALLBACK_TAKERS for use in uses)
    statement = tree.enclosing(binding, cst.Assign)
    result = tree.parents.get(group)
    is_last = isinstance(result, cst.Tuple) and result.elements[-1] is group
    return is_last and statement is not None and last_word(statement.value) in catalog.STARTS
