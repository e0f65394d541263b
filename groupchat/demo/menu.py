"""What the desk offers when it has no model: a menu, and for each entry the values that it asks for, one at a time."""

from __future__ import annotations

import re
from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from datetime import date, timedelta
from typing import Any

from groupchat.demo.shop import BIKES, LONGEST_RENTAL

BACK = "Back to the start"
_DAYS_OFFERED = 7


@dataclass(frozen=True)
class Ask:
    """A question for one argument of a tool."""

    argument: str | None
    question: str
    choices: Mapping[str, Any]  # by label
    read: Callable[[str], Any] = lambda text: None  # a typed answer that is none of the choices

    def value_in(self, text: str) -> Any:
        """Return the value that an answer gives, or None. A choice is given by its number, label or first word."""
        words = text.strip(" \t\r\n.!").casefold()
        for number, (label, value) in enumerate(self.choices.items(), 1):
            first_word = label.casefold().split()[0]
            is_only_one = sum(other.casefold().split()[0] == first_word for other in self.choices) == 1
            if words in (str(number), label.casefold()) or (is_only_one and words == first_word):
                return value
        return self.read(text.strip())


@dataclass(frozen=True)
class Service:
    """An entry of the menu: who serves it, with which tool, and what they ask first."""

    agent: str
    tool: str
    asks: list[Ask] = field(default_factory=list)


def build_menu(reservations: list[int], today: date) -> dict[str, Service]:
    def which(verb: str) -> Ask:
        known = {f"Reservation {number}": number for number in reservations}
        question = f"Which reservation would you like to {verb}? Pick one, or type its number."
        return Ask("reservation_id", question, known, _number_within(1000, 10**9 - 1))

    lengths = {f"{days} day{'s' * (days != 1)}": days for days in range(1, _DAYS_OFFERED + 1)}
    days = [today + timedelta(ahead) for ahead in range(_DAYS_OFFERED)]
    booking = [
        Ask(
            "model",
            "Which bike would you like?",
            {f"{model.title()}, ${price} a day": model for model, price, _ in BIKES},
            _bike,
        ),
        Ask(
            "days",
            f"For how many days? Pick one, or type up to {LONGEST_RENTAL}.",
            lengths,
            _number_within(1, LONGEST_RENTAL),
        ),
        Ask(
            "first_day",
            f"From which day? Pick one, or type a date such as {today + timedelta(20):%d %B}.",
            {f"{day:%A} {day.day} {day:%B}": str(day) for day in days},
            _day,
        ),
    ]
    damage = [
        which("report"),
        Ask("description", "What is damaged? Pick one, or describe it.", {one: one for one in _DAMAGE}, _words),
        Ask(None, "On the web page you can attach a photo of it. Have you got one?", {"Use a sample photo": True}),
    ]
    feedback = [
        Ask("rating", "How would you rate us?", {f"{stars} of 5 stars": stars for stars in range(1, 6)}),
        Ask("comment", "What would you like to tell us? Type it in your own words.", {"No comment": ""}, _words),
    ]
    return {
        "See bikes and prices": Service("Information", "list_bikes"),
        "Book a bike": Service("Reservations", "book_bike", booking),
        "Look up a reservation": Service("Reservations", "find_reservation", [which("look up")]),
        "Cancel a reservation": Service("Reservations", "cancel_reservation", [which("cancel")]),
        "Report damage": Service("Workshop", "report_damage", damage),
        "Give feedback": Service("Feedback", "save_feedback", feedback),
    }


_DAMAGE = ("Bent wheel", "Broken chain", "Scratched frame")


def _number_within(least: int, most: int) -> Callable[[str], int | None]:
    return lambda text: int(text) if re.fullmatch(r"[0-9]{1,9}", text) and least <= int(text) <= most else None


def _bike(text: str) -> str | None:
    return next((model for model, _, _ in BIKES if text.casefold() in (model, f"{model} bike")), None)


def _words(text: str) -> str | None:
    return text or None


def _day(text: str) -> str | None:
    """Read a date that names its day and its month. One that could be read in two ways, such as 3/4, is not taken."""
    from dateparser import parse

    if len(text) > 40 or re.search("week|month|year", text.casefold()):  # "next week" names no day
        return None
    settings = {"PREFER_DATES_FROM": "future", "REQUIRE_PARTS": ["day", "month"]}
    orders = ["YMD"] if re.fullmatch(r"\d{4}-\d\d-\d\d", text) else ["DMY", "MDY"]
    readings = [parse(text, languages=["en"], settings={**settings, "DATE_ORDER": order}) for order in orders]
    days = {reading.date() for reading in readings if reading}
    if len(days) != 1:
        return None
    day = days.pop()
    weekday = re.search(r"\b(mon|tue|wed|thu|fri|sat|sun)", text.casefold())
    return None if weekday and weekday[1] != f"{day:%a}".casefold() else str(day)
