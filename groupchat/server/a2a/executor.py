"""One A2A message as one run of a chat, and that run's replies as artifacts."""

from __future__ import annotations

import asyncio
import logging
from functools import partial
from uuid import uuid4

from a2a import types
from a2a.server.agent_execution import AgentExecutor, RequestContext
from a2a.server.events import EventQueue
from a2a.server.tasks import TaskUpdater
from a2a.types import TaskState

from groupchat import events
from groupchat._util.structs import Struct
from groupchat.api.result import ChatResult
from groupchat.engine.submission import Submission
from groupchat.errors import ChatBusyError, InboxFullError
from groupchat.integrations.a2a_parts import parts_of
from groupchat.messages.attachments import ChatFile, files_in
from groupchat.messages.message import Message
from groupchat.server.a2a.inputs import Incoming, read_incoming, submission_of
from groupchat.server.a2a.tasks import MAX_TASKS, approvals_of, caller_in, question_of, thread_of
from groupchat.server.audience import Reader
from groupchat.server.backends import Job
from groupchat.server.options import Caller, RefusedError
from groupchat.server.roles import Roles
from groupchat.server.service import Service
from groupchat.server.unread import first_missed
from groupchat.state.chat import ChatState

_log = logging.getLogger("groupchat")
_REFUSALS: dict[type, str] = {
    ChatBusyError: "This thread has a run under way.",
    InboxFullError: "Too many messages are waiting in this thread.",
}


class _Turn(Struct):
    task: asyncio.Task[None]


class ChatExecutor(AgentExecutor):
    def __init__(self, service: Service) -> None:
        self._service = service
        self._shown: dict[str, set[str]] = {}  # by thread: the approvals that this process last asked for

    async def execute(self, context: RequestContext, event_queue: EventQueue) -> None:
        assert context.message and context.task_id and context.context_id
        incoming = await asyncio.to_thread(read_incoming, context.message, context.current_task, self._service.limits)
        if context.current_task is None:
            status = types.TaskStatus(state=TaskState.TASK_STATE_SUBMITTED)
            await event_queue.enqueue_event(
                types.Task(id=context.task_id, context_id=context.context_id, status=status)
            )
        updater = TaskUpdater(event_queue, context.task_id, context.context_id)
        caller = caller_in(context.call_context)
        thread_id = thread_of(caller, context.context_id)
        roles = self._service.roles
        metadata = None
        try:
            result = await self._run(thread_id, caller, incoming, updater)
            state, text = _ending(result, incoming.writer(caller), roles)
            metadata = approvals_of(result, caller, roles)
            self._note_shown(thread_id, result)
        except (RefusedError, ChatBusyError, InboxFullError) as refused:
            state = TaskState.TASK_STATE_REJECTED
            text = _REFUSALS.get(type(refused), str(refused))
        except Exception:
            _log.exception("The thread %r failed.", thread_id)
            state = TaskState.TASK_STATE_FAILED
            text = "Something went wrong on the server. Nothing is lost: send the message again, in the same context."
        await updater.update_status(state, updater.new_agent_message(parts_of(text), metadata) if text else None)

    async def cancel(self, context: RequestContext, event_queue: EventQueue) -> None:
        """Cancel a chat that runs on a worker. A chat in this process stops when the SDK cancels `execute`."""
        assert context.task_id and context.context_id
        await self._service.backend.cancel(thread_of(caller_in(context.call_context), context.context_id))
        await TaskUpdater(event_queue, context.task_id, context.context_id).cancel()

    def _note_shown(self, thread_id: str, result: ChatResult) -> None:
        self._shown.pop(thread_id, None)
        if ids := {question.id for question in result.pending if question.kind == "approval"}:
            self._shown[thread_id] = ids
            if len(self._shown) > MAX_TASKS:
                del self._shown[next(iter(self._shown))]

    async def _run(self, thread_id: str, caller: Caller, incoming: Incoming, updater: TaskUpdater) -> ChatResult:
        service = self._service
        info = await service.find_thread(thread_id, caller)
        if info and info.owner != caller.id:
            raise RefusedError(404, "You have no such thread.")
        service.admit(thread_id, info)
        task = asyncio.current_task()
        assert task
        service.runs[thread_id] = _Turn(task)
        incoming.shown = incoming.shown or self._shown.get(thread_id)
        ran_for = None
        try:
            build_submission = partial(submission_of, incoming, caller, service.pattern, service.roles)
            job = await service.prepare(thread_id, info, caller, build_submission)
            artifacts = _Artifacts(updater, Reader(incoming.writer(caller), service.roles.for_owner(caller)))
            if job and job.earlier:
                await artifacts.catch_up(job.earlier, is_repeat=job.submission == Submission())
            if job is None:
                earlier = await service.read(info) if info else None
                assert earlier
                return earlier
            await updater.start_work()
            result = await self._advance(job, artifacts)
            ran_for = caller
            return result
        finally:
            service.release(thread_id, ran_for)

    async def _advance(self, job: Job, artifacts: _Artifacts) -> ChatResult:
        """Run the chat, and send its replies as artifacts. Events are queued, so that no slow client delays it."""
        told: asyncio.Queue[events.Event | None] = asyncio.Queue()
        running = asyncio.create_task(self._service.backend.advance(job, told.put_nowait))
        running.add_done_callback(lambda _: told.put_nowait(None))
        try:
            while event := await told.get():
                await artifacts.take(event)
        finally:
            running.cancel()
            await asyncio.wait([running])
        return running.result()


class _Artifacts:
    """Sends as an A2A artifact each message of the main chat that the customer may see, except their own."""

    def __init__(self, updater: TaskUpdater, reader: Reader) -> None:
        self._updater = updater
        self._reader = reader.as_customer()
        self._id = uuid4().hex
        self._streamed = ""

    async def take(self, event: events.Event) -> None:
        match event:
            case events.TextDelta(path=()) if self._reader.hears(event.agent):
                await self._add(event.agent, parts_of(event.text), append=bool(self._streamed))
                self._streamed += event.text
            case events.ModelRetried(path=()) if self._streamed:
                await self._add(event.agent, parts_of(""), append=False)
                self._streamed = ""
            case events.MessageAdded(path=(), message=message):
                shown = self._reader.view_of(message)
                is_news = shown and not self._reader.roles.is_by_customer(shown) and (shown.content or shown.results)
                reply = shown if is_news else None
                if reply or self._streamed:
                    await self._finish(reply or Message("assistant", name=event.agent))

    async def _finish(self, reply: Message) -> None:
        goes_on = bool(self._streamed) and reply.text.startswith(self._streamed)
        text = reply.text.removeprefix(self._streamed)
        files = list(map(_file_part, files_in(reply.attachments)))
        parts = [*parts_of(text), *files] if text or not files else files
        await self._add(reply.name, parts, append=goes_on, last_chunk=True)
        self._id = uuid4().hex
        self._streamed = ""

    async def catch_up(self, earlier: ChatState, is_repeat: bool) -> None:
        """Send the replies that were written while no client listened.

        A message that is repeated has missed its reply, so it gets those since a person last wrote or decided.
        """
        messages = earlier.conversation.messages
        start = first_missed(earlier) or len(messages)
        if is_repeat:
            written = [at for at, one in enumerate(messages) if one.role == "user" and one.audience is None]
            start = min(start, max([0, *written[-1:], *(one.at for one in earlier.conversation.approvals[-1:])]))
        for at, message in enumerate(messages[start:], start):
            await self.take(events.MessageAdded("", (), message.name, message, at))

    async def _add(self, agent: str | None, parts: list[types.Part], append: bool, last_chunk: bool = False) -> None:
        await self._updater.add_artifact(parts, self._id, agent, append=append, last_chunk=last_chunk)


def _file_part(file: ChatFile) -> types.Part:
    """Return a file as it was given, and not as a model reads it, which for a Word or Excel file is as text."""
    if file.is_stored:
        return types.Part(raw=file.read(), media_type=file.media_type, filename=file.name)
    return types.Part(url=file.url, filename=file.name)


def _ending(result: ChatResult, caller: Caller, roles: Roles) -> tuple[TaskState, str]:
    if result.pending:
        return TaskState.TASK_STATE_INPUT_REQUIRED, question_of(result, caller, roles)
    if result.stop_reason == "terminated":
        return TaskState.TASK_STATE_COMPLETED, ""
    if result.stop_reason == "cancelled":
        return TaskState.TASK_STATE_CANCELED, ""
    return TaskState.TASK_STATE_FAILED, f"The chat has stopped at a limit ({result.stop_reason})."
