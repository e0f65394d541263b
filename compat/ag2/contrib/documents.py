"""Local text files, cut into passages and searched by meaning."""

from __future__ import annotations

import os
import threading
from collections.abc import Callable, Iterator, Mapping
from hashlib import sha256
from pathlib import Path
from typing import Any

from compat.ag2.config_lists import saved_text
from compat.notices import warn_once
from groupchat import DefinitionError, OnnxEmbedder
from groupchat._util.extras import needs
from groupchat._util.text import listing

TEXT_TYPES = ("txt", "json", "csv", "tsv", "md", "html", "htm", "rtf", "rst", "jsonl", "log", "xml", "yaml", "yml")
MAX_BYTES = 50_000_000
CHARACTERS_PER_TOKEN = 4

_DOCUMENT_TYPES = ("pdf", "doc", "docx", "epub", "odt", "ppt", "pptx", "xlsx")
_PASSAGE_TOKENS = 256  # the default embedder reads no more
_BATCH = 64

Hit = tuple[dict[str, Any], float]  # a passage, and its distance from the question


class Documents:
    """The passages of some files. They are read and embedded at the first search."""

    def __init__(self, config: Mapping[str, Any]) -> None:
        given = config.get("docs_path")
        self._paths = [given] if isinstance(given, str | os.PathLike) else list(given or ())
        if not self._paths or any("://" in str(path) for path in self._paths):
            raise DefinitionError("retrieve_config needs a docs_path of local files or folders. Download URLs first.")
        self._types = {kind.lower().lstrip(".") for kind in config.get("custom_text_types") or TEXT_TYPES}
        self._is_recursive = config.get("recursive", True)
        self._size = int(config.get("chunk_token_size", _PASSAGE_TOKENS)) * CHARACTERS_PER_TOKEN
        self._split: Callable[[str], list[str]] = config.get("custom_text_split_function") or self._by_lines
        self._embed = config.get("embedding_function") or OnnxEmbedder()
        self._lock = threading.Lock()
        self._passages: list[dict[str, Any]] = []
        self._vectors: Any = None

    def nearest(self, question: str, count: int, containing: str = "") -> list[Hit]:
        with self._lock:
            if self._vectors is None:
                self._passages = list({passage["id"]: passage for passage in self._read()}.values())
                self._vectors = self._unit_vectors([passage["content"] for passage in self._passages])
        distances = 1 - self._vectors @ self._unit_vectors([question])[0]
        hits = ((self._passages[index], float(distances[index])) for index in distances.argsort(kind="stable"))
        return [hit for hit in hits if containing in hit[0]["content"]][:count]

    def _unit_vectors(self, texts: list[str]) -> Any:
        with needs("semantic"):
            import numpy as np
        if not texts:
            raise DefinitionError(f"There is no text in {listing(map(str, self._paths))}.")
        batches = [np.asarray(self._embed(texts[at : at + _BATCH]), float) for at in range(0, len(texts), _BATCH)]
        vectors = np.concatenate(batches)
        return vectors / np.maximum(np.linalg.norm(vectors, axis=1, keepdims=True), 1e-12)

    def _read(self) -> Iterator[dict[str, Any]]:
        files = list(self._files())
        if sum(file.stat().st_size for file in files) > MAX_BYTES:
            raise DefinitionError(f"docs_path holds over {MAX_BYTES // 10**6} MB of text. Name fewer files.")
        for file in files:
            for text in filter(str.strip, self._split(saved_text(file))):
                name = sha256(text.encode(errors="replace")).hexdigest()[:8]
                yield {"id": name, "content": text, "metadata": {"source": str(file)}}

    def _files(self) -> Iterator[Path]:
        for path in map(Path, self._paths):
            if not path.exists():
                raise DefinitionError(f"docs_path names {str(path)!r}, which is not there.")
            for file in sorted(path.glob("**/*" if self._is_recursive else "*")) if path.is_dir() else [path]:
                kind = file.suffix.lower().lstrip(".")
                if kind in _DOCUMENT_TYPES:
                    warn_once(f"{file} is left out: RetrieveUserProxyAgent reads only plain text. Convert it first.")
                elif file.is_file() and (kind in self._types or file is path):
                    yield file

    def _by_lines(self, text: str) -> list[str]:
        passages = [""]
        for line in text.splitlines(keepends=True):
            for start in range(0, len(line), self._size):
                piece = line[start : start + self._size]
                if len(passages[-1]) + len(piece) > self._size:
                    passages.append("")
                passages[-1] += piece
        return [passage.strip() for passage in passages]
