"""Running one tool call, with its timeout and retries. A failure becomes a result that the model reads."""

from __future__ import annotations

import asyncio
import inspect
import logging
from collections.abc import Awaitable, Callable, Mapping, Sequence
from contextlib import aclosing
from datetime import UTC, datetime
from functools import partial
from time import perf_counter
from typing import Any, TypeAlias

from groupchat.context.copies import PrivateValues
from groupchat.engine.effects import CallTool, PreviewCall
from groupchat.engine.frame import Frame
from groupchat.engine.routes import route_to
from groupchat.errors import DefinitionError
from groupchat.messages.attachments import RefusedFileError
from groupchat.messages.message import ToolCall, ToolResult, to_json
from groupchat.runtime import listeners, threads
from groupchat.state.records import DeferredCall, ToolOutcome, digest_of
from groupchat.tools.results import (
    LEFT_OUT,
    MAX_RESULT_BYTES,
    Deferred,
    Yielded,
    as_reply,
    as_text,
    join_results,
    read_items,
)
from groupchat.tools.tool import Tool

ToolErrorHook: TypeAlias = Callable[[Exception, ToolCall], str | Awaitable[str | None] | None]
"""A function of a tool's error and its call. It gives the text for the model, or raises."""

_log = logging.getLogger("groupchat")
_LONGEST_ESCAPE = 12  # bytes of JSON for one character
_FIRST_WAIT = 0.1
_LONGEST_WAIT = 5.0


async def run_tool(frame: Frame, effect: CallTool, on_error: ToolErrorHook | None) -> ToolOutcome:
    with listeners.wrap_call(frame.run.state.chat_id, frame.path, effect.call.id):
        return await outcome_of(frame, effect.call, partial(_with_retries, frame, effect), on_error)


async def run_preview(frame: Frame, effect: PreviewCall, on_error: ToolErrorHook | None) -> ToolOutcome:
    rule = effect.tool._preview_rule
    assert rule
    args, kwargs = rule.bind(effect.arguments, frame.run_context(), frame.context)
    return await outcome_of(frame, effect.call, partial(call_function, frame, rule.function, args, kwargs), on_error)


async def outcome_of(
    frame: Frame, call: ToolCall, run: Callable[[], Awaitable[Any]], on_error: ToolErrorHook | None
) -> ToolOutcome:
    started = perf_counter()
    try:
        reply = as_reply(await run())
    except Exception as error:
        if isinstance(error, DefinitionError) and not isinstance(error, RefusedFileError):
            raise
        text = await threads.call(on_error, (error, call)) if on_error else None
        text = as_text(_describe(frame, call, error) if text is None else text)
        # A failure that the model is told in full is part of the chat, and needs no operator.
        level = logging.INFO if str(error) in text else logging.WARNING
        _log.log(level, "The tool %r failed in the chat %r.", call.name, frame.run.state.chat_id, exc_info=error)
        return ToolOutcome(ToolResult(call.id, _limit_size(text), True, perf_counter() - started))
    frame.merge_context(reply.context_variables)
    route = route_to(frame, reply.target, "tool_target", f"the tool {call.name} chose") if reply.target else None
    result = ToolResult(call.id, _limit_size(reply.message), False, perf_counter() - started, reply._attachments)
    return ToolOutcome(result, route, _deferred_call(frame, call, reply._deferred) if reply._deferred else None)


def _deferred_call(frame: Frame, call: ToolCall, deferred: Deferred) -> DeferredCall:
    """Record a deferred call. Its result goes to the main chat, since a nested one will have ended by then."""
    expires = datetime.now(UTC) + deferred.timeout if deferred.timeout else None
    key = deferred.key
    return DeferredCall(key, digest_of(key), frame.root.member.name, call.name, call.arguments, expires)


def _describe(frame: Frame, call: ToolCall, error: Exception) -> str:
    from groupchat.tools.failures import describe_failure

    member = frame.member
    owned = member.tools.get(member.current_name(call.name))
    function = owned.tool.func if owned else None
    return f"Error: {describe_failure(error, function, trusts_libraries=member.agent._shows_library_errors)}"


def call_function(
    frame: Frame, function: Callable[..., Any], args: Sequence[Any], kwargs: Mapping[str, Any], *, alone: bool = False
) -> Awaitable[Any]:
    """Call user code on behalf of a step."""
    values = frame.context.data
    # Blocking calls may follow each other on one thread, faster than the loop learns that one has returned.
    then = values.share if isinstance(values, PrivateValues) and not alone else None
    return threads.call(function, args, kwargs, alone=alone, overlaps=frame.overlaps, then=then)


async def _with_retries(frame: Frame, effect: CallTool) -> Any:
    for attempt in range(effect.tool.retries):
        try:
            return await _attempt(frame, effect)
        except DefinitionError:
            raise
        except Exception as error:
            if isinstance(error, _ToolTimeoutError) and not _may_repeat_after_timeout(effect.tool):
                raise
            wait = min(_FIRST_WAIT * 2 ** min(attempt, 10), _LONGEST_WAIT)
            frame.note_retry(frame.member.name, f"{effect.tool.name} raised {type(error).__name__}", wait)
            await asyncio.sleep(wait)
    return await _attempt(frame, effect)


class _ToolTimeoutError(TimeoutError):
    """The tool's own `timeout` has passed, so what came of the attempt is unknown."""


def _may_repeat_after_timeout(tool: Tool) -> bool:
    """Tell whether a tool that timed out may be tried again.

    Unless the tool is safe to repeat, two things forbid that. An approval covers only one run. And a sync function
    cannot be interrupted, so its first attempt is still running.
    """
    return tool._is_safe_to_repeat or (not tool.requires_approval and inspect.iscoroutinefunction(tool.func))


async def _attempt(frame: Frame, effect: CallTool) -> Any:
    tool = effect.tool
    if tool.timeout is None:
        return await _call(frame, effect, alone=False)
    try:
        async with asyncio.timeout(tool.timeout) as limit:
            return await _call(frame, effect, alone=True)
    except TimeoutError:
        if not limit.expired():
            raise
        raise _ToolTimeoutError(
            f"{tool.name} gave no result in {tool.timeout:g} s. It may still take effect."
        ) from None


async def _call(frame: Frame, effect: CallTool, alone: bool) -> Any:
    """Call the tool. A generator does its work only as it is read, so read it until it ends or fills a result."""
    tool = effect.tool
    args, kwargs = tool._signature.bind(effect.arguments, partial(frame.run_context, effect.key), frame.context)
    value = await call_function(frame, tool.func, args, kwargs, alone=alone)
    if inspect.isgenerator(value):
        return join_results(await call_function(frame, read_items, (value,), {}, alone=alone))
    if inspect.isasyncgen(value):
        yielded = Yielded()
        async with aclosing(value):
            async for item in value:
                if not yielded.add(item):
                    break
        return join_results(yielded.items)
    return value


def _limit_size(text: str) -> str:
    """Cut a result whose JSON would be larger than `MAX_RESULT_BYTES`."""
    longest = MAX_RESULT_BYTES // _LONGEST_ESCAPE
    if len(text) <= longest or len(to_json(text[: MAX_RESULT_BYTES + 1])) <= MAX_RESULT_BYTES:
        return text
    return f"{text[:longest]}\n{LEFT_OUT}"
