"""The files that a process holds open for a SQLite store: its connections, and the lock file beside it.

The lock file shows which processes are alive, since each locks one byte of it.

SQLite keeps a record in each process of the locks that it holds. A forked child inherits the record and not the locks,
and then loses what it writes. So every connection is closed before a fork, and opens again when it is needed.
"""

from __future__ import annotations

import os
import sqlite3
import sys
import threading
from _thread import RLock
from dataclasses import dataclass, field

from groupchat.stores.claims import new_token

if sys.platform == "win32":
    import msvcrt

    def _lock(file: int, byte: int, *, shared: bool = False) -> None:
        os.lseek(file, byte, os.SEEK_SET)
        msvcrt.locking(file, msvcrt.LK_NBLCK, 1)

    def _unlock(file: int, byte: int) -> None:
        os.lseek(file, byte, os.SEEK_SET)
        msvcrt.locking(file, msvcrt.LK_UNLCK, 1)

else:
    import fcntl

    # Unlike flock, these are not inherited, so a child that a tool forked cannot keep a dead parent's chats busy.
    def _lock(file: int, byte: int, *, shared: bool = False) -> None:
        fcntl.lockf(file, (fcntl.LOCK_SH if shared else fcntl.LOCK_EX) | fcntl.LOCK_NB, 1, byte)

    def _unlock(file: int, byte: int) -> None:
        fcntl.lockf(file, fcntl.LOCK_UN, 1, byte)


class Presence:
    """This process's lock on its byte of the lock file.

    There is one for each file, because closing any descriptor of a file drops all the process's locks on it.
    """

    def __init__(self, path: str, mode: int) -> None:
        self._key = (os.getpid(), path)
        self._file = os.open(path, os.O_RDWR | os.O_CREAT, mode)
        self._users = 0
        self.token = new_token() >> 22  # an offset that every file system allows
        _lock(self._file, self.token)

    @classmethod
    def enter(cls, path: str, mode: int) -> Presence:
        with guard:
            presence = _present.get((os.getpid(), path)) or cls(path, mode)
            _present[presence._key] = presence
            presence._users += 1
            return presence

    def leave(self) -> None:
        with guard:
            self._users -= 1
            if not self._users:
                del _present[self._key]
                os.close(self._file)

    def sees_other(self, token: int) -> bool:
        """Tell whether another process is alive under this token."""
        if token == self.token:
            return False
        with guard:
            try:
                _lock(self._file, token, shared=True)
            except (BlockingIOError, PermissionError):
                return True
            _unlock(self._file, token)
            return False


# Re-entrant, because a store may be collected, and so leave, in a thread that holds this.
guard = threading.RLock()
_present: dict[tuple[int, str], Presence] = {}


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
