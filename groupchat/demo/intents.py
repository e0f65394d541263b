"""What a customer wants, as far as their messages have said it, and what the desk does about it."""

from __future__ import annotations

import re
from dataclasses import dataclass, field, replace
from datetime import date
from typing import Any

from groupchat.demo import parsers
from groupchat.demo.shop import LONGEST_RENTAL

SUGGESTIONS = (
    "What bikes do you have?",
    "Book a cargo bike for 3 days from tomorrow",
    "Look up reservation 1234",
    "Cancel reservation 1234",
    "I have some feedback",
)
_OFFER = "\n".join(["I understand messages such as these:\n", *(f"- {one}" for one in SUGGESTIONS)])
_WORDS_FOR = {
    "prices": r"\b(prices?|costs?|models|rates)\b|how much|availab|\b(what|which) (\w+ ){0,3}bikes|do you (have|rent)",
    "change": r"\b(change|move|extend|shorten|reschedule)\b.*(reservation|booking|[0-9]{4})",
    "cancel": r"\bcancel\b",
    "book": (
        r"\b(book|reserve|rent|hire|borrow)\b|\b(make|like|want|need) an? (new )?(reservation|booking)"
        r"|\b(like|want|need|get|take) (\w+ ){1,2}(e-?)?(bike|bicycle)"
    ),
    "find": r"\b(look|looking) up|\b(status|check|find|show)\b|\bmy (reservation|booking)|\bcancell?ed\b",
    "rate": (
        r"feedback|\brat(e|ing)\b(?! for)|review|opinion|complain"
        r"|\bstars?\b|out of (5|five)|\b[0-9]/5\b(?!/)|give you a [1-5]\W*$"
    ),
}
# Before its verb, one of these makes a sentence a question or a thought, and no order.
_MUSING = (
    r"\b(if|whether|what|why|when|who|did|was|were|has|had|might|maybe|should|told|said|thanks? (you )?for)\b[^,.;!?]*"
)
_COURTESY = r"\b(thanks?|thank you|cheers|bye|goodbye|nice day|good day)\b"
_ASSENT = r"\W*(yes|yep|yeah|ok|okay|sure|fine|great|good|perfect)(,? please)?\W*"
_TERMS = r"\b(how|free|fees?|charges?|penalty|policy)\b"
_GIVING_UP = r"never ?mind|forget it|\b(stop|keep)\b|^\W*(no|nope)\W*(thanks?|thank you)?\W*$"


@dataclass(frozen=True)
class Intent:
    """Each list has the readings of one value. It is known when there is exactly one."""

    kind: str = "unclear"
    text: str = ""
    models: list[str] = field(default_factory=list)
    spans: list[int] = field(default_factory=list)
    first_days: list[date] = field(default_factory=list)
    numbers: list[int] = field(default_factory=list)  # of reservations, or ratings
    wants_several: bool = False
    set_aside: Intent | None = None  # a booking, while a question about prices is answered


@dataclass(frozen=True)
class Move:
    """What to say, or else which tool to call. With no desk, whoever has the turn says it."""

    desk: str | None
    says: str = ""
    tool: str = ""
    arguments: dict[str, Any] = field(default_factory=dict)


def heard(text: str, before: Intent, today: date) -> Intent:
    """`before` is the wish that the desk has asked about, and not acted on."""
    words = parsers.affirmed(text)
    kind = _kind_of(words)
    gives_up = kind is None and (re.search(_GIVING_UP, parsers.plain(text)) or _kind_of(parsers.plain(text)))
    if gives_up or parsers.is_taken_back(text):
        return Intent("nothing")
    if kind == "musing":
        kind = "find" if parsers.reservations_in(words) else "unclear"
    if kind == "prices" and before.kind == "book" and move_for(before, today).says:
        return Intent(kind, set_aside=before)
    if kind == "rate" and before.kind != "rate" and not parsers.is_a_verdict(words):
        return Intent(kind)
    if kind and kind != before.kind:
        return _with_values(Intent(kind), text, words, today)
    if before.kind in ("book", "cancel", "find", "rate") and move_for(before, today).says:
        after = _with_values(before, text, words, today)
        if after != replace(before, text=text) or not re.search(_COURTESY, words):
            return after
    if kind or parsers.reservations_in(words):
        return _with_values(Intent(kind or "find"), text, words, today)
    if re.search(_COURTESY, words):
        return Intent("courtesy")
    if re.fullmatch(_ASSENT, words):
        return Intent("assent")
    return Intent("prices" if parsers.models_in(words) or "bikes" in words else "unclear")


def move_for(wish: Intent, today: date) -> Move:
    match wish.kind:
        case "prices":
            return Move("Information", tool="list_bikes")
        case "book":
            return _booking(wish, today)
        case "cancel" | "find" if len(wish.numbers) == 1:
            return Move("Reservations", tool=f"{wish.kind}_reservation", arguments={"reservation_id": wish.numbers[0]})
        case "cancel" | "find":
            which = f"One at a time, please: {' or '.join(map(str, wish.numbers))}?"
            return Move("Reservations", which if wish.numbers else "What is the number of your reservation?")
        case "rate" if len(wish.numbers) == 1 and 1 <= wish.numbers[0] <= 5:
            return Move("Feedback", tool="save_feedback", arguments={"rating": wish.numbers[0], "comment": wish.text})
        case "rate":
            return Move("Feedback", "How would you rate us, from 1 to 5?")
        case "change":
            return Move("Reservations", "I cannot change a reservation, but I can cancel it and make a new one.")
        case "nothing":
            return Move(None, "All right, I am changing nothing.")
        case "courtesy":
            return Move(None, "You are welcome. Enjoy the ride!")
        case "assent":
            return Move(None, "Is there anything else that I can do?")
        case "greeting":
            return Move(None, f"Hello! {_OFFER}")
    return Move(None, f"I am not sure what you would like. {_OFFER}")


def _kind_of(words: str) -> str | None:
    kinds = [kind for kind, pattern in _WORDS_FOR.items() if re.search(pattern, words)]
    if not kinds:
        return "greeting" if re.fullmatch(r"\W*(hi|hello|hey|help|good \w+(ing|noon))( there)?\W*", words) else None
    if kinds[0] == "prices":
        return "musing" if "cancel" in kinds else "prices"
    if kinds[0] == "cancel" and re.search(_TERMS, words):
        return "musing"
    if kinds[0] == "cancel" and re.search(r"\b(book|reserve|rent|hire) an?\b", words):
        return "unclear"
    if kinds[0] in ("cancel", "book") and re.search(f"{_MUSING}({_WORDS_FOR[kinds[0]]})", words):
        return "musing"
    return "rate" if "rate" in kinds and kinds[0] != "cancel" and parsers.ratings_in(words) else kinds[0]


def _with_values(wish: Intent, text: str, words: str, today: date) -> Intent:
    """A new value replaces an earlier one. A bare number answers the question that was asked."""
    lone = parsers.lone_number(words)
    if wish.kind == "rate":
        ratings = parsers.ratings_in(words) or parsers.leading_number(words)
        return replace(wish, text=text, numbers=[] if "?" in text else ratings)
    if wish.kind != "book":
        return replace(wish, text=text, numbers=parsers.reservations_in(words) or lone or wish.numbers)
    was_asked_for_days = len(wish.models) == 1 and not _is_a_rental(wish.spans)
    picked = [wish.first_days[at] for at in _ordinals(words) if len(wish.first_days) == 2]
    wish = _without_disputed(wish, parsers.plain(text), today)
    return replace(
        wish,
        text=text,
        models=parsers.models_in(words) or wish.models,
        spans=parsers.spans_in(words) or (lone if was_asked_for_days else []) or wish.spans,
        first_days=parsers.first_days_in(words, today) or picked or wish.first_days,
        wants_several=parsers.wants_several(words),
    )


def _without_disputed(wish: Intent, text: str, today: date) -> Intent:
    """A value that is brought up again does not stand, even if the message gives no other."""
    return replace(
        wish,
        models=[] if parsers.models_in(text) else wish.models,
        spans=[] if parsers.speaks_of_a_span(text) else wish.spans,
        first_days=[] if parsers.first_days_in(text, today) else wish.first_days,
    )


def _ordinals(words: str) -> list[int]:
    choices = ("first|former|earlier", "second|latter|later")
    return [at for at, one in enumerate(choices) if re.fullmatch(rf"(the )?({one})( one)?(,? please)?\W*", words)]


def _is_a_rental(spans: list[int]) -> bool:
    return len(spans) == 1 and 1 <= spans[0] <= LONGEST_RENTAL


def _booking(wish: Intent, today: date) -> Move:
    if question := _missing_from(wish, today):
        return Move("Reservations", question)
    arguments = {"model": wish.models[0], "days": wish.spans[0], "first_day": str(wish.first_days[0])}
    return Move("Reservations", tool="book_bike", arguments=arguments)


def _missing_from(wish: Intent, today: date) -> str | None:
    if wish.wants_several:
        return "I book one bike at a time. Which comes first: a city, mountain, electric or cargo bike?"
    if len(wish.models) != 1:
        return "Would you like a city, mountain, electric or cargo bike?"
    if not _is_a_rental(wish.spans):
        return f"We rent for 1 to {LONGEST_RENTAL} days. For how many days?" if wish.spans else "For how many days?"
    if len(wish.first_days) > 1:
        return f"Do you mean from {' or from '.join(map(parsers.in_words, wish.first_days))}?"
    if not wish.first_days or wish.first_days[0] < today:
        problem = "That day has passed. " if wish.first_days else ""
        return f"{problem}From which day? You can say “tomorrow”, “Friday” or a date such as “5 June”."
    return None
