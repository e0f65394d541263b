"""A chat's working folder. The code has written it, so nothing here follows a link in it."""

from __future__ import annotations

import os
import stat
import subprocess
import tempfile
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager, suppress
from hashlib import sha256
from pathlib import Path, PureWindowsPath
from typing import NamedTuple

from groupchat._util.text import wire_name
from groupchat.messages.attachments import ChatFile

_MOST_FILES = 10_000  # that are looked at for changes


class Version(NamedTuple):
    size: int
    changed: int


def default_root() -> Path:
    """Return the default parent of working folders.

    It is not the temporary folder, which a restart may empty while a chat is paused.
    """
    return Path(os.environ.get("XDG_CACHE_HOME") or Path.home() / ".cache", "groupchat", "sandbox")


@contextmanager
def working_folder(root: Path, chat_id: str, chat_key: str, mounts: Mapping[str, Path]) -> Iterator[Path]:
    """Lock and yield a chat's working folder. Afterwards, the folder is removed if it is empty."""
    digest = sha256(chat_key.encode(errors="replace")).hexdigest()[:24]
    folder = root / f"{wire_name(chat_id, 40)}-{digest}"
    with _lock(folder):
        for name, source in mounts.items():
            _remove(folder / name)
            (folder / name).symlink_to(source)
        try:
            yield folder
        finally:
            with suppress(OSError):
                for name in mounts:
                    _remove(folder / name)
                folder.rmdir()


@contextmanager
def linked_files(folder: Path, place: Path, files: Sequence[ChatFile]) -> Iterator[None]:
    """Write a chat's files to `place`, and link them into its working folder for the length of the block.

    The newest file of a name has that name. An older one, or one whose name the code has used, gets a number.
    """
    links = []
    for stale in [entry for entry in folder.iterdir() if entry.is_symlink() and not entry.exists()]:
        stale.unlink()  # left by a process that died
    try:
        for file in reversed(files):
            place.mkdir(exist_ok=True)
            name = _free_name(folder, file.name)
            (place / name).write_bytes(file.read())
            (folder / name).symlink_to(place / name)
            links.append(folder / name)
        yield
    finally:
        for link in links:
            with suppress(OSError):
                if link.is_symlink():
                    link.unlink()


def _free_name(folder: Path, given: str) -> str:
    plain = PureWindowsPath(given.replace("\0", "")).name.encode(errors="replace")[-200:].decode(errors="ignore")
    wanted = Path(plain if plain.strip(".") else "attachment")
    name = wanted.name
    number = 1
    while os.path.lexists(folder / name):
        number += 1
        name = f"{wanted.stem} ({number}){wanted.suffix}"
    return name


@contextmanager
def temporary_folder() -> Iterator[Path]:
    folder = Path(tempfile.mkdtemp(prefix="groupchat-")).resolve()
    try:
        yield folder
    finally:
        try:
            folder.rmdir()
        except OSError:
            _remove(folder)


def versions(folder: Path) -> dict[str, Version]:
    """Return the version of each regular file in a folder, by its relative path. Hidden files are left out."""
    found: dict[str, Version] = {}
    waiting = [str(folder)]
    while waiting and len(found) < _MOST_FILES:
        with suppress(OSError), os.scandir(waiting.pop(0)) as entries:
            for entry in entries:
                status = entry.stat(follow_symlinks=False)
                if entry.name.startswith((".", "__pycache__")):
                    continue
                if stat.S_ISDIR(status.st_mode):
                    waiting.append(entry.path)
                elif stat.S_ISREG(status.st_mode):
                    found[os.path.relpath(entry.path, folder)] = Version(status.st_size, status.st_ctime_ns)
    return found


@contextmanager
def _lock(folder: Path) -> Iterator[None]:
    import fcntl  # Windows has none, and must get as far as the refusal

    while True:
        folder.mkdir(mode=0o700, parents=True, exist_ok=True)
        try:
            folder.chmod(0o700)  # earlier code may have changed it
            handle = os.open(folder, os.O_RDONLY)
        except FileNotFoundError:
            continue
        try:
            fcntl.flock(handle, fcntl.LOCK_EX)
            if os.fstat(handle).st_nlink and folder.exists():  # else the run before has just removed it
                yield
                return
        finally:
            os.close(handle)


def _remove(path: Path) -> None:
    """Remove a file or a folder.

    The system's own commands are used, since they cope with any depth and with folders that the code has made
    unreadable.
    """
    if path.is_symlink() or not path.is_dir():
        path.unlink(missing_ok=True)
        return
    for command in (["chmod", "-R", "u+rwx"], ["rm", "-rf"]):
        subprocess.run([*command, "--", path], env={"PATH": os.defpath}, capture_output=True)
