"""`erase_owner`."""

from __future__ import annotations

from contextlib import suppress

from groupchat.owners.holdings import Holdings, OwnerData
from groupchat.patterns.pattern import Pattern
from groupchat.stores import StoreLike, UnknownChatError, open_store
from groupchat.stores.reader import forget_chat


def erase_owner(store: StoreLike, owner: str, *, pattern: Pattern | None = None, dry_run: bool = False) -> OwnerData:
    """Delete one user's chats for good, with their files, timers, unread messages, forks and memories.

    A chat that is running is stopped before its next call.

    Args:
        store: The path of a SQLite file, a postgresql:// URL, or a `Store`.
        owner: What their chats were started with as `owner=`. On a server, that is the caller's id.
        pattern: The chats' pattern. It is needed where a `Memory` has a folder or a store of its own.
        dry_run: Only find out what would go.

    Raises:
        DefinitionError: Their chats have used a memory that cannot be found without `pattern`. Nothing is deleted.
        StoreError: The store or a memory cannot be read or written. Calling this again goes on with the rest.
    """
    with open_store(store, create=False) as opened:
        holdings = Holdings(opened, owner, pattern)
        found = holdings.summary()
        if dry_run:
            return found
        _forget_memories(holdings)  # first, since only the chats show which keys are the owner's
        for chat in reversed(holdings.chats):  # likewise the forks, which are listed last
            with suppress(UnknownChatError):
                opened.delete(chat.id, take_over=True)
            forget_chat(opened, chat.id)
        _forget_memories(holdings)  # a chat that was running may have written since
    return found


def _forget_memories(holdings: Holdings) -> None:
    for place in holdings.places:
        for digest in holdings.digests:
            place._delete(digest)
