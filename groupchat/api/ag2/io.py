"""`IOStream`: how a tool or hook reaches the reader of a run's events, and how a program replaces the console."""

from __future__ import annotations

from collections.abc import Awaitable, Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from dataclasses import dataclass
from typing import Any

from groupchat import events
from groupchat.api.ag2.events import PrintEvent
from groupchat.api.ag2.translate import translate_event
from groupchat.runtime.console import terminal_everywhere, terminal_here


class IOStream:
    """The console, unless a run's events are being read or the program has set a stream of its own."""

    @staticmethod
    def get_default() -> IOStream:
        """Return the stream that the calling code is to use."""
        return current_stream.get() or IOStream.get_global_default()

    @staticmethod
    def get_global_default() -> IOStream:
        """Return the stream that is used outside any `set_default` block."""
        return next((one.stream for one in terminal_everywhere if isinstance(one, _AsTerminal)), IOStream())

    @staticmethod
    def set_global_default(stream: Any) -> None:
        """Have every later chat of this process use a stream in the console's place.

        Args:
            stream: As for `set_default`. None, or a plain `IOStream()`, restores the console.
        """
        terminal_everywhere[:] = [] if stream is None or type(stream) is IOStream else [_AsTerminal(stream)]

    @staticmethod
    @contextmanager
    def set_default(stream: Any) -> Iterator[None]:
        """Have the chats that start inside this `with` block use a stream in the console's place.

        Args:
            stream: It has `input(prompt)`, and `send(event)` or `print(text)`. None is the global default.
        """
        stream_token = current_stream.set(stream)
        terminal_token = terminal_here.set(None if stream is None else _AsTerminal(stream))
        try:
            yield
        finally:
            terminal_here.reset(terminal_token)
            current_stream.reset(stream_token)

    def send(self, message: Any) -> None:
        """Show an event. Under `run_group_chat`, it joins the chat's events.

        Args:
            message: An event whose class was made by `wrap_event`.
        """
        has_own_print = type(self).print is not IOStream.print
        message.print(self.print if has_own_print else None)

    def print(self, *objects: object, sep: str = " ", end: str = "\n", flush: bool = False) -> None:
        """Show text. Under `run_group_chat`, it becomes a `PrintEvent`.

        Args:
            *objects: What to show.
            sep: What stands between them.
            end: What follows them.
            flush: Has no effect: the console is always flushed.
        """
        event = PrintEvent(objects=list(map(str, objects)), sep=sep, end=end)
        if type(self).send is IOStream.send:
            event.print()
        else:
            self.send(event)

    def input(self, prompt: str = "", *, password: bool = False) -> str:
        """Ask a person, and wait for their answer. Under `run_group_chat`, this is an `InputRequestEvent`.

        Args:
            prompt: What they are asked.
            password: Hide the answer as it is typed.
        """
        from getpass import getpass

        return getpass(prompt) if password else input(prompt)


@dataclass(frozen=True)
class _AsTerminal:
    stream: Any

    def show(self, event: events.Event) -> None:
        if isinstance(event, events.MessageAdded) and event.silent:
            return
        old = translate_event(event)
        if old and hasattr(self.stream, "send"):
            self.stream.send(old)
        elif old:
            old.print(self.stream.print)

    def ask(self, prompt: str) -> str | Awaitable[str]:
        answer: str | Awaitable[str] = self.stream.input(prompt)
        return answer


current_stream: ContextVar[IOStream | None] = ContextVar("current_stream", default=None)
