"""An embedder's output, checked and brought to one scale, with the vectors of examples remembered."""

from __future__ import annotations

import threading
from functools import lru_cache
from typing import TypeAlias

from groupchat._util.extras import needs
from groupchat.errors import DefinitionError
from groupchat.semantic.embedders import Embedder

with needs("semantic"):
    import numpy as np
    from numpy.typing import NDArray

Matrix: TypeAlias = NDArray[np.float32]

# Some models give any two texts a similarity of 0.7 or more. What these sentences have in common is that offset.
_UNRELATED = (
    "The glacier has retreated two miles since 1950.",
    "who painted the ceiling of that chapel",
    "Why do cats purr?",
    "explain the offside rule to me",
    "I planted tulips along the fence last autumn.",
    "how many moons does saturn have",
    "Can you recommend a novel about pirates?",
    "my nephew is learning the trombone",
    "What caused the fall of the Roman empire?",
    "i would like to learn to knit a scarf",
    "Is a prime number ever even?",
    "The committee postponed its vote until spring.",
    "where do penguins sleep",
    "Please describe how bees make wax.",
    "we watched an old western last night",
    "She won the chess tournament in eleven moves.",
)
# The mean of that many unit vectors is about 0.25 long when they share nothing.
_LENGTH_OF_A_REAL_OFFSET = 0.5


class Space:
    """Unit vectors from one embedder, in which unrelated texts have a similarity near zero."""

    def __init__(self, embedder: Embedder) -> None:
        self._embedder = embedder
        self._lock = threading.Lock()
        self._remembered = lru_cache(maxsize=8192)(self.embed)
        self._offset: Matrix | None = None

    def examples(self, texts: tuple[str, ...]) -> Matrix:
        """Return the vectors of one route's examples.

        They are embedded once, however many chats ask at the same time.
        """
        with self._lock:
            return self._remembered(texts)

    def embed(self, texts: tuple[str, ...]) -> Matrix:
        if self._offset is None:
            shared = self._ask(_UNRELATED).mean(axis=0)
            length = np.linalg.norm(shared)
            self._offset = shared / length if length > _LENGTH_OF_A_REAL_OFFSET else np.zeros_like(shared)
        vectors = self._ask(texts)
        if vectors.shape[1] != len(self._offset):
            raise DefinitionError(
                f"The embedder returned vectors of {len(self._offset)} numbers, then of {vectors.shape[1]}. "
                "They must all have one length."
            )
        return _unit(vectors - np.outer(vectors @ self._offset, self._offset), shortest=1e-3)

    def _ask(self, texts: tuple[str, ...]) -> Matrix:
        answer = self._embedder(list(texts))
        rule = "An embedder takes a list of texts and returns one vector of finite numbers for each"
        try:
            vectors = np.asarray(answer if hasattr(answer, "shape") else list(answer), dtype=np.float32)
        except (TypeError, ValueError) as error:
            raise DefinitionError(f"{rule}. Its {type(answer).__name__} is not that: {error}") from None
        if vectors.ndim != 2 or len(vectors) != len(texts) or not vectors.size:
            raise DefinitionError(f"{rule}. For {len(texts)} texts it returned the shape {vectors.shape}.")
        if not np.isfinite(vectors).all():
            raise DefinitionError(f"{rule}. It returned NaN or infinity.")
        return _unit(vectors, shortest=1e-12)


def _unit(vectors: Matrix, shortest: float) -> Matrix:
    """Scale each row to length one. A row that is too short to have a direction becomes zero."""
    lengths = np.linalg.norm(vectors, axis=1, keepdims=True)
    scaled: Matrix = np.divide(vectors, lengths, out=np.zeros_like(vectors), where=lengths > shortest)
    return scaled
