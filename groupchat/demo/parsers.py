"""The values in a customer's words. Each function gives all the readings, so that its caller need not guess."""

from __future__ import annotations

import re
from collections.abc import Iterator
from contextlib import suppress
from datetime import date, timedelta

MODELS = ("city", "mountain", "electric", "cargo")
_ONES = "one two three four five six seven eight nine ten eleven twelve thirteen fourteen fifteen"
_WORDS = {word: number for number, word in enumerate(_ONES.split(), 1)} | {"twenty": 20, "thirty": 30}
_NUMBER = rf"(?<![\w.,/-])(?:[0-9]{{1,9}}|{'|'.join(_WORDS)})"
_WEEKDAYS = ("monday", "tuesday", "wednesday", "thursday", "friday", "saturday", "sunday")
_YEAR = "january february march april may june july august september october november december"
_MONTHS = _YEAR.split()
_WEEKDAY = "|".join(_WEEKDAYS)
_MONTH = "|".join([*_MONTHS, *(month[:3] for month in _MONTHS)])
_ENDING = r"until|till|to|through|by|before|after|end(?:s|ing)?|finish(?:ing)?|return(?:ed|ing)?|back|off"
_DAY = re.compile(
    rf"""\b(?P<end>(?:{_ENDING})\ (?:it\ )?(?:on\ )?(?:the\ )?)?(?:
      (?P<iso>[0-9]{{4}}-[0-9]{{1,2}}-[0-9]{{1,2}})
    | (?:(?P<named>{_WEEKDAY}),?\ (?:the\ )?)? (?:
          (?P<day>[0-9]{{1,2}})(?:st|nd|rd|th)?\ (?:of\ )?(?P<month>{_MONTH})
        | (?P<month_first>{_MONTH})\ (?P<day_last>[0-9]{{1,2}})(?:st|nd|rd|th)?(?!\ (?:day|week))
      )(?:,?\ (?P<year>[0-9]{{4}}))?
    | (?P<near>day\ after\ tomorrow|tomorrow|today)
    | in\ (?P<count>{_NUMBER}|a)\ (?P<unit>day|week)s?
    | (?P<which>next\ )?(?P<weekday>{_WEEKDAY})
    )\b""",
    re.VERBOSE,
)
_VAGUE_DAY = re.compile(
    rf"\b(next|last|following|that) (week|month|year)|after next|\b(last|week on) ({_WEEKDAY})|({_WEEKDAY}) week\b"
    rf"|({_WEEKDAY}) (in|of) ({_MONTH}|the|next)\b|({_WEEKDAY}) (after|before) (?![0-9]|lunch|noon|work)"
)
_RATING = r"(?:rate \w+|rating:?|give you)"
_SPAN = re.compile(rf"({_NUMBER}|\ba)[ -](day|week|fortnight)s?\b")
_VAGUE_SPAN = re.compile(rf"\bhalf\b|{_NUMBER}( or | to |-| ){_NUMBER}[ -](day|week)|\b(twenty|thirty)-")
_NEGATION = re.compile(r"\b(not|never|no|dont|cant|wont|keep|without|except|neither|instead of|rather than)\b|n't\b")
_CLAUSE_END = re.compile(
    r"([,.;!?](?=\s|$)|\b(?:but|so|because)\b|\band (?=cancel|book|keep|do)| (?=not |instead of |rather than ))"
)


def affirmed(text: str) -> str:
    """Without the clauses that say what is not wanted."""
    return "".join(part for part in _CLAUSE_END.split(plain(text)) if not _NEGATION.search(part))


def plain(text: str) -> str:
    """In lower case, and without what only looks like a denial."""
    text = " ".join(re.sub("[‘’`´ʼ]", "'", text.lower()).split())
    return re.sub(r"\bno\.? ?(?=[0-9]{3})|can(no|')t wait to |\bno (problem|worries)\b", "", text)


def is_taken_back(text: str) -> bool:
    """Whether it ends in second thoughts."""
    return bool(re.search(r"\b(no|don'?t|do not|wait|keep it|never ?mind|forget it|my mind)[ .!]*$", plain(text)))


def models_in(text: str) -> list[str]:
    text = re.sub(r"\be-?bike", "electric bike", re.sub(r"\b(the|your|this) city\b(?! bike| one|\W*$)", "", text))
    return [model for model in MODELS if re.search(rf"\b{model}\b", text)]


def wants_several(text: str) -> bool:
    counts = re.findall(rf"({_NUMBER}) (?:(?:{'|'.join(MODELS)}) )?(?:e-?)?(?:bike|bicycle)", _DAY.sub("", text))
    return any(_value(count) != 1 for count in counts)


def spans_in(text: str) -> list[int]:
    """In days."""
    text = re.sub(r"(\$ ?[0-9.]+|dollars|bucks) a \w+", "", _DAY.sub("", text))  # a price
    days = {"day": 1, "week": 7, "fortnight": 14}
    return [] if _VAGUE_SPAN.search(text) else [_value(count) * days[unit] for count, unit in _SPAN.findall(text)]


def speaks_of_a_span(text: str) -> bool:
    return bool(re.search(r"\b(days|weeks)\b", _DAY.sub("", text)))


def first_days_in(text: str, today: date) -> list[date]:
    found = [day for match in _DAY.finditer(text) if not match["end"] for day in _readings(match, today)]
    return [] if _VAGUE_DAY.search(text) else sorted(set(found))


def reservations_in(text: str) -> list[int]:
    numbers = re.findall(r"(?<![\w.,/$-])[0-9]{3,9}\b(?![.,/-][0-9]| (?:day|week|star))", _DAY.sub("", text))
    return sorted(set(map(int, numbers)))


def ratings_in(text: str) -> list[int]:
    """Only on a scale of five."""
    scales = re.findall(r"(?:out of |/ ?)(\w+)", text)
    if set(scales) - {"5", "five"} or re.search(rf"\bhalf\b|{_NUMBER}( or | to |-){_NUMBER}", text):
        return []
    said = re.findall(rf"({_NUMBER})(?: stars?\b| out of | ?/)", re.sub(r"(out of |/ ?)(5|five)", r"\1", text))
    return list(map(_value, said or re.findall(rf"\b{_RATING}(?: is)? (?:a )?({_NUMBER})\W*$", text)))


def is_a_verdict(text: str) -> bool:
    """Whether a clause of it is a rating and nothing else, so that the rating cannot be of something else."""
    giving = r"(?:(?:i|we)(?:'d| would)? )?(?:(?:give|rate) (?:you|it) |(?:my )?rating(?: is|:)? )?(?:a )?"
    rating = rf"\W*{giving}{_NUMBER}(?: stars?| out of \w+| ?/ ?5)?(?: stars)?\W*"
    return any(re.fullmatch(rating, clause) for clause in _CLAUSE_END.split(text))


def leading_number(text: str) -> list[int]:
    """A number that a comment follows."""
    return lone_number(_CLAUSE_END.split(text)[0])


def lone_number(text: str) -> list[int]:
    """A number that is the whole answer."""
    lead_in = r"(?:(?:for|just|only|it's|it is|make it|a) )*"
    found = re.fullmatch(rf"\W*{lead_in}#?({_NUMBER})(?:,? (?:please|thanks))?[ .!]*", text)
    return [_value(found[1])] if found else []


def in_words(day: date) -> str:
    return f"{_WEEKDAYS[day.weekday()].title()} {day.day} {_MONTHS[day.month - 1].title()}"


def _value(count: str) -> int:
    return 1 if count == "a" else _WORDS.get(count) or int(count)


def _readings(match: re.Match[str], today: date) -> Iterator[date]:
    with suppress(ValueError, OverflowError):  # there is no such day
        if match["iso"]:
            yield date(*map(int, match["iso"].split("-")))
        elif match["near"]:
            yield today + timedelta(["today", "tomorrow", "day after tomorrow"].index(match["near"]))
        elif match["unit"]:
            yield today + timedelta(_value(match["count"]) * (7 if match["unit"] == "week" else 1))
        elif match["weekday"]:
            ahead = (_WEEKDAYS.index(match["weekday"]) - today.weekday()) % 7
            is_this_week = today.weekday() + ahead < len(_WEEKDAYS)
            if ahead or not match["which"]:
                yield today + timedelta(ahead)
            if not ahead or (match["which"] and is_this_week):  # people mean either
                yield today + timedelta(ahead + 7)
        else:
            month = [name[:3] for name in _MONTHS].index((match["month"] or match["month_first"])[:3]) + 1
            day = int(match["day"] or match["day_last"])
            has_passed = (month, day) < (today.month, today.day)
            found = date(int(match["year"] or today.year + has_passed), month, day)
            if match["named"] in (None, _WEEKDAYS[found.weekday()]):
                yield found
