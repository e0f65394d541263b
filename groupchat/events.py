"""The events that a listener is sent.

`path` is empty in the main chat. In a nested chat, it lists the position of each child on the way there.
"""

from __future__ import annotations

from groupchat._util.structs import FrozenStruct
from groupchat.messages.message import Message, ToolCall, ToolResult
from groupchat.models.calls import ModelReply, ModelRequest
from groupchat.state.chat import Path
from groupchat.state.records import ContextChange, Decision, Question

__all__ = [
    "ChatEnded",
    "ChatStarted",
    "ContextChanged",
    "Event",
    "HistoryTrimmed",
    "InputRequested",
    "MessageAdded",
    "ModelCallFinished",
    "ModelCallStarted",
    "ModelRetried",
    "ReasoningDelta",
    "Routed",
    "TextDelta",
    "ToolFinished",
    "ToolStarted",
    "TurnStarted",
]


class Event(FrozenStruct, frozen=True):
    """The base of what a listener is told. Events are frozen.

    Attributes:
        chat_id: The chat's id.
        path: Empty in the main chat. In a nested one, the numbers of the chats that lead to it.
        agent: The name of the agent that it is about, if any.
    """

    chat_id: str
    path: Path
    agent: str | None


class ChatStarted(Event, frozen=True):
    """The main chat or a nested one has begun, or been resumed.

    Attributes:
        label: What a nested chat is called.
        resumed: Whether it goes on from an earlier run.
        silent: Whether it is kept off the console.
    """

    label: str
    resumed: bool
    silent: bool = False


class TurnStarted(Event, frozen=True):
    """An agent's turn begins. With no `agent`, this is a round of a panel.

    Attributes:
        round: Its number. A panel's count from 0.
    """

    round: int


class TextDelta(Event, frozen=True):
    """A piece of the reply that is being written. There are none where a hook or a guardrail needs all of it first.

    Attributes:
        text: The piece.
    """

    text: str


class ReasoningDelta(Event, frozen=True):
    """A piece of the model's reasoning, which is no part of the reply.

    Attributes:
        text: The piece.
    """

    text: str


class HistoryTrimmed(Event, frozen=True):
    """From now on, the agent's model is shown only the later part of the chat.

    Attributes:
        start: The index of the first message that it is shown.
        reason: Why.
    """

    start: int
    reason: str


class MessageAdded(Event, frozen=True):
    """A message has joined the log.

    Attributes:
        message: The message. Its `text` is what it says.
        index: Its place in the log.
        typed: Whether a person has just written it.
        silent: Whether it is kept off the console.
    """

    message: Message
    index: int
    typed: bool = False
    silent: bool = False


class ModelCallStarted(Event, frozen=True):
    """A model is about to be called.

    Attributes:
        request: What it is asked.
    """

    request: ModelRequest


class ModelRetried(Event, frozen=True):
    """The call starts again, so the text deltas that it has sent are void.

    Attributes:
        reason: What went wrong.
        wait_seconds: How long it waits first.
        model: The model's name.
    """

    reason: str
    wait_seconds: float
    model: str


class ModelCallFinished(Event, frozen=True):
    """A model has answered, or has failed for good.

    Attributes:
        reply: The model's own, before any hook or guardrail. None when the call failed.
        seconds: How long it took.
        error: Why it failed.
    """

    reply: ModelReply | None
    seconds: float
    error: str | None = None


class ToolStarted(Event, frozen=True):
    """A tool is about to run.

    Attributes:
        call: The tool's name and arguments.
    """

    call: ToolCall


class ToolFinished(Event, frozen=True):
    """A tool has run, or has failed.

    Attributes:
        call: The tool's name and arguments.
        result: What the model is told.
    """

    call: ToolCall
    result: ToolResult


class Routed(Event, frozen=True):
    """The next speaker has been chosen, or the end.

    Attributes:
        decision: Who, by which rule, and why.
    """

    decision: Decision


class ContextChanged(Event, frozen=True):
    """A variable has been set or removed.

    Attributes:
        change: Which one, with its values before and after.
    """

    change: ContextChange


class InputRequested(Event, frozen=True):
    """The chat needs a person.

    Attributes:
        question: What it needs of them.
    """

    question: Question


class ChatEnded(Event, frozen=True):
    """The main chat or a nested one has stopped.

    Attributes:
        stop_reason: As `ChatResult.stop_reason`. It is "error" when an exception is on its way.
        detail: The same in words.
    """

    stop_reason: str
    detail: str
