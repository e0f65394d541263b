"""Chats in a SQLite file, for the processes of one machine."""

from __future__ import annotations

import os
import sqlite3
import time
import weakref
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from itertools import chain
from pathlib import Path
from typing import Any

from groupchat.errors import StoreError
from groupchat.stores.base import TABLES_VERSION, check_format
from groupchat.stores.claims import Write
from groupchat.stores.sql import TABLES, UPGRADES, Row, SqlStore
from groupchat.stores.sqlite_files import OpenFiles, Presence

APPLICATION_ID = int.from_bytes(b"GCHT")
BUSY_SECONDS = 30
_WIPE_SECONDS = 5  # how long a deletion waits for other readers to let go of the log

_APPEND = "INSERT INTO groupchat_journal SELECT id, ?, ?, ? FROM groupchat_chats WHERE id = ? AND claim = ?"
_FINISH = """UPDATE groupchat_chats SET status = ?, updated = ?, holder = NULL, claim = NULL, tokens = ?, cost = ?,
    awaits = ?, figures = ? WHERE id = ?"""
_IDENTITY = """SELECT application_id, user_version, (SELECT count(*) FROM sqlite_master)
    FROM pragma_application_id, pragma_user_version"""
_ADVICE = {
    "FULL": "The disk is full. Free some space and resume: every earlier step is kept.",
    "IOERR": "The disk may be full. Free some space and resume: every earlier step is kept.",
    "NOTADB": "It is not a groupchat store. Name another file.",
    "CORRUPT": "The file is damaged. Restore it from a backup.",
    "CANTOPEN": "Name a file in a folder that exists and that you may write to.",
    "READONLY": "The file and its folder must be writable.",
    "BUSY": f"Another process has kept it locked for {BUSY_SECONDS} s.",
}


class SqliteStore(SqlStore):
    has_metadata = """EXISTS (SELECT 1 FROM json_each(metadata) WHERE key = ?
        AND CASE WHEN type IN ('true', 'false') THEN type ELSE CAST(value AS TEXT) END = ?)"""

    def __init__(self, path: Path) -> None:
        super().__init__(str(path))
        self.path = path

    def _start_afresh(self) -> None:
        super()._start_afresh()
        self._files = OpenFiles((self.writing, self.reading))
        weakref.finalize(self, self._files.discard).atexit = False

    def read(self, query: str, values: Sequence[Any] = ()) -> list[Row]:
        with self.reading, self._errors():
            return self._connection("read").execute(query, values).fetchall()

    def peek(self, query: str, values: Sequence[Any]) -> list[Row] | None:
        """Run a query if the reading connection is open and idle. With a write-ahead log, no writer blocks a reader."""
        if not self.reading.acquire(blocking=False):
            return None
        try:
            connection = self._files.connections.get("read")
            return connection.execute(query, values).fetchall() if connection else None
        except sqlite3.Error:
            return None
        finally:
            self.reading.release()

    def write(self, query: str, values: Sequence[Any] = ()) -> int:
        with self.writing, self._errors():
            return self._connection("write").execute(query, values).rowcount

    def insert_chat(self, row: Row, entries: Sequence[str]) -> bool:
        chat_id, _, created = row[:3]
        insert = """INSERT OR IGNORE INTO groupchat_chats (id, status, created, updated, owner, title, metadata)
            VALUES (?1, ?2, ?3, ?3, ?4, ?5, ?6)"""
        with self.writing, self._errors(), _transaction(self._connection("write")) as connection:
            if not connection.execute(insert, row).rowcount:
                return False
            rows = ((chat_id, seq, created, text) for seq, text in enumerate(entries, 1))
            connection.executemany("INSERT INTO groupchat_journal VALUES (?, ?, ?, ?)", rows)
            return True

    def append_all(self, writes: list[Write]) -> list[bool]:
        try:
            connection = self._connection("write")
            if len(writes) == 1 and writes[0].status is None:
                return [_append(connection, writes[0])]
            with _transaction(connection):
                return [_append(connection, write) for write in writes]
        except sqlite3.Error as error:
            raise self._explain(error) from None

    def tables_version(self) -> int:
        return int(self.read("PRAGMA user_version")[0][0])

    def holder(self) -> int:
        return self._join_presence().token

    def is_alive(self, holder: int) -> bool:
        with self.reading:
            return self._join_presence().sees_other(holder)

    def delete(self, chat_id: str, *, take_over: bool = False) -> None:
        super().delete(chat_id, take_over=take_over)
        self._wipe_log()

    def delete_memory(self, key: str) -> None:
        super().delete_memory(key)
        self._wipe_log()

    def _wipe_log(self) -> None:
        """Truncate the write-ahead log, which still holds the text of deleted pages."""
        with self.writing, self._errors():
            connection = self._connection("write")
            connection.execute(f"PRAGMA busy_timeout = {_WIPE_SECONDS * 1000}")
            try:
                connection.execute("PRAGMA wal_checkpoint(TRUNCATE)").fetchall()
            finally:
                connection.execute(f"PRAGMA busy_timeout = {BUSY_SECONDS * 1000}")

    def disconnect(self) -> None:
        self._files.close()

    def abandon(self) -> None:
        """Do nothing, since `OpenFiles` closes the connections before a fork."""

    def _join_presence(self) -> Presence:
        with self.reading, self._errors():
            self._connection("read")  # leave no lock file beside a file that is no store
            if self._files.presence is None:
                self._files.presence = Presence.enter(f"{self.path}-lock", os.stat(self.path).st_mode & 0o666)
            return self._files.presence

    def _connection(self, use: str) -> sqlite3.Connection:
        connections = self._files.connections
        if use not in connections:
            connection = sqlite3.connect(self.path, timeout=BUSY_SECONDS, isolation_level=None, check_same_thread=False)
            try:
                self._prepare(connection)
                if use == "write":
                    _upgrade(connection)
            except BaseException:
                connection.close()
                raise
            connections[use] = connection
        return connections[use]

    def _prepare(self, connection: sqlite3.Connection) -> None:
        blank = self._is_blank(connection)
        _use_wal(connection)
        connection.executescript("PRAGMA synchronous = FULL; PRAGMA foreign_keys = ON; PRAGMA secure_delete = ON")
        if blank:
            with _transaction(connection):
                if self._is_blank(connection):  # another process may have been first
                    for table in chain(TABLES, *UPGRADES.values()):
                        connection.execute(table)
                    connection.execute(f"PRAGMA application_id = {APPLICATION_ID}")
                    connection.execute(f"PRAGMA user_version = {TABLES_VERSION}")

    def _is_blank(self, connection: sqlite3.Connection) -> bool:
        """Tell whether the file is empty. Raise if it holds anything but a store that this release can read."""
        application, version, tables = connection.execute(_IDENTITY).fetchone()
        if application == APPLICATION_ID:
            check_format(version, TABLES_VERSION, self.name)
            return False
        # SQLite takes a file of one byte for an empty one.
        if application or version or tables or os.path.getsize(self.path) == 1:
            raise StoreError(f"{self.name} holds something else: it is not a groupchat store. Name another file.")
        return True

    @contextmanager
    def _errors(self) -> Iterator[None]:
        try:
            yield
        except (sqlite3.Error, OSError) as error:
            raise self._explain(error) from None

    def _explain(self, error: Exception) -> StoreError:
        code = getattr(error, "sqlite_errorname", "_").split("_")[1]
        return StoreError(f"Cannot use {self.name}: {error}. {_ADVICE.get(code, '')}".strip())


def _upgrade(connection: sqlite3.Connection) -> None:
    def version() -> int:
        return int(connection.execute("PRAGMA user_version").fetchone()[0])

    if version() < TABLES_VERSION:
        with _transaction(connection):
            for target in range(version() + 1, TABLES_VERSION + 1):  # another process may have been first
                for statement in (*UPGRADES[target], f"PRAGMA user_version = {target}"):
                    connection.execute(statement)


def _append(connection: sqlite3.Connection, write: Write) -> bool:
    claim = write.claim
    held = connection.execute(_APPEND, (write.seq, write.time, write.text, claim.chat_id, claim.token)).rowcount == 1
    if held and write.status:
        spent = claim.spent or (None, None)
        connection.execute(_FINISH, (str(write.status), write.time, *spent, claim.awaits, claim.figures, claim.chat_id))
    return held


@contextmanager
def _transaction(connection: sqlite3.Connection) -> Iterator[sqlite3.Connection]:
    connection.execute("BEGIN IMMEDIATE")
    with connection:
        yield connection


def _use_wal(connection: sqlite3.Connection) -> None:
    """Turn on the write-ahead log, retrying while the file is locked.

    This pragma does not wait for a lock as other statements do, and two processes may create one file at once.
    """
    deadline = time.monotonic() + BUSY_SECONDS
    while True:
        try:
            connection.execute("PRAGMA journal_mode = WAL").fetchall()
        except sqlite3.OperationalError as error:
            if not error.sqlite_errorname.startswith("SQLITE_BUSY") or time.monotonic() > deadline:
                raise
            time.sleep(0.005)
        else:
            return
