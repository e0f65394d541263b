"""The stored format's version, and the steps from each earlier one. They work on JSON data, and never change."""

from __future__ import annotations

from collections.abc import Callable
from typing import Any, TypeAlias

from groupchat.errors import StoreError

FORMAT_VERSION = 3
Data: TypeAlias = dict[str, Any]


def upgrade_state(state: Data) -> Data:
    """Return a stored state in the current format. The argument is not changed."""
    version = state.get("version", 1)
    if type(version) is not int or version < 1:
        return state  # validation says what is wrong with it
    if version > FORMAT_VERSION:
        raise StoreError(
            f"This chat has format {version}, and this release reads up to {FORMAT_VERSION}. "
            "Upgrade groupchat to open it."
        )
    if version == FORMAT_VERSION or "conversation" not in state:
        return state
    try:
        return {**state, "version": FORMAT_VERSION, "conversation": _conversation(state["conversation"], version)}
    except (LookupError, TypeError, AttributeError) as error:
        raise ValueError(f"it does not fit format {version}: {error!r}") from None


def upgrade_cursor(conversation: Data, version: int) -> Data:
    cursor: Data = conversation.get("cursor", {})
    for step in _CURSOR_STEPS[version - 1 :]:
        cursor = step(cursor, conversation.get("messages", []))
    return cursor


def _conversation(conversation: Data, version: int) -> Data:
    children = [_conversation(child, version) for child in conversation.get("children", ())]
    return {**conversation, "cursor": upgrade_cursor(conversation, version), "children": children}


# Format 1 had one flat cursor, whose `index` meant something else in each phase.

_KEPT_FROM_1 = (
    *("rounds", "max_rounds", "speaker", "last_speaker", "last_agent", "turn_start", "visited", "routed_message"),
    *("pending", "answers", "stop_reason", "stop_detail", "summary"),
)
_BY_AGENT_IN_1 = {
    "turns": "turns",
    "auto_replies": "auto_replies",
    "system_messages": "system_message",
    "cuts": "cut",
    "screened": "screened",
    "withheld": "withheld",
    "memories": "memory",
    "remembered": "remembered",
}
_TYPED_IN_1 = -1  # in `auto_replies`, while a person's message was on its way into the log
_SUPERSEDED_IN_1 = "Not followed: a later call in the same reply chose the next speaker."


def _cursor_from_1(old: Data, messages: list[Data]) -> Data:
    cursor = {name: old[name] for name in _KEPT_FROM_1 if name in old}
    cursor["phase"] = _phase_from_1(old.get("phase", "open"), old.get("index", 0), old, messages)
    cursor["checks"] = _checks_from_1(old)
    cursor["inbox"] = [] if old.get("follow_up") is None else [{"content": old["follow_up"]}]
    agents: dict[str, Data] = {}
    for old_name, name in _BY_AGENT_IN_1.items():
        for agent, value in old.get(old_name, {}).items():
            agents.setdefault(agent, {})[name] = 0 if value == _TYPED_IN_1 else value
    cursor["agents"] = agents
    return cursor


def _checks_from_1(old: Data) -> list[Data]:
    """Upgrade the checks of format 1, which kept the names of the offered handoffs in a separate list."""
    offered = iter(old.get("offered", ()))
    return [
        {**check, "tool": next(offered, None)} if check["kind"] == "handoff" and check.get("available", True) else check
        for check in old.get("checks", ())
    ]


def _phase_from_1(name: str, index: int, old: Data, messages: list[Data]) -> Data:
    """Convert the flat cursor of format 1 to the phase that it stood for."""
    route = old.get("route")
    typed = old.get("auto_replies", {}).get(old.get("speaker")) == _TYPED_IN_1
    draft = {"message": old.get("draft"), "typed": typed, "then": route}
    if name in ("summary", "done"):
        resume = old.get("resume_phase")
        return {"name": name, "resume": resume and _phase_from_1(resume, 0, old, messages)}
    if name == "tools":
        return _tools_from_1(old, messages[-1]["tool_calls"])
    model = {
        "corrections": old.get("corrections", []),
        "has_summarized": index == -1,
        "overflows": int(index > 0),
        "must_shrink": index == 1,
        "has_shrunk": index == 2,
    }
    phases: dict[str, Data] = {
        "open": {"first": route, "is_announced": bool(index)},
        "update": {"hooks_run": index},
        "screen": {"guardrails_passed": index},
        "turn": {"name": "conditions"},
        "reply": {"passed": [f"function {number}" for number in range(index)]},
        "model": {"name": "reply", "writer": "model", "progress": model},
        "edit": {"draft": draft, "hooks_run": index},
        "review": {"draft": draft, "guardrails_passed": index},
        "send": {"draft": draft},
        "route": {"name": "decide"},
        "follow": {"route": route, "failed_picks": index},
        "nested": {"route": route, "first_child": old.get("child"), "summaries": old.get("summaries", [])},
        "panel": {"first_child": old.get("child")},
    }
    return {"name": name, **phases[name]}


def _tools_from_1(old: Data, calls: list[Data]) -> Data:
    outcomes = [{"result": result} for result in old.get("results", ())]
    if outcomes and old.get("route"):
        handoffs = [
            outcome
            for call, outcome in zip(calls, outcomes, strict=False)
            if call.get("handoff") and outcome["result"]["content"] != _SUPERSEDED_IN_1
        ]
        (handoffs or outcomes)[-1]["route"] = old["route"]
    children = {} if old.get("child") is None else {calls[len(outcomes)]["id"]: old["child"]}
    return {"name": "tools", "outcomes": outcomes, "children": children}


# Format 2 did not record that a call had started, nor which call a question was about. It kept only the latest output.


def _cursor_from_2(old: Data, messages: list[Data]) -> Data:
    if (output := old.get("output")) and (name := messages[output.get("at", 0)].get("name")):
        agents = old.get("agents", {})
        old = {**old, "agents": {**agents, name: {**agents.get(name, {}), "output": output}}}
    phase = old.get("phase", {})
    if phase.get("name") != "tools":
        return old
    call_ids = [call["id"] for call in messages[-1]["tool_calls"]]

    def call_id_in(question_id: str) -> str | None:
        return next((one for one in call_ids if question_id == one or question_id.endswith(f"/{one}")), None)

    pending = [{**question, "call_id": call_id_in(question["id"])} for question in old.get("pending", ())]
    settled = {outcome["result"]["call_id"] for outcome in phase.get("outcomes", ())}
    approved = [call_id_in(key) for key, answer in old.get("answers", {}).items() if answer.get("approved")]
    was_asked = bool(pending or old.get("answers"))
    # No call ran while a question was open. Otherwise any approved call without a result may have been in flight.
    calls = {
        call_id: {"state": "approved" if pending or call_id in phase.get("children", ()) else "started"}
        for call_id in approved
        if call_id and call_id not in settled
    }
    calls |= {question["call_id"]: {"shown": question.get("arguments")} for question in pending if question["call_id"]}
    return {**old, "pending": pending, "phase": {**phase, "calls": calls, "was_asked_about": was_asked}}


_CURSOR_STEPS: list[Callable[[Data, list[Data]], Data]] = [_cursor_from_1, _cursor_from_2]
