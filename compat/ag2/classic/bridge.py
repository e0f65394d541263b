"""Starting a classic chat on the engine, and finding the one that the calling code is in."""

from __future__ import annotations

from collections.abc import Awaitable, Callable, Mapping
from typing import Any, TypeVar

from compat.ag2.classic.history import as_messages
from compat.ag2.classic.mail import own_views, views
from compat.ag2.classic.session import Session, running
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

T = TypeVar("T")

_PASSED_INWARDS = ("human", "silent", "deps", "on_event", "on_tool_error", "stream", "owner")


def outer_terms() -> dict[str, Any]:
    """The options of the running classic chat, if there is one, that hold for a chat inside it."""
    outer = running.get()
    return {key: outer.options[key] for key in _PASSED_INWARDS if outer and key in outer.options}


async def run(
    session: Session, options: Mapping[str, Any], opening: Mapping[str, Any], settings: RunSettings | None = None
) -> Outcome:
    """Run a chat to its end. One that starts inside another is on the same terms, unless it says otherwise."""
    session.options = {**outer_terms(), **options}
    token = running.set(session)
    try:
        with own_views():
            return await run_scheduler(session, session.members, as_messages([opening]), session.options, settings)
    finally:
        running.reset(token)
        for agent in () if settings and settings.is_rehearsal else session.members:
            note_classic_use(agent)


async def with_host(agent: Any, job: Callable[[Host], Awaitable[T]]) -> T:
    """Give a job the host of the running chat, or else the host of a chat of one turn."""

    async def do() -> T:
        host = running_host(agent)
        assert host
        return await job(host)

    return await as_member(agent, do)


async def as_member(agent: Any, job: Callable[[], Awaitable[T]], is_async: bool = False) -> T:
    """Do a job of the agent's in the running chat, or else in a chat of one turn that leaves no trace."""
    return await job() if running_host(agent) else (await alone(agent, job, is_async))[0]


async def alone(agent: Any, job: Callable[[], Awaitable[T]], is_async: bool) -> tuple[T, ChatResult]:
    """What the job gives, and the result of its chat."""
    outer = running.get()
    errand = _Errand(agent, job)
    session = Session([agent], is_async, outer.cache if outer else None, [errand])
    if outer:
        session.callers = outer.callers
        session.refusals = outer.refusals
    result, _, _ = await run(session, {"silent": True}, {"content": ""}, RunSettings(is_rehearsal=True))
    if not errand.outcomes:
        raise stop_as(result)
    return errand.outcomes[0], result


class _Errand:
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
    is_native_latest = latest_seats.get(agent) not in (None, agent._mail.seat)
    return is_native_latest and views.get() is None


def note_classic_use(agent: Any) -> None:
    if hasattr(agent, "_mail"):
        agent._mail.seat = latest_seats.get(agent)
