"""One classic chat while it runs: whose turn is next, and what that turn is."""

from __future__ import annotations

from collections.abc import Awaitable, Callable, Mapping
from contextvars import ContextVar
from dataclasses import dataclass, field
from typing import Any, Protocol

from compat.ag2 import usage
from groupchat.api.host import Ending, Host, Turn
from groupchat.scope import chat_of

running: ContextVar[Session | None] = ContextVar("classic_session", default=None)


class Order(Protocol):
    """A rule for who speaks next."""

    async def next_turn(self) -> Turn | Ending: ...


@dataclass
class Delivery:
    """A message that a turn is sending. If its recipient is to reply, that is a later turn."""

    sender: Any
    recipient: Any
    is_logged: bool = False
    is_received: bool = False
    wants_reply: bool = False
    answer_at_once: Callable[[], Awaitable[None]] | None = None  # where the program's own `receive` waits for that


@dataclass(eq=False)
class Session:
    members: list[Any]
    is_async: bool
    cache: Mapping[str, Any] | None = None  # settings for each model call
    orders: list[Order] = field(default_factory=list)  # the last is in force: a group's, above its sender's dialogue
    delivery: Delivery | None = None
    replying_agent: Any = None  # a manager whose group is to go on in this very chat
    callers: dict[str, Any] = field(default_factory=dict)  # whose model made each tool call
    refusals: dict[str, str] = field(default_factory=dict)  # why a call must not run
    options: Any = field(default_factory=dict)  # those of a native chat
    write_summary: Callable[[], Awaitable[str]] | None = None
    ending: Ending | None = None
    host: Host = field(init=False)

    def start(self, host: Host) -> None:
        self.host = host
        for agent in self.members if self.cache else ():
            if agent.llm_config and chat_of(agent):
                agent.llm_config = {**agent.llm_config, **(self.cache or {})}

    async def next_turn(self) -> Turn | Ending:
        while self.orders:
            found = await self.orders[-1].next_turn()
            if isinstance(found, Turn):
                return found
            self.orders.pop()
            self.ending = self.ending or found
        return self.ending or Ending("")

    def charge(self, agent: Any, cost: dict[str, Any]) -> None:
        usage.charge(agent, cost)

    async def summarize(self) -> str:
        return await self.write_summary() if self.write_summary else ""
