"""Listeners: the functions through which the driver reports a chat's events."""

from __future__ import annotations

import inspect
from collections.abc import Awaitable, Callable, Sequence
from typing import TypeAlias

from groupchat.events import Event
from groupchat.runtime import threads

EventFunction: TypeAlias = Callable[[Event], object]
"""A function, sync or async, that gets each event of a chat."""
# Takes events in order. With the flag set, the chat is about to do something, and waits for the listener first.
Listener: TypeAlias = Callable[[Sequence[Event], bool], Awaitable[None]]


def make_listener(function: EventFunction) -> Listener:
    """Return a listener that calls `function` on the chat's event loop."""

    async def tell(events: Sequence[Event], before_effect: bool) -> None:
        for event in events:
            if inspect.isawaitable(told := function(event)):
                await told

    return tell


def make_user_listener(function: EventFunction) -> Listener:
    """Return a listener for a user's function. In a sync chat, it runs on the caller's thread, as tools do."""
    if threads.calling_thread.get() is None:
        return make_listener(function)
    return make_listener(lambda event: threads.call(function, (event,)))


everywhere: list[EventFunction] = []  # told about every chat that starts in this process
