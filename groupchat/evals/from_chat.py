"""Turns a stored chat into a case for `evaluate`, which expects what happened until the user corrects it."""

from __future__ import annotations

import json
from bisect import bisect_right
from collections.abc import Iterator
from contextlib import suppress
from typing import Any

from groupchat._util.frozen import thawed
from groupchat.context.codec import encode_context
from groupchat.evals.cases import CaseError
from groupchat.messages.message import Message, ToolCall, is_late, without_handoffs
from groupchat.state.chat import ChatState, Conversation, Path
from groupchat.stores.base import JournalEntry
from groupchat.stores.entries import Data, state_from
from groupchat.stores.playback import recordings_in


def case_of_chat(chat_id: str, entries: list[JournalEntry]) -> Data:
    """Return a chat as a whole conversation, with its first context and the results that its tools gave."""
    first, state = state_from(chat_id, entries[:1]), state_from(chat_id, entries)
    main = state.conversation
    starts = _starts_of_turns(main)
    if not starts:
        raise CaseError(f"No user speaks in the chat {chat_id!r}, so it has no turn to test.")
    turns = [_turn(main, start, end) for start, end in zip(starts, [*starts[1:], len(main.messages)], strict=True)]
    runs = {
        (path, record["outcome"]["result"]["call_id"]): record
        for recording in recordings_in(chat_id, entries)
        for path, records in recording.effects.items()
        for record in records
        if record["asked"]["kind"] == "tool" and "outcome" in record
    }
    deferred: list[Data] = []  # the given results that so far only say that the work is under way
    for at, path, conversation, call in _calls_in(state):
        if is_late(call.id):  # an evaluation cannot wait, so the call that deferred gets this result at once
            if given := next((one for one in deferred if _describe(call).items() <= one.items()), None):
                given.pop("failed", None)
                given |= _late_result(chat_id, entries, main, at)
                deferred = [one for one in deferred if one is not given or one.get("failed")]  # failed: it timed out
            continue
        record = runs.get((path, call.id))
        turn = turns[max(bisect_right(starts, at) - 1, 0)]
        outcomes = [one.outcome for one in conversation.approvals if call.id in (one.call_id, one.id)]
        is_pending = any(question.call_id == call.id for question in conversation.cursor.pending)
        if record or outcomes or is_pending or (not path and _has_succeeded(main, at, call)):
            turn["tools"].append(_describe(call))
        if outcomes:
            turn["approve"] = turn.get("approve", True) and outcomes[-1] == "approved"
        if record:
            turn.setdefault("results", []).append(_describe(call) | _result_in(record))
            deferred += turn["results"][-1:] if record["outcome"].get("deferred") else []
    case: Data = {"name": chat_id, "context": encode_context(first.context), "turns": turns}
    if history := [message.to_dict() for message in without_handoffs(main.messages[: starts[0]])]:
        case["history"] = history
    if main.decisions and main.decisions[0].reason == "the caller chose the first speaker":
        case["start"] = main.decisions[0].chosen
    return case


def _starts_of_turns(main: Conversation) -> list[int]:
    """Return where the user spoke. In the opening only their last message counts, since nobody answered the others."""
    spoken = [at for at, message in enumerate(main.messages) if message.role == "user" and message.audience is None]
    in_opening = [at for at in spoken if at < main.opening][-1:]
    later = [
        at for at in spoken if at >= main.opening and (main.messages[at].text.strip() or main.messages[at].attachments)
    ]
    user = next((main.messages[at].name for at in in_opening + later), None)
    return in_opening + [at for at in later if main.messages[at].name == user]


def _turn(main: Conversation, start: int, end: int) -> Data:
    replies: list[Message] = [one for one in main.messages[start:end] if one.role == "assistant"]
    said = "\n".join(one.text for one in replies if one.text and not one.transit and not one.audience)
    agent = {"agent": replies[-1].name} if replies else {}
    return {"user": thawed(main.messages[start].content), "tools": [], **agent, "facts": [], "said": said}


def _calls_in(state: ChatState) -> Iterator[tuple[int, Path, Conversation, ToolCall]]:
    """Yield each call but the handoffs, with its place in the main log. A nested call has that of its chat."""
    main = state.conversation
    for path, conversation in main.walk():
        for at, message in enumerate(conversation.messages[conversation.opening :], conversation.opening):
            place = main.children[path[0]].at - 1 if path else at
            yield from ((place, path, conversation, call) for call in message.tool_calls if not call.handoff)


def _has_succeeded(main: Conversation, at: int, call: ToolCall) -> bool:
    results = [result for message in main.messages[at + 1 : at + 2] for result in message.results]
    return any(result.call_id == call.id and not result.failed for result in results)


def _describe(call: ToolCall) -> Data:
    arguments: Any = {}
    with suppress(ValueError):
        arguments = json.loads(call.arguments)
    return {"tool": call.name, "arguments": arguments}


def _late_result(chat_id: str, entries: list[JournalEntry], main: Conversation, at: int) -> Data:
    """Describe the late result whose call is at this place in the log, with its variables and its target."""
    (result,) = main.messages[at + 1].results
    found: Data = {"result": result.content} | ({"failed": True} if result.failed else {})
    if keys := {change.key for change in main.context_changes if change.at == at}:

        def state_after(steps: int) -> ChatState:
            return state_from(chat_id, entries[:steps])

        # The log has only a short form of each value, so they are read from the step that added the result.
        step = bisect_right(range(len(entries)), at, lo=1, key=lambda one: len(state_after(one).conversation.messages))
        found["context"] = encode_context({key: one for key, one in state_after(step).context.items() if key in keys})
    for decision in main.decisions:
        if (decision.at, decision.rule) == (at + 2, "tool_target"):
            found["next"] = decision.chosen or "end"
    return found


def _result_in(record: Data) -> Data:
    outcome = record["outcome"]
    found = {"result": outcome["result"]["content"]}
    if outcome["result"].get("failed"):
        found["failed"] = True
    if changed := {name: json.loads(text) for name, text in record["context"].items() if text is not None}:
        found["context"] = changed
    route = outcome.get("route") or {}
    if route.get("kind") in ("agent", "end"):
        found["next"] = route.get("name") or "end"
    return found
