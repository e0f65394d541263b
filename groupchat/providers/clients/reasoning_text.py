"""Separates the reasoning that a model writes into its text from its answer. `models/markup.py` has the tokens."""

from __future__ import annotations

from collections.abc import Collection, Sequence
from typing import Literal

from groupchat._util.regexes import late_regex
from groupchat.models.markup import MARKUPS, Markup

_MID_SENTENCE = late_regex(r"(\w |['(\[])\Z")
_TOKEN_START = late_regex(r"[<\[]")


def strip_reasoning(text: str, markups: Sequence[Markup] = MARKUPS) -> str:
    """Return the answer in a whole reply."""
    if not _TOKEN_START.search(text):
        return text
    splitter = ReasoningSplitter(markups=markups)
    return splitter.add(text) + splitter.flush()


class ReasoningSplitter:
    """Splits a reply that arrives in pieces, which may be cut anywhere.

    A chat template may write the opening token itself. Then only a closing token shows that what came before was
    reasoning. With `holds_back`, no text is given out until it is sure to be the answer.
    """

    def __init__(self, holds_back: bool = False, markups: Sequence[Markup] = MARKUPS) -> None:
        self.reasoning: list[str] = []  # pieces that nobody has been shown yet
        self.had_lone_tag = False
        self.takes_back = False  # the text given out so far was reasoning
        self._holds_back = holds_back
        self._markups = markups
        self._place: Literal["start", "thinking", "unsure", "gap", "answer"] = "start"
        self._awaited: Collection[str] = ()  # the tokens that end the current place
        self._endings: Collection[str] = ()
        self._held = ""
        self._unsure: list[str] = []

    def add(self, piece: str) -> str:
        """Take a piece, and return the text of the answer that it makes known."""
        text = self._held + piece
        self._held = ""
        shown = []
        while text:
            if self._place in ("start", "gap"):
                text = self._read_opening(text)
                continue
            before, token, text = self._split(text)
            if self._place == "unsure":
                shown.append(self._read_unsure(before, token))
                continue
            if self._place == "answer":
                shown.append(before)
            elif before:
                self.reasoning.append(before)
            if token:
                self._place = "gap"
        return "".join(shown)

    def flush(self) -> str:
        """Return the rest of the answer, at the end of the reply."""
        if self._place == "thinking":
            self.reasoning += filter(None, [self._held])
            return ""
        return ("".join(self._unsure) if self._holds_back and self._place == "unsure" else "") + self._held

    def _read_opening(self, text: str) -> str:
        """Find out from the start of `text` whether reasoning or the answer follows, and return the rest."""
        start = text.lstrip()
        kept = text if self._place == "start" else start
        may_grow = False
        for markup in self._markups:
            for token in (*markup.reasoning, *markup.framing):
                if start.startswith(token):
                    self._endings = markup.endings
                    self._place = "thinking" if token in markup.reasoning else "gap"
                    self._awaited = [markup.reasoning[token]] if token in markup.reasoning else ()
                    return start.removeprefix(token)
                may_grow = may_grow or token.startswith(start)
        if may_grow:
            self._held = kept
            return ""
        if self._place == "start":
            self._place = "unsure"
            self._awaited = [token for markup in self._markups for token in markup.lone_closings]
        else:
            self._place = "answer"
            self._awaited = self._endings
        return kept

    def _split(self, text: str) -> tuple[str, str, str]:
        """Partition `text` at the first awaited token. An ending that may grow into one is held for the next piece."""
        for start in _TOKEN_START.finditer(text) if self._awaited else ():
            at = start.start()
            for token in self._awaited:
                if text.startswith(token, at):
                    return text[:at], token, text[at + len(token) :]
            if any(len(text) - at < len(token) and token.startswith(text[at:]) for token in self._awaited):
                self._held = text[at:]
                return text[:at], "", ""
        return text, "", ""

    def _read_unsure(self, before: str, token: str) -> str:
        """Take text that is the answer unless a closing token follows it, and return what is to be shown."""
        if not token:
            self._unsure.append(before)
            return "" if self._holds_back else before
        earlier = "".join(self._unsure)
        thought = earlier + before
        if self._is_only_mentioned(thought):
            self._place = "answer"
            self._awaited = ()
            return (thought if self._holds_back else before) + token
        self.reasoning += filter(None, [thought])
        self.had_lone_tag = True
        self.takes_back = bool(earlier) and not self._holds_back
        self._place = "gap"
        return ""

    def _is_only_mentioned(self, before: str) -> bool:
        """Return whether a closing token follows an opening one, or stands in code, in quotes or in a sentence."""
        line = before.rpartition("\n")[2]
        in_code = before.count("```") % 2 or line.count("`") % 2
        is_paired = any(token in before for markup in self._markups for token in markup.reasoning)
        return bool(is_paired or in_code or line.count('"') % 2 or _MID_SENTENCE.search(line[-2:]))
