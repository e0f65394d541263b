"""PyAgent's values, and its agent."""

from __future__ import annotations

import asyncio
import inspect
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from enum import StrEnum
from itertools import cycle
from typing import TYPE_CHECKING, Any

from groupchat import ConversableAgent, DefinitionError, Model, ModelError, ModelReply, ModelRequest, TokenUse, a_ask

if TYPE_CHECKING:
    from groupchat.types import TextSink


class Role(StrEnum):
    SYSTEM = "system"
    USER = "user"
    ASSISTANT = "assistant"
    TOOL = "tool"


@dataclass(frozen=True)
class Message:
    role: Role
    content: str
    name: str | None = None
    metadata: dict[str, Any] = field(default_factory=dict)

    @classmethod
    def system(cls, content: str, **fields: Any) -> Message:
        return cls(Role.SYSTEM, content, **fields)

    @classmethod
    def user(cls, content: str, **fields: Any) -> Message:
        return cls(Role.USER, content, **fields)

    @classmethod
    def assistant(cls, content: str, name: str | None = None, **fields: Any) -> Message:
        return cls(Role.ASSISTANT, content, name, **fields)


@dataclass
class Result:
    output: str
    messages: list[Message] = field(default_factory=list)
    metadata: dict[str, Any] = field(default_factory=dict)
    duration_seconds: float = 0.0
    token_estimate: int = 0
    cost_estimate: float = 0.0


class MockLLM:
    """A model that gives its responses in rotation. With none, it echoes the last message."""

    def __init__(self, responses: Sequence[str] | None = None, delay: float = 0.0) -> None:
        self._responses = cycle(responses or ())
        self._delay = delay
        self.call_log: list[list[Message]] = []

    @property
    def call_count(self) -> int:
        return len(self.call_log)

    async def __call__(self, messages: list[Message]) -> str:
        self.call_log.append(list(messages))
        reply = next(self._responses, f"[MockLLM] Echo: {messages[-1].content}")
        await asyncio.sleep(self._delay)
        return reply


@dataclass
class Agent:
    """A PyAgent agent. `llm` is one of `pyagent_providers`, or an async function from a list of messages to text."""

    name: str
    llm: Callable[[list[Message]], Any]
    system_prompt: str = ""
    description: str = ""

    async def run(self, messages: list[Message]) -> Message:
        history = [{"role": one.role, "content": one.content} for one in messages]
        return Message.assistant((await a_ask(self._native(), history)).summary, self.name)

    def _native(self) -> ConversableAgent:
        if not callable(self.llm):
            raise DefinitionError(
                f"The llm of {self.name!r} must be a provider, such as OpenAILLM(...), or a function."
            )
        config = getattr(self.llm, "llm_config", None) or _FunctionModel(self.llm)
        return ConversableAgent(self.name, self.system_prompt, human_input_mode="NEVER", llm_config=config)


class _FunctionModel(Model):
    name = "function"

    def __init__(self, function: Callable[[list[Message]], Any]) -> None:
        self._function = function

    async def complete(self, request: ModelRequest, on_text: TextSink | None = None) -> ModelReply:
        system = [Message.system(one["content"]) for one in request.messages if one["role"] == "system"]
        # Such functions expect all that they are told in one message.
        labels = {"user": "", "assistant": "Your last answer:\n"}
        told = [labels[one["role"]] + one["content"] for one in request.messages if one["role"] in labels]
        try:
            text = self._function([*system, Message.user("\n\n".join(told))])
            text = await text if inspect.isawaitable(text) else text
        except Exception as error:
            raise ModelError(f"{type(error).__name__}: {error}") from error
        return ModelReply(str(text), use=TokenUse(self.name, cost=0.0, reported=False))
