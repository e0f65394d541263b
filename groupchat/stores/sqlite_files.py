"""What a process holds open of a SQLite store, and how that is let go.

SQLite keeps a record in each process of the locks that it holds. A forked child inherits the record and not the locks,
and then loses what it writes. So no connection is open during a fork: each is closed before, and opens when needed.
"""

from __future__ import annotations

import os
import sqlite3
import threading
from _thread import RLock
from dataclasses import dataclass, field

from groupchat.stores.presence import Presence, guard


@dataclass(eq=False)
class OpenFiles:
    """The connections and the lock file of one store. `locks` guard the connections, and are taken in order."""

    locks: tuple[RLock, ...]
    connections: dict[str, sqlite3.Connection] = field(default_factory=dict)
    presence: Presence | None = None

    def __post_init__(self) -> None:
        with _forking:
            _all.add(self)

    def close_connections(self) -> None:
        while self.connections:
            self.connections.popitem()[1].close()

    def close(self) -> None:
        with guard:
            self.close_connections()
            if self.presence:
                self.presence.leave()
                self.presence = None

    def discard(self) -> None:
        """Close everything for good, when the store has been garbage collected."""
        self.close()
        _all.discard(self)


_all: set[OpenFiles] = set()
_forking = threading.RLock()
_held: list[RLock] = []


def _before_fork() -> None:
    _forking.acquire()
    everything = _all.copy()
    for lock in [*(lock for files in everything for lock in files.locks), guard]:
        lock.acquire()
        _held.append(lock)
    for files in everything:
        files.close_connections()


def _after_fork() -> None:
    while _held:
        _held.pop().release()
    _forking.release()


def _in_child() -> None:
    _after_fork()
    for files in _all.copy():
        files.close()  # the child has yet to take a lock that this could drop


if hasattr(os, "register_at_fork"):
    os.register_at_fork(before=_before_fork, after_in_parent=_after_fork, after_in_child=_in_child)
