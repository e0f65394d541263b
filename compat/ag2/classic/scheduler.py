"""One classic chat while it runs: whose turn is next, and what that turn is."""

from __future__ import annotations

from collections.abc import Awaitable, Callable, Mapping
from contextvars import ContextVar
from dataclasses import dataclass, field
from typing import Any, Protocol, TypeVar

from compat.ag2 import usage
from compat.ag2.classic.histories import as_messages, chat_local, chat_local_histories
from groupchat import ChatResult
from groupchat.api.host import (
    Ending,
    Host,
    Outcome,
    RunSettings,
    Turn,
    is_in_native_chat,
    run_scheduler,
    running_host,
    stop_as,
)
from groupchat.scope import chat_of, latest_seats

running_scheduler: ContextVar[ClassicScheduler | None] = ContextVar("classic_session", default=None)
T = TypeVar("T")

_INHERITED_OPTIONS = ("human", "silent", "deps", "on_event", "on_tool_error", "stream", "owner")


class TurnOrder(Protocol):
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
class ClassicScheduler:
    members: list[Any]
    is_async: bool
    cache: Mapping[str, Any] | None = None  # settings for each model call
    turn_orders: list[TurnOrder] = field(
        default_factory=list
    )  # the last is in force: a group's, above its sender's dialogue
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
        while self.turn_orders:
            found = await self.turn_orders[-1].next_turn()
            if isinstance(found, Turn):
                return found
            self.turn_orders.pop()
            self.ending = self.ending or found
        return self.ending or Ending("")

    def charge(self, agent: Any, cost: dict[str, Any]) -> None:
        usage.charge(agent, cost)

    async def summarize(self) -> str:
        return await self.write_summary() if self.write_summary else ""


def inherited_options() -> dict[str, Any]:
    """The options of the running classic chat, if there is one, that hold for a chat inside it."""
    outer = running_scheduler.get()
    return {key: outer.options[key] for key in _INHERITED_OPTIONS if outer and key in outer.options}


async def run_classic_chat(
    scheduler: ClassicScheduler,
    options: Mapping[str, Any],
    opening: Mapping[str, Any],
    settings: RunSettings | None = None,
) -> Outcome:
    """Run a chat to its end. One that starts inside another is on the same terms, unless it says otherwise."""
    scheduler.options = {**inherited_options(), **options}
    token = running_scheduler.set(scheduler)
    try:
        with chat_local_histories():
            return await run_scheduler(
                scheduler, scheduler.members, as_messages([opening]), scheduler.options, settings
            )
    finally:
        running_scheduler.reset(token)
        for agent in () if settings and settings.is_rehearsal else scheduler.members:
            note_classic_use(agent)


async def run_with_host(agent: Any, job: Callable[[Host], Awaitable[T]]) -> T:
    """Give a job the host of the running chat, or else the host of a chat of one turn."""

    async def do() -> T:
        host = running_host(agent)
        assert host
        return await job(host)

    return await run_in_chat(agent, do)


async def run_in_chat(agent: Any, job: Callable[[], Awaitable[T]], is_async: bool = False) -> T:
    """Do a job of the agent's in the running chat, or else in a chat of one turn that leaves no trace."""
    return await job() if running_host(agent) else (await run_in_new_chat(agent, job, is_async))[0]


async def run_in_new_chat(agent: Any, job: Callable[[], Awaitable[T]], is_async: bool) -> tuple[T, ChatResult]:
    """What the job gives, and the result of its chat."""
    outer = running_scheduler.get()
    single_job = _SingleJob(agent, job)
    scheduler = ClassicScheduler([agent], is_async, outer.cache if outer else None, [single_job])
    if outer:
        scheduler.callers = outer.callers
        scheduler.refusals = outer.refusals
    result, _, _ = await run_classic_chat(scheduler, {"silent": True}, {"content": ""}, RunSettings(is_rehearsal=True))
    if not single_job.outcomes:
        raise stop_as(result)
    return single_job.outcomes[0], result


class _SingleJob:
    def __init__(self, agent: Any, job: Callable[[], Awaitable[Any]]) -> None:
        self._agent = agent
        self._job = job
        self.outcomes: list[Any] = []

    async def next_turn(self) -> Turn | Ending:
        return Ending("it has answered") if self.outcomes else Turn(self._agent, "it was asked directly", self._do)

    async def _do(self) -> None:
        self.outcomes.append(await self._job())


def shows_native_chat(agent: Any) -> bool:
    """Whether the agent is in a swarm or a pattern's chat, or its latest chat was one."""
    if chat_of(agent):
        return is_in_native_chat(agent)
    is_native_latest = latest_seats.get(agent) not in (None, agent._histories.last_chat)
    return is_native_latest and chat_local.get() is None


def note_classic_use(agent: Any) -> None:
    if hasattr(agent, "_histories"):
        agent._histories.last_chat = latest_seats.get(agent)
