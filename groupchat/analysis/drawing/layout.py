"""Places boxes in layers, with a layer of labels between each two, so that no label or line covers a box.

"Along" is the direction in which the chat flows, and "across" is the other one.
"""

from __future__ import annotations

from bisect import bisect_right
from collections import defaultdict
from collections.abc import Hashable, Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from itertools import pairwise
from statistics import fmean

from groupchat.errors import DefinitionError

MAX_CELLS = 20_000
_SWEEPS = 8

Size = tuple[float, float]


@dataclass(eq=False)
class Cell:
    """A box, a label, or the point at which a line crosses a layer."""

    layer: int
    size: Size = (0, 0)  # width and height
    along: float = 0
    across: float = 0
    before: dict[Cell, None] = field(default_factory=dict)
    after: dict[Cell, None] = field(default_factory=dict)


@dataclass(frozen=True)
class Link:
    source: str
    target: str
    label: Hashable  # links to one target with equal labels run together and share the label
    size: Size


@dataclass
class Track:
    cells: list[Cell]  # from the source to the target
    label: Cell


class Layout:
    def __init__(self, boxes: Mapping[str, Size], links: Sequence[Link], last: Iterable[str] = ()) -> None:
        """Lay the boxes out. The first box is placed first, and those in `last` come after all that lead to them."""
        ranks = _ranks(list(boxes), links, set(last))
        self.boxes = {key: Cell(2 * ranks[key], size) for key, size in boxes.items()}
        self._shared: dict[Hashable, Cell] = {}
        self.tracks = [self._track(link) for link in links]
        self.layers: list[list[Cell]] = [[] for _ in range(2 * max(ranks.values()) + 2)]
        for cell in [*self.boxes.values(), *self._shared.values()]:
            self.layers[cell.layer].append(cell)
        self.depths: list[float] = []
        self._order()

    def place(self, *, sideways: bool) -> Size:
        """Give every cell its place, flowing to the right or else down, and return the width and height."""
        along, across = (0, 1) if sideways else (1, 0)
        for layer in self.layers:
            _spread(layer, [0.0] * len(layer), across)
        for sweep in range(2 * _SWEEPS):
            for layer in self.layers[:: -1 if sweep % 2 else 1]:
                _spread(layer, [_middle([*cell.before, *cell.after], cell) for cell in layer], across)
        cells = [cell for layer in self.layers for cell in layer]
        low = min(cell.across - cell.size[across] / 2 for cell in cells)
        for cell in cells:
            cell.across -= low
        self.depths = [max((cell.size[along] for cell in layer), default=0) for layer in self.layers]
        reached = 0.0
        for layer, depth in zip(self.layers, self.depths, strict=True):
            for cell in layer:
                cell.along = reached + depth / 2
            # Lines that swing far to the side need more room to stay apart.
            swing = max((abs(cell.across - other.across) for cell in layer for other in cell.after), default=None)
            reached += depth + (0 if swing is None else min(90, 22 + swing / 7))
        breadth = max(cell.across + cell.size[across] / 2 for cell in cells)
        return (reached, breadth) if sideways else (breadth, reached)

    def _track(self, link: Link) -> Track:
        source = self.boxes[link.source]
        target = self.boxes[link.target]
        step = 1 if source.layer <= target.layer else -1
        layers = range(source.layer + step, target.layer, step) or [source.layer + 1]
        between = [self._shared.setdefault((target, link.label, source is target, at), Cell(at)) for at in layers]
        if len(self._shared) > MAX_CELLS:
            raise DefinitionError(
                f"This chat has too many handoffs to draw as SVG (over {MAX_CELLS:,} line segments). "
                "Use the format 'dot' or 'mermaid'."
            )
        between[-1].size = link.size
        cells = [source, *between, target]
        for one, other in pairwise(cells):
            early, late = (one, other) if one.layer < other.layer else (other, one)
            early.after[late] = late.before[early] = None
        return Track(cells, between[-1])

    def _order(self) -> None:
        """Sort each layer by where its neighbours are, back and forth, and keep the order with fewest crossings."""
        best: tuple[int, list[list[Cell]]] | None = None
        for sweep in range(2 * _SWEEPS):
            backward = sweep % 2 == 1
            for layer in self.layers[:: -1 if backward else 1]:
                layer.sort(key=lambda cell: _middle(list(cell.after if backward else cell.before), cell))
                for at, cell in enumerate(layer):
                    cell.across = (at + 0.5) / len(layer)
            crossings = sum(map(_crossings, self.layers))
            if best is None or crossings < best[0]:
                best = crossings, [list(layer) for layer in self.layers]
        if best:
            self.layers = best[1]


def _ranks(keys: list[str], links: Sequence[Link], last: set[str]) -> dict[str, int]:
    """Rank the boxes. Each is one rank past the linked boxes that a breadth-first walk meets before it."""
    leads_to = defaultdict(list)
    linked = defaultdict(list)
    for link in links:
        leads_to[link.source].append(link.target)
        linked[link.source].append(link.target)
        linked[link.target].append(link.source)
    met: dict[str, None] = {}
    for root in keys:
        waiting = [root]
        for key in waiting:
            if key not in met:
                met[key] = None
                waiting += leads_to[key]
    ranks: dict[str, int] = {}
    for key in sorted(met, key=lambda key: key in last):
        ranks[key] = 1 + max((ranks[other] for other in linked[key] if other in ranks), default=0 if ranks else -1)
    return ranks


def _middle(neighbours: list[Cell], cell: Cell) -> float:
    return fmean([other.across for other in neighbours]) if neighbours else cell.across


def _crossings(layer: list[Cell]) -> int:
    ends: list[float] = []
    total = 0
    for cell in layer:
        for end in sorted(other.across for other in cell.after):
            at = bisect_right(ends, end)
            total += len(ends) - at
            ends.insert(at, end)
    return total


def _spread(layer: list[Cell], wishes: list[float], across: int) -> None:
    """Place cells as near their preferred positions as order and size allow, by pooling neighbours that collide."""
    offsets = [0.0]
    for one, other in pairwise(layer):
        gap = 12 if one.layer % 2 or not (one.size[0] and other.size[0]) else 24
        offsets.append(offsets[-1] + (one.size[across] + other.size[across]) / 2 + gap)
    pools: list[tuple[float, int]] = []
    for wish, offset in zip(wishes, offsets, strict=False):
        total = wish - offset
        members = 1
        while pools and pools[-1][0] / pools[-1][1] > total / members:
            earlier = pools.pop()
            total = total + earlier[0]
            members = members + earlier[1]
        pools.append((total, members))
    shifts = [total / members for total, members in pools for _ in range(members)]
    for cell, shift, offset in zip(layer, shifts, offsets, strict=False):
        cell.across = shift + offset
