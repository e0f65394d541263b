"""Saving a code block as a file in the working folder."""

from __future__ import annotations

import re
from hashlib import md5
from pathlib import Path

OUTSIDE_WORKSPACE = "Filename is not in the workspace"

_NAMED = re.compile(r"(?:#|//|/\*|<!--) *(?:filename: *(.+?)|(\S+\.\w+)) *(?:\*/|-->)?")


def named_file(code: str) -> str | None:
    """Return the file name that a comment on the code's first line gives, if any."""
    found = _NAMED.fullmatch(code.partition("\n")[0].strip()[:300])
    return found[1] or found[2] if found else None


def save(code: str, language: str, folder: Path, name: str | None) -> Path | None:
    """Write the code to a file, and return its path relative to the folder.

    Return None if the name leads outside the folder, directly or through a link that earlier code has left.
    """
    data = code.encode(errors="replace")
    digest = md5(data, usedforsecurity=False).hexdigest()  # as in AG2, since tracebacks show the name
    name = name or f"tmp_code_{digest}.{'py' if language == 'python' else language}"
    folder.mkdir(parents=True, exist_ok=True)
    root = folder.resolve()
    try:
        path = (root / name).resolve()
        if not path.is_relative_to(root) or (path.exists() and not path.is_file()):
            return None
        path.parent.mkdir(parents=True, exist_ok=True)
    except (ValueError, RuntimeError, FileExistsError, NotADirectoryError):
        return None
    path.write_bytes(data)
    return path.relative_to(root)
