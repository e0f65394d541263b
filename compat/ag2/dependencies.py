"""`Depends` and its kin: parameters of a tool that the program fills, and that the model never sees."""

from __future__ import annotations

import inspect
from collections.abc import Callable
from typing import Any, TypeVar

from groupchat import RunContext
from groupchat.api.host import wait
from groupchat.callbacks.run_context import Provider, injections

T = TypeVar("T")


class BaseContext:
    """The base of objects that `Depends` passes as they are."""


class Depends(Provider):
    """Gives a parameter a `BaseContext`, or what a function returns. That function may have dependencies too."""

    def __init__(self, x: Any) -> None:
        self._source: Callable[..., Any] = x if callable(x) and not isinstance(x, BaseContext) else on(x)

    def provide(self, run: RunContext[Any, Any]) -> Any:
        given = {name: one.value(run, run.context) for name, one in injections(self._source).items()}
        if inspect.iscoroutinefunction(self._source):
            return wait(lambda: self._source(**given))
        return self._source(**given)


def on(x: T) -> Callable[[], T]:
    return lambda: x


class _OfRunningChat(Provider):
    def provide(self, run: RunContext[Any, Any]) -> ChatContext:
        return ChatContext(run.agent)


class ChatContext(BaseContext):
    """The messages of the agent that runs the tool. A parameter of this type is given one."""

    _provider = _OfRunningChat()

    def __init__(self, agent: Any) -> None:
        self._agent = agent

    @property
    def chat_messages(self) -> Any:
        return self._agent.chat_messages

    @property
    def last_message(self) -> Any:
        return self._agent.last_message()
