"""What a step can ask the runtime for. The outcome is sent back into the step, and a failure is thrown into it."""

from __future__ import annotations

from collections.abc import Awaitable, Callable, Generator, Mapping, Sequence
from dataclasses import field
from typing import TYPE_CHECKING, Any, Protocol, TypeAlias, TypeVar

from groupchat._util.overrides import is_builtin
from groupchat._util.structs import struct
from groupchat.callbacks.active_chat import AnyAgent
from groupchat.handoffs.part import Callback
from groupchat.messages.message import ToolCall
from groupchat.models.calls import ModelRequest, TextSink
from groupchat.models.prompt import ToolOffer
from groupchat.state.calls import CallRecord
from groupchat.state.records import Question, StopReason
from groupchat.tools.tool import Tool

if TYPE_CHECKING:
    from groupchat.engine.frame import Frame


@struct
class RequestFingerprint:
    """What the program has put into a request, apart from our wording. A replay compares this."""

    instructions: str = ""
    tools: Sequence[ToolOffer] = ()
    history: object = None  # JSON data that says which messages are shown


class TextFilter(Protocol):
    """Stands between a model that is writing and the listeners."""

    def feed(self, text: str) -> str:
        """Take a piece, and give what may be shown now."""

    def finish(self) -> str:
        """Give what may be shown of the text that was held back."""


@struct
class CallModel:
    """Gives the `ModelReply` and the seconds that it took."""

    request: ModelRequest
    fingerprint: RequestFingerprint
    text_filter: Callable[[], TextFilter] | None = None  # without one, the reply is not streamed


@struct
class CallTool:
    """Gives a `ToolOutcome`. The tool may also have changed the context."""

    tool: Tool
    call: ToolCall
    arguments: dict[str, Any]
    key: str  # the same whenever this call is run, in any process
    record: CallRecord = field(default_factory=CallRecord)  # the driver marks it as started


@struct
class RunCode:
    """Gives what a function of the user's returns. It is not recorded, so it runs again in a replay."""

    function: Callable[..., Any]
    args: Sequence[Any]
    kwargs: Mapping[str, Any] = field(default_factory=dict)
    is_bound: bool = False  # whether the arguments already hold the `RunContext`, if it is wanted
    is_private: bool = False  # what it returns stays out of the chat, and so is not redacted


@struct
class Fetch:
    """Gives what `function(on_text)` brings from outside, as JSON data. A replay uses the record of it."""

    kind: str
    name: str
    purpose: str
    function: Callable[[TextSink | None], Awaitable[dict[str, Any]]]
    may_stream: bool = False


@struct
class Ask:
    """Gives None, once each question has its answer in the cursor."""

    questions: list[Question]
    through: AnyAgent | None = None
    timeouts: Mapping[str, float] = field(default_factory=dict)  # by id: how long an approval stays open


@struct
class RunChats:
    """Runs nested chats to their end, `limit` at a time. Gives, for each, None or the tolerated error that ended it."""

    frames: Sequence[Frame]
    limit: int | None = None
    tolerate: tuple[type[Exception], ...] = ()
    timeout: float | None = None  # a chat that takes longer ends with a tolerated `TimeoutError`


@struct
class RunSteps:
    """Runs steps at once, each on its own frame, and commits each as it finishes."""

    steps: Sequence[tuple[Frame, Step[None]]]
    is_exclusive: bool = False  # they wait for the exclusive steps of the chat's other branches, and those for them


class Halt(BaseException):
    """Stops a run between steps, with a state that resumes. Not an `Exception`, so that user code lets it pass."""

    def __init__(self, reason: StopReason, detail: str) -> None:
        self.reason: StopReason = reason
        self.detail = detail


class OutOfTime(BaseException):
    """From a playback: this is where the recorded chat at `path` met its timeout."""

    def __init__(self, path: tuple[int, ...]) -> None:
        self.path = path


Effect: TypeAlias = CallModel | CallTool | RunCode | Fetch | Ask | RunChats | RunSteps
T = TypeVar("T")
Step: TypeAlias = Generator[Effect, Any, T]


def run(function: Callable[..., Any], /, *args: Any, **kwargs: Any) -> Step[Any]:
    """Call a function: on the spot if it is one of our own, which never block, and else as an effect."""
    if is_builtin(function):
        return function(*args, **kwargs)
    return (yield RunCode(function, args, kwargs))


def method(part: object, name: str) -> Callable[..., Any]:
    found: Callable[..., Any] = part.function if isinstance(part, Callback) else getattr(part, name)
    return found
