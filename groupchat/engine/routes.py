"""Turns targets into routes, which are the storable data that says where a chat goes next."""

from __future__ import annotations

from dataclasses import replace

from groupchat._util.overrides import is_builtin
from groupchat.callbacks.active_chat import Agent
from groupchat.engine.chat_view import ReadOnlyChat
from groupchat.engine.frame import Frame
from groupchat.errors import DefinitionError, ResumeError, RoutingError
from groupchat.handoffs.targets import RandomAgentTarget, SpeakerSelectionResult, TransitionTarget, as_target
from groupchat.state.records import Route, Rule


def is_immediate(target: TransitionTarget) -> bool:
    """Tell whether a target can be resolved on the spot, without user code or a chat of its own."""
    return is_builtin(target.resolve) and not vars(target).get("selection_message")


def route_to(frame: Frame, value: object, rule: Rule, reason: str) -> Route:
    """Return the route to an agent, a name or a target. None ends the chat.

    This runs no user code and accepts unknown names, so that a tool's result is stored even if its handoff is wrong.
    The phase `Follow` raises the error later.
    """
    if value is None:
        return Route("end", rule, reason)
    if isinstance(value, Agent):
        return Route("agent", rule, reason, value.name)
    target = as_target(value, f"What {frame.member.name!r} hands off to")
    if not is_immediate(target):
        return Route("target", rule, reason, frame.group.key_of(target, frame.member.name))
    try:
        selection = target.resolve(ReadOnlyChat(frame), frame.member.agent, frame.group.user)
    except RoutingError as error:
        return Route("invalid", rule, str(error))
    route = route_from(frame, target, selection, rule, reason)
    return replace(route, certain=False) if isinstance(target, RandomAgentTarget) else route


def route_from(frame: Frame, target: TransitionTarget, selection: object, rule: Rule, reason: str) -> Route:
    """Return the route for the value that a target's `resolve` returned."""
    if not isinstance(selection, SpeakerSelectionResult):
        return route_to(frame, selection, rule, reason)
    if selection.agent_name is not None:
        return Route("agent", rule, reason, selection.agent_name)
    names = list(frame.group.members)
    match selection.speaker_selection_method:
        case "auto":
            return Route("manager", rule, reason, among=getattr(target, "among", None))
        case "manual":
            return Route("ask", rule, reason, among=getattr(target, "among", None))
        case "round_robin":
            return Route("agent", rule, reason, after(frame.member.name, names))
        case "random":
            return route_to(frame, RandomAgentTarget(names), rule, reason)
        case None if selection.terminate:
            return Route("end", rule, reason)
    raise DefinitionError(
        f"{type(target).__name__}.resolve returned {selection!r}. Set terminate=True, agent_name, or "
        "speaker_selection_method as 'auto', 'manual', 'random' or 'round_robin'."
    )


def target_of(frame: Frame, route: Route) -> TransitionTarget:
    target = frame.group.targets.get(route.name or "")
    if target is None:
        raise ResumeError(
            f"This chat stopped on its way into the target {route.name!r}, which the pattern does not declare. "
            "Resume it with the same pattern. A nested chat or function target that your code returns must be one "
            "object, listed in targets=[...] of the tool or function that returns it."
        )
    return target


def after(name: str | None, names: list[str]) -> str:
    """Return the name that follows `name` in `names`, wrapping around, or the first if `name` is not there."""
    return names[(names.index(name) + 1) % len(names)] if name in names else names[0]
