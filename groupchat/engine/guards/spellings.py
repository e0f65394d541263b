"""Whether a value occurs in a text, in any of the ways in which people write it.

A model writes 12.5, 3 or 2026-03-04 where a person wrote "12,50 €", "three" or "March 4th". Libraries read the number
words and the dates, and are loaded only when a value is not found as it stands.
"""

from __future__ import annotations

import re
import unicodedata
from collections.abc import Iterator
from contextlib import suppress
from datetime import date, datetime, time
from decimal import Decimal
from functools import lru_cache

LANGUAGES = ("en", "de", "es", "fr", "it", "nl", "pt")
LONGEST_PROSE = 4000  # characters; longer texts are data, in which only digits are looked for

_NUMBER = re.compile(r"\d+(?:[.,'’\u00a0\u202f]\d+| \d{3}(?!\d))*")
_AS_NUMBER = re.compile(r"[^\w\s]? ?(\d[\d.,]*) ?[^\w\s]?")  # with or without a currency's sign
_PIECE = re.compile(r"[^\W\d_]+|\d+")
_GAP = r"[\W_]{0,3}"
_LONG_CODE = re.compile(r"(?=(?:[a-z]*\d){9})[a-z\d]{9,40}")  # with nine digits or more, which a date has not
# Latin, Greek and Cyrillic. Scripts that put no spaces between words have no edge to look for.
_IN_A_WORD = r"[0-9a-z\u00c0-\u052f]"
_EDGE_BEFORE = rf"(?<!{_IN_A_WORD})(?!(?<=\d\.)\d)"
_EDGE_AFTER = rf"(?!{_IN_A_WORD})(?!(?<=\d)\.\d)"
_ISO_DATE = re.compile(r"\d{4}-\d\d-\d\d")
_MOMENT = re.compile(r"(\d{4}-\d\d-\d\d)?[T ]?(?:(\d\d?):(\d\d)(?::00)?(?:Z|[+-]\d\d:\d\d)?)?")


def occurs(value: object, text: str) -> bool:
    """Whether the value stands in the text as a whole word or number. Case, spaces and hyphens do not count."""
    if isinstance(value, int | float | Decimal):
        is_found = number_in(value) in _numbers_in(text)
        return is_found or (
            isinstance(value, int) and _LONG_CODE.fullmatch(str(value)) is not None and occurs(str(value), text)
        )
    return bool(_PIECE.search(str(value))) and re.search(_pattern_of(_folded(str(value))), _folded(text)) is not None


def _pattern_of(value: str) -> str:
    pieces = _PIECE.findall(value)
    compact = "".join(pieces)
    if "@" in value:  # lee@corp.com is not in ann.lee@corp.com
        return rf"(?<!\w[._+-]){_EDGE_BEFORE}{_GAP.join(map(re.escape, pieces))}{_EDGE_AFTER}(?![.-][a-z])"
    if not _LONG_CODE.fullmatch(compact):
        return _EDGE_BEFORE + _GAP.join(map(re.escape, pieces)) + _EDGE_AFTER
    # People group the digits of a phone or an account as they like, and leave out their own country's prefix.
    forms = [_GAP.join(compact)]
    if value.startswith("+"):
        forms += ["0?" + _GAP.join(compact[length:]) for length in (1, 2, 3)]
    return f"{_EDGE_BEFORE}(?:{'|'.join(forms)}){_EDGE_AFTER}"


def is_spelt_in(value: object, text: str, today: date) -> bool:
    """Whether the value occurs in the text, also as a number in words or as a date or time in another form."""
    if occurs(value, text):
        return True
    if (number := number_in(value)) is not None:
        return number in _numbers_in(text) or (len(text) <= LONGEST_PROSE and number in _numbers_in_words(text))
    moment = _MOMENT.fullmatch(str(value))
    if not moment or not any(moment.groups()) or len(text) > LONGEST_PROSE:
        return False
    found = [one for _, one in _moments_in(text, today)]
    has_day = not moment[1] or any(one.date().isoformat() == moment[1] for one in found)
    clock = moment[2] and (int(moment[2]), int(moment[3]))
    return has_day and (not clock or any((one.hour, one.minute) == clock for one in found))


def is_stated_in(value: object, text: str, today: date) -> bool:
    """Whether the text leaves no doubt of the value. "40" does not state -40, and "1,200" does not state 200."""
    number = number_in(value)
    if number is None:
        return is_spelt_in(value, text, today)
    if str(value).startswith("-") and not re.search(r"(?<!\w)[-\u2212]\W?\d", text):
        return False

    def unless_another_number(found: re.Match[str]) -> str:
        readings = list(_readings(found[0]))
        return " " if readings and number not in readings and not found[0].isdigit() else found[0]

    return is_spelt_in(value, _NUMBER.sub(unless_another_number, text), today)


def is_abbreviated_in(value: object, text: str) -> bool:
    """Whether the text has the initials of a name, with at most one letter more, as "NYC" has those of "New York"."""
    words = value.split() if isinstance(value, str) else []
    if len(words) < 2 or not all(word.isalpha() for word in words):
        return False
    initials = "".join(word[0] for word in words).upper()
    return re.search(rf"\b{initials}[A-Z]?\b", text.replace(".", "")) is not None


def has_other_number(text: str, known: str) -> bool:
    """Whether the text has a number that `known` lacks. The word for one is left out, since it is mostly no number."""
    in_words = _numbers_in_words(re.sub(r"\d", "", text[:LONGEST_PROSE])) - {0, 1}
    return not all(occurs(number, known) for number in (*map(int, re.findall(r"\d{1,18}", text)), *in_words))


def number_in(value: object) -> Decimal | None:
    """Return the number that a value is, also if it is text such as "$1,610". A code such as "007" is none."""
    if isinstance(value, int | float | Decimal):
        number = Decimal(str(int(value) if isinstance(value, bool) else value))
        return abs(number) if number.is_finite() else None
    found = _AS_NUMBER.fullmatch(str(value))
    return next(_readings(found[1]), None) if found and not re.match(r"0\d", found[1]) else None


def relative_dates(text: str, today: date) -> dict[str, date]:
    """Return the phrases that name a day with no digit, such as "tomorrow". Shorter ones are mostly other words."""
    found = _moments_in(text, today) if len(text) <= LONGEST_PROSE else ()
    return {words: one.date() for words, one in found if len(words) >= 6 and not re.search(r"\d", words)}


def today_in(instructions: str) -> date:
    """Return the day from which "tomorrow" counts: the first ISO date in the instructions, or else the clock's."""
    for written in _ISO_DATE.findall(instructions):
        with suppress(ValueError):
            return date.fromisoformat(written)
    return date.today()


@lru_cache(maxsize=64)
def _folded(text: str) -> str:
    """Return the text in lower case, with the digits of every script as ASCII ones."""
    text = text.casefold()
    return text if text.isascii() else re.sub(r"\d", lambda digit: str(unicodedata.digit(digit[0])), text)


@lru_cache(maxsize=64)  # a call may hold a thousand values, all from one result
def _numbers_in(text: str) -> frozenset[Decimal]:
    written = _NUMBER.findall(text.replace("\u066b", ".").replace("\u066c", ","))  # the Arabic separators
    items = [item for one in written for item in re.split(r"[,\s]", one)]  # "12,15" may be a list
    return frozenset(number for one in {*written, *items} for number in _readings(one))


def _readings(written: str) -> Iterator[Decimal]:
    """Yield what a run of digits and separators can mean, likeliest first. "1.200" is 1.2 or 1200, by the country."""
    if re.fullmatch(r"\d+(\.\d+)?", written):
        yield Decimal(written)
    grouped = re.fullmatch(r"(\d{1,3}(\D)(?:\d{2,3}\2)*\d{3})(?:(?!\2)[.,](\d+))?", written)
    if grouped:
        yield Decimal(f"{grouped[1].replace(grouped[2], '')}.{grouped[3] or 0}")
    if re.fullmatch(r"\d+,\d+", written):
        yield Decimal(written.replace(",", "."))


@lru_cache(maxsize=256)
def _numbers_in_words(text: str) -> frozenset[Decimal]:
    from text_to_num import alpha2digit

    return frozenset(number for one in LANGUAGES for number in _numbers_in(alpha2digit(text, one, threshold=0)))


@lru_cache(maxsize=256)
def _moments_in(text: str, today: date) -> tuple[tuple[str, datetime], ...]:
    """Return the phrases that name a day or a time, each with what it means."""
    from dateparser import parse
    from dateparser.search import search_dates

    settings = {"RELATIVE_BASE": datetime.combine(today, time()), "PREFER_DATES_FROM": "future"}
    found = []
    for language in LANGUAGES:
        with suppress(ValueError, OverflowError):  # digits that look like a date, and are out of range
            for words, moment in search_dates(text, [language], settings) or ():
                # The search counts a phrase from the one before it, and misreads some, such as "day after tomorrow".
                found.append((words, parse(words, languages=[language], settings=settings) or moment))
    return tuple(found)
