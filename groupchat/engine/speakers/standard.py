"""The speakers that every agent has, in the order in which they are asked."""

from __future__ import annotations

from groupchat.agents.agent import AgentBase
from groupchat.builtin import overridden
from groupchat.engine.core.seams import Speaker
from groupchat.engine.speakers.functions import DefaultReply, Override, ReplyFunction
from groupchat.engine.speakers.guided.speaker import SteerableSpeaker
from groupchat.engine.speakers.person import Person

MODEL = SteerableSpeaker()
_BUILT_IN = (Person(), MODEL, DefaultReply())


def speakers_of(agent: AgentBase) -> list[Speaker]:
    speakers: list[Speaker] = [ReplyFunction(replier, position) for position, replier in enumerate(agent._repliers)]
    if override := overridden(agent, "a_generate_reply", "generate_reply"):
        speakers.append(Override(override))
    return agent._speakers([*speakers, *_BUILT_IN])
