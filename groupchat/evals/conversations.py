"""One try at a whole conversation: the user's turns are given one by one, and what each leads to is noted."""

from __future__ import annotations

import json
from collections.abc import Awaitable, Callable, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass, field
from typing import Any

from groupchat.api import launch
from groupchat.api.options import ResumeOptions, StartOptions
from groupchat.api.result import ChatResult
from groupchat.api.usage import Usage
from groupchat.context.codec import decode_context
from groupchat.engine.effects import CallTool, Effect, Fetch
from groupchat.engine.frame import Frame
from groupchat.engine.routes import route_to
from groupchat.evals.cases import Case, ExpectedCall, GivenResult
from groupchat.evals.probe import context_for, describe_failure
from groupchat.evals.report import EvalRun, MadeCall
from groupchat.evals.score import has_arguments
from groupchat.messages.message import Message, ToolResult
from groupchat.patterns.pattern import Pattern
from groupchat.runtime.journal import Journal
from groupchat.runtime.settings import RunSettings
from groupchat.state.chat import ChatState, Conversation, Path
from groupchat.state.records import ToolOutcome

ROUNDS_A_TURN = 30


@dataclass
class _TurnJournal(Journal):
    """A journal for one turn of an evaluation.

    It records each tool call, answers it in the tool's place unless tools are to run, and writes no memory.
    """

    run_tools: bool
    turn: Case
    calls: dict[str, MadeCall]
    used: set[int] = field(default_factory=set)  # the ids of the given results that calls have had

    async def perform(self, frame: Frame, effect: Effect, run: Callable[[], Awaitable[Any]]) -> Any:
        if isinstance(effect, Fetch) and effect.purpose == "write":
            return {}
        if not isinstance(effect, CallTool):
            return await run()
        call = effect.call
        self.calls[call.id] = _record_call(call.name, call.arguments)
        if given := self._take_result(self.calls[call.id]):
            frame.context.update(decode_context(given.context, frame.context))
            is_end = given.next == "end" and "end" not in frame.group.members
            reason = f"the result of {call.name} names it"
            route = route_to(frame, None if is_end else given.next, "tool_target", reason) if given.next else None
            return ToolOutcome(ToolResult(call.id, _as_text(given.result), given.failed), route)
        result = self.turn.result
        if result is None and self.run_tools:
            return await run()
        return ToolOutcome(ToolResult(call.id, "Done." if result is None else _as_text(result)))

    def _take_result(self, call: MadeCall) -> GivenResult | None:
        """Return the result that the turn gives for a call: the first that fits and is unused, or else the last."""
        fitting = [
            one
            for one in self.turn.results
            if one.name == call.name and has_arguments(call.arguments, ExpectedCall(one.name, one.arguments))
        ]
        found = next((one for one in fitting if id(one) not in self.used), fitting[-1] if fitting else None)
        self.used.add(id(found))
        return found

    async def commit(self, state: ChatState, changed: Mapping[Path, Conversation], final: bool) -> None:
        pass

    async def aclose(self) -> None:
        pass


async def try_conversation(pattern: Pattern, turns: Sequence[Case], run_tools: bool, deps: Any) -> list[EvalRun]:
    """Play a conversation, and return what happened at each turn, not yet judged.

    After a failure, the later turns fail too.
    """
    if deps is None and not run_tools:
        deps = object()  # no tool will get it
    runs: list[EvalRun] = []
    before: ChatResult | None = None
    for turn in turns:
        if runs and runs[-1].error:
            runs.append(EvalRun(error=runs[-1].error))
            continue
        stage = _TurnJournal(run_tools, turn, {})
        error = None
        try:
            after = await _play(pattern, before, stage, deps)
        except Exception as failure:
            after, error = describe_failure(failure)
        runs.append(_run_of(before, after, stage, error, pattern))
        before = after
    return runs


async def _play(pattern: Pattern, before: ChatResult | None, stage: _TurnJournal, deps: Any) -> ChatResult:
    turn = stage.turn
    said = turn.conversation[-1]

    def settings() -> RunSettings:
        return RunSettings(journal=stage, skips_last_chat=True)

    async def resume(result: ChatResult, answer: ResumeOptions) -> ChatResult:
        options = ResumeOptions(silent=True, human="pause", deps=deps, max_rounds=ROUNDS_A_TURN)
        return (await launch.resume(pattern, result.state, options | answer, settings()))[0]

    if before is None:
        context = context_for(pattern, turn)
        options = StartOptions(
            silent=True, human="pause", context_variables=context, start_with=turn.start, deps=deps, seed=0
        )
        result = (await launch.start(pattern, turn.conversation, ROUNDS_A_TURN, options, settings()))[0]
    else:
        result = await resume(before, {"reply": turn.text if isinstance(said["content"], str) else said})
    approves = not stage.run_tools if turn.approve is None else turn.approve
    for _ in range(ROUNDS_A_TURN):
        asked = [question for question in result.pending if question.kind == "approval"]
        if not asked:
            break
        if not approves:  # the call still counts, since the model did make it
            stage.calls |= {one.id: _record_call(one.tool or "", one.arguments or "{}") for one in asked}
        result = await resume(result, {"approve": approves})
    return result


def _run_of(
    before: ChatResult | None, after: ChatResult, stage: _TurnJournal, error: str | None, pattern: Pattern
) -> EvalRun:
    known = len(before.state.conversation.messages) if before else after.state.conversation.opening
    messages = after.state.conversation.messages[known:]
    user = pattern.user_agent.name if pattern.user_agent else None
    by_agents = [message for message in messages if message.role == "assistant" and message.name != user]
    said = [message.text for message in by_agents if message.text and not message.transit and not message.audience]
    calls = list((stage.calls | _answered_calls(messages)).values())
    first = next((call for call in calls if not call.handoff), None)
    has_answered = any(message.text and not message.tool_calls and not message.transit for message in by_agents)
    went_in_circles = after.stop_reason == "max_rounds" and not has_answered
    spent = before.usage if before else Usage()
    total = after.usage
    return EvalRun(
        function=first.name if first else None,
        arguments=first.arguments if first else None,
        calls=calls,
        reply="\n".join(said),
        agent=by_agents[-1].name if by_agents else None,
        problem=f"nobody answered in {ROUNDS_A_TURN} rounds" if went_in_circles else None,
        error=error,
        model_calls=total.calls - spent.calls,
        tokens=total.total_tokens - spent.total_tokens,
        cost=None if total.cost is None or spent.cost is None else total.cost - spent.cost,
    )


def _answered_calls(messages: Sequence[Message]) -> dict[str, MadeCall]:
    """Collect the calls in some messages that have a successful result.

    Handoffs and delegates run no tool, so the journal does not see them.
    """
    answered = {result.call_id for message in messages for result in message.results if not result.failed}
    calls = [call for message in messages for call in message.tool_calls if call.id in answered]
    return {call.id: _record_call(call.name, call.arguments, call.handoff) for call in calls}


def _as_text(result: object) -> str:
    return result if isinstance(result, str) else json.dumps(result, ensure_ascii=False, default=str)


def _record_call(name: str, arguments: Any, handoff: bool = False) -> MadeCall:
    with suppress(ValueError, RecursionError):
        arguments = json.loads(arguments)
    return MadeCall(name, arguments, handoff)
