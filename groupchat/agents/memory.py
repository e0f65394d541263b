"""`Memory`: what an agent keeps across chats and restarts, for each of its users or for all."""

from __future__ import annotations

import os
import re
import shutil
from collections.abc import Callable, Collection, Sequence
from dataclasses import KW_ONLY, dataclass, field, replace
from functools import cached_property
from hashlib import sha256
from pathlib import Path
from pkgutil import resolve_name
from typing import Any, Protocol
from uuid import UUID

from groupchat._util.text import encoding_of, require_count, wire_name
from groupchat.callbacks.run_context import RunContext
from groupchat.errors import DefinitionError, StoreError

FORMAT_VERSION = 1
_HEADER = re.compile(r"\A\s*<!-- groupchat memory (\d{1,9}) -->\s*")
_PLAIN_NAME = re.compile(r"\w[\w -]{0,60}\w|\w")
_LOCK_SECONDS = 30
_DEFAULT_FOLDER = "agent_workspace"


class MemoryStore(Protocol):
    """What a memory needs of a `Store`."""

    def read_memory(self, key: str, agent: str) -> str | None: ...

    def swap_memory(self, key: str, agent: str, old: str | None, new: str, archived: str) -> bool: ...

    def delete_memory(self, key: str) -> None: ...


@dataclass(frozen=True)
class Memory:
    """An agent's model is shown its memory in every chat, and what the agent hears and says is added to it.

    Args:
        workspace: The folder that holds a MEMORY.md for each agent, and for each key.
        max_characters: Past this, the older half moves to an archive, which no model is shown.
        key: A function from the `RunContext` to whose memory this is, as text, a whole number or a UUID.
            While it gives None or empty text, the chat has no memory. By default the key is the chat's owner, and
            the chats that have no owner share one memory.
        shared: Keep one memory for all of the agent's chats, whoever owns them.
        store: A store, or its path or URL, to keep the memory in and not in a folder. Machines can then share it.

    Raises:
        DefinitionError: An option is not valid, or two are given that exclude each other.
    """

    workspace: str | os.PathLike[str] = _DEFAULT_FOLDER
    max_characters: int = 32_000
    _reads_for: str | None = field(default=None, repr=False)  # the agent whose memory a read-only copy reads
    _: KW_ONLY
    key: Callable[[RunContext[Any, Any]], Any] | None = None
    shared: bool = False
    store: str | os.PathLike[str] | MemoryStore | None = field(default=None, repr=False)  # a URL may hold a password

    def __post_init__(self) -> None:
        if hasattr(self.workspace, "read_memory") or "://" in str(self.workspace):
            raise DefinitionError("A Memory's first argument is a folder. Pass a store as store=.")
        require_count(self.max_characters, "max_characters", least=100)
        if self.key is not None and not callable(self.key):
            raise DefinitionError("key= of a Memory is a function of the run, such as lambda run: run.owner.")
        if not isinstance(self.shared, bool):
            raise DefinitionError("shared= of a Memory is True or False.")
        if self.shared and self.key is not None:
            raise DefinitionError("A Memory is shared, or kept apart by a key. Give only one of shared= and key=.")
        if self.store is not None and self.workspace != _DEFAULT_FOLDER:
            raise DefinitionError("A Memory lives in a folder or in a store. Give only one.")

    def path(self, agent_name: str, key: object = None) -> Path:
        """Return the path of the file that holds an agent's memory.

        Args:
            agent_name: The agent's name.
            key: Whose memory it is: an owner, or what the `key` function gives. None is the shared memory.

        Raises:
            DefinitionError: The memory lives in a store.
        """
        if self.store is not None:
            raise DefinitionError("This Memory lives in a store, and has no file.")
        return self._path(self._reads_for or agent_name, None if key is None else digest_of(key))

    def forget(self, key: object) -> None:
        """Delete what every agent in this folder or store remembers of one user, with its archive.

        Args:
            key: That user's name as an owner, or what the `key` function gives for them.

        Raises:
            DefinitionError: The memory is shared.
            StoreError: It cannot be deleted.
        """
        if self.shared:
            raise DefinitionError("This Memory is shared, so it keeps no user apart. Delete its file.")
        self._delete(digest_of(key))

    @property
    def _location(self) -> object:
        """Return a value that is equal for two memories in the same folder or store."""
        return self._folder(None).resolve() if self.store is None else id(self._store)

    def _list(self, digest: str, agent_names: Collection[str]) -> list[tuple[str, str, str]]:
        """Return the agent, text and archive of each memory under a key. A program's own store needs the names."""
        if self.store is None:
            paths = sorted(self._folder(digest).glob("agents/*/MEMORY.md"))
            return [(path.parent.name, _read(path), _read(path.with_name("ARCHIVE.md"))) for path in paths]
        if found := getattr(self._store, "_list_memories", lambda digest: None)(digest):
            return list(found)
        return [(name, text, "") for name in sorted(agent_names) if (text := self._store.read_memory(digest, name))]

    def _delete(self, digest: str) -> None:
        if self.store is not None:
            self._store.delete_memory(digest)
            return
        folder = self._folder(digest)
        try:
            if folder.exists():
                shutil.rmtree(folder)
        except OSError as error:
            raise StoreError(f"The memory folder {folder} cannot be deleted: {error.strerror}.") from None

    @cached_property
    def _store(self) -> MemoryStore:
        store: MemoryStore = resolve_name("groupchat.stores.locations:find_store")(self.store)  # in a higher layer
        return store

    def _read_only(self, agent_name: str) -> Memory:
        return replace(self, _reads_for=agent_name)

    def _recall(self, names: Sequence[str], digest: str | None) -> str:
        """Read an agent's memory.

        `names` are its current name and its former ones, and the first that has a memory counts.
        """
        for name in [self._reads_for] if self._reads_for else names:
            in_folder = self.store is None
            text = _read(self._path(name, digest)) if in_folder else self._store.read_memory(digest or "", name)
            if text:
                return text[-self.max_characters :]
        return ""

    def _remember(self, names: Sequence[str], digest: str | None, text: str) -> None:
        if self._reads_for:
            return
        name, *former = names
        inherited = self._recall(former, digest)
        if self.store is None:
            self._add_to_file(self._path(name, digest), inherited, text)
            return
        while True:  # until no other chat has written in between
            old = self._store.read_memory(digest or "", name)
            archived, kept = self._split(f"{old or inherited}\n\n{text}".replace("\0", ""))
            if self._store.swap_memory(digest or "", name, old, kept, archived):
                return

    def _split(self, text: str) -> tuple[str, str]:
        """Split a memory that has grown too long into the part to archive and the part to keep."""
        text = text.strip()
        if len(text) <= self.max_characters:
            return "", text
        cut = len(text) - self.max_characters // 2
        cut = max(cut, text.find("\n\n", cut))
        return f"{text[:cut]}\n\n", text[cut:].strip()

    def _folder(self, digest: str | None) -> Path:
        workspace = Path(self.workspace).expanduser()
        return workspace / "users" / digest if digest else workspace

    def _path(self, name: str, digest: str | None) -> Path:
        if not _PLAIN_NAME.fullmatch(name):
            name = f"{wire_name(name, 40)}.{sha256(name.encode(errors='replace')).hexdigest()[:12]}"
        return self._folder(digest) / "agents" / name / "MEMORY.md"

    def _add_to_file(self, path: Path, inherited: str, text: str) -> None:
        """Add text to a memory file.

        The file is replaced whole, so a reader needs no lock and a crash leaves the old one.
        """
        from filelock import FileLock

        try:
            path.parent.mkdir(parents=True, exist_ok=True)
            with FileLock(path.with_name(".lock"), timeout=_LOCK_SECONDS):
                archived, kept = self._split(f"{_read(path) or inherited}\n\n{text}")
                if archived:
                    with path.with_name("ARCHIVE.md").open("a", encoding="utf-8") as archive:
                        archive.write(archived)
                with path.with_name(".draft").open("w", encoding="utf-8") as draft:
                    draft.write(f"<!-- groupchat memory {FORMAT_VERSION} -->\n{kept}\n")
                    draft.flush()
                    os.fsync(draft.fileno())
                os.replace(draft.name, path)
        except OSError as error:
            raise StoreError(f"The memory file {path} cannot be written: {error}") from None


def digest_of(key: object) -> str:
    """Hash a memory's key.

    Only the hash is ever used, so that no text in a key can reach a path or be taken for another key.
    """
    if not isinstance(key, str | int | UUID) or isinstance(key, bool):
        raise DefinitionError(f"A Memory's key is text, a whole number or a UUID, not {type(key).__name__}.")
    return sha256(str(key).encode(errors="surrogatepass")).hexdigest()


def _read(path: Path) -> str:
    try:
        data = path.read_bytes()
        text = data.decode(encoding_of(data)).replace("\r\n", "\n")
    except FileNotFoundError:
        return ""
    except UnicodeDecodeError:
        raise StoreError(f"The memory file {path} is not text. Save it as UTF-8.") from None
    except OSError as error:
        raise StoreError(f"The memory file {path} cannot be read: {error.strerror}.") from None
    if (header := _HEADER.match(text)) and int(header[1]) > FORMAT_VERSION:
        raise StoreError(f"The memory file {path} has format {header[1]}. Upgrade groupchat to open it.")
    return _HEADER.sub("", text).strip()
