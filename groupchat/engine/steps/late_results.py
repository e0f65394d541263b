"""The result of a deferred call joins the log.

Providers take a tool's result only right after its call, and that place already has the note that the work is under
way. So the call is written down once more, with an id that marks it as late, and the result follows it. A model
therefore reads the result in a tool's role, in which no user can write.
"""

from __future__ import annotations

from dataclasses import replace

from groupchat.context import typed
from groupchat.engine.context_changes import save_context
from groupchat.engine.frame import Frame
from groupchat.errors import GroupChatError
from groupchat.messages.message import Message, ToolCall, late_call_id, with_attachments
from groupchat.state.commands import Deliver
from groupchat.state.records import Route


def log_result(frame: Frame, delivery: Deliver) -> Route:
    """Log a late result and set its variables. Return where the chat goes with it."""
    deferred = delivery.call
    assert deferred
    members = frame.group.members
    agent = deferred.agent if deferred.agent in members else frame.group.pattern.initial_agent.name
    call = ToolCall(late_call_id(len(frame.log)), deferred.tool, deferred.arguments)
    result = replace(delivery.result, call_id=call.id)
    if problem := _set_variables(frame, delivery, agent):
        result = replace(result, content=f"{result.content}\n[Its variables were not set: {problem}]", failed=True)
    if deferred.is_for_customer and not result.failed:
        result = replace(result, for_customer=with_attachments(result.content, result.attachments))
    frame.call_ids.add(call.id)
    frame.append(Message("assistant", name=agent, tool_calls=[call]))
    frame.append(Message("tool", name=agent, results=[result]))
    frame.cursor.last_speaker = frame.cursor.last_agent = agent
    return _route_of(frame, None if problem else delivery.route, agent, f"the result of {deferred.tool} has come")


def _set_variables(frame: Frame, delivery: Deliver, agent: str) -> str | None:
    """Set a result's variables, or say why they do not fit. Raising would keep the chat from ever going on."""
    if not delivery.variables:
        return None
    from groupchat.context.codec import decode_context, resolve_context

    try:
        values = decode_context(delivery.variables, frame.context)
        resolve_context(values, frame.context)
        frame.context.update(typed.validate_values(frame.context_class, values))
    except (GroupChatError, ValueError) as error:
        return frame.run.redacted(str(error))
    save_context(frame, agent, len(frame.log))
    return None


def _route_of(frame: Frame, wanted: Route | None, agent: str, reason: str) -> Route:
    if wanted is None:
        return Route("agent", "late_result", reason, agent)
    if wanted.kind != "agent":
        return replace(wanted, reason=f"{reason}, and chose")
    name = wanted.name or frame.group.opener
    if name in frame.group.members:
        return replace(wanted, reason=f"{reason}, and chose", name=name)
    return Route("agent", "late_result", f"{reason}; its target {name!r} is not in the chat", agent)
