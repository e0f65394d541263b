"""A run is a task of its own, so it goes on whatever its client does. An AG-UI client reads from a bounded feed."""

from __future__ import annotations

import asyncio
import logging
from collections.abc import AsyncIterator, Awaitable, Callable, Collection, Iterable
from typing import Any
from uuid import uuid4

from ag_ui import core as ui
from ag_ui.encoder import EventEncoder

from groupchat.api.result import ChatResult
from groupchat.errors import ChatBusyError, InboxFullError, ModelError
from groupchat.events import Event, MessageAdded
from groupchat.server import agui
from groupchat.server.audience import Reader
from groupchat.server.nested_chats import open_questions
from groupchat.server.options import Caller
from groupchat.server.roles import Roles
from groupchat.server.unread import first_missed
from groupchat.state.chat import ChatState
from groupchat.stores import ChatExistsError

MAX_UNREAD_CHARACTERS = 256 * 1024
_KEEP_ALIVE_SECONDS = 15
_encode = EventEncoder().encode
_log = logging.getLogger("groupchat")

Advance = Callable[[Callable[[Event], None]], Awaitable[ChatResult]]


class LiveRun:
    def __init__(self, thread_id: str, advance: Advance, feed: Feed | None) -> None:
        self._thread_id = thread_id
        self._feed = feed
        self._has_begun = asyncio.Event()
        self.is_under_way = False
        self._failure: Exception | None = None
        self.task = asyncio.create_task(self._run(advance))
        self.task.add_done_callback(self._end)

    async def wait_for_start(self) -> Exception | None:
        """Wait until the run has begun or ended. Return the error that kept it from beginning, for the HTTP status."""
        await self._has_begun.wait()
        return None if self.is_under_way else self._failure

    async def _run(self, advance: Advance) -> None:
        try:
            result = await advance(self._tell)
        except Exception as error:
            self._failure = error
            if self.is_under_way or not isinstance(error, ChatBusyError | ChatExistsError | InboxFullError):
                _log.error("The thread %r failed.", self._thread_id, exc_info=error)
            if self._feed:
                self._feed.fail(error)
        else:
            if self._feed:
                self._feed.finish(result)

    def _tell(self, event: Event) -> None:
        self.is_under_way = True
        self._has_begun.set()
        if self._feed:
            self._feed.tell(event)

    def _end(self, task: object) -> None:
        self._has_begun.set()
        if self._feed:
            self._feed.close()


class Feed:
    """Buffers the events of one run, in AG-UI's form, for its client."""

    def __init__(self, given: ui.RunAgentInput, caller: Caller, roles: Roles, public_context: Collection[str]) -> None:
        self._ids: dict[str, Any] = {"thread_id": given.thread_id, "run_id": given.run_id}
        self._caller = caller
        self._roles = roles
        self._public_context = public_context
        self._reader = Reader(caller, roles)
        self._translator = agui.Translator(self._reader, given.messages[-1].id if given.messages else None)
        self._awaits_reply = bool(given.messages) and given.messages[-1].role == "user"
        self._unread: list[str] = []
        self._unread_size = 0
        self._is_behind = False
        self._is_closed = False
        self._has_news = asyncio.Event()
        self._add([ui.RunStartedEvent(**self._ids)])

    def begin_after(self, earlier: ChatState | None) -> None:
        if earlier:
            self._translator.converter.begin_after(earlier.conversation.messages)
            self._translator.needs_snapshot |= first_missed(earlier) is not None

    async def read(self) -> AsyncIterator[str]:
        while self._unread or not self._is_closed:
            if not self._unread:
                self._has_news.clear()
                try:
                    async with asyncio.timeout(_KEEP_ALIVE_SECONDS):
                        await self._has_news.wait()
                except TimeoutError:
                    yield ": waiting\n\n"
                continue
            text = "".join(self._unread)
            self._unread = []
            self._unread_size = 0
            yield text

    def tell(self, event: Event) -> None:
        """Add an event. A client that has fallen behind gets no more of them, and gets the whole history at the end."""
        self._awaits_reply &= not isinstance(event, MessageAdded)
        self._is_behind |= self._unread_size > MAX_UNREAD_CHARACTERS
        self._add(() if self._is_behind else self._translator.translate(event))

    def finish(self, result: ChatResult) -> None:
        waiting = agui.interrupts(result, self._reader)
        outcome = ui.RunFinishedInterruptOutcome(interrupts=waiting) if waiting else None
        finished = ui.RunFinishedEvent(**self._ids, outcome=outcome, result={"stopReason": result.stop_reason})
        state = ui.StateSnapshotEvent(snapshot=agui.visible_context(result, self._public_context))
        questions = open_questions(self._caller, result.state, self._roles)
        asked = [event for one in questions for event in agui.whole_text(uuid4().hex, one.name, one.text)]
        self._add([*self._closing(result), *asked, state, finished])

    def fail(self, error: Exception) -> None:
        state = getattr(error, "state", None)
        cause = "The model gave no answer." if isinstance(error, ModelError) else "Something went wrong on the server."
        failed = ui.RunErrorEvent(message=f"{cause} Nothing is lost: try again.", code=type(error).__name__)
        self._add([*self._closing(ChatResult(state) if isinstance(state, ChatState) else None), failed])

    def close(self) -> None:
        self._is_closed = True
        self._has_news.set()

    def _closing(self, result: ChatResult | None) -> list[ui.BaseEvent]:
        closing = list(self._translator.close())
        # A client that regenerates has dropped the reply, and sends a message that the chat has already answered.
        if result and (self._is_behind or self._awaits_reply or self._translator.needs_snapshot):
            closing.append(ui.MessagesSnapshotEvent(messages=agui.history(result, self._reader)))
        return closing

    def _add(self, events: Iterable[ui.BaseEvent]) -> None:
        for text in map(_encode, events):
            self._unread.append(text)
            self._unread_size += len(text)
        self._has_news.set()
