"""Listeners: the functions through which the driver reports a chat's events."""

from __future__ import annotations

import inspect
from collections.abc import Awaitable, Callable, Sequence
from contextlib import AbstractContextManager, ExitStack, nullcontext
from typing import Protocol, TypeAlias

from groupchat.events import Event
from groupchat.runtime import threads
from groupchat.state.chat import Path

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


class CallWrapper(Protocol):
    """A listener that also surrounds model calls and tool calls, as tracing does to make its span the current one."""

    def _wrap_call(self, chat_id: str, path: Path, call_id: str | None) -> AbstractContextManager[object]: ...


def wrap_call(chat_id: str, path: Path, call_id: str | None = None) -> AbstractContextManager[object]:
    """Enter what the listeners put around a tool call, or with no `call_id` around a model call."""
    if chat_id not in call_wrappers:
        return _UNWRAPPED
    stack = ExitStack()
    for wrapper in tuple(call_wrappers.get(chat_id, ())):
        stack.enter_context(wrapper._wrap_call(chat_id, path, call_id))
    return stack


_UNWRAPPED = nullcontext()
call_wrappers: dict[str, list[CallWrapper]] = {}  # by the id of a chat that is running
everywhere: list[EventFunction] = []  # told about every chat that starts in this process
