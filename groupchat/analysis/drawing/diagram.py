"""What is drawn: boxes, and arrows with their labels."""

from __future__ import annotations

import textwrap
import unicodedata
from dataclasses import dataclass, field

from groupchat._util.text import printable

MAX_LABEL = 120
COLOURS = {
    "context": "#047857",
    "model": "#1d4ed8",
    "tool": "#b45309",
    "guardrail": "#b91c1c",
    "after": "#4b5563",
    "unknown": "#7e22ce",
    "plain": "#4b5563",
}


@dataclass(frozen=True)
class Box:
    key: str
    name: str
    kind: str  # agent, user, hub (a manager, say), start, end or outside
    turns: tuple[int, ...] = ()  # when it spoke, in a drawing of one chat


@dataclass(frozen=True)
class Arrow:
    source: str
    target: str
    kind: str  # a key of COLOURS
    title: str = ""  # the kind, in words
    condition: str = ""
    taken: bool = False
    traffic: int = 0  # how often it was taken, in a drawing of many chats

    @property
    def label(self) -> str:
        return f"{self.title}: {self.condition}" if self.title and self.condition else self.title or self.condition


@dataclass
class Diagram:
    """The boxes and arrows of a drawing. The first box is where the chat starts."""

    boxes: list[Box] = field(default_factory=list)
    arrows: list[Arrow] = field(default_factory=list)


def one_line(text: str) -> str:
    """Put text on one line, and escape what is unsafe in a terminal or in XML."""
    return " ".join(printable(text).split()).replace("\ufffe", "\\ufffe").replace("\uffff", "\\uffff")


def wrap_lines(text: str, columns: int) -> list[str]:
    text = one_line(text)
    if len(text) > MAX_LABEL:
        text = f"{text[: MAX_LABEL - 1].rstrip()}…"
    if any(is_wide(character) for character in text):
        columns = columns * 3 // 5
    return textwrap.wrap(text, columns, break_on_hyphens=False)


def is_wide(character: str) -> bool:
    return unicodedata.east_asian_width(character) in "WF"
