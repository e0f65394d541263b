"""`Coordination` in the tables of a SQL store."""

from __future__ import annotations

import secrets
from collections.abc import Collection, Mapping, Sequence
from datetime import datetime
from typing import Any, Protocol

from groupchat.stores.base import AWAITING_STAFF, QUEUED, RUNNING, ChatInfo
from groupchat.stores.coordination import Coordination
from groupchat.stores.filters import microseconds, now, position_in

MAX_REVIVALS = 5  # in a row, so that a chat which kills its process cannot do so for ever
REVIVABLE = f"status = '{RUNNING}' AND owner IS NOT NULL AND hidden = 0 AND revivals < {MAX_REVIVALS}"
_CHATS_PER_WRITE = 200
_ANSWERED = "\tanswered:"  # in the column `awaits`, where no name has a tab
_ADD_POST = """INSERT INTO groupchat_inbox
    SELECT id, ?, waiting.last + 1, ? FROM groupchat_chats, (
        SELECT coalesce(max(seq), 0) AS last, count(*) AS number, coalesce(sum(length(command)), 0) AS size
        FROM groupchat_inbox WHERE chat = ?) AS waiting
    WHERE id = ? AND waiting.number < ? AND waiting.size <= ? ON CONFLICT DO NOTHING"""


class Database(Protocol):
    def read(self, query: str, values: Sequence[Any] = ()) -> list[tuple[Any, ...]]: ...
    def peek(self, query: str, values: Sequence[Any]) -> list[tuple[Any, ...]] | None: ...
    def write(self, query: str, values: Sequence[Any] = ()) -> int: ...
    def info(self, chat_id: str) -> ChatInfo: ...
    def has_tables(self, version: int) -> bool: ...
    def dead_among(self, claims: Sequence[tuple[Any, ...]]) -> list[str]: ...
    def holder_of_claims(self) -> int | None: ...


class SqlCoordination(Coordination):
    has_inbox = True

    def __init__(self, database: Database) -> None:
        self._database = database

    def add_post(self, chat_id: str, key: str, text: str, most_posts: int, most_bytes: int) -> bool:
        database = self._database
        while not database.write(_ADD_POST, [key, text, chat_id, chat_id, most_posts, most_bytes - len(text)]):
            database.info(chat_id)  # raises if there is no such chat
            sizes = dict(database.read("SELECT key, length(command) FROM groupchat_inbox WHERE chat = ?", [chat_id]))
            if key in sizes:
                break
            if len(sizes) >= most_posts or sum(sizes.values()) + len(text) > most_bytes:
                return False
            # The chat has read its inbox since the write, so the post fits now.
        return True

    def read_posts(self, chat_id: str) -> dict[str, str]:
        return dict(self._read(2, "SELECT key, command FROM groupchat_inbox WHERE chat = ? ORDER BY seq, key", chat_id))

    def may_have_posts(self, chat_id: str) -> bool:
        return self._database.peek("SELECT 1 FROM groupchat_inbox WHERE chat = ?", [chat_id]) != []

    def remove_posts(self, chat_id: str, keys: Collection[str]) -> None:
        self._database.write(f"DELETE FROM groupchat_inbox WHERE chat = ? AND key IN {_slots(keys)}", [chat_id, *keys])

    def share_writing(self, texts: Mapping[str, str | None]) -> None:
        rows = list(texts.items())
        for start in range(0, len(rows), _CHATS_PER_WRITE):
            batch = rows[start : start + _CHATS_PER_WRITE]
            cases = " ".join(["WHEN ? THEN CAST(? AS TEXT)"] * len(batch))
            query = f"UPDATE groupchat_chats SET writing = CASE id {cases} END WHERE id IN {_slots(batch)}"
            self._database.write(query, [*(value for row in batch for value in row), *(row[0] for row in batch)])

    def read_writing(self, chat_id: str) -> str | None:
        rows = self._read(2, "SELECT writing FROM groupchat_chats WHERE id = ?", chat_id)
        return rows[0][0] if rows else None

    def ask_to_stop(self, chat_id: str) -> None:
        query = "UPDATE groupchat_chats SET stop = 1 WHERE id = ? AND status IN (?, ?)"
        self._database.write(query, [chat_id, RUNNING, QUEUED])

    def asked_to_stop(self) -> list[str]:
        return [
            row[0] for row in self._read(2, "SELECT id FROM groupchat_chats WHERE status = ? AND stop = 1", RUNNING)
        ]

    def beat(self) -> None:
        if holder := self._database.holder_of_claims():
            query = "UPDATE groupchat_chats SET beat = ? WHERE status = ? AND holder = ?"
            self._database.write(query, [now(), RUNNING, holder])

    def last_beat(self, chat_id: str) -> int | None:
        rows = self._read(3, "SELECT beat FROM groupchat_chats WHERE id = ?", chat_id)
        return rows[0][0] if rows else None

    def owe_wake(self, chat_id: str, queue: str) -> None:
        self._database.write("UPDATE groupchat_chats SET wake = ? WHERE id = ?", [queue, chat_id])

    def owed_wakes(self, queue: str, chat_id: str | None = None) -> dict[str, int]:
        query = "SELECT id, updated FROM groupchat_chats WHERE wake = ? AND status = ?"
        if chat_id is None:
            return dict(self._read(3, query, queue, QUEUED))
        return dict(self._read(3, f"{query} AND id = ?", queue, QUEUED, chat_id))

    def settle_wake(self, chat_id: str, stamp: int) -> None:
        self._database.write("UPDATE groupchat_chats SET wake = NULL WHERE id = ? AND updated = ?", [chat_id, stamp])

    def note_runner(self, chat_id: str, queue: str, has_own_deps: bool) -> None:
        wanted = (queue, int(has_own_deps))
        if self._read(3, "SELECT queue, own_deps FROM groupchat_chats WHERE id = ?", chat_id) != [wanted]:
            self._database.write("UPDATE groupchat_chats SET queue = ?, own_deps = ? WHERE id = ?", [*wanted, chat_id])

    def has_own_deps(self, chat_id: str) -> bool:
        return bool(self._read(3, "SELECT 1 FROM groupchat_chats WHERE id = ? AND own_deps = 1", chat_id))

    def ring_alarm(self, chat_id: str) -> None:
        self._database.write("UPDATE groupchat_chats SET alarm = ? WHERE id = ?", [_new_ring(), chat_id])

    def read_alarm(self, chat_id: str) -> int | None:
        rows = self._read(3, "SELECT alarm FROM groupchat_chats WHERE id = ?", chat_id)
        return rows[0][0] if rows else None

    def set_alarm(self, chat_id: str, was: int | None, moment: datetime | None) -> None:
        alarm = microseconds(moment, "alarm") if moment else None
        if alarm != was:
            query = "UPDATE groupchat_chats SET alarm = ?, revivals = 0 WHERE id = ? AND coalesce(alarm, 0) = ?"
            self._database.write(query, [alarm, chat_id, was or 0])

    def ringing(self, queue: str, before: datetime) -> list[str]:
        query = "SELECT id FROM groupchat_chats WHERE queue = ? AND alarm <= ? AND status NOT IN (?, ?) ORDER BY alarm"
        return [row[0] for row in self._read(3, query, queue, microseconds(before, "before"), RUNNING, QUEUED)]

    def abandoned(self, before: datetime) -> list[str]:
        query = f"SELECT id, holder, claim FROM groupchat_chats WHERE {REVIVABLE} AND queue = '' AND updated < ?"
        return self._database.dead_among(self._read(3, query, microseconds(before, "before")))

    def count_revival(self, chat_id: str) -> None:
        query = "UPDATE groupchat_chats SET revivals = revivals + 1, alarm = ? WHERE id = ?"
        self._database.write(query, [_new_ring(), chat_id])

    def hide(self, chat_id: str) -> None:
        self._database.write("UPDATE groupchat_chats SET hidden = 1 WHERE id = ?", [chat_id])

    def awaiting(self, names: Collection[str], limit: int, after: str | None) -> list[str] | None:
        if not self._database.has_tables(3):
            return None
        query = """SELECT updated, id FROM groupchat_chats WHERE status = 'awaiting_input' AND awaits = ?
            AND (updated, id) < (?, ?) ORDER BY updated DESC, id DESC LIMIT ?"""
        position = position_in(after) if after else (2**62, "")
        # One query for each name follows the index. An empty name stands for several people, or for an unknown one.
        rows = [row for name in {"", *names} for row in self._database.read(query, [name, *position, limit])]
        return [chat_id for _, chat_id in sorted(rows, reverse=True)[:limit]]

    def held(self, limit: int, after: str | None) -> list[str] | None:
        if not self._database.has_tables(3):
            return None
        query = """SELECT id FROM groupchat_chats WHERE status = ? AND (updated, id) < (?, ?)
            AND awaits <> ? || (SELECT CAST(count(*) AS TEXT) FROM groupchat_inbox WHERE chat = groupchat_chats.id)
            ORDER BY updated DESC, id DESC LIMIT ?"""
        position = position_in(after) if after else (2**62, "")
        return [row[0] for row in self._database.read(query, [AWAITING_STAFF, *position, _ANSWERED, limit])]

    def note_answered(self, chat_id: str, updated: datetime, posts: int) -> None:
        self.note_awaited(chat_id, updated, f"{_ANSWERED}{posts}")

    def note_awaited(self, chat_id: str, updated: datetime, name: str) -> None:
        query = "UPDATE groupchat_chats SET awaits = ? WHERE id = ? AND updated = ?"
        self._database.write(query, [name, chat_id, microseconds(updated, "updated")])

    def _read(self, since_version: int, query: str, *values: Any) -> list[tuple[Any, ...]]:
        """Run a query, or return no rows if the tables are older than `since_version`. Only a write upgrades them."""
        return self._database.read(query, values) if self._database.has_tables(since_version) else []


def _new_ring() -> int:
    """Return a time long past that differs for each ring, so that `set_alarm` can tell one ring from the next."""
    return -1 - secrets.randbits(60)


def _slots(values: Collection[object]) -> str:
    return f"({', '.join('?' * len(values))})"
