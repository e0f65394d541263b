"""From a path or a URL to a store."""

from __future__ import annotations

import os
import re
import threading
from pathlib import Path
from typing import TypeAlias
from weakref import WeakValueDictionary

from groupchat.errors import StoreError
from groupchat.stores.base import Store

StoreLike: TypeAlias = str | os.PathLike[str] | Store
"""Where chats are kept: the path of a SQLite file, a postgresql:// URL, or a `Store`."""

_CHOICES = "Give the path of a SQLite file, or a postgresql:// URL."
_guard = threading.Lock()
_shared: WeakValueDictionary[str | Path, Store] = WeakValueDictionary()


def open_store(store: StoreLike, *, create: bool = True) -> Store:
    """Open a place where chats are kept, to list or delete them. Its tables are made on first use.

    Everything in a process that opens one place gets the same `Store`, and so shares its connections.

    Args:
        store: The path of a SQLite file, a postgresql:// URL, or a `Store`.
        create: With False, a missing file is an error.

    Raises:
        StoreError: It is no such place, cannot be reached, or was written by a later release.
        MissingExtraError: It is Postgres, and the `postgres` extra is not installed.
    """
    found = find_store(store, create=create)
    if found is not store:
        with found:  # fail now, and leave nothing open for a server that forks its workers
            found.chats(limit=0)
    return found


def find_store(store: StoreLike, *, create: bool = True) -> Store:
    """Return the store as `open_store` does, but without connecting yet."""
    if isinstance(store, Store):
        return store
    place = _place(store)
    if isinstance(place, Path) and not create and not place.exists():
        raise StoreError(f"There is no store at {place}. Check the path.")
    with _guard:
        found = _shared[place] = _shared.get(place) or _backend(place)
    return found


def _place(store: object) -> str | Path:
    """Normalize a location to a Postgres URL or a file's path. Errors never quote it, since it may hold a password."""
    if not isinstance(store, str | os.PathLike):
        raise StoreError(f"A store cannot be of type {type(store).__name__}. {_CHOICES}")
    text = os.fsdecode(store)
    if url := re.match(r"""[\s\ufeff"']*([A-Za-z][\w+.-]+):/(/?)(.*)""", text, re.DOTALL):
        scheme = url[1].lower()
        rest = url[3].strip()
        if not url[2] or rest.endswith(("'", '"')):
            raise StoreError(f"The store's URL is malformed. Pass it as plain text, without quotes. {_CHOICES}")
        if scheme.partition("+")[0] in ("postgres", "postgresql"):
            return f"postgresql://{rest}"
        if scheme != "sqlite" or not rest.startswith("/"):
            raise StoreError(f"There is no store for {scheme}:// URLs of this form. {_CHOICES}")
        text = rest[1:]
    if text.strip() in ("", ":memory:") or "\0" in text or re.search(r"(^|\s)(password|dbname|host)\s*=", text):
        raise StoreError(f"That is not a place where chats can be kept. {_CHOICES}")
    return Path(os.path.realpath(os.path.expanduser(text)))


def _backend(place: str | Path) -> Store:
    if isinstance(place, Path):
        from groupchat.stores.sqlite import SqliteStore

        return SqliteStore(place)
    from groupchat.stores.postgres import PostgresStore

    return PostgresStore(place)
