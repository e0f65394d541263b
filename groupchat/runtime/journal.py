"""What the driver needs from something that records a chat, or plays one back."""

from __future__ import annotations

from collections.abc import Awaitable, Callable, Mapping
from typing import Any, Protocol

from groupchat.engine.effects import Effect
from groupchat.engine.frame import Frame
from groupchat.state.chat import ChatState, Conversation, Path


class Journal(Protocol):
    may_have_posts: bool = False  # whether it is worth looking for any

    async def collect_posts(self, frame: Frame, commit: Callable[[], Awaitable[None]]) -> None:
        """Move the commands that other processes have left into the main chat's inbox."""
        return

    async def commit(self, state: ChatState, changed: Mapping[Path, Conversation], final: bool) -> None:
        """Make the changes durable. Called before each effect, and with `final` when the run has stopped.

        `changed` lists parents before their new children. It must be read before the first await.
        """

    async def perform(self, frame: Frame, effect: Effect, run: Callable[[], Awaitable[Any]]) -> Any:
        """Return the outcome of a model call, a tool call or a question, either from `run()` or from a recording."""

    async def aclose(self) -> None:
        """Release the chat at the end of the run, whether or not its last commit was made. This never raises."""
