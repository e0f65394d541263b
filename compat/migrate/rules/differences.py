"""For `--check`: the places where a file uses something that compat lacks, ignores or does in another way."""

from __future__ import annotations

import re

import libcst as cst

from compat.ag2 import missing
from compat.ag2.group import IDLE_OPTIONS
from compat.migrate import catalog
from compat.migrate.draft import Draft
from compat.migrate.rules.kinds import text_of
from compat.migrate.tree import dotted, last_word

_CONFINED = "Code blocks run in a container where Docker or podman answers, and else in the sandbox, with no network."
_UNCONFINED = "Code blocks run on this machine, unconfined, with one warning."
_ON_DISK = "The cache is kept on disk instead."
_KEYS_ONLY = "Iterating a ContextVariables gives keys. For pairs, use .items()."
_TRUTH = "${name} == True holds only for True, and not for a list or a text. For those, write ${name}."
_MISTRAL = "This model gets the system message as one, and not as the user's."
_COMPARES_WITH_TRUTH = re.compile(r"\}\s*[=!]=\s*(True|False)\b")
_BY_NAME = {
    "DockerCommandLineCodeExecutor": _CONFINED,
    "LocalCommandLineCodeExecutor": _UNCONFINED,
    "RetrieveUserProxyAgent": "Only local text files are read. They are searched in memory, with our own embedder.",
    "get_max_token_limit": "The figure is from LiteLLM's table of models.",
    "runtime_logging": "Only the tables chat_completions, events and function_calls are written.",
}
_BY_CALL = {"Cache.redis": _ON_DISK, "Cache.cosmos_db": _ON_DISK}
_REFUSED_KEYWORDS = ("eligibility_policies", "container_create_kwargs")
_REFUSED_KEYS = ("http_client",)
_REFUSED_ATTRIBUTES = ("function_schema", "realtime_tool_schema")
_REFUSED_EXECUTORS = ("ipython-embedded", "yepcode", "remyx", "daytona")
_REFUSED_INSIDE = (
    *("register_reply", "register_hook", "register_nested_chats", "register_function"),
    *("register_for_llm", "register_for_execution", "update_tool_signature", "update_function_signature"),
)
_TAKE_CALLBACKS = {*_REFUSED_INSIDE, "GroupChat", "ConversableAgent", "AssistantAgent", "UserProxyAgent", "SwarmAgent"}
_MEMBERS = {name: (owner, advice) for owner, table in missing.MEMBERS.items() for name, advice in table.items()}


def note_differences(draft: Draft) -> None:
    for name, difference in _BY_NAME.items():
        for reference in draft.refs.named(name)[:1]:
            _differs(draft, reference.node, difference)
    for node in draft.tree.all(cst.Attribute):
        _check_attribute(draft, node)
    for call in draft.tree.all(cst.Call):
        _check_call(draft, call)
    for item in draft.tree.all(cst.DictElement):
        _check_item(draft, item)
    loops: list[cst.For | cst.CompFor] = [*draft.tree.all(cst.For), *draft.tree.all(cst.CompFor)]
    for loop in loops:
        if isinstance(loop.target, cst.Tuple) and _is_context(draft, loop.iter):
            _differs(draft, loop.iter, _KEYS_ONLY)
    truth_tests = [one for one in draft.tree.all(cst.SimpleString) if _COMPARES_WITH_TRUTH.search(one.value)]
    if truth_tests and draft.refs.named("ContextExpression"):
        _differs(draft, min(truth_tests, key=draft.tree.line), _TRUTH)
    for function in draft.tree.all(cst.FunctionDef):
        if function.name.value in missing.UNCALLED and draft.tree.enclosing(function, cst.ClassDef):
            _differs(draft, function, f"Nothing calls an override of {function.name.value}.")


def _check_attribute(draft: Draft, node: cst.Attribute) -> None:
    name = node.attr.value
    if name in _MEMBERS and "_" in name:  # a plain word, such as `get`, may be any object's
        owner, advice = _MEMBERS[name]
        _lacks(draft, node, f"{owner}.{name}", advice)
    elif name in missing.UNCALLED - missing.SERVED or name in _REFUSED_ATTRIBUTES:
        _lacks(draft, node, name)
    elif name.startswith("model_validate") and draft.refs.name_of(node.value) == "LLMConfig":
        _lacks(draft, node, f"LLMConfig.{name}", "Use LLMConfig(...) or LLMConfig.from_json.")
    elif difference := _BY_CALL.get(f"{draft.refs.name_of(node.value)}.{name}"):
        _differs(draft, node, difference)


def _check_call(draft: Draft, call: cst.Call) -> None:
    called = draft.refs.called(call)
    if called == "ChatResult":
        _lacks(draft, call, "Making a ChatResult from its fields")
    method = last_word(call)
    for given in call.args:
        keyword = dotted(given.keyword)
        if keyword in _REFUSED_KEYWORDS:
            _lacks(draft, given, keyword)
        elif keyword == _refused_keyword_of(draft, call):
            _lacks(draft, given, f"{method}({keyword}=)")
        elif called == "LLMConfig":
            _check_setting(draft, given, keyword, given.value)
        elif called == "GroupChat" and keyword in IDLE_OPTIONS:
            _differs(draft, given, f"{keyword} has no effect.")
        elif keyword == "code_execution_config" and isinstance(given.value, cst.Dict):
            keys = {text_of(item.key) for item in given.value.elements if isinstance(item, cst.DictElement)}
            if not keys & {"use_docker", "executor"}:
                _differs(draft, given, _CONFINED)
    if method in (*_REFUSED_INSIDE, "update_system_message") and _is_inside_chat(draft, call):
        is_update = method == "update_system_message"
        outcome = "holds for that chat alone" if is_update else "raises for an agent of that chat"
        _differs(draft, call, f"Inside a chat, {method} {outcome}.")


def _check_item(draft: Draft, item: cst.DictElement) -> None:
    key = text_of(item.key)
    _check_setting(draft, item, key, item.value)
    if key == "executor" and text_of(item.value) in _REFUSED_EXECUTORS:
        _lacks(draft, item, f"The executor {text_of(item.value)}")
    elif key == "use_docker":
        _differs(draft, item, _UNCONFINED if dotted(item.value) == "False" else _CONFINED)


def _check_setting(draft: Draft, node: cst.CSTNode, key: str | None, value: cst.BaseExpression) -> None:
    if key in _REFUSED_KEYS:
        _lacks(draft, node, f"{key} in llm_config")
    elif key == "model" and "mistral" in (text_of(value) or ""):
        _differs(draft, node, _MISTRAL)


def _refused_keyword_of(draft: Draft, call: cst.Call) -> str | None:
    if not isinstance(call.func, cst.Attribute):
        return None
    method = call.func.attr.value
    owner = _made_by(draft, call.func.value)
    if method == "create" and owner == "OpenAIWrapper":
        return "context"
    if method == "model_dump_json" and (owner == "LLMConfig" or last_word(call.func.value) == "llm_config"):
        return "exclude_none"
    return "iostream" if method.removeprefix("a_") == "check_termination_and_human_reply" else None


def _is_context(draft: Draft, node: cst.BaseExpression) -> bool:
    return _made_by(draft, node) == "ContextVariables" or last_word(node) == "context_variables"


def _made_by(draft: Draft, node: cst.BaseExpression) -> str:
    """Return the old class of which this is an instance, or "" if the file does not show that."""
    values = draft.tree.values(node) if isinstance(node, cst.Name) else [node]
    classes = {draft.refs.called(value) for value in values}
    return classes.pop() if len(classes) == 1 else ""


def _is_inside_chat(draft: Draft, node: cst.CSTNode) -> bool:
    """Tell whether a node is in a function that is registered as a tool, a hook, a reply function or a selector."""
    tree = draft.tree
    function = tree.enclosing(node, cst.FunctionDef)
    if function is None:
        return False
    takers = [tree.call_given(use) for use in tree.reads(function.name.value, function)]
    uses = [*(one.decorator for one in function.decorators), *filter(None, takers)]
    return any(last_word(use) in _TAKE_CALLBACKS for use in uses)


def _differs(draft: Draft, node: cst.CSTNode, difference: str) -> None:
    draft.notes.append((node, f"differs: {difference}"))


def _lacks(draft: Draft, node: cst.CSTNode, what: str, advice: str = "") -> None:
    draft.notes.append((node, " ".join(filter(None, [f"{what} is missing.", advice, f"See {catalog.MISSING_LIST}."]))))
