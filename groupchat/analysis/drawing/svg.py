"""A diagram as SVG. It is styled by attributes alone, so a page's CSS can restyle it and it restyles no page."""

from __future__ import annotations

from collections import defaultdict
from dataclasses import dataclass
from html import escape
from itertools import pairwise

from groupchat.analysis.drawing.diagram import COLOURS, Arrow, Box, Diagram, is_wide, one_line, wrap_lines
from groupchat.analysis.drawing.layout import Cell, Layout, Link, Size, Track

_PAGE_WIDTH = 1100
_MARGIN = 20
_LINE = 14
_HEAD = 8
_INK, _FADED, _LIT = "#1f2937", "#c3c9d2", "#fef3c7"
_FILLS = {"agent": "#eef2ff", "user": "#ecfdf5", "outside": "#fee2e2"}


@dataclass(frozen=True)
class _Line:
    text: str
    kind: str
    is_title: bool


def to_svg(diagram: Diagram, page_width: int = _PAGE_WIDTH) -> str:
    return _Drawing(diagram, page_width).svg()


class _Drawing:
    def __init__(self, diagram: Diagram, page_width: int) -> None:
        self._boxes = diagram.boxes
        self._shows_path = any(arrow.taken for arrow in diagram.arrows)
        self._busiest = max((arrow.traffic for arrow in diagram.arrows), default=0)
        parallel: dict[tuple[str, str, str], list[Arrow]] = defaultdict(list)
        for arrow in diagram.arrows:
            parallel[arrow.source, arrow.target, arrow.kind].append(arrow)
        self._groups = list(parallel.values())
        self._labels = [_label(group) for group in self._groups]
        links = [
            Link(group[0].source, group[0].target, (label, _traffic(group) and group[0].source), _label_size(label))
            for group, label in zip(self._groups, self._labels, strict=True)
        ]
        sizes = {box.key: _box_size(box) for box in self._boxes}
        self._layout = Layout(sizes, links, last=[box.key for box in self._boxes if box.kind in ("end", "user")])
        # A page scrolls down, so take the direction that has to shrink less to fit its width.
        down = self._layout.place(sideways=False)[0]
        self._sideways = self._layout.place(sideways=True)[0] <= max(down, page_width)
        self._size = self._layout.place(sideways=self._sideways)
        self._ports = self._spread_ports()

    def svg(self) -> str:
        width, height = (round(side + 2 * _MARGIN) for side in self._size)
        drawn = list(zip(self._groups, self._labels, self._layout.tracks, strict=True))
        drawn.sort(key=lambda entry: _is_taken(entry[0]))
        labels = {track.label: self._text(group, label, track.label) for group, label, track in drawn if label}
        parts = [
            f'<svg xmlns="http://www.w3.org/2000/svg" class="groupchat-graph" width="{width}" height="{height}" '
            f'viewBox="{-_MARGIN} {-_MARGIN} {width} {height}" role="img" aria-label="Routing graph" '
            'font-family="Helvetica, Arial, sans-serif" font-size="12" text-anchor="middle">',
            f'<rect x="{-_MARGIN}" y="{-_MARGIN}" width="{width}" height="{height}" rx="8" fill="#fff"/>',
            *(self._arrow(group, track) for group, _, track in drawn),
            *labels.values(),
            *map(self._box, self._boxes),
            "</svg>\n",
        ]
        return "\n".join(parts)

    def _spread_ports(self) -> dict[tuple[Cell, Cell, bool], float]:
        """Work out where each line meets its box.

        The result is keyed by the box, the next cell and whether the line arrives.
        """
        sides: dict[tuple[Cell, bool], dict[tuple[Cell, bool], None]] = defaultdict(dict)
        for track in self._layout.tracks:
            for box, near, arrives in (track.cells[0], track.cells[1], False), (track.cells[-1], track.cells[-2], True):
                sides[box, near.layer > box.layer][near, arrives] = None
        ports = {}
        for (box, _), ends in sides.items():
            step = min(14, (box.size[self._sideways] - 12) / len(ends))
            for at, (near, arrives) in enumerate(sorted(ends, key=lambda end: end[0].across)):
                ports[box, near, arrives] = box.across + (at - (len(ends) - 1) / 2) * step
        return ports

    def _arrow(self, group: list[Arrow], track: Track) -> str:
        source, *between, target = track.cells
        leaves = 1 if between[0].layer > source.layer else -1
        arrives = 1 if target.layer > between[-1].layer else -1
        start = self._ports[source, between[0], False]
        end = self._ports[target, between[-1], True]
        tip = target.along - arrives * self._reach(target)
        points = [(source.along + leaves * self._reach(source), start), (self._edge(source, leaves), start)]
        if source is target:
            near = between[0].along - self._reach(between[0])
            points += [(near, between[0].across - 5), (near, between[0].across + 5)]
        else:
            points += [(self._edge(cell, side), cell.across) for cell in between for side in (-leaves, leaves)]
        points += [(self._edge(target, -arrives) - arrives * _HEAD, end), (tip - arrives * _HEAD, end)]
        path = f"M{self._at(*points[0])}"
        for (along, across), (next_along, next_across) in pairwise(points):
            half = (along + next_along) / 2
            bend = f"C{self._at(half, across)} {self._at(half, next_across)} " if across != next_across else "L"
            path += bend + self._at(next_along, next_across)
        taken = _is_taken(group)
        kind = group[0].kind
        colour = _FADED if self._shows_path and not taken else COLOURS[kind]
        back = tip - arrives * _HEAD
        width = 1.3 + 5 * _traffic(group) / self._busiest if self._busiest else 2.8 if taken else 1.3
        barb = max(4, width)
        head = f"M{self._at(tip, end)}L{self._at(back, end - barb)}L{self._at(back, end + barb)}z"
        dashes = ' stroke-dasharray="5 4"' if kind in ("after", "unknown") and not taken else ""
        return (
            f'<g class="edge {kind}{" taken" if taken else ""}"><path d="{path}" fill="none" stroke="{colour}" '
            f'stroke-width="{width:.1f}"{dashes}/><path d="{head}" fill="{colour}"/></g>'
        )

    def _text(self, group: list[Arrow], label: tuple[_Line, ...], cell: Cell) -> str:
        x, y = self._point(cell.along, cell.across)
        faded = self._shows_path and not _is_taken(group)
        top = y - cell.size[1] / 2
        lines = []
        for at, line in enumerate(label):
            style = ' font-size="10.5" font-weight="bold"' if line.is_title else ""
            colour = "#6b7280" if faded else COLOURS[line.kind] if line.is_title else _INK
            place = f'x="{x:.1f}" y="{top + 14 + at * _LINE:.1f}"'
            lines.append(f'<text {place} fill="{colour}"{style}>{escape(line.text)}</text>')
        whole = escape("\n".join(one_line(arrow.label) for arrow in group))
        frame = self._rectangle(cell, f'rx="4" fill="#fff" stroke="{"#e5e7eb" if faded else "#d1d5db"}"')
        return f'<g class="label"><title>{whole}</title>{frame}{"".join(lines)}</g>'

    def _box(self, box: Box) -> str:
        cell = self._layout.boxes[box.key]
        x, y = self._point(cell.along, cell.across)
        speaks = box.kind in ("agent", "user")
        fill = _LIT if box.turns else "#fff" if self._shows_path else _FILLS.get(box.kind, "#f3f4f6")
        stroke = "#b91c1c" if box.kind == "outside" else _INK if speaks else "#6b7280"
        style = f'rx="{7 if box.kind == "agent" else 15}" fill="{fill}" stroke="{stroke}" stroke-width="1.3"'
        names = wrap_lines(box.name, 26)
        turns = _turns(box)
        top = y - 8 * (len(names) + bool(turns)) + 12.5
        font = 'font-size="13" font-weight="bold"' if speaks else 'font-size="13"'
        lines = [
            f'<text x="{x:.1f}" y="{top + 16 * at:.1f}" fill="{_INK}" {font}>{escape(name)}</text>'
            for at, name in enumerate(names)
        ]
        if turns:
            lines.append(f'<text x="{x:.1f}" y="{top + 16 * len(names):.1f}" fill="#92400e">{turns}</text>')
        agent = f' data-agent="{escape(one_line(box.name))}"' if speaks else ""
        title = f"<title>{escape(one_line(box.name))}</title>"
        return f'<g class="node {box.kind}"{agent}>{title}{self._rectangle(cell, style)}{"".join(lines)}</g>'

    def _rectangle(self, cell: Cell, style: str) -> str:
        (x, y), (width, height) = self._point(cell.along, cell.across), cell.size
        return f'<rect x="{x - width / 2:.1f}" y="{y - height / 2:.1f}" width="{width}" height="{height}" {style}/>'

    def _reach(self, cell: Cell) -> float:
        return cell.size[not self._sideways] / 2

    def _edge(self, cell: Cell, side: int) -> float:
        """Return the position at which the cell's layer ends. Lines bend only between layers."""
        return cell.along + side * self._layout.depths[cell.layer] / 2

    def _point(self, along: float, across: float) -> tuple[float, float]:
        return (along, across) if self._sideways else (across, along)

    def _at(self, along: float, across: float) -> str:
        return "{:.1f},{:.1f}".format(*self._point(along, across))


def _is_taken(group: list[Arrow]) -> bool:
    return any(arrow.taken for arrow in group)


def _traffic(group: list[Arrow]) -> int:
    return sum(arrow.traffic for arrow in group)


def _label(group: list[Arrow]) -> tuple[_Line, ...]:
    lines = [_Line(f"{count:,} ×", group[0].kind, True)] if (count := _traffic(group)) else []
    title = ""
    for arrow in group:
        if arrow.title != title:
            title = arrow.title
            lines.append(_Line(title, arrow.kind, True))
        lines += [_Line(text, arrow.kind, False) for text in wrap_lines(arrow.condition, 26)]
    return tuple(lines)


def _label_size(label: tuple[_Line, ...]) -> Size:
    return (max(_width(line.text, 12) for line in label) + 12, len(label) * _LINE + 6) if label else (0, 0)


def _box_size(box: Box) -> Size:
    lines = [*wrap_lines(box.name, 26), *filter(None, [_turns(box)])]
    width = max((_width(line, 14) for line in lines), default=0) + 24
    return width, 16 * len(lines) + (14 if box.kind in ("start", "end") else 26)


def _turns(box: Box) -> str:
    shown = ", ".join(map(str, box.turns[:4])) + (", …" if len(box.turns) > 4 else "")
    return shown and f"turn{'s' if len(box.turns) > 1 else ''} {shown}"


def _width(text: str, size: float) -> int:
    """Estimate the width of text. The estimate is slightly generous, since the viewer picks the font."""
    return round(size * sum(map(_ems, text)))


def _ems(character: str) -> float:
    if character in " !'(),./:;I[]fijlrt{}|":
        return 0.33
    if character in "MWmw@%…" or is_wide(character):
        return 1.0
    return 0.74 if character.isupper() else 0.58 if character.isascii() else 0.66
