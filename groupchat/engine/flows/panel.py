"""A panel's rounds. Each member answers in a child conversation of its own, and the children run in parallel."""

from __future__ import annotations

from collections import Counter
from dataclasses import replace
from typing import cast

from groupchat import events
from groupchat._util.structs import Struct
from groupchat._util.text import encodable, shortened
from groupchat.agents.agent import AgentBase
from groupchat.engine.concurrency import children
from groupchat.engine.effects import RunCode, Step
from groupchat.engine.frame import Frame
from groupchat.engine.group_plan import GroupPlan
from groupchat.engine.history.shared_view import shared_log
from groupchat.engine.history.summaries import Summarizer
from groupchat.engine.interfaces import Flow, Planner
from groupchat.errors import DefinitionError, ModelError
from groupchat.messages.message import Message
from groupchat.patterns.consensus import ConsensusPattern
from groupchat.patterns.dialogue import DialoguePattern
from groupchat.state.phases import Panel
from groupchat.state.records import PanelRound, Route
from groupchat.tools.results import as_text

_FIRST_LINE = "Put your answer alone on the first line, and any reasons below it."
_REVISE = "Give your answer again in full. Change it only where their reasons are better than yours."
_RECHECK = "Check your answer, and give it again."
_SYNTHESIS = "Write the position that this panel shares. Then state each point of dissent, and who holds it."


class _Task(Struct):
    """One thing that the panel was asked: its positions in the log, and each member's latest answer to it."""

    span: range
    views: dict[str, str]


class PanelFlow(Flow):
    follows_handoffs = False
    names_speakers = False

    def check(self, plan: Planner, group: GroupPlan) -> None:
        for agent in group.agents:
            plan.solo_group(agent)
        if cast(ConsensusPattern, group.pattern).aggregation == "consensus" and not group.config_for():
            raise DefinitionError("aggregation='consensus' needs a model. Give the pattern an llm_config.")

    def open(self, frame: Frame, first: Route | None) -> Step[None]:
        yield from ()
        frame.go(Panel())

    def after_follow_up(self, frame: Frame, had_ended: bool) -> None:
        frame.go(Panel())

    def summary(self, frame: Frame) -> Step[str]:
        how = _pattern(frame).aggregation
        last = _last_round(frame)
        if last is None:
            return ""
        if callable(how):
            return as_text((yield RunCode(how, (dict(last.views),))))
        if how == "vote":
            winner = Counter(map(_ballot, last.views.values())).most_common(1)[0][0]
            return next(_first_line(view) for view in last.views.values() if _ballot(view) == winner)
        if how == "last":
            return _format_views(last.views)
        return (yield from _write_synthesis(frame, last))

    def author_of_summary(self, child: Frame) -> str:
        return "panel"


def play_round(frame: Frame, phase: Panel) -> Step[None]:
    pattern = _pattern(frame)
    last = _last_round(frame)
    number = last.number + 1 if last else 0
    groups = [frame.run.plan.solo_group(agent) for agent in pattern.agents]
    if phase.first_child is None:
        phase.first_child = _start_members(frame, groups, last, number)
    frame.emit(events.TurnStarted, number)
    # Silent, since the console shows each view once the round is over.
    members = yield from children.join(
        frame, phase.first_child, groups, silent=True, limit=pattern.max_concurrency, tolerate=(ModelError,)
    )
    if frame.is_preempted and not all(ended.is_finished for ended in members):
        frame.stop("terminated", "a person stepped in")
        return
    fresh = {}
    failed = {}
    for agent, ended in zip(pattern.agents, members, strict=True):
        _note_withheld(frame, agent.name, ended.frame)
        if ended.is_finished:
            fresh[agent.name] = ended.summary
        else:
            failed[agent.name] = encodable(shortened(ended.why_not, 1000))
    if len(fresh) < pattern.quorum:
        name, reason = next(iter(failed.items()))
        problem = f"Only {len(fresh)} of {len(members)} members answered, and the quorum is {pattern.quorum}."
        raise ModelError(f"{problem} {name!r} failed: {reason}")
    _end_round(frame, number, {**(last.views if last else {}), **fresh}, failed)


def _start_members(frame: Frame, groups: list[GroupPlan], last: PanelRound | None, number: int) -> int:
    pattern = _pattern(frame)
    first = len(frame.conversation.children)
    tasks = _tasks(frame)
    neighbours = pattern._neighbours(frame.run.state.seed, number) if last else [[] for _ in groups]
    for agent, group, heard in zip(pattern.agents, groups, neighbours, strict=True):
        opening = _history_of(frame, agent, group, tasks)
        if note := _note(pattern, last, heard):
            opening.append(Message("user", note, group.opener))
        assert isinstance(group.pattern, DialoguePattern)
        children.start(frame, agent.name, opening, group.pattern.max_rounds)
    return first


def _history_of(frame: Frame, agent: AgentBase, group: GroupPlan, tasks: list[_Task]) -> list[Message]:
    """Build a member's opening messages: each task, followed by that member's answer to it.

    Messages that the member's guardrail withheld in an earlier task stay withheld.
    """
    screened = frame.log_of(agent)
    history = []
    for task in tasks:
        for index in task.span:
            message = frame.log[index] if task is tasks[-1] else screened[index]
            history.append(replace(message, name=group.opener) if message.name == frame.group.opener else message)
        if agent.name in task.views:
            history.append(Message("assistant", task.views[agent.name], agent.name))
    return history


def _note(pattern: ConsensusPattern, last: PanelRound | None, neighbours: list[str]) -> str:
    notes = []
    if last:
        heard = _format_views({name: last.views[name] for name in neighbours if name in last.views})
        notes += [f"What your neighbours answered:\n\n{heard}", _REVISE] if heard else [_RECHECK]
    if pattern.aggregation == "vote" or pattern.stop_at_agreement:
        notes.append(_FIRST_LINE)
    return "\n\n".join(notes)


def _note_withheld(frame: Frame, name: str, member: Frame) -> None:
    """Copy what a member's guardrails withheld in its child conversation to the panel's own cursor."""
    if stopped := [member.log[index].content for index in member.withheld_from(name)]:
        state = frame.cursor.of(name)
        found = {index for index, message in enumerate(frame.log) if message.content in stopped}
        state.withheld = sorted({*state.withheld, *found})


def _end_round(frame: Frame, number: int, views: dict[str, str], failed: dict[str, str]) -> None:
    pattern = _pattern(frame)
    views = {agent.name: views[agent.name] for agent in pattern.agents if agent.name in views}
    for name, view in views.items():
        if name not in failed:
            frame.append(Message("assistant", view, name))
            frame.cursor.last_speaker = name
    agreement = max(Counter(map(_ballot, views.values())).values()) / len(pattern.agents)
    frame.conversation.panel_rounds.append(PanelRound(number, len(frame.log), views, agreement, failed))
    frame.cursor.rounds += 1
    if pattern.stop_at_agreement and agreement >= pattern.stop_at_agreement:
        frame.end("pattern", f"{agreement:.0%} of the panel agree after round {number}")
    elif number >= pattern.rounds:
        frame.end("pattern", "the panel has had its rounds")
    else:
        frame.end_turn(Panel())


def _write_synthesis(frame: Frame, last: PanelRound) -> Step[str]:
    manager = frame.group.pattern.manager
    answering = [agent for agent in frame.group.agents if agent.name not in last.failed]
    config = frame.group.config_for(manager, *answering)
    assert config
    task = "\n\n".join(message.text for message in shared_log(frame) if message.role == "user")
    text = f"The task:\n{task}\n\nThe final views:\n{_format_views(last.views)}"
    return (yield from Summarizer(frame, manager.name, config).summarize(text, _SYNTHESIS))


def _tasks(frame: Frame) -> list[_Task]:
    tasks: list[_Task] = []
    start = 0
    for one in frame.conversation.panel_rounds:
        answers = len(one.views.keys() - one.failed.keys())
        if asked := range(start, one.at - answers):
            tasks.append(_Task(asked, one.views))
        else:
            tasks[-1].views = one.views
        start = one.at
    if start < len(frame.log):
        tasks.append(_Task(range(start, len(frame.log)), {}))
    return tasks


def _last_round(frame: Frame) -> PanelRound | None:
    """Return the latest round on the current task, or None if that task has had no round yet."""
    rounds = frame.conversation.panel_rounds
    return rounds[-1] if rounds and rounds[-1].at == len(frame.log) else None


def _pattern(frame: Frame) -> ConsensusPattern:
    return cast(ConsensusPattern, frame.group.pattern)


def _format_views(views: dict[str, str]) -> str:
    return "\n\n".join(f"[{name}]: {view}" for name, view in views.items())


def _first_line(view: str) -> str:
    return view.strip().partition("\n")[0].strip()


def _ballot(view: str) -> str:
    """Return an answer's first line in a normal form, so that votes which differ only in style count together."""
    return _first_line(view).casefold().rstrip(".!*_`\"' ").lstrip("*_`\"' ")
