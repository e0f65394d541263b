"""The few values of a variable that stand for all of them.

A comparison with a constant changes its answer only at that constant. So the constants, a value in each gap
between them and a value past each end show every way in which such comparisons can come out.
"""

from __future__ import annotations

import math
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from itertools import count, pairwise
from typing import Any

from groupchat.expressions.lookup import MISSING

NONE = type(None)
KINDS: tuple[type, ...] = (bool, int, float, str, list, dict, NONE)
ANY = frozenset(KINDS)
MAX_LENGTH = 10_000


@dataclass(frozen=True)
class Domain:
    """The values that a variable can take."""

    kinds: frozenset[type] = ANY
    declared: Any = MISSING
    foreign: bool = False  # of the program's own class, so a plain value is no proof of what it can do


def kind_of(value: Any) -> type | None:
    """Return a value's type if it is one whose comparisons the solver knows, and otherwise None."""
    return type(value) if type(value) in ANY else None


def candidates(domain: Domain, constants: Iterable[Any], *, measured: bool) -> list[Any]:
    """Choose values of the domain around the constants, plainest first.

    `measured` says that the condition takes `len()` of the variable.
    """
    constants = list(constants)
    numbers = sorted({0, *(value + 0 for value in constants if isinstance(value, int | float))})
    texts = list(dict.fromkeys(value for value in constants if isinstance(value, str)))
    whole = _whole_numbers(numbers)
    lengths = [length for length in whole if 0 <= length <= MAX_LENGTH + 1] if measured else [0, 1]
    kinds = domain.kinds
    if int in kinds and any(isinstance(number, float) for number in numbers):
        kinds |= {float}  # `score: 0` beside `${score} > 0.5` means a number, not a whole one

    def of_kind(kind: type) -> Iterator[Any]:
        if kind is bool:
            yield from (True, False)
        elif kind is int or kind is float:
            yield from whole
            if kind is float:
                yield from _fractions(numbers)
        elif kind is str:
            yield from [*texts, "", *(_other_text(length, texts) for length in lengths if length), " ".join(texts)]
        elif kind is NONE:
            yield None
        else:
            groups = [*(range(length) for length in lengths), *([value] for value in constants), constants]
            yield from (list(group) if kind is list else dict.fromkeys(group, True) for group in groups)

    # Where any kind will do, the kind of the constants makes the most natural example.
    liked = {type(value) for value in constants}
    liked_first = sorted(KINDS, key=lambda kind: kind not in liked)
    found = [value for kind in liked_first if kind in kinds for value in of_kind(kind)]
    return [domain.declared, *found] if kind_of(domain.declared) else found


def _whole_numbers(numbers: list[float]) -> list[int]:
    near = {math.floor(number) + step for number in numbers for step in (-1, 0, 1)}
    return sorted(near, key=lambda number: (number < 0, abs(number)))


def _fractions(numbers: list[float]) -> Iterator[float]:
    yield from numbers
    yield from (low / 2 + high / 2 for low, high in pairwise(numbers))


def _other_text(length: int, taken: list[str]) -> str:
    return next(text for code in count(ord("x")) if (text := chr(code) * length) not in taken)
