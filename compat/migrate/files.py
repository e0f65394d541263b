"""Finding, reading and replacing the user's files."""

from __future__ import annotations

import errno
import io
import os
import re
import shutil
import tempfile
import tokenize
from collections.abc import Iterable, Iterator
from pathlib import Path

from compat.migrate.report import Note, Section, Unreadable

MAX_CODE = 2_000_000
MAX_NOTEBOOK_BYTES = 100_000_000  # with its outputs
TOO_LONG = f"It has more than {MAX_CODE:,} characters of code. Split it."
_CHUNK_BYTES = 2**20
_SUFFIXES = (".py", ".pyw", ".ipynb")
_NOT_THE_USERS = {"__pycache__", "node_modules", "site-packages", "dist-packages"}


def find(paths: Iterable[Path], exclude: Iterable[str] = ()) -> list[Path]:
    """Return the named files, and the programs and notebooks in the named folders, each once."""
    found: dict[str, Path] = {}
    for path in paths:
        for file in _walk(path, tuple(exclude)) if path.is_dir() else [path]:
            found.setdefault(os.path.realpath(file), file)
    return list(found.values())


def _walk(root: Path, exclude: tuple[str, ...]) -> Iterator[Path]:
    def wanted(path: Path) -> bool:
        # A link may lead out of the folder that the user named.
        return not (path.name.startswith(".") or path.is_symlink() or any(map(path.match, exclude)))

    for folder, folders, names in os.walk(root):
        folders[:] = sorted(name for name in folders if wanted(Path(folder, name)) and _is_source(Path(folder, name)))
        files = (Path(folder, name) for name in sorted(names) if name.lower().endswith(_SUFFIXES))
        yield from (file for file in files if wanted(file) and file.is_file())


def _is_source(folder: Path) -> bool:
    is_environment = os.path.exists(folder / "pyvenv.cfg") or os.path.exists(folder / "conda-meta")
    return folder.name not in _NOT_THE_USERS and not is_environment


def read(path: Path) -> bytes:
    """Return a file's bytes. A file that is surely over the limit is refused without being read."""
    is_notebook = path.suffix.lower() == ".ipynb"
    most = MAX_NOTEBOOK_BYTES if is_notebook else 4 * MAX_CODE  # a character takes up to four bytes
    if path.stat().st_size <= most:
        return path.read_bytes()
    raise Unreadable(f"It is over {most // 10**6} MB. Clear its outputs." if is_notebook else TOO_LONG)


def mentions(path: Path, words: str) -> bool:
    """Tell whether a file of any size and encoding matches a pattern of short words."""
    with path.open("rb") as file:
        text = b""
        while chunk := file.read(_CHUNK_BYTES):
            text = text[-100:] + chunk.replace(b"\0", b"")
            if re.search(words.encode(), text):
                return True
    return False


class Script:
    """A Python file. `code` is what gets rewritten; `hidden` is code in the file that cannot be."""

    hidden = ""

    def __init__(self, data: bytes) -> None:
        try:
            self.encoding, _ = tokenize.detect_encoding(io.BytesIO(data).readline)
            self.code = data.decode(self.encoding)
        except (SyntaxError, UnicodeError, LookupError) as error:
            raise Unreadable(f"Python cannot decode it ({error}). Save it as UTF-8.") from None

    def sections(self, code: str, notes: list[Note]) -> list[Section]:
        return [Section(self.code, code, notes=notes)]

    def encode(self, sections: list[Section]) -> bytes:
        return sections[0].after.encode(self.encoding)

    def encode_diff(self, section: Section, name: str) -> bytes:
        if self.encoding == "utf-8-sig":
            section = Section(f"\ufeff{section.before}", f"\ufeff{section.after}")
        before, after, *hunks = section.diff(name)
        return os.fsencode(before + after) + "".join(hunks).encode(self.encoding.removesuffix("-sig"))

    def locate(self, line: int) -> str:
        return str(line)


def replace(path: Path, before: bytes, after: bytes) -> None:
    """Give a file new contents in one step, with the mode that it had."""
    path = path.resolve()
    if not os.access(path, os.W_OK):
        raise PermissionError(errno.EACCES, "it is read-only")
    if path.read_bytes() != before:
        raise OSError(errno.EBUSY, "it was changed while migrate ran")
    handle, draft = tempfile.mkstemp(dir=path.parent, prefix=".migrate-")
    try:
        with os.fdopen(handle, "wb") as file:
            file.write(after)
            file.flush()
            os.fsync(handle)
        shutil.copymode(path, draft)
        os.replace(draft, path)
    finally:
        Path(draft).unlink(missing_ok=True)
