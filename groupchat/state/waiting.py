"""What a chat waits for besides people: the results of deferred calls, and timers.

The problem. A result or a timer comes from another process at any moment. A result may come twice, or before the tool
that asked for it has returned. A follow-up may be overtaken by the reply that it was meant to ask for. None of that
may reach the agents, or stir a chat that has stopped.

The invariant. Every posted command passes `admit`, in the order in which it was posted, and only what the chat must
act on joins its inbox. The rest waits in the main chat's cursor, or is dropped:

    a result whose call is open        joins the inbox, and its key is settled
    a result whose key is settled      is dropped
    any other result                   waits in `early_results` until a tool defers that key
    a message that is due later        waits in `timers` until `release_due` finds that its time has come
    a message of the user              joins the inbox, and cancels the follow-ups before it

A call that times out gets a failure as its result, and stays open. If the real result still comes, the chat must hear
of it, since the outside world has acted.

These functions replace the cursor's lists and never edit them, so they can be tried on a shallow copy of a cursor.
"""

from __future__ import annotations

from collections.abc import Iterable
from dataclasses import replace
from datetime import datetime

from groupchat.messages.message import ToolResult
from groupchat.state.commands import Command, Deliver, Say
from groupchat.state.cursor import Cursor
from groupchat.state.records import DeferredCall

_TIMED_OUT = "No result has come in time. The work may still be done, so do not assume that it has failed."


def admit(cursor: Cursor, commands: Iterable[Command]) -> None:
    for command in commands:
        if isinstance(command, Deliver):
            _admit_result(cursor, command)
        elif isinstance(command, Say) and command.due:
            if not (command.message_id and _is_known(cursor, command.digest)):
                cursor.timers = [*cursor.timers, command]
        else:
            if cursor.is_from_user(command):
                cursor.cancel_follow_ups()
            cursor.inbox = [*cursor.inbox, command]


def defer(cursor: Cursor, call: DeferredCall) -> None:
    """Open a call for its result, and take that result if it has come already."""
    early = [one for one in cursor.early_results if one.digest == call.digest]
    cursor.early_results = [one for one in cursor.early_results if one.digest != call.digest]
    cursor.settled = [digest for digest in cursor.settled if digest != call.digest]
    cursor.deferred = [*(one for one in cursor.deferred if one.digest != call.digest), call]
    admit(cursor, early)


def release_due(cursor: Cursor, now: datetime) -> None:
    """Move the timers and the timeouts that are due into the inbox, earliest first."""
    due: list[tuple[datetime, Command]] = [(one.due, one) for one in cursor.timers if one.due and one.due <= now]
    cursor.timers = [one for one in cursor.timers if one.due and one.due > now]
    calls = []
    for call in cursor.deferred:
        if call.expires and call.expires <= now and not call.has_timed_out:
            due.append((call.expires, Deliver(call.digest, ToolResult("", _TIMED_OUT, failed=True), call=call)))
            call = replace(call, has_timed_out=True)
        calls.append(call)
    cursor.deferred = calls
    cursor.inbox = [*cursor.inbox, *(command for _, command in sorted(due, key=lambda pair: pair[0]))]


def deadlines_in(cursor: Cursor) -> list[datetime]:
    """Return the times at which `release_due` will have something to release."""
    timeouts = [call.expires for call in cursor.deferred if not call.has_timed_out]
    return [moment for moment in (*timeouts, *(timer.due for timer in cursor.timers)) if moment]


def _admit_result(cursor: Cursor, result: Deliver) -> None:
    digest = result.digest
    if call := next((one for one in cursor.deferred if one.digest == digest), None):
        cursor.deferred = [one for one in cursor.deferred if one is not call]
        cursor.settled = [*cursor.settled, digest]
        cursor.inbox = [*cursor.inbox, replace(result, call=call)]
    elif digest not in cursor.settled and all(one.digest != digest for one in cursor.early_results):
        cursor.early_results = [*cursor.early_results, result]


def _is_known(cursor: Cursor, timer_digest: str) -> bool:
    return timer_digest in cursor.settled or any(timer.digest == timer_digest for timer in cursor.timers)
