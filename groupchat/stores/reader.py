"""Reading a chat's state from its journal. A process that serves chats reads each step only once."""

from __future__ import annotations

import threading
from collections import OrderedDict
from collections.abc import Iterator
from contextlib import contextmanager
from weakref import WeakKeyDictionary

from groupchat._util.structs import Struct
from groupchat.state.chat import ChatState
from groupchat.stores.base import JournalEntry, Store
from groupchat.stores.entries import ChangeTracker, StateBuilder
from groupchat.stores.figures import Figures
from groupchat.stores.files import StoredFiles

MAX_KEPT_CHATS = 1000
MAX_KEPT_CHARACTERS = 16 * 2**20  # of their journals


class Reopened(Struct):
    """A state, with what a journal needs to go on from it. Nothing in it is shared."""

    state: ChatState
    tracker: ChangeTracker
    quoted: set[str]
    files: StoredFiles
    figures: Figures


class _Reader:
    def __init__(self, chat_id: str) -> None:
        self.lock = threading.Lock()
        self._chat_id = chat_id
        self._start_afresh()

    def _start_afresh(self) -> None:
        self.builder = StateBuilder(self._chat_id)
        self.size = 0
        self.quoted: set[str] = set()
        self.figures = Figures()
        self._last: JournalEntry | None = None

    @property
    def steps(self) -> int:
        return self._last.seq if self._last else 0

    def catch_up(self, store: Store, step: int | None) -> None:
        """Read the new entries, up to `step`.

        The last known entry is read again and compared, since the chat may have been deleted and its id used again.
        """
        try:
            entries = store.entries(self._chat_id, after=max(self.steps - 1, 0))
            if self._last and entries[:1] != [self._last]:
                self._start_afresh()
                entries = store.entries(self._chat_id)
            for entry in entries[1:] if self._last else entries:
                if step is not None and entry.seq > step:
                    break
                data = self.builder.add(entry)
                self.figures.add(data, entry.time)
                for record in data.get("effects", ()):
                    self.quoted.update(record.get("texts", ()))
                self.size += len(entry.text)
                self._last = entry
        except BaseException:
            self._start_afresh()
            raise


class _ReaderCache:
    """A cache of the readers of one store's most recently used chats."""

    def __init__(self) -> None:
        self._lock = threading.Lock()
        self._readers: OrderedDict[str, tuple[_Reader, int]] = OrderedDict()
        self._size = 0

    def find(self, chat_id: str) -> _Reader | None:
        with self._lock:
            return self._readers[chat_id][0] if chat_id in self._readers else None

    def keep(self, chat_id: str, reader: _Reader) -> None:
        with self._lock:
            self._drop(chat_id)
            self._readers[chat_id] = (reader, size := reader.size)
            self._size += size
            while len(self._readers) > MAX_KEPT_CHATS or (self._size > MAX_KEPT_CHARACTERS and len(self._readers) > 1):
                self._drop(next(iter(self._readers)))

    def forget(self, chat_id: str) -> None:
        with self._lock:
            self._drop(chat_id)

    def _drop(self, chat_id: str) -> None:
        self._size -= self._readers.pop(chat_id, (None, 0))[1]


_caches: WeakKeyDictionary[Store, _ReaderCache] = WeakKeyDictionary()


def enable_chat_cache(store: Store) -> None:
    """Start caching this store's recently read chats in this process, so that each step is read only once."""
    if store._coordination.has_inbox:  # a program's own store may be unhashable, or read in its own way
        _caches.setdefault(store, _ReaderCache())


def forget_chat(store: Store, chat_id: str) -> None:
    if cache := _cache_of(store):
        cache.forget(chat_id)


def read_state(store: Store, chat_id: str) -> ChatState:
    with _lock_reader(store, chat_id) as reader:
        return reader.builder.state()


def reopen_state(store: Store, chat_id: str) -> Reopened:
    with _lock_reader(store, chat_id) as reader:
        state = reader.builder.state()
        tracker = ChangeTracker()
        tracker.catch_up(state, reader.builder)
        return Reopened(state, tracker, set(reader.quoted), reader.builder.files.copy(), reader.figures.copy())


def builder_up_to(store: Store, chat_id: str, step: int) -> tuple[StateBuilder, int]:
    """Return a `StateBuilder` that the caller may change, and how many steps it holds, which is at most `step`.

    It is a copy of the cached builder if there is a suitable one, and is empty otherwise.
    """
    cache = _cache_of(store)
    if not (step and cache and cache.find(chat_id)):
        return StateBuilder(chat_id), 0
    with _lock_reader(store, chat_id, step) as reader:
        return (reader.builder.copy(), reader.steps) if reader.steps <= step else (StateBuilder(chat_id), 0)


def _cache_of(store: Store) -> _ReaderCache | None:
    return _caches.get(store) if store._coordination.has_inbox else None


@contextmanager
def _lock_reader(store: Store, chat_id: str, step: int | None = None) -> Iterator[_Reader]:
    cache = _cache_of(store)
    reader = (cache and cache.find(chat_id)) or _Reader(chat_id)
    with reader.lock:
        reader.catch_up(store, step)
        if cache:
            cache.keep(chat_id, reader)
        yield reader
