"""What has been done so far about the message that a guided agent is answering."""

from __future__ import annotations

from typing import Any

from groupchat.engine.frame import Frame
from groupchat.engine.replies.guided.asking import read_object
from groupchat.engine.replies.model import has_called_this_turn
from groupchat.messages.message import ToolCall
from groupchat.models.prompt import ToolOffer


def has_acted(frame: Frame) -> bool:
    """Whether one of the speaker's own tools has answered since anyone else spoke."""
    return has_called_this_turn(frame) and any(not call.handoff for call in calls_this_turn(frame))


def calls_this_turn(frame: Frame) -> list[ToolCall]:
    return [call for message in frame.log[frame.cursor.turn_start :] for call in message.tool_calls]


def was_just_called(frame: Frame, name: str, arguments: dict[str, Any]) -> bool:
    return any(call.name == name and read_object(call.arguments) == arguments for call in calls_this_turn(frame))


def repeats_a_value(frame: Frame, tool: ToolOffer, arguments: dict[str, Any]) -> bool:
    """Whether a second call for one message shares a value with the first, as when an invoice's number is paid too."""
    earlier = [read_object(call.arguments) for call in calls_this_turn(frame) if call.name == tool.name]
    return any(one.get(name) == arguments[name] for one in earlier for name in tool.parameters.get("required", ()))


def leads_back(frame: Frame, handoff: ToolOffer) -> bool:
    """Whether it goes to an agent that has just passed this message on, or that such an agent did not choose."""
    target = frame.member.handoffs[handoff.name].target.display_name()
    for message in reversed(frame.log):
        if not (message.transit or message.results or message.tool_calls):
            return False
        sender = frame.group.members.get(message.name or "")
        if sender and sender is not frame.member and not message.results:
            passed_over = [] if message.transit else [rule.target.display_name() for rule in sender.handoffs.values()]
            if target in (sender.name, *passed_over):
                return True
    return False
