"""The one check that every reply passes on its way to the log, whoever wrote it."""

from __future__ import annotations

from collections.abc import Collection
from operator import is_

from msgspec.structs import replace

from groupchat._util.text import encodable
from groupchat.engine.effects import Step
from groupchat.engine.frame import Frame
from groupchat.engine.replies.source import ReplyContext
from groupchat.messages.message import ToolCall, call_id_at
from groupchat.state.phases import Draft, Edit, Review, Send
from groupchat.tools.signature import ArgumentsError, read_object


def validate_calls(turn: ReplyContext, draft: Draft, known_open: Collection[str] = ()) -> Step[Draft]:
    """Normalize the draft's tool calls: give each a unique id, and flag arguments that are not a JSON object.

    A call is marked as a handoff only if that handoff's `available` condition holds, or it is in `known_open`.
    """
    frame = turn.frame
    calls = draft.message.tool_calls
    if not calls:
        return draft
    open_handoffs = known_open
    normalized = []
    for position, call in enumerate(calls):
        if call.name in turn.member.handoffs and call.name not in open_handoffs:
            open_handoffs = [*known_open, *[offer.name for offer in (yield from turn.handoffs())]]
        normalized.append(_normalize_call(frame, call, position, call.name in open_handoffs))
    if all(map(is_, normalized, calls)):
        return draft
    return Draft(replace(draft.message, tool_calls=normalized), draft.typed, draft.then, draft.output)


def submit(frame: Frame, draft: Draft) -> None:
    """Send the speaker's reply on its way through its hooks and guardrails."""
    if frame.member.agent.hook_lists["process_message_before_send"]:
        frame.go(Edit(draft))
    else:
        submit_edited(frame, draft)


def submit_edited(frame: Frame, draft: Draft) -> None:
    """Send a reply whose hooks have run to the speaker's output guardrails, or straight to the log."""
    frame.go(Review(draft) if frame.member.agent.output_guardrails else Send(draft))


def _normalize_call(frame: Frame, call: ToolCall, position: int, is_handoff: bool) -> ToolCall:
    """Return the call with a unique id, a name, and its `handoff` and `malformed` flags set.

    Some servers repeat an id or give none, but results and approvals are matched to their calls by id.
    """
    call_id = call.id
    if not call_id or call_id in frame.call_ids:
        call_id = call_id_at(len(frame.log), position)
    frame.call_ids.add(call_id)
    arguments = encodable(call.arguments).strip() or "{}"
    name = encodable(call.name) or "unnamed"
    malformed = arguments != "{}" and not _is_object(arguments)
    given = (call.id, call.name, call.arguments, call.handoff, call.malformed)
    if given == (call_id, name, arguments, is_handoff, malformed):
        return call
    return ToolCall(call_id, name, arguments, is_handoff, call.provider_fields, malformed)


def _is_object(arguments: str) -> bool:
    try:
        read_object(arguments)
    except ArgumentsError:
        return False
    return True
