"""`RedactionGuardrail`, and how it finds each kind of text."""

from __future__ import annotations

import re
from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass
from itertools import pairwise
from typing import Literal, TypeAlias

from groupchat._util.text import listing, suggest
from groupchat.errors import DefinitionError

Span: TypeAlias = tuple[int, int]

_LETTERS = r"A-Za-z0-9\u00c0-\u024f"
# In JSON or a repr, a line begins after the letter of an escape such as \n, where no word boundary is.
_AFTER_ESCAPE = r"(?<=\\[nrt])"
_EMAIL = re.compile(
    rf"(?:(?<![{_LETTERS}_.%+\\-])|(?<=\\)(?![nrt])|{_AFTER_ESCAPE})"
    rf"[{_LETTERS}_.%+-]++(?:'[{_LETTERS}_.%+-]++)?(?:@|%40)(?:[{_LETTERS}-]++\.){{1,10}}[A-Za-z]{{2,}}"
)
_IMAGE_ENDINGS = (".png", ".jpg", ".jpeg", ".gif", ".webp", ".avif", ".svg")  # as in bike@2x.png; none is a domain
_GAP = r"(?:[ \t\u00a0\u2009\u202f\u2010-\u2015.-]|\\t)"
_LINE_BREAK = re.compile(r"\r\n?|[\n\u2028]|(?:\\r)?\\n")
_WRAP = rf"{_GAP}{{0,3}}+(?:{_LINE_BREAK.pattern})[ \t>]{{0,24}}+-?"  # the next line may be indented, or quoted
_NOT_A_FRACTION = r"(?<!\d)(?<!\b0\.)"
_DIGIT_GROUPS = re.compile(rf"{_NOT_A_FRACTION}(?:\d{{4,}}+|\d{{1,3}}+{_WRAP}\d++)(?:(?:{_WRAP}|{_GAP}{{1,3}}+)\d++)*+")
_GROUP_START = re.compile(_NOT_A_FRACTION)
_CARD_LAYOUTS = ({4, 8, 12, 16}, {4, 10})  # after how many digits a card's number has a gap
_CARD_PREFIX = re.compile(r"2[2-7]|[3-6]")
_CARD_LENGTHS = range(13, 20)
_STREET_WORDS = "street|st|road|rd|avenue|ave|lane|ln|boulevard|blvd|terrace|crescent"
_ALSO_PLAIN_WORDS = "Drive|Dr|Way|Court|Ct|Place|Pl|Close|Square|Sq|Parkway|Highway"  # so only with capitals
_STREET = re.compile(
    rf"(?:\b|{_AFTER_ESCAPE})\d{{1,5}}[A-Za-z]?,? "
    rf"(?:(?:[A-Z0-9][\w'.-]{{0,24}} ){{1,4}}(?:{_ALSO_PLAIN_WORDS}|(?i:{_STREET_WORDS}))"
    r"|(?:[a-z']{2,24} ){1,2}(?:street|road|avenue|lane|boulevard))\b"
)


def _whole(found: re.Match[str]) -> Iterator[Span]:
    yield found.span()


def _emails_in(found: re.Match[str]) -> Iterator[Span]:
    if not found[0].lower().endswith(_IMAGE_ENDINGS):
        yield found.span()


def _cards_in(found: re.Match[str]) -> Iterator[Span]:
    """Find card numbers in a match.

    Each run of digit groups is tried, since other numbers, such as an expiry date, may stand right beside a card's.
    """
    text = found.string
    groups = list(re.compile(r"\d+").finditer(text, *found.span()))
    wraps = [bool(_LINE_BREAK.search(text, one.end(), following.start())) for one, following in pairwise(groups)]
    wraps.append(False)
    for first, start in enumerate(groups):
        if (len(start[0]) < 4 and not wraps[first]) or not _GROUP_START.match(text, start.start()):
            continue
        digits = ""
        gaps: dict[int, bool] = {}  # after how many digits each gap comes, and whether it is a line break
        for at, group in enumerate(groups[first : first + 6], first):
            if len(digits) + len(group[0]) >= _CARD_LENGTHS.stop:
                break
            digits += group[0] if group[0].isascii() else "".join(str(int(digit)) for digit in group[0])
            if not _CARD_PREFIX.match(digits) and digits != "2":
                break
            if len(digits) in _CARD_LENGTHS and _may_wrap_so(gaps) and _passes_luhn(digits):
                yield start.start(), group.end()
            gaps[len(digits)] = wraps[at]


def _may_wrap_so(gaps: dict[int, bool]) -> bool:
    """Return whether the line breaks in a run of digits fit a card number that has wrapped.

    The check digit is not enough, since a tenth of the runs in a table of numbers have a right one.
    """
    spaces = {after for after, is_break in gaps.items() if not is_break}
    breaks = len(gaps) - len(spaces)
    return not breaks or (breaks <= 1 + bool(spaces) and any(spaces <= layout for layout in _CARD_LAYOUTS))


def _passes_luhn(digits: str) -> bool:
    return sum(sum(divmod(int(digit) * (1 + at % 2), 10)) for at, digit in enumerate(reversed(digits))) % 10 == 0


@dataclass(frozen=True)
class Finder:
    """Finds one kind of secret. `pattern` matches a candidate, and `spans` says which parts of the match to redact."""

    pattern: re.Pattern[str]
    replacement: str
    spans: Callable[[re.Match[str]], Iterable[Span]] = _whole


_KINDS = {
    "card": Finder(_DIGIT_GROUPS, "[card number]", _cards_in),
    "email": Finder(_EMAIL, "[email address]", _emails_in),
    "street": Finder(_STREET, "[street address]"),
}


class RedactionGuardrail:
    """For a pattern's `guardrails=`. It replaces text before any model, store, event or trace gets it.

    Args:
        kinds: "card" for card numbers, "email" for email addresses, "street" for English street addresses,
            or regular expressions of your own, made with `re.compile`.
        replacement: What stands in its place. By default, its kind in brackets.
        allow: Exact texts that stay, such as your own support address.
        keep: Context variables that are stored as they are. Models are still shown them redacted.

    Raises:
        DefinitionError: There is no kind, one is unknown, or the replacement would itself be replaced.
    """

    def __init__(
        self,
        *kinds: Literal["card", "email", "street"] | re.Pattern[str],
        replacement: str | None = None,
        allow: Iterable[str] = (),
        keep: Iterable[str] = (),
    ) -> None:
        if not kinds:
            raise DefinitionError(f"RedactionGuardrail takes one or more of {listing(_KINDS)} and re.compile(...).")
        if isinstance(allow, str) or isinstance(keep, str) or not isinstance(replacement, str | None):
            raise DefinitionError("allow= and keep= of RedactionGuardrail are lists, and replacement= is text.")
        self._finders = [_finder(kind, replacement) for kind in kinds]
        self._allowed = {text.casefold() for text in allow}
        self._kept = frozenset(keep)
        self._names = [kind if isinstance(kind, str) else "pattern" for kind in kinds]
        for finder in self._finders:
            if any(self._spans_in(finder.replacement, 0)):
                raise DefinitionError(f"{finder.replacement!r} would itself be redacted. Choose another replacement=.")

    def __repr__(self) -> str:
        return f"RedactionGuardrail({listing(self._names)})"

    def _spans_in(self, text: str, start: int) -> Iterator[tuple[int, int, str]]:
        for finder in self._finders:
            for found in finder.pattern.finditer(text, start):
                for first, last in finder.spans(found):
                    if first < last and text[first:last].casefold() not in self._allowed:
                        yield first, last, finder.replacement


def _finder(kind: object, replacement: str | None) -> Finder:
    if isinstance(kind, re.Pattern) and isinstance(kind.pattern, str):
        found = Finder(kind, "[redacted]")
    elif isinstance(kind, str) and kind in _KINDS:
        found = _KINDS[kind]
    else:
        hint = suggest(str(kind), _KINDS) or f" It knows {listing(_KINDS)}."
        raise DefinitionError(f"RedactionGuardrail has no kind {kind!r}.{hint} Give your own as re.compile(...).")
    return found if replacement is None else Finder(found.pattern, replacement, found.spans)
