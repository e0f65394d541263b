"""`Store`: where chats are kept, each as a journal of numbered entries."""

from __future__ import annotations

import json
from abc import ABC, abstractmethod
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from datetime import date, datetime
from typing import Any, Self

from groupchat.errors import StoreError, UnstorableError
from groupchat.stores.coordination import Coordination

TABLES_VERSION = 3  # of the layout of the tables; each run of a chat names the format of its own entries
MAX_NAME = 256
MAX_TITLE = 500
MAX_ENTRY_BYTES = 64 * 2**20

# A chat's status is one of these, or the stop reason of its last run.
NEW = "new"
QUEUED = "queued"
RUNNING = "running"
INTERRUPTED = "interrupted"
FAILED = "failed"
AWAITING_STAFF = "awaiting_staff"  # someone has taken the conversation over
UNFINISHED = (QUEUED, RUNNING, INTERRUPTED)


class UnknownChatError(StoreError, LookupError):
    """The store has no chat with this id."""


class ChatExistsError(StoreError):
    """The store already has a chat with this id."""


@dataclass(frozen=True, slots=True)
class ChatInfo:
    """What a store knows about a chat without reading its steps.

    Attributes:
        id: The chat's id.
        status: Its stop reason, or "new", "queued", "running", "interrupted", "failed" or "awaiting_staff".
        steps: How many steps are stored.
        created: When it was started.
        updated: When a run last began or ended.
        owner: What it was started with as `owner=`.
        title: What `set_title` gave it.
        metadata: What it was started with as `metadata=`.
        tokens: Its total when a run last ended, if that is known.
        cost: The same in dollars.
        hidden: Whether its owner has deleted it on a server, which keeps it for staff.
    """

    id: str
    status: str
    steps: int
    created: datetime
    updated: datetime
    owner: str | None = None
    title: str | None = None
    metadata: Mapping[str, Any] = field(default_factory=dict, hash=False)
    tokens: int | None = None
    cost: float | None = None
    hidden: bool = False

    @property
    def cursor(self) -> str:
        """Pass this as `after=` to `Store.chats` for the page that follows this chat."""
        return f"{round(self.updated.timestamp() * 1e6)}:{self.id}"


@dataclass(frozen=True, slots=True)
class JournalEntry:
    """One stored step of a chat.

    Attributes:
        seq: Its number. Steps count from 1, without gaps.
        time: When it was stored.
        text: Its JSON, which `data` has parsed.
    """

    seq: int
    time: datetime
    text: str

    @property
    def data(self) -> dict[str, Any]:
        """Return the step, parsed from its JSON."""
        data: dict[str, Any] = json.loads(self.text)
        return data


class Claim(ABC):
    """The sole right to add to one chat. It ends with `release`, with its process, or when it is taken over."""

    steps: int  # the entries that the chat has, with those on their way

    is_held: bool = True
    spent: tuple[int, float | None] | None = None  # the chat's tokens and cost, set before its run's last entry
    figures: str | None = None  # as `figures.py` writes them; set with `spent`
    awaits: str = ""  # the one person whose message the chat waits for, if any; set with `spent`

    @abstractmethod
    async def append(self, text: str, status: str | None = None) -> None:
        """Add an entry, and return once it is durable. A `status` ends the claim in the same write.

        Raises `ChatBusyError` if the claim was taken over. After any failure, no later entry is written.
        """

    @abstractmethod
    def release(self, status: str | None = None) -> None:
        """Free the chat, with this status or the one that it had. Never raises, and is safe to repeat.

        On an event loop it returns at once, and another thread waits for the store.
        """


class Store(ABC):
    """A place for chats, from `open_store`.

    Its methods block and are safe from any thread. In async code, use `asyncio.to_thread`.
    """

    @abstractmethod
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
        """List the chats that pass all the given filters, the most recently updated first.

        Args:
            status: Such as "awaiting_approval".
            owner: What the chat was started with as `owner=`.
            limit: The most chats to give.
            after: The `cursor` of the last chat of the page before.
            metadata: Values that the chat's metadata has under these keys. They are compared as text.
            since: Updated at or after this time. A date stands for its start in UTC.
            before: Updated before this time.

        Raises:
            StoreError: A filter is not valid, or the store cannot be read.
        """

    @abstractmethod
    def info(self, chat_id: str) -> ChatInfo:
        """Return what the store knows about one chat, without reading its steps.

        Args:
            chat_id: Which chat.

        Raises:
            StoreError: The store has no such chat, or cannot be read.
        """

    @abstractmethod
    def entries(self, chat_id: str, *, after: int = 0, limit: int | None = None) -> list[JournalEntry]:
        """Return a chat's stored steps, in order.

        Args:
            chat_id: Which chat.
            after: Leave out the steps up to this one.
            limit: The most steps to give.

        Raises:
            StoreError: The store has no such chat, or cannot be read.
        """

    @abstractmethod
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
        """Add a chat in one write.

        Args:
            chat_id: Its id.
            owner: Whose it is.
            title: Its title.
            entries: The text of its steps. Without any, this reserves an id to start later.
            status: Its status.
            metadata: JSON data to find it by.

        Raises:
            StoreError: The id is taken.
        """

    @abstractmethod
    def set_title(self, chat_id: str, title: str | None) -> None:
        """Give a chat a title.

        Args:
            chat_id: Which chat.
            title: The title, or None for none. A long one is cut.
        """

    @abstractmethod
    def claim(self, chat_id: str, *, take_over: bool = False) -> Claim:
        """Take the sole right to add to a chat. A run does this by itself.

        Args:
            chat_id: Which chat.
            take_over: End the claim of a run that holds the chat.

        Raises:
            ChatBusyError: A live run holds it.
        """

    @abstractmethod
    def delete(self, chat_id: str, *, take_over: bool = False) -> None:
        """Remove a chat and its steps.

        Args:
            chat_id: Which chat.
            take_over: End the claim of a run that holds the chat.

        Raises:
            ChatBusyError: It is running, and is not taken over.
        """

    @abstractmethod
    def close(self) -> None:
        """Close the connections, unless a chat is using them. They open again when needed."""

    def read_memory(self, key: str, agent: str) -> str | None:
        """Return the text that a `Memory` holds for one key and agent, or None.

        Args:
            key: The hash of the memory's key.
            agent: The agent's name.
        """
        raise self._keeps_no_memories()

    def swap_memory(self, key: str, agent: str, old: str | None, new: str, archived: str) -> bool:
        """Replace a memory and add to its archive, unless it has changed, and return whether that was done.

        Args:
            key: The hash of the memory's key.
            agent: The agent's name.
            old: What it must still be.
            new: What it becomes.
            archived: What is added to its archive.
        """
        raise self._keeps_no_memories()

    def delete_memory(self, key: str) -> None:
        """Remove every agent's memory and archive under one key.

        Args:
            key: The hash of the memory's key.
        """
        raise self._keeps_no_memories()

    @property
    def _coordination(self) -> Coordination:
        return Coordination()

    def _read_figures(self, filters: Mapping[str, Any]) -> Iterator[list[tuple[Any, ...]]]:
        """Yield pages of the chats that pass the filters of `chats`: each one's id, status, and figures or None."""
        yield [(chat.id, chat.status, None) for chat in self.chats(**filters)]

    def _keep_figures(self, found: Sequence[tuple[str, int, str]]) -> None:
        """Keep the figures that were worked out for some chats, each given with its id and its number of steps."""
        return

    def _find_mentions(self, text: str) -> list[str]:
        """Return the ids of the chats in whose steps this text may stand. It reads the whole store."""
        return [chat.id for chat in self.chats() if any(text in entry.text for entry in self.entries(chat.id))]

    def _keeps_no_memories(self) -> StoreError:
        return StoreError(
            f"{type(self).__name__} keeps no memories. Define read_memory, swap_memory and delete_memory."
        )

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()


def check_name(value: object, what: str) -> str:
    if not isinstance(value, str) or not 0 < len(value) <= MAX_NAME or not value.isprintable():
        raise StoreError(f"{what} must be text of 1 to {MAX_NAME} printable characters, not {value!r:.60}.")
    return value


def check_size(text: str, chat_id: str) -> None:
    is_surely_small = len(text) <= MAX_ENTRY_BYTES // 4
    if not is_surely_small and len(text.encode()) > MAX_ENTRY_BYTES:
        limit = f"{MAX_ENTRY_BYTES >> 20} MiB"
        raise UnstorableError(f"A step of the chat {chat_id!r} is over {limit}. Keep big data in files.")


def check_format(found: object, newest: int, where: str) -> None:
    if type(found) is not int or found < 1:
        raise StoreError(f"{where} is damaged: it names no format version.")
    if found > newest:
        raise StoreError(f"{where} has format {found}, and this release reads up to {newest}. Upgrade groupchat.")
