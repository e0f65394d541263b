"""Reading and forking stored chats."""

from __future__ import annotations

import os

from groupchat._util.text import require_count
from groupchat.api.result import ChatResult
from groupchat.errors import StoreError
from groupchat.state.forks import detach_fork
from groupchat.stores import StoreLike, open_store
from groupchat.stores.base import JournalEntry
from groupchat.stores.entries import ChangeTracker, Data, StateBuilder, as_json, builder_from, state_from, status_of
from groupchat.stores.journal import head_of, run_header


def load_chat(store: StoreLike, chat_id: str) -> ChatResult:
    """Read a stored chat as it stands, without running it. `.state.model_dump_json()` exports it.

    Args:
        store: The path of a SQLite file, a postgresql:// URL, or a `Store`.
        chat_id: Which chat.

    Raises:
        StoreError: The store has no such chat, or cannot be read.
    """
    with open_store(store, create=False) as opened:
        return ChatResult(state_from(chat_id, opened.entries(chat_id)))


def fork_chat(
    store: StoreLike,
    chat_id: str,
    *,
    step: int | None = None,
    before_message: int | None = None,
    new_id: str | None = None,
) -> str:
    """Copy a stored chat as it once stood, to try another way from there. By default, all of it is copied.

    The copy is a trial. It has no owner, so no server shows or resumes it. An approval that was not yet used is asked
    for again, nothing is written to a `Memory`, and its usage counts only its own model calls. Its tools are real.

    Args:
        store: The path of a SQLite file, a postgresql:// URL, or a `Store`.
        chat_id: Which chat.
        step: The last stored step to keep, counted from 1.
        before_message: Stop just before this index of `chat_history` was written.
        new_id: The copy's id. By default a random one.

    Returns:
        The copy's id.

    Raises:
        StoreError: There is no such chat, step or message, or `new_id` is taken.
    """
    if step is not None and before_message is not None:
        raise StoreError("Fork at step= or at before_message=, not both.")
    with open_store(store, create=False) as opened:
        info = opened.info(chat_id)
        entries = opened.entries(chat_id)
        if before_message is not None:
            step = _step_before(chat_id, entries, before_message)
        step = len(entries) if step is None else step
        require_count(step, "step")
        if step > len(entries):
            raise StoreError(f"The chat {chat_id!r} has steps 1 to {len(entries)}, and no step {step}.")
        new_id = new_id or os.urandom(12).hex()
        parting, status = _build_fork_entry(chat_id, entries[:step])
        texts = [*(entry.text for entry in entries[:step]), parting]
        opened.create(new_id, title=info.title, entries=texts, status=status, metadata=info.metadata)
    return new_id


def _build_fork_entry(chat_id: str, entries: list[JournalEntry]) -> tuple[str, str]:
    """Return the entry that marks a copy of these entries as a fork, and the status of that fork."""
    builder = builder_from(chat_id, entries)
    state = builder.state()
    tracker = ChangeTracker()
    tracker.catch_up(state, builder)
    detach_fork(state)
    changes = tracker.changes(dict(state.conversation.walk()))
    step = {"seconds": 0, "changes": changes, "run": run_header(state), "head": head_of(state)}
    if state.stop_reason:
        step["stop"] = [state.stop_reason, state.stop_detail]
    return as_json(step), status_of(state)


def _step_before(chat_id: str, entries: list[JournalEntry], index: int) -> int:
    """Return the last step at which the message at `index` had not been written, drafted or answered yet."""
    require_count(index, "before_message", least=0)
    builder = StateBuilder(chat_id)
    found = None
    counted = shown = 0
    for entry in entries:
        builder.add(entry)
        messages = builder.conversations[()]["messages"]
        shown += sum("audience" not in message for message in messages[counted:])
        counted = len(messages)
        if shown > index:
            break
        if not _is_writing(builder.cursor(())):
            found = entry.seq
    else:
        raise StoreError(f"The chat {chat_id!r} has messages 0 to {shown - 1}, and no message {index}.")
    if found is None:
        raise StoreError(f"Message {index} is part of the opening. To change that, start a new chat.")
    return found


def _is_writing(cursor: Data) -> bool:
    """Tell whether any part of the next message is already fixed in this cursor."""
    phase = cursor.get("phase", {})
    has_begun = any(phase.get(name) for name in ("draft", "outcomes", "children", "summaries"))
    return has_begun or phase.get("first_child") is not None or bool(cursor.get("answers") or cursor.get("inbox"))
