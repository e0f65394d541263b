"""The speakers that every agent has, in the order in which they are asked."""

from __future__ import annotations

from groupchat._util.overrides import overridden
from groupchat.agents.agent import AgentBase
from groupchat.engine.effects import Step
from groupchat.engine.interfaces import ReplyOutcome, ReplySource
from groupchat.engine.replies.functions import DefaultReply, Override, ReplyFunction
from groupchat.engine.replies.model import ModelSource, Progress, PromptParts, tool_choices, write_freely
from groupchat.engine.replies.person import Person
from groupchat.engine.replies.source import ReplyContext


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


def sources_of(agent: AgentBase) -> list[ReplySource]:
    speakers: list[ReplySource] = [
        ReplyFunction(replier, position) for position, replier in enumerate(agent._reply_functions)
    ]
    if override := overridden(agent, "a_generate_reply", "generate_reply"):
        speakers.append(Override(override))
    return agent._reply_sources([*speakers, *_BUILT_IN])
