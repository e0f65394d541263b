"""Asking a member's speakers for its reply."""

from __future__ import annotations

from collections.abc import Iterable
from itertools import dropwhile

from groupchat.engine.effects import Step
from groupchat.engine.frame import Frame
from groupchat.engine.group_plan import MemberPlan
from groupchat.engine.replies.drafts import submit, validate_calls
from groupchat.engine.replies.functions import Override
from groupchat.engine.replies.source import Again, ReplyContext, ReplySource
from groupchat.engine.replies.standard import sources_of
from groupchat.messages.message import Message
from groupchat.state.phases import Draft, Follow, Reply
from groupchat.state.records import Route


def reply(frame: Frame, phase: Reply) -> Step[None]:
    """Take one step of the first speaker that has not passed yet, and act on what it returns."""
    turn = ReplyContext(frame, phase.progress)
    speaker = _next_speaker(turn.member, phase)
    match (yield from speaker.reply(turn)):
        case None:
            phase.passed.append(speaker.name)
            phase.writer = None
            phase.progress = {}
        case Draft() as draft:
            submit(frame, (yield from validate_calls(turn, draft)))
        case Again(progress):
            phase.writer = speaker.name
            phase.progress = progress
        case Route(kind="end") as ending:
            frame.end(ending.rule, ending.reason)
        case Route() as route:
            frame.go(Follow(route))


def inherited_reply(frame: Frame, given: list[Message] | None) -> Step[Message | None]:
    """Ask the speakers after a subclass's override, which is what its `super().generate_reply()` does in a chat."""
    _, *inherited = dropwhile(lambda speaker: not isinstance(speaker, Override), sources_of(frame.member))
    draft = yield from first_draft(frame, inherited, given, is_final=False)
    return draft.message if draft else None


def first_draft(
    frame: Frame, speakers: Iterable[ReplySource], given: list[Message] | None, *, is_final: bool
) -> Step[Draft | None]:
    """Ask these speakers in order, within one step, and return the first reply."""
    for speaker in speakers:
        outcome = yield from speaker.reply(ReplyContext(frame, {}, given, is_final))
        while isinstance(outcome, Again):
            outcome = yield from speaker.reply(ReplyContext(frame, outcome.progress, given, is_final))
        if outcome is not None:
            return outcome if isinstance(outcome, Draft) else None
    return None


def _next_speaker(member: MemberPlan, phase: Reply) -> ReplySource:
    waiting = [speaker for speaker in sources_of(member) if speaker.name not in phase.passed]
    if phase.writer is None:
        return waiting[0]
    return next((speaker for speaker in waiting if speaker.name == phase.writer), waiting[0])
