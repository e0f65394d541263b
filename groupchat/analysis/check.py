"""`check`: routing mistakes, found before any chat runs."""

from __future__ import annotations

from dataclasses import replace
from typing import Any

import networkx as nx

from groupchat._util.overrides import overridden
from groupchat._util.text import suggest
from groupchat.agents.agent import AgentBase
from groupchat.agents.hooks import says_terminate
from groupchat.analysis.conditions import ConditionChecker
from groupchat.analysis.cycles import CycleSearch, Hop
from groupchat.analysis.findings import CheckReport, Finding
from groupchat.analysis.logic.atoms import Formula
from groupchat.analysis.routing_graph import END, START, Place, RoutingGraph, Way, agent_place
from groupchat.analysis.variables import Variables
from groupchat.engine.plan import Plan
from groupchat.errors import DefinitionError
from groupchat.expressions.lookup import show_value
from groupchat.handoffs.targets import AgentNameTarget, StayTarget
from groupchat.patterns.pattern import Pattern


def check(pattern: Pattern) -> CheckReport:
    """Find a pattern's routing mistakes before it runs: agents out of reach, circles, and conditions that never hold.

    It calls no model, needs no key, and runs none of the pattern's tools, hooks or conditions.

    Args:
        pattern: The chat. A variable in its context may take any value of its type.

    Example:
        >>> from groupchat import ConversableAgent, DefaultPattern, check
        >>> desk, billing = ConversableAgent("desk"), ConversableAgent("billing")
        >>> [(one.kind, one.agent) for one in check(DefaultPattern(desk, [desk, billing])).findings]
        [('unreachable', 'billing')]
    """
    report = _check(pattern, None, set())
    if not any(finding.kind == "unknown_target" for finding in report.findings):
        try:
            Plan(pattern)
        except DefinitionError as error:
            report._add(Finding("definition", None, str(error)))
    return report


def _check(pattern: Pattern, outer: Variables | None, seen: set[int]) -> CheckReport:
    seen.add(id(pattern))
    routing = RoutingGraph(pattern)
    report = CheckReport()
    variables = Variables(routing, outer)
    conditions = ConditionChecker(variables, report)
    for member in routing.group.members.values():
        conditions.check(member)
    if pattern.stop_when:
        conditions.check_stop_when(pattern.stop_when)
    reached = _find_reachable(routing, conditions)
    _check_places(routing, reached, report)
    _check_circles(routing, reached, conditions, variables, report)
    # An inner group has a max_rounds of its own, which is a usual way to end it.
    if outer is None and not _can_end(routing, reached):
        advice = "Add a TerminateTarget, a user or a stop_when, or tell an agent when to say TERMINATE."
        report._add(Finding("no_ending", None, f"This chat can only end on max_rounds. {advice}"))
    for agent, code in dict.fromkeys(routing.unreadable):
        advice = "" if "." in code else " Declare them with targets=[...]."
        message = f"The routes of {code} cannot be read, so {agent!r} is taken to reach everyone.{advice}"
        report._add(Finding("unreadable", agent, message), certain=False)
    for owner, inner in routing.inner:
        if id(inner) not in seen:
            found = _check(inner, variables, seen)
            for into, items in ((report.findings, found.findings), (report.notes, found.notes)):
                into += [replace(one, message=f"In the group inside {owner!r}: {one.message}") for one in items]
    return report


def _find_reachable(routing: RoutingGraph, conditions: ConditionChecker) -> set[Place]:
    graph = routing.graph

    def is_open(source: Place, target: Place, key: Any) -> bool:
        way: Way = graph[source][target][key]["way"]
        if source.kind == "agent" and source.name in conditions.mute and way.kind not in ("context", "guardrail"):
            return False
        return (source.name, id(way.rule)) not in conditions.dead

    open_graph: Any = nx.subgraph_view(graph, filter_edge=is_open)
    return set(nx.descendants(open_graph, START))


def _check_places(routing: RoutingGraph, reached: set[Place], report: CheckReport) -> None:
    user = routing.group.user
    has_exit = False
    for place in routing.graph:
        if place.kind == "outside":
            has_exit = True
            source = next(iter(routing.graph.predecessors(place))).name
            hint = suggest(place.name, routing.group.members) or " Add that agent to the pattern's agents."
            hint = " Give the pattern a user_agent." if place.owner else hint
            message = f"{source!r} hands off to {place.name!r}, who is not in the chat.{hint}"
            report._add(Finding("unknown_target", source, message))
    # A user who only opens the chat, or an agent that only runs tools for others, need never speak.
    for name, member in routing.group.members.items():
        agent = member.agent
        if agent_place(name) not in reached and agent is not user and not (agent._runs and not agent.llm_config):
            advice = "Is one of the targets above meant for it?" if has_exit else "Add a handoff to it, or remove it."
            report._add(Finding("unreachable", name, f"Nothing can hand the chat to {name!r}. {advice}"))


def _check_circles(
    routing: RoutingGraph, reached: set[Place], conditions: ConditionChecker, variables: Variables, report: CheckReport
) -> None:
    hops = []
    for name, member in routing.group.members.items():
        earlier: tuple[Formula, ...] = ()
        for rule in member.context_conditions if agent_place(name) in reached else ():
            if (name, id(rule)) not in conditions.dead:
                formula = conditions.formulas[id(rule)]
                if isinstance(rule.target, AgentNameTarget | StayTarget):
                    hops.append(Hop(name, getattr(rule.target, "agent_name", name), formula, earlier))
                earlier += (formula,)
    search = CycleSearch(hops, conditions.solver)
    for circle in search.circles():
        values = circle.answer.values if circle.answer.possible else {}
        certain = bool(circle.answer.possible) and variables.writing_hooks.isdisjoint(circle.agents)
        example = " and ".join(f"{name} = {show_value(value)}" for name, value in values.items())
        when = f", when {example}" if values else ""
        path = " -> ".join([*circle.agents, circle.agents[0]])
        message = f"Context conditions {'can' if certain else 'may'} hand off in a circle: {path}{when}."
        report._add(Finding("routing_loop", circle.agents[0], message, values), certain)
    if not search.is_complete:
        message = "There are too many paths through the context conditions to rule out every circle of three or more."
        report._add(Finding("routing_loop", None, message), certain=False)


def _can_end(routing: RoutingGraph, reached: set[Place]) -> bool:
    if routing.pattern.stop_when or END in reached or any(place.kind == "outside" for place in reached):
        return True
    speakers = [agent for agent in routing.group.agents if agent_place(agent.name) in reached]
    return routing.pattern.termination_test is not says_terminate or any(map(_can_end_it, speakers))


def _can_end_it(agent: AgentBase) -> bool:
    updates = [getattr(hook, "content_updater", hook) for hook in agent.hook_lists["update_agent_state"]]
    told = [agent.system_message, agent.default_auto_reply, *(getattr(one, "template", one) for one in updates)]
    return bool(
        agent.human_input_mode == "ALWAYS"
        or agent.is_termination_msg is not says_terminate
        or agent.max_consecutive_auto_reply() is not None
        or any(callable(text) or "TERMINATE" in str(text) for text in told)
        or agent._reply_functions
        or overridden(agent, "a_generate_reply", "generate_reply")
    )
