"""Commands that wait in a store for their chat. Any process may add one, since that takes no claim."""

from __future__ import annotations

import json
import os
from collections.abc import Sequence
from copy import copy
from hashlib import sha256
from typing import NamedTuple, TypeAlias

from groupchat.errors import InboxFullError, StoreError
from groupchat.messages.message import text_of
from groupchat.state import waiting
from groupchat.state.chat import ChatState
from groupchat.state.commands import MAX_UNREAD, Command, Say
from groupchat.state.cursor import Cursor
from groupchat.stores import executors
from groupchat.stores.base import Store
from groupchat.stores.entries import adapter, as_json, builder_from, dump_record

MAX_POST_BYTES = 48 * 2**20  # for all that waits, which must fit into one step
Posts: TypeAlias = dict[str, Command]  # by key, oldest first


class Head(NamedTuple):
    """What a poster must know about a chat. Every step repeats it, so that posting reads only the latest step."""

    unread: int = 0  # commands that the chat has taken from the store's inbox, and has yet to carry out
    redactions: Sequence[str] = ()  # the names of its redaction guardrails
    timers: int = 0


def read_head(store: Store, chat_id: str) -> Head:
    steps = store.info(chat_id).steps
    if not steps:
        return Head()
    if head := store.entries(chat_id, after=steps - 1, limit=1)[0].data.get("head"):
        return Head(*head)
    cursor = builder_from(chat_id, store.entries(chat_id)).cursor(())  # before format 3, no step has a head
    return Head(len(cursor.get("inbox", ())), cursor.get("redactions", ()))


def has_inbox(store: Store) -> bool:
    return store._coordination.has_inbox


def add_post(store: Store, chat_id: str, command: Command, head: Head | None = None) -> None:
    """Store a command for a chat. A message that is already waiting is not added again."""
    text = as_json(dump_record(command))
    is_named = isinstance(command, Say) and command.message_id
    key = sha256(text.encode()).hexdigest()[:24] if is_named else os.urandom(12).hex()
    if isinstance(command, Say):
        head = head or read_head(store, chat_id)
        limit = MAX_UNREAD - (head.timers if command.due else head.unread)
    else:  # a customer who has filled the inbox must not keep a result or a takeover out
        limit = 2 * MAX_UNREAD
    if not store._coordination.add_post(chat_id, key, text, limit, MAX_POST_BYTES):
        raise InboxFullError(
            f"At most {MAX_UNREAD} messages or timers, of {MAX_POST_BYTES >> 20} MiB in all, can wait for the chat "
            f"{chat_id!r}. Resume it, so that it reads them."
        )
    store._coordination.ring_alarm(chat_id)


def read_posts(store: Store, chat_id: str) -> Posts:
    texts = store._coordination.read_posts(chat_id)
    try:
        return {key: adapter(Command).validate_python(json.loads(text)) for key, text in texts.items()}
    except ValueError:
        raise StoreError(f"The inbox of the chat {chat_id!r} is damaged. Restore it from a backup.") from None


async def fetch_posts(store: Store, chat_id: str) -> Posts:
    """Read the posts from an event loop. This runs after each step, and there are hardly ever any."""
    return await executors.run_read(read_posts, store, chat_id) if store._coordination.may_have_posts(chat_id) else {}


def unread(state: ChatState, posts: Posts) -> list[Command]:
    """Return the posted commands that the chat has not taken yet.

    A post is removed from the store only after the step that took it is committed, so a crash can leave it in both.
    """
    taken = set(state.conversation.cursor.posts_taken)
    return [command for key, command in posts.items() if key not in taken and not _is_repeat(state, command)]


def commands_for(state: ChatState, posts: Posts) -> list[Command]:
    """Return all the commands that the chat has yet to carry out, whether or not it has taken them from the store."""
    return cursor_with(state, posts).inbox


def cursor_with(state: ChatState, posts: Posts) -> Cursor:
    """Return the main chat's cursor as it will be once it has taken these posts. The state is not changed."""
    cursor = copy(state.conversation.cursor)
    waiting.admit(cursor, unread(state, posts))
    return cursor


def _is_repeat(state: ChatState, command: Command) -> bool:
    return isinstance(command, Say) and state._has_message(command.message_id, text_of(command.content))
