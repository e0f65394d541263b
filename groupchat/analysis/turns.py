"""A conversation's records, gathered by turn."""

from __future__ import annotations

from bisect import bisect_right
from dataclasses import dataclass, field

from groupchat.api.usage import Usage
from groupchat.messages.message import Message
from groupchat.state.chat import Conversation
from groupchat.state.records import Approval, Check, ContextChange, ModelCall, Retry


@dataclass
class Turn:
    """One agent's turn, its tool calls included. A turn with no agent is a nested chat, a panel, or the end."""

    number: int
    at: int
    agent: str | None
    rule: str
    reason: str
    checks: list[Check] = field(default_factory=list)
    messages: list[Message] = field(default_factory=list)
    calls: list[ModelCall] = field(default_factory=list)
    changes: list[ContextChange] = field(default_factory=list)
    approvals: list[Approval] = field(default_factory=list)
    retries: list[Retry] = field(default_factory=list)
    children: list[Conversation] = field(default_factory=list)

    @property
    def seconds(self) -> float:
        results = [result for message in self.messages for result in message.results]
        return sum(call.seconds for call in self.calls) + sum(result.seconds for result in results)

    @property
    def usage(self) -> Usage:
        return Usage(self.calls)


def turns_of(conversation: Conversation) -> list[Turn]:
    """Group a conversation's messages and records by the turn in which they were made."""
    turns: list[Turn] = []
    if conversation.panel_rounds or (conversation.children and not conversation.decisions):
        turns.append(Turn(1, 0, None, "panel", "its members answer in parallel"))
    for decision in conversation.decisions:
        if turns:  # a decision holds what was tried during the turn before it
            _add_checks(turns[-1], decision.checks)
        if not turns or decision.rule not in ("tool_results", "routine"):
            turns.append(Turn(len(turns) + 1, decision.at, decision.chosen, decision.rule, decision.reason))
    if not turns:
        return turns
    _add_checks(turns[-1], conversation.cursor.checks)
    starts = [turn.at for turn in turns]

    def turn_at(at: int) -> Turn:
        return turns[max(bisect_right(starts, at) - 1, 0)]

    for at, message in enumerate(conversation.messages[conversation.opening :], conversation.opening):
        turn_at(at).messages.append(message)
    for call in conversation.model_calls:
        turn_at(call.at).calls.append(call)
    for change in conversation.context_changes:
        turn_at(change.at).changes.append(change)
    for approval in conversation.approvals:
        turn_at(approval.at).approvals.append(approval)
    for retry in conversation.retries:
        turn_at(retry.at).retries.append(retry)
    for child in conversation.children:
        turn_at(child.at).children.append(child)
    return turns


def _add_checks(turn: Turn, checks: list[Check]) -> None:
    recent = turn.checks[-2 * len(checks) :]
    turn.checks += [check for check in checks if check not in recent]
