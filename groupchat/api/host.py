"""The door through which an outside scheduler runs its chats on this runtime.

The engine normally decides who speaks, what each agent is shown and when a tool runs. AutoGen's classic style cannot
work that way, because its programs override `send` and `receive` and edit each agent's histories. `compat` therefore
has a scheduler of its own. That scheduler should still not do I/O by itself, or its calls would escape budgets, events,
traces and cancellation.

`run_scheduler` starts an ordinary chat whose only job is to ask a `Scheduler` for one `Turn` after another, and to run
each. The scheduler is given a `Host`. Each method of the host has the chat's driver take one step, such as a model call
or a question to a person, and returns a plain value:

    class Echo:                                    # a scheduler, less `charge` and `summarize`
        def start(self, host): self.host, self.turns = host, 0
        async def next_turn(self):
            self.turns += 1
            return Turn(agent, "it is alone", self.speak) if self.turns == 1 else Ending("it has spoken")
        async def speak(self):
            reply = await self.host.call_model(agent, [Message("user", "Hello")])
            self.host.append(agent, [reply])

Two rules hold. A scheduler never sees a frame, a cursor, an effect or the driver, so those can change freely. And a
tool with a gate never runs through the host directly: `Host.call_tool` hands it to the engine's own tools step.

A scheduler's state is in its own Python objects, so its chat cannot be stored or paused.
"""

from __future__ import annotations

import sys
from collections.abc import Awaitable, Callable, Collection, Iterable, Mapping, Sequence
from contextvars import ContextVar
from copy import copy
from dataclasses import dataclass, replace
from typing import Any, Protocol, TypeVar
from weakref import WeakKeyDictionary

from groupchat._util.text import encodable
from groupchat.agents.agent import AgentBase
from groupchat.api import launch
from groupchat.api.agents import ConversableAgent
from groupchat.api.chats import Outcome
from groupchat.api.options import StartOptions
from groupchat.api.result import ChatResult
from groupchat.api.usage import cost_summary
from groupchat.callbacks.active_chat import chat_of
from groupchat.callbacks.run_context import with_run
from groupchat.engine.chat_view import running_frame
from groupchat.engine.effects import CallTool, Fetch, Halt, RunCode, Step
from groupchat.engine.flows.turns import DialogueFlow, GroupFlow
from groupchat.engine.frame import Frame
from groupchat.engine.group_plan import GroupPlan, MemberPlan, OwnedTool
from groupchat.engine.history.summaries import reflect
from groupchat.engine.interfaces import Planner, flows
from groupchat.engine.plan import merge_gates
from groupchat.engine.replies.drafts import validate_calls
from groupchat.engine.replies.source import ReplyContext, ReplyOutcome, ReplySource
from groupchat.engine.replies.standard import MODEL, replace_sources
from groupchat.engine.requests import ask_person
from groupchat.engine.steps.reply import first_draft
from groupchat.engine.targets.speaker_selection import pick_by_manager
from groupchat.engine.views import Views
from groupchat.handoffs.handoffs import OnCondition
from groupchat.handoffs.selection import GroupManagerSelectionMessageString
from groupchat.messages.message import Content, Message, MessageDict, ToolCall, ToolResult, with_attachments
from groupchat.models.config import LLMConfig
from groupchat.patterns.dialogue import DialoguePattern
from groupchat.patterns.pattern import Pattern
from groupchat.runtime import threads
from groupchat.runtime.driver import Driver
from groupchat.runtime.human_input import Human
from groupchat.runtime.settings import RunSettings
from groupchat.state.phases import Follow
from groupchat.state.records import Question, Route, Rule
from groupchat.tools.delegate import Delegate
from groupchat.tools.signature import ArgumentsError
from groupchat.tools.tool import Tool, ToolSource

__all__ = [
    "Ending",
    "Host",
    "Outcome",
    "RunSettings",
    "Scheduler",
    "StartOptions",
    "ToolSource",
    "Turn",
    "call_hook",
    "history_cut_of",
    "is_in_native_chat",
    "needs_tools_step",
    "run_scheduler",
    "running_host",
    "stop_as",
    "wait",
    "with_changing_tools",
    "with_code_runner",
    "withhold_tools",
]

T = TypeVar("T")

_ROUNDS_OF_ONE_CALL = 3  # the opening, the call and its result
# The event loops whose threads are waiting for the code that is running. They can take no step on its behalf.
_blocked_loops: ContextVar[tuple[object, ...]] = ContextVar("blocked_loops", default=())
# What each member was offered before `withhold_tools` first took any of it away.
_all_offers: WeakKeyDictionary[MemberPlan, tuple[dict[str, OwnedTool], dict[str, OnCondition]]] = WeakKeyDictionary()


@dataclass(frozen=True)
class Turn:
    """Who speaks next, why, and the function that plays the turn."""

    agent: AgentBase
    reason: str
    take: Callable[[], Awaitable[None]]


@dataclass(frozen=True)
class Ending:
    """Why nobody speaks next."""

    detail: str
    is_limit: bool = False  # the rounds ran out


class Scheduler(Protocol):
    """Decides the turns of one chat."""

    def start(self, host: Host) -> None:
        """Take the host. This runs inside the chat, so a change to an agent's config holds for that chat alone."""

    async def next_turn(self) -> Turn | Ending:
        """Return the next turn, or end the chat."""

    def charge(self, agent: AgentBase, cost: dict[str, Any]) -> None:
        """Note the model calls that were just made for an agent. `cost` has the shape of `ChatResult.cost`."""

    async def summarize(self) -> str:
        """Return the summary of the chat, which has ended."""


class Host:
    """Does a scheduler's I/O as steps of its chat, so that each is counted and reported like any other.

    Every method takes the agent on whose behalf it acts. That agent must be in the chat.
    """

    def __init__(self, frame: Frame, scheduler: Scheduler) -> None:
        self._frame = frame
        self._scheduler = scheduler
        self._turn: Turn | Ending | None = None
        self._pick_reason: str | None = None  # set when a model has picked the coming speaker
        self._outputs: dict[AgentBase, Any] = {}  # each agent's parsed `response_format`, until its reply is appended

    async def call_model(self, agent: AgentBase, messages: list[Message], config: LLMConfig | None = None) -> Message:
        """Return the reply of the agent's model to these messages. `config` replaces the agent's for this call."""

        def step(frame: Frame) -> Step[Message]:
            original = agent.llm_config
            agent.llm_config = config or original
            try:
                draft = yield from first_draft(frame, [MODEL], messages, is_final=True)
                assert draft
                draft = yield from validate_calls(ReplyContext(frame, {}), draft)
            finally:
                agent.llm_config = original
            self._outputs[agent] = draft.output
            return draft.message

        return await self._take_and_charge(agent, step)

    def offered_tools(self, agent: AgentBase) -> set[str]:
        """Return the names of the tools that the agent's model is offered."""
        schemas = agent.llm_config.tool_schemas if agent.llm_config else []
        offers = self._frame.group.members[agent.name].tool_offers
        return {offer.name for offer in offers} | {schema["function"]["name"] for schema in schemas}

    async def call_tool(
        self,
        agent: AgentBase,
        tool: Tool,
        call: ToolCall,
        offered_as: Iterable[Tool] = (),
        history: Callable[[], Sequence[Message]] = tuple,
    ) -> ToolResult:
        """Run a tool call, once its gates allow it.

        `offered_as` holds the other registrations of this tool, whose gates apply too. `history` returns the messages
        before the call, in which a grounded argument must occur.
        """
        for offered in offered_as:
            tool = merge_gates(offered, tool)
        if needs_tools_step(tool):
            return await self._call_in_tools_step(agent, tool, call, history() if tool.grounded else ())

        def step(frame: Frame) -> Step[ToolResult]:
            try:
                arguments = tool._signature.read(call.arguments)
            except ArgumentsError as error:
                return ToolResult(call.id, f"Error: bad arguments for {tool.name}: {error}.", failed=True)
            outcome = yield CallTool(tool, call, arguments, f"{frame.run.state.key}:{frame.moment(call.id)}")
            result: ToolResult = outcome.result
            return result

        frame = self._frame_for(agent)
        return await self._take(frame, step(frame))  # chats that the tool starts charge their own agents

    async def run_code(self, agent: AgentBase, run: Callable[[], str]) -> str:
        """Call a function that runs a model's code, and return its report."""
        return await self._take(self._frame_for(agent), _run_recorded(agent, run))

    async def ask_person(self, agent: AgentBase, prompt: str) -> Content:
        """Ask the agent's person. Return text, or a list of parts if the answer has files."""
        frame = self._frame  # not a copy, because the driver leaves the answer on the conversation's own cursor
        question = Question(frame.moment("input", len(frame.conversation.human_inputs)), "input", prompt, agent.name)
        answer = await self._take(frame, ask_person(frame, question, agent))
        return with_attachments(answer.text, answer.attachments)

    async def pick_speaker(
        self,
        manager: AgentBase,
        candidates: Sequence[AgentBase],
        messages: list[Message],
        last: AgentBase | None,
        instruction: str | None,
    ) -> AgentBase:
        """Have the manager's model pick one of the candidates. The scheduler is free to overrule the pick."""
        names = [agent.name for agent in candidates]
        wording = GroupManagerSelectionMessageString(instruction) if instruction else None

        def step(frame: Frame) -> Step[tuple[str, str]]:
            key = ("candidates", id(manager), *map(id, candidates))
            group = frame.run.plan.derived_group(key, lambda: _HostedPattern(candidates, self._scheduler, manager))
            view = _PickingFrame(frame, group, messages, last.name if last and last in candidates else None)
            phase = Follow(Route("manager", "manager", "the GroupChat selects with a model"))
            while view.picked is None:
                yield from pick_by_manager(view, phase, names, wording)
            return view.picked

        name, self._pick_reason = await self._take_and_charge(manager, step)
        return candidates[names.index(name)]

    async def summarize(self, agent: AgentBase, messages: list[Message], prompt: str) -> str:
        """Have the agent's model sum up these messages."""

        def step(frame: Frame) -> Step[str]:
            frame.log = messages
            return reflect(frame, {"summary_prompt": prompt}, agent, agent.llm_config or None)

        return await self._take_and_charge(agent, step)

    def append(self, agent: AgentBase, messages: Sequence[Message], silent: bool = False) -> None:
        """Add what the agent has said to the chat's log, as one round."""
        frame = self._frame
        writer = copy(frame)
        writer.silent = frame.silent or silent
        last = messages[-1]
        is_typed = last.role == "user" and frame.conversation.human_inputs[-1:] == [last.text]
        for message in messages:
            # A batch of results is named after the agent that asked for it.
            name = frame.log[-1].name if message.results and frame.log else agent.name
            writer.append(replace(message, name=name), is_typed)
        if output := self._outputs.pop(agent, None):
            frame.note_output(agent.name, output)
        frame.cursor.rounds += 1
        frame.cursor.last_speaker = frame.cursor.last_agent = agent.name if agent.name in frame.group.members else None

    def _frame_for(self, agent: AgentBase) -> Frame:
        """Return a copy of the frame in which this agent has the turn. The chat's real cursor does not move."""
        frame = copy(self._frame)
        frame.cursor = copy(frame.cursor)
        frame.set_speaker(agent.name)
        return frame

    async def _take_and_charge(self, agent: AgentBase, step: Callable[[Frame], Step[T]]) -> T:
        frame = self._frame_for(agent)
        calls = frame.conversation.model_calls
        known = len(calls)
        try:
            return await self._take(frame, step(frame))
        finally:
            if calls[known:]:
                self._scheduler.charge(agent, cost_summary(calls[known:]))

    async def _take(self, frame: Frame, step: Step[T]) -> T:
        driver = frame.run.driver
        assert driver
        return await driver.take_from_any_loop(frame, step)

    async def _call_in_tools_step(
        self, agent: AgentBase, tool: Tool, call: ToolCall, history: Sequence[Message]
    ) -> ToolResult:
        """Run the call in a short native chat, whose only agent makes just that call."""
        frame = self._frame
        outer = _settings_of(frame)
        request = Message("assistant", "", agent.name, [replace(call, id=call.id or "call")])
        caller = ConversableAgent(
            agent.name,
            agent.system_message,
            is_termination_msg=lambda message: False,
            human_input_mode="NEVER",
            llm_config=False,
            default_auto_reply=request.to_dict(),
            functions=[tool],
        )
        options = StartOptions(silent=True, human=_human_of(frame), on_tool_error=outer.on_tool_error)
        pattern = _OneCallPattern(caller, summary_method=None)
        pattern.outer_context_class = _share_with_inner_chat(frame, options, shares_context=True)
        opening = [message.to_dict() for message in (*history, Message("user", ""))]
        settings = RunSettings(console=outer.console, skips_last_chat=True)
        result, _, _ = await launch.start(pattern, opening, _ROUNDS_OF_ONE_CALL, options, settings)
        conversation = result.state.conversation
        for message in conversation.messages[conversation.opening :]:
            if message.results:
                return replace(message.results[0], call_id=call.id)
        if result.stop_reason != "awaiting_approval":
            raise stop_as(result)
        text = f"Not run: {tool.name} needs a person's approval, and the chat cannot pause for that here."
        return ToolResult(call.id, text, failed=True)

    def _route_to_next_turn(self) -> Step[Route]:
        turn = self._turn = yield RunCode(self._scheduler.next_turn, (), is_bound=True)
        if isinstance(turn, Ending):
            return Route("end", "termination", turn.detail)
        group = self._frame.group
        name = turn.agent.name if turn.agent.name in group.members else group.pattern.initial_agent.name
        pick_reason, self._pick_reason = self._pick_reason, None
        return Route("agent", "manager" if pick_reason else "pattern", pick_reason or turn.reason, name)


async def run_scheduler(
    scheduler: Scheduler,
    agents: Sequence[AgentBase],
    opening: Sequence[Message],
    options: StartOptions,
    settings: RunSettings | None = None,
) -> Outcome:
    """Run a chat whose turns the scheduler decides.

    Inside another chat, it inherits that chat's deps, owner and console. If the two have an agent in common, it also
    shares the context, and that agent keeps the instructions and the model that it has there.
    """
    settings = settings or RunSettings()
    pattern = _HostedPattern(agents, scheduler)
    inherited = StartOptions()
    if outer := running_frame():
        pattern.carried_over = {agent: (agent.system_message, agent.llm_config) for agent in agents if chat_of(agent)}
        shares_context = bool(pattern.carried_over) and "context_variables" not in options
        pattern.outer_context_class = _share_with_inner_chat(outer, inherited, shares_context)
        settings.console = settings.console or _settings_of(outer).console
    messages = [message.to_dict() for message in opening]
    return await launch.start(pattern, messages, sys.maxsize, {**inherited, **options}, settings)


def running_host(agent: AgentBase) -> Host | None:
    """Return the host of the chat that the calling code is in, if the agent is in it and it can take a step now."""
    frame = running_frame()
    if frame is None or not isinstance(frame.group.pattern, _HostedPattern):
        return None
    driver = frame.run.driver
    member = frame.group.members.get(agent.name)
    can_step = driver is not None and driver.loop not in _blocked_loops.get()
    return frame.group.pattern.host if can_step and member and member.agent is agent else None


def is_in_native_chat(agent: AgentBase) -> bool:
    """Tell whether the calling code is in a chat of this agent's that the engine schedules."""
    frame = running_frame()
    return bool(frame and chat_of(agent) and not isinstance(frame.group.pattern, _HostedPattern))


def needs_tools_step(tool: Tool) -> bool:
    """Tell whether a tool has something that only the engine's tools step honours: a gate, or an agent behind it."""
    return bool(tool.requires_approval or tool.grounded or isinstance(tool.func, Delegate))


def history_cut_of(result: ChatResult, agent_name: str) -> tuple[int, str] | None:
    """Return where the agent's history policy last cut the chat, and the note that stands for what came before."""
    cut = result.state.conversation.cursor.of(agent_name).cut
    return (cut.start, cut.note) if cut else None


def stop_as(result: ChatResult) -> BaseException:
    """Return what to raise so that the chat around a stopped one stops too, for the same reason."""
    return Halt(result.state.conversation.cursor.stop_reason or "cancelled", result.stop_detail)


def wait(function: Callable[..., Awaitable[T]], *args: Any) -> T:
    """Wait for an async function from sync code. If that blocks a chat's loop, `running_host` skips that chat."""
    token = _blocked_loops.set((*_blocked_loops.get(), threads.running_loop()))
    try:
        return threads.run_blocking(function, *args)
    finally:
        _blocked_loops.reset(token)


async def call_hook(hook: Callable[..., Any], args: Sequence[Any], kwargs: Mapping[str, Any]) -> Any:
    """Call a program's hook, sync or async, and pass it the `RunContext` if it asks for one."""
    if frame := running_frame():
        args, kwargs = with_run(hook, args, kwargs, frame.run_context())
    return await threads.call(hook, args, kwargs)


def with_code_runner(
    sources: list[T], find_code: Callable[[Any, list[MessageDict]], Callable[[], str] | None]
) -> list[T | ReplySource]:
    """Have an agent in a native chat run code before its model is asked. Call it from `AgentBase._reply_sources`.

    `find_code(agent, messages)` returns a function that runs the code and reports on it, or None if there is no code.
    """
    return _before_model(sources, _CodeRunner(find_code))


def with_changing_tools(sources: list[T], current_tools: Callable[[], Sequence[Tool]]) -> list[T | ReplySource]:
    """Replace an agent's tools before each reply of its model. Call this from `AgentBase._reply_sources`.

    The tools are not stored, so this suits only chats that are never resumed.
    """
    return _before_model(sources, _ToolRefresher(current_tools))


def withhold_tools(agent: AgentBase, names: Collection[str], with_handoffs: bool) -> None:
    """Stop offering these tools to the agent's model, and offer its others again.

    Inside a chat this holds for the rest of the run. Outside one it removes the tools from the agent.
    """
    frame = running_frame()
    member = frame.group.members.get(agent.name) if frame and chat_of(agent) else None
    if member is None:
        for name in () if chat_of(agent) else names:
            agent.remove_tool_for_llm(name)
        return
    tools, handoffs = _all_offers.setdefault(member, (member.tools, member.handoffs))
    member.tools = {key: owned for key, owned in tools.items() if owned.tool.name not in names}
    member.handoffs = {} if with_handoffs else handoffs


def _before_model(sources: list[T], added: ReplySource) -> list[T | ReplySource]:
    position = next(position for position, source in enumerate(sources) if source is MODEL)
    return [*sources[:position], added, *sources[position:]]


def _settings_of(frame: Frame) -> RunSettings:
    driver = frame.run.driver
    return driver.settings if isinstance(driver, Driver) else RunSettings()


def _human_of(frame: Frame) -> Human:
    """Return the `human=` of the innermost chat that has set one."""
    settings = _settings_of(frame)
    return _human_of(settings.outer_frame) if settings.human == "console" and settings.outer_frame else settings.human


def _share_with_inner_chat(outer: Frame, options: StartOptions, shares_context: bool) -> type | None:
    """Add what an inner chat inherits to its options. Return the class of the context, if that is shared."""
    options["deps"] = outer.run.deps
    options["owner"] = outer.run.state.owner
    if not shares_context:
        return None
    options["context_variables"] = outer.context
    return outer.context_class


def _run_recorded(agent: AgentBase, run: Callable[[], str]) -> Step[str]:
    """Run code as a recorded call, so that neither a replay nor a resume runs it again."""

    async def fetch(on_text: object) -> dict[str, Any]:
        return {"text": encodable(await threads.call(run, ()))}

    fetched = yield Fetch("code", agent.name, "run", fetch)
    return str(fetched["text"])


class _HostedPattern(Pattern):
    """The pattern of a chat that a scheduler runs.

    A scheduler may have two agents with the same name, and a pattern may not. Only the first is registered, and the
    other's turns are recorded under that name.
    """

    def __init__(self, agents: Sequence[AgentBase], scheduler: Scheduler, manager: AgentBase | None = None) -> None:
        first_of_name = {agent.name: agent for agent in reversed(agents)}
        unique = [agent for agent in agents if first_of_name[agent.name] is agent]
        super().__init__(unique[0], unique, group_manager_args={"llm_config": False})
        self.scheduler = scheduler
        self.manager = manager or self.manager
        self.host: Host | None = None
        self.outer_context_class: type | None = None
        self.carried_over: dict[AgentBase, tuple[str, Any]] = {}  # each agent's instructions and config in that chat

    @property
    def termination_test(self) -> None:
        """Return no test, because the scheduler decides when the chat ends."""


def _host_of(frame: Frame) -> Host:
    pattern = frame.group.pattern
    assert isinstance(pattern, _HostedPattern) and pattern.host
    return pattern.host


@flows.serves(_HostedPattern)
class _HostedFlow(GroupFlow):
    follows_handoffs = False

    def check(self, plan: Planner, group: GroupPlan) -> None:
        for member in group.members.values():
            replace_sources(member, [_ScheduledTurn()])
        plan.check_members(group)

    def open(self, frame: Frame, first: Route | None) -> Step[None]:
        pattern = frame.group.pattern
        assert isinstance(pattern, _HostedPattern)
        frame.context_class = frame.context_class or pattern.outer_context_class
        for agent, (system_message, llm_config) in pattern.carried_over.items():
            if chat_of(agent):
                agent.update_system_message(system_message)
                agent.llm_config = llm_config
        host = pattern.host = Host(frame, pattern.scheduler)
        pattern.scheduler.start(host)
        frame.go(Follow((yield from host._route_to_next_turn())))

    def summary(self, frame: Frame) -> Step[str]:
        host = _host_of(frame)
        if isinstance(host._turn, Ending) and host._turn.is_limit:
            frame.cursor.stop_reason = "max_rounds"
        summary: str = yield RunCode(host._scheduler.summarize, (), is_bound=True)
        return summary


class _ScheduledTurn(ReplySource):
    """Plays the scheduler's turn, which writes to the log through `Host.append`, and then asks for the next."""

    name = "classic"

    def reply(self, turn: ReplyContext) -> Step[Route]:
        host = _host_of(turn.frame)
        assert isinstance(host._turn, Turn)
        yield RunCode(host._turn.take, (), is_bound=True)
        return (yield from host._route_to_next_turn())


class _OneCallPattern(DialoguePattern):
    """The pattern of the chat in which a gated call runs. It works on the very context of the chat around it."""

    outer_context_class: type | None = None


@flows.serves(_OneCallPattern)
class _OneCallFlow(DialogueFlow):
    def open(self, frame: Frame, first: Route | None) -> Step[None]:
        assert isinstance(frame.group.pattern, _OneCallPattern)
        frame.context_class = frame.group.pattern.outer_context_class
        return super().open(frame, first)


class _PickingFrame(Frame):
    """A frame over the scheduler's own messages, which notes who is picked and gives nobody the turn."""

    def __init__(self, frame: Frame, group: GroupPlan, messages: list[Message], last_speaker: str | None) -> None:
        vars(self).update(vars(frame))
        self.group = group
        self.cursor = copy(frame.cursor)
        self.set_speaker(last_speaker)
        self.log = messages
        self.views = Views(group, messages)
        self.picked: tuple[str, str] | None = None  # the name and the reason

    def give_turn(self, name: str, rule: Rule, reason: str) -> None:
        self.picked = (name, reason)


@dataclass
class _CodeRunner(ReplySource):
    find_code: Callable[[Any, list[MessageDict]], Callable[[], str] | None]
    name: str = "code blocks"

    def reply(self, turn: ReplyContext) -> Step[ReplyOutcome]:
        messages = yield from turn.messages()
        run = yield RunCode(self.find_code, (turn.agent, messages))
        return turn.draft((yield from _run_recorded(turn.agent, run))) if run else None


@dataclass
class _ToolRefresher(ReplySource):
    current_tools: Callable[[], Sequence[Tool]]
    name: str = "changing tools"

    def reply(self, turn: ReplyContext) -> Step[ReplyOutcome]:
        turn.member.replace_tools((yield RunCode(self.current_tools, ())))
        return None
