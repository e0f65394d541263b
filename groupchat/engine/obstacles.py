"""A dry run that finds what would stop a stored chat from resuming. It performs no effect."""

from __future__ import annotations

from collections.abc import Iterator
from contextlib import closing, suppress

from groupchat.engine import machine
from groupchat.engine.effects import RunChats, RunCode, RunSteps, Step
from groupchat.engine.frame import Frame
from groupchat.engine.routes import target_of
from groupchat.state import phases
from groupchat.state.records import Route
from groupchat.tools.signature import ArgumentsError


def find_obstacles(frame: Frame) -> Iterator[str]:
    """Yield a description of each problem that would stop this conversation from resuming.

    This changes the frame's state, so pass a copy. An error that a resume would raise is raised here too.
    """
    phase = frame.cursor.phase
    if isinstance(phase, phases.Tools):
        yield from _find_in_calls(frame, phase)
    for route in _routes_in(phase):
        if route.kind == "target":
            target_of(frame, route)
        elif route.kind == "agent" and route.name not in frame.group.members:
            yield f"It is on its way to {route.name!r}, and the pattern has no such agent."
    if isinstance(phase, phases.Tools | phases.Nested | phases.Panel):
        yield from _find_in_children(machine.next_step(frame), answers_rules=isinstance(phase, phases.Tools))


def _find_in_calls(frame: Frame, phase: phases.Tools) -> Iterator[str]:
    member = frame.member
    answered = {outcome.result.call_id for outcome in phase.outcomes}
    for call in frame.log[-1].tool_calls:
        name = member.current_name(call.name)
        if call.id in answered or name in member.handoffs:
            continue
        if name in member.tools:
            try:
                member.tools[name].tool._signature.read(call.arguments)
            except ArgumentsError as error:
                yield f"The arguments of its waiting call of {call.name!r} do not fit: {error}."
        elif not member.agent._tool_sources:  # whose tools are known only once they are connected
            yield f"It has a waiting call of {call.name!r}, and {member.name!r} has no such tool. Use former_names=."


def _routes_in(phase: phases.Phase) -> Iterator[Route]:
    match phase:
        case phases.Follow(route) | phases.Nested(route) | phases.Open(Route() as route):
            yield route
        case phases.Edit(draft) | phases.Review(draft) | phases.Send(draft) if draft.then:
            yield draft.then
        case phases.Tools(outcomes):
            yield from (outcome.route for outcome in outcomes if outcome.route)


def _find_in_children(step: Step[None], answers_rules: bool = True) -> Iterator[str]:
    """Yield the obstacles in the nested chats that a step would run.

    Only the step knows which group each child belongs to, so it is advanced until it yields `RunChats`.
    """
    with closing(step), suppress(StopIteration):
        effect = next(step)
        while answers_rules and isinstance(effect, RunCode):
            effect = step.send(False)  # no approval rule is run
        if isinstance(effect, RunChats):
            for child in effect.frames:
                yield from find_obstacles(child)
        elif isinstance(effect, RunSteps):
            for _, inner in effect.steps:
                yield from _find_in_children(inner)
