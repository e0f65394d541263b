"""`Frame`: a conversation together with the plan of its group, for one run. Every step works on a frame."""

from __future__ import annotations

from collections.abc import Callable, Mapping
from copy import copy
from dataclasses import replace
from typing import TYPE_CHECKING, Any, Protocol, TypeVar

from msgspec import field

from groupchat import events
from groupchat._util.structs import Struct
from groupchat._util.text import encodable, shortened, suggest
from groupchat.agents.agent import AgentBase
from groupchat.agents.transcript import seen_by
from groupchat.callbacks.active_chat import Agent
from groupchat.callbacks.run_context import RunContext
from groupchat.context.copies import private_copy
from groupchat.context.typed import live_view
from groupchat.context.variables import ContextVariables
from groupchat.engine.group_plan import GroupPlan, MemberPlan
from groupchat.engine.views import Views, mask_withheld
from groupchat.errors import ResumeError
from groupchat.messages.attachments import ChatFile, files_in
from groupchat.messages.message import Message, MessageDict, attachments_of
from groupchat.models.config import LLMConfig
from groupchat.state.chat import ChatState, Conversation, Path
from groupchat.state.outputs import Output
from groupchat.state.phases import Phase, Reply, Resumable, Summary, TurnEnd, Update
from groupchat.state.records import Decision, Retry, Rule, StopReason

if TYPE_CHECKING:
    from asyncio import AbstractEventLoop

    from groupchat.agents.redactor import Redactor
    from groupchat.engine.effects import Step
    from groupchat.engine.interfaces import Planner

T = TypeVar("T")


class StepTaker(Protocol):
    """The driver, as seen by code that calls back into its running chat."""

    @property
    def loop(self) -> AbstractEventLoop: ...

    async def take_from_any_loop(self, frame: Frame, step: Step[T]) -> T:
        """Run one step to its end on `loop`, from whichever loop the caller is on."""


class Run(Struct):
    """What the frames of one run share."""

    state: ChatState
    plan: Planner
    deps: Any
    context_window: Callable[[LLMConfig], int | None]
    redactor: Redactor | None = None
    outbox: list[events.Event] | None = None  # None when nobody listens
    changed: dict[Path, Conversation] = field(default_factory=dict)  # since the last commit
    configs: dict[int, Any] = field(default_factory=dict)  # set by hooks; never stored, since they hold keys
    driver: StepTaker | None = None  # None once the run has stopped
    outer: Run | None = None  # the run whose tool or hook has started this chat
    asked_directly: Agent | None = None  # an agent whose own `generate_reply` has started this chat
    repairs_replies: bool = True  # False in the replay of a run that took every reply as it came
    has_default_checks: bool = True  # False in the replay of a run from before format 3
    picking_style: int = 0  # the first way of asking for a speaker that the provider has not refused
    picking_tokens: float | None = None  # how much history the manager's model is known to take

    def redacted(self, value: T) -> T:
        return self.redactor.value(value) if self.redactor else value


class Frame:
    def __init__(
        self,
        run: Run,
        group: GroupPlan,
        conversation: Conversation,
        context: ContextVariables,
        parent: Frame | None = None,
        path: Path = (),
    ) -> None:
        self.run = run
        self.group = group
        self.conversation = conversation
        self.context = context
        self.parent = parent
        self.path = path
        self.cursor = conversation.cursor
        self.log = conversation.messages
        self.views = Views(group, self.log)
        self.call_ids = {call.id for message in self.log for call in message.tool_calls}
        self.silent: bool = parent.silent if parent else False
        self.is_delegated = False  # whether a model wrote its opening
        self.overlaps: bool = parent.overlaps if parent else False  # its blocking code must not hold up other work
        inherits = conversation.context is None or self.cursor.is_branch
        outer_class = parent.context_class if parent and inherits else None
        self.context_class: type | None = outer_class or group.pattern._context_class
        self._check_names()
        self.member: MemberPlan = group.members[self.cursor.speaker or group.pattern.initial_agent.name]  # has the turn

    @property
    def root(self) -> Frame:
        """Return the frame of the main chat, which is the only one with an inbox."""
        return self.parent.root if self.parent else self

    @property
    def is_preempted(self) -> bool:
        """Tell whether nested work must be dropped, because a person has stopped the chat or taken it over."""
        main = self.root.cursor
        return bool(main.inbox) and (main.is_overruled or main.next_holder is not None)

    @property
    def has_default_checks(self) -> bool:
        """Whether the speaker's model is checked and guided unasked. An agent of `compat` acts as its original did."""
        return self.run.has_default_checks and self.member.agent._repairs_replies

    @property
    def counterpart(self) -> AgentBase:
        """Return the agent that the speaker is talking to."""
        return self.group.flow.partner_of(self.group, self.member.agent)

    @property
    def instructions(self) -> str:
        """Return the speaker's system message, followed by its memory."""
        agent = self.member.agent
        memory = self.cursor.of(agent.name).memory
        return f"{agent.system_message}\n\n{memory}" if memory else agent.system_message

    def copy_for_concurrent_step(self) -> Frame:
        """Copy the frame for a step that runs concurrently with others.

        The copy has a private context, whose changes are shared when the step ends.
        """
        twin = copy(self)
        twin.context = private_copy(self.context)
        twin.overlaps = True
        return twin

    # Moving on

    def go(self, phase: Phase) -> None:
        self.cursor.go(phase)

    def go_unless_out_of_rounds(self, phase: Resumable) -> None:
        """Go to `phase` if the chat has rounds left. Otherwise stop, so that a resumed chat continues there."""
        if self.cursor.rounds < self.cursor.max_rounds:
            self.go(phase)
        else:
            self.stop("max_rounds", f"the chat has used its {self.cursor.max_rounds} rounds", resume=phase)

    def end_turn(self, then: Resumable) -> None:
        """Go on to `then` after a turn, by way of the pattern's `stop_when` if it has one."""
        if self.group.pattern.stop_when is None:
            self.go_unless_out_of_rounds(then)
        else:
            self.go(TurnEnd(then))

    def give_turn(self, name: str, rule: Rule, reason: str) -> None:
        self.decide(name, rule, reason)
        self.set_speaker(name)
        if rule not in ("tool_results", "late_result", "routine"):
            self.cursor.turn_start = len(self.log)
        self.emit(events.TurnStarted, self.cursor.rounds + 1)
        self.cursor.go(Update() if self.group.has_memory or self.member.prepares_turn else Reply())

    def set_speaker(self, name: str | None) -> None:
        self.cursor.speaker = name
        self.member = self.group.members[name or self.group.pattern.initial_agent.name]

    def end(self, rule: Rule, reason: str) -> None:
        self.decide(None, rule, reason)
        self.stop("terminated", reason)

    def stop(self, reason: StopReason, detail: str, resume: Resumable | None = None) -> None:
        self.cursor.stop_reason = reason
        self.cursor.stop_detail = detail
        self.go(Summary(resume))

    # Writing down

    def emit(self, kind: Callable[..., events.Event], *values: Any, agent: str | None = None) -> None:
        if self.run.outbox is not None:
            self.run.outbox.append(kind(self.run.state.chat_id, self.path, agent or self.cursor.speaker, *values))

    def append(self, message: Message, typed: bool = False) -> None:
        speaker = self.group.members.get(message.name or "")
        if speaker and speaker.agent.audience == "staff":
            message = replace(message, staff_only=True)
        self.log.append(message)
        if typed:
            self.cursor.output = None  # the structured output answered an earlier message of the user
        if self.run.outbox is not None:
            silent = self.silent or bool(speaker and speaker.agent.silent)
            self.emit(events.MessageAdded, message, len(self.log) - 1, typed, silent, agent=message.name)

    def decide(self, chosen: str | None, rule: Rule, reason: str) -> None:
        """Record a routing decision, with the checks that were made since the previous decision."""
        decision = Decision(len(self.log), self.cursor.speaker, chosen, rule, reason, self.cursor.checks)
        self.conversation.decisions.append(decision)
        self.emit(events.Routed, decision)
        self.cursor.checks = []

    def note_output(self, agent: str, output: Output) -> None:
        """Record that the latest message is this agent's reply in a `response_format`."""
        self.cursor.output = self.cursor.of(agent).output = replace(output, at=len(self.log) - 1)

    def note_retry(self, agent: str, reason: str, wait_seconds: float = 0.0, call: int | None = None) -> None:
        reason = encodable(shortened(self.run.redacted(reason), 300))
        self.conversation.retries.append(Retry(len(self.log), agent, reason, wait_seconds, call))

    def touch(self) -> None:
        """Mark this conversation as changed, so that the next commit stores it."""
        self.run.changed[self.path] = self.conversation

    def merge_context(self, values: Mapping[str, Any] | None) -> None:
        own = getattr(values, "data", values) is self.context.data
        if values is not None and not own:
            self.context.update(values)

    # Reading

    def moment(self, *parts: object) -> str:
        """Return an id for the current position in this conversation, which is the same in a resumed run."""
        return "-".join(map(str, (*self.path, f"m{len(self.log)}", *parts)))

    def run_context(self, idempotency_key: str | None = None) -> RunContext[Any, Any]:
        state = self.run.state
        return RunContext(
            deps=self.run.deps,
            context=live_view(self.context_class, self.context) if self.context_class else self.context,
            chat_id=state.chat_id,
            chat_key=state.key,
            owner=state.owner,
            agent=self.member.agent,
            idempotency_key=idempotency_key or f"{state.key}:{self.moment(self.cursor.phase.name)}",
            _find_output=self.output_of,
            _find_files=self.files,
        )

    def files(self) -> list[ChatFile]:
        """Return the files that the speaker may see, here and in the chats around this one."""
        found = self.parent.files() if self.parent else []
        tools: dict[str, str] = {}
        for message in self.log_of(self.member.agent):
            if message.audience in (None, self.member.name):
                tools.update((call.id, call.name) for call in message.tool_calls)
                found += files_in(attachments_of(message.content))
                for result in message.results:
                    found += files_in(result.attachments, tools.get(result.call_id, ""))
        return list(dict.fromkeys(found))

    def output_of(self, name: str) -> Any:
        """Return an agent's latest parsed reply in this conversation, or else in the conversations around it."""
        found = self.conversation.output_of(name)
        return self.parent.output_of(name) if found is None and self.parent else found

    def last_public(self) -> Message | None:
        for message in reversed(self.log):
            if message.audience is None:
                return message
        return None

    def withheld_from(self, name: str) -> list[int]:
        return self.cursor.agents[name].withheld if name in self.cursor.agents else []

    def log_of(self, agent: Agent) -> list[Message]:
        """Return the log, with a placeholder for each message that this agent's guardrails have withheld."""
        return mask_withheld(self.log, self.withheld_from(agent.name))

    def messages_for(self, agent: Agent) -> list[MessageDict]:
        return seen_by(agent.name, self.log_of(agent))

    def _check_names(self) -> None:
        cursor = self.cursor
        have_spoken = [name for name, agent in cursor.agents.items() if agent.turns]
        for name in (cursor.speaker, cursor.last_speaker, *have_spoken):
            if name is not None and name not in self.group.members:
                hint = suggest(name, self.group.members)
                raise ResumeError(
                    f"This chat has an agent called {name!r}, and the pattern has none.{hint} "
                    "Resume it with the pattern that it was started with, "
                    f"or give its successor former_names=[{name!r}]."
                )
