"""Reads a request's body. Only the newest message and answers to interrupts are trusted, never a client's history."""

from __future__ import annotations

import asyncio
import re
from hashlib import sha256
from typing import Any, TypeAlias, TypeVar
from uuid import uuid4

from ag_ui.core import ContentPart, ResumeEntry, RunAgentInput
from pydantic import BaseModel, ValidationError
from starlette.requests import Request

from groupchat._util.text import is_name, shortened
from groupchat.agents.redactor import Redactor
from groupchat.api.result import ChatResult
from groupchat.engine.submission import Reply, Submission, answer_in
from groupchat.messages.attachments import files_in
from groupchat.messages.message import (
    Audience,
    Content,
    MessageDict,
    Verbatim,
    attachments_of,
    text_of,
    with_attachments,
)
from groupchat.patterns.pattern import Pattern
from groupchat.server.files import read_parts, size_of_files
from groupchat.server.options import Caller, RefusedError, ServerLimits
from groupchat.server.roles import Roles
from groupchat.state.commands import Say

Said: TypeAlias = str | MessageDict  # text, or what `with_files` gives
_Shape = TypeVar("_Shape", bound=BaseModel)
_THREAD_ID = re.compile(r"[\w.:@=+-]{1,200}")


class _NewMessage(BaseModel, extra="forbid"):
    content: str | list[ContentPart]
    id: str | None = None
    audience: Audience = "customer"


class _Resume(BaseModel, extra="forbid"):
    resume: list[ResumeEntry] = []


async def read_json_body(request: Request, limits: ServerLimits, has_files: bool = False) -> bytes:
    if request.headers.get("content-type", "").partition(";")[0].strip().lower() != "application/json":
        raise RefusedError(415, "Content-Type must be application/json.")
    most = limits.body_bytes + has_files * (limits.file_bytes * 4 // 3)
    body = bytearray()
    async for chunk in request.stream():
        body += chunk
        if len(body) > most:
            raise body_too_large(limits)
    return bytes(body).removeprefix(b"\xef\xbb\xbf")


def body_too_large(limits: ServerLimits) -> RefusedError:
    sizes = f"{limits.body_bytes} bytes, or its files are over {limits.file_bytes}"
    return RefusedError(413, f"The body is over {sizes}. Only the newest message is needed.")


async def read_input(request: Request, limits: ServerLimits) -> tuple[RunAgentInput, MessageDict | None]:
    """Return an AG-UI request, and its newest message if that is the user's and no interrupt is being answered."""
    body = await read_json_body(request, limits, has_files=True)
    given = _parse(RunAgentInput, body)
    if len(body) - sum(size_of_files(one.content) for one in given.messages if one.role == "user") > limits.body_bytes:
        raise body_too_large(limits)
    check_thread_id(given.thread_id)
    newest = given.messages[-1] if given.messages else None
    if given.resume or newest is None or newest.role != "user":
        return given, None
    content = await _read_content(newest.content, f"messages.{len(given.messages) - 1}.content", limits)
    return given, {"content": content, "message_id": check_message_id(newest.id, None)}


async def read_message(request: Request, limits: ServerLimits) -> tuple[MessageDict, Audience]:
    body = await read_json_body(request, limits, has_files=True)
    given = _parse(_NewMessage, body)
    if len(body) - size_of_files(given.content) > limits.body_bytes:
        raise body_too_large(limits)
    content = await _read_content(given.content, "content", limits)
    return {"content": content, "message_id": check_message_id(given.id, "id")}, given.audience


async def _read_content(given: str | list[Any], field: str, limits: ServerLimits) -> Content:
    if isinstance(given, str):
        return _check_text(given, field, limits)
    text, files = await asyncio.to_thread(read_parts, given, field, limits)
    return with_attachments(_check_text(text, field, limits) if text.strip() or not files else "", files)


async def read_resume(request: Request, limits: ServerLimits) -> list[ResumeEntry]:
    return _parse(_Resume, await read_json_body(request, limits)).resume


def _parse(shape: type[_Shape], body: bytes) -> _Shape:
    try:
        return shape.model_validate_json(body)
    except ValidationError as error:
        fault = error.errors()[0]
        field = ".".join(map(str, fault["loc"])) or "body"
        raise RefusedError(422 if fault["loc"] else 400, shortened(f"{field}: {fault['msg']}", 300)) from None


def check_thread_id(thread_id: str) -> str:
    if not _THREAD_ID.fullmatch(thread_id) or not thread_id.strip("."):
        raise RefusedError(422, "threadId: use 1 to 200 letters, digits and . : @ = + - _")
    return thread_id


def submission_from_message(
    said: Said | None, earlier: ChatResult | None, pattern: Pattern, roles: Roles
) -> Submission:
    """Turn a message from an AG-UI or A2A client into a submission.

    Such clients answer a choice of speaker in plain text, and send their message again after a failure.
    """
    if said is None or earlier is None:
        return Submission(said)
    message: MessageDict = {"content": said} if isinstance(said, str) else said
    text = stored_text_of(message, pattern)
    if earlier.stop_reason in (None, "error", "cancelled"):
        messages = earlier.state.conversation.messages
        last = next((one for one in reversed(messages) if one.role == "user"), None)
        if last and text == last.text and attachments_of(as_post(message, pattern).content) == last.attachments:
            return Submission()
    if is_repeat(message, earlier, pattern):
        return Submission()
    options = [name for question in earlier.pending if question.kind == "choice" for name in question.options]
    if text.strip().casefold() in [*map(str.casefold, options), *map(str, range(1, len(options) + 1))]:
        return Submission(message)
    return Submission(attribute_to_customer(message, earlier, roles))


def is_repeat(said: MessageDict, earlier: ChatResult, pattern: Pattern) -> bool:
    """Tell whether the chat already has this message, under its sender's id or under the id that we gave it."""
    text = stored_text_of(said, pattern)
    message_id = said.get("message_id")
    messages = earlier.state.conversation.messages
    ours = re.fullmatch(r"m([0-9]{1,9})", message_id or "")
    if ours and int(ours[1]) < len(messages) and messages[int(ours[1])].text == text:
        return True
    return earlier.state._has_message(message_id, text)


def attribute_to_customer(said: MessageDict, earlier: ChatResult | None, roles: Roles) -> MessageDict:
    """Name the customer as the message's speaker, if the chat is waiting for someone or something else.

    A message that names its speaker cannot be taken as the answer to another question.
    """
    if earlier is None or not earlier.pending:
        return said
    turn = roles.customers_turn(earlier.state)
    if turn and not roles.staff_turn(earlier.state):
        return said
    return {**said, "name": turn.agent if turn else roles.customer}


def as_post(said: Reply, pattern: Pattern) -> Say:
    """Return a message in the form in which it waits in the store: redacted, and with an id."""
    answer = Redactor(pattern.guardrails).value(answer_in(said))
    return Say(with_attachments(answer.text, answer.attachments), message_id=answer.message_id or uuid4().hex)


def stored_text_of(said: Reply, pattern: Pattern) -> str:
    """Return a message's text as the chat will store it, which is redacted."""
    return Redactor(pattern.guardrails).text(str(said) if isinstance(said, str) else text_of(said["content"]))


def title_of(said: Reply, pattern: Pattern) -> str:
    """Return the title of a thread that opens with this message: its text, or else the names of its files."""
    content = as_post(said, pattern).content
    return text_of(content) or ", ".join(file.name for file in files_in(attachments_of(content)))


def _check_text(text: object, field: str, limits: ServerLimits) -> str:
    if not isinstance(text, str) or not text.strip():
        raise RefusedError(422, f"{field}: it must be text, and not empty.")
    if len(text) > limits.message_characters:
        raise RefusedError(413, f"{field}: a message has at most {limits.message_characters} characters.")
    return Verbatim(text)


def check_message_id(message_id: str | None, field: str | None) -> str | None:
    """Return a message id that can be stored. An invalid id is refused if `field` names it, and is hashed otherwise.

    AG-UI allows any text for an id, so its route passes no `field`.
    """
    if not message_id or is_name(message_id):
        return message_id or None
    if field:
        raise RefusedError(422, f"{field}: use 1 to 256 printable characters.")
    return sha256(ascii(message_id).encode()).hexdigest()


def submission_from_answers(
    entries: list[ResumeEntry], earlier: ChatResult | None, caller: Caller, roles: Roles, limits: ServerLimits
) -> Submission:
    """Turn AG-UI's answers to interrupts into a submission, and refuse those that the caller may not give."""
    pending = {one.id: one for one in earlier.pending} if earlier else {}
    submission = Submission()
    verdicts = {}
    for at, entry in enumerate(entries):
        question = pending.pop(entry.interrupt_id, None)
        field = f"resume.{at}.payload"
        if question is None or question.kind == "input":
            raise RefusedError(409, f"resume.{at}.interruptId: this thread has no such interrupt open.")
        if question.kind == "choice":
            submission.reply = "exit" if entry.status == "cancelled" else _check_text(entry.payload, field, limits)
            submission.question_id = question.id
            continue
        approved = _verdict(entry)
        if not isinstance(approved, bool):
            raise RefusedError(422, f"{field}.approved: it must be true or false.")
        if not roles.may_decide(caller, question, approved):
            raise RefusedError(403, "You may not approve this tool call.")
        if approved and question.has_expired:
            raise RefusedError(409, f"resume.{at}.interruptId: this approval has expired.")
        verdicts[question.id] = approved
        if not approved and isinstance(entry.payload, dict) and entry.payload.get("reason"):
            submission.reason = _check_text(entry.payload["reason"], f"{field}.reason", limits)
    submission.approve = verdicts or None
    return submission


def is_settled(entry: ResumeEntry, earlier: ChatResult) -> bool:
    """Tell whether this approval has already been decided, and in the same way."""
    verdict = _verdict(entry)
    outcome = "approved" if verdict is True else "refused" if verdict is False else None
    return any((one.id, one.outcome) == (entry.interrupt_id, outcome) for one in earlier.approvals)


def _verdict(entry: ResumeEntry) -> object:
    if entry.status == "cancelled":
        return False
    return entry.payload.get("approved") if isinstance(entry.payload, dict) else entry.payload
