"""A chat as it is shown on the console: in colour on a terminal, and plain when piped."""

from __future__ import annotations

import os
import sys
import zlib
from collections.abc import Awaitable, Callable
from contextvars import ContextVar
from typing import Protocol

from groupchat import events
from groupchat._util.text import printable, shortened
from groupchat.messages.message import Message, is_late
from groupchat.state.chat import Path
from groupchat.state.records import Decision

_DIM = "2"
_SPEAKER_COLOURS = ("1;36", "1;32", "1;35", "1;34", "1;33")
_EXPLAINED = ("context_condition", "semantic_condition", "handoff", "tool_target", "manager", "guardrail")
_LONGEST_DETAIL = 500


def writable(text: str) -> str:
    """Return the text without control characters, and with only characters that standard output can encode."""
    encoding = getattr(sys.stdout, "encoding", None) or "utf-8"
    return printable(text).encode(encoding, "replace").decode(encoding)


class Terminal(Protocol):
    """An object that a program has set to show events and ask questions in place of the console."""

    def show(self, event: events.Event) -> None: ...

    def ask(self, prompt: str) -> str | Awaitable[str]: ...


terminal_here: ContextVar[Terminal | None] = ContextVar("terminal_here", default=None)
terminal_everywhere: list[Terminal] = []  # holds at most one, which is used where `terminal_here` is not set


def own_terminal() -> Terminal | None:
    return terminal_here.get() or next(iter(terminal_everywhere), None)


def terminal_view(shows_typed: bool) -> Callable[[events.Event], None]:
    own = own_terminal()
    return own.show if own else ConsoleView(shows_typed)


class ConsoleView:
    def __init__(self, shows_typed: bool) -> None:
        self._shows_typed = shows_typed
        self._has_colour = bool(sys.stdout and sys.stdout.isatty()) and not os.environ.get("NO_COLOR")
        self._streaming: Path | None = None  # the chat whose reply has the last, unfinished line
        self._streamed: dict[Path, str] = {}
        self._handoff_ids: set[str] = set()
        self._muted: set[Path] = set()

    def __call__(self, event: events.Event) -> None:
        if isinstance(event, events.ChatStarted) and event.silent:
            self._muted.add(event.path)
        if event.path in self._muted:
            return
        match event:
            case events.TextDelta() if self._streaming in (None, event.path):
                self._delta(event)
            case events.MessageAdded() if not event.silent and (self._shows_typed or not event.typed):
                self._message(event.path, event.message)
            case events.ModelRetried():
                self._streamed.pop(event.path, None)
                self._note(event.path, f"[{event.reason}; trying {event.model} in {event.wait_seconds:.1f} s]")
            case events.Routed(decision=Decision(chosen=str(chosen)) as made) if made.rule in _EXPLAINED:
                self._note(event.path, f"-> {chosen} ({made.reason})")
            case events.InputRequested():
                self._end_line()
            case events.ChatEnded() if not event.path and event.stop_reason != "error":
                self._note((), f"[{event.stop_reason}: {event.detail}]")
            case events.ChatEnded():
                self._end_line()

    def _delta(self, event: events.TextDelta) -> None:
        if self._streaming is None:
            self._streaming = event.path
            self._streamed[event.path] = ""
            print(self._heading(event.path, event.agent), end="")
        self._streamed[event.path] += event.text
        print(_indent(event.path, event.text), end="", flush=True)

    def _message(self, path: Path, message: Message) -> None:
        was_streamed = self._streamed.pop(path, None) == message.text
        self._end_line()
        if message.transit or message.audience is not None:
            return
        if message.text and not message.results and not was_streamed:
            print(self._heading(path, message.name or message.role) + _indent(path, message.text), flush=True)
        for call in message.tool_calls:
            if call.handoff:
                self._handoff_ids.add(call.id)
            elif is_late(call.id):
                self._note(path, f"{message.name} has its answer from {call.name}({call.arguments})")
            else:
                self._note(path, f"{message.name} calls {call.name}({call.arguments})")
        for result in message.results:
            if result.call_id not in self._handoff_ids:
                self._note(path, f"= {result.content}")

    def _note(self, path: Path, text: str) -> None:
        self._end_line()
        print(_margin(path), self._style(_indent(path, shortened(text, _LONGEST_DETAIL)), _DIM), sep="  ", flush=True)

    def _heading(self, path: Path, name: str | None) -> str:
        shown = writable(name or "").replace("\n", " ")
        colour = _SPEAKER_COLOURS[zlib.crc32(shown.encode()) % len(_SPEAKER_COLOURS)]
        return f"{_margin(path)}{self._style(f'{shown}:', colour)} "

    def _style(self, text: str, style: str) -> str:
        return f"\x1b[{style}m{text}\x1b[0m" if self._has_colour else text

    def _end_line(self) -> None:
        if self._streaming is not None:
            self._streaming = None
            print()


def _margin(path: Path) -> str:
    return "  | " * len(path)


def _indent(path: Path, text: str) -> str:
    """Indent the later lines of a text, so that none of them can pass for another speaker's message."""
    return writable(text).replace("\n", f"\n{_margin(path)}    ")
