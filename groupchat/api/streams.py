"""A chat as a stream of events, for `for` and `async for` alike."""

from __future__ import annotations

import asyncio
import sys
from collections import deque
from collections.abc import AsyncIterator, Awaitable, Callable, Iterator, Sequence
from functools import partial
from typing import TYPE_CHECKING, Any, Self, Unpack

from groupchat._util.generics import NeededDeps
from groupchat.api import launch
from groupchat.api.launch import StateLike
from groupchat.api.options import ResumeOptions, StartOptions
from groupchat.api.result import ChatResult, RunOutcome
from groupchat.errors import DefinitionError
from groupchat.events import Event
from groupchat.messages.message import Opening
from groupchat.patterns.pattern import Pattern
from groupchat.runtime import threads
from groupchat.runtime.settings import RunSettings

if TYPE_CHECKING:
    from groupchat.api.agents import ConversableAgent


class ChatStream:
    """A running chat, as events for `for` or `async for`. `stream_group_chat` and its kin make one.

    The chat starts when the first event is asked for, and begins no call while an event is unread.

    Leaving the loop early cancels the chat, which `result.state` resumes. In async code, use `async with`.
    """

    def __init__(self, begin: Callable[[RunSettings], Awaitable[RunOutcome]]) -> None:
        self._begin = begin
        self._settings = RunSettings(listeners=[self._receive], streams=True)
        self._unread: deque[Event] = deque()
        self._has_news = asyncio.Event()
        self._is_read = asyncio.Event()
        self._task: asyncio.Task[None] | None = None
        self._caller: threads.WaitingThread | None = None
        self._outcome: RunOutcome | None = None
        self._error: BaseException | None = None
        self._is_over = False

    @property
    def result(self) -> ChatResult:
        """The chat's result, once it has stopped.

        Raises:
            DefinitionError: It has not stopped yet. If it failed, its own error is raised.
        """
        return self._finished()[0]

    @property
    def context_variables(self) -> Any:
        """The chat's context, once it has stopped."""
        return self._finished()[1]

    @property
    def last_agent(self) -> ConversableAgent:
        """The last speaker, once the chat has stopped."""
        agent: ConversableAgent = self._finished()[2]
        return agent

    def __iter__(self) -> Iterator[Event]:
        self._caller = self._caller or threads.WaitingThread()
        try:
            while (event := self._caller.run(self._next)) is not None:
                yield event
        except KeyboardInterrupt as interrupt:
            self.close()
            interrupt.state = self._outcome[0].state if self._outcome else getattr(self._error, "state", None)  # type: ignore[attr-defined]
            raise
        finally:
            self.close()

    async def __aiter__(self) -> AsyncIterator[Event]:
        try:
            while (event := await self._next()) is not None:
                yield event
        finally:
            await self.aclose()

    def cancel(self) -> None:
        """Ask the chat to stop, from any thread. The stream goes on to its `ChatEnded`."""
        if self._task is None:
            self._settings.stopper.is_requested = True
        elif not self._is_over:
            self._task.get_loop().call_soon_threadsafe(self._stop)

    def close(self) -> None:
        """Cancel the chat if it is running, and wait until it has stopped."""
        if self._is_over or sys.is_finalizing():
            return
        if self._caller is None or threads.running_loop() is self._caller.loop:  # the garbage collector, on any thread
            self.cancel()
        else:
            self._caller.run(self.aclose)

    async def aclose(self) -> None:
        """Cancel the chat if it is running, and wait until it has stopped, from async code."""
        if self._task is not None and not self._task.done():
            self._stop()
            await asyncio.wait([self._task])

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    async def __aenter__(self) -> Self:
        return self

    async def __aexit__(self, *_: object) -> None:
        await self.aclose()

    def _stop(self) -> None:
        self._settings.stopper.request()
        self._is_read.set()

    async def _next(self) -> Event | None:
        self._task = self._task or asyncio.create_task(self._run())
        while not self._unread and not self._is_over:
            self._has_news.clear()
            self._is_read.set()
            await self._has_news.wait()
        if self._unread:
            return self._unread.popleft()
        if self._error is not None:
            raise self._error
        return None

    async def _run(self) -> None:
        try:
            self._outcome = await self._begin(self._settings)
        except BaseException as error:
            self._error = error
        self._is_over = True
        self._has_news.set()

    def _add(self, events: Sequence[Any]) -> None:
        self._unread += events
        self._has_news.set()

    async def _receive(self, events: Sequence[Event], before_effect: bool) -> None:
        self._add(events)
        if before_effect and not self._settings.stopper.is_requested:
            self._is_read.clear()
            await self._is_read.wait()

    def _finished(self) -> RunOutcome:
        if self._outcome is None:
            raise self._error or DefinitionError(
                "This chat has not stopped yet. Read the stream to its end, or leave its `with` or `async with` block."
            )
        return self._outcome


def stream_group_chat(
    pattern: Pattern[NeededDeps], messages: Opening, max_rounds: int = 20, **options: Unpack[StartOptions[NeededDeps]]
) -> ChatStream:
    """Start a chat that streams its events, with text as it is written. It prints nothing unless `silent=False`.

    Args:
        pattern: The agents, and the rule for who speaks when no handoff applies.
        messages: The opening: text, what `with_files` gives, or a list of messages in OpenAI's format.
        max_rounds: The most rounds of this run. The opening, each reply and each batch of tool results count as one.
        **options: The keywords of `initiate_group_chat`, such as `store=`, `deps=` and `context_variables=`.

    Raises:
        GroupChatError: As for `initiate_group_chat`, while the stream is read.

    Example:
        >>> from groupchat import ConversableAgent, DefaultPattern, events, stream_group_chat
        >>> from groupchat.testing import ScriptedModel
        >>> poet = ConversableAgent("poet", llm_config=ScriptedModel(["Rain again."]))
        >>> with stream_group_chat(DefaultPattern(poet, [poet]), "A poem.") as chat:
        ...     [event.text for event in chat if isinstance(event, events.TextDelta)]
        ['Rain ', 'again.']
    """
    options.setdefault("silent", True)
    return ChatStream(partial(launch.start, pattern, messages, max_rounds, options))


def stream_resumed_chat(
    pattern: Pattern[NeededDeps], state: StateLike | None = None, **options: Unpack[ResumeOptions[NeededDeps]]
) -> ChatStream:
    """Resume a chat and stream its events, with text as it is written. It prints nothing unless `silent=False`.

    Args:
        pattern: The agents, and the rule for who speaks when no handoff applies.
        state: The chat's `result.state`, or its JSON. Leave it out to read the chat from `store=`.
        **options: The keywords of `resume_group_chat`, such as `reply=` and `approve=`.

    Raises:
        GroupChatError: As for `resume_group_chat`, while the stream is read.
    """
    options.setdefault("silent", True)
    return ChatStream(partial(launch.resume, pattern, state, options))
