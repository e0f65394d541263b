"""A chat's journal holds each file once. Everywhere else, an entry has the file's hash in place of its data: URL.

An entry's "files" has a key for each hash that it uses, with the URL where this is its first use, and else null.
"""

from __future__ import annotations

from collections.abc import Callable
from hashlib import sha256
from typing import Any

_SHORTEST = 128  # a shorter URL takes little more room than its hash


class StoredFiles:
    def __init__(self) -> None:
        self._urls: dict[str, str] = {}
        self._hashes: dict[str, str] = {}  # by URL, so that none is hashed twice

    def copy(self) -> StoredFiles:
        twin = StoredFiles()
        twin._urls = dict(self._urls)
        twin._hashes = dict(self._hashes)
        return twin

    def pack(self, entry: dict[str, Any]) -> dict[str, Any]:
        used: dict[str, str | None] = {}

        def hash_of(text: str) -> str:
            if len(text) < _SHORTEST or not text.startswith("data:"):
                return text
            is_new = text not in self._hashes
            if is_new:
                self._add(f"sha256:{sha256(text.encode(errors='surrogatepass')).hexdigest()}", text)
            used.setdefault(self._hashes[text], text if is_new else None)
            return self._hashes[text]

        packed = _with_texts(entry, hash_of)
        return {**packed, "files": used} if used else entry

    def unpack(self, entry: dict[str, Any]) -> dict[str, Any]:
        if "files" not in entry:
            return entry
        used = entry.pop("files")
        for key, url in used.items():
            if url is not None:
                self._add(key, url)
        unpacked: dict[str, Any] = _with_texts(entry, lambda text: self._urls[text] if text in used else text)
        return unpacked

    def _add(self, key: str, url: str) -> None:
        self._urls[key] = url
        self._hashes[url] = key


def _with_texts(value: Any, change: Callable[[str], str]) -> Any:
    if isinstance(value, dict):
        return {key: _with_texts(item, change) for key, item in value.items()}
    if isinstance(value, list | tuple):
        return [_with_texts(item, change) for item in value]
    return change(value) if isinstance(value, str) else value
