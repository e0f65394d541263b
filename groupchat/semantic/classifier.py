"""Scores a message against routes, by kernel ridge regression over the vectors of their examples.

The fit is one linear solve, with no iterations and no seed. Unlike a softmax, it gives every route a score near zero
when a message is far from all examples. A background of everyday requests is fitted as one more route, and counts
against the others, so that a message which only shares a word with an example is not routed.
"""

from __future__ import annotations

import threading
from collections.abc import Sequence
from functools import lru_cache
from importlib.resources import files
from typing import TypeAlias

from groupchat._util.extras import needs
from groupchat.semantic.embedders import Embedder
from groupchat.semantic.space import Matrix, Space

with needs("semantic"):
    import numpy as np

Routes: TypeAlias = tuple[tuple[str, ...], ...]  # the texts of each route

_RIDGE = 0.1
# The kernel is close to similarity ** 2.4, so this root puts scores back on the scale of a cosine.
_ROOT = 1 / 2.4
# Many weak likenesses add up in the regression. A share for the nearest example asks for one strong likeness too.
_NEAREST_SHARE = 0.45
_BACKGROUND = tuple(files(__package__).joinpath("background.txt").read_text("utf-8").splitlines())
_BACKGROUND_WEIGHT = 0.5
_SAME_SUBJECT = 0.6  # a background request that is this similar to an example is left out of the fit
_caches = threading.Lock()


def _kernel(similarity: Matrix) -> Matrix:
    """Apply the kernel to similarities.

    It is positive definite, so the solve is stable, and it is near zero for unrelated and opposite texts.
    """
    return np.asarray(similarity * similarity * (1 + similarity) / 2, dtype=np.float32)


class Classifier:
    """Scores messages against a set of routes. It is fitted on first use."""

    def __init__(self, space: Space, routes: Routes) -> None:
        self.space = space
        self._routes = routes
        self._starts = np.cumsum([0, *map(len, routes)])  # the last is that of the background
        self._lock = threading.Lock()
        self._fitted: tuple[Matrix, Matrix] | None = None

    def scores(self, message: Matrix) -> list[float]:
        """Return how well a message's vector fits each route, from 0 to 1."""
        with self._lock:
            examples, weights = self._fitted = self._fitted or self._fit()
        similarity = examples @ message
        fits = _kernel(similarity) @ weights
        fitted = (fits[:-1] - _BACKGROUND_WEIGHT * max(fits[-1], 0)).clip(0, 1) ** _ROOT
        nearest = np.maximum.reduceat(similarity[: self._starts[-1]], self._starts[:-1]).clip(0, 1)
        return [round(float(score), 4) for score in (1 - _NEAREST_SHARE) * fitted + _NEAREST_SHARE * nearest]

    def _fit(self) -> tuple[Matrix, Matrix]:
        own = np.concatenate([self.space.examples(texts) for texts in self._routes])
        background = self.space.examples(_BACKGROUND)
        background = background[(background @ own.T).max(axis=1) < _SAME_SUBJECT]
        examples = np.concatenate([own, background])
        sizes = [*map(len, self._routes), len(background)]
        labels = np.repeat(np.eye(len(sizes), dtype=np.float32), sizes, axis=0)
        gram = _kernel(examples @ examples.T)
        gram[np.diag_indices_from(gram)] += _RIDGE
        return examples, np.linalg.solve(gram, labels * (1 + _RIDGE)).astype(np.float32)


_space = lru_cache(maxsize=32)(Space)


@lru_cache(maxsize=1024)
def _classifier(embedder: Embedder, routes: Routes) -> Classifier:
    return Classifier(_space(embedder), routes)


def score(embedder: Embedder, routes: Routes, available: Sequence[bool], text: str) -> tuple[list[float], list[float]]:
    """Return two lists of scores: each route's among the available routes, and among all routes.

    An unavailable route has its score among all in both lists.
    """
    offered = tuple(texts for texts, shown in zip(routes, available, strict=True) if shown)
    with _caches:
        of_all = _classifier(embedder, routes)
        of_offered = _classifier(embedder, offered)
    message = of_all.space.embed((text,))[0]
    overall = of_all.scores(message)
    if len(offered) in (0, len(routes)):
        return overall, overall
    among_offered = iter(of_offered.scores(message))
    return [next(among_offered) if shown else one for one, shown in zip(overall, available, strict=True)], overall
