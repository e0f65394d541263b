"""Chats in Postgres, for many machines.

Every write is one statement, so a client that freezes holds no lock that another would wait for.
"""

from __future__ import annotations

import os
import re
import threading
import time
from collections.abc import Sequence
from contextlib import suppress
from itertools import chain
from typing import Any
from urllib.parse import quote

from groupchat._util.extras import needs
from groupchat.errors import StoreError
from groupchat.stores.base import TABLES_VERSION, check_format
from groupchat.stores.claims import Write, new_token
from groupchat.stores.sql import TABLES, UPGRADES, Row, SqlStore

with needs("postgres"):
    import psycopg
    from psycopg.conninfo import conninfo_to_dict

_DEFAULTS = {
    "application_name": "groupchat",
    "connect_timeout": "10",
    "keepalives_idle": "10",
    "keepalives_interval": "5",
    "keepalives_count": "3",
    "tcp_user_timeout": "25000",
}
# The keepalives free the chats of a machine that vanishes without closing its sockets.
_SESSION = """
    SET tcp_keepalives_idle = 10; SET tcp_keepalives_interval = 5; SET tcp_keepalives_count = 3;
    SET default_transaction_isolation = 'read committed';
    SELECT set_config(name, '0', false) FROM pg_settings WHERE name = 'idle_session_timeout';
    SELECT set_config('synchronous_commit', 'on', false) WHERE current_setting('synchronous_commit') = 'off'"""
_SET_UP = f"""DO $$ BEGIN
    PERFORM pg_advisory_xact_lock(hashtext('groupchat'), 0);
    CREATE TABLE IF NOT EXISTS groupchat_format (version INTEGER NOT NULL);
    IF NOT EXISTS (SELECT FROM groupchat_format) THEN
        INSERT INTO groupchat_format VALUES ({TABLES_VERSION}); {"; ".join(chain(TABLES, *UPGRADES.values()))};
    END IF; END $$"""
_UPGRADE_STEPS = "".join(
    f"""IF (SELECT max(version) FROM groupchat_format) < {version} THEN
    {"; ".join(statements)}; UPDATE groupchat_format SET version = {version}; END IF; """
    for version, statements in UPGRADES.items()
)
_UPGRADE = f"DO $$ BEGIN PERFORM pg_advisory_xact_lock(hashtext('groupchat'), 0); {_UPGRADE_STEPS} END $$"

_INSERT_CHAT = """
    WITH chat AS (
        INSERT INTO groupchat_chats (id, status, created, updated, owner, title, metadata)
        VALUES ($1, $2, $3, $3, $4, $5, $6) ON CONFLICT DO NOTHING RETURNING id),
    added AS (
        INSERT INTO groupchat_journal SELECT id, seq, $3, entry
        FROM chat, unnest($7::text[]) WITH ORDINALITY AS given (entry, seq))
    SELECT FROM chat"""
# The row lock orders a write against a takeover. A write that is sent again, because its answer was lost with the
# connection, finds its own entry: the same step, stamped with the same microsecond.
_APPEND = """
    WITH given AS (
        SELECT * FROM unnest(
            $1::text[], $2::bigint[], $3::bigint[], $4::bigint[], $5::text[], $6::text[], $7::bigint[], $8::float8[],
            $9::text[], $10::text[])
        WITH ORDINALITY AS given (chat, claim, seq, time, entry, status, tokens, cost, awaits, figures, place)),
    held AS (
        SELECT given.* FROM given, LATERAL (
            SELECT FROM groupchat_chats WHERE id = given.chat AND claim = given.claim FOR NO KEY UPDATE) AS locked),
    added AS (INSERT INTO groupchat_journal SELECT chat, seq, time, entry FROM held ON CONFLICT DO NOTHING),
    finished AS (
        UPDATE groupchat_chats SET status = held.status, updated = held.time, holder = NULL, claim = NULL,
            tokens = held.tokens, cost = held.cost, awaits = held.awaits, figures = held.figures
        FROM held WHERE id = ANY ($1) AND id = held.chat AND held.status IS NOT NULL)
    SELECT place FROM held UNION ALL SELECT place FROM given
    WHERE (SELECT time FROM groupchat_journal WHERE chat = given.chat AND seq = given.seq) = given.time"""
_ALIVE = """SELECT FROM pg_locks
    WHERE locktype = 'advisory' AND objsubid = 1 AND (classid::bigint << 32 | objid::bigint) = $1 LIMIT 1"""
_inherited: list[object] = []  # a forked child keeps its parent's connections, so that they are never finalized

# A restart or a dropped connection drops the lock of a holder that is alive. So a holder checks its connection often,
# and another process waits for a grace period before it treats the holder as dead.
_LOOK_SECONDS = 0.25
_GRACE_SECONDS = 2.0
_RESTART_SECONDS = 20  # how long a step waits for a server that has gone away


class _UnreachableError(StoreError):
    pass


class PostgresStore(SqlStore):
    has_metadata = "metadata::json ->> ?::text = ?"

    def __init__(self, url: str) -> None:
        self._settings = _parse(url)
        where = ":".join(self._settings[part] for part in ("host", "port") if part in self._settings)
        super().__init__(self._scrub(f"postgresql://{where}/{self._settings.get('dbname', '')}"))
        self._connections: dict[str, psycopg.Connection[Row]] = {}
        self._token = new_token()
        self._has_sessions = False

    def _start_afresh(self) -> None:
        super()._start_afresh()
        self._is_watching = False
        self._missed_since: dict[int, float] = {}  # by holder
        self._closed_at: float | None = None  # when we last closed the connection that reads, until it opens again

    def read(self, query: str, values: Sequence[Any] = ()) -> list[Row]:
        with self.reading:
            return self._run("read", _number_placeholders(query), values).fetchall()

    def write(self, query: str, values: Sequence[Any] = ()) -> int:
        with self.writing:
            return self._run("write", _number_placeholders(query), values).rowcount

    def insert_chat(self, row: Row, entries: Sequence[str]) -> bool:
        return self.write(_INSERT_CHAT, [*row, list(entries)]) == 1

    def append_all(self, writes: list[Write]) -> list[bool]:
        rows = map(_row_of, writes)
        columns = [list(column) for column in zip(*rows, strict=True)]
        held = {place for (place,) in self._append(columns)}
        return [place in held for place in range(1, len(writes) + 1)]

    def tables_version(self) -> int:
        return int(self.read("SELECT max(version) FROM groupchat_format")[0][0])

    def holder(self) -> int:
        if not self._is_watching:
            self._is_watching = True
            threading.Thread(target=self._watch, name="groupchat-presence", daemon=True).start()
        return self._token

    def is_alive(self, holder: int) -> bool:
        return holder != self._token and bool(self.read(_ALIVE, [holder]))

    def await_holder(self, holder: int) -> None:
        while holder != self._token and not self.is_alive(holder):
            since = self._missed_since.setdefault(holder, time.monotonic())
            if time.monotonic() - since > _GRACE_SECONDS:
                return
            time.sleep(_LOOK_SECONDS / 2)
        self._missed_since.pop(holder, None)

    def disconnect(self) -> None:
        if "read" in self._connections:
            self._closed_at = time.monotonic()
        while self._connections:
            self._connections.popitem()[1].close()

    def abandon(self) -> None:
        for connection in self._connections.values():
            if not connection.closed:  # its socket, left open here, would keep a dead parent's chats busy
                with open(os.devnull, "rb") as nothing:
                    os.dup2(nothing.fileno(), connection.fileno())
        _inherited.append(self._connections)
        self._connections = {}
        self._token = new_token()

    def _append(self, columns: list[list[Any]]) -> psycopg.Cursor[Row]:
        """Write entries, and retry through a restart of the server, since a lost step would run its tool again."""
        deadline = time.monotonic() + _RESTART_SECONDS
        while True:
            try:
                return self._run("write", _APPEND, columns)
            except _UnreachableError:
                if time.monotonic() > deadline:
                    raise
                time.sleep(_LOOK_SECONDS)

    def _watch(self) -> None:
        """Ping the server while this process holds chats, so that a lost connection and its lock are restored."""
        while True:
            time.sleep(_LOOK_SECONDS)
            with self.writing:
                if not self.claims:
                    self._is_watching = False
                    return
                with suppress(StoreError):
                    self._run("write", "SELECT", ())

    def _run(self, use: str, query: str, values: Sequence[Any]) -> psycopg.Cursor[Row]:
        try:
            if connection := self._connections.get(use):
                try:
                    return connection.execute(query, values)
                except psycopg.OperationalError:
                    if not connection.closed:
                        raise
                    del self._connections[use]  # the server restarted or dropped us: try once more
            connection = self._connections[use] = self._connect(use)
            return connection.execute(query, values)
        except psycopg.Error as error:
            problem = self._scrub(" ".join((error.diag.message_primary or str(error)).split()))
            full = isinstance(error, psycopg.errors.DiskFull)
            is_cut_off = use not in self._connections or self._connections[use].closed
        advice = " Free some space and resume: every earlier step is kept." if full else ""
        # Raised out here, so that the driver's error, which can hold the password, is not chained to it.
        kind = _UnreachableError if is_cut_off else StoreError
        raise kind(f"Cannot use {self.name}: {problem.rstrip('.')}.{advice}")

    def _connect(self, use: str) -> psycopg.Connection[Row]:
        settings: dict[str, Any] = {**_DEFAULTS, **self._settings, "client_encoding": "utf8"}
        connection = psycopg.connect(autocommit=True, cursor_factory=psycopg.RawCursor, **settings)
        if use == "read":
            self._restart_grace_after_outage()
        try:
            if not self._has_sessions and _shares_sessions(connection, settings):
                raise StoreError(
                    f"Cannot use {self.name}: it is a pooler in transaction mode, behind which a chat would stay "
                    "busy after its process has died. Connect directly, or to a pooler in session mode."
                )
            self._has_sessions = True
            connection.execute(_SESSION)
            if connection.execute("SELECT WHERE to_regclass('groupchat_format') IS NULL").rowcount:
                connection.execute(_SET_UP)
            (version,) = connection.execute("SELECT max(version) FROM groupchat_format").fetchall()[0]
            check_format(version, TABLES_VERSION, self.name)
            if use == "write" and version < TABLES_VERSION:
                connection.execute(_UPGRADE)
            if use == "write":  # shared, because a session of ours that was cut off may linger
                connection.execute("SELECT pg_advisory_lock_shared($1::bigint)", [self._token])
        except BaseException:
            connection.close()
            raise
        return connection

    def _restart_grace_after_outage(self) -> None:
        """Restart the grace periods if the server may have been away, since no holder could show itself then.

        A connection that we closed a moment ago is no sign of that. Calls such as `deliver_result` close it each time,
        and a process that makes many would otherwise never take over a dead holder's chat.
        """
        closed_at, self._closed_at = self._closed_at, None
        if closed_at is None or time.monotonic() - closed_at > _GRACE_SECONDS / 2:
            self._missed_since.clear()

    def _scrub(self, text: str) -> str:
        for secret in filter(None, (self._settings.get("password"), self._settings.get("sslpassword"))):
            for form in (secret, quote(secret, safe="")):
                text = re.sub(rf"(?<![^\W_]){re.escape(form)}(?![^\W_])", "***", text)
        return text


def _shares_sessions(connection: psycopg.Connection[Row], settings: dict[str, Any]) -> bool:
    """Return whether a pooler lends its server processes by the transaction, so that a session's locks mean nothing.

    Behind such a pooler, a client sees more than one process, or two clients see the same one.
    """

    def find_process(client: psycopg.Connection[Row]) -> int:
        return int(client.execute("SELECT pg_backend_pid()", prepare=False).fetchall()[0][0])

    own = find_process(connection)
    if own == connection.info.backend_pid:  # a pooler greets its clients with a number of its own
        return False
    with psycopg.connect(autocommit=True, **settings) as other:
        seen = [find_process(client) for client in (connection, other, other, connection)]
    return seen[0] != own or seen[3] != own or seen[1] != seen[2] or seen[1] == own


def _row_of(write: Write) -> Row:
    claim = write.claim
    status = write.status and str(write.status)
    spent = claim.spent or (None, None)
    ending = status, *spent, claim.awaits, status and claim.figures
    return claim.chat_id, claim.token, write.seq, write.time, write.text, *ending


def _parse(url: str) -> dict[str, str]:
    try:
        settings = {key: str(value) for key, value in conninfo_to_dict(url).items()}
    except (psycopg.Error, ValueError):
        settings = None
    # An unescaped @ or / in a password puts the rest of it in the host, port or database name, which errors show.
    stray = settings and any("@" in settings.get(part, "") for part in ("host", "port", "dbname"))
    if settings is None or stray or not _has_ports(settings):
        raise StoreError(
            "The store's URL is not of the form postgresql://user:password@host:port/database. "
            "In a password, write @ as %40, / as %2F and % as %25."
        )
    return settings


def _has_ports(settings: dict[str, str]) -> bool:
    return re.fullmatch(r"[\d,]*", settings.get("port", "")) is not None


def _number_placeholders(query: str) -> str:
    first, *rest = query.split("?")
    return first + "".join(f"${number}{part}" for number, part in enumerate(rest, 1))
