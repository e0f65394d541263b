"""A pattern as a networkx graph. It has every way that a chat can go, and so may have some that none does."""

from __future__ import annotations

from collections.abc import Iterable
from typing import Any, NamedTuple, TypeAlias

import networkx as nx

from groupchat._util.overrides import is_builtin
from groupchat._util.structs import FrozenStruct
from groupchat.analysis.source.function import UNKNOWN
from groupchat.analysis.source.returns import routes_of
from groupchat.engine.group_plan import MemberPlan
from groupchat.engine.plan import unchecked_group
from groupchat.errors import DefinitionError
from groupchat.handoffs import targets
from groupchat.handoffs.conditions import describe
from groupchat.handoffs.functions import ComputedTarget, SelectorTarget
from groupchat.handoffs.handoffs import OnCondition, OnContextCondition
from groupchat.handoffs.nested import GroupChatTarget, NestedChatTarget
from groupchat.handoffs.parallel import ParallelTarget
from groupchat.patterns.consensus import ConsensusPattern
from groupchat.patterns.dialogue import DialoguePattern
from groupchat.patterns.pattern import Pattern
from groupchat.patterns.standard import RandomPattern, RoundRobinPattern
from groupchat.tools.delegate import Delegate

Handoff: TypeAlias = OnCondition | OnContextCondition


class Place(NamedTuple):
    kind: str  # agent, hub, start, end or outside
    name: str
    owner: str = ""  # tells apart hubs of one name

    @property
    def is_nested(self) -> bool:
        """Tell whether this hub stands for branches or a nested chat. Its name then lists their agents."""
        return self.owner.startswith("nested in ")


START = Place("start", "start")
END = Place("end", "end")
ANYONE = Place("hub", "anyone (decided by code)")


class Way(FrozenStruct, frozen=True):
    kind: str  # context, model, tool, guardrail, after or plain
    title: str = ""
    condition: str = ""
    rule: Handoff | None = None


class RoutingGraph:
    """The ways that a chat can go.

    A choice among many agents is a hub node, so that n agents who can all follow each other need only 2n edges.
    """

    def __init__(self, pattern: Pattern) -> None:
        if not isinstance(pattern, Pattern):
            raise DefinitionError(f"This needs a pattern, such as DefaultPattern(...), not {type(pattern).__name__}.")
        self.pattern = pattern
        self.group = unchecked_group(pattern)
        self.graph: nx.MultiDiGraph[Place] = nx.MultiDiGraph()
        self.graph.add_nodes_from([START, *map(agent_place, self.group.members)])
        self.unreadable: list[tuple[str, str]] = []  # an agent, and its code whose routes cannot be read
        self.inner: list[tuple[str, Pattern]] = []
        self.nested_agents: list[Any] = []
        self.functions: list[ComputedTarget] = []
        self._routes: dict[int, list[Any]] = {}
        self._add_start()
        for position, member in enumerate(self.group.members.values()):
            if not isinstance(pattern, ConsensusPattern):
                self._add_rules(member)
                self._add_default(member, position)

    def _link(self, source: Place, target: Place, way: Way) -> None:
        self.graph.add_edge(source, target, way=way)

    def _add_start(self) -> None:
        pattern = self.pattern
        if isinstance(pattern, ConsensusPattern):
            self._fan_out(START, Place("hub", "panel"), self.group.members, Way("plain"), can_end=False)
            for name in self.group.members:
                self._link(agent_place(name), END, Way("plain"))
        elif type(pattern).first_speaker is Pattern.first_speaker:
            self._link(START, agent_place(pattern.initial_agent.name), Way("plain"))
        else:
            self._add(START, UNKNOWN, Way("plain"), f"{type(pattern).__name__}.first_speaker")

    def _add_rules(self, member: MemberPlan) -> None:
        here = agent_place(member.name)
        agent = member.agent
        kinds: list[tuple[str, str, Iterable[Handoff]]] = [
            ("context", "context", member.context_conditions),
            ("model", "model", member.handoffs.values()),
            ("after", "after work", member.after_works),
        ]
        for kind, title, rules in kinds:
            for rule in rules:
                way = Way(kind, "semantic" if rule in member.local else title, describe_rule(rule), rule)
                self._add(here, rule.target, way)
        self.nested_agents += [tool.func.agent for tool in agent.tools if isinstance(tool.func, Delegate)]
        if not self.group.flow.follows_handoffs:
            return
        for guardrail in (*agent.input_guardrails, *agent.output_guardrails):
            self._add(here, guardrail.target, Way("guardrail", "guardrail", guardrail.name))
        for tool in agent.tools:
            if tool.targets is None and not isinstance(tool.func, Delegate) and id(tool.func) not in self._routes:
                self._routes[id(tool.func)] = routes_of(tool.func)
            found = self._routes.get(id(tool.func), []) if tool.targets is None else tool.targets
            for target in {repr(one): one for one in found if one is not None}.values():
                self._add(here, target, Way("tool", "tool", tool.name), f"the tool {tool.name!r}")

    def _add_default(self, member: MemberPlan, position: int) -> None:
        if any(rule.condition is None and rule.available is None for rule in member.after_works):
            return
        pattern = self.pattern
        here = agent_place(member.name)
        way = Way("after", "after work")
        decides = type(pattern).next_speaker
        agents = self.group.agents
        if member.agent is self.group.user:
            after_user = type(pattern).next_speaker_after_user
            if after_user is Pattern.next_speaker_after_user and member.agent is not pattern.initial_agent:
                return  # back to the last agent, who has been reached already
            if not is_builtin(after_user):
                decides = after_user
        if decides is Pattern.next_speaker:
            self._add(here, pattern.group_after_work, way)
        elif decides is RoundRobinPattern.next_speaker:
            first = pattern.initial_agent
            following = agents[: position + 2] if member.agent is first else agents[position + 1 : position + 3]
            next_one = next((one for one in following if one is not first), first)
            self._link(here, agent_place(next_one.name), Way("after", "in turn"))
        elif decides is RandomPattern.next_speaker:
            self._fan_out(here, Place("hub", "at random"), self.group.members, way, can_end=False)
        elif decides is DialoguePattern.next_speaker:
            for other in agents:
                self._link(here, END if other is member.agent else agent_place(other.name), Way("plain"))
        else:
            self._add(here, UNKNOWN, way, f"{type(pattern).__name__}.{decides.__name__}")

    def _add(self, source: Place, target: Any, way: Way, code: str = "", depth: int = 0) -> None:
        if target is UNKNOWN or depth > 8:
            self.unreadable.append((source.name, code))
            self._fan_out(source, ANYONE, self.group.members, way, can_end=True)
        elif isinstance(target, NestedChatTarget | GroupChatTarget | ParallelTarget):
            self._add_nested(source, target, way)
        elif isinstance(target, ComputedTarget) or (target and not is_builtin(target.resolve)):
            for found in self._find_destinations(target):
                self._add(source, found, way, f"the target {target.display_name()!r}", depth + 1)
        elif isinstance(target, targets.ChoiceTarget):
            by_person = isinstance(target, targets.AskUserTarget)
            hub = Place("hub", "a person picks" if by_person else "the manager picks", repr(target.among))
            self._fan_out(source, hub, target.among or self.group.members, way, can_end=by_person)
        else:
            for place in self._places(source, target):
                self._link(source, place, way)

    def _find_destinations(self, target: targets.TransitionTarget) -> list[Any]:
        if not isinstance(target, ComputedTarget):
            return routes_of(target.resolve, returns_target=True)
        self.functions.append(target)
        if target.targets is not None:
            return [*target.targets, *[None] * isinstance(target, SelectorTarget)]
        return routes_of(target.fn, returns_target=True)

    def _places(self, source: Place, target: targets.TransitionTarget | None) -> list[Place]:
        if isinstance(target, targets.RevertToUserTarget) and self.group.user:
            return [agent_place(self.group.user.name)]
        if isinstance(target, targets.RevertToUserTarget) and not target.or_terminate:
            return [Place("outside", "the user", "user_agent")]
        if isinstance(target, targets.StayTarget):
            return [source]
        return [self._place_named(name) for name in (target.named_agents() if target else ())] or [END]

    def _place_named(self, name: str) -> Place:
        return agent_place(name) if name in self.group.members else Place("outside", name)

    def _add_nested(self, source: Place, target: NestedChatTarget | GroupChatTarget | ParallelTarget, way: Way) -> None:
        if isinstance(target, GroupChatTarget):
            inner = target.group_chat_config.pattern
            members = inner.speakers
            label = "panel" if isinstance(inner, ConsensusPattern) else "group"
            self.inner.append((source.name, inner))
        elif isinstance(target, ParallelTarget):
            patterns = [branch for branch in target.branches if isinstance(branch, Pattern)]
            members = [agent for one in target.branches for agent in (one.speakers if one in patterns else [one])]
            label = "at once"
            self.inner += [(source.name, pattern) for pattern in patterns]
        else:
            members = [chat.recipient for chat in target.chats]
            label = "nested chat"
        self.nested_agents += members
        hub = Place("hub", f"{label}: {', '.join(agent.name for agent in members)}", f"nested in {source.name}")
        if hub not in self.graph:
            self._link(hub, source, Way("plain", "summary"))
        self._link(source, hub, way)

    def _fan_out(self, source: Place, hub: Place, names: Iterable[str], way: Way, can_end: bool) -> None:
        if hub not in self.graph:
            for place in [*map(self._place_named, names), *[END] * can_end]:
                self._link(hub, place, Way("unknown" if hub == ANYONE else "plain"))
        self._link(source, hub, way)


def agent_place(name: str) -> Place:
    return Place("agent", name)


def describe_rule(rule: Handoff) -> str:
    text = describe(rule.condition)[0] if rule.condition else ""
    return f"{text} (if {describe(rule.available)[0]})".strip() if rule.available else text
