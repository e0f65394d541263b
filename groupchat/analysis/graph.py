"""`graph`: a pattern's routing, drawn, with the path of one chat on it if there is one."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Collection, Mapping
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
    return write(_diagram(RoutingGraph(pattern)))


def outline_svg(pattern: Pattern, internal_agents: Collection[str] | None = None) -> str:
    """Draw a pattern for a narrow panel.

    Conditions and the names of tools are left out, since a chat's users must not read them. With `internal_agents`,
    the drawing is for a customer, and also leaves out those agents and all branches and nested chats.
    """
    routing = RoutingGraph(pattern)
    whole = _diagram(routing)
    hidden = set()
    if internal_agents is not None:
        hidden = {repr(one) for one in routing.graph if one.is_nested or (one != START and one.name in internal_agents)}
    boxes = [box for box in whole.boxes if box.key not in hidden]
    keys = {box.key for box in boxes}
    arrows = [Arrow(one.source, one.target, one.kind) for one in whole.arrows if {one.source, one.target} <= keys]
    return to_svg(Diagram(boxes, list(dict.fromkeys(arrows))), page_width=400)


def path_svg(pattern: Pattern | None, turns: list[Turn]) -> str:
    routes = _Routes(pattern)
    numbers = defaultdict[str, list[int]](list)
    source = START
    for turn in turns:
        if turn.agent is None and (turn.children or turn.rule == "takeover"):
            continue  # to a nested chat or a person, and then the turn comes back
        place = agent_place(turn.agent) if turn.agent else END
        numbers[repr(place)] += [turn.number] if turn.agent else []
        routes.take(source, place, turn.rule, turn.reason)
        source = place
    return to_svg(
        Diagram([replace(box, turns=tuple(numbers[key])) for key, box in routes.boxes.items()], routes.arrows)
    )


def traffic_svg(pattern: Pattern | None, counts: Mapping[tuple[str | None, str | None, str], int]) -> str:
    """Draw how often the turn passed each way. `counts` are by source, target and rule, with None for start and end."""
    routes = _Routes(pattern)
    for (source, target, rule), count in counts.items():
        places = agent_place(source) if source else START, agent_place(target) if target else END
        for at in routes.take(*places, rule, ""):
            routes.arrows[at] = replace(routes.arrows[at], traffic=routes.arrows[at].traffic + count)
    return to_svg(Diagram(list(routes.boxes.values()), routes.arrows))


class _Routes:
    """A pattern's diagram, on which the ways that chats took are marked. What the pattern lacks is added."""

    def __init__(self, pattern: Pattern | None) -> None:
        diagram = _diagram(RoutingGraph(pattern)) if pattern else Diagram([_box(START)])
        self.boxes = {box.key: box for box in diagram.boxes}
        self.arrows = diagram.arrows
        self._leaving = defaultdict[str, list[int]](list)
        for at, arrow in enumerate(self.arrows):
            self._leaving[arrow.source].append(at)

    def take(self, source: Place, target: Place, rule: str, reason: str) -> list[int]:
        """Mark the arrows by which a turn passed, and return their positions."""
        for place in (source, target):
            self.boxes.setdefault(repr(place), _box(place))
        taken = self._find(repr(source), repr(target), rule, reason)
        if not taken:
            taken = [len(self.arrows)]
            self._leaving[repr(source)] += taken
            title = rule.replace("_", " ") * (rule != "initial_agent")
            self.arrows.append(Arrow(repr(source), repr(target), _ARROW_KINDS.get(rule, "plain"), title))
        for at in taken:
            self.arrows[at] = replace(self.arrows[at], taken=True)
        return taken

    def _find(self, source: str, target: str, rule: str, reason: str) -> list[int]:
        """Find the arrow that a turn came by, or the two arrows if it came by way of a hub."""
        arrows, leaving = self.arrows, self._leaving
        kinds = (_ARROW_KINDS[rule],) if rule in _ARROW_KINDS else ("after", "plain")
        direct = [at for at in leaving[source] if arrows[at].target == target and arrows[at].kind in kinds]
        if direct:
            return [next((at for at in direct if arrows[at].condition and arrows[at].condition in reason), direct[0])]
        hubs = [at for at in leaving[source] if arrows[at].target.startswith("Place(kind='hub'")]
        return next(([at, on] for at in hubs for on in leaving[arrows[at].target] if arrows[on].target == target), [])


def _diagram(routing: RoutingGraph) -> Diagram:
    user = routing.group.user and agent_place(routing.group.user.name)
    boxes = [replace(_box(place), kind="user") if place == user else _box(place) for place in routing.graph]
    ways = [(repr(source), repr(target), data["way"]) for source, target, data in routing.graph.edges(data=True)]
    arrows = [Arrow(source, target, way.kind, way.title, way.condition) for source, target, way in ways]
    return Diagram(boxes, list(dict.fromkeys(arrows)))


def _box(place: Place) -> Box:
    return Box(repr(place), place.name, place.kind)
