"""Tries one case once. The chat runs until its first decision is known, and no further."""

from __future__ import annotations

import json
from collections.abc import Awaitable, Callable, Mapping
from contextlib import suppress
from typing import Any

from groupchat.api import launch
from groupchat.api.options import StartOptions
from groupchat.api.result import ChatResult
from groupchat.context.codec import TAG, decode_context
from groupchat.context.variables import ContextVariables
from groupchat.engine.effects import CallModel, CallTool, Effect, Fetch, Halt
from groupchat.engine.frame import Frame
from groupchat.errors import DefinitionError, GroupChatError
from groupchat.evals.cases import Case
from groupchat.evals.report import EvalRun
from groupchat.messages.message import Message, ToolResult
from groupchat.patterns.pattern import Pattern
from groupchat.runtime.journal import Journal
from groupchat.runtime.settings import RunSettings
from groupchat.state.chat import ChatState, Conversation, Path
from groupchat.state.phases import Reply, Summary, Tools
from groupchat.state.records import Answer, ToolOutcome

_ROUNDS = 200


class _Probe(Journal):
    """A journal that lets one reply through, refuses every approval, and runs tools only if asked."""

    def __init__(self, case: Case, run_tools: bool) -> None:
        self._case = case
        self._run_tools = run_tools
        self._reply_at: int | None = None  # where the first reply of a model goes in the log

    def reply_in(self, log: list[Message]) -> Message | None:
        """Return the first reply of a model as the log has it. It may have taken several model calls."""
        return log[self._reply_at] if self._reply_at is not None and self._reply_at < len(log) else None

    async def perform(self, frame: Frame, effect: Effect, run: Callable[[], Awaitable[Any]]) -> Any:
        if isinstance(effect, CallTool):
            return await run() if self._run_tools else ToolOutcome(ToolResult(effect.call.id, "Not run."))
        if isinstance(effect, Fetch) and effect.purpose == "read":
            return await run()
        if not isinstance(effect, CallModel):
            if isinstance(frame.cursor.phase, Tools):
                return Answer()
            raise Halt("cancelled", "a person is to speak")
        is_reply = isinstance(frame.cursor.phase, Reply)
        if frame.path or isinstance(frame.cursor.phase, Summary) or self._has_seen_enough(frame, is_reply):
            raise Halt("cancelled", "the case is decided")
        if is_reply and self._reply_at is None:
            self._reply_at = len(frame.log)
        return await run()

    async def commit(self, state: ChatState, changed: Mapping[Path, Conversation], final: bool) -> None:
        pass

    async def aclose(self) -> None:
        pass

    def _has_seen_enough(self, frame: Frame, is_reply: bool) -> bool:
        if self.reply_in(frame.log):
            return is_reply or not (self._case.agent or self._case.stays)
        rules = {decision.rule for decision in frame.conversation.decisions}
        was_routed = "semantic_condition" in rules or ("context_condition" in rules and self._case.function is None)
        return is_reply and was_routed


async def try_case(pattern: Pattern, case: Case, run_tools: bool, deps: Any) -> EvalRun:
    """Run one case, and return what happened, not yet judged.

    A mistake in the definition raises, and any other failure is recorded.
    """
    probe = _Probe(case, run_tools)
    error = None
    context = context_for(pattern, case)
    options = StartOptions(silent=True, human=str, context_variables=context, start_with=case.start, deps=deps, seed=0)
    if deps is None and not run_tools:
        options["deps"] = object()  # no tool will get it
    try:
        settings = RunSettings(journal=probe, skips_last_chat=True)
        result, _, _ = await launch.start(pattern, case.conversation, _ROUNDS, options, settings)
    except Exception as failure:
        result, error = describe_failure(failure)
    user = pattern.user_agent.name if pattern.user_agent else None
    chosen = [one.chosen for one in result.decisions if one.chosen and (one.chosen != user or one.rule == "handoff")]
    reply = probe.reply_in(result.state.conversation.messages)
    call = reply.tool_calls[0] if reply and reply.tool_calls else None
    arguments: Any = call and call.arguments
    with suppress(ValueError, TypeError, RecursionError):
        arguments = json.loads(arguments)
    return EvalRun(
        function=call.name if call else _local_handoff(result),
        arguments=arguments,
        reply=reply.text if reply else "",
        agent=chosen[-1] if chosen else None,
        error=error,
        model_calls=result.usage.calls,
        tokens=result.usage.total_tokens,
        cost=result.usage.cost,
    )


def context_for(pattern: Pattern, case: Case) -> ContextVariables:
    """Copy the pattern's context, with a case's values on top. Those may be tagged, as a store tags a date."""
    defaults: Mapping[str, Any] = pattern.context_variables or {}
    tagged = {name: value for name, value in case.context.items() if f"'{TAG}'" in repr(value)}
    return ContextVariables({**defaults, **case.context, **decode_context(tagged, defaults)}).copy()


def describe_failure(failure: Exception) -> tuple[ChatResult, str]:
    """Return how far a chat came, and why it failed. A mistake in the definition is raised again."""
    state = getattr(failure, "state", None)
    if isinstance(failure, DefinitionError) or not isinstance(state, ChatState):
        raise failure
    cause = str(failure) if isinstance(failure, GroupChatError) else f"{type(failure).__name__}: {failure}"
    return ChatResult(state), cause


def _local_handoff(result: ChatResult) -> str | None:
    """Return the handoff tool's name if a semantic condition routed the chat.

    Such a route counts as a call of that tool.
    """
    decision = next((one for one in result.decisions if one.rule == "semantic_condition"), None)
    return (
        next(check.tool for check in decision.checks if check.kind == "semantic" and check.held) if decision else None
    )
