"""The reply sources that every agent has, in the order in which they are asked."""

from __future__ import annotations

from weakref import WeakKeyDictionary

from groupchat._util.overrides import overridden
from groupchat.engine.effects import Step
from groupchat.engine.group_plan import MemberPlan
from groupchat.engine.replies.functions import DefaultReply, Override, ReplyFunction
from groupchat.engine.replies.model import ModelSource, Progress, PromptParts, tool_choices, write_freely
from groupchat.engine.replies.person import Person
from groupchat.engine.replies.source import ReplyContext, ReplyOutcome, ReplySource


class SteerableSource(ModelSource):
    """The agent's model, which is guided if its config asks for that."""

    def write(self, turn: ReplyContext, parts: PromptParts, progress: Progress) -> Step[ReplyOutcome]:
        config = parts.config
        if not (config._has("steering", "guided") and parts.offers) or "none" in tool_choices(config):
            return write_freely(turn, parts, progress)
        from groupchat.engine.replies.guided.steps import next_step  # most programs never need it

        return next_step(turn, parts, progress)


MODEL = SteerableSource()
_BUILT_IN = (Person(), MODEL, DefaultReply())


_by_member: WeakKeyDictionary[MemberPlan, list[ReplySource]] = WeakKeyDictionary()


def sources_of(member: MemberPlan) -> list[ReplySource]:
    """Return a member's sources in the order in which they are asked. They are worked out at its first turn."""
    if (known := _by_member.get(member)) is None:
        agent = member.agent
        own: list[ReplySource] = [ReplyFunction(one, position) for position, one in enumerate(agent._reply_functions)]
        if override := overridden(agent, "a_generate_reply", "generate_reply"):
            own.append(Override(override))
        known = _by_member[member] = agent._reply_sources([*own, *_BUILT_IN])
    return known


def replace_sources(member: MemberPlan, sources: list[ReplySource]) -> None:
    """Have these sources write all of a member's replies in this run."""
    _by_member[member] = sources
    member.uses_reply_functions = False
