"""AG2's events, under its names and with its fields."""

from __future__ import annotations

from collections.abc import Callable
from typing import TYPE_CHECKING, Any

from pydantic import BaseModel, ConfigDict, Field, field_serializer

from groupchat._util.text import printable
from groupchat.api.ag2.base_event import BaseEvent, Printer, wrap_event
from groupchat.messages.message import text_of


class _Part(BaseModel):
    model_config = ConfigDict(defer_build=True)


class FunctionCall(_Part):
    name: str | None = None
    arguments: str | None = None


class ToolCall(_Part):
    id: str | None = None
    function: FunctionCall
    type: str = "function"


class ToolResponse(_Part):
    tool_call_id: str | None = None
    role: str = "tool"
    content: str


class _Spoken(BaseEvent):
    content: Any = None
    sender: str
    recipient: str

    def lines(self) -> list[str]:
        return [text_of(self.content) if isinstance(self.content, list) else str(self.content or "")]

    def print(self, f: Printer | None = None) -> None:
        body = "\n".join(line for line in self.lines() if line)
        (f or print)(printable(f"{self.sender} (to {self.recipient}):\n{body}\n"), flush=True)


@wrap_event
class TextEvent(_Spoken):
    """A message of text.

    Attributes:
        content: What it says.
        sender: The speaker's name.
        recipient: The name of whom it is for.
    """


@wrap_event
class ToolCallEvent(_Spoken):
    """A model asked for tools or a handoff. It also has the attributes of a `TextEvent`.

    Attributes:
        role: Always "assistant".
        refusal: Always None.
        function_call: Always None.
        tool_calls: Each has an `id`, and a `function` with its `name` and `arguments`.
    """

    role: str = "assistant"
    refusal: str | None = None
    function_call: FunctionCall | None = None
    tool_calls: list[ToolCall]

    def lines(self) -> list[str]:
        return [*super().lines(), *(f"calls {c.function.name}({c.function.arguments})" for c in self.tool_calls)]


@wrap_event
class ToolResponseEvent(_Spoken):
    """The results of one message's tool calls. It also has the attributes of a `TextEvent`.

    Attributes:
        role: Always "tool".
        tool_responses: Each has a `tool_call_id` and its `content`.
    """

    role: str = "tool"
    tool_responses: list[ToolResponse]

    def lines(self) -> list[str]:
        return [f"result: {response.content}" for response in self.tool_responses]


@wrap_event
class StreamEvent(BaseEvent):
    """A piece of a reply that is still being written.

    Attributes:
        content: The piece.
        sender: The speaker's name.
    """

    if TYPE_CHECKING:
        content: Any  # a checker also takes this for the wrapper's `content`
    else:
        content: str
    sender: str | None = None


@wrap_event
class GroupChatRunChatEvent(BaseEvent):
    """An agent's turn begins.

    Attributes:
        speaker: The agent's name.
        verbose: Always True.
    """

    speaker: str
    verbose: bool = True


@wrap_event
class ExecuteFunctionEvent(BaseEvent):
    """A tool is about to run.

    Attributes:
        func_name: The tool's name.
        call_id: The call's id.
        arguments: The call's arguments.
        recipient: The name of the agent that it runs for.
    """

    func_name: str
    call_id: str | None = None
    arguments: dict[str, Any]
    recipient: str


@wrap_event
class ExecutedFunctionEvent(BaseEvent):
    """A tool has run.

    Attributes:
        func_name: The tool's name.
        call_id: The call's id.
        arguments: The call's arguments.
        content: Its result as text.
        recipient: The name of the agent that it ran for.
        is_exec_success: False if it failed.
    """

    func_name: str
    call_id: str | None = None
    arguments: dict[str, Any] | None
    content: Any
    recipient: str
    is_exec_success: bool = True


@wrap_event
class InputRequestEvent(BaseEvent):
    """The chat waits for a person.

    Attributes:
        prompt: What they are asked.
        password: Whether the answer should be hidden as it is typed.
        respond: Call it with the answer, from any thread. Its result may be awaited.
        type: Always "input_request".
    """

    prompt: str
    password: bool = False
    respond: Callable[[str], Any] | None = Field(default=None, exclude=True)
    type: str = "input_request"


@wrap_event
class TerminationEvent(BaseEvent):
    """The chat has ended.

    Attributes:
        termination_reason: Why, in words.
        sender: The name of who ended it.
        recipient: The name of whom that was addressed to, if anyone.
    """

    termination_reason: str
    sender: str
    recipient: str | None = None

    def print(self, f: Printer | None = None) -> None:
        (f or print)(printable(f"The chat ended: {self.termination_reason}"), flush=True)


@wrap_event
class RunCompletionEvent(BaseEvent):
    """The last event of a run that did not fail.

    Attributes:
        summary: The chat's summary.
        history: Its messages.
        cost: As `ChatResult.cost`.
        last_speaker: The last speaker's name.
        context_variables: Its context.
    """

    summary: str
    history: list[dict[str, Any]]
    cost: dict[str, Any]
    last_speaker: str | None
    context_variables: Any = None

    @field_serializer("context_variables")
    def _plain_context(self, context: Any) -> Any:
        return context.model_dump() if hasattr(context, "model_dump") else context


@wrap_event
class ErrorEvent(BaseEvent):
    """The last event of a run that failed.

    Attributes:
        error: The exception, which reading on raises.
    """

    error: Any

    @field_serializer("error", when_used="json")
    def _as_text(self, error: Any) -> str:
        return str(error)


@wrap_event
class PrintEvent(BaseEvent):
    """What a tool or hook passed to `IOStream.get_default().print`.

    Attributes:
        objects: Each as text.
        sep: What stands between them.
        end: What follows them.
    """

    objects: list[str]
    sep: str = " "
    end: str = "\n"

    def print(self, f: Printer | None = None) -> None:
        (f or print)(*map(printable, self.objects), sep=self.sep, end=self.end, flush=True)
