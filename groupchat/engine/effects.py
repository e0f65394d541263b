"""What a step can ask the runtime for. The outcome is sent back into the step, and a failure is thrown into it."""

from __future__ import annotations

from collections.abc import Awaitable, Callable, Generator, Mapping, Sequence
from typing import TYPE_CHECKING, Any, Protocol, TypeAlias, TypeVar

from msgspec import field

from groupchat._util.overrides import is_builtin
from groupchat._util.structs import Struct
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


class RequestFingerprint(Struct):
    """The parts of a request that come from the user's program. A replay compares these, and not our own wording."""

    instructions: str = ""
    tools: Sequence[ToolOffer] = ()
    history: object = None  # JSON data that says which messages are shown


class TextFilter(Protocol):
    """Decides how much of a streamed reply the listeners may see so far."""

    def feed(self, text: str) -> str:
        """Take the next piece of the reply, and return the text that may be shown now."""

    def finish(self) -> str:
        """Return the text that was held back and may be shown, now that the reply is complete."""


class CallModel(Struct):
    """Calls a model. The outcome is the `ModelReply` and the seconds that it took."""

    request: ModelRequest
    fingerprint: RequestFingerprint
    text_filter: Callable[[], TextFilter] | None = None  # without one, the reply is not streamed


class CallTool(Struct):
    """Calls a tool, which may change the context. The outcome is a `ToolOutcome`."""

    tool: Tool
    call: ToolCall
    arguments: dict[str, Any]
    key: str  # the same whenever this call is run, in any process
    record: CallRecord = field(default_factory=CallRecord)  # the driver marks it as started


class PreviewCall(Struct):
    """Calls a tool's `preview`. The outcome is a `ToolOutcome`, which is recorded, since a preview reads the world."""

    tool: Tool
    call: ToolCall
    arguments: dict[str, Any]


class RunCode(Struct):
    """Calls a user's function. The outcome is its return value, which is not recorded, so a replay calls it again."""

    function: Callable[..., Any]
    args: Sequence[Any]
    kwargs: Mapping[str, Any] = field(default_factory=dict)
    is_bound: bool = False  # whether the arguments already hold the `RunContext`, if it is wanted
    is_private: bool = False  # what it returns stays out of the chat, and so is not redacted


class Fetch(Struct):
    """Awaits `function(on_text)`, which does I/O. The outcome is its JSON result, which is recorded for replays."""

    kind: str
    name: str
    purpose: str
    function: Callable[[TextSink | None], Awaitable[dict[str, Any]]]
    may_stream: bool = False


class Ask(Struct):
    """Asks a person. The outcome is None, and the answers are in `cursor.answers`, by the id of each question."""

    questions: list[Question]
    through: AnyAgent | None = None
    timeouts: Mapping[str, float] = field(default_factory=dict)  # by id: how long an approval stays open


class RunChats(Struct):
    """Runs nested chats to their end, `limit` at a time.

    The outcome has an item for each chat: None, or the error that ended it, if its type is in `tolerate`.
    """

    frames: Sequence[Frame]
    limit: int | None = None
    tolerate: tuple[type[Exception], ...] = ()
    timeout: float | None = None  # a chat that takes longer ends with a tolerated `TimeoutError`


class RunSteps(Struct):
    """Runs steps at once, each on its own frame, and commits each as it finishes."""

    steps: Sequence[tuple[Frame, Step[None]]]
    is_exclusive: bool = False  # they never overlap with the exclusive steps of another branch of the chat


class Halt(BaseException):
    """Stops a run between steps, with a state that resumes. Not an `Exception`, so that user code lets it pass."""

    def __init__(self, reason: StopReason, detail: str) -> None:
        self.reason: StopReason = reason
        self.detail = detail


class OutOfTime(BaseException):
    """Raised in a replay, at the point where the recorded chat at `path` timed out."""

    def __init__(self, path: tuple[int, ...]) -> None:
        self.path = path


Effect: TypeAlias = CallModel | CallTool | PreviewCall | RunCode | Fetch | Ask | RunChats | RunSteps
T = TypeVar("T")
Step: TypeAlias = Generator[Effect, Any, T]


def run(function: Callable[..., Any], /, *args: Any, **kwargs: Any) -> Step[Any]:
    """Call a user's function as an effect. One that is marked `@builtin` never blocks, and is called directly."""
    if is_builtin(function):
        return function(*args, **kwargs)
    return (yield RunCode(function, args, kwargs))


def method(part: object, name: str) -> Callable[..., Any]:
    """Return the named method of a condition or a target, or the user's function if `part` only wraps one."""
    found: Callable[..., Any] = part.function if isinstance(part, Callback) else getattr(part, name)
    return found
