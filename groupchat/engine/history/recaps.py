"""Having a model sum up a text, which may be longer than its context window."""

from __future__ import annotations

from groupchat.engine.core.asking import PLAIN_TEXT, ask_model
from groupchat.engine.core.effects import Basis, Step
from groupchat.engine.core.frame import Frame
from groupchat.errors import ContextLengthError
from groupchat.models.calls import request_for
from groupchat.models.config import LLMConfig
from groupchat.models.prompt import Entry, Prompt
from groupchat.structs import struct
from groupchat.text import encodable

KEEP_THE_FACTS = (
    "Summarize the earlier part of this conversation for a participant who must carry on without it. "
    "Keep every request, decision, name, number and open question."
)
_SHORTEST_TO_SPLIT = 2000  # characters; if this does not fit, the length is not the trouble


@struct
class Recap:
    """Who sums up, and with which model."""

    frame: Frame
    author: str
    config: LLMConfig
    programs_prompt: str = ""

    def of(self, text: str, instructions: str, closing: str = "") -> Step[str]:
        """A text that does not fit is summed up half by half first."""
        question = Entry.saying("user", f"{text}\n\n{closing}".strip() or "(nothing was said)")
        request = request_for(self.author, self.config, Prompt(instructions, [question]), "summary", PLAIN_TEXT)
        try:
            reply = yield from ask_model(self.frame, request, Basis(self.programs_prompt))
        except ContextLengthError:
            if len(text) < _SHORTEST_TO_SPLIT:
                raise
            halves = []
            for half in _halves(text):
                halves.append((yield from self.of(half, KEEP_THE_FACTS)))
            shorter = "\n\n".join(halves)
            if len(shorter) > len(text) * 3 / 4:
                raise
            return (yield from self.of(shorter, instructions, closing))
        return encodable(reply.content)


def _halves(text: str) -> tuple[str, str]:
    middle = len(text) // 2
    cut = max(text.rfind("\n\n", middle // 2, middle), 0) or middle
    return text[:cut], text[cut:]
