"""Finding, loading and running a sentence model in ONNX form."""

from __future__ import annotations

import os
import threading
from functools import lru_cache
from pathlib import Path
from typing import Any

from groupchat._util.extras import needs
from groupchat.errors import DefinitionError, ModelError

with needs("semantic"):
    import numpy as np
    import onnxruntime
    from tokenizers import Tokenizer

MAX_TOKENS = 256
_BATCH = 16
_UNKNOWN_TOKENS = ("[UNK]", "<unk>")
_loading = threading.Lock()


class OnnxModel:
    """A tokenizer and a network. Any number of threads may use one at once."""

    def __init__(self, network: Path, tokenizer: Path, threads: int) -> None:
        options = onnxruntime.SessionOptions()
        options.intra_op_num_threads = threads
        options.add_session_config_entry("session.intra_op.allow_spinning", "0")
        self._session = onnxruntime.InferenceSession(str(network), options, providers=["CPUExecutionProvider"])
        self._inputs = [entry.name for entry in self._session.get_inputs()]
        if strange := set(self._inputs) - {"input_ids", "attention_mask", "token_type_ids"}:
            raise ValueError(f"it is no sentence model, since it takes {', '.join(sorted(strange))}")
        self._tokenizer = Tokenizer.from_file(str(tokenizer))
        self._unknown = {self._tokenizer.token_to_id(token) for token in _UNKNOWN_TOKENS}

    def embed(self, texts: list[str], pooling: str) -> Any:
        tokens = [self._tokenize(text) for text in texts]
        vectors: list[Any] = [None] * len(texts)
        by_length = sorted(range(len(texts)), key=lambda row: len(tokens[row][0]))  # so that little is padding
        for start in range(0, len(texts), _BATCH):
            rows = by_length[start : start + _BATCH]
            for row, vector in zip(rows, self._run([tokens[row][0] for row in rows], pooling), strict=True):
                # All texts in a script that the model lacks look alike to it. A zero vector is like nothing.
                vectors[row] = vector if tokens[row][1] else np.zeros_like(vector)
        return np.array(vectors)

    def _tokenize(self, text: str) -> tuple[list[int], bool]:
        """Return a text's token ids, and whether the model knows most of its words."""
        encoding = self._tokenizer.encode(text)
        ids = [token for token, real in zip(encoding.ids, encoding.attention_mask, strict=True) if real]
        words = [token for token, added in zip(encoding.ids, encoding.special_tokens_mask, strict=True) if not added]
        readable = 2 * sum(token in self._unknown for token in words) < len(words)
        return ids if len(ids) <= MAX_TOKENS else ids[: MAX_TOKENS - 1] + ids[-1:], readable

    def _run(self, batch: list[list[int]], pooling: str) -> Any:
        ids = np.zeros((len(batch), max(1, *map(len, batch))), dtype=np.int64)
        mask = np.zeros_like(ids)
        for row, tokens in enumerate(batch):
            ids[row, : len(tokens)] = tokens
            mask[row, : len(tokens)] = 1
        known = {"input_ids": ids, "attention_mask": mask, "token_type_ids": np.zeros_like(ids)}
        states = self._session.run(None, {name: known[name] for name in self._inputs})[0]
        if states.ndim == 2:  # the network pools for itself
            return states
        if pooling == "cls":
            return states[:, 0]
        weights = mask[:, :, None].astype(states.dtype)
        return (states * weights).sum(axis=1) / weights.sum(axis=1).clip(min=1)


def load_model(source: str | os.PathLike[str], threads: int) -> OnnxModel:
    with _loading:  # chats that start together share one download and one copy
        return _load(source if isinstance(source, str) else Path(source), threads)


@lru_cache(maxsize=8)
def _load(source: str | os.PathLike[str], threads: int) -> OnnxModel:
    if isinstance(source, str) and _names_a_repository(source):
        network = _download(source, "onnx/model.onnx")
        tokenizer = _download(source, "tokenizer.json")
    else:
        network, tokenizer = _files_in(Path(source).expanduser())
    try:
        return OnnxModel(network, tokenizer, threads)
    except Exception as error:  # neither library has a root error of its own
        raise DefinitionError(f"The embedding model {os.fspath(source)!r} cannot be loaded: {error}") from error


def _names_a_repository(source: str) -> bool:
    return source.count("/") == 1 and source[0].isalnum() and source[-1].isalnum() and not os.path.isdir(source)


def _files_in(folder: Path) -> tuple[Path, Path]:
    networks = [path for path in (folder / "onnx" / "model.onnx", folder / "model.onnx") if path.is_file()]
    if not networks or not (folder / "tokenizer.json").is_file():
        raise DefinitionError(
            f"{str(folder)!r} is neither a repository name (owner/model) nor a folder that holds tokenizer.json "
            "and model.onnx or onnx/model.onnx."
        )
    return networks[0], folder / "tokenizer.json"


def _download(repository: str, name: str) -> Path:
    with needs("semantic"):
        from huggingface_hub import hf_hub_download, try_to_load_from_cache

    try:
        # Asking the cache first keeps the network out of every start but the first.
        cached = try_to_load_from_cache(repository, name)
        return Path(cached if isinstance(cached, str) else hf_hub_download(repository, name))
    except Exception as error:
        raise ModelError(
            f"Cannot get {name} of {repository!r} from the Hugging Face hub: {error}\n"
            "With no network, copy the model to a folder and pass embedder=OnnxEmbedder(folder)."
        ) from error
