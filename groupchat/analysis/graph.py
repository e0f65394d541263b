"""`graph`: a pattern's routing, drawn, with the path of one chat on it if there is one."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Collection
from dataclasses import replace
from typing import Literal

from groupchat._util.text import listing
from groupchat.analysis.drawing.diagram import Arrow, Box, Diagram
from groupchat.analysis.drawing.svg import to_svg
from groupchat.analysis.drawing.text_formats import to_dot, to_mermaid
from groupchat.analysis.routing_graph import END, START, Place, RoutingGraph, agent_place
from groupchat.analysis.turns import Turn
from groupchat.errors import DefinitionError
from groupchat.patterns.pattern import Pattern

FORMATS = {"mermaid": to_mermaid, "dot": to_dot, "svg": to_svg}
_ARROW_KINDS = {
    "context_condition": "context",
    "handoff": "model",
    "semantic_condition": "model",
    "tool_target": "tool",
    "guardrail": "guardrail",
}


def graph(pattern: Pattern, format: Literal["mermaid", "dot", "svg"] = "mermaid") -> str:
    """Draw a pattern: the agents, and each handoff with its kind and condition.

    Args:
        pattern: The chat.
        format: "mermaid", "dot" or "svg". None of them needs another program.

    Raises:
        DefinitionError: The format is unknown.
    """
    if (write := FORMATS.get(str(format).lower())) is None:
        raise DefinitionError(f"A graph's format is one of {listing(FORMATS)}, not {format!r}.")
    return write(_diagram(pattern))


def outline_svg(pattern: Pattern, leaving_out: Collection[str] = ()) -> str:
    """Draw a pattern for a narrow panel.

    Conditions and the names of tools are left out, since a chat's users must not read them.
    """
    whole = _diagram(pattern)
    boxes = [box for box in whole.boxes if box.kind == "start" or box.name not in leaving_out]
    keys = {box.key for box in boxes}
    arrows = [Arrow(one.source, one.target, one.kind) for one in whole.arrows if {one.source, one.target} <= keys]
    return to_svg(Diagram(boxes, list(dict.fromkeys(arrows))), page_width=400)


def path_svg(pattern: Pattern | None, turns: list[Turn]) -> str:
    diagram = _diagram(pattern) if pattern else Diagram([_box(START)])
    boxes = {box.key: box for box in diagram.boxes}
    numbers = defaultdict[str, list[int]](list)
    leaving = defaultdict(list)
    for at, arrow in enumerate(diagram.arrows):
        leaving[arrow.source].append(at)
    source = repr(START)
    for turn in turns:
        if turn.agent is None and (turn.children or turn.rule == "takeover"):
            continue  # to a nested chat or a person, and then the turn comes back
        place = agent_place(turn.agent) if turn.agent else END
        key = repr(place)
        boxes.setdefault(key, _box(place))
        numbers[key] += [turn.number] if turn.agent else []
        taken = _arrows_taken(diagram.arrows, leaving, source, key, turn)
        if not taken:
            taken = [len(diagram.arrows)]
            leaving[source] += taken
            diagram.arrows.append(Arrow(source, key, "plain", turn.rule.replace("_", " ") * (turn.number > 1)))
        for at in taken:
            diagram.arrows[at] = replace(diagram.arrows[at], taken=True)
        source = key
    return to_svg(Diagram([replace(box, turns=tuple(numbers[key])) for key, box in boxes.items()], diagram.arrows))


def _arrows_taken(
    arrows: list[Arrow], leaving: dict[str, list[int]], source: str, target: str, turn: Turn
) -> list[int]:
    """Find the arrow that a turn came by, or the two arrows if it came by way of a hub."""
    kinds = (_ARROW_KINDS[turn.rule],) if turn.rule in _ARROW_KINDS else ("after", "plain")
    direct = [at for at in leaving[source] if arrows[at].target == target and arrows[at].kind in kinds]
    if direct:
        return [next((at for at in direct if arrows[at].condition and arrows[at].condition in turn.reason), direct[0])]
    hubs = [at for at in leaving[source] if arrows[at].target.startswith("Place(kind='hub'")]
    return next(([at, on] for at in hubs for on in leaving[arrows[at].target] if arrows[on].target == target), [])


def _diagram(pattern: Pattern) -> Diagram:
    routing = RoutingGraph(pattern)
    user = routing.group.user and agent_place(routing.group.user.name)
    boxes = [replace(_box(place), kind="user") if place == user else _box(place) for place in routing.graph]
    ways = [(repr(source), repr(target), data["way"]) for source, target, data in routing.graph.edges(data=True)]
    arrows = [Arrow(source, target, way.kind, way.title, way.condition) for source, target, way in ways]
    return Diagram(boxes, list(dict.fromkeys(arrows)))


def _box(place: Place) -> Box:
    return Box(repr(place), place.name, place.kind)
