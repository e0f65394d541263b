"""Having a model sum up a text, which may be longer than its context window."""

from __future__ import annotations

from collections.abc import Mapping
from typing import Any

from groupchat._util.structs import Struct
from groupchat.callbacks.active_chat import Agent
from groupchat.engine.effects import RequestFingerprint, Step
from groupchat.engine.frame import Frame
from groupchat.engine.history.shared_view import shared_log, transcript
from groupchat.engine.requests import PLAIN_TEXT, ask_model
from groupchat.errors import ContextLengthError, DefinitionError
from groupchat.models.calls import request_for
from groupchat.models.config import LLMConfig
from groupchat.models.prompt import Entry, Prompt

KEEP_THE_FACTS = (
    "Summarize the earlier part of this conversation for a participant who must carry on without it. "
    "Keep every request, decision, name, number and open question."
)
_SHORTEST_TO_SPLIT = 2000  # characters; if this does not fit, the length is not the trouble


class Summarizer(Struct):
    """Summarizes text with the model of `config`. Its calls are attributed to `author`."""

    frame: Frame
    author: str
    config: LLMConfig
    custom_prompt: str = ""

    def summarize(self, text: str, instructions: str, closing: str = "") -> Step[str]:
        """Return a summary of the text. If the text is too long for the model, summarize each half of it first."""
        question = Entry.from_content("user", f"{text}\n\n{closing}".strip() or "(nothing was said)")
        request = request_for(self.author, self.config, Prompt(instructions, [question]), "summary", PLAIN_TEXT)
        try:
            reply = yield from ask_model(self.frame, request, RequestFingerprint(self.custom_prompt))
        except ContextLengthError:
            if len(text) < _SHORTEST_TO_SPLIT:
                raise
            halves = []
            for half in _halves(text):
                halves.append((yield from self.summarize(half, KEEP_THE_FACTS)))
            shorter = "\n\n".join(halves)
            if len(shorter) > len(text) * 3 / 4:
                raise
            return (yield from self.summarize(shorter, instructions, closing))
        return reply.content


def _halves(text: str) -> tuple[str, str]:
    middle = len(text) // 2
    cut = max(text.rfind("\n\n", middle // 2, middle), 0) or middle
    return text[:cut], text[cut:]


NEEDS_MODEL = "summary_method='reflection_with_llm' needs a model. Give an agent an llm_config."
_REFLECT = "State what this conversation concluded, briefly and with no preamble."


def reflect(frame: Frame, args: Mapping[str, Any], author: Agent, config: LLMConfig | None) -> Step[str]:
    if config is None:
        raise DefinitionError(NEEDS_MODEL)
    own_prompt = args.get("summary_prompt") or ""
    summarizer = Summarizer(frame, author.name, config, own_prompt)
    text = "\n\n".join(transcript(shared_log(frame)))
    if args.get("summary_role", "system") == "system":
        return (yield from summarizer.summarize(text, own_prompt or _REFLECT))
    return (yield from summarizer.summarize(text, "", closing=own_prompt or _REFLECT))
