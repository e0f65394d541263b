"""A whole conversation in a case file: what the user says at each turn, and what should come of it."""

from __future__ import annotations

from collections.abc import Mapping
from typing import Any

from groupchat.evals.cases import (
    NO_FUNCTION,
    Case,
    CaseError,
    ExpectedCall,
    Fields,
    GivenResult,
    kind_of,
    read_messages_of,
)

MAX_TURNS = 1000

_CONVERSATION_SPELLINGS = {
    "turns": ("turns",),
    "start": ("start", "start_agent", "starting_agent", "initial_agent"),
    "context": ("context", "context_variables"),
    "history": ("history",),
    "never": ("never",),
    "name": ("name", "id"),
}
_CALL_SPELLINGS = {
    "tool": ("tool", "function", "expected_tool", "expected_function"),
    "arguments": ("arguments", "expected_arguments", "args"),
    "argument": ("argument", "expected_argument"),
}
_RESULT_SPELLINGS = {
    "tool": _CALL_SPELLINGS["tool"],
    "arguments": _CALL_SPELLINGS["arguments"],
    **{name: (name,) for name in ("result", "failed", "context", "next")},
}
_TURN_SPELLINGS = {
    "user": ("user",),
    **_CALL_SPELLINGS,
    "tools": ("tools", "expected_tools"),
    "facts": ("facts", "fact", "expected_facts", "expected_fact"),
    "agent": ("agent", "expected_agent"),
    "never": ("never",),
    "result": ("result",),
    "results": ("results",),
    "approve": ("approve",),
}
# In the wrong place, these would be taken for notes, and nothing would come of them.
_ONLY_BESIDE_TURNS = {*_CONVERSATION_SPELLINGS["start"], *_CONVERSATION_SPELLINGS["context"], "history"}
_ONLY_IN_A_TURN = {one for known in _TURN_SPELLINGS.values() for one in known} - {"user", "never"}


def is_conversation(entry: object) -> bool:
    """Return whether an entry is a whole conversation: an object with turns, or a bare list of turns."""
    if isinstance(entry, Mapping):
        return "turns" in _keys(entry)
    return isinstance(entry, list | tuple) and bool(entry) and _is_turn(entry[0])


def read_conversation(entry: Any, position: str) -> list[Case]:
    """Parse a conversation into one case for each turn."""
    whole = Fields(entry if isinstance(entry, Mapping) else {"turns": entry}, _CONVERSATION_SPELLINGS, position)
    if isinstance(entry, Mapping) and (misplaced := _keys(entry) & _ONLY_IN_A_TURN):
        raise CaseError(f"{position} has {min(misplaced)!r} beside 'turns'. Move it into the turn that it is about.")
    turns = whole.get("turns")
    if not isinstance(turns, list | tuple) or not turns:
        raise CaseError(f"{position}: 'turns' must be a list with an object for each turn.")
    if len(turns) > MAX_TURNS:
        raise CaseError(f"{position} has more than {MAX_TURNS} turns. Split it.")
    cases = [_read_turn(turn, number, whole, f"{position}, turn {number}") for number, turn in enumerate(turns, 1)]
    if not any(case.expects_something for case in cases):
        raise CaseError(f"{position} expects nothing. Give a turn a 'tool', 'facts' or an 'agent'.")
    return cases


def _is_turn(entry: object) -> bool:
    """Return whether an entry is a turn.

    The key "user" alone does not show that, since a single case may have a note of that name.
    """
    if not isinstance(entry, Mapping):
        return False
    return "user" in _keys(entry) and _keys(entry).isdisjoint({"conversation", "messages", "text", "turns"})


def _keys(entry: Mapping[Any, Any]) -> set[str]:
    return {str(key).strip().casefold() for key in entry}


def _read_turn(entry: object, number: int, whole: Fields, position: str) -> Case:
    if not isinstance(entry, Mapping):
        raise CaseError(f"{position} must be an object with 'user', not {kind_of(entry)}.")
    if misplaced := _keys(entry) & _ONLY_BESIDE_TURNS:
        raise CaseError(
            f"{position} has {min(misplaced)!r}, which holds for a whole conversation. Put it beside 'turns'."
        )
    turn = Fields(entry, _TURN_SPELLINGS, position)
    said = turn.get("user")
    has_parts = isinstance(said, list) and said and all(isinstance(part, dict) for part in said)
    if not has_parts and (not isinstance(said, str) or not said.strip()):
        raise CaseError(f"{position}: 'user' must be what the user says, not {kind_of(said)}.")
    if not isinstance(turn.get("approve"), bool | None):
        raise CaseError(f"{position}: 'approve' must be true or false, not {kind_of(turn['approve'])}.")
    calls = _expected_calls(turn)
    function = None
    if "tool" in turn or "tools" in turn:
        function = calls[0].name if calls else NO_FUNCTION
    history = read_messages_of(whole["history"], position) if number == 1 and whole.get("history") else []
    return Case(
        conversation=[*history, {"role": "user", "content": said}],
        turn=number,
        function=function,
        calls=calls,
        facts=turn.texts("facts"),
        never=whole.texts("never") + turn.texts("never"),
        agent=turn.name("agent"),
        result=turn.get("result"),
        results=_given_results(turn),
        approve=turn.get("approve"),
        start=whole.name("start"),
        context=whole.object("context") or {},
        name=whole.label(),
        position=position,
    )


def _given_results(turn: Fields) -> list[GivenResult]:
    listed = turn.get("results") or []
    if not isinstance(listed, list | tuple) or not all(isinstance(one, Mapping) for one in listed):
        raise CaseError(f"{turn.position}: 'results' must be a list of objects with 'tool' and 'result'.")
    results = []
    for fields in (Fields(one, _RESULT_SPELLINGS, turn.position) for one in listed):
        if not (name := fields.name("tool")) or "result" not in fields:
            raise CaseError(f"{turn.position}: each of 'results' needs a 'tool' and a 'result'.")
        arguments, context = fields.object("arguments") or {}, fields.object("context") or {}
        failed = fields.get("failed") is True
        results.append(GivenResult(name, arguments, fields["result"], failed, context, fields.name("next")))
    return results


def _expected_calls(turn: Fields) -> list[ExpectedCall]:
    if "tool" in turn and "tools" in turn:
        raise CaseError(f"{turn.position} has both 'tool' and 'tools'. Keep one.")
    listed = turn.get("tools") or []
    if not isinstance(listed, list | tuple):
        raise CaseError(f"{turn.position}: 'tools' must be a list, not {kind_of(listed)}. For one, use 'tool'.")
    described = [turn]
    for one in listed:
        described.append(Fields(one if isinstance(one, Mapping) else {"tool": one}, _CALL_SPELLINGS, turn.position))
        if described[-1].name("tool") is None:
            raise CaseError(f"{turn.position}: each of 'tools' is a name, or an object with 'tool'.")
    calls = []
    for fields in described:
        name = fields.name("tool")
        arguments = fields.object("arguments") or {}
        if name is not None and name.casefold() != "none":
            calls.append(ExpectedCall(name, arguments, fields.get("argument")))
        elif arguments or fields.get("argument") is not None:
            raise CaseError(f"{turn.position} has arguments but names no 'tool' that would take them.")
    return calls
