"""What is known about a pattern's context variables: who declares them, who writes them, and their types."""

from __future__ import annotations

import inspect
from collections import defaultdict
from collections.abc import Iterator
from contextlib import suppress
from typing import Any

from groupchat.agents.hooks import UpdateSystemMessage
from groupchat.analysis.logic.values import ANY, NONE, Domain, kind_of
from groupchat.analysis.routing_graph import RoutingGraph
from groupchat.analysis.source.writes import ANYTHING, Write, writes_of
from groupchat.callbacks.run_context import Supply, injections, takes_run
from groupchat.context.typed import field_names
from groupchat.errors import ExpressionError
from groupchat.expressions.lookup import MISSING, look_up
from groupchat.handoffs.functions import FunctionTarget
from groupchat.tools.delegate import Delegate
from groupchat.tools.tool import Tool


class Variables:
    def __init__(self, routing: RoutingGraph, outer: Variables | None) -> None:
        self.declared: dict[str, Any] = dict(outer.declared) if outer else {}
        self.written: dict[str, set[type]] = defaultdict(set, outer.written if outer else {})
        self.opaque: list[str] = list(outer.opaque) if outer else []  # code that may write anything
        self.writing_hooks: set[str] = set()  # the agents that may change the context before their conditions are tried
        self._class: type | None = routing.pattern._context_class or (outer._class if outer else None)
        self._seen: set[int] = set()
        self._domains: dict[str, Domain] = {}
        for agent in [*routing.group.agents, *routing.nested_agents]:
            self.declared.update(agent._own_context)
            for tool in [*agent.tools, *agent._runs.values()]:
                self._add_tool(tool)
            for hook in _hooks(agent):
                if found := writes_of(hook) + self._through_run(hook):
                    self.writing_hooks.add(agent.name)
                    self._add(f"a hook of {agent.name!r}", found)
        for target in routing.functions:
            names = list(inspect.signature(target.fn).parameters)[1:2] if isinstance(target, FunctionTarget) else []
            self._add(
                f"the target {target.display_name()!r}", writes_of(target.fn, names) + self._through_run(target.fn)
            )
        self.declared.update(routing.pattern.context_variables or {})

    def is_known(self, name: str) -> bool:
        return any(one in self.declared or one in self.written for one in (name, name.partition(".")[0]))

    def domain(self, name: str) -> Domain:
        if name not in self._domains:
            self._domains[name] = self._domain(name)
        return self._domains[name]

    def _domain(self, name: str) -> Domain:
        root, *steps = name.split(".")
        value = MISSING
        with suppress(ExpressionError):
            value = look_up(self.declared, name, root, [f".{step}" for step in steps])
        kind = kind_of(value)
        if value is MISSING or kind in (None, NONE):
            return Domain(ANY, value, foreign=value is not MISSING and kind is None)
        assert kind
        kinds = {kind, *self.written.get(name, ())}
        is_open = self.opaque or not kinds <= ANY or (steps and root in self.written)
        return Domain(ANY if is_open else frozenset(kinds), value)

    def _add_tool(self, tool: Tool) -> None:
        if tool.writes is not None:
            self._add("", [(name, object) for name in tool.writes])
        elif id(tool.func) not in self._seen and not isinstance(tool.func, Delegate):
            self._seen.add(id(tool.func))
            supplies = {name: one.supply for name, one in injections(tool.func).items()}
            names = [name for name, supply in supplies.items() if supply in (Supply.CONTEXT, Supply.CONTEXT_DICT)]
            self._add(f"the tool {tool.name!r}", writes_of(tool.func, names))
            if Supply.RUN in supplies.values() or Supply.TYPED_CONTEXT in supplies.values():
                self._add(f"the tool {tool.name!r}", self._all_fields())

    def _through_run(self, function: Any) -> list[Write]:
        return self._all_fields() if takes_run(function) else []

    def _all_fields(self) -> list[Write]:
        """List what code with the whole context may write: any field of a typed context, or else anything."""
        return [(name, object) for name in field_names(self._class)] if self._class else [ANYTHING]

    def _add(self, writer: str, writes: list[Write]) -> None:
        for name, kind in writes:
            if name is None:
                self.opaque.append(writer)
            else:
                self.written[name].update([kind] if kind else [])


def _hooks(agent: Any) -> Iterator[Any]:
    for hook in [
        *(hook for hooks in agent.hook_lists.values() for hook in hooks),
        *(r.reply for r in agent._reply_functions),
    ]:
        function = hook._source if isinstance(hook, UpdateSystemMessage) else hook
        if callable(function):
            yield function
