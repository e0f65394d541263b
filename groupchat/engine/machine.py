"""The step for each phase. `state/phases.py` has the phases, and which may follow which."""

from __future__ import annotations

from collections.abc import Callable
from functools import cache
from pkgutil import resolve_name
from typing import Any, TypeAlias

from groupchat.engine.effects import Step
from groupchat.engine.frame import Frame
from groupchat.engine.steps import inbox, next_speaker, open_and_close, reply, send, tools, turn_start
from groupchat.state import phases

_StepFunction: TypeAlias = Callable[[Frame, Any], Step[None]]


def _imported_on_first_use(name: str) -> _StepFunction:
    find: Callable[[], _StepFunction] = cache(lambda: resolve_name(name))
    return lambda frame, phase: find()(frame, phase)


STEPS: dict[type[phases.Phase], _StepFunction] = {
    phases.Open: open_and_close.open_chat,
    phases.Update: turn_start.update,
    phases.Screen: _imported_on_first_use("groupchat.engine.steps.guardrails:screen"),
    phases.Conditions: turn_start.try_conditions,
    phases.Reply: reply.reply,
    phases.Edit: send.edit,
    phases.Review: _imported_on_first_use("groupchat.engine.steps.guardrails:review"),
    phases.Send: send.send,
    phases.Tools: tools.run_tools,
    phases.TurnEnd: next_speaker.try_stop_when,
    phases.Decide: next_speaker.decide,
    phases.Follow: next_speaker.follow,
    phases.Nested: next_speaker.run_nested,
    phases.Panel: _imported_on_first_use("groupchat.engine.flows.panel:play_round"),
    phases.ReadInbox: inbox.read_inbox,
    phases.Held: inbox.wait_while_held,
    phases.Summary: open_and_close.sum_up,
}


def next_step(frame: Frame) -> Step[None]:
    cursor = frame.cursor
    if cursor.inbox and inbox.is_due(frame):
        frame.go(inbox.make_read_phase(frame))
    elif frame.parent:
        inbox.drop_if_overtaken(frame)
    return STEPS[type(cursor.phase)](frame, cursor.phase)
