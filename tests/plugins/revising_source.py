"""A whole speaker in one file. Its model drafts in one step and shortens in the next, so a crash repeats neither."""

from groupchat import ConversableAgent
from groupchat.engine.effects import RequestFingerprint
from groupchat.engine.replies.source import Again, ReplySource
from groupchat.engine.requests import ask_model
from groupchat.models.calls import request_for
from groupchat.models.prompt import Entry, Prompt


class Revising(ReplySource):
    name = "revising"

    def reply(self, turn):
        if "draft" in turn.progress:
            return turn.draft((yield from _ask(turn, "Shorten this.", turn.progress["draft"])))
        question = turn.frame.log_of(turn.agent)[-1].text
        return Again({"draft": (yield from _ask(turn, turn.frame.instructions, question))})


def _ask(turn, instructions, text):
    request = request_for(
        turn.agent.name, turn.agent.llm_config, Prompt(instructions, [Entry.from_content("user", text)])
    )
    reply = yield from ask_model(turn.frame, request, RequestFingerprint(instructions))
    return reply.content


class RevisingAgent(ConversableAgent):
    def _reply_sources(self, standard):
        return [Revising(), *standard]
