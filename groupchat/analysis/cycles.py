"""Context conditions that can hand off in a circle, with the values that make them."""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any

import networkx as nx

from groupchat.analysis.logic.atoms import FALSE, TRUE, Formula
from groupchat.analysis.logic.solver import Solution, Solver

# Deciding this is NP-hard, so the search gets work in proportion to the graph's size.
_WORK_PER_HOP = 12
_LEAST_WORK = 20_000


@dataclass(frozen=True, eq=False)
class Hop:
    source: str
    target: str
    holds: Formula
    earlier: tuple[Formula, ...]  # tried first, so they must be false


@dataclass(frozen=True)
class Cycle:
    agents: list[str]
    answer: Solution


class CycleSearch:
    def __init__(self, hops: list[Hop], solver: Solver) -> None:
        self._solver = solver
        self._work = max(_LEAST_WORK, _WORK_PER_HOP * len(hops))
        self._graph: Any = nx.MultiDiGraph()
        self._graph.add_edges_from((hop.source, hop.target, hop) for hop in hops)
        part = {name: at for at, names in enumerate(nx.strongly_connected_components(self._graph)) for name in names}
        self._graph.remove_edges_from(
            (hop.source, hop.target, hop) for hop in hops if part[hop.source] != part[hop.target]
        )
        self.is_complete = True

    def circles(self) -> Iterator[Cycle]:
        """Yield circles of handoffs, at most one through each agent. Those of one or two agents are always found."""
        for search in (self._short, self._long):
            for start in list(self._graph):
                if start in self._graph and (circle := search(start)):
                    yield circle
                    self._remove(circle.agents)
                elif search == self._long:
                    self._remove([start])

    def _short(self, start: str) -> Cycle | None:
        for hop in self._hops(start):
            ways_back: Any = self._graph.get_edge_data(hop.target, start, default=())
            for path in [[hop]] if hop.target == start else ([hop, back] for back in ways_back):
                if (answer := self._solve(path)).possible is not False:
                    return Cycle([one.source for one in path], answer)
        return None

    def _long(self, start: str) -> Cycle | None:
        path: list[Hop] = []
        visited = {start}
        stack = [(self._hops(start), dict[str, Any]())]
        while stack and self.is_complete:
            hops, values = stack[-1]
            if (hop := next(hops, None)) is None:
                stack.pop()
                visited.discard(path.pop().target if path else start)
            elif hop.target == start or hop.target not in visited:
                answer = self._extend(path, hop, values)
                if answer.possible is not False and hop.target == start:
                    return Cycle([one.source for one in (*path, hop)], self._solve([*path, hop]))
                if answer.possible is not False:
                    path.append(hop)
                    visited.add(hop.target)
                    stack.append((self._hops(hop.target), answer.values))
        return None

    def _extend(self, path: list[Hop], hop: Hop, values: dict[str, Any]) -> Solution:
        self._work -= 1
        self.is_complete = self._work > 0
        if hop.holds.outcome(values) == TRUE and all(one.outcome(values) == FALSE for one in hop.earlier):
            return Solution(True, values)
        if values and values.keys().isdisjoint(name for one in (hop.holds, *hop.earlier) for name in one.names):
            alone = self._solve([hop])
            return Solution(alone.possible, values | alone.values)
        self._work -= len(path)
        return self._solve([*path, hop])

    def _solve(self, path: list[Hop]) -> Solution:
        must_hold = [hop.holds for hop in path]
        must_fail = [one for hop in path for one in hop.earlier]
        return self._solver.find(must_hold, must_fail)

    def _hops(self, name: str) -> Iterator[Hop]:
        edges: Any = self._graph.out_edges(name, keys=True)
        return iter([hop for _, _, hop in edges])

    def _remove(self, names: list[str]) -> None:
        """Remove agents from the graph, and then any agent that is left with no way in or no way out."""
        graph = self._graph
        waiting = list(names)
        for name in waiting:
            if name in graph:
                near = [*graph.predecessors(name), *graph.successors(name)]
                graph.remove_node(name)
                waiting += [one for one in near if one in graph and not (graph.pred[one] and graph.succ[one])]
