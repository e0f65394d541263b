"""The messages and events of agents, and the results of their runs. The fields are those of the original's states."""

from __future__ import annotations

import builtins
from abc import ABC, abstractmethod
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from datetime import UTC, datetime
from typing import Annotated, Any, Generic, Literal, Self, TypeAlias, TypeVar
from uuid import uuid4
from weakref import WeakValueDictionary

from pydantic import BaseModel, Field, SerializeAsAny, computed_field

from compat.agentchat.contexts import ChatCompletionContext, MemoryContent
from compat.agentchat.core import Image
from compat.agentchat.model_messages import (
    FunctionCall,
    FunctionExecutionResult,
    LLMMessage,
    RequestUsage,
    UserMessage,
    text_of,
)

StructuredContentType = TypeVar("StructuredContentType", bound=BaseModel)

_classes: WeakValueDictionary[str, type[BaseMessage]] = WeakValueDictionary()


@dataclass
class CodeBlock:
    code: str
    language: str


@dataclass
class CodeResult:
    exit_code: int
    output: str


class BaseMessage(BaseModel, ABC):
    @classmethod
    def __pydantic_init_subclass__(cls, **options: Any) -> None:
        _classes.setdefault(cls.__name__, cls)

    @abstractmethod
    def to_text(self) -> str:
        """Return the content, for a person to read."""

    def dump(self) -> dict[str, Any]:
        return {**self.model_dump(mode="json"), "type": type(self).__name__}

    @classmethod
    def load(cls, data: Mapping[str, Any]) -> Self:
        return cls.model_validate(data)


class _SentMessage(BaseMessage):
    id: str = Field(default_factory=lambda: str(uuid4()))
    source: str
    models_usage: RequestUsage | None = None
    metadata: dict[str, str] = {}
    created_at: datetime = Field(default_factory=lambda: datetime.now(UTC))


class BaseChatMessage(_SentMessage):
    """What an agent says to the others."""

    @abstractmethod
    def to_model_text(self) -> str:
        """Return the content as text for a model."""

    @abstractmethod
    def to_model_message(self) -> UserMessage:
        """Return the message as another agent's model is shown it."""


class BaseAgentEvent(_SentMessage):
    """What an agent reports on the way to its message. The other agents do not see it."""

    def to_text(self) -> str:
        return str(getattr(self, "content", ""))


class BaseTextChatMessage(BaseChatMessage):
    content: str

    def to_text(self) -> str:
        return self.content

    def to_model_text(self) -> str:
        return self.content

    def to_model_message(self) -> UserMessage:
        return UserMessage(content=self.content, source=self.source)


class TextMessage(BaseTextChatMessage):
    type: Literal["TextMessage"] = "TextMessage"


class StopMessage(BaseTextChatMessage):
    type: Literal["StopMessage"] = "StopMessage"


class HandoffMessage(BaseTextChatMessage):
    target: str
    context: list[LLMMessage] = []
    type: Literal["HandoffMessage"] = "HandoffMessage"


class ToolCallSummaryMessage(BaseTextChatMessage):
    type: Literal["ToolCallSummaryMessage"] = "ToolCallSummaryMessage"
    tool_calls: list[FunctionCall] = []  # states from before 0.6 have neither
    results: list[FunctionExecutionResult] = []


class StructuredMessage(BaseChatMessage, Generic[StructuredContentType]):
    content: StructuredContentType
    format_string: str | None = None

    @computed_field  # type: ignore[prop-decorator]
    @property
    def type(self) -> str:
        return builtins.type(self).__name__

    def to_text(self) -> str:
        if self.format_string is None:
            return self.content.model_dump_json()
        return self.format_string.format(**self.content.model_dump())

    def to_model_text(self) -> str:
        return self.to_text()

    def to_model_message(self) -> UserMessage:
        return UserMessage(content=self.content.model_dump_json(), source=self.source)


class MultiModalMessage(BaseChatMessage):
    content: list[str | Image]
    type: Literal["MultiModalMessage"] = "MultiModalMessage"

    def to_text(self, iterm: bool = False) -> str:
        return text_of(self.content)

    def to_model_text(self, image_placeholder: str | None = "[image]") -> str:
        def show(image: Image) -> str:
            return f" {image.to_base64() if image_placeholder is None else image_placeholder}"

        return "".join(part if isinstance(part, str) else show(part) for part in self.content)

    def to_model_message(self) -> UserMessage:
        return UserMessage(content=self.content, source=self.source)


class ToolCallRequestEvent(BaseAgentEvent):
    content: list[FunctionCall]
    type: Literal["ToolCallRequestEvent"] = "ToolCallRequestEvent"


class ToolCallExecutionEvent(BaseAgentEvent):
    content: list[FunctionExecutionResult]
    type: Literal["ToolCallExecutionEvent"] = "ToolCallExecutionEvent"


class CodeGenerationEvent(BaseAgentEvent):
    retry_attempt: int
    content: str
    code_blocks: list[CodeBlock]
    type: Literal["CodeGenerationEvent"] = "CodeGenerationEvent"


class CodeExecutionEvent(BaseAgentEvent):
    retry_attempt: int
    result: CodeResult
    type: Literal["CodeExecutionEvent"] = "CodeExecutionEvent"

    def to_text(self) -> str:
        return self.result.output


class UserInputRequestedEvent(BaseAgentEvent):
    request_id: str
    content: Literal[""] = ""
    type: Literal["UserInputRequestedEvent"] = "UserInputRequestedEvent"


class MemoryQueryEvent(BaseAgentEvent):
    content: list[MemoryContent]
    type: Literal["MemoryQueryEvent"] = "MemoryQueryEvent"


class ModelClientStreamingChunkEvent(BaseAgentEvent):
    content: str
    full_message_id: str | None = None
    type: Literal["ModelClientStreamingChunkEvent"] = "ModelClientStreamingChunkEvent"


class ThoughtEvent(BaseAgentEvent):
    content: str
    type: Literal["ThoughtEvent"] = "ThoughtEvent"


class SelectSpeakerEvent(BaseAgentEvent):
    content: list[str]
    type: Literal["SelectSpeakerEvent"] = "SelectSpeakerEvent"


class SelectorEvent(BaseAgentEvent):
    content: str
    type: Literal["SelectorEvent"] = "SelectorEvent"


AnyMessage: TypeAlias = BaseAgentEvent | BaseChatMessage
Task: TypeAlias = str | BaseChatMessage | Sequence[BaseChatMessage] | None
ChatMessage: TypeAlias = Annotated[
    TextMessage | MultiModalMessage | StopMessage | ToolCallSummaryMessage | HandoffMessage, Field(discriminator="type")
]
AgentEvent: TypeAlias = Annotated[
    ToolCallRequestEvent
    | ToolCallExecutionEvent
    | MemoryQueryEvent
    | UserInputRequestedEvent
    | ModelClientStreamingChunkEvent
    | ThoughtEvent
    | SelectSpeakerEvent
    | CodeGenerationEvent
    | CodeExecutionEvent,
    Field(discriminator="type"),
]


class TaskResult(BaseModel):
    messages: Sequence[SerializeAsAny[AnyMessage]]
    stop_reason: str | None = None


@dataclass(kw_only=True)
class Response:
    chat_message: SerializeAsAny[BaseChatMessage]
    inner_messages: Sequence[SerializeAsAny[AnyMessage]] | None = None


class MessageFactory:
    """Reads dumped messages. Of two classes with one name, it takes the one that was registered."""

    def __init__(self, classes: Iterable[type[BaseMessage]] = ()) -> None:
        self._registered = {one.__name__: one for one in classes}

    def register(self, message_type: type[BaseMessage]) -> None:
        self._registered[message_type.__name__] = message_type

    def is_registered(self, message_type: type[BaseMessage]) -> bool:
        return message_type.__name__ in self._registered or message_type.__module__ == __name__

    def create(self, data: Mapping[str, Any]) -> Any:
        name = str(data.get("type"))
        found = self._registered.get(name) or _classes.get(name)
        if found is None:
            raise ValueError(f"Unknown message type: {name}. List its class in the team's custom_message_types.")
        return found.load(data)


def read_task(task: Task) -> list[BaseChatMessage]:
    if task is None:
        return []
    if isinstance(task, str):
        return [TextMessage(content=task, source="user")]
    messages: list[Any] = list(task) if isinstance(task, list | tuple) else [task]
    if not messages or not all(isinstance(one, BaseChatMessage) for one in messages):
        raise ValueError("A task is text, a message such as TextMessage, or a list of one or more such messages.")
    return messages


def is_kept(item: object) -> bool:
    """Tell whether something that was streamed belongs in a result."""
    return isinstance(item, AnyMessage) and not isinstance(item, ModelClientStreamingChunkEvent)


async def add_to_context(context: ChatCompletionContext, messages: Iterable[AnyMessage]) -> None:
    """Add others' messages to a history. A handoff brings along the calls that were made with it."""
    for message in messages:
        if isinstance(message, BaseChatMessage):
            carried = message.context if isinstance(message, HandoffMessage) else []
            for one in (*carried, message.to_model_message()):
                await context.add_message(one)
