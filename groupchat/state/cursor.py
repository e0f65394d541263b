"""The position of a conversation. Unlike the log, which only grows, it is overwritten and stays small."""

from __future__ import annotations

from datetime import datetime
from typing import Any

from msgspec import field

from groupchat._util.structs import Struct
from groupchat.messages.message import Message
from groupchat.state.commands import Command, Deliver, Hold, Say
from groupchat.state.outputs import Output
from groupchat.state.phases import NEXT, Open, Phase, StoredPhase
from groupchat.state.records import Answer, Check, DeferredCall, Question, StopReason


class Cut(Struct):
    """What a model is shown in place of the part of the log before the message `start`."""

    start: int
    summary: str = ""
    task: str = ""  # without a summary: what the user asked for in that part

    @property
    def note(self) -> str:
        if self.summary:
            return f"[Summary of the earlier conversation]\n{self.summary}"
        return f"{self.task}\n\n[Earlier messages are left out.]".lstrip()


class AgentState(Struct):
    """What one conversation keeps about one of its agents."""

    turns: int = 0
    auto_replies: int = 0  # since a person last spoke for it
    system_message: str | None = None  # if a hook has set one
    first_shown: int = 0  # where its history policy last began the view
    cut: Cut | None = None
    longest_result: int | None = None  # in tokens, once a tool result has not fitted the model
    screened: int = 0  # how much of the log its guardrails have passed
    withheld: list[int] = field(default_factory=list)  # the messages that its guardrails stopped
    memory: str = ""  # what its memory held at its first turn
    remembered: int | None = None  # how much of the log is in its memory; None until that has been read
    memory_key: str | None = None  # the hash of whose memory that is, where each user has their own
    output: Output | None = None  # its latest reply in a `response_format`
    has_slipped: bool = False  # its model has made up a value, or written a call that could not be read
    kept: dict[str, Any] = field(default_factory=dict)  # JSON data that its reply sources keep between turns


class Cursor(Struct):
    phase: StoredPhase = field(default_factory=Open)
    rounds: int = 1
    max_rounds: int = 20
    speaker: str | None = None  # who has the turn
    last_speaker: str | None = None
    last_agent: str | None = None  # the last speaker other than the user
    turn_start: int = 0  # how long the log was when the turn began
    checks: list[Check] = field(default_factory=list)  # what has been tried since the last decision
    visited: list[str] = field(default_factory=list)  # who has handed off by context since anything changed
    routed_message: int = -1  # the user's message that a semantic condition has already routed
    agents: dict[str, AgentState] = field(default_factory=dict)
    pending: list[Question] = field(default_factory=list)
    answers: dict[str, Answer] = field(default_factory=dict)
    deadlines: dict[str, datetime] = field(default_factory=dict)  # of the approvals of the latest reply
    inbox: list[Command] = field(default_factory=list)
    posts_taken: list[str] = field(default_factory=list)  # the keys of the posts last read from the inbox
    timers: list[Say] = field(default_factory=list)  # `state/waiting.py` explains this and the next three
    deferred: list[DeferredCall] = field(default_factory=list)
    early_results: list[Deliver] = field(default_factory=list)
    settled: list[str] = field(default_factory=list)
    user_name: str | None = None  # under which the user speaks in the main chat
    unfinished: Message | None = None  # what was streamed of a reply before its run stopped
    is_overruled: bool = False  # the user stopped the chat and then wrote, so all unfinished work is dropped
    inherited_calls: int = 0  # in a fork, how many of the model calls the original chat made and paid for
    holder: str | None = None  # who has taken the conversation over
    defaults: list[str] = field(default_factory=list)  # the variables that the program has had a default for
    is_branch: bool = False  # its context is a copy of its parent's, into which it is merged at the end
    context_class: str | None = None  # the name of the model or dataclass that the main chat's context is
    context_version: int = 0  # how many of the pattern's `upgrade_context` functions have already been applied
    updates: dict[str, Any] = field(default_factory=dict)  # encoded variables that its next run is to set
    redactions: list[str] = field(default_factory=list)  # the names of the guardrails of its latest run's pattern
    output: Output | None = None
    stop_reason: StopReason | None = None
    stop_detail: str = ""
    summary: str = ""

    def go(self, phase: Phase) -> None:
        assert type(phase) in NEXT[type(self.phase)], f"{self.phase.name} cannot lead to {phase.name}"
        self.phase = phase

    @property
    def next_holder(self) -> str | None:
        """Return who will hold the conversation once the commands in the inbox have been carried out."""
        return next((one.holder for one in reversed(self.inbox) if isinstance(one, Hold)), self.holder)

    def is_from_user(self, command: Command) -> bool:
        """Tell whether a command is something that the user has just written. A timer is not, whoever it speaks for."""
        if not isinstance(command, Say) or command.due or command.staff_only:
            return False
        return command.speaker in (None, self.user_name)

    def cancel_follow_ups(self) -> None:
        """Drop the timers that wait for a reply. One with an id is remembered, in case it is posted again."""
        follow_ups = [one for one in (*self.timers, *self.inbox) if isinstance(one, Say) and one.unless_reply]
        self.settled = [*self.settled, *(one.digest for one in follow_ups if one.message_id)]
        self.timers = [one for one in self.timers if not one.unless_reply]
        self.inbox = [one for one in self.inbox if not (isinstance(one, Say) and one.unless_reply)]

    def of(self, agent_name: str) -> AgentState:
        if agent_name not in self.agents:
            self.agents[agent_name] = AgentState()
        return self.agents[agent_name]
