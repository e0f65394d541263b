"""The reply sources that every agent has, in the order in which they are asked."""

from __future__ import annotations

from weakref import WeakKeyDictionary

from groupchat._util.overrides import overridden
from groupchat.engine.group_plan import MemberPlan
from groupchat.engine.replies.functions import DefaultReply, Override, ReplyFunction
from groupchat.engine.replies.model import ModelSource
from groupchat.engine.replies.person import Person
from groupchat.engine.replies.source import ReplySource

MODEL = ModelSource()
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
