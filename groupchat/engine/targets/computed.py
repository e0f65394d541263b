"""The runners of targets whose `resolve` method says where to go."""

from __future__ import annotations

from dataclasses import replace

from groupchat.engine.chat_view import ReadOnlyChat
from groupchat.engine.effects import RunCode, Step
from groupchat.engine.frame import Frame
from groupchat.engine.group_plan import GroupPlan
from groupchat.engine.interfaces import Planner, TargetRunner
from groupchat.engine.routes import route_from
from groupchat.errors import DefinitionError
from groupchat.handoffs.targets import RevertToUserTarget, TransitionTarget
from groupchat.state.phases import Follow
from groupchat.state.records import Route


class ResolveRunner(TargetRunner[TransitionTarget]):
    """Follows a target by calling its `resolve` method."""

    def follow(self, frame: Frame, phase: Follow, target: TransitionTarget) -> Step[None]:
        selection = yield RunCode(target.resolve, (ReadOnlyChat(frame), frame.member.agent, frame.group.user))
        reason = f"{phase.route.reason}; {type(target).__name__} chose"
        hop(frame, phase.route, route_from(frame, target, selection, phase.route.rule, reason))


class RevertRunner(ResolveRunner):
    def check(self, plan: Planner, group: GroupPlan, target: TransitionTarget, owner: str) -> None:
        assert isinstance(target, RevertToUserTarget)
        if not group.user and not target.or_terminate:
            raise DefinitionError(
                f"A handoff of {owner} leads to the user, but the pattern has no user_agent. Add one."
            )


def hop(frame: Frame, came_by: Route, found: Route) -> None:
    """Go on along the route that a target has chosen, and count the hop so that a circle of targets ends."""
    reason = came_by.reason if came_by.hops else found.reason  # or it would grow with each hop
    frame.go(Follow(replace(found, reason=reason, certain=False, hops=came_by.hops + 1)))
