"""A2A's tasks. Each caller's context is one stored chat, and a task is some turns of it."""

from __future__ import annotations

from collections import OrderedDict
from hashlib import sha256
from itertools import takewhile
from typing import Any
from uuid import uuid4

from a2a import types
from a2a.helpers import new_text_message
from a2a.server.agent_execution import RequestContext, SimpleRequestContextBuilder
from a2a.server.context import ServerCallContext
from a2a.server.tasks import InMemoryTaskStore

from groupchat.api.result import ChatResult
from groupchat.api.stored_chats import load_chat
from groupchat.integrations.a2a_parts import EXTENSION
from groupchat.server.audience import Reader
from groupchat.server.nested_chats import open_questions
from groupchat.server.options import Caller
from groupchat.server.roles import Roles
from groupchat.state.last_message import last_said
from groupchat.state.records import Question
from groupchat.stores import Store, UnknownChatError, executors

MAX_TASKS = 1000  # in one process; the chats are in the store


def caller_in(context: ServerCallContext) -> Caller:
    caller: Caller = context.state["caller"]
    return caller


def thread_of(caller: Caller, context_id: str) -> str:
    """Return the chat id for an A2A context. It includes the caller, since two may pick the same context id."""
    return "a2a-" + sha256(ascii((caller.id, context_id)).encode()).hexdigest()[:32]


def question_of(result: ChatResult, caller: Caller, roles: Roles) -> str:
    """Describe in words what a paused chat waits for."""
    roles = roles.for_owner(caller)
    reader = Reader(caller, roles)
    questions = [question for question in result.pending if question.kind != "approval"]
    if questions and questions[0].kind == "choice":
        return f"Who speaks next? One of: {', '.join(filter(reader.hears, questions[0].options))}"
    if questions and not roles.customers_turn(result.state):
        return "That needs an answer from staff. Ask again later."
    if nested := open_questions(caller, result.state, roles):
        return nested[0].text
    if questions:
        shown = reader.as_customer().views_of(result.state.conversation.messages)
        answers = list(takewhile(lambda message: not roles.is_by_customer(message), reversed(shown)))
        is_held = result.state.conversation.cursor.holder is not None
        otherwise = "Staff will answer that. Ask again later." if is_held else ""
        return last_said(answers[::-1], skip_empty=True) or otherwise
    is_allowed = all(roles.may_approve(caller, question) for question in result.pending)
    if any(question.may_have_run for question in result.pending):
        advice = "Answer yes to run that, or answer no and what happened." if is_allowed else "Staff are checking."
    else:
        advice = "Answer yes to allow that" if is_allowed else "That needs someone else's approval. Ask again later"
        advice += ", or answer no and a reason to refuse."
    return " ".join([*(_call_in_words(one, reader) for one in result.pending if reader.may_read(one)), advice])


def _call_in_words(question: Question, reader: Reader) -> str:
    call = f"{question.tool}({question.arguments})"
    if question.may_have_run:
        return f"{call} was interrupted, and may have run."
    agent = question.agent if reader.hears(question.agent) else "The assistant"
    return f"{question.preview} {agent} wants to run {call}.".lstrip()


def approvals_of(result: ChatResult, caller: Caller, roles: Roles) -> dict[str, Any] | None:
    """Return the metadata of a message that asks for approvals. It binds an answer to these calls and no later ones."""
    reader = Reader(caller, roles)
    approvals = [
        {
            "id": question.id,
            **({"tool": question.tool, "arguments": question.arguments} if reader.may_read(question) else {}),
            "approver": roles.approver_of(question),
            "mayApprove": roles.may_approve(caller, question),
            "mayHaveRun": question.may_have_run,
        }
        for question in result.pending
        if question.kind == "approval"
    ]
    return {EXTENSION: {"approvals": approvals}} if approvals else None


class TaskIds(SimpleRequestContextBuilder):
    """Starts each task's id with its context's id, so that any process can find the task's chat."""

    async def build(
        self,
        context: ServerCallContext,
        params: types.SendMessageRequest | None = None,
        task_id: str | None = None,
        context_id: str | None = None,
        task: types.Task | None = None,
    ) -> RequestContext:
        context_id = context_id or uuid4().hex
        if not task_id:
            task_id = context.state["new_task"] = f"{context_id}.{uuid4().hex}"
        return await super().build(context, params, task_id, context_id, task)


class Tasks(InMemoryTaskStore):
    """The latest tasks of each caller. One that waits for input is found again from the store of chats."""

    def __init__(self, store: Store, roles: Roles) -> None:
        super().__init__(lambda context: caller_in(context).id)
        self._chats = store
        self._roles = roles
        self._latest: OrderedDict[tuple[str, str], Caller] = OrderedDict()

    async def save(self, task: types.Task, context: ServerCallContext) -> None:
        del task.history[:]  # it would hold the caller's words as they were before any redaction
        await super().save(task, context)
        caller = caller_in(context)
        self._latest[caller.id, task.id] = caller
        self._latest.move_to_end((caller.id, task.id))
        if len(self._latest) > MAX_TASKS:
            (_, oldest), its_caller = self._latest.popitem(last=False)
            await self.delete(oldest, ServerCallContext(state={"caller": its_caller}))

    async def get(self, task_id: str, context: ServerCallContext) -> types.Task | None:
        if task := await super().get(task_id, context):
            return task
        context_id = task_id.rpartition(".")[0]
        if context.state.get("new_task") == task_id or not context_id:
            return None
        result = await executors.run_read(self._paused, caller_in(context), context_id)
        if result is None:
            return None
        ids: dict[str, Any] = {"context_id": context_id, "task_id": task_id}
        asked = new_text_message(question_of(result, caller_in(context), self._roles), **ids)
        status = types.TaskStatus(state=types.TaskState.TASK_STATE_INPUT_REQUIRED, message=asked)
        return types.Task(id=task_id, context_id=context_id, status=status)

    def _paused(self, caller: Caller, context_id: str) -> ChatResult | None:
        try:
            info = self._chats.info(thread_of(caller, context_id))
        except UnknownChatError:
            return None
        is_paused = info.owner == caller.id and not info.hidden and info.status.startswith("awaiting")
        return load_chat(self._chats, info.id) if is_paused else None
