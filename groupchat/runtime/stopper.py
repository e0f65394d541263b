"""Cancelling a chat without losing the result of a tool that is running."""

from __future__ import annotations

import asyncio

GRACE_SECONDS = 5.0


class Stopper:
    """Cancels a run, after a grace period if a tool is running. Use it only on the chat's event loop."""

    def __init__(self) -> None:
        self.is_requested = False
        self.detail = "the caller cancelled the chat"
        self.has_interrupted = False
        self.tools_running = 0
        self.task: asyncio.Task[object] | None = None  # set while the chat may be interrupted

    def request(self) -> None:
        if self.is_requested:
            return
        self.is_requested = True
        if self.tools_running:
            asyncio.get_running_loop().call_later(GRACE_SECONDS, self._interrupt)
        else:
            self._interrupt()

    def _interrupt(self) -> None:
        if self.task:
            self.has_interrupted = self.task.cancel()
