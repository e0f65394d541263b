"""What `run_group_chat` and its kin return."""

from __future__ import annotations

import asyncio
from collections.abc import AsyncIterator, Awaitable, Callable, Generator, Iterator, Sequence
from concurrent.futures import Future, InvalidStateError
from contextlib import aclosing, closing, suppress
from functools import cached_property
from typing import TYPE_CHECKING, Any, TypeAlias
from uuid import uuid4

from groupchat.api.ag2 import events as old
from groupchat.api.ag2.io import IOStream, current_stream
from groupchat.api.ag2.translate import completion, translate_event
from groupchat.api.result import ChatResult, RunOutcome
from groupchat.api.streams import ChatStream
from groupchat.errors import DefinitionError
from groupchat.runtime import threads
from groupchat.runtime.human_input import read_console
from groupchat.runtime.settings import RunSettings

Begin: TypeAlias = Callable[[RunSettings], Awaitable[RunOutcome]]
_FIELDS: dict[str, Callable[[RunOutcome], Any]] = {
    "summary": lambda outcome: outcome[0].summary,
    "messages": lambda outcome: outcome[0].chat_history,
    "cost": lambda outcome: outcome[0].cost,
    "context_variables": lambda outcome: outcome[1],
    "last_speaker": lambda outcome: outcome[2].name,
}


class _Responded:
    """The result of `respond`. It can be awaited or ignored, since AG2's programs do both."""

    def __await__(self) -> Generator[None, None, None]:
        yield from ()


class _Run(IOStream):
    """A chat whose questions, and whatever its tools send, join its events."""

    def __init__(self, begin: Begin) -> None:
        self._begin = begin
        self.stream = ChatStream(self._start)
        self.outcome: RunOutcome | None = None

    def send(self, message: Any) -> None:
        self._loop.call_soon_threadsafe(self.stream._add, [message])

    def input(self, prompt: str = "", *, password: bool = False) -> str:
        if threads.running_loop():
            raise DefinitionError("In async code, use `await asyncio.to_thread(stream.input, prompt)`.")
        return asyncio.run_coroutine_threadsafe(self._ask(prompt, password), self._loop).result()

    def events(self) -> Generator[Any, None, None]:
        try:
            with self.stream:
                yield from filter(None, map(translate_event, self.stream))
        except Exception as error:
            yield old.ErrorEvent(error=error)
            raise
        yield completion(self.stream._finished())

    async def a_events(self) -> Any:
        try:
            async with self.stream:
                async for event in self.stream:
                    if found := translate_event(event):
                        yield found
        except Exception as error:
            yield old.ErrorEvent(error=error)
            raise
        yield completion(self.stream._finished())

    async def _start(self, settings: RunSettings) -> RunOutcome:
        self._loop = asyncio.get_running_loop()
        self._asking = set[Future[str]]()
        threads.calling_thread.set(None)  # the reader's thread must stay free to answer a tool's question
        current_stream.set(self)
        settings.console = self._ask
        settings.streams = False
        try:
            self.outcome = await self._begin(settings)
        finally:
            for answer in list(self._asking):
                answer.cancel()
        return self.outcome

    async def _ask(self, prompt: str, password: bool = False) -> str:
        answer: Future[str] = Future()

        def respond(text: str) -> _Responded:
            with suppress(InvalidStateError):  # answered already, or the chat was cancelled
                answer.set_result(text)
            return _Responded()

        self._asking.add(answer)
        self.stream._add([old.InputRequestEvent(prompt=prompt, password=password, respond=respond)])
        try:
            return await asyncio.wrap_future(answer)
        finally:
            self._asking.discard(answer)


class _Response:
    def __init__(self, begin: Begin, yield_on: Sequence[type] | None = None) -> None:
        self._run = _Run(begin)
        self._wanted = (*yield_on, old.InputRequestEvent) if yield_on else (object,)
        self.uuid = uuid4()

    @property
    def result(self) -> ChatResult:
        """The chat's `ChatResult`, with the state and the decisions, once it has stopped."""
        return self._run.stream.result

    if TYPE_CHECKING:
        summary: Any
        messages: Any
        cost: Any
        context_variables: Any
        last_speaker: Any
    else:

        def __getattr__(self, name: str) -> Any:
            if name not in _FIELDS:
                raise AttributeError(f"{type(self).__name__} has no {name!r}. It has events, {', '.join(_FIELDS)}.")
            return self._field(_FIELDS[name])

    def _field(self, read: Callable[[RunOutcome], Any]) -> Any:
        return self._run.outcome and read(self._run.outcome)

    def _shows(self, event: object) -> bool:
        return isinstance(event, self._wanted) and not isinstance(event, old.RunCompletionEvent | old.ErrorEvent)


class RunResponse(_Response):
    """What `run_group_chat` gives. The chat advances as `events` is read.

    Reading one of the attributes before `events` runs the whole chat on the console.

    Attributes:
        summary: The chat's summary.
        messages: Its messages.
        cost: As `ChatResult.cost`.
        context_variables: Its context.
        last_speaker: The last speaker's name.
    """

    @cached_property
    def events(self) -> Iterator[Any]:
        """The chat's events, such as `TextEvent`. Each has a `type`, and its data as `content`."""
        return self._run.events()

    def process(self, processor: Any = None) -> None:
        """Run the chat to its end. Each event is printed, and each question is put to the console.

        Args:
            processor: An object whose `process(response)` does that instead.
        """
        if processor is not None:
            processor.process(self)
            return
        for event in self.events:
            _on_console(event)

    def _field(self, read: Callable[[RunOutcome], Any]) -> Any:
        if "events" not in vars(self):
            self.process()
        return super()._field(read)


class AsyncRunResponse(_Response):
    """`RunResponse` for async code: `async for` reads `events`, and `summary` and its kin are awaited."""

    @cached_property
    def events(self) -> AsyncIterator[Any]:
        """The chat's events, such as `TextEvent`. Each has a `type`, and its data as `content`."""
        events: AsyncIterator[Any] = self._run.a_events()
        return events

    async def process(self, processor: Any = None) -> None:
        """Run the chat to its end. Each event is printed, and each question is put to the console.

        Args:
            processor: An object whose async `process(response)` does that instead.
        """
        if processor is not None:
            await processor.process(self)
            return
        async for event in self.events:
            await threads.call(_on_console, (event,), alone=isinstance(event, old.InputRequestEvent))

    async def _field(self, read: Callable[[RunOutcome], Any]) -> Any:
        if "events" not in vars(self):
            await self.process()
        return super()._field(read)


class RunIterResponse(_Response):
    """What `run_group_chat_iter` gives. The chat waits at each event, and leaving the loop cancels it."""

    def __iter__(self) -> Iterator[Any]:
        with closing(self._run.events()) as events:
            yield from filter(self._shows, events)

    async def __aiter__(self) -> AsyncIterator[Any]:
        async with aclosing(self._run.a_events()) as events:
            async for event in events:
                if self._shows(event):
                    yield event


def _on_console(event: Any) -> None:
    if getattr(event, "type", None) == "input_request":
        request = event.content
        request.respond(
            IOStream().input(request.prompt, password=True) if request.password else read_console(request.prompt)
        )
    else:
        event.print()
