"""`export_owner`."""

from __future__ import annotations

import json
import os
from collections.abc import Iterator
from dataclasses import asdict
from datetime import datetime
from pathlib import Path, PurePosixPath
from typing import Any
from zipfile import ZIP_DEFLATED, ZipFile

from groupchat._util.text import wire_name
from groupchat.errors import StoreError
from groupchat.messages.attachments import files_in
from groupchat.messages.message import attachments_of
from groupchat.owners.holdings import Holdings, OwnerData
from groupchat.patterns.pattern import Pattern
from groupchat.state.chat import ChatState
from groupchat.state.commands import Command, Deliver, Say
from groupchat.stores import ChatInfo, Store, StoreLike, open_store
from groupchat.stores.entries import dump_record, state_from
from groupchat.stores.inbox import read_posts

FORMAT_VERSION = 1


def export_owner(
    store: StoreLike, owner: str, path: str | os.PathLike[str], *, pattern: Pattern | None = None
) -> OwnerData:
    """Write one user's chats, files, timers, unread messages, forks and memories into a ZIP file.

    It holds all that is stored, with what only staff may see. Look through it before you hand it on.

    Args:
        store: The path of a SQLite file, a postgresql:// URL, or a `Store`.
        owner: What their chats were started with as `owner=`. On a server, that is the caller's id.
        path: The ZIP file to write. Only your own account may read it.
        pattern: The chats' pattern. It is needed where a `Memory` has a folder or a store of its own.

    Raises:
        DefinitionError: Their chats have used a memory that cannot be found without `pattern`.
        StoreError: The store cannot be read, or the file cannot be written.
    """
    target = Path(path)
    if target.suffix.lower() != ".zip":
        raise StoreError(f"An export is a ZIP file, so {target} must end in .zip.")
    draft = target.with_name(f".{target.name}.draft")
    with open_store(store, create=False) as opened:
        holdings = Holdings(opened, owner, pattern)
        try:
            draft.touch(0o600)
            with ZipFile(draft, "w", ZIP_DEFLATED) as archive:
                for name, content in _contents(opened, owner, holdings):
                    archive.writestr(name, content)
            draft.replace(target)
        except OSError as error:
            raise StoreError(f"{target} cannot be written: {error.strerror}.") from None
        finally:
            draft.unlink(missing_ok=True)
        return holdings.summary()


def _contents(store: Store, owner: str, holdings: Holdings) -> Iterator[tuple[str, str | bytes]]:
    """Yield each file of the export. Every name is numbered and made safe, since users and models chose them."""
    folders = {f"chats/{number}-{wire_name(chat.id)}": chat for number, chat in enumerate(holdings.chats, 1)}
    listed = [{"folder": folder, **asdict(chat)} for folder, chat in folders.items()]
    yield "index.json", _as_json({"version": FORMAT_VERSION, "owner": owner, "chats": listed})
    for folder, chat in folders.items():
        yield from ((f"{folder}/{name}", content) for name, content in _chat_contents(store, chat))
    for number, (agent, text, archived) in enumerate(holdings.memories(), 1):
        yield f"memory/{number}-{wire_name(agent)}.md", f"{archived}\n\n{text}".strip()


def _chat_contents(store: Store, chat: ChatInfo) -> Iterator[tuple[str, str | bytes]]:
    state = state_from(chat.id, store.entries(chat.id)) if chat.steps else None
    waiting: list[Command] = list(read_posts(store, chat.id).values())
    parts = []
    if state:
        cursor = state.conversation.cursor
        waiting = [*cursor.inbox, *cursor.timers, *cursor.early_results, *waiting]
        parts = [part for _, inner in state.conversation.walk() for one in inner.messages for part in one.attachments]
        yield "state.json", _as_json(state.model_dump(mode="json"))
        yield "transcript.txt", _transcript(state)
    if waiting:
        yield "waiting.json", _as_json(list(map(dump_record, waiting)))
    parts += [part for one in waiting if isinstance(one, Say) for part in attachments_of(one.content)]
    parts += [part for one in waiting if isinstance(one, Deliver) for part in one.result.attachments]
    for number, file in enumerate((one for one in dict.fromkeys(files_in(parts)) if one.is_stored), 1):
        name = PurePosixPath(file.name)
        ending = name.suffix if name.suffix[1:].isalnum() and len(name.suffix) < 10 else ""
        yield f"files/{number}-{wire_name(name.stem)}{ending}", file.read()


def _transcript(state: ChatState) -> str:
    said = [one for one in state.conversation.messages if one.text and not (one.results or one.transit or one.audience)]
    return "".join(f"{message.name or message.role}: {message.text}\n\n" for message in said)


def _as_json(data: Any) -> bytes:
    return json.dumps(data, indent=2, ensure_ascii=False, default=datetime.isoformat).encode(errors="backslashreplace")
