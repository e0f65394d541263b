"""Where chats are kept: SQLite and Postgres behind one interface."""

from groupchat.stores.base import ChatExistsError, ChatInfo, Claim, JournalEntry, Store, UnknownChatError
from groupchat.stores.locations import StoreLike, open_store

__all__ = [
    "ChatExistsError",
    "ChatInfo",
    "Claim",
    "JournalEntry",
    "Store",
    "StoreLike",
    "UnknownChatError",
    "open_store",
]
