"""The step that asks an agent's reply sources for its reply."""

from __future__ import annotations

from collections.abc import Iterable
from itertools import dropwhile

from groupchat.engine.effects import Step
from groupchat.engine.frame import Frame
from groupchat.engine.replies.drafts import submit, validate_calls
from groupchat.engine.replies.functions import Override
from groupchat.engine.replies.source import Again, ReplyContext, ReplySource
from groupchat.engine.replies.standard import sources_of
from groupchat.messages.message import Message
from groupchat.state.phases import Draft, Follow, Reply
from groupchat.state.records import Route


def reply(frame: Frame, phase: Reply) -> Step[None]:
    """Take one step of the first source that has not passed yet, and act on what it returns."""
    turn = ReplyContext(frame, phase.progress)
    source = _next_source(turn, phase)
    match (yield from source.reply(turn)):
        case None:
            phase.passed.append(source.name)
            phase.writer = None
            phase.progress = {}
        case Draft() as draft:
            submit(frame, (yield from validate_calls(turn, draft)))
        case Again(progress):
            phase.writer = source.name
            phase.progress = progress
        case Route(kind="end") as ending:
            frame.end(ending.rule, ending.reason)
        case Route() as route:
            frame.go(Follow(route))


def inherited_reply(frame: Frame, given: list[Message] | None) -> Step[Message | None]:
    """Ask the sources after a subclass's override, which is what its `super().generate_reply()` does in a chat."""
    _, *inherited = dropwhile(lambda source: not isinstance(source, Override), sources_of(frame.member))
    draft = yield from first_draft(frame, inherited, given, is_final=False)
    return draft.message if draft else None


def first_draft(
    frame: Frame, sources: Iterable[ReplySource], given: list[Message] | None, *, is_final: bool
) -> Step[Draft | None]:
    """Ask these sources in order, within one step, and return the first reply."""
    for source in sources:
        outcome = yield from source.reply(ReplyContext(frame, {}, given, is_final))
        while isinstance(outcome, Again):
            outcome = yield from source.reply(ReplyContext(frame, outcome.progress, given, is_final))
        if outcome is not None:
            return outcome if isinstance(outcome, Draft) else None
    return None


def _next_source(turn: ReplyContext, phase: Reply) -> ReplySource:
    sources = sources_of(turn.member)
    if phase.writer and (writer := next((source for source in sources if source.name == phase.writer), None)):
        return writer
    for source in sources:
        if source.name not in phase.passed and not source.would_pass(turn):
            break
    return source
