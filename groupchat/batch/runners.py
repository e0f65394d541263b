"""Where the chats of a batch run. `workers/batch.py` has the runner that sends them to workers."""

from __future__ import annotations

from collections.abc import Mapping
from typing import Any, Protocol

from groupchat._util.structs import Struct
from groupchat.api import launch
from groupchat.api.options import RunOptions
from groupchat.context.typed import ContextLike
from groupchat.engine.plan import Plan
from groupchat.patterns.pattern import Pattern
from groupchat.providers.gateway import ModelGateway
from groupchat.runtime.budget import Meter
from groupchat.runtime.settings import RunSettings
from groupchat.state.chat import ChatState


class Job(Struct):
    """One chat of a batch."""

    chat_id: str
    opening: Any  # until the chat starts, it may be a function that gives the opening
    variables: ContextLike  # those of this chat alone
    settings: RunSettings


class Runner(Protocol):
    counts_calls: bool  # whether it adds each model call to the batch's meter as the call ends

    async def check(self, meter: Meter | None) -> None:
        """Raise for a mistake that would fail every chat."""

    async def start(self, job: Job, context: ContextLike, max_rounds: int) -> ChatState: ...

    async def resume(self, job: Job, max_rounds: int) -> ChatState: ...


class LocalRunner(Struct):
    pattern: Pattern
    options: Mapping[str, Any]  # for `initiate_group_chat`
    counts_calls: bool = True

    async def check(self, meter: Meter | None) -> None:
        for config, owner in Plan(self.pattern, self.options.get("deps") is not None).unchecked.values():
            await ModelGateway().check(config, owner)
            if meter:
                meter.check_prices(config, owner)

    async def start(self, job: Job, context: ContextLike, max_rounds: int) -> ChatState:
        options: Any = {**self.options, "chat_id": job.chat_id, "context_variables": context}
        return (await launch.start(self.pattern, job.opening, max_rounds, options, job.settings))[0].state

    async def resume(self, job: Job, max_rounds: int) -> ChatState:
        options: Any = {name: value for name, value in self.options.items() if name in RunOptions.__annotations__}
        options |= {"chat_id": job.chat_id, "max_rounds": max_rounds}
        return (await launch.resume(self.pattern, None, options, job.settings))[0].state
