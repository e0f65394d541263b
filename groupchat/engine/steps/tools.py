"""A reply's tool calls: all its approvals first, then the calls, and then where their results send the chat."""

from __future__ import annotations

from zlib import crc32

from msgspec.structs import replace

from groupchat._util.text import listing, shortened
from groupchat.engine.effects import CallTool, RunSteps, Step
from groupchat.engine.frame import Frame
from groupchat.engine.routes import route_to
from groupchat.engine.steps.approvals import (
    UngroundedError,
    answer_on,
    approved_arguments,
    ask_for_approvals,
    has_left,
    has_stateful_rule,
    note_interrupted,
    read_arguments,
    tool_for,
)
from groupchat.messages.message import Message, ToolCall, ToolResult, with_attachments
from groupchat.state.phases import Draft, Send, Tools
from groupchat.state.records import Route, ToolOutcome
from groupchat.tools.delegate import Delegate
from groupchat.tools.signature import ArgumentsError
from groupchat.tools.tool import Tool

_SUPERSEDED = "Not followed: a later call in the same reply chose the next speaker."
_OVERTAKEN = "Not run: a person has written since you made this call. Call it again only if it is still wanted."
_MAY_HAVE_RUN = "This call was interrupted, and may have taken effect. It was not run again"


def run_tools(frame: Frame, phase: Tools) -> Step[None]:
    """Run the next call of the latest reply, or all of them at once. `state/calls.py` has the states of a call."""
    calls = frame.log[-1].tool_calls
    if len(calls) == 1 and calls[0].handoff and calls[0].name in frame.member.handoffs and not phase.outcomes:
        phase.outcomes.append(_hand_off(frame, calls[0]))  # nothing runs, so there is nothing to approve or withdraw
        _send_results(frame, phase, calls)
        return
    if phase.calls or frame.root.cursor.inbox:
        _review_open_calls(frame, phase, calls)
    waiting = _open_calls(phase, calls)
    if not waiting:
        _send_results(frame, phase, calls)
        return
    first = next(iter(waiting))
    batch = waiting if len(waiting) > 1 and _may_overlap(frame, phase, waiting) else {first: waiting[first]}
    step = _run_batch(frame, phase, waiting, batch)
    if frame.parent and any(has_stateful_rule(frame, call) for call in batch.values()):
        # Nested chats may run side by side, and a rule must see what each call that it let through has done.
        yield RunSteps([(frame, step)], is_exclusive=True)
    else:
        yield from step


def _open_calls(phase: Tools, calls: list[ToolCall]) -> dict[int, ToolCall]:
    """Return the calls that have no result yet, by their position in the reply."""
    answered = {outcome.result.call_id for outcome in phase.outcomes}
    return {position: call for position, call in enumerate(calls) if call.id not in answered}


def _review_open_calls(frame: Frame, phase: Tools, calls: list[ToolCall]) -> None:
    """Note the calls that an earlier run left unfinished, and withdraw those that a person has overtaken."""
    is_overruled = frame.root.cursor.is_overruled
    is_overtaken = is_overruled or _is_overtaken(frame, phase)
    for call in _open_calls(phase, calls).values():
        if call.handoff or call.id in phase.children:
            continue
        record = phase.record_of(call.id)
        if record.state == "started":
            note_interrupted(frame, phase, call)
        # An interrupted call whose approval is used up stays open, so that its approver can say what happened.
        awaits_approver = record.may_have_run and record.void_approvals
        if not awaits_approver and (is_overruled if record.may_have_run else is_overtaken):
            phase.outcomes.append(_withdraw(phase, call, _OVERTAKEN, "because the user stopped the chat."))


def _is_overtaken(frame: Frame, phase: Tools) -> bool:
    """Tell whether the user has written, or staff have taken over, since the model made these calls.

    A reply that was put to an approver stands. Only the main chat reads messages, so in a nested chat only a takeover
    counts.
    """
    main = frame.root
    if not main.cursor.inbox or phase.was_asked_about:
        return False
    has_written = any(main.cursor.is_from_user(command) for command in main.cursor.inbox)
    return frame.is_preempted or (frame.parent is None and has_written)


def _may_overlap(frame: Frame, phase: Tools, waiting: dict[int, ToolCall]) -> bool:
    """Tell whether the waiting calls may run concurrently.

    They may not if an approval rule, such as a spending limit, must first see what the earlier calls have done. That
    includes the calls that a delegate makes.
    """
    if not frame.member.agent.parallel_tools:
        return False
    ruled = [call for call in waiting.values() if has_stateful_rule(frame, call)]
    tools = [tool_for(frame, call) for call in waiting.values()] if ruled else []
    delegates = any(owned and isinstance(owned.tool.func, Delegate) for owned in tools)
    return not delegates and all(answer_on(frame, phase, call) for call in ruled)


def _run_batch(frame: Frame, phase: Tools, waiting: dict[int, ToolCall], batch: dict[int, ToolCall]) -> Step[None]:
    """Have every waiting call approved that needs it, and then run those of the batch."""
    if (yield from ask_for_approvals(frame, phase, list(waiting.values()))):
        return  # a person may have taken long, so the next step looks at the chat afresh
    if len(batch) > 1:
        frames = {position: frame.copy_for_concurrent_step() for position in batch}
        yield RunSteps([(own, _finish_call(own, phase, batch[position], position)) for position, own in frames.items()])
        return
    ((position, call),) = batch.items()
    yield from _finish_call(frame, phase, call, position)
    if len(waiting) == 1:
        _send_results(frame, phase, frame.log[-1].tool_calls)


def _finish_call(frame: Frame, phase: Tools, call: ToolCall, position: int) -> Step[None]:
    outcome = yield from _run_call(frame, phase, call, position)
    phase.outcomes.append(outcome)
    if outcome.deferred:
        from groupchat.state.waiting import defer  # most chats wait for nothing

        defer(frame.root.cursor, outcome.deferred)
        frame.root.touch()
    if (record := phase.calls.get(call.id)) and record.state != "withdrawn" and record.state != "finished":
        record.go("finished")


def _run_call(frame: Frame, phase: Tools, call: ToolCall, position: int) -> Step[ToolOutcome]:
    member = frame.member
    if has_left(frame):
        return _withdraw(phase, call, "Not run: the user left the chat.", "because the user left the chat.")
    if call.handoff and member.current_name(call.name) in member.handoffs:
        return _hand_off(frame, call)
    owned = tool_for(frame, call)
    if owned is None:
        offered = [check.tool for check in frame.cursor.checks if check.kind == "handoff" and check.available]
        known = listing([*member.tools, *offered], 100)
        return _reject(phase, call, f"Error: you have no tool {shortened(call.name, 80)!r}. Your tools are: {known}.")
    answer = answer_on(frame, phase, call)
    if answer and answer.expired:
        return _withdraw(phase, call, "Not run: nobody approved this call in time.", "because nobody decided in time.")
    if answer and not answer.approved:
        reason = f" Their reason: {answer.text}" if answer.text else ""
        report = f" They say: {answer.text}" if answer.text else ""
        return _withdraw(phase, call, f"Not run: a person refused this call.{reason}", f"as a person decided.{report}")
    try:
        arguments = approved_arguments(frame, phase, owned, call) if answer else read_arguments(frame, owned, call)
    except UngroundedError as error:
        frame.cursor.of(member.name).has_slipped = True
        return _reject(phase, call, str(error))
    except ArgumentsError as error:
        return _reject(phase, call, f"Error: bad arguments for {call.name}: {error}. Correct them and call it again.")
    if arguments is None:
        return _reject(phase, call, "Not run: its arguments are no longer those that were approved.")
    if isinstance(owned.tool.func, Delegate):
        return (yield from _delegate(frame, phase, owned.tool, call, arguments["task"]))
    key = _idempotency_key(frame, call, position)
    outcome: ToolOutcome = yield CallTool(owned.tool, call, arguments, key, phase.record_of(call.id))
    return _for_customer(outcome) if owned.tool.audience == "customer" and _faces_customer(frame) else outcome


def _faces_customer(frame: Frame) -> bool:
    """Tell whether the speaker's tools may show the customer anything. Those of an agent that is for staff may not."""
    return frame.member.agent.audience != "staff" and (frame.parent is None or _faces_customer(frame.parent))


def _for_customer(outcome: ToolOutcome) -> ToolOutcome:
    result = outcome.result
    if outcome.deferred:
        return replace(outcome, deferred=replace(outcome.deferred, is_for_customer=True))
    shown = "" if result.failed else with_attachments(result.content, result.attachments)
    return replace(outcome, result=replace(result, for_customer=shown))


def _withdraw(phase: Tools, call: ToolCall, text: str, why_not_again: str) -> ToolOutcome:
    """Close a call without running it. The model is never told "not run" of a call that may have run."""
    record = phase.record_of(call.id)
    record.go("finished" if record.may_have_run else "withdrawn")
    return _error_outcome(call, f"{_MAY_HAVE_RUN}, {why_not_again}" if record.may_have_run else text)


def _reject(phase: Tools, call: ToolCall, text: str) -> ToolOutcome:
    """Return the error result for a call whose tool is unknown or whose arguments do not fit."""
    may_have_run = call.id in phase.calls and phase.calls[call.id].may_have_run
    return _error_outcome(call, f"{_MAY_HAVE_RUN}, because its tool has changed." if may_have_run else text)


def _idempotency_key(frame: Frame, call: ToolCall, position: int) -> str:
    """Return the key that identifies this call in every run of the chat.

    It includes a checksum of the call, since a saved state that is resumed twice may make different calls at one
    position.
    """
    state = frame.run.state
    key = f"{state.key}:{frame.moment(position)}"
    if not state.nonce:  # a chat of format 1, whose call in flight must keep its key
        return key
    checksum = crc32(f"{call.name}({call.arguments})".encode())
    return f"{key}:{checksum:08x}"


def _hand_off(frame: Frame, call: ToolCall) -> ToolOutcome:
    member = frame.member
    name = member.name
    target = member.handoffs[member.current_name(call.name)].target
    checks = frame.cursor.checks
    reason = f"{name} called {call.name}"
    for position, check in enumerate(checks):
        if check.kind == "handoff" and check.tool == call.name:
            checks[position] = replace(check, held=True)
            reason = f"{name} chose: {check.condition}"
    return ToolOutcome(ToolResult(call.id, str(target)), route_to(frame, target, "handoff", reason))


def _delegate(frame: Frame, phase: Tools, tool: Tool, call: ToolCall, task: str) -> Step[ToolOutcome]:
    from groupchat.engine.concurrency import children
    from groupchat.messages.audience import join_contents

    delegate = tool.func
    assert isinstance(delegate, Delegate)
    name = delegate.agent.name
    group = frame.run.plan.solo_group(delegate.agent)
    if call.id not in phase.children:
        phase.children[call.id] = children.start(
            frame, name, [Message("user", task, group.opener)], delegate.max_rounds
        )
    (ended,) = yield from children.join(
        frame, phase.children[call.id], [group], is_delegated=True, timeout=tool.timeout
    )
    if not ended.is_finished:
        return _error_outcome(call, f"Error: {name} did not finish: {ended.why_not}.")
    shown = ended.for_customer("customer") if tool.audience == "customer" else ended.shown_by_tools
    for_customer = join_contents(shown) if _faces_customer(frame) else ""
    return ToolOutcome(ToolResult(call.id, ended.summary, for_customer=for_customer))


def _send_results(frame: Frame, phase: Tools, calls: list[ToolCall]) -> None:
    """Send the results as one message. The last call that names a target chooses the next speaker."""
    outcomes = {outcome.result.call_id: outcome for outcome in phase.outcomes}
    route = Route("end", "human_exit", "the user left the chat") if has_left(frame) else None
    results = []
    for call in reversed(calls):
        outcome = outcomes[call.id]
        result = outcome.result
        if outcome.route and frame.group.flow.follows_handoffs:
            if call.handoff and route:
                result = replace(result, content=_SUPERSEDED)
            route = route or outcome.route
        results.append(result)
    name = frame.member.name
    frame.cursor.answers = {}
    frame.cursor.deadlines = {}
    message = Message("tool", name=name, results=results[::-1])
    frame.go(Send(Draft(message, then=route or Route("agent", "tool_results", "its tools have answered", name))))


def _error_outcome(call: ToolCall, text: str) -> ToolOutcome:
    return ToolOutcome(ToolResult(call.id, text, failed=True))
