"""The steps that choose the next speaker, and follow the route to it."""

from __future__ import annotations

from groupchat._util.text import listing, suggest
from groupchat.engine.chat_view import ReadOnlyChat
from groupchat.engine.effects import RunCode, Step, run
from groupchat.engine.frame import Frame
from groupchat.engine.interfaces import runners
from groupchat.engine.requests import explain_check, find_first_match, show_variables
from groupchat.engine.routes import route_to, target_of
from groupchat.errors import RoutingError
from groupchat.handoffs.conditions import describe
from groupchat.handoffs.part import Callback
from groupchat.messages.message import Message
from groupchat.state.phases import Decide, Follow, Nested, TurnEnd
from groupchat.state.records import Check, Route

MAX_HOPS = 100


def try_stop_when(frame: Frame, phase: TurnEnd) -> Step[None]:
    condition = frame.group.pattern.stop_when
    if isinstance(condition, Callback):
        holds = yield RunCode(condition.function, (frame.run_context(),), is_bound=True, is_private=True)
    else:
        holds = condition is not None and (yield from run(condition.evaluate, frame.context))
    if holds:
        text, variables = describe(condition)
        check = Check("context", frame.run.redacted(text), "", values=show_variables(frame, variables))
        frame.end("stop_when", f"stop_when: {explain_check(check)}")
    else:
        frame.go_unless_out_of_rounds(phase.then)


def decide(frame: Frame, phase: Decide) -> Step[None]:
    member = frame.member
    pattern = frame.group.pattern
    if prompt := _routines_next_prompt(frame):
        frame.append(Message("user", prompt, audience=member.name))
        frame.give_turn(member.name, "routine", "its routine has more to do")
        return
    rule, checks = yield from find_first_match(frame, member.after_works, "after_work")
    if rule is not None:
        why = f": {explain_check(checks[-1])}" if rule.condition else ""
        route = route_to(frame, rule.target, "after_work", f"the after-work of {member.name}{why}")
    elif member.agent is frame.group.user:
        target = yield from run(pattern.next_speaker_after_user, ReadOnlyChat(frame))
        is_for_staff = bool(frame.log) and frame.log[-1].staff_only  # such as a follow-up, in the user's turn
        reason = "a message for staff has come" if is_for_staff else "the user has replied"
        route = route_to(frame, target, "user_replied", reason)
    else:
        target = yield from run(pattern.next_speaker, ReadOnlyChat(frame))
        reason = f"{member.name} has no after-work, so {type(pattern).__name__} decides"
        route = route_to(frame, target, "pattern", reason)
    frame.cursor.checks += checks
    frame.go(Follow(route))


def follow(frame: Frame, phase: Follow) -> Step[None]:
    route = phase.route
    if not route.certain or route.kind in ("manager", "ask"):
        frame.cursor.visited = []
    match route.kind:
        case "agent" if route.name in frame.group.members:
            frame.give_turn(route.name, route.rule, route.reason)
        case "end":
            frame.end(route.rule, route.reason)
        case "manager":
            from groupchat.engine.targets.speaker_selection import pick_by_manager  # many chats never need a pick

            yield from pick_by_manager(frame, phase, route.among)
        case "ask":
            from groupchat.engine.targets.speaker_selection import pick_by_person

            yield from pick_by_person(frame, phase)
        case "target" if route.hops < MAX_HOPS:
            target = target_of(frame, route)
            yield from runners.of(target).follow(frame, phase, target)
        case _:
            raise _dead_end(frame, route)


def run_nested(frame: Frame, phase: Nested) -> Step[None]:
    target = target_of(frame, phase.route)
    yield from runners.of(target).inside(frame, phase, target)


def _routines_next_prompt(frame: Frame) -> str | None:
    agent = frame.member.agent
    if not agent._native_routine:
        return None
    turn = frame.log[frame.cursor.turn_start :]
    replies = [one.text for one in turn if one.name == agent.name and one.role == "assistant" and not one.tool_calls]
    prompt = agent._native_routine.next_prompt(replies) if replies else None
    return None if prompt is None else prompt or "Continue."


def _dead_end(frame: Frame, route: Route) -> RoutingError:
    """Return the error for a route that leads nowhere, and give the turn back to the speaker.

    The chat can then be resumed without running the tool again.
    """
    speaker = frame.member.name
    known = frame.group.members
    frame.give_turn(speaker, "tool_results", "its handoff led nowhere")
    if route.kind == "invalid":
        return RoutingError(route.reason)
    if route.kind == "target":
        return RoutingError(
            f"After {speaker!r}, {MAX_HOPS} targets in a row led only to other targets. Look for a circle."
        )
    hint = suggest(route.name or "", known) or f" Its agents are {listing(known)}."
    return RoutingError(f"{speaker!r} handed off to {route.name!r} ({route.reason}), who is not in the chat.{hint}")
