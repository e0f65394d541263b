"""A lock file beside a SQLite store, which shows which processes are alive. Each locks one byte of it."""

from __future__ import annotations

import os
import sys
import threading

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
