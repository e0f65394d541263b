"""What the SQL stores share: the queries, and the rules of who holds a chat.

A chat's row names its `claim` and the `holder`, the process that made it. A holder keeps a lock that the operating
system or the database drops when it dies, so a dead holder's claims count for nothing. Each write checks the claim.
"""

from __future__ import annotations

import json
import os
import threading
from abc import abstractmethod
from collections.abc import Iterator, Mapping, Sequence
from contextlib import suppress
from datetime import date, datetime, timedelta
from functools import cache
from typing import Any, NamedTuple
from weakref import WeakSet

from groupchat._util.text import encodable
from groupchat.errors import ChatBusyError, StoreError
from groupchat.stores.base import (
    FAILED,
    INTERRUPTED,
    MAX_TITLE,
    NEW,
    QUEUED,
    RUNNING,
    UNFINISHED,
    ChatExistsError,
    ChatInfo,
    Claim,
    JournalEntry,
    Store,
    UnknownChatError,
    check_name,
    check_size,
)
from groupchat.stores.claims import Releases, SqlClaim, Write, Writer, live_claims
from groupchat.stores.filters import EPOCH, metadata_text, microseconds, now, position_in, wanted_pairs
from groupchat.stores.sql_coordination import MAX_REVIVALS, REVIVABLE, SqlCoordination

Row = tuple[Any, ...]


class _ChatRow(NamedTuple):
    """A chat as `_read_chats` selects it. Times are in microseconds, and `metadata` is JSON text."""

    id: str
    status: str
    steps: int
    created: int
    updated: int
    owner: str | None
    title: str | None
    holder: int | None
    claim: int | None
    metadata: str | None
    tokens: int | None
    cost: float | None
    hidden: int


TABLES = (
    """CREATE TABLE groupchat_chats (
    id TEXT PRIMARY KEY, status TEXT NOT NULL, created BIGINT NOT NULL, updated BIGINT NOT NULL,
    owner TEXT, title TEXT, holder BIGINT, claim BIGINT)""",
    """CREATE TABLE groupchat_journal (
    chat TEXT NOT NULL REFERENCES groupchat_chats (id) ON DELETE CASCADE, seq BIGINT NOT NULL,
    time BIGINT NOT NULL, entry TEXT NOT NULL, PRIMARY KEY (chat, seq))""",
    "CREATE INDEX groupchat_by_time ON groupchat_chats (updated, id)",
    "CREATE INDEX groupchat_by_owner ON groupchat_chats (owner, updated, id)",
    "CREATE INDEX groupchat_by_status ON groupchat_chats (status, updated, id)",
)
_TO_VERSION_2 = (
    "ALTER TABLE groupchat_chats ADD COLUMN metadata TEXT",
    "ALTER TABLE groupchat_chats ADD COLUMN tokens BIGINT",
    "ALTER TABLE groupchat_chats ADD COLUMN cost DOUBLE PRECISION",
    "ALTER TABLE groupchat_chats ADD COLUMN stop INTEGER",
    "ALTER TABLE groupchat_chats ADD COLUMN writing TEXT",
    """CREATE TABLE IF NOT EXISTS groupchat_inbox (
    chat TEXT NOT NULL REFERENCES groupchat_chats (id) ON DELETE CASCADE, key TEXT NOT NULL, seq BIGINT NOT NULL,
    command TEXT NOT NULL, PRIMARY KEY (chat, key))""",
    """CREATE TABLE IF NOT EXISTS groupchat_memory (
    key TEXT NOT NULL, agent TEXT NOT NULL, memory TEXT NOT NULL, archive TEXT NOT NULL, PRIMARY KEY (key, agent))""",
)
_TO_VERSION_3 = (
    "ALTER TABLE groupchat_chats ADD COLUMN awaits TEXT NOT NULL DEFAULT ''",
    "ALTER TABLE groupchat_chats ADD COLUMN figures TEXT",
    "ALTER TABLE groupchat_chats ADD COLUMN beat BIGINT",
    "ALTER TABLE groupchat_chats ADD COLUMN wake TEXT",
    "ALTER TABLE groupchat_chats ADD COLUMN hidden INTEGER NOT NULL DEFAULT 0",
    "ALTER TABLE groupchat_chats ADD COLUMN alarm BIGINT",
    "ALTER TABLE groupchat_chats ADD COLUMN queue TEXT NOT NULL DEFAULT ''",
    "ALTER TABLE groupchat_chats ADD COLUMN own_deps INTEGER NOT NULL DEFAULT 0",
    "ALTER TABLE groupchat_chats ADD COLUMN revivals INTEGER NOT NULL DEFAULT 0",
    # A run that an earlier release left interrupted may be months old, so no server takes it up unasked.
    f"UPDATE groupchat_chats SET revivals = {MAX_REVIVALS} WHERE status = '{RUNNING}'",
    "CREATE INDEX groupchat_by_alarm ON groupchat_chats (queue, alarm) WHERE alarm IS NOT NULL",
    f"CREATE INDEX groupchat_to_revive ON groupchat_chats (status, queue, updated) WHERE {REVIVABLE}",
    "CREATE INDEX groupchat_by_awaited ON groupchat_chats (awaits, updated, id) WHERE status = 'awaiting_input'",
    "CREATE INDEX groupchat_by_wake ON groupchat_chats (wake, status) WHERE wake IS NOT NULL",
)
# The statements that lead to each version of the tables. They are run before the first write, so that reading a store
# leaves it as it was.
UPGRADES = {2: _TO_VERSION_2, 3: _TO_VERSION_3}
_STEPS = "(SELECT coalesce(max(seq), 0) FROM groupchat_journal WHERE chat = id)"
_INFO = f"SELECT id, status, {_STEPS}, created, updated, owner, title, holder, claim"
_RELEASE = "UPDATE groupchat_chats SET status = ?, updated = ?, holder = NULL, claim = NULL WHERE id = ? AND claim = ?"
# A request to stop is cleared, unless the chat was queued: then it was meant for the run that now begins.
_CLAIM = f"""UPDATE groupchat_chats SET status = ?, updated = ?, holder = ?, claim = ?, writing = NULL,
    stop = CASE WHEN status = '{QUEUED}' THEN stop END"""
# No process records that a chat was interrupted, and "error" is the stop reason of one that has failed.
_STORED_STATUS = {INTERRUPTED: RUNNING, "error": FAILED}
_NO_LIMIT = 2**62
_FIGURES_PER_READ = 25_000
_stores: WeakSet[SqlStore] = WeakSet()


class SqlStore(Store):
    """Uses two connections however many chats run: one that writes and one that reads."""

    has_metadata: str  # a test for a key and a value, as text

    def __init__(self, name: str) -> None:
        self.name = name
        self._start_afresh()
        _stores.add(self)

    def __repr__(self) -> str:
        return f"<{type(self).__name__} {self.name}>"

    def _start_afresh(self) -> None:
        self.writing = threading.RLock()
        self.reading = threading.RLock()
        self.writer = Writer()
        self.claims: WeakSet[SqlClaim] = WeakSet()
        self.releases = Releases()
        self._known_version = 0

    @abstractmethod
    def read(self, query: str, values: Sequence[Any] = ()) -> list[Row]:
        """Run a query whose placeholders are `?`."""

    def peek(self, query: str, values: Sequence[Any]) -> list[Row] | None:
        """Run a query on the spot if that cannot block, which is cheaper than using a thread. Otherwise return None."""
        return None

    @abstractmethod
    def write(self, query: str, values: Sequence[Any] = ()) -> int:
        """Run one statement durably, and return how many rows it changed."""

    @abstractmethod
    def insert_chat(self, row: Row, entries: Sequence[str]) -> bool:
        """Add (id, status, time, owner, title, metadata) and its entries at once, unless the id is taken."""

    @abstractmethod
    def append_all(self, writes: list[Write]) -> list[bool]:
        """Make the writes, in one transaction, and say for each whether its claim still held."""

    @abstractmethod
    def tables_version(self) -> int: ...

    @abstractmethod
    def holder(self) -> int:
        """Return the number under which this process shows that it is alive."""

    @abstractmethod
    def is_alive(self, holder: int) -> bool:
        """Tell whether a holder other than this process is alive."""

    def await_holder(self, holder: int) -> None:
        """Wait briefly for a holder that seems dead, in case it has only lost its connection."""

    @abstractmethod
    def disconnect(self) -> None: ...

    @abstractmethod
    def abandon(self) -> None:
        """Forget the parent's connections in a forked child, without closing them for the parent."""

    def chats(
        self,
        *,
        status: str | None = None,
        owner: str | None = None,
        limit: int | None = None,
        after: str | None = None,
        metadata: Mapping[str, Any] | None = None,
        since: date | None = None,
        before: date | None = None,
    ) -> list[ChatInfo]:
        self._send_releases()
        tests, values = self._filter(status, owner, metadata, since, before)
        if after is not None:
            tests.append("(updated, id) < (?, ?)")
            values += position_in(after)
        most = _limit(limit)
        where = f"{' AND '.join(tests)} ORDER BY updated DESC, id DESC LIMIT ?"
        if status not in (RUNNING, INTERRUPTED):
            return [self._info(row) for row in self._read_chats(where, [*values, most])]
        # Both are stored as running. Only a check of the holder tells them apart.
        found = map(self._info, self._read_chats(where, [*values, _NO_LIMIT]))
        return [chat for chat in found if chat.status == status][:most]

    def info(self, chat_id: str) -> ChatInfo:
        self._send_releases()
        return self._info(self._row(chat_id))

    def entries(self, chat_id: str, *, after: int = 0, limit: int | None = None) -> list[JournalEntry]:
        query = "SELECT seq, time, entry FROM groupchat_journal WHERE chat = ? AND seq > ? ORDER BY seq LIMIT ?"
        rows = self.read(query, [check_name(chat_id, "A chat id"), _count(after, "after"), _limit(limit)])
        if not rows:
            self._row(chat_id)
        return [JournalEntry(seq, _time(time), text) for seq, time, text in rows]

    def create(
        self,
        chat_id: str,
        *,
        owner: str | None = None,
        title: str | None = None,
        entries: Sequence[str] = (),
        status: str = NEW,
        metadata: Mapping[str, Any] | None = None,
    ) -> None:
        owner = None if owner is None else check_name(owner, "An owner")
        for text in entries:
            check_size(text, chat_id)
        row = (check_name(chat_id, "A chat id"), str(status), now(), owner, _title(title), metadata_text(metadata))
        if not self.insert_chat(row, entries):
            raise ChatExistsError(f"{self.name} already has a chat {chat_id!r}. Resume it, or choose another id.")

    def set_title(self, chat_id: str, title: str | None) -> None:
        query = "UPDATE groupchat_chats SET title = ? WHERE id = ?"
        if not self.write(query, [_title(title), check_name(chat_id, "A chat id")]):
            raise self._unknown(chat_id)

    def claim(self, chat_id: str, *, take_over: bool = False) -> Claim:
        self._wait_for_holder(chat_id, take_over)
        with self.writing:
            claim = SqlClaim(self, check_name(chat_id, "A chat id"))
            try:
                before = self._change_if_free(chat_id, take_over, _CLAIM, [RUNNING, now(), self.holder(), claim.token])
                claim.status_before = before.status
                claim.updated_before = before.updated
                claim.steps = self._row(chat_id).steps  # only now can nobody else add to it
            except (ChatBusyError, UnknownChatError):
                claim.end()
                raise
            except BaseException:
                claim.release()  # the write may have landed
                raise
        return claim

    def release(self, claim: SqlClaim, status: str | None) -> None:
        changed = status is not None or claim.has_written
        values = [str(status or RUNNING), now()] if changed else [claim.status_before, claim.updated_before]
        self.write(_RELEASE, [*values, claim.chat_id, claim.token])

    def _send_releases(self) -> None:
        """Write this process's waiting releases, so that it does not read its own chats as busy."""
        if self.releases:
            self.releases.send(self)

    def delete(self, chat_id: str, *, take_over: bool = False) -> None:
        self._wait_for_holder(chat_id, take_over)
        self._change_if_free(chat_id, take_over, "DELETE FROM groupchat_chats", [])

    def read_memory(self, key: str, agent: str) -> str | None:
        query = "SELECT memory FROM groupchat_memory WHERE key = ? AND agent = ?"
        rows = self.read(query, [key, agent]) if self.has_tables(2) else []
        return rows[0][0] if rows else None

    def swap_memory(self, key: str, agent: str, old: str | None, new: str, archived: str) -> bool:
        if old is None:
            insert = "INSERT INTO groupchat_memory VALUES (?, ?, ?, ?) ON CONFLICT DO NOTHING"
            return bool(self.write(insert, [key, agent, new, archived]))
        update = (
            "UPDATE groupchat_memory SET memory = ?, archive = archive || ? WHERE key = ? AND agent = ? AND memory = ?"
        )
        return bool(self.write(update, [new, archived, key, agent, old]))

    def delete_memory(self, key: str) -> None:
        self.write("DELETE FROM groupchat_memory WHERE key = ?", [key])

    def close(self) -> None:
        with self.writing:
            self._send_releases()
            if not self.claims:
                with self.reading:
                    self.disconnect()
                    self._known_version = 0

    def has_tables(self, version: int) -> bool:
        """Tell whether the tables have reached this version. Another process may upgrade them at any time."""
        if self._known_version < version:
            self._known_version = self.tables_version()
        return self._known_version >= version

    def dead_among(self, claims: Sequence[Row]) -> list[str]:
        """Take rows of a chat's id, holder and claim, and return the chats that no live run holds."""
        is_alive = cache(self.is_alive)
        return [chat for chat, holder, claim in claims if not (claim and (claim in live_claims or is_alive(holder)))]

    def holder_of_claims(self) -> int | None:
        with self.writing:
            return self.holder() if self.claims else None

    @property
    def _coordination(self) -> SqlCoordination:
        return SqlCoordination(self)

    def _read_figures(self, filters: Mapping[str, Any]) -> Iterator[list[Row]]:
        self._send_releases()
        tests, values = self._filter(**filters)
        figures = "figures" if self.has_tables(3) else "NULL"
        query = f"SELECT id, status, {figures} FROM groupchat_chats WHERE {' AND '.join(tests)} AND id > ? ORDER BY id"
        after = ""
        while rows := self.read(f"{query} LIMIT {_FIGURES_PER_READ}", [*values, after]):
            after = rows[-1][0]
            # A run stores its figures when it ends, so those of a chat that is running or was killed are behind.
            rows = [(row[0], self._find_status(row[0]), None) if row[1] in UNFINISHED else row for row in rows]
            yield [row for row in rows if row[1] == filters["status"]] if filters["status"] in UNFINISHED else rows

    def _find_mentions(self, text: str) -> list[str]:
        return [
            row[0] for row in self.read("SELECT DISTINCT chat FROM groupchat_journal WHERE entry LIKE ?", [f"%{text}%"])
        ]

    def _list_memories(self, key: str) -> list[Row]:
        query = "SELECT agent, memory, archive FROM groupchat_memory WHERE key = ? ORDER BY agent"
        return self.read(query, [key]) if self.has_tables(2) else []

    def _find_status(self, chat_id: str) -> str:
        return next((self._info(row).status for row in self._read_chats("id = ?", [chat_id])), INTERRUPTED)

    def _keep_figures(self, found: Sequence[tuple[str, int, str]]) -> None:
        query = f"UPDATE groupchat_chats SET figures = ? WHERE id = ? AND status <> ? AND {_STEPS} = ?"
        with suppress(StoreError):  # whoever reads the figures may have no right to write
            for chat_id, steps, text in found if self.has_tables(3) else ():
                self.write(query, [text, chat_id, RUNNING, steps])

    def _filter(
        self,
        status: str | None,
        owner: str | None,
        metadata: Mapping[str, Any] | None,
        since: date | None,
        before: date | None,
    ) -> tuple[list[str], list[Any]]:
        """Return the filters of `chats` as tests in SQL, with the values for their placeholders."""
        tests: list[str] = ["TRUE"]
        values: list[Any] = []
        if owner is not None:
            tests.append("owner = ?")
            values.append(check_name(owner, "An owner"))
        if status is not None:
            tests.append("status = ?")
            values.append(_STORED_STATUS.get(check_name(status, "A status"), status))
        for pair in wanted_pairs(metadata or {}):
            tests.append(self.has_metadata)
            values += pair
        for name, moment, test in (("since", since, "updated >= ?"), ("before", before, "updated < ?")):
            if moment is not None:
                tests.append(test)
                values.append(microseconds(moment, name))
        return (["FALSE"], []) if metadata and not self.has_tables(2) else (tests, values)

    def _read_chats(self, where: str, values: Sequence[Any]) -> list[_ChatRow]:
        added = "metadata, tokens, cost" if self.has_tables(2) else "NULL, NULL, NULL"
        added += ", hidden" if self.has_tables(3) else ", 0"
        return [_ChatRow(*row) for row in self.read(f"{_INFO}, {added} FROM groupchat_chats WHERE {where}", values)]

    def _wait_for_holder(self, chat_id: str, take_over: bool) -> None:
        self._send_releases()
        holder = self._row(chat_id).holder
        if holder is not None and not take_over:
            self.await_holder(holder)

    def _change_if_free(self, chat_id: str, take_over: bool, change: str, values: list[Any]) -> _ChatRow:
        """Run the statement `change` on a chat's row if no live run holds the chat, and return the row as it was.

        The statement matches only the row that was read, and is tried again if another process has changed it.
        """
        while True:
            row = self._row(chat_id)
            if not take_over and self._is_held(row):
                raise ChatBusyError(f"Another run is advancing the chat {chat_id!r}. Try again when it has stopped.")
            unchanged = "WHERE id = ? AND updated = ? AND coalesce(claim, 0) = ?"
            if self.write(f"{change} {unchanged}", [*values, chat_id, row.updated, row.claim or 0]):
                return row

    def _is_held(self, row: _ChatRow) -> bool:
        if row.claim is None or row.holder is None:
            return False
        return row.claim in live_claims or self.is_alive(row.holder)

    def _row(self, chat_id: str) -> _ChatRow:
        rows = self._read_chats("id = ?", [check_name(chat_id, "A chat id")])
        if not rows:
            raise self._unknown(chat_id)
        return rows[0]

    def _info(self, row: _ChatRow) -> ChatInfo:
        while row.status == RUNNING and not self._is_held(row):
            # Its run may have ended properly since the row was read.
            again = self._read_chats("id = ?", [row.id])
            row = row._replace(status=INTERRUPTED) if again in ([], [row]) else again[0]
        times = _time(row.created), _time(row.updated)
        metadata = json.loads(row.metadata or "{}")
        spent = row.tokens, row.cost
        return ChatInfo(row.id, row.status, row.steps, *times, row.owner, row.title, metadata, *spent, bool(row.hidden))

    def _unknown(self, chat_id: str) -> UnknownChatError:
        return UnknownChatError(f"{self.name} has no chat {chat_id!r}. `groupchat chats list` shows those it has.")


def _time(microseconds: int) -> datetime:
    return EPOCH + timedelta(microseconds=microseconds)


def _title(title: str | None) -> str | None:
    return None if title is None else encodable(title[:MAX_TITLE]).replace("\0", "")


def _count(value: object, name: str) -> int:
    if type(value) is not int or value < 0:
        raise StoreError(f"{name}= must be a whole number, 0 or more, not {value!r:.60}.")
    return min(value, _NO_LIMIT)


def _limit(limit: int | None) -> int:
    return _NO_LIMIT if limit is None else _count(limit, "limit")


def _after_fork() -> None:
    live_claims.clear()
    for store in _stores:
        store.abandon()
        store._start_afresh()


if hasattr(os, "register_at_fork"):
    os.register_at_fork(after_in_child=_after_fork)
