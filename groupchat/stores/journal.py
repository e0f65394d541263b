"""`StoredJournal`: writes one run of a chat to a store, an entry before each effect."""

from __future__ import annotations

import asyncio
import json
from collections.abc import Awaitable, Callable, Mapping
from contextlib import suppress
from datetime import UTC, datetime
from typing import Any, TypeVar

from groupchat.engine.effects import Effect
from groupchat.engine.frame import Frame
from groupchat.errors import ChatBusyError, ModelError, StoreError
from groupchat.state import waiting
from groupchat.state.chat import ChatState, Conversation, Path
from groupchat.state.upgrade import FORMAT_VERSION
from groupchat.stores import executors, inbox, outcomes
from groupchat.stores.base import RUNNING, ChatExistsError, Claim, Store
from groupchat.stores.entries import ChangeTracker, Data, as_json, status_of
from groupchat.stores.figures import Figures
from groupchat.stores.files import StoredFiles
from groupchat.stores.filters import metadata_text
from groupchat.stores.locations import StoreLike, find_store
from groupchat.stores.reader import reopen_state

T = TypeVar("T")


class StoredJournal:
    _claim: Claim
    store: Store

    def __init__(self) -> None:
        self._tracker = ChangeTracker()
        self._effects: list[Data] = []
        self._quoted: set[str] = set()
        self._files = StoredFiles()
        self._figures = Figures()
        self._is_first = True
        self._posts_to_remove: list[str] = []
        self.may_have_posts = False
        self._effects_ended = 0
        self._collecting = asyncio.Lock()
        self._failure: StoreError | None = None

    @classmethod
    async def start(
        cls, store: StoreLike, state: ChatState, metadata: Mapping[str, Any] | None = None
    ) -> StoredJournal:
        metadata_text(metadata)
        journal = cls()
        first = journal._entry(state, {(): state.conversation}, final=False)
        assert first
        await journal._open(lambda: journal._begin(find_store(store), state, first, metadata))
        if not journal._claim.steps:
            try:
                await journal._claim.append(first)
            except BaseException:
                await journal.aclose()
                raise
        return journal

    @classmethod
    async def resume(cls, store: StoreLike, chat_id: str, take_over: bool) -> tuple[StoredJournal, ChatState]:
        journal = cls()
        return journal, await journal._open(lambda: journal._load(find_store(store, create=False), chat_id, take_over))

    @property
    def steps(self) -> int:
        return self._claim.steps

    def require_step(self, step: int | None) -> None:
        if step not in (None, self.steps):
            raise ChatBusyError("Another run has advanced this chat meanwhile.")

    async def commit(self, state: ChatState, changed: Mapping[Path, Conversation], final: bool) -> None:
        if self._failure:
            raise self._failure  # a later entry would hide the gap
        keys = self._posts_to_remove  # only those that this entry holds, since more may be taken while it is written
        self._posts_to_remove = []
        try:
            if text := self._entry(state, changed, final):
                if final:
                    self._claim.spent = (self._figures.tokens, self._figures.cost)
                    self._claim.figures = self._figures.as_text()
                    self._claim.awaits = awaited_in(state)
                owes_ring = final and not await self._ring_if_waiting(state)
                await self._claim.append(text, status_of(state) if final else None)
                if owes_ring:  # unlike a commit, a ring does not wait for a store that is restarting
                    await self._ring_if_waiting(state)
        except StoreError as error:
            self._failure = error
            raise
        if keys:
            with suppress(StoreError):  # the chat knows that it has them, and the next run tries again
                await executors.run_write(self.store._coordination.remove_posts, state.chat_id, keys)
        # The rest of the step is stored first, so that no resume repeats the tool that left such a value.
        is_reported = final and state.stop_reason == "error"
        if not is_reported:
            self._raise_refused()

    async def collect_posts(self, frame: Frame, commit: Callable[[], Awaitable[None]]) -> None:
        """Move the commands that were posted during the effects so far into the chat's inbox.

        If a parallel branch ends an effect meanwhile, `may_have_posts` stays set, so that the store is checked again.
        """
        state = frame.run.state
        async with self._collecting:  # parallel branches all look for posts
            ended = self._effects_ended
            try:
                posts = await inbox.fetch_posts(self.store, state.chat_id)
            except StoreError:
                posts = {}  # they can wait, and a commit outlasts a restart of the store
            if posts:
                await commit()
                self._take_posts(state, frame.run.redacted(posts))
                frame.root.touch()
                self._is_first = True  # a replay cannot know of them, so it begins again from here
                await commit()
            self.may_have_posts = self._effects_ended != ended

    async def perform(self, frame: Frame, effect: Effect, run: Callable[[], Awaitable[Any]]) -> Any:
        try:
            outcome = await run()
        except ModelError as error:
            self._note(frame, effect, error)
            raise
        finally:
            self._effects_ended += 1
            self.may_have_posts = inbox.has_inbox(self.store)
        self._note(frame, effect, outcome)
        return outcome

    def close(self, status: str | None = None) -> None:
        """Free the chat. On an event loop this does not wait, so other processes see it a moment later."""
        if hasattr(self, "_claim"):
            self._claim.release(status)

    async def aclose(self, status: str | None = None) -> None:
        """Free the chat, and wait until every process can see that."""
        if hasattr(self, "_claim") and self._claim.is_held:
            await asyncio.shield(executors.run_write(self._claim.release, status))

    async def _ring_if_waiting(self, state: ChatState) -> bool:
        """Ring the alarm of a chat that stops with a deadline ahead. Return False if the store cannot be reached."""
        if waiting.deadlines_in(state.conversation.cursor) or any(question.expires for question in state.pending):
            try:
                await executors.run_write(self.store._coordination.ring_alarm, state.chat_id)
            except StoreError:
                return False
        return True

    def _take_posts(self, state: ChatState, posts: inbox.Posts) -> None:
        cursor = state.conversation.cursor
        waiting.admit(cursor, inbox.unread(state, posts))
        cursor.posts_taken = list(posts)
        self._posts_to_remove = list(posts)

    def _raise_refused(self) -> None:
        for error in self._tracker.refused.values():
            raise error

    async def _open(self, blocking: Callable[[], T]) -> T:
        """Claim the chat by calling `blocking` on a thread. Release the claim if this task fails or is cancelled."""
        opening = executors.run_write(blocking)
        try:
            return await asyncio.shield(opening)
        except BaseException:
            if opening.done():
                await self.aclose()
            else:
                opening.add_done_callback(lambda _: self.close())
            raise

    def _begin(self, store: Store, state: ChatState, first: str, metadata: Mapping[str, Any] | None) -> None:
        chat_id = state.chat_id
        self.store = store
        try:
            store.create(chat_id, owner=state.owner, entries=[first], status=RUNNING, metadata=metadata)
        except ChatExistsError as exists:
            info = store.info(chat_id)
            if info.steps:
                raise
            if state.owner not in (None, info.owner) or (metadata and metadata != info.metadata):
                raise ChatExistsError(f"The id {chat_id!r} is reserved with another owner or other metadata.") from None
            state.owner = info.owner
            self.may_have_posts = inbox.has_inbox(store)
            try:  # the id was reserved for this chat
                self._claim = store.claim(chat_id)
            except ChatBusyError:
                raise exists from None
            if self._claim.steps:
                raise
            return
        self._claim = store.claim(chat_id)
        if self._claim.steps != 1:
            raise ChatBusyError(f"Another run has already taken up the chat {chat_id!r}.")

    def _load(self, store: Store, chat_id: str, take_over: bool) -> ChatState:
        self.store = store
        self._claim = store.claim(chat_id, take_over=take_over)
        reopened = reopen_state(store, chat_id)
        state = reopened.state
        state.owner = state.owner or store.info(chat_id).owner
        self._tracker = reopened.tracker
        self._quoted = reopened.quoted
        self._files = reopened.files
        self._figures = reopened.figures
        self._take_posts(state, inbox.read_posts(store, chat_id))
        return state

    def _note(self, frame: Frame, effect: Effect, outcome: object) -> None:
        asked, texts = outcomes.fingerprint_effect(effect)
        record = {"path": frame.path, "asked": asked, **outcomes.dump_outcome(outcome)}
        if new := {key: json.loads(text) for key, text in texts.items() if key not in self._quoted}:
            record["texts"] = new
            self._quoted.update(new)
        self._effects.append(record)

    def _entry(self, state: ChatState, changed: Mapping[Path, Conversation], final: bool) -> str | None:
        entry: Data = {"seconds": round(state.seconds, 6), "changes": self._tracker.changes(changed)}
        if self._is_first:
            self._raise_refused()  # nothing has run yet, so the store can stay as it was
            entry["run"] = run_header(state)
            self._is_first = False
        if self._effects:
            entry["effects"] = self._effects
            self._effects = []
        if final:
            entry["stop"] = [state.stop_reason, state.stop_detail]
        if not entry["changes"] and len(entry) == 2:  # only the clock has moved
            return None
        entry["head"] = head_of(state)
        self._figures.add(entry, datetime.now(UTC))
        text = as_json(entry)
        return as_json(self._files.pack(entry)) if '"data:' in text else text


def run_header(state: ChatState) -> Data:
    header = {"version": FORMAT_VERSION, "seed": state.seed, "nonce": state.nonce}
    optional = {"owner": state.owner, "forked_from": state.forked_from}
    return header | {name: value for name, value in optional.items() if value is not None}


def head_of(state: ChatState) -> inbox.Head:
    cursor = state.conversation.cursor
    return inbox.Head(len(cursor.inbox), cursor.redactions, len(cursor.timers))


def awaited_in(state: ChatState) -> str:
    """Return the name of the person whose message the chat waits for. It is empty unless there is just one."""
    names = {question.agent for question in state.pending if question.kind == "input"}
    return names.pop() if len(names) == 1 else ""
