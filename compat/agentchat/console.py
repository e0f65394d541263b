"""`Console`, which prints a run as it streams, in the original's layout."""

from __future__ import annotations

import asyncio
import time
from collections import defaultdict
from collections.abc import AsyncIterable, Awaitable, Callable
from typing import Any

from compat.agentchat.agents import UserProxyAgent, ask_through
from compat.agentchat.core import CancellationToken
from compat.agentchat.messages import ModelClientStreamingChunkEvent, Response, TaskResult, UserInputRequestedEvent
from compat.agentchat.model_messages import RequestUsage
from groupchat.runtime.console import writable


class UserInputManager:
    """Holds a question to a person back until `Console` has printed what came before it."""

    def __init__(self, callback: Callable[..., Any]) -> None:
        self.callback = callback
        self._printed: defaultdict[str, asyncio.Event] = defaultdict(asyncio.Event)

    def get_wrapped_callback(self) -> Callable[[str, CancellationToken | None], Awaitable[Any]]:
        async def ask(prompt: str, cancellation_token: CancellationToken | None) -> Any:
            request_id = UserProxyAgent.InputRequestContext.request_id()
            await self._printed[request_id].wait()
            del self._printed[request_id]
            return await ask_through(self.callback, prompt, cancellation_token)

        return ask

    def notify_event_received(self, request_id: str) -> None:
        self._printed[request_id].set()


async def Console(
    stream: AsyncIterable[Any],
    *,
    no_inline_images: bool = False,
    output_stats: bool = False,
    user_input_manager: UserInputManager | None = None,
) -> Any:
    """Print the messages of `run_stream` or `on_messages_stream`, and return the result that ends it."""
    screen = _Screen(output_stats)
    last: TaskResult | Response | None = None
    async for item in stream:
        if isinstance(item, TaskResult):
            last = item
            screen.sum_up(f"Number of messages: {len(item.messages)}\nFinish reason: {item.stop_reason}")
        elif isinstance(item, Response):
            last = item
            screen.is_streaming = False
            screen.show(item.chat_message, item.chat_message.source)
            screen.sum_up(f"Number of inner messages: {len(item.inner_messages or ())}")
        elif not isinstance(item, UserInputRequestedEvent):
            screen.show(item, f"{type(item).__name__} ({item.source})")
        elif user_input_manager:
            user_input_manager.notify_event_received(item.request_id)
    if last is None:
        raise ValueError("The stream ended without a TaskResult or a Response.")
    return last


class _Screen:
    def __init__(self, shows_stats: bool) -> None:
        self.is_streaming = False
        self._shows_stats = shows_stats
        self._total = RequestUsage(0, 0)
        self._started = time.monotonic()

    def show(self, message: Any, title: str) -> None:
        is_chunk = isinstance(message, ModelClientStreamingChunkEvent)
        if not self.is_streaming:
            _write(f"---------- {title} ----------\n")
        is_shown_already = self.is_streaming and not is_chunk
        _write(("" if is_shown_already else message.to_text()) + ("" if is_chunk else "\n"))
        self.is_streaming = is_chunk
        if usage := message.models_usage:
            self._total.prompt_tokens += usage.prompt_tokens
            self._total.completion_tokens += usage.completion_tokens
            if self._shows_stats:
                _write(f"[Prompt tokens: {usage.prompt_tokens}, Completion tokens: {usage.completion_tokens}]\n")

    def sum_up(self, counts: str) -> None:
        if self._shows_stats:
            _write(
                f"---------- Summary ----------\n{counts}\nTotal prompt tokens: {self._total.prompt_tokens}\n"
                f"Total completion tokens: {self._total.completion_tokens}\n"
                f"Duration: {time.monotonic() - self._started:.2f} seconds\n"
            )


def _write(text: str) -> None:
    print(writable(text), end="", flush=True)
