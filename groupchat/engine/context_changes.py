"""Copying what user code has done to the context into the state."""

from __future__ import annotations

import reprlib
from typing import TYPE_CHECKING, Any

from groupchat import events
from groupchat._util.text import encodable, shortened
from groupchat.context.copies import share, shared_values
from groupchat.context.merge import MISSING, is_same
from groupchat.context.variables import snapshot
from groupchat.engine.frame import Frame
from groupchat.state.records import ContextChange

if TYPE_CHECKING:
    from groupchat.agents.redactor import Redactor

_brief = reprlib.Repr()
_brief.maxstring = _brief.maxother = 120


def save_context(frame: Frame, agent: str | None, at: int) -> None:
    """Copy the live context into the state, and record each variable that has changed.

    The changes are attributed to `agent`, at the position `at` of the log.
    """
    share(frame.context)
    owner = frame
    while owner.conversation.context is None and owner.parent:
        owner = owner.parent
    saved = owner.conversation.context
    assert saved is not None
    values = shared_values(frame.context)
    if redactor := frame.run.redactor:
        new = {key: value for key, value in list(values.items()) if not is_same(saved.get(key, MISSING), value)}
        values.update(redactor.variables(new))
    live = dict(values)
    removed = [key for key in saved if key not in live]
    for key in [*live, *removed]:
        before = saved.get(key, MISSING)
        after = live.get(key, MISSING)
        if is_same(before, after):
            continue
        if after is MISSING:
            del saved[key]
        else:
            saved[key] = snapshot(after)
        change = ContextChange(at, agent, str(key), *(brief(one, redactor) for one in (before, after)))
        frame.conversation.context_changes.append(change)
        frame.emit(events.ContextChanged, change, agent=agent)
        frame.cursor.visited = []
        frame.touch()
        owner.touch()


def brief(value: Any, redactor: Redactor | None = None) -> str | None:
    """Return a short, redacted repr of a context value, or None if the variable is not set."""
    if value is MISSING:
        return None
    # Redact the value first, since a shortened secret would no longer match. Then redact the repr too, since an
    # object's repr may show a secret.
    text = redactor.text(_brief.repr(redactor.data.value(value))) if redactor else _brief.repr(value)
    return encodable(shortened(text))
