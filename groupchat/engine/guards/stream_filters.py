"""Streaming text past regular expressions: only what might still become a match is held back."""

from __future__ import annotations

import re
from collections.abc import Callable, Sequence
from functools import lru_cache
from typing import TYPE_CHECKING, Any

from groupchat._util.overrides import is_builtin
from groupchat._util.regexes import late_regex
from groupchat.agents.agent import AgentBase
from groupchat.agents.guardrails import RegexGuardrail
from groupchat.engine.effects import TextFilter

if TYPE_CHECKING:
    from groupchat.agents.redactor import Redactor

_FLAGS = ("ASCII", "IGNORECASE", "MULTILINE", "DOTALL", "VERBOSE")
_FLAGS_IN_FRONT = late_regex(r"\A(?:\(\?[aimsux]+\))+")
_BOUNDARY = late_regex(r"\[\^?\]?(?:\\.|[^\]\\])*\]|(?P<boundary>\\[bB])|\\.", re.DOTALL)  # outside any [...]
_FAR_LOOKAHEAD = late_regex(r"\(\?[=!](?!(?:\\.|\[[^\]]*\]|[^\\()\[*+{])*\))")  # with a group or a repeat in it
_ALWAYS_SEARCHED = 64  # characters; when more are held back, they are searched again only once they have grown by half
_KEPT_BEHIND = 1024  # characters already shown, for the expressions that look behind
_LONGEST_SEARCH = 0.05  # seconds, after which the text just waits


def stopping_patterns(agent: AgentBase) -> list[re.Pattern[str]] | None:
    """Return the patterns of the agent's output guardrails, or None if one of them needs the whole reply."""
    guardrails = agent.output_guardrails
    patterns = [one.regex for one in guardrails if isinstance(one, RegexGuardrail) and is_builtin(one.check)]
    return patterns if len(patterns) == len(guardrails) else None


def build_text_filter(redactor: Redactor | None, agent: AgentBase, *first: TextFilter) -> TextFilter:
    """Return the filters that `agent`'s streamed text goes through."""
    filters = list(first)
    if redactor:
        filters.append(_HoldBack(redactor.patterns, redactor.text))
    if patterns := stopping_patterns(agent):
        filters.append(_UntilAMatch(patterns))
    return filters[0] if len(filters) == 1 else _InTurn(filters)


class _InTurn:
    def __init__(self, filters: Sequence[TextFilter]) -> None:
        self._filters = filters

    def feed(self, text: str) -> str:
        for one in self._filters:
            text = one.feed(text)
        return text

    def finish(self) -> str:
        text = ""
        for one in self._filters:
            text = one.feed(text) + one.finish()
        return text


class _HoldBack:
    """Shows the text through `show(text, start, stop)`, as far as no more of it can change the matches.

    A search reads all that is held back. Searching at every piece would make a long row of numbers cost the square
    of its length, so the searches thin out as it grows.
    """

    def __init__(self, patterns: Sequence[re.Pattern[str]], show: Callable[[str, int, int], str]) -> None:
        self._patterns = patterns
        self._show = show
        self._text = ""
        self._shown = 0
        self._pieces: list[str] = []  # since the last search
        self._due_in = 0  # characters

    def feed(self, text: str) -> str:
        self._pieces.append(text)
        self._due_in -= len(text)
        if not text or self._due_in > 0:
            return ""
        self._join_pieces()
        shown = self._show_until(self._settled())
        held = len(self._text) - self._shown
        self._due_in = held // 2 if held > _ALWAYS_SEARCHED else 0
        return shown

    def finish(self) -> str:
        self._join_pieces()
        return self._show_until(len(self._text))

    def _join_pieces(self) -> None:
        dropped = max(self._shown - _KEPT_BEHIND, 0)
        self._text = "".join([self._text[dropped:], *self._pieces])
        self._shown -= dropped
        self._pieces = []

    def _settled(self) -> int:
        end = min(_open_from(pattern, self._text, self._shown) for pattern in self._patterns)
        spans = [found.span() for pattern in self._patterns for found in pattern.finditer(self._text, self._shown)]
        for first, last in sorted(spans, reverse=True):
            if first < end < last:
                end = first
        return end

    def _show_until(self, end: int) -> str:
        start = self._shown
        self._shown = end
        return self._show(self._text, start, end) if start < end else ""


class _UntilAMatch(_HoldBack):
    """A reply that matches is withheld, so nothing is shown from its first match on."""

    def __init__(self, patterns: Sequence[re.Pattern[str]]) -> None:
        super().__init__(patterns, lambda text, start, stop: text[start:stop])

    def _show_until(self, end: int) -> str:
        matches = (pattern.search(self._text, self._shown) for pattern in self._patterns)
        return super()._show_until(min([end, *(found.start() for found in matches if found)]))


def _open_from(pattern: re.Pattern[str], text: str, start: int) -> int:
    """Return the first place from which a match might still begin or change."""
    unfinished = _unfinished(pattern)
    if unfinished is None:
        return start
    try:
        found = unfinished.search(text, start, partial=True, timeout=_LONGEST_SEARCH)
    except TimeoutError:
        return start
    return int(found.start()) if found else len(text)


@lru_cache(maxsize=256)
def _unfinished(pattern: re.Pattern[str]) -> Any:
    """Compile a pattern that never matches, and so reports each try that reaches the end of the text.

    That takes the `regex` package, since `re` has no partial matches.
    """
    import regex

    if _FAR_LOOKAHEAD.search(pattern.pattern):  # a partial search misses tries that end inside one
        return None
    flags = sum(getattr(regex, name) for name in _FLAGS if pattern.flags & getattr(re, name))
    body = _FLAGS_IN_FRONT.sub("", pattern.pattern) + ("\n" if pattern.flags & re.VERBOSE else "")
    # What a boundary at the very end comes to depends on the next character.
    body = _BOUNDARY.sub(lambda found: rf"(?:{found[0]}|\Z[\s\S])" if found["boundary"] else found[0], body)
    try:
        return regex.compile(rf"(?:{body})\Z[\s\S]", flags)
    except regex.error:
        return None
