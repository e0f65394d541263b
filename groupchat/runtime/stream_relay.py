"""Passes the pieces of a streamed reply to the listeners, through the filters that hold some text back."""

from __future__ import annotations

from collections.abc import Awaitable, Callable, Sequence

from groupchat import events
from groupchat.engine.effects import TextFilter
from groupchat.engine.frame import Frame


class StreamRelay:
    def __init__(
        self,
        tell: Callable[[Sequence[events.Event]], Awaitable[None]],
        frame: Frame,
        agent: str,
        source_filter: Callable[[], TextFilter] | None = None,
    ) -> None:
        self._tell = tell
        self._frame = frame
        self._source = (frame.run.state.chat_id, frame.path, agent)
        self._source_filter = source_filter
        self._text: TextFilter | None = None  # each filter is made at its first piece
        self._reasoning: TextFilter | None = None
        self.shown: list[str] = []  # the pieces of the reply that the listeners have had

    async def on_text(self, text: str) -> None:
        if self._reasoning:
            await self._end_reasoning()
        if self._text is None:
            self._text = self._build_filter(self._source_filter()) if self._source_filter else self._build_filter()
        await self._show(events.TextDelta, self._text.feed(text))

    async def on_reasoning(self, text: str) -> None:
        self._reasoning = self._reasoning or self._build_filter()
        await self._show(events.ReasoningDelta, self._reasoning.feed(text))

    async def on_retry(self, reason: str, wait_seconds: float, model: str) -> None:
        self._text = self._reasoning = None
        self.shown = []
        self._frame.note_retry(self._source[2], reason, wait_seconds)
        await self._tell([events.ModelRetried(*self._source, reason, wait_seconds, model)])

    async def finish(self) -> None:
        await self._end_reasoning()
        if self._text:
            await self._show(events.TextDelta, self._text.finish())

    async def _end_reasoning(self) -> None:
        if self._reasoning:
            await self._show(events.ReasoningDelta, self._reasoning.finish())
        self._reasoning = None

    def _build_filter(self, *first: TextFilter) -> TextFilter:
        from groupchat.engine.guards.stream_filters import build_text_filter

        return build_text_filter(self._frame.run.redactor, self._frame.member.agent, *first)

    async def _show(self, kind: type[events.TextDelta | events.ReasoningDelta], text: str) -> None:
        if text:
            if kind is events.TextDelta:
                self.shown.append(text)
            await self._tell([kind(*self._source, text)])
