"""The speakers that every agent has, in the order in which they are asked."""

from __future__ import annotations

from groupchat._util.overrides import overridden
from groupchat.agents.agent import AgentBase
from groupchat.engine.effects import Step
from groupchat.engine.interfaces import Speaker, Spoken
from groupchat.engine.replies.functions import DefaultReply, Override, ReplyFunction
from groupchat.engine.replies.model import Material, ModelSpeaker, Progress, tool_choices, write_freely
from groupchat.engine.replies.person import Person
from groupchat.engine.replies.source import Cue


class SteerableSpeaker(ModelSpeaker):
    """The agent's model, which is guided if its config asks for that."""

    def write(self, cue: Cue, material: Material, progress: Progress) -> Step[Spoken]:
        config = material.config
        if not (config._has("steering", "guided") and material.offers) or "none" in tool_choices(config):
            return write_freely(cue, material, progress)
        from groupchat.engine.replies.guided.steps import next_step  # most programs never need it

        return next_step(cue, material, progress)


MODEL = SteerableSpeaker()
_BUILT_IN = (Person(), MODEL, DefaultReply())


def speakers_of(agent: AgentBase) -> list[Speaker]:
    speakers: list[Speaker] = [ReplyFunction(replier, position) for position, replier in enumerate(agent._repliers)]
    if override := overridden(agent, "a_generate_reply", "generate_reply"):
        speakers.append(Override(override))
    return agent._speakers([*speakers, *_BUILT_IN])
