"""One A2A message as one run of a chat, and that run's replies as artifacts."""

from __future__ import annotations

import asyncio
import logging
from uuid import uuid4

from a2a import types
from a2a.server.agent_execution import AgentExecutor, RequestContext
from a2a.server.events import EventQueue
from a2a.server.tasks import TaskUpdater
from a2a.types import TaskState
from a2a.utils.errors import ContentTypeNotSupportedError, InvalidParamsError

from groupchat import events
from groupchat.api.result import ChatResult
from groupchat.attachments import with_files
from groupchat.errors import ChatBusyError, DefinitionError
from groupchat.integrations.a2a_parts import file_in, parts_of, text_in
from groupchat.messages import Message, Verbatim
from groupchat.runtime.people import verdict_in
from groupchat.server.a2a_tasks import caller_in, question_of, thread_of
from groupchat.server.backends import Job
from groupchat.server.inputs import Answers, Said, saying
from groupchat.server.options import Caller, RefusedError
from groupchat.server.people import People, may_approve
from groupchat.server.service import Service
from groupchat.structs import struct

_log = logging.getLogger("groupchat")


@struct
class _Turn:
    task: asyncio.Task[None]


class ChatExecutor(AgentExecutor):
    def __init__(self, service: Service) -> None:
        self._service = service

    async def execute(self, context: RequestContext, event_queue: EventQueue) -> None:
        assert context.message and context.task_id and context.context_id
        said = self._said(context.message)
        if context.current_task is None:
            status = types.TaskStatus(state=TaskState.TASK_STATE_SUBMITTED)
            await event_queue.enqueue_event(
                types.Task(id=context.task_id, context_id=context.context_id, status=status)
            )
        updater = TaskUpdater(event_queue, context.task_id, context.context_id)
        caller = caller_in(context.call_context)
        thread_id = thread_of(caller, context.context_id)
        try:
            state, text = _ending(await self._run(thread_id, caller, said, updater), caller, self._service.people)
        except (RefusedError, ChatBusyError) as refused:
            state = TaskState.TASK_STATE_REJECTED
            text = str(refused) if isinstance(refused, RefusedError) else "This thread has a run under way."
        except Exception:
            _log.exception("The thread %r failed.", thread_id)
            state = TaskState.TASK_STATE_FAILED
            text = "Something went wrong on the server. Nothing is lost: send the message again, in the same context."
        await updater.update_status(state, updater.new_agent_message(parts_of(text)) if text else None)

    async def cancel(self, context: RequestContext, event_queue: EventQueue) -> None:
        """The SDK cancels `execute`, which stops a chat that runs in this process."""
        assert context.task_id and context.context_id
        await self._service.backend.cancel(thread_of(caller_in(context.call_context), context.context_id))
        await TaskUpdater(event_queue, context.task_id, context.context_id).cancel()

    def _said(self, message: types.Message) -> Said:
        text = text_in(message.parts)
        longest = self._service.limits.message_characters
        if len(text) > longest:
            raise InvalidParamsError(f"A message has at most {longest} characters.")
        try:
            files = list(filter(None, map(file_in, message.parts)))
        except DefinitionError as error:
            raise ContentTypeNotSupportedError(str(error)) from None
        if not text.strip() and not files:
            raise InvalidParamsError("The message is empty.")
        return with_files(text, *files) if files else Verbatim(text)

    async def _run(self, thread_id: str, caller: Caller, said: Said, updater: TaskUpdater) -> ChatResult:
        service = self._service
        info = await service.reach(thread_id, caller)
        if info and info.owner != caller.id:
            raise RefusedError(404, "You have no such thread.")
        service.admit(thread_id, info)
        task = asyncio.current_task()
        assert task
        service.runs[thread_id] = _Turn(task)
        try:
            earlier = await service.earlier(info, caller)
            answers = _answers(said, earlier, caller, service)
            if answers is None:
                assert earlier
                return earlier
            await updater.start_work()
            return await self._advance(service.job(thread_id, caller, answers, earlier, is_visit=False), updater)
        finally:
            del service.runs[thread_id]

    async def _advance(self, job: Job, updater: TaskUpdater) -> ChatResult:
        """The events wait in a queue, so that a slow client does not hold the chat up."""
        told: asyncio.Queue[events.Event | None] = asyncio.Queue()
        running = asyncio.create_task(self._service.backend.advance(job, told.put_nowait))
        running.add_done_callback(lambda _: told.put_nowait(None))
        artifacts = _Artifacts(updater)
        try:
            while event := await told.get():
                await artifacts.take(event)
        finally:
            running.cancel()
            await asyncio.wait([running])
        return running.result()


class _Artifacts:
    """One for each reply in the main chat. Tool traffic and nested chats stay on the server."""

    def __init__(self, updater: TaskUpdater) -> None:
        self._updater = updater
        self._id = uuid4().hex
        self._streamed = ""

    async def take(self, event: events.Event) -> None:
        match event:
            case events.TextDelta(path=()):
                await self._add(event.agent, parts_of(event.text), append=bool(self._streamed))
                self._streamed += event.text
            case events.ModelRetried(path=()) if self._streamed:
                await self._add(event.agent, parts_of(""), append=False)
                self._streamed = ""
            case events.MessageAdded(path=(), message=message) if self._streamed or _is_a_reply(message):
                goes_on = bool(self._streamed) and message.text.startswith(self._streamed)
                rest = message.text.removeprefix(self._streamed) if _is_a_reply(message) else ""
                await self._add(event.agent, parts_of(rest, message.attachments), append=goes_on, last_chunk=True)
                self._id = uuid4().hex
                self._streamed = ""

    async def _add(self, agent: str | None, parts: list[types.Part], append: bool, last_chunk: bool = False) -> None:
        await self._updater.add_artifact(parts, self._id, agent, append=append, last_chunk=last_chunk)


def _is_a_reply(message: Message) -> bool:
    is_public = message.audience is None and not message.transit
    return message.role == "assistant" and is_public and bool(message.content)


def _answers(said: Said, earlier: ChatResult | None, caller: Caller, service: Service) -> Answers | None:
    """None where the chat goes on waiting for someone who may approve."""
    pending = [question for question in earlier.pending if not question.has_expired] if earlier else []
    if not pending or any(question.kind != "approval" for question in pending):
        return saying(said, earlier, service.pattern, service.people.for_owner(caller))
    text = said if isinstance(said, str) else ""
    verdict = verdict_in(text)
    is_allowed = all(may_approve(caller, question) for question in pending)
    if not is_allowed and (verdict.approved or verdict.text == text.strip()):  # anything but a plain no
        return None
    reason = Verbatim(verdict.text) if verdict.text else None
    return Answers(approve={question.id: verdict.approved for question in pending}, reason=reason)


def _ending(result: ChatResult, caller: Caller, people: People) -> tuple[TaskState, str]:
    if result.pending:
        return TaskState.TASK_STATE_INPUT_REQUIRED, question_of(result, caller, people)
    if result.stop_reason == "terminated":
        return TaskState.TASK_STATE_COMPLETED, ""
    if result.stop_reason == "cancelled":
        return TaskState.TASK_STATE_CANCELED, ""
    return TaskState.TASK_STATE_FAILED, f"The chat has stopped at a limit ({result.stop_reason})."
