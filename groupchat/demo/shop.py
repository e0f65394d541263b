"""The shop's database, and the tools that work on it."""

from __future__ import annotations

import sqlite3
import threading
from datetime import date, timedelta
from pathlib import Path
from typing import Annotated, Any, Literal

from pydantic import Field

from groupchat import ContextVariables, StoreError

BIKES = (("city", 12, 8), ("mountain", 25, 4), ("electric", 35, 3), ("cargo", 40, 1))  # with daily price and stock
SAMPLE_RESERVATION = 1234
_SCHEMA = f"""
CREATE TABLE IF NOT EXISTS bikes (model TEXT PRIMARY KEY, daily_price INTEGER NOT NULL, stock INTEGER NOT NULL);
CREATE TABLE IF NOT EXISTS reservations (
    id INTEGER PRIMARY KEY, bike TEXT NOT NULL REFERENCES bikes, first_day TEXT NOT NULL, days INTEGER NOT NULL,
    status TEXT NOT NULL, request TEXT UNIQUE
);
CREATE TABLE IF NOT EXISTS feedback (request TEXT PRIMARY KEY, rating INTEGER NOT NULL, comment TEXT NOT NULL);
INSERT OR IGNORE INTO bikes VALUES {", ".join(map(str, BIKES))};
INSERT OR IGNORE INTO reservations VALUES ({SAMPLE_RESERVATION}, 'city', date('now', '+7 days'), 2, 'confirmed', NULL);
"""
_OUT_ON_A_DAY = """
SELECT count(*) FROM reservations
WHERE bike = ?1 AND status = 'confirmed' AND first_day <= ?2 AND date(first_day, days || ' days') > ?2
"""
LONGEST_RENTAL = 30  # days
Number = Annotated[int, Field(ge=1, lt=10**9)]


class Shop:
    def __init__(self, database: str | Path = ":memory:") -> None:
        self._lock = threading.RLock()  # a server runs tools on many threads
        try:
            self._connection = sqlite3.connect(database, check_same_thread=False, isolation_level=None)
            self._connection.executescript(_SCHEMA)
        except sqlite3.Error as error:
            raise StoreError(f"The shop's database {str(database)!r} cannot be used: {error}. Name another.") from None

    def list_bikes(self) -> str:
        """The models that we rent, with their prices."""
        bikes = self._query("SELECT model, daily_price FROM bikes ORDER BY daily_price")
        return f"We rent {', '.join(f'{model} bikes at ${price}' for model, price in bikes)} a day."

    def todays_date(self) -> str:
        """Today's weekday and date, to work out a day such as "next Friday"."""
        return f"Today is {date.today():%A, %Y-%m-%d}."

    def find_reservation(self, reservation_id: Number, context_variables: ContextVariables) -> str:
        """The details and status of a reservation."""
        booking = self.describe(reservation_id)
        context_variables["reservation_id"] = reservation_id
        return f"Reservation {reservation_id} is {self._status_of(reservation_id)}: {booking}."

    def describe(self, reservation_id: int) -> str:
        query = "SELECT bike, days, first_day FROM reservations WHERE id = ?"
        for bike, days, first_day in self._query(query, reservation_id):
            return self._in_words(bike, days, date.fromisoformat(first_day))
        raise ValueError(f"There is no reservation {reservation_id}.")

    def preview_cancellation(self, reservation_id: int) -> str:
        booking = self.describe(reservation_id)
        if self._status_of(reservation_id) == "cancelled":
            raise ValueError(f"Reservation {reservation_id} is cancelled already.")
        return f"Cancel reservation {reservation_id}: {booking}."

    def preview_booking(self, model: str, days: int, first_day: date) -> str:
        self._require_a_bike(model, days, first_day)
        return f"Book {self._in_words(model, days, first_day)}."

    def cancel_reservation(self, reservation_id: Number, context_variables: ContextVariables) -> str:
        """Cancel a reservation."""
        self._query("UPDATE reservations SET status = 'cancelled' WHERE id = ?", reservation_id)
        return self.find_reservation(reservation_id, context_variables)

    def book_bike(
        self,
        model: Literal["city", "mountain", "electric", "cargo"],
        days: Annotated[int, Field(ge=1, le=LONGEST_RENTAL)],
        first_day: date,
        context_variables: ContextVariables,
        idempotency_key: str,
    ) -> str:
        """Reserve one bike of a model that we rent. Ask for any value that the customer has not given."""
        with self._lock:
            find = "SELECT id FROM reservations WHERE request = ?"
            if not self._query(find, idempotency_key):
                self._require_a_bike(model, days, first_day)
                row = (model, str(first_day), days, idempotency_key)
                self._query("INSERT INTO reservations VALUES (NULL, ?, ?, ?, 'confirmed', ?)", *row)
            return self.find_reservation(self._query(find, idempotency_key)[0][0], context_variables)

    def save_feedback(self, rating: Annotated[int, Field(ge=1, le=5)], idempotency_key: str, comment: str = "") -> str:
        """Keep a customer's rating, and all that they said about it as the comment, in their own words."""
        self._query("INSERT OR IGNORE INTO feedback VALUES (?, ?, ?)", idempotency_key, rating, comment)
        return f"Your rating of {rating} out of 5 is saved. Thank you!"

    def _require_a_bike(self, model: str, days: int, first_day: date) -> None:
        if first_day < date.today():
            raise ValueError(f"That day has passed: {first_day}.")
        if first_day.year == date.max.year:
            raise ValueError("We do not book that far ahead.")
        stock = self._query("SELECT stock FROM bikes WHERE model = ?", model)[0][0]
        for day in (first_day + timedelta(ahead) for ahead in range(days)):
            if self._query(_OUT_ON_A_DAY, model, str(day))[0][0] >= stock:
                raise ValueError(f"Every {model} bike is taken on {day:%A} {day.day} {day:%B}.")

    def _in_words(self, model: str, days: int, first_day: date) -> str:
        price = days * self._query("SELECT daily_price FROM bikes WHERE model = ?", model)[0][0]
        start = f"{first_day:%A} {first_day.day} {first_day:%B %Y}"
        return f"one {model} bike for {days} day{'s' * (days != 1)} from {start}, for ${price}"

    def _status_of(self, reservation_id: int) -> str:
        return str(self._query("SELECT status FROM reservations WHERE id = ?", reservation_id)[0][0])

    def _query(self, statement: str, *values: object) -> list[Any]:
        with self._lock:
            return self._connection.execute(statement, values).fetchall()
