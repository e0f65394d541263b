"""When a team stops. A condition is tried on the task, and then on each turn. Programs compare its reason's words."""

from __future__ import annotations

import time
from abc import ABC, abstractmethod
from collections.abc import Callable, Sequence
from typing import Any, ClassVar, Self

from pydantic import BaseModel

from compat.agentchat.components import ComponentBase
from compat.agentchat.core import call
from compat.agentchat.messages import (
    AnyMessage,
    BaseChatMessage,
    HandoffMessage,
    StopMessage,
    TextMessage,
    ToolCallExecutionEvent,
)


class TerminatedException(BaseException):
    """A condition that has been met was tried again before its reset."""


class TerminationCondition(ABC, ComponentBase[BaseModel]):
    component_type = "termination"
    _original_module: ClassVar[str | None] = "autogen_agentchat.conditions"

    @property
    @abstractmethod
    def terminated(self) -> bool: ...

    @abstractmethod
    async def __call__(self, messages: Sequence[AnyMessage]) -> StopMessage | None:
        """Take the messages since the last call, and return why the team must stop, if it must."""

    @abstractmethod
    async def reset(self) -> None: ...

    def __and__(self, other: TerminationCondition) -> TerminationCondition:
        return AndTerminationCondition(self, other)

    def __or__(self, other: TerminationCondition) -> TerminationCondition:
        return OrTerminationCondition(self, other)


class _Combination(TerminationCondition):
    _original_module = "autogen_agentchat.base"

    def __init__(self, *conditions: TerminationCondition) -> None:
        self._conditions = conditions
        self._met: list[StopMessage] = []

    async def __call__(self, messages: Sequence[AnyMessage]) -> StopMessage | None:
        if self.terminated:
            raise TerminatedException("The condition has been met already. Reset it.")
        stops = [await one(messages) for one in self._conditions if not one.terminated]
        self._met += filter(None, stops)
        if not self._is_met(stops):
            return None
        content = ", ".join(one.content for one in self._met)
        return StopMessage(content=content, source=", ".join(one.source for one in self._met))

    @classmethod
    def _build(cls, config: dict[str, Any]) -> Self:
        return cls(*config["conditions"])

    @abstractmethod
    def _is_met(self, parts: Sequence[object]) -> bool: ...

    @property
    def terminated(self) -> bool:
        return self._is_met([one.terminated for one in self._conditions])

    async def reset(self) -> None:
        self._met = []
        for one in self._conditions:
            await one.reset()


class AndTerminationCondition(_Combination):
    def _is_met(self, parts: Sequence[object]) -> bool:
        return all(parts)


class OrTerminationCondition(_Combination):
    def _is_met(self, parts: Sequence[object]) -> bool:
        return any(parts)


class _Condition(TerminationCondition):
    _terminated = False

    @property
    def terminated(self) -> bool:
        return self._terminated

    async def __call__(self, messages: Sequence[AnyMessage]) -> StopMessage | None:
        if self._terminated:
            raise TerminatedException("The condition has been met already. Reset it.")
        reason = await self._reason_after(messages)
        self._terminated = reason is not None
        return None if reason is None else StopMessage(content=reason, source=type(self).__name__)

    async def reset(self) -> None:
        self._terminated = False

    async def _reason_after(self, messages: Sequence[AnyMessage]) -> str | None:
        return next(filter(None, map(self._reason_in, messages)), None)

    def _reason_in(self, message: AnyMessage) -> str | None:
        return None


class StopMessageTermination(_Condition):
    def _reason_in(self, message: AnyMessage) -> str | None:
        return "Stop message received" if isinstance(message, StopMessage) else None


class TextMentionTermination(_Condition):
    def __init__(self, text: str, sources: Sequence[str] | None = None) -> None:
        self._termination_text = text
        self._sources = sources

    def _reason_in(self, message: AnyMessage) -> str | None:
        counts = self._sources is None or message.source in self._sources
        return (
            f"Text '{self._termination_text}' mentioned"
            if counts and self._termination_text in message.to_text()
            else None
        )


class TextMessageTermination(_Condition):
    def __init__(self, source: str | None = None) -> None:
        self._source = source

    def _reason_in(self, message: AnyMessage) -> str | None:
        is_met = isinstance(message, TextMessage) and self._source in (None, message.source)
        return f"Text message received from '{message.source}'" if is_met else None


class SourceMatchTermination(_Condition):
    def __init__(self, sources: Sequence[str]) -> None:
        self._sources = sources

    def _reason_in(self, message: AnyMessage) -> str | None:
        return f"'{message.source}' answered" if message.source in self._sources else None


class HandoffTermination(_Condition):
    def __init__(self, target: str) -> None:
        self._target = target

    def _reason_in(self, message: AnyMessage) -> str | None:
        is_met = isinstance(message, HandoffMessage) and message.target == self._target
        return f"Handoff to {self._target} from {message.source} detected." if is_met else None


class FunctionCallTermination(_Condition):
    def __init__(self, function_name: str) -> None:
        self._function_name = function_name

    def _reason_in(self, message: AnyMessage) -> str | None:
        ran = [one.name for one in message.content] if isinstance(message, ToolCallExecutionEvent) else []
        return f"Function '{self._function_name}' was executed." if self._function_name in ran else None


class FunctionalTermination(_Condition):
    _original_module = None  # a function has no config

    def __init__(self, func: Callable[[Sequence[AnyMessage]], Any]) -> None:
        self._func = func

    async def _reason_after(self, messages: Sequence[AnyMessage]) -> str | None:
        return "Functional termination condition met" if await call(self._func, messages) is True else None


class MaxMessageTermination(_Condition):
    def __init__(self, max_messages: int, include_agent_event: bool = False) -> None:
        self._max_messages = max_messages
        self._include_agent_event = include_agent_event
        self._message_count = 0

    async def _reason_after(self, messages: Sequence[AnyMessage]) -> str | None:
        self._message_count += sum(self._include_agent_event or isinstance(one, BaseChatMessage) for one in messages)
        if self._message_count < self._max_messages:
            return None
        return f"Maximum number of messages {self._max_messages} reached, current message count: {self._message_count}"

    async def reset(self) -> None:
        await super().reset()
        self._message_count = 0


class TokenUsageTermination(_Condition):
    def __init__(
        self,
        max_total_token: int | None = None,
        max_prompt_token: int | None = None,
        max_completion_token: int | None = None,
    ) -> None:
        self._limits = (max_total_token, max_prompt_token, max_completion_token)
        if self._limits == (None, None, None):
            raise ValueError("Give max_total_token, max_prompt_token or max_completion_token.")
        self._prompt = self._completion = 0

    async def _reason_after(self, messages: Sequence[AnyMessage]) -> str | None:
        for usage in filter(None, (one.models_usage for one in messages)):
            self._prompt += usage.prompt_tokens
            self._completion += usage.completion_tokens
        used = (self._prompt + self._completion, self._prompt, self._completion)
        if not any(limit is not None and count >= limit for count, limit in zip(used, self._limits, strict=True)):
            return None
        counts = "total token count: {}, prompt token count: {}, completion token count: {}".format(*used)
        return f"Token usage limit reached, {counts}."

    async def reset(self) -> None:
        await super().reset()
        self._prompt = self._completion = 0


class TimeoutTermination(_Condition):
    def __init__(self, timeout_seconds: float) -> None:
        self._timeout_seconds = timeout_seconds
        self._started = time.monotonic()

    async def _reason_after(self, messages: Sequence[AnyMessage]) -> str | None:
        is_met = time.monotonic() - self._started >= self._timeout_seconds
        return f"Timeout of {self._timeout_seconds} seconds reached" if is_met else None

    async def reset(self) -> None:
        await super().reset()
        self._started = time.monotonic()


class ExternalTermination(_Condition):
    _is_set = False

    def set(self) -> None:
        self._is_set = True

    async def _reason_after(self, messages: Sequence[AnyMessage]) -> str | None:
        return "External termination requested" if self._is_set else None

    async def reset(self) -> None:
        await super().reset()
        self._is_set = False
