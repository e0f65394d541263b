"""A diagram as Mermaid or DOT. Nodes get ids of ours, so a name is only ever a quoted label."""

from __future__ import annotations

import re

from groupchat.analysis.drawing.diagram import COLOURS, Diagram, wrap_lines

_MERMAID_SHAPES = {"agent": "[{}]", "user": "([{}])", "hub": "{{{{{}}}}}", "outside": ">{}]"}
_MERMAID_ARROWS = {"context": "==>", "after": "-.->", "unknown": "-.->"}
_MERMAID_SPECIAL = re.compile(r"""["#$%&*:;<>\[\\\]`{|}~]|(?<![^\W_])_|_(?![^\W_])""")
_DOT_SHAPES = {"agent": "box", "user": "ellipse", "hub": "hexagon", "outside": "octagon"}


def to_mermaid(diagram: Diagram) -> str:
    ids = _ids(diagram)
    lines = ["flowchart TD"]
    for box in diagram.boxes:
        lines.append(f"    {ids[box.key]}{_MERMAID_SHAPES.get(box.kind, '(({}))').format(_mermaid_text(box.name))}")
    for arrow in diagram.arrows:
        label = f"|{_mermaid_text(arrow.label)}|" if arrow.label else ""
        lines.append(f"    {ids[arrow.source]} {_MERMAID_ARROWS.get(arrow.kind, '-->')}{label} {ids[arrow.target]}")
    return "\n".join(lines) + "\n"


def to_dot(diagram: Diagram) -> str:
    ids = _ids(diagram)
    lines = ["digraph chat {", '    node [fontname="Helvetica"];', '    edge [fontname="Helvetica", fontsize=10];']
    for box in diagram.boxes:
        lines.append(f"    {ids[box.key]} [label={_dot_text(box.name)}, shape={_DOT_SHAPES.get(box.kind, 'plain')}];")
    for arrow in diagram.arrows:
        style = f'color="{COLOURS[arrow.kind]}"' + (", style=dashed" if arrow.kind in ("after", "unknown") else "")
        lines.append(f"    {ids[arrow.source]} -> {ids[arrow.target]} [label={_dot_text(arrow.label)}, {style}];")
    return "\n".join([*lines, "}\n"])


def _ids(diagram: Diagram) -> dict[str, str]:
    return {box.key: f"n{at}" for at, box in enumerate(diagram.boxes)}


def _mermaid_text(text: str) -> str:
    """Quote text as a Mermaid label.

    Mermaid reads HTML, Markdown, maths and directives even inside quotes, so their marks are written as entities.
    """
    line = " ".join(wrap_lines(text, 1000)) or " "
    return f'"{_MERMAID_SPECIAL.sub(_entity, line)}"'


def _entity(found: re.Match[str]) -> str:
    mark = found[0]
    before = found.string[: found.start()]
    after = found.string[found.end() :]
    # The marks of an ordinary label stay readable in the source.
    harmless = (
        mark in "{}"
        or (mark == "$" and after[:1] == "{" and before[-1:] != "$")
        or found.string.startswith(": ", found.start())
    )
    return mark if harmless else f"#{ord(mark)};"


def _dot_text(text: str) -> str:
    lines = [line.replace("\\", "\\\\").replace('"', '\\"').replace("&", "&amp;") for line in wrap_lines(text, 36)]
    return '"{}"'.format("\\n".join(lines))
