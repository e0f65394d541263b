"""From our events to AG2's."""

from __future__ import annotations

import json
from typing import Any

from groupchat import events
from groupchat.api.ag2 import events as old
from groupchat.api.result import RunOutcome
from groupchat.messages.message import ToolCall

RECIPIENT = "chat_manager"


def translate_event(event: object) -> Any:
    """Return AG2's event for one of ours, or None if it has none. An event that a tool sent is returned as it is."""
    match event:
        case events.TurnStarted(agent=str(speaker)):
            return old.GroupChatRunChatEvent(speaker=speaker)
        case events.TextDelta(text=text, agent=sender):
            return old.StreamEvent(content=text, sender=sender)
        case events.MessageAdded(message=message) if message.audience is None:
            fields = {"sender": message.name or message.role, "recipient": RECIPIENT, **message.to_dict()}
            kind = (
                old.ToolResponseEvent if message.results else old.ToolCallEvent if message.tool_calls else old.TextEvent
            )
            return kind(**fields)
        case events.ToolStarted(call=call):
            return old.ExecuteFunctionEvent(**_about(event, call))
        case events.ToolFinished(call=call, result=result):
            return old.ExecutedFunctionEvent(
                content=result.content, is_exec_success=not result.failed, **_about(event, call)
            )
        case events.ChatEnded(path=()) if event.stop_reason != "error":
            return old.TerminationEvent(termination_reason=event.detail, sender=RECIPIENT)
    return None if isinstance(event, events.Event) else event


def completion(outcome: RunOutcome) -> Any:
    result, context, last = outcome
    fields: dict[str, Any] = {"summary": result.summary, "history": result.chat_history, "cost": result.cost}
    return old.RunCompletionEvent(last_speaker=last.name, context_variables=context, **fields)


def _about(event: events.Event, call: ToolCall) -> dict[str, Any]:
    return {
        "recipient": event.agent,
        "func_name": call.name,
        "call_id": call.id,
        "arguments": json.loads(call.arguments),
    }
