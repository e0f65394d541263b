"""An agent's own history, the rules for how much of it a model is shown, and memories that add to it."""

from __future__ import annotations

from abc import ABC, abstractmethod
from collections.abc import Mapping, Sequence
from enum import Enum
from typing import Any, ClassVar

from pydantic import BaseModel, field_serializer

from compat.agentchat.clients import ChatCompletionClient
from compat.agentchat.components import ComponentBase
from compat.agentchat.copies import Shared
from compat.agentchat.core import CancellationToken, Image
from compat.agentchat.model_messages import (
    AssistantMessage,
    FunctionExecutionResultMessage,
    LLMMessage,
    SystemMessage,
    UserMessage,
)


class ChatCompletionContextState(BaseModel):
    messages: list[LLMMessage] = []


class ChatCompletionContext(ABC, ComponentBase[BaseModel]):
    component_type = "chat_completion_context"
    _original_module = "autogen_core.model_context"
    _config_types: ClassVar = {"initial_messages": list[LLMMessage]}

    def __init__(self, initial_messages: Sequence[LLMMessage] | None = None) -> None:
        self._messages: list[LLMMessage] = list(initial_messages or ())
        self._initial_messages = initial_messages

    @abstractmethod
    async def get_messages(self) -> list[LLMMessage]:
        """Return what the model is to be shown."""

    async def add_message(self, message: LLMMessage) -> None:
        self._messages.append(message)

    async def clear(self) -> None:
        self._messages = []

    async def save_state(self) -> Mapping[str, Any]:
        return ChatCompletionContextState(messages=self._messages).model_dump()

    async def load_state(self, state: Mapping[str, Any]) -> None:
        self._messages = ChatCompletionContextState.model_validate(state).messages


class UnboundedChatCompletionContext(ChatCompletionContext):
    async def get_messages(self) -> list[LLMMessage]:
        return self._messages


class BufferedChatCompletionContext(ChatCompletionContext):
    def __init__(self, buffer_size: int, initial_messages: Sequence[LLMMessage] | None = None) -> None:
        super().__init__(initial_messages)
        self._buffer_size = _positive(buffer_size, "buffer_size")

    async def get_messages(self) -> list[LLMMessage]:
        return _without_halves(self._messages[-self._buffer_size :])


class HeadAndTailChatCompletionContext(ChatCompletionContext):
    def __init__(self, head_size: int, tail_size: int, initial_messages: Sequence[LLMMessage] | None = None) -> None:
        super().__init__(initial_messages)
        self._head_size = _positive(head_size, "head_size")
        self._tail_size = _positive(tail_size, "tail_size")

    async def get_messages(self) -> list[LLMMessage]:
        skipped = len(self._messages) - self._head_size - self._tail_size
        if skipped <= 0:
            return self._messages
        gap = UserMessage(content=f"Skipped {skipped} messages.", source="System")
        return _without_halves([*self._messages[: self._head_size], gap, *self._messages[-self._tail_size :]])


class TokenLimitedChatCompletionContext(ChatCompletionContext):
    """Leaves out messages from the middle, until the rest fits the limit or else the model's window."""

    def __init__(
        self,
        model_client: ChatCompletionClient,
        *,
        token_limit: int | None = None,
        tool_schema: Sequence[Any] | None = None,
        initial_messages: Sequence[LLMMessage] | None = None,
    ) -> None:
        super().__init__(initial_messages)
        self._model_client = model_client
        self._token_limit = None if token_limit is None else _positive(token_limit, "token_limit")
        self._tool_schema = tool_schema or []

    async def get_messages(self) -> list[LLMMessage]:
        kept = list(self._messages)
        while kept and not self._fits(kept):
            del kept[len(kept) // 2]
        return _without_halves(kept)

    def _fits(self, messages: list[LLMMessage]) -> bool:
        if self._token_limit is None:
            return self._model_client.remaining_tokens(messages, tools=self._tool_schema) >= 0
        return self._model_client.count_tokens(messages, tools=self._tool_schema) <= self._token_limit


def _positive(value: int, name: str) -> int:
    if value <= 0:
        raise ValueError(f"{name} must be greater than 0.")
    return value


def _without_halves(messages: list[LLMMessage]) -> list[LLMMessage]:
    """Drop the calls and the results that a cut has parted from each other, since providers refuse them."""
    calls = {
        at for at, one in enumerate(messages) if isinstance(one, AssistantMessage) and isinstance(one.content, list)
    }
    results = {at for at, one in enumerate(messages) if isinstance(one, FunctionExecutionResultMessage)}
    unanswered = {at for at in calls if at + 1 not in results and at + 1 < len(messages)}
    parted = unanswered | {at for at in results if at - 1 not in calls}
    return [one for at, one in enumerate(messages) if at not in parted]


class MemoryMimeType(Enum):
    TEXT = "text/plain"
    JSON = "application/json"
    MARKDOWN = "text/markdown"
    IMAGE = "image/*"
    BINARY = "application/octet-stream"


class MemoryContent(BaseModel):
    content: str | bytes | dict[str, Any] | Image
    mime_type: MemoryMimeType | str
    metadata: dict[str, Any] | None = None

    @field_serializer("mime_type")
    def _write_mime_type(self, mime_type: MemoryMimeType | str) -> str:
        return mime_type if isinstance(mime_type, str) else mime_type.value


class MemoryQueryResult(BaseModel):
    results: list[MemoryContent]


class UpdateContextResult(BaseModel):
    memories: MemoryQueryResult


class Memory(ABC, Shared, ComponentBase[BaseModel]):
    @abstractmethod
    async def update_context(self, model_context: ChatCompletionContext) -> UpdateContextResult:
        """Add what is remembered to an agent's history, before its turn."""


class ListMemory(Memory):
    component_type = "memory"
    _original_module = "autogen_core.memory"
    _config_types: ClassVar = {"memory_contents": list[MemoryContent]}

    def __init__(self, name: str | None = None, memory_contents: list[MemoryContent] | None = None) -> None:
        self.name = name or "default_list_memory"
        self.content = [] if memory_contents is None else memory_contents

    async def update_context(self, model_context: ChatCompletionContext) -> UpdateContextResult:
        if self.content:
            lines = "".join(f"{number}. {one.content!s}\n" for number, one in enumerate(self.content, 1))
            await model_context.add_message(SystemMessage(content=f"\nWhat you remember, oldest first:\n{lines}"))
        return UpdateContextResult(memories=await self.query())

    async def query(
        self, query: str | MemoryContent = "", cancellation_token: CancellationToken | None = None, **options: Any
    ) -> MemoryQueryResult:
        return MemoryQueryResult(results=self.content)

    async def add(self, content: MemoryContent, cancellation_token: CancellationToken | None = None) -> None:
        self.content.append(content)

    async def clear(self) -> None:
        self.content = []

    async def close(self) -> None:
        """Do nothing, since a list holds no resource."""

    def _config(self) -> dict[str, Any]:
        return {"name": self.name, "memory_contents": self.content}
