"""A whole speaker in one file. Its model drafts in one step and shortens in the next, so a crash repeats neither."""

from groupchat import ConversableAgent
from groupchat.engine.effects import Basis
from groupchat.engine.interfaces import Again, Speaker
from groupchat.engine.requests import ask_model
from groupchat.models.calls import request_for
from groupchat.models.prompt import Entry, Prompt


class Revising(Speaker):
    name = "revising"

    def reply(self, cue):
        if "draft" in cue.progress:
            return cue.draft((yield from _ask(cue, "Shorten this.", cue.progress["draft"])))
        question = cue.frame.log_of(cue.agent)[-1].text
        return Again({"draft": (yield from _ask(cue, cue.frame.instructions, question))})


def _ask(cue, instructions, text):
    request = request_for(cue.agent.name, cue.agent.llm_config, Prompt(instructions, [Entry.saying("user", text)]))
    reply = yield from ask_model(cue.frame, request, Basis(instructions))
    return reply.content


class RevisingAgent(ConversableAgent):
    def _speakers(self, standard):
        return [Revising(), *standard]
