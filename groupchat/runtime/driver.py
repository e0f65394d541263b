"""The driver: the one loop that runs a chat.

The problem. A chat calls models, tools and people, and its process can die at any moment. It must then go on without
repeating what was finished, and without having told anyone of something that the store never got. If each feature did
its own I/O, each would have to get that right.

So the engine does no I/O. It has one generator for each phase of a conversation, and one run of such a generator is a
step. When a step needs something from the world, it yields an effect. The driver performs the effect, and sends the
outcome back into the generator, or throws the error into it. When the step ends, it has set the cursor's next phase,
and the driver takes the step for that one. The loop ends at the phase `Done`, or when a `Halt` stops it, as for a
pause.

The invariant. Before each effect, the driver first commits what has changed, then tells the listeners, and only then
performs the effect. A step writes an effect's outcome into the state only after it has it. So the store always holds a
state from which the unfinished step can be taken again, and only the effect that was in flight is in doubt.

An example. An agent's model calls a tool:

    Reply    yields CallModel    commit, tell, call the model; the step keeps the reply as a draft
    Send     yields nothing      the draft joins the log
    Tools    yields CallTool     commit the reply and that the call has started, tell, call the tool
    Send     yields nothing      the result joins the log, and is committed before the next effect

If the process dies inside the tool, a new run starts at `Tools`. It does not ask the model again, and `state/calls.py`
says what it does about the tool.

The journal is where commits go. It also records the outcomes of model calls, tool calls and answers, which a replay
plays back in their place. `RunCode`, which calls a hook or a condition, is not recorded, and runs again. A chat with no
store has no journal. A nested chat is an effect too: `RunChats` has this same driver run the child's frame.
"""

from __future__ import annotations

import asyncio
from collections.abc import Awaitable, Callable, Sequence
from contextlib import AsyncExitStack, nullcontext
from functools import partial
from time import perf_counter
from typing import Any, TypeVar
from weakref import WeakValueDictionary, proxy

from groupchat import events
from groupchat._util.structs import Struct
from groupchat.callbacks.active_chat import active_chat
from groupchat.callbacks.run_context import takes_run, with_run
from groupchat.engine import machine
from groupchat.engine.chat_view import ActiveFrame
from groupchat.engine.context_changes import save_context
from groupchat.engine.effects import (
    Ask,
    CallModel,
    CallTool,
    Effect,
    Fetch,
    Halt,
    OutOfTime,
    PreviewCall,
    RunChats,
    RunCode,
    RunSteps,
    Step,
)
from groupchat.engine.frame import Frame, Run
from groupchat.engine.history.window import check_policy
from groupchat.engine.plan import Plan
from groupchat.engine.submission import EXPIRED, take_answer
from groupchat.runtime import human_input, parallel, threads
from groupchat.runtime.journal import Journal
from groupchat.runtime.model_calls import ModelCalls
from groupchat.runtime.settings import RunSettings
from groupchat.runtime.tool_calls import call_function, run_preview, run_tool
from groupchat.state.phases import NEXT, Done, Open, ReadInbox, Tools
from groupchat.state.records import Answer, Question, ToolOutcome
from groupchat.tools.tool import Tool

T = TypeVar("T")

# The phases before which the store's inbox is checked. A posted message joins the log only between two others, but
# `Tools` checks too, since the message may withdraw a call.
_LOOKS_FOR_POSTS = {Tools, *(phase for phase, following in NEXT.items() if ReadInbox in following)}
# The blocking calls that outlived their run, by idempotency key. Each goes from here when its thread lets go of it.
_left_running: WeakValueDictionary[str, threads.BlockingCall] = WeakValueDictionary()


class LateTool(Struct):
    """A blocking tool that was still running when its chat was cancelled, and the step that waits for it."""

    frame: Frame
    step: Step[Any]
    effect: CallTool
    call: threads.BlockingCall


class Driver:
    def __init__(self, run: Run, plan: Plan, settings: RunSettings) -> None:
        self.run = run
        self.settings = settings
        self.journal: Journal | None = None
        self.loop = asyncio.get_running_loop()
        self.connections: AsyncExitStack | None = None  # of the tool sources
        self.models = ModelCalls(proxy(self))  # with no cycle, a finished chat is freed at once
        self.late_tools: list[LateTool] = []
        self._plan = plan
        self._opened: dict[int, Sequence[Tool]] = {}
        self._recording = asyncio.Lock()
        self._asking = asyncio.Lock()
        self._exclusive = asyncio.Lock()
        self._clock_zero = perf_counter() - run.state.seconds
        run.outbox = [] if settings.listeners else None
        run.driver = self
        run.outer = settings.outer_frame.run if settings.outer_frame else None

    @property
    def seconds(self) -> float:
        """Return how long the chat has run, without the waits for a person."""
        return perf_counter() - self._clock_zero

    async def prepare(self) -> None:
        """Check the models and open the tool sources that the plan has gained."""
        plan = self._plan
        while plan.unchecked:
            await self.models.check(*plan.unchecked.pop(next(iter(plan.unchecked))))
        while plan.unopened:
            member, source = plan.unopened.pop(0)
            if id(source) not in self._opened:
                self.connections = self.connections or AsyncExitStack()
                self._opened[id(source)] = await self.connections.enter_async_context(source.open())
            for tool in self._opened[id(source)]:
                member.add_from_source(tool, source)
        for agent in plan.agents.values():
            check_policy(agent, self.run.context_window)

    async def drive(self, frame: Frame) -> None:
        """Run one conversation to its end."""
        cursor = frame.cursor
        if self._plan.unchecked or self._plan.unopened:
            await self.prepare()
        cursor.pending = []  # a step that still needs an answer asks again
        frame.emit(events.ChatStarted, frame.conversation.label, not isinstance(cursor.phase, Open), frame.silent)
        token = active_chat.set(ActiveFrame(frame))
        ending: tuple[str, str] = ("error", "")
        journal = self.journal
        try:
            while type(cursor.phase) is not Done:
                if journal and journal.may_have_posts and type(cursor.phase) in _LOOKS_FOR_POSTS:
                    await self._collect_posts(frame, journal)
                speaker, at = cursor.speaker, len(frame.log)
                step = machine.next_step(frame)
                if effect := next(step, None):  # most steps have none
                    await self._finish(frame, step, effect, speaker, at)
            ending = (cursor.stop_reason or "terminated", cursor.stop_detail)
        except Halt as halt:
            ending = (halt.reason, halt.detail)
            raise
        except (asyncio.CancelledError, OutOfTime):
            ending = ("cancelled", "")
            raise
        finally:
            active_chat.reset(token)
            frame.touch()
            if frame.parent:
                frame.emit(events.ChatEnded, *ending)
        if frame.parent and self.journal:
            await self.record(frame)  # its parent may go on waiting for others

    async def take(self, frame: Frame, step: Step[T], outcome: Any = None) -> T:
        """Run one step, or the rest of one that has been waiting for `outcome`."""
        speaker, at = frame.cursor.speaker, len(frame.log)
        try:
            effect = step.send(outcome)
        except StopIteration as finished:
            result: T = finished.value
        else:
            result = await self._finish(frame, step, effect, speaker, at)
        if outcome is not None:
            save_context(frame, speaker, at)
        return result

    async def take_from_any_loop(self, frame: Frame, step: Step[T]) -> T:
        """Run one step on the chat's own loop, from whichever loop the caller is on."""
        if self.loop is asyncio.get_running_loop():
            return await self.take(frame, step)
        return await asyncio.wrap_future(asyncio.run_coroutine_threadsafe(self.take(frame, step), self.loop))

    async def _finish(self, frame: Frame, step: Step[T], effect: Effect, speaker: str | None, at: int) -> T:
        """Run a step from its first effect on. What user code did to the context is kept only if the step finishes."""
        ran_code = False
        try:
            while True:
                ran_code = ran_code or type(effect) is not CallModel
                try:
                    outcome = await self._perform(frame, effect)
                except Exception as error:
                    effect = step.throw(error)
                except asyncio.CancelledError as cancelled:
                    self._note_if_late(frame, step, effect, cancelled)
                    raise
                else:
                    effect = step.send(outcome)
        except StopIteration as finished:
            result: T = finished.value
        if ran_code:
            save_context(frame, speaker, at)
        return result

    async def record(self, frame: Frame, final: bool = False) -> None:
        """Store what has changed, and only then tell the listeners about it."""
        run = self.run
        frame.touch()
        async with self._recording:
            run.state.seconds = self.seconds
            due = len(run.outbox or ())
            if self.journal and run.changed:
                changed = run.changed
                run.changed = {}
                try:
                    await self.journal.commit(run.state, changed, final and not self.late_tools)
                except BaseException:
                    run.changed = changed | run.changed
                    raise
            if run.outbox and due:
                batch = run.outbox[:due]
                del run.outbox[:due]
                await self.tell(batch, not final)

    async def tell(self, batch: Sequence[events.Event], before_effect: bool = False) -> None:
        for listener in self.settings.listeners:
            await listener(batch, before_effect)

    async def before_effect(self, frame: Frame, *announcement: Any, agent: str | None = None) -> None:
        """Commit and tell the listeners, as each effect requires. `announcement` is an event's class and its values."""
        self._stop_if_asked()
        if self.journal or self.run.outbox is not None:
            if announcement:
                frame.emit(*announcement, agent=agent)
            await self.record(frame)
            self._stop_if_asked()

    def perform_recorded(self, frame: Frame, effect: Effect, perform: Callable[[], Awaitable[T]]) -> Awaitable[T]:
        """Perform an effect through the journal, which records its outcome or, in a replay, plays it back."""
        if self.run.redactor:
            perform = partial(self._perform_redacted, perform)
        return self.journal.perform(frame, effect, perform) if self.journal else perform()

    async def _perform_redacted(self, perform: Callable[[], Awaitable[T]]) -> T:
        return self.run.redacted(await perform())

    def _perform(self, frame: Frame, effect: Effect) -> Awaitable[Any]:
        match effect:
            case CallModel():
                return self.models.call(frame, effect)
            case CallTool():
                return self._call_tool(frame, effect)
            case PreviewCall():
                return self._preview(frame, effect)
            case RunCode():
                return self._run_code(frame, effect)
            case Fetch():
                return self._fetch(frame, effect)
            case Ask():
                return self._ask(frame, effect)
            case RunChats():
                return self._run_chats(frame, effect)
            case RunSteps():
                return self._run_steps(frame, effect)

    async def _collect_posts(self, frame: Frame, journal: Journal) -> None:
        async def commit() -> None:
            frame.root.touch()
            await self.record(frame)

        await journal.collect_posts(frame, commit)

    def _stop_if_asked(self) -> None:
        parallel.stop_if_another_job_failed()
        if self.settings.stopper.is_requested:
            raise Halt("cancelled", self.settings.stopper.detail)

    def _note_if_late(self, frame: Frame, step: Step[Any], effect: Effect, cancelled: asyncio.CancelledError) -> None:
        """Remember a blocking tool whose thread is still running after its chat was cancelled."""
        call = threads.call_left_by(cancelled)
        if call and isinstance(effect, CallTool):
            _left_running[effect.key] = call
            if self.journal:
                self.late_tools.append(LateTool(frame, step, effect, call))

    async def _call_tool(self, frame: Frame, effect: CallTool) -> ToolOutcome:
        self.models.allow_tool()
        if first_run := _left_running.get(effect.key):
            await first_run.wait()
        await self._commit_start(frame, effect)
        run = partial(run_tool, frame, effect, self.settings.on_tool_error)
        stopper = self.settings.stopper
        stopper.tools_running += 1
        try:
            with parallel.shield_tool():
                outcome = await self.perform_recorded(frame, effect, run)
        finally:
            stopper.tools_running -= 1
        frame.emit(events.ToolFinished, effect.call, outcome.result)
        return outcome

    async def _commit_start(self, frame: Frame, effect: CallTool) -> None:
        """Store that a call has started. If the run stops before the tool is called, that is taken back."""
        record = effect.record
        before = record.state
        record.go("started")
        try:
            await self.before_effect(frame, events.ToolStarted, effect.call)
        except BaseException:
            record.state = before
            raise

    async def _preview(self, frame: Frame, effect: PreviewCall) -> ToolOutcome:
        await self.before_effect(frame)
        run = partial(run_preview, frame, effect, self.settings.on_tool_error)
        return await self.perform_recorded(frame, effect, run)

    async def _run_code(self, frame: Frame, effect: RunCode) -> Any:
        await self.before_effect(frame)
        args, kwargs = effect.args, effect.kwargs
        if not effect.is_bound and takes_run(effect.function):
            args, kwargs = with_run(effect.function, args, kwargs, frame.run_context())
        value = await call_function(frame, effect.function, args, kwargs)
        return value if effect.is_private else self.run.redacted(value)

    async def _fetch(self, frame: Frame, effect: Fetch) -> dict[str, Any]:
        async def streamed() -> dict[str, Any]:
            from groupchat.runtime.stream_relay import StreamRelay

            relay = StreamRelay(self.tell, frame, effect.name)
            found = await effect.function(relay.on_text)
            await relay.finish()
            return found

        await self.before_effect(frame)
        streams = effect.may_stream and self.settings.streams
        return await self.perform_recorded(frame, effect, streamed if streams else partial(effect.function, None))

    async def _run_chats(self, frame: Frame, effect: RunChats) -> list[Exception | None]:
        await self.before_effect(frame)
        return await parallel.run_chats(effect, self.drive)

    async def _run_steps(self, frame: Frame, effect: RunSteps) -> None:
        async def take_and_record(own: Frame, step: Step[None]) -> None:
            active_chat.set(ActiveFrame(own))  # in a task of its own
            await self.take(own, step)
            await self.record(own)

        await self.before_effect(frame)
        async with parallel.hold_lock(self._exclusive) if effect.is_exclusive else nullcontext():
            await parallel.run_concurrently([partial(take_and_record, *pair) for pair in effect.steps])

    async def _ask(self, frame: Frame, effect: Ask) -> None:
        cursor = frame.cursor
        cursor.pending = human_input.still_open(effect, cursor)
        if self.settings.human == "pause" and cursor.pending:
            for question in cursor.pending:
                frame.emit(events.InputRequested, question)
            raise human_input.pause_for(cursor.pending[0])
        while cursor.pending:
            question = cursor.pending[0]
            await self.before_effect(frame, events.InputRequested, question)
            asked = perf_counter()
            try:
                async with self._asking:  # parallel chats share one person
                    ask = partial(self._answer_to, question, effect)
                    answer = await self.perform_recorded(frame, Ask([question]), ask)
            finally:
                self._clock_zero = min(self._clock_zero + perf_counter() - asked, perf_counter())
            take_answer(frame.conversation, question, answer)

    async def _answer_to(self, question: Question, effect: Ask) -> Answer:
        settings = self.settings
        answer = await human_input.ask_question(question, settings.human, effect.through, settings.console)
        if answer is None and settings.can_wait:
            raise human_input.pause_for(question)
        if answer and answer.approved and question.has_expired:
            return EXPIRED
        return answer or Answer("exit")
