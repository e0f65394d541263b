"""The two ends of a conversation: its opening, and its summary."""

from __future__ import annotations

from groupchat import events
from groupchat.engine.effects import Step
from groupchat.engine.frame import Frame
from groupchat.engine.steps.send import ends_chat
from groupchat.state.last_message import last_said
from groupchat.state.phases import Done, Open, Summary


def open_chat(frame: Frame, phase: Open) -> Step[None]:
    last = frame.log[-1] if frame.log else None
    if not phase.is_announced:
        for index, message in enumerate(frame.log):
            frame.emit(events.MessageAdded, message, index, False, frame.silent, agent=message.name)
        if last and last.name in frame.group.members:
            frame.cursor.last_speaker = last.name
        phase.is_announced = True
    elif last and (yield from ends_chat(frame, last)):
        frame.end("termination", "the termination test accepted the opening message")
    else:
        yield from frame.group.flow.open(frame, phase.first)


def sum_up(frame: Frame, phase: Summary) -> Step[None]:
    if frame.group.has_memory:
        from groupchat.engine.steps.memory import remember

        if (yield from remember(frame)):
            return
    if frame.parent and frame.is_preempted:  # no model is asked for a summary, since the agents are to be silent
        frame.cursor.summary = last_said(frame.log[frame.conversation.opening :], skip_empty=True)
    else:
        frame.cursor.summary = yield from frame.group.flow.summary(frame)
    frame.go(Done(phase.resume))
