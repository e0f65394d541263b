"""What other processes see of a run between its steps, the reply that it is writing, and how they stop it."""

from __future__ import annotations

import asyncio
import json
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager, suppress

from msgspec import field

from groupchat import events
from groupchat._util.structs import FrozenStruct, Struct
from groupchat.errors import StoreError
from groupchat.runtime.stopper import Stopper
from groupchat.stores import executors
from groupchat.stores.base import Store
from groupchat.stores.entries import as_json

MAX_SHARED_CHARACTERS = 200_000  # of one reply; the rest shows when it is whole


class PartialReply(FrozenStruct, frozen=True):
    """The text so far of the message that would be number `at` in the main chat."""

    at: int
    agent: str
    text: str


class LiveChat(Struct):
    """A listener that collects the text of the reply that one run is writing."""

    at: int
    stopper: Stopper
    agent: str = ""
    pieces: list[str] = field(default_factory=list)
    size: int = 0
    shared: PartialReply | None = None

    @property
    def writing(self) -> PartialReply | None:
        return PartialReply(self.at, self.agent, "".join(self.pieces)) if self.pieces else None

    def __call__(self, event: events.Event) -> None:
        match event:
            case events.TextDelta(path=()) if self.size < MAX_SHARED_CHARACTERS:
                self.agent = event.agent or ""
                self.pieces.append(event.text)
                self.size += len(event.text)
            case events.ModelRetried(path=()):
                self._begin(self.at)
            case events.MessageAdded(path=()):
                self._begin(event.index + 1)

    def _begin(self, at: int) -> None:
        self.at = at
        self.pieces = []
        self.size = 0


class LiveChats:
    """Shares the partial replies of one event loop's runs through the store, and polls it for requests to stop.

    Each poll takes one read for all the runs, and one write for every 200 of them.
    """

    def __init__(self, store: Store, beat_seconds: float) -> None:
        self.running: dict[str, LiveChat] = {}
        self._store = store
        self._beat_seconds = beat_seconds
        self._beating: asyncio.Task[None] | None = None
        self._sharing: asyncio.Future[None] | None = None

    @asynccontextmanager
    async def watch(self, chat_id: str, at: int, stopper: Stopper) -> AsyncIterator[LiveChat]:
        """Track a run for the length of the block. `at` is how many messages its chat has.

        The text of a reply that was not finished stays in the store.
        """
        chat = self.running[chat_id] = LiveChat(at, stopper)
        if self._beating is None or self._beating.done():
            self._beating = asyncio.create_task(self._beat())
        try:
            yield chat
        finally:
            try:
                await self._share({chat_id: chat})
            finally:
                if self.running.get(chat_id) is chat:
                    del self.running[chat_id]
                if not self.running and self._beating:
                    self._beating.cancel()
                    self._beating = None

    async def _beat(self) -> None:
        while True:
            await asyncio.sleep(self._beat_seconds)
            with suppress(StoreError):  # the runs themselves report a store that is down
                for chat_id in await executors.run_read(self._store._coordination.asked_to_stop):
                    if chat_id in self.running:
                        self.running[chat_id].stopper.request()
            await self._share(dict(self.running))

    async def _share(self, chats: dict[str, LiveChat]) -> None:
        if all(chat.writing == chat.shared for chat in chats.values()):
            return
        while self._sharing and not self._sharing.done():  # or an older text could land after a newer one
            await asyncio.wait([self._sharing])
        changed = {}
        for chat_id, chat in chats.items():
            if (writing := chat.writing) != chat.shared:
                changed[chat_id] = chat.shared = writing
        self._sharing = executors.run_write(_write, self._store, changed)
        await asyncio.shield(self._sharing)


def read_writing(store: Store, chat_id: str) -> PartialReply | None:
    text = store._coordination.read_writing(chat_id)
    return PartialReply(*json.loads(text)) if text else None


def _write(store: Store, changed: dict[str, PartialReply | None]) -> None:
    texts = {chat_id: as_json([one.at, one.agent, one.text]) if one else None for chat_id, one in changed.items()}
    with suppress(StoreError):
        store._coordination.share_writing(texts)
