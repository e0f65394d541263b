"""The thin workflow. It holds none of the user's code and, after the opening, none of the conversation."""

from __future__ import annotations

from contextlib import suppress
from dataclasses import dataclass, field, replace
from datetime import timedelta
from typing import Any

from groupchat._util.extras import needs

with needs("temporal"):
    from temporalio import workflow
    from temporalio.common import RetryPolicy

ACTIVITY = "groupchat.advance"
HEARTBEAT_SECONDS = 1
RUNS_PER_HISTORY = 100
_PRESUMED_DEAD = timedelta(seconds=5)
_RETRIES = RetryPolicy(timedelta(seconds=0.5), maximum_interval=timedelta(seconds=30))


@dataclass
class ChatInput:
    """The argument of a chat's workflow. If it has no `opening`, the chat is in the store already."""

    chat_id: str
    opening: list[dict[str, Any]] | None = None
    context: dict[str, Any] = field(default_factory=dict)
    max_rounds: int = 20
    context_class: str | None = None
    version: int = 1


@workflow.defn(name="groupchat.chat", sandboxed=False)
class ChatWorkflow:
    def __init__(self) -> None:
        self._is_woken = False

    @workflow.signal
    def wake(self) -> None:
        """Signal that an answer, a result or a post is in the store, so that the chat runs again."""
        self._is_woken = True

    @workflow.run
    async def run(self, chat_input: ChatInput) -> str:
        runs = 0
        while True:
            self._is_woken = False
            runs = runs + 1
            outcome: str | dict[str, Any] = await workflow.execute_activity(
                ACTIVITY,
                chat_input,
                start_to_close_timeout=timedelta(days=7),
                heartbeat_timeout=_PRESUMED_DEAD,
                retry_policy=_RETRIES,
                cancellation_type=workflow.ActivityCancellationType.WAIT_CANCELLATION_COMPLETED,
            )
            chat_input = replace(chat_input, opening=None, context={})
            # The activity gives the chat's status, and with it the seconds to its next deadline if it has one.
            status, seconds = (outcome, None) if isinstance(outcome, str) else (outcome["status"], outcome["seconds"])
            if not (self._is_woken or status.startswith("awaiting") or seconds is not None):
                return status
            with suppress(TimeoutError):
                await workflow.wait_condition(lambda: self._is_woken, timeout=seconds)
            if runs == RUNS_PER_HISTORY:
                workflow.continue_as_new(chat_input)
