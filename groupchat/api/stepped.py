"""A pattern whose replies and speakers come from another library's rules, one step of the engine at a time.

The problem. AgentChat's agents keep their own histories and its teams their own stop conditions, in objects that
programs subclass. The engine cannot render those prompts or try those conditions. Yet such a chat should be stored,
paused, approved and served like any other, which a scheduler of its own (`host.py`) would rule out.

So the engine keeps the loop, and a `SteppedPattern` answers two questions in it. In the phase `Reply` it writes the
speaker's next message, and in the phase `Follow` it names the next speaker. A message with tool calls goes through the
engine's own `Tools` step, with its approvals, and the speaker is then asked again.

The invariant. The pattern does its I/O through the `SteppedChat` that it is given, so that each call is counted and
recorded, and it keeps what it must remember in that chat's context, under names that begin with `RESERVED_PREFIX`. A
step that is taken again, after a pause or a crash, then finds what the last finished step left.

    class Echo(SteppedPattern):
        async def choose_speaker(self, chat, wanted):
            return Ending("it has spoken") if len(chat.messages) > 1 else "echo"
        async def write_reply(self, chat, speaker):
            return Message("assistant", chat.messages[-1].text)
"""

from __future__ import annotations

from abc import ABC, abstractmethod
from collections.abc import Awaitable, Callable, Mapping, Sequence
from dataclasses import replace
from typing import Any, TypeVar
from weakref import WeakKeyDictionary

from groupchat.agents.agent import AgentBase
from groupchat.api.host import Ending
from groupchat.context.variables import RESERVED_PREFIX, ContextVariables
from groupchat.engine.chat_view import running_frame
from groupchat.engine.effects import Fetch, Halt, RequestFingerprint, RunCode, Step
from groupchat.engine.flows.turns import GroupFlow
from groupchat.engine.frame import Frame
from groupchat.engine.group_plan import GroupPlan
from groupchat.engine.interfaces import Planner, TargetRunner, flows, runners
from groupchat.engine.replies.repair import AsWritten
from groupchat.engine.replies.source import ReplyContext, ReplySource
from groupchat.engine.replies.standard import replace_sources
from groupchat.engine.requests import ask_model, ask_person
from groupchat.engine.routes import route_to
from groupchat.handoffs.functions import SelectorTarget
from groupchat.handoffs.targets import TransitionTarget
from groupchat.messages.message import Content, Message, with_attachments
from groupchat.models.calls import ModelReply, ModelRequest
from groupchat.patterns.pattern import Pattern
from groupchat.state.last_message import last_said
from groupchat.state.phases import Draft, Follow
from groupchat.state.records import Question, Route

__all__ = ["RESERVED_PREFIX", "Ending", "SteppedChat", "SteppedPattern"]

T = TypeVar("T")

_kept_by_run: WeakKeyDictionary[Planner, dict[object, Any]] = WeakKeyDictionary()


class SteppedChat:
    """The running chat, as a `SteppedPattern` sees it."""

    def __init__(self, frame: Frame) -> None:
        self._frame = frame

    @classmethod
    def current(cls) -> SteppedChat:
        """Return the chat whose tool is running."""
        frame = running_frame()
        assert frame
        return cls(frame)

    @property
    def messages(self) -> Sequence[Message]:
        return self._frame.log

    @property
    def context(self) -> ContextVariables:
        return self._frame.context

    @property
    def tool_schemas(self) -> list[Mapping[str, Any]]:
        """Return the speaker's tools, in OpenAI's format."""
        return [offer.schema for offer in self._frame.member.tool_offers]

    def keep_for_run(self, make: Callable[[], T]) -> T:
        """Return the one object that `make` builds for this run of this conversation. It is never stored."""
        kept = _kept_by_run.setdefault(self._frame.run.plan, {})
        if self._frame.path not in kept:
            kept[self._frame.path] = make()
        found: T = kept[self._frame.path]
        return found

    async def call_model(self, request: ModelRequest) -> ModelReply:
        """Return a model's reply, as it comes. The text of a request whose purpose is "reply" may be streamed."""
        fingerprint = RequestFingerprint(history=request.messages_json.decode())
        text_filter = AsWritten if request.purpose == "reply" else None
        return await self._take(ask_model(self._frame, request, fingerprint, text_filter))

    async def call_recorded(self, function: Callable[[], Awaitable[dict[str, Any]]]) -> dict[str, Any]:
        """Await a function that does its own I/O and returns JSON data. A replay gives that data in its place."""

        def step() -> Step[dict[str, Any]]:
            fetched: dict[str, Any] = yield Fetch("agent", self._frame.member.name, "reply", lambda _: function())
            return fetched

        return await self._take(step())

    async def ask_person(self) -> Content | None:
        """Ask the speaker's person, or pause for them. Return None if they leave."""
        agent = self._frame.member.agent
        question = Question(self._frame.moment("input"), "input", f"{agent.name}: ", agent.name)
        answer = await self._take(ask_person(self._frame, question, agent))
        return None if answer.leaves else with_attachments(answer.text, answer.attachments)

    async def _take(self, step: Step[T]) -> T:
        driver = self._frame.run.driver
        if driver is None:
            raise Halt("cancelled", "the chat has stopped")
        return await driver.take_from_any_loop(self._frame, step)


class SteppedPattern(Pattern, ABC):
    """A group whose subclass writes each reply and chooses each speaker.

    The agents hold only names, descriptions and tools. `followers` lists who can speak after each, for `check` and
    `graph`. An agent that it leaves out can be followed by anyone.
    """

    def __init__(
        self,
        agents: Sequence[AgentBase],
        user_agent: AgentBase | None = None,
        followers: Mapping[str, Sequence[str]] | None = None,
    ) -> None:
        anyone = _NextSpeaker(next_speaker, targets=agents)
        super().__init__(agents[0], agents, user_agent, {"llm_config": False}, group_after_work=anyone)
        for agent in agents:
            listed = (followers or {}).get(agent.name)
            agent.handoffs.set_after_work(anyone if listed is None else _NextSpeaker(next_speaker, targets=listed))

    @property
    def termination_test(self) -> None:
        """Return no test, because `choose_speaker` decides when the chat ends."""

    @abstractmethod
    async def choose_speaker(self, chat: SteppedChat, wanted: str | None) -> str | Ending:
        """Name who speaks after the opening, a finished turn or a follow-up of the user, or end the chat.

        `wanted` is the first speaker that the caller chose with `start_with=`, if any.
        """

    @abstractmethod
    async def write_reply(self, chat: SteppedChat, speaker: str) -> Message | None:
        """Return the speaker's next message. One without tool calls ends its turn, and None says that a person left."""


def next_speaker(last_agent: object, messages: object, groupchat: object) -> None:
    """Give the step its name in diagrams and stored chats. `_NextSpeakerRunner` does the work."""


class _NextSpeaker(SelectorTarget):
    pass


def _pattern_of(frame: Frame) -> SteppedPattern:
    assert isinstance(frame.group.pattern, SteppedPattern)
    return frame.group.pattern


def _ask_for_speaker(frame: Frame, wanted: str | None = None) -> Step[None]:
    pattern = _pattern_of(frame)
    chosen = yield RunCode(pattern.choose_speaker, (SteppedChat(frame), wanted), is_bound=True)
    if isinstance(chosen, Ending):
        frame.end("termination", chosen.detail)
    else:
        frame.go(Follow(Route("agent", "pattern", f"{type(pattern).__name__} chose", chosen)))


@runners.serves(_NextSpeaker)
class _NextSpeakerRunner(TargetRunner[TransitionTarget]):
    def follow(self, frame: Frame, phase: Follow, target: TransitionTarget) -> Step[None]:
        return _ask_for_speaker(frame)


class _SteppedReply(ReplySource):
    name = "stepped"

    def reply(self, turn: ReplyContext) -> Step[Draft | Route]:
        name = turn.agent.name
        message = yield RunCode(_pattern_of(turn.frame).write_reply, (SteppedChat(turn.frame), name), is_bound=True)
        if message is None:
            return Route("end", "human_exit", f"{name} left the chat")
        return Draft(replace(message, name=name), typed=message.role == "user")


@flows.serves(SteppedPattern)
class _SteppedFlow(GroupFlow):
    def check(self, plan: Planner, group: GroupPlan) -> None:
        for member in group.members.values():
            replace_sources(member, [_SteppedReply()])
        super().check(plan, group)

    def open(self, frame: Frame, first: Route | None) -> Step[None]:
        if first:
            yield from _ask_for_speaker(frame, first.name)
        else:
            self._choose_speaker(frame)

    def after_follow_up(self, frame: Frame, had_ended: bool) -> None:
        self._choose_speaker(frame)

    def summary(self, frame: Frame) -> Step[str]:
        if frame.log and frame.log[-1].transit:  # the library's handoffs are plain tools, whose results are no answer
            return last_said([message for message in frame.log if not message.results])
        return (yield from super().summary(frame))

    def _choose_speaker(self, frame: Frame) -> None:
        route = route_to(frame, frame.group.pattern.group_after_work, "pattern", "the user has spoken")
        frame.go_unless_out_of_rounds(Follow(route))
