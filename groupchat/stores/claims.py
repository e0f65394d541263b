"""Claims: how one run at a time holds a chat in a SQL store, and the thread that writes its entries.

The problem. Any process may resume any chat. Two runs of one chat would call its tools twice, and tangle its journal. A
plain lock is not enough, since its process may die while it holds it, or may freeze and wake up after others have gone
on.

The invariant. A chat's row names at most one claim, by a random token, and the process that made it, called the holder.
A holder keeps a lock that the operating system or the database drops when it dies, so a dead holder's claim counts for
nothing. Every write of an entry checks the token in the same transaction. So a run that has lost its claim can never
write again, whatever it believes.

An example. Server A claims a chat with token 17, and freezes. Server B finds that A is alive, and gets `ChatBusyError`.
With `take_over=True`, it puts its own token in the row. When A wakes, its next entry does not match the row, so nothing
is written, and its run stops before its next effect.

A run's last entry sets the chat's status and ends the claim in one write. Entries go through one `Writer` thread for
each store, so that the event loop never waits for a disk, and entries that queue up share a commit.
"""

from __future__ import annotations

import asyncio
import os
import threading
import time
import weakref
from collections import deque
from collections.abc import Callable
from contextlib import suppress
from queue import SimpleQueue
from typing import TYPE_CHECKING

from groupchat._util.structs import Struct
from groupchat.errors import ChatBusyError, StoreError, UnstorableError
from groupchat.stores.base import RUNNING, Claim, check_size
from groupchat.stores.filters import now

if TYPE_CHECKING:
    from groupchat.stores.sql import SqlStore

_BATCH_BYTES = 8 * 2**20
_RETRY_SECONDS = 0.5
live_claims: weakref.WeakValueDictionary[int, SqlClaim] = weakref.WeakValueDictionary()


def new_token() -> int:
    return (int.from_bytes(os.urandom(8)) >> 2) or 1


class Write(Struct):
    claim: SqlClaim
    seq: int
    time: int
    text: str
    status: str | None
    done: asyncio.Future[None]


class SqlClaim(Claim):
    def __init__(self, store: SqlStore, chat_id: str) -> None:
        self.store = store
        self.chat_id = chat_id
        self.token = new_token()
        self.steps = 0
        self.status_before = RUNNING
        self.updated_before = now()
        self.has_written = False
        self.failure: StoreError | None = None
        live_claims[self.token] = self
        store.claims.add(self)

    async def append(self, text: str, status: str | None = None) -> None:
        try:
            check_size(text, self.chat_id)
        except UnstorableError as error:
            self.failure = error
        self.steps += 1
        done = asyncio.get_running_loop().create_future()
        self.store.writer.submit(Write(self, self.steps, now(), text, status, done))
        await done

    def release(self, status: str | None = None) -> None:
        if self.token in live_claims:
            self.store.releases.add(self, status)

    def end(self) -> None:
        self.is_held = False
        live_claims.pop(self.token, None)
        self.store.claims.discard(self)


class Releases:
    """The claims that this process has ended, and that are not yet released in the store.

    Until they are, other processes see those chats as busy.
    """

    def __init__(self) -> None:
        self._waiting: deque[tuple[SqlClaim, str | None]] = deque()
        self._retrying = threading.Lock()

    def __bool__(self) -> bool:
        return bool(self._waiting)

    def add(self, claim: SqlClaim, status: str | None) -> None:
        self._waiting.append((claim, status))
        claim.end()
        if asyncio._get_running_loop() is None:
            self.send(claim.store)
        else:
            _start(self.send, claim.store, daemon=False)

    def send(self, store: SqlStore) -> None:
        """Write the waiting releases. If the store fails, as with a full disk, keep retrying in the background."""
        if not self._try(store) and self._retrying.acquire(blocking=False):
            _start(self._retry, store, daemon=True)

    def _try(self, store: SqlStore) -> bool:
        with store.writing:
            while self._waiting:
                try:
                    store.release(*self._waiting[0])
                except StoreError:
                    return False
                self._waiting.popleft()
        return True

    def _retry(self, store: SqlStore) -> None:
        time.sleep(_RETRY_SECONDS)
        self._retrying.release()
        self.send(store)


def _start(function: Callable[[SqlStore], None], store: SqlStore, *, daemon: bool) -> None:
    with suppress(RuntimeError):  # the process is ending, which frees its chats
        threading.Thread(target=function, args=[store], name="groupchat-release", daemon=daemon).start()


class Writer:
    """The thread that writes a store's entries, off the event loop. Entries that queue up share one commit."""

    def __init__(self) -> None:
        self._queue: SimpleQueue[Write | None] = SimpleQueue()
        self._unstarted = [threading.Thread(target=_serve, args=[self._queue], name="groupchat-store", daemon=True)]
        weakref.finalize(self, self._queue.put, None).atexit = False

    def submit(self, write: Write) -> None:
        if self._unstarted:
            with suppress(IndexError):  # another thread was first
                self._unstarted.pop().start()
        self._queue.put(write)


def _serve(queue: SimpleQueue[Write | None]) -> None:
    while batch := _take(queue):
        with batch[0].claim.store.writing:
            _commit([write for write in batch if write.claim.failure is None])
        for write in batch:
            with suppress(RuntimeError):  # its loop has closed
                write.done.get_loop().call_soon_threadsafe(_settle, write.done, write.claim.failure)
        del batch, write  # or they would keep the store alive


def _take(queue: SimpleQueue[Write | None]) -> list[Write]:
    batch: list[Write] = []
    size = 0
    while (not batch or (size < _BATCH_BYTES and not queue.empty())) and (write := queue.get()):
        batch.append(write)
        size += len(write.text)
    return batch


def _commit(writes: list[Write]) -> None:
    if not writes:
        return
    store = writes[0].claim.store
    try:
        held = store.append_all(writes)
    except Exception as error:
        for write in writes:  # each chat gets its own error, to carry its own state
            write.claim.failure = StoreError(str(error))
        return
    for write, still_held in zip(writes, held, strict=True):
        claim = write.claim
        claim.has_written = True
        if not still_held:
            claim.failure = ChatBusyError(f"The chat {claim.chat_id!r} was taken over or deleted, so this run stops.")
        if write.status or not still_held:
            claim.end()


def _settle(done: asyncio.Future[None], failure: StoreError | None) -> None:
    if done.cancelled():
        return
    if failure:
        done.set_exception(failure)
    else:
        done.set_result(None)
