"""The base of all agents, and the agent that stands for a person."""

from __future__ import annotations

import asyncio
import inspect
from abc import ABC, abstractmethod
from collections.abc import AsyncGenerator, Callable, Iterator, Mapping, Sequence
from contextlib import aclosing, contextmanager
from contextvars import ContextVar
from typing import Any
from uuid import uuid4

from pydantic import BaseModel

from compat.agentchat.components import ComponentBase
from compat.agentchat.copies import PerChat
from compat.agentchat.core import CancellationToken, last_of
from compat.agentchat.messages import (
    AnyMessage,
    BaseChatMessage,
    HandoffMessage,
    Response,
    Task,
    TaskResult,
    TextMessage,
    UserInputRequestedEvent,
    is_kept,
    read_task,
)
from groupchat.runtime import threads

_request_id: ContextVar[str] = ContextVar("input_request_id")


class BaseChatAgent(ABC, PerChat, ComponentBase[BaseModel]):
    """An agent that is given the messages that are new to it, and answers with one."""

    component_type = "agent"
    _original_module = "autogen_agentchat.agents"

    def __init__(self, name: str, description: str) -> None:
        if not name.isidentifier():
            raise ValueError(f"The agent name must be a valid Python identifier, and {name!r} is not.")
        self._name = name
        self._description = description

    @property
    def name(self) -> str:
        return self._name

    @property
    def description(self) -> str:
        return self._description

    @property
    def produced_message_types(self) -> Sequence[type[BaseChatMessage]]:
        return (TextMessage,)

    @abstractmethod
    async def on_messages(self, messages: Sequence[BaseChatMessage], cancellation_token: CancellationToken) -> Response:
        """Answer the new messages."""

    async def on_messages_stream(
        self, messages: Sequence[BaseChatMessage], cancellation_token: CancellationToken
    ) -> AsyncGenerator[AnyMessage | Response]:
        response = await self.on_messages(messages, cancellation_token)
        for message in response.inner_messages or ():
            yield message
        yield response

    async def run(
        self,
        *,
        task: Task = None,
        cancellation_token: CancellationToken | None = None,
        output_task_messages: bool = True,
    ) -> TaskResult:
        given = read_task(task)
        response = await self.on_messages(given, cancellation_token or CancellationToken())
        shown = given if output_task_messages else []
        return TaskResult(messages=[*shown, *(response.inner_messages or ()), response.chat_message])

    async def run_stream(
        self,
        *,
        task: Task = None,
        cancellation_token: CancellationToken | None = None,
        output_task_messages: bool = True,
    ) -> AsyncGenerator[AnyMessage | TaskResult]:
        given = read_task(task)
        kept: list[AnyMessage] = list(given) if output_task_messages else []
        for message in kept:
            yield message
        stream = self.on_messages_stream(given, cancellation_token or CancellationToken())
        async with aclosing(stream):
            async for item in stream:
                message = item.chat_message if isinstance(item, Response) else item
                kept += [message] * is_kept(message)
                yield message
                if isinstance(item, Response):
                    yield TaskResult(messages=kept)

    async def on_reset(self, cancellation_token: CancellationToken) -> None:
        """Forget the conversation."""

    async def on_pause(self, cancellation_token: CancellationToken) -> None:
        """Hear that the team was asked to pause."""

    async def on_resume(self, cancellation_token: CancellationToken) -> None:
        """Hear that the team was asked to go on."""

    async def save_state(self) -> Mapping[str, Any]:
        return state_of("BaseState")

    async def load_state(self, state: Mapping[str, Any]) -> None:
        """Take back what `save_state` gave."""

    async def close(self) -> None:
        """Release what the agent holds."""

    async def _leave_chat(self) -> None:
        await self.on_reset(CancellationToken())


ChatAgent = BaseChatAgent


class StreamingAgent(BaseChatAgent):
    """An agent whose work is in `on_messages_stream`."""

    async def on_messages(
        self, messages: Sequence[BaseChatMessage], cancellation_token: CancellationToken | None = None
    ) -> Response:
        response: Response = await last_of(self.on_messages_stream(messages, cancellation_token or CancellationToken()))
        return response


class BaseState(BaseModel):
    """The base of the states that a program's own agents save."""

    type: str = "BaseState"
    version: str = "1.0.0"


class AssistantAgentState(BaseState):
    type: str = "AssistantAgentState"
    llm_context: Mapping[str, Any] = {"messages": []}


class TeamState(BaseState):
    type: str = "TeamState"
    agent_states: Mapping[str, Any] = {}


def state_of(kind: str, **fields: Any) -> dict[str, Any]:
    return {**BaseState(type=kind).model_dump(), **fields}


class UserProxyAgent(StreamingAgent):
    """A person, who is asked through `input_func`. In a served team, the chat waits for them instead."""

    class InputRequestContext:
        @staticmethod
        @contextmanager
        def populate_context(request_id: str) -> Iterator[None]:
            token = _request_id.set(request_id)
            try:
                yield
            finally:
                _request_id.reset(token)

        @staticmethod
        def request_id() -> str:
            if (found := _request_id.get(None)) is None:
                raise RuntimeError("request_id() is known only inside the input_func of a UserProxyAgent.")
            return found

    def __init__(
        self, name: str, *, description: str = "A human user", input_func: Callable[..., Any] | None = None
    ) -> None:
        super().__init__(name, description)
        self.input_func = input_func or input

    @property
    def produced_message_types(self) -> Sequence[type[BaseChatMessage]]:
        return (TextMessage, HandoffMessage)

    async def on_messages_stream(
        self, messages: Sequence[BaseChatMessage], cancellation_token: CancellationToken
    ) -> AsyncGenerator[AnyMessage | Response]:
        giver = self._handed_over_by(messages)
        request = UserInputRequestedEvent(request_id=str(uuid4()), source=self.name)
        yield request
        prompt = f"Handoff received from {giver}. Enter your response: " if giver else "Enter your response: "
        with self.InputRequestContext.populate_context(request.request_id):
            try:
                text = await self._get_input(prompt, cancellation_token)
            except Exception as error:
                raise RuntimeError(f"Failed to get user input: {error}") from error
        yield Response(chat_message=self._answer(text, messages))

    async def _get_input(self, prompt: str, cancellation_token: CancellationToken | None) -> str:
        text: str = await ask_through(self.input_func, prompt, cancellation_token)
        return text

    def _answer(self, text: str, messages: Sequence[BaseChatMessage]) -> BaseChatMessage:
        if giver := self._handed_over_by(messages):
            return HandoffMessage(content=text, target=giver, source=self.name)
        return TextMessage(content=text, source=self.name)

    def _handed_over_by(self, messages: Sequence[BaseChatMessage]) -> str | None:
        last = messages[-1] if messages else None
        return last.source if isinstance(last, HandoffMessage) and last.target == self.name else None


async def ask_through(function: Callable[..., Any], prompt: str, token: CancellationToken | None) -> Any:
    if inspect.iscoroutinefunction(function):
        return await function(prompt, token)
    # On a thread of its own, so that a question which nobody answers does not keep the process alive.
    asking = asyncio.ensure_future(threads.call(function, (prompt,), alone=True))
    return await (token.link_future(asking) if token else asking)
