"""`WorkerClient`: start, answer, cancel and follow the chats that workers run."""

from __future__ import annotations

import asyncio
import logging
import os
import time
from collections.abc import AsyncIterator, Iterator, Mapping, Sequence
from contextlib import suppress
from datetime import UTC, datetime, timedelta
from itertools import count
from typing import Any, Self

from groupchat import events
from groupchat._util.extras import needs
from groupchat._util.text import require_count
from groupchat.agents.redaction import RedactionGuardrail
from groupchat.agents.redactor import Redactor
from groupchat.api.post import store_submission
from groupchat.api.result import ChatResult
from groupchat.api.stored_chats import load_chat
from groupchat.context import classes
from groupchat.context.codec import encode_context
from groupchat.context.typed import ContextLike, class_of, variables_in
from groupchat.engine.submission import Submission
from groupchat.errors import ChatBusyError, DefinitionError, GroupChatError
from groupchat.messages.message import Message, Opening, read_opening, to_json
from groupchat.state.records import ContextChange, Decision
from groupchat.stores import Store, StoreLike, executors, open_store
from groupchat.stores.base import NEW, QUEUED, RUNNING, UNFINISHED, ChatExistsError
from groupchat.stores.entries import Data, StateBuilder, adapter
from groupchat.stores.live import PartialReply, read_writing
from groupchat.stores.reader import builder_up_to

DEFAULT_QUEUE = "groupchat"
MAX_OPENING_BYTES = 2**20
_POLL_SECONDS = 0.1
_POLLS_PER_LOOK = 20
_OVERDUE = timedelta(seconds=5)
_RESIGNAL_SECONDS = 30
_log = logging.getLogger("groupchat")


async def connect_to(address: str, namespace: str) -> Any:
    """Connect to a Temporal server. The key and the TLS settings come from the SDK's environment variables."""
    with needs("temporal"):
        from temporalio.client import Client
        from temporalio.envconfig import ClientConfigProfile
    try:
        profile = ClientConfigProfile.load(disable_file=True)
        key = profile.api_key or None
        tls = profile.tls.to_connect_tls_config() if profile.tls else bool(key)
    except (OSError, RuntimeError, ValueError) as error:
        raise DefinitionError(f"Correct the TEMPORAL_TLS variables, which cannot be used: {error}") from None
    try:
        return await Client.connect(address, namespace=namespace, api_key=key, tls=tls, rpc_metadata=profile.grpc_meta)
    except (RuntimeError, ValueError) as error:
        problem = f"Cannot reach Temporal at {address!r}. For a local one, run `temporal server start-dev`."
        raise GroupChatError(problem) from error


class WorkerClient:
    """Starts, answers and follows the chats that `groupchat worker` runs. `connect` makes one from an address.

    Args:
        client: A `temporalio.client.Client`.
        store: The store that the workers use.
        queue: The Temporal task queue of this pattern's workers.
        guardrails: The pattern's. The client writes to Temporal and to the store itself, so it must redact too.

    Raises:
        StoreError: The store cannot be opened.
    """

    def __init__(
        self,
        client: Any,
        store: StoreLike,
        queue: str = DEFAULT_QUEUE,
        *,
        guardrails: Sequence[RedactionGuardrail] = (),
    ) -> None:
        self._redactor = Redactor(guardrails)
        self._client = client
        self._queue = queue
        self._store: Store = open_store(store)
        self._signalled: dict[str, tuple[int | None, float]] = {}  # by chat: for which alarm, and when

    @classmethod
    async def connect(
        cls,
        address: str,
        store: StoreLike,
        *,
        queue: str = DEFAULT_QUEUE,
        namespace: str = "default",
        guardrails: Sequence[RedactionGuardrail] = (),
    ) -> Self:
        """Connect to Temporal. TEMPORAL_API_KEY, TEMPORAL_TLS and the SDK's variables for certificates are honoured.

        Args:
            address: Its host and port, such as "localhost:7233".
            store: The store that the workers use.
            queue: The Temporal task queue of this pattern's workers.
            namespace: Their Temporal namespace.
            guardrails: The pattern's. The client writes to Temporal and to the store itself, so it must redact too.

        Raises:
            MissingExtraError: The `temporal` extra is not installed.
        """
        return await asyncio.to_thread(cls, await connect_to(address, namespace), store, queue, guardrails=guardrails)

    async def start(
        self,
        messages: Opening,
        *,
        chat_id: str | None = None,
        context_variables: ContextLike | None = None,
        max_rounds: int = 20,
        owner: str | None = None,
        title: str | None = None,
        metadata: Mapping[str, Any] | None = None,
    ) -> str:
        """Queue a chat, and give its id.

        Args:
            messages: The opening, as for `initiate_group_chat`.
            chat_id: Its id. By default a random one.
            context_variables: Values that go on top of a copy of the pattern's context.
            max_rounds: The most rounds of its first run.
            owner: Whose chat it is.
            title: Its title in the store.
            metadata: JSON data by which the store can find it.

        Raises:
            StoreError: The id is taken.
        """
        require_count(max_rounds, "max_rounds")
        said, title = self._redactor.value((read_opening(messages, ""), title))
        opening = [{**one.to_dict(), "name": one.name or None, "message_id": one.message_id} for one in said]
        chat_id = chat_id or os.urandom(12).hex()
        context = encode_context(self._variables(context_variables))
        if len(to_json([opening, context])) > MAX_OPENING_BYTES:
            raise DefinitionError(
                "A worker's chat opens with at most 1 MB of messages and context. Pass files by URL, or in an answer."
            )
        await self._reserve(chat_id, owner, title, metadata)
        try:
            await self._wake(chat_id, opening, context, max_rounds, _class_name(context_variables))
        except Exception:
            await executors.run_write(self._unqueue, chat_id)
            raise
        return chat_id

    async def answer(
        self,
        chat_id: str,
        *,
        reply: str | Mapping[str, Any] | None = None,
        approve: bool | Mapping[str, bool] | None = None,
        reason: str | None = None,
        by: str | None = None,
        context_variables: ContextLike | None = None,
        max_rounds: int = 20,
    ) -> int:
        """Go on with a chat that has stopped, as `resume_group_chat` does, but on a worker.

        Args:
            chat_id: Which chat.
            reply: What the user says next.
            approve: The answer to each waiting tool call, or a dict of answers by their ids.
            reason: Why a call is refused.
            by: Who decided.
            context_variables: Values to set.
            max_rounds: The most rounds of this run.

        Returns:
            The step after which to `follow`. The answer is stored by then. If Temporal is down, the workers take the
            chat up once it is back.

        Raises:
            ResumeError: The chat waits for another kind of answer.
            ChatBusyError: It is running.
        """
        return await self._submit(chat_id, Submission(reply, approve, reason, by), context_variables, max_rounds)

    async def cancel(self, chat_id: str) -> None:
        """Stop a running chat with "cancelled". `answer` resumes it.

        Args:
            chat_id: Which chat.
        """
        await executors.run_read(self._store.info, chat_id)
        if await self._is_open(chat_id):
            await self._handle(chat_id).cancel()

    async def follow(self, chat_id: str, after: int = 0) -> AsyncIterator[events.Event]:
        """Yield a chat's messages, decisions and context changes, and its text as it is written, until it stops.

        Args:
            chat_id: Which chat.
            after: Leave out what happened up to this step.
        """
        builder, seen = await executors.run_read(builder_up_to, self._store, chat_id, after)
        pieces = _Pieces(chat_id)
        for poll in count(1):
            is_orphan = not poll % _POLLS_PER_LOOK and await self._has_no_workflow(chat_id)
            # The partial reply is read first, so that it is never newer than the steps that are read next.
            writing = await executors.run_read(read_writing, self._store, chat_id)
            info = await executors.run_read(self._store.info, chat_id)
            for entry in (
                await executors.run_read(self._store.entries, chat_id, after=seen) if info.steps > seen else ()
            ):
                seen = entry.seq
                changes = builder.add(entry)["changes"]
                for event in _events(chat_id, builder, changes) if seen > after else ():
                    for one in pieces.leading_to(event):
                        yield one
            if info.status not in UNFINISHED and (state := builder.state()).stop_reason:
                for question in state.pending:
                    yield events.InputRequested(chat_id, (), question.agent, question)
                yield events.ChatEnded(chat_id, (), None, state.stop_reason, state.stop_detail)
                return
            if writing and info.status == RUNNING and seen and writing.at == len(builder.conversations[()]["messages"]):
                for event in pieces.up_to(writing):
                    yield event
            if is_orphan and info.status != RUNNING:
                raise GroupChatError(f"No worker is to run the chat {chat_id!r}: {await self._failure(chat_id)}")
            await asyncio.sleep(_POLL_SECONDS)

    async def result(self, chat_id: str) -> ChatResult:
        """Wait until a chat has ended or paused, and give its result.

        Args:
            chat_id: Which chat.
        """
        async for _ in self.follow(chat_id):
            pass
        return await executors.run_read(load_chat, self._store, chat_id)

    async def _submit(
        self, chat_id: str, submission: Submission, context_variables: ContextLike | None, max_rounds: int
    ) -> int:
        require_count(max_rounds, "max_rounds")
        if (await executors.run_read(self._store.info, chat_id)).status == QUEUED:
            is_told = await self._send_owed_wakes(chat_id)
            has_answer = submission.reply is not None or submission.approve is not None
            if has_answer and (not is_told or await self._is_open(chat_id)):
                raise ChatBusyError(f"The chat {chat_id!r} is waiting for a worker. Answer it when it has stopped.")
        step = await store_submission(
            self._store,
            chat_id,
            submission,
            self._redactor,
            queue=self._queue,
            max_rounds=max_rounds,
            variables=self._variables(context_variables),
            context_class=_class_name(context_variables),
            how_to_redact="That is the client's to do. Connect it with guardrails=pattern.guardrails.",
        )
        if self._store._coordination.has_inbox:
            await self._send_owed_wakes(chat_id)
        else:  # such a store keeps no note of the wake, so a failure has to reach the caller
            await self._wake(chat_id)
        return step

    async def _send_owed_wakes(self, chat_id: str | None = None) -> bool:
        """Tell Temporal of the chats that the store has queued, or of this one. Return False if it cannot be reached.

        A store and Temporal share no transaction. So a wake is noted in the store with the answer, and the note stays
        until some client or worker has sent it. A wake that is sent twice does no harm.
        """
        from temporalio.service import RPCError

        coordination = self._store._coordination
        for owed_id, stamp in (await executors.run_read(coordination.owed_wakes, self._queue, chat_id)).items():
            try:
                await self._wake(owed_id)
            except RPCError as error:
                _log.warning("The chat %r stays queued until Temporal is back: %s", owed_id, error)
                return False
            await executors.run_write(coordination.settle_wake, owed_id, stamp)
        return True

    async def _wake_ringing(self) -> None:
        """Signal the chats that have been posted to, and those whose timer was lost with a workflow that failed.

        A chat whose alarm stays as it is, because no worker is free or can run it, is signalled only now and then.
        """
        from temporalio.service import RPCError

        coordination = self._store._coordination
        ringing = await executors.run_read(coordination.ringing, self._queue, datetime.now(UTC) - _OVERDUE)
        self._signalled = {chat_id: self._signalled[chat_id] for chat_id in ringing if chat_id in self._signalled}
        with suppress(RPCError):  # the alarms keep until Temporal is back
            for chat_id in ringing:
                alarm = await executors.run_read(coordination.read_alarm, chat_id)
                signalled_for, at = self._signalled.get(chat_id, (None, 0.0))
                if alarm != signalled_for or time.monotonic() - at > _RESIGNAL_SECONDS:
                    await self._wake(chat_id)
                    self._signalled[chat_id] = (alarm, time.monotonic())

    async def _reserve(
        self, chat_id: str, owner: str | None, title: str | None, metadata: Mapping[str, Any] | None
    ) -> None:
        """Add a chat as queued. An id whose start never reached a worker can be used again by the same owner."""
        store = self._store
        try:
            await executors.run_write(store.create, chat_id, owner=owner, title=title, status=QUEUED, metadata=metadata)
        except ChatExistsError:
            info = await executors.run_read(store.info, chat_id)
            if info.steps or info.owner != owner or (info.status == QUEUED and await self._is_open(chat_id)):
                raise
            await executors.run_write(self._set_status_of_unstarted, chat_id, QUEUED)

    def _unqueue(self, chat_id: str) -> None:
        """Undo `_reserve`. Messages that were posted meanwhile have been acknowledged, so their chat is kept."""
        if self._store._coordination.read_posts(chat_id):
            self._set_status_of_unstarted(chat_id, NEW)
        else:
            self._store.delete(chat_id)

    def _set_status_of_unstarted(self, chat_id: str, status: str) -> None:
        claim = self._store.claim(chat_id)
        claim.release(None if claim.steps else status)

    def _variables(self, given: ContextLike | None) -> dict[str, Any]:
        variables = variables_in(given or {})
        return {**variables, **self._redactor.variables(variables)}

    async def _wake(self, chat_id: str, *start: Any) -> None:
        from groupchat.workers.workflow import ChatInput, ChatWorkflow

        await self._client.start_workflow(
            ChatWorkflow.run,
            ChatInput(chat_id, *start),
            id=self._handle(chat_id).id,
            task_queue=self._queue,
            task_timeout=timedelta(seconds=4),
            start_signal="wake",
        )

    def _handle(self, chat_id: str) -> Any:
        return self._client.get_workflow_handle(f"{self._queue}/{chat_id}")

    async def _is_open(self, chat_id: str) -> bool:
        from temporalio.service import RPCError, RPCStatusCode

        try:
            return (await self._handle(chat_id).describe()).status.name in ("RUNNING", "CONTINUED_AS_NEW")
        except RPCError as error:
            if error.status == RPCStatusCode.NOT_FOUND:
                return False
            raise

    async def _has_no_workflow(self, chat_id: str) -> bool:
        """Tell whether it is certain that no workflow will run this chat. While Temporal is down, it is not."""
        from temporalio.service import RPCError

        try:
            return await self._send_owed_wakes(chat_id) and not await self._is_open(chat_id)
        except RPCError:
            return False

    async def _failure(self, chat_id: str) -> str:
        cause: BaseException = RuntimeError("its workflow has ended.")
        try:
            with suppress(TimeoutError):
                await asyncio.wait_for(self._handle(chat_id).result(), 5)
        except Exception as error:
            cause = error
        while cause.__cause__:
            cause = cause.__cause__
        return str(cause)


class _Pieces:
    """Makes deltas of the text that a worker has shared so far."""

    def __init__(self, chat_id: str) -> None:
        self._chat_id = chat_id
        self._told = ""

    def up_to(self, writing: PartialReply) -> Iterator[events.Event]:
        if not writing.text.startswith(self._told):
            self._told = ""
            yield events.ModelRetried(self._chat_id, (), writing.agent, "the reply has begun again", 0.0, "")
        if rest := writing.text.removeprefix(self._told):
            self._told = writing.text
            yield events.TextDelta(self._chat_id, (), writing.agent, rest)

    def leading_to(self, event: events.Event) -> Iterator[events.Event]:
        """Yield the event. If it completes a streamed reply, first yield the rest of that reply's text."""
        if self._told and isinstance(event, events.MessageAdded) and not event.path:
            is_reply = event.message.role == "assistant"
            yield from self.up_to(PartialReply(event.index, event.agent or "", event.message.text if is_reply else ""))
            self._told = ""
        yield event


def _class_name(context: ContextLike | None) -> str | None:
    context_class = class_of(context)
    return classes.name_of(context_class) if context_class else None


def _events(chat_id: str, builder: StateBuilder, changes: list[Data]) -> Iterator[events.Event]:
    """Yield the events of one entry's changes in order. A decision comes before the message whose index it holds."""
    for change in changes:
        path = tuple(change["path"])
        added = change.get("add", {})
        first = len(builder.conversations[path]["messages"]) - len(added.get("messages", ()))
        found: list[tuple[int, events.Event]] = []
        for decision in map(adapter(Decision).validate_python, added.get("decisions", ())):
            found.append((decision.at, events.Routed(chat_id, path, decision.after, decision)))
        for one in map(adapter(ContextChange).validate_python, added.get("context_changes", ())):
            found.append((one.at, events.ContextChanged(chat_id, path, one.agent, one)))
        for index, message in enumerate(map(adapter(Message).validate_python, added.get("messages", ())), first):
            found.append((index, events.MessageAdded(chat_id, path, message.name, message, index)))
        yield from (event for _, event in sorted(found, key=lambda pair: pair[0]))
