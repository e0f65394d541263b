"""A reply's tool calls: all its approvals first, then the calls, and then where their results send the chat."""

from __future__ import annotations

from dataclasses import replace
from zlib import crc32

from groupchat.engine.core import children
from groupchat.engine.core.effects import CallTool, RunSteps, Step
from groupchat.engine.core.frame import Frame
from groupchat.engine.core.routes import route_to
from groupchat.engine.steps.approvals import (
    UngroundedError,
    answer_on,
    approve,
    arguments_of,
    has_left,
    must_run_in_turn,
)
from groupchat.messages import Message, ToolCall, ToolResult
from groupchat.state.phases import Draft, Send, Tools
from groupchat.state.records import Route, ToolOutcome
from groupchat.text import listing, shortened
from groupchat.tools.delegate import Delegate
from groupchat.tools.signature import ArgumentsError
from groupchat.tools.tool import Tool

_SUPERSEDED = "Not followed: a later call in the same reply chose the next speaker."


def run_tools(frame: Frame, phase: Tools) -> Step[None]:
    """One call for each step, or all of them at once."""
    calls = frame.log[-1].tool_calls
    answered = {outcome.result.call_id for outcome in phase.outcomes}
    waiting = {position: call for position, call in enumerate(calls) if call.id not in answered}
    if not waiting:
        _send_results(frame, phase, calls)
        return
    yield from approve(frame, list(waiting.values()))
    may_overlap = len(waiting) > 1 and frame.member.agent.parallel_tools
    if may_overlap and not any(must_run_in_turn(frame, call) for call in waiting.values()):
        frames = {position: frame.beside() for position in waiting}
        yield RunSteps([(own, _answer(own, phase, waiting[position], position)) for position, own in frames.items()])
    else:
        position, call = next(iter(waiting.items()))
        yield from _answer(frame, phase, call, position)
        if len(waiting) == 1:
            _send_results(frame, phase, calls)


def _answer(frame: Frame, phase: Tools, call: ToolCall, position: int) -> Step[None]:
    outcome = yield from _outcome(frame, phase, call, position)
    phase.outcomes.append(outcome)


def _outcome(frame: Frame, phase: Tools, call: ToolCall, position: int) -> Step[ToolOutcome]:
    member = frame.member
    if has_left(frame):
        return _failed(call, "Not run: the user left the chat.")
    if call.handoff and member.name_today(call.name) in member.handoffs:
        return _hand_off(frame, call)
    owned = member.tools.get(member.name_today(call.name))
    if owned is None:
        offered = [check.tool for check in frame.cursor.checks if check.kind == "handoff" and check.available]
        known = listing([*member.tools, *offered], 100)
        return _failed(call, f"Error: you have no tool {shortened(call.name, 80)!r}. Your tools are: {known}.")
    answer = answer_on(frame, call)
    if answer and answer.expired:
        return _failed(call, "Not run: nobody approved this call in time.")
    if answer and not answer.approved:
        reason = f" Their reason: {answer.text}" if answer.text else ""
        return _failed(call, f"Not run: a person refused this call.{reason}")
    try:
        arguments = arguments_of(frame, owned, call)
    except UngroundedError as error:
        return _failed(call, str(error))
    except ArgumentsError as error:
        return _failed(call, f"Error: bad arguments for {call.name}: {error}. Correct them and call it again.")
    if isinstance(owned.tool.func, Delegate):
        return (yield from _delegate(frame, phase, owned.tool, call, arguments["task"]))
    outcome: ToolOutcome = yield CallTool(owned.tool, call, arguments, _idempotency_key(frame, call, position))
    return outcome


def _idempotency_key(frame: Frame, call: ToolCall, position: int) -> str:
    """It names the call too, since one saved state can be resumed twice, and go two ways."""
    state = frame.run.state
    key = f"{state.key}:{frame.moment(position)}"
    if not state.nonce:  # a chat of format 1, whose call in flight must keep its key
        return key
    checksum = crc32(f"{call.name}({call.arguments})".encode())
    return f"{key}:{checksum:08x}"


def _hand_off(frame: Frame, call: ToolCall) -> ToolOutcome:
    member = frame.member
    name = member.name
    target = member.handoffs[member.name_today(call.name)].target
    checks = frame.cursor.checks
    reason = f"{name} called {call.name}"
    for position, check in enumerate(checks):
        if check.kind == "handoff" and check.tool == call.name:
            checks[position] = replace(check, held=True)
            reason = f"{name} chose: {check.condition}"
    return ToolOutcome(ToolResult(call.id, str(target)), route_to(frame, target, "handoff", reason))


def _delegate(frame: Frame, phase: Tools, tool: Tool, call: ToolCall, task: str) -> Step[ToolOutcome]:
    delegate = tool.func
    assert isinstance(delegate, Delegate)
    name = delegate.agent.name
    room = frame.run.plan.solo_room(delegate.agent)
    if call.id not in phase.children:
        phase.children[call.id] = children.start(frame, name, [Message("user", task, room.opener)], delegate.max_rounds)
    (ended,) = yield from children.join(frame, phase.children[call.id], [room], is_delegated=True, timeout=tool.timeout)
    if not ended.is_finished:
        return _failed(call, f"Error: {name} did not finish: {ended.why_not}.")
    return ToolOutcome(ToolResult(call.id, ended.summary))


def _send_results(frame: Frame, phase: Tools, calls: list[ToolCall]) -> None:
    """The last call that names a target chooses the next speaker."""
    outcomes = {outcome.result.call_id: outcome for outcome in phase.outcomes}
    route = Route("end", "human_exit", "the user left the chat") if has_left(frame) else None
    results = []
    for call in reversed(calls):
        outcome = outcomes[call.id]
        result = outcome.result
        if outcome.route and frame.room.flow.follows_handoffs:
            if call.handoff and route:
                result = replace(result, content=_SUPERSEDED)
            route = route or outcome.route
        results.append(result)
    name = frame.member.name
    frame.cursor.answers = {}
    frame.cursor.deadlines = {}
    message = Message("tool", name=name, results=results[::-1])
    frame.go(Send(Draft(message, then=route or Route("agent", "tool_results", "its tools have answered", name))))


def _failed(call: ToolCall, text: str) -> ToolOutcome:
    return ToolOutcome(ToolResult(call.id, text, failed=True))
