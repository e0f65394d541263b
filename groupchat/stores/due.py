"""When a stored chat needs a run that nobody will ask for.

The problem. A chat may wait for days, among a million others, for a result, a timer or the end of an approval. No
process can keep them all in mind, and any process may die.

The invariant. A chat's row has one indexed time, its alarm, and the chat needs no run before it. Whoever posts to a
chat rings that alarm, and so does a run that leaves something to wait for. A server or worker reads only the chats
whose alarm has rung. If `look_at` finds nothing due, it sets the alarm to the next deadline, unless someone has rung it
again meanwhile. So an alarm may be early, which costs one look, and is never late.
"""

from __future__ import annotations

from copy import copy
from datetime import UTC, datetime
from typing import NamedTuple

from groupchat.state import waiting
from groupchat.state.chat import ChatState
from groupchat.state.commands import Hold, Say
from groupchat.stores import inbox
from groupchat.stores.base import UNFINISHED, ChatInfo, Store
from groupchat.stores.reader import read_state


class Look(NamedTuple):
    info: ChatInfo
    state: ChatState | None = None
    is_due: bool = False
    next_time: datetime | None = None  # if it is not due


def look_at(store: Store, chat_id: str) -> Look:
    """Find out whether a chat that has stopped needs a run. If it does not, set its alarm."""
    coordination = store._coordination
    alarm = coordination.read_alarm(chat_id)  # first, so that a ring during this look is kept
    info = store.info(chat_id)
    if info.status in UNFINISHED:
        return Look(info)
    state = read_state(store, chat_id) if info.steps and not info.hidden else None
    now = datetime.now(UTC)
    moment = next_run(state, inbox.read_posts(store, chat_id), now) if state else None
    if moment and moment <= now:
        return Look(info, state, is_due=True)
    coordination.set_alarm(chat_id, alarm, moment)
    return Look(info, state, next_time=moment)


def is_due(state: ChatState, posts: inbox.Posts) -> bool:
    now = datetime.now(UTC)
    moment = next_run(state, posts, now)
    return moment is not None and moment <= now


def next_run(state: ChatState, posts: inbox.Posts, now: datetime) -> datetime | None:
    """Return when a chat next has something to act on.

    What an earlier run has taken and left unread does not count, or a chat that fails on it would run for ever.
    """
    if questions := [question for question in state.pending if question.kind != "input"]:  # all else waits for these
        return min((question.expires for question in questions if question.expires), default=None)
    cursor = copy(state.conversation.cursor)
    cursor.inbox = []
    waiting.admit(cursor, inbox.unread(state, posts))
    # A takeover would end a nested chat whose question staff have yet to answer, so it waits for that answer.
    asks_staff = any(one not in cursor.pending and one.agent != cursor.user_name for one in state.pending)
    for command in cursor.inbox:
        is_note = isinstance(command, Say) and command.is_note
        if not (is_note or (asks_staff and isinstance(command, Hold))):
            return now
    return min(waiting.deadlines_in(cursor), default=None)
