"""The classic scheduler, which decides the turns of a chat in AutoGen's classic style.

**Why there is a second scheduler.** In AutoGen, a chat is a recursion: `a.send(message, b)` calls `b.receive`, which
calls `b.generate_reply`, and then `b.send`. Programs override each of those methods, insert functions into the list of
reply functions, and edit the history that an agent keeps for each partner. groupchat's engine has one shared log and
calls no such methods, so it cannot run those programs. This package keeps AutoGen's methods and histories, and leaves
all I/O to the runtime.

**Turns.** The recursion is unrolled, so that a long chat does not overflow the stack. The runtime asks a
`ClassicScheduler` for the next turn, plays it, and asks again. A turn generates one reply and sends it, through the
program's overrides. While it sends, `scheduler.delivery` names the sender and the recipient. When `receive` meets that
delivery, it does not reply. It only notes that a reply is wanted, and that reply becomes the next turn.

A stack of `TurnOrder`s decides whose turn it is. `user.initiate_chat(manager, message="Hi")` goes like this:

    TwoAgentOrder   sends "Hi" from the user to the manager, who is asked for a reply
    turn: manager   its reply function, `run_group`, pushes a GroupOrder
    GroupOrder      passes "Hi" on to every member, and selects the writer
    turn: writer    generates a reply from its own history, and sends it to the manager
    GroupOrder      passes that on, finds that it ends the chat, and is popped
    TwoAgentOrder   has nobody waiting for a reply, so the chat ends

**The invariant.** Nothing here calls a model, runs a tool or code block for a turn, or asks a person by itself. Each of
those goes through the chat's `Host` (see `host_calls.py`), so budgets, events, traces and approvals apply as in any
chat. Each message that a turn sends is also added to the runtime's log, once. Models are shown the agents' histories,
and never that log.

**Calls from outside a turn.** A program may call `generate_reply`, `execute_function` or `send` at any time.
`run_in_chat` uses the running chat if the agent is in one, and otherwise starts a silent chat of a single turn. A
message that the program sends by itself has no delivery, so the reply to it is a new chat.

**What it cannot do.** The histories and the stack are Python objects, so a classic chat cannot be stored or paused. A
chat that needs that, or whose agents use handoffs, guardrails or another native feature, runs on the engine instead.
`two_agent_chat.is_classic` decides.
"""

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
from groupchat.callbacks.active_chat import chat_of, last_chats

running_scheduler: ContextVar[ClassicScheduler | None] = ContextVar("running_scheduler", default=None)
T = TypeVar("T")

_INHERITED_OPTIONS = ("human", "silent", "deps", "on_event", "on_tool_error", "stream", "owner")


class TurnOrder(Protocol):
    """A rule for who speaks next: that of two agents, that of a group, or a single job."""

    async def next_turn(self) -> Turn | Ending: ...


@dataclass
class Delivery:
    """The message that the current turn is sending.

    `send` and `receive` note their progress here. If the recipient is asked to reply, that becomes the next turn.
    """

    sender: Any
    recipient: Any
    is_logged: bool = False
    is_received: bool = False
    wants_reply: bool = False
    answer_at_once: Callable[[], Awaitable[None]] | None = None  # set if an override of `receive` expects that


@dataclass(eq=False)
class ClassicScheduler:
    """The state of one classic chat while it runs. It implements the host's `Scheduler`."""

    members: list[Any]
    is_async: bool
    cache: Mapping[str, Any] | None = None  # settings for each model call
    turn_orders: list[TurnOrder] = field(default_factory=list)  # a stack, whose last item decides
    delivery: Delivery | None = None
    replying_agent: Any = None  # whose reply the turn waits for directly; such a manager's group can join this chat
    callers: dict[str, Any] = field(default_factory=dict)  # by call id: the agent whose model made the call
    refusals: dict[str, str] = field(default_factory=dict)  # by call id: why the call must not run
    options: Any = field(default_factory=dict)  # the keywords that it shares with `initiate_group_chat`
    write_summary: Callable[[], Awaitable[str]] | None = None
    ending: Ending | None = None
    host: Host = field(init=False)

    def start(self, host: Host) -> None:
        """Keep the host, and point each member's model at the chat's cache, if it has one."""
        self.host = host
        for agent in self.members if self.cache else ():
            if agent.llm_config and chat_of(agent):
                agent.llm_config = {**agent.llm_config, **(self.cache or {})}

    async def next_turn(self) -> Turn | Ending:
        """Ask the innermost turn order. Once that has ended, go on with the order around it."""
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
    """Return the options that a new chat takes over from the classic chat that is running, if any."""
    outer = running_scheduler.get()
    return {key: outer.options[key] for key in _INHERITED_OPTIONS if outer and key in outer.options}


async def run_classic_chat(
    scheduler: ClassicScheduler,
    options: Mapping[str, Any],
    opening: Mapping[str, Any],
    settings: RunSettings | None = None,
) -> Outcome:
    """Run a chat to its end. Inside another classic chat, it inherits the options that it does not set."""
    scheduler.options = {**inherited_options(), **options}
    token = running_scheduler.set(scheduler)
    try:
        with chat_local_histories():
            return await run_scheduler(
                scheduler, scheduler.members, as_messages([opening]), scheduler.options, settings
            )
    finally:
        running_scheduler.reset(token)
        for agent in () if settings and settings.skips_last_chat else scheduler.members:
            note_classic_use(agent)


async def run_with_host(agent: Any, job: Callable[[Host], Awaitable[T]]) -> T:
    """Call a job with the host of the agent's running chat. If there is none, start a chat for the job."""

    async def do() -> T:
        host = running_host(agent)
        assert host
        return await job(host)

    return await run_in_chat(agent, do)


async def run_in_chat(agent: Any, job: Callable[[], Awaitable[T]], is_async: bool = False) -> T:
    """Run a job inside the agent's running chat. If there is none, start a chat for the job."""
    return await job() if running_host(agent) else (await run_in_new_chat(agent, job, is_async))[0]


async def run_in_new_chat(agent: Any, job: Callable[[], Awaitable[T]], is_async: bool) -> tuple[T, ChatResult]:
    """Run a job as the only turn of a silent chat, and return the job's value and the chat's result.

    The agent does not show this chat as its latest.
    """
    outer = running_scheduler.get()
    single_job = _SingleJob(agent, job)
    scheduler = ClassicScheduler([agent], is_async, outer.cache if outer else None, [single_job])
    if outer:
        scheduler.callers = outer.callers
        scheduler.refusals = outer.refusals
    result, _, _ = await run_classic_chat(
        scheduler, {"silent": True}, {"content": ""}, RunSettings(skips_last_chat=True)
    )
    if not single_job.outcomes:
        raise stop_as(result)
    return single_job.outcomes[0], result


class _SingleJob:
    """The turn order of a chat that exists only to run one job."""

    def __init__(self, agent: Any, job: Callable[[], Awaitable[Any]]) -> None:
        self._agent = agent
        self._job = job
        self.outcomes: list[Any] = []

    async def next_turn(self) -> Turn | Ending:
        return Ending("it has answered") if self.outcomes else Turn(self._agent, "it was asked directly", self._do)

    async def _do(self) -> None:
        self.outcomes.append(await self._job())


def shows_native_chat(agent: Any) -> bool:
    """Tell whether `chat_messages` should show a native chat: the running one, or the agent's latest."""
    if chat_of(agent):
        return is_in_native_chat(agent)
    is_native_latest = last_chats.get(agent) not in (None, agent._histories.last_chat)
    return is_native_latest and chat_local.get() is None


def note_classic_use(agent: Any) -> None:
    """Record that the agent's classic histories are now newer than its latest native chat."""
    if hasattr(agent, "_histories"):
        agent._histories.last_chat = last_chats.get(agent)
