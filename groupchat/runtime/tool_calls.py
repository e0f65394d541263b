"""Running one tool call, with its timeout and retries. A failure becomes a result that the model reads."""

from __future__ import annotations

import asyncio
import inspect
from collections.abc import Awaitable, Callable, Iterable, Mapping, Sequence
from functools import partial
from time import perf_counter
from typing import Any, TypeAlias

from groupchat.engine.core.effects import CallTool
from groupchat.engine.core.frame import Frame
from groupchat.engine.core.private_context import PrivateValues
from groupchat.engine.core.routes import route_to
from groupchat.errors import DefinitionError
from groupchat.messages import ToolCall, ToolResult, to_json
from groupchat.runtime import threads
from groupchat.state.records import ToolOutcome
from groupchat.tools.results import as_reply, as_text, joined
from groupchat.tools.tool import Tool

ToolErrorHook: TypeAlias = Callable[[Exception, ToolCall], str | Awaitable[str | None] | None]
"""A function of a tool's error and its call. It gives the text for the model, or raises."""

MAX_RESULT_BYTES = 16 * 2**20  # a larger one could not be stored, and its tool would run again
MAX_YIELDS = 1_000_000
_LONGEST_ESCAPE = 12  # bytes of JSON for one character
_FIRST_WAIT = 0.1
_LONGEST_WAIT = 5.0


async def run_tool(frame: Frame, effect: CallTool, on_error: ToolErrorHook | None) -> ToolOutcome:
    return await outcome_of(frame, effect.call, partial(_with_retries, frame, effect), on_error)


async def outcome_of(
    frame: Frame, call: ToolCall, run: Callable[[], Awaitable[Any]], on_error: ToolErrorHook | None
) -> ToolOutcome:
    started = perf_counter()
    try:
        reply = as_reply(await run())
    except DefinitionError:
        raise
    except Exception as error:
        text = await threads.call(on_error, (error, call)) if on_error else None
        text = f"Error: {str(error) or type(error).__name__}" if text is None else text
        return ToolOutcome(ToolResult(call.id, _bounded(as_text(text)), True, perf_counter() - started))
    frame.merge_context(reply.context_variables)
    route = route_to(frame, reply.target, "tool_target", f"the tool {call.name} chose") if reply.target else None
    result = ToolResult(call.id, _bounded(reply.message), False, perf_counter() - started, reply._attachments)
    return ToolOutcome(result, route)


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
    """An approval covers one run, and a sync function is still running, since nothing can interrupt it."""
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
    """A generator does its work only as it is read, so it is read to its end."""
    tool = effect.tool
    args, kwargs = tool._signature.bind(effect.arguments, frame.run_context(effect.key), frame.context)
    value = await call_function(frame, tool.func, args, kwargs, alone=alone)
    if inspect.isgenerator(value):
        return await call_function(frame, _read_all, (value,), {}, alone=alone)
    if inspect.isasyncgen(value):
        items: list[Any] = []
        async for item in value:
            _add(items, item)
        return joined(items)
    return value


def _read_all(generator: Iterable[Any]) -> Any:
    items: list[Any] = []
    for item in generator:
        _add(items, item)
    return joined(items)


def _add(items: list[Any], item: Any) -> None:
    if len(items) == MAX_YIELDS:
        raise ValueError(f"the tool has yielded {MAX_YIELDS:,} items, and has not ended")
    items.append(item)


def _bounded(text: str) -> str:
    longest = MAX_RESULT_BYTES // _LONGEST_ESCAPE
    if len(text) <= longest or len(to_json(text[: MAX_RESULT_BYTES + 1])) <= MAX_RESULT_BYTES:
        return text
    return f"{text[:longest]}\n[The rest is left out: a tool's result has at most {MAX_RESULT_BYTES >> 20} MiB.]"
