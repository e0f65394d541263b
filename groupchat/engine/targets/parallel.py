"""Fanning a handoff out to branches, and joining their answers and their contexts."""

from __future__ import annotations

from collections import Counter
from dataclasses import replace

from groupchat.agents.agent import AgentBase
from groupchat.engine.concurrency import children
from groupchat.engine.concurrency.branch_merge import merge_contexts
from groupchat.engine.effects import Step
from groupchat.engine.frame import Frame
from groupchat.engine.group_plan import GroupPlan
from groupchat.engine.history.shared_view import shared_log
from groupchat.engine.interfaces import Planner
from groupchat.engine.targets.nested import NestedRunner, hand_back
from groupchat.errors import DefinitionError
from groupchat.handoffs.parallel import ParallelTarget
from groupchat.messages.message import Message, without_handoffs
from groupchat.patterns.pattern import Pattern
from groupchat.state.last_message import without_terminate
from groupchat.state.phases import Nested


class ParallelRunner(NestedRunner[ParallelTarget]):
    def check(self, plan: Planner, group: GroupPlan, target: ParallelTarget, owner: str) -> None:
        for branch in target.branches:
            if not isinstance(branch, AgentBase | Pattern):
                kind = type(branch).__name__
                raise DefinitionError(
                    f"Each branch of the ParallelTarget of {owner} is an agent or a pattern, not {kind}."
                )
        _groups(plan, target)

    def inside(self, frame: Frame, phase: Nested, target: ParallelTarget) -> Step[None]:
        groups = _groups(frame.run.plan, target)
        if phase.first_child is None:
            phase.first_child = _start(frame, groups, target.max_rounds)
        groups = children.in_stored_order(frame, phase.first_child, dict(zip(_labels(groups), groups, strict=True)))
        # Silent, since the console shows the answers once they are joined.
        ended = yield from children.join(
            frame, phase.first_child, groups, silent=True, limit=target.max_concurrency, overlaps=True
        )
        yield from merge_contexts(frame, [one.frame.conversation for one in ended], target)
        shown = [content for one in ended for content in one.for_customer(target.audience)]
        hand_back(frame, phase, "\n\n".join(map(_answer, ended)), "parallel work", shown)


def _groups(plan: Planner, target: ParallelTarget) -> list[GroupPlan]:
    return [plan.group(one) if isinstance(one, Pattern) else plan.solo_group(one) for one in target.branches]


def _labels(groups: list[GroupPlan]) -> list[str]:
    """Label each branch with the name of its first agent, and add a number if an earlier branch has that name."""
    seen = Counter[str]()
    labels = []
    for group in groups:
        name = group.pattern.initial_agent.name
        seen[name] += 1
        labels.append(name if seen[name] == 1 else f"{name} #{seen[name]}")
    return labels


def _start(frame: Frame, groups: list[GroupPlan], max_rounds: int) -> int:
    first = len(frame.conversation.children)
    so_far = [message for message in without_handoffs(shared_log(frame)) if message.audience is None]
    for label, group in zip(_labels(groups), groups, strict=True):
        opening = [_rename_opener(group, frame, message) for message in so_far]
        position = children.start(
            frame, label, opening, max_rounds, {**group.pattern._default_context, **frame.context}
        )
        frame.conversation.children[position].cursor.is_branch = True
    return first


def _rename_opener(group: GroupPlan, outer: Frame, message: Message) -> Message:
    return replace(message, name=group.opener) if message.name == outer.group.opener else message


def _answer(ended: children.Ended) -> str:
    label = ended.frame.conversation.label
    if not ended.is_finished:
        return f"[{label}] did not finish: {ended.why_not}."
    return f"[{label}]: {without_terminate(ended.summary)}"
