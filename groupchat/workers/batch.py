"""Runs the chats of a batch on workers."""

from __future__ import annotations

import asyncio
from collections.abc import Mapping
from contextlib import suppress
from itertools import count
from typing import Any

from groupchat.batch.runners import Job
from groupchat.context.typed import ContextLike
from groupchat.errors import ChatBusyError, GroupChatError
from groupchat.patterns.pattern import Pattern
from groupchat.runtime.budget import Meter
from groupchat.state.chat import ChatState
from groupchat.stores import ChatExistsError, Store, executors
from groupchat.stores.base import RUNNING, UNFINISHED
from groupchat.stores.reader import read_state
from groupchat.workers.client import WorkerClient

_POLL_SECONDS = 0.25
_POLLS_PER_LOOK = 20


class WorkerRunner:
    counts_calls = False
    _client: WorkerClient

    def __init__(
        self, pattern: Pattern, store: Store, connection: Mapping[str, str], labels: Mapping[str, Any]
    ) -> None:
        """`connection` has the address, queue and namespace, and `labels` each chat's owner and metadata."""
        self._pattern = pattern
        self._store = store
        self._connection = connection
        self._labels = labels

    async def check(self, meter: Meter | None) -> None:
        guardrails = self._pattern.guardrails
        self._client = await WorkerClient.connect(store=self._store, guardrails=guardrails, **self._connection)

    async def start(self, job: Job, context: ContextLike, max_rounds: int) -> ChatState:
        with suppress(ChatExistsError):  # an earlier run of the batch has queued it
            # The worker has the pattern's own variables, so only this chat's are sent.
            await self._client.start(
                job.opening, chat_id=job.chat_id, context_variables=job.variables, max_rounds=max_rounds, **self._labels
            )
        return await self._wait_for(job)

    async def resume(self, job: Job, max_rounds: int) -> ChatState:
        status = (await executors.run_read(self._store.info, job.chat_id)).status
        if status not in UNFINISHED or await self._client._has_no_workflow(job.chat_id):
            with suppress(ChatBusyError):
                await self._client.answer(job.chat_id, max_rounds=max_rounds)
        return await self._wait_for(job)

    async def _wait_for(self, job: Job) -> ChatState:
        """Poll a chat's status, which costs the store far less than following its steps."""
        chat_id = job.chat_id
        for poll in count(1):
            is_orphan = not poll % _POLLS_PER_LOOK and await self._client._has_no_workflow(chat_id)
            status = (await executors.run_read(self._store.info, chat_id)).status
            if status not in UNFINISHED:
                break
            if job.settings.stopper.is_requested:
                raise asyncio.CancelledError  # the workers go on with it
            if is_orphan and status != RUNNING:
                raise GroupChatError(
                    f"No worker is to run the chat {chat_id!r}: {await self._client._failure(chat_id)}"
                )
            await asyncio.sleep(_POLL_SECONDS)
        return await executors.run_read(read_state, self._store, chat_id)
