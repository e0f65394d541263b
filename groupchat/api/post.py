"""Adding to a stored chat from a process that does not run it."""

from __future__ import annotations

from collections.abc import Collection, Mapping, Sequence
from datetime import UTC, datetime, timedelta
from typing import Any

from groupchat._util.text import is_name
from groupchat.agents.redaction import RedactionGuardrail
from groupchat.agents.redactor import Redactor
from groupchat.context.codec import encode_context
from groupchat.engine.submission import Submission, answer_in, reopen
from groupchat.errors import DefinitionError, InboxFullError
from groupchat.handoffs import targets
from groupchat.messages.message import Audience, ToolResult, check_audience, with_attachments
from groupchat.state.commands import MAX_UNREAD, Deliver, Say
from groupchat.state.records import Route, digest_of
from groupchat.stores import StoreLike, executors, open_store
from groupchat.stores.base import AWAITING_STAFF, QUEUED, RUNNING
from groupchat.stores.inbox import add_post, cursor_with, read_head, read_posts
from groupchat.stores.journal import StoredJournal
from groupchat.stores.reader import read_state
from groupchat.tools.results import MAX_RESULT_BYTES, as_duration, as_reply, check_key

_PASS_GUARDRAILS = "Pass guardrails=pattern.guardrails."


def post_message(
    store: StoreLike,
    chat_id: str,
    text: str | Mapping[str, Any],
    *,
    speaker: str | None = None,
    message_id: str | None = None,
    audience: Audience | None = None,
    after: timedelta | float | None = None,
    unless_reply: bool = False,
    guardrails: Sequence[RedactionGuardrail] = (),
) -> None:
    """Add a message to a stored chat, from any process and at any time.

    A chat that is running reads it at its next step. One that has stopped reads it when it is resumed, which a server
    or worker does by itself. It never answers an approval or a choice of speaker: it waits until that is settled.
    This call blocks, so in async code use `asyncio.to_thread`.

    Args:
        store: The SQLite file, Postgres URL or `Store` that has the chat.
        chat_id: Which chat.
        text: What is said, or what `with_files` gives.
        speaker: Whose message it is: any name, or by default the chat's user. If the chat is waiting for an agent of
            that name to speak, this is that agent's turn.
        message_id: Makes the call safe to repeat. The chat takes the same id with the same text only once.
        audience: With "staff", a server keeps it from the customer. The agents still read it. Its speaker is then
            "staff" by default.
        after: A `timedelta` or seconds. The message is added only when that time has passed.
        unless_reply: With `after`, drop the message if the user writes before the chat has read it.
        guardrails: The pattern's redaction guardrails, if it has any, since the text is stored before the chat sees it.

    Raises:
        DefinitionError: The message is empty, a name is not valid, or a redacted chat lacks its `guardrails`.
        StoreError: The store has no such chat or cannot be used, or 100 messages are already waiting.
    """
    for name, value in (("speaker", speaker), ("message_id", message_id)):
        if value is not None and not is_name(value):
            raise DefinitionError(f"{name}= must be text of 1 to 256 printable characters, not {value!r:.60}.")
    if not isinstance(text, str | Mapping):
        raise DefinitionError(f"A message is text, or what with_files gives, not {type(text).__name__}.")
    check_audience(audience, "of post_message")
    if unless_reply and after is None:
        raise DefinitionError("unless_reply=True goes with after=, which says how long to wait for the reply.")
    due = None if after is None else datetime.now(UTC) + as_duration(after, "after= of post_message")
    staff_only = audience == "staff"
    speaker = speaker or ("staff" if staff_only else None)
    redactor = Redactor(guardrails)
    said = redactor.value(answer_in(text))
    if not said.text.strip() and not said.attachments:
        raise DefinitionError("The message is empty. Give it some text.")
    with open_store(store, create=False) as opened:
        content = with_attachments(said.text, said.attachments)
        command = Say(content, speaker, message_id, staff_only, due=due, unless_reply=bool(unless_reply))
        head = read_head(opened, chat_id)
        _require_guardrails(chat_id, head.redactions, redactor, _PASS_GUARDRAILS)
        add_post(opened, chat_id, command, head)


def deliver_result(
    store: StoreLike, chat_id: str, key: str, result: object, *, guardrails: Sequence[RedactionGuardrail] = ()
) -> None:
    """Complete a tool call that returned `Deferred(key)`, from any process and at any time.

    The first result for a key counts, so the call is safe to repeat. One that comes before the tool has returned is
    kept for it. The chat reads it as it does a posted message. This call blocks, so in async code use
    `asyncio.to_thread`.

    Args:
        store: The SQLite file, Postgres URL or `Store` that has the chat.
        chat_id: Which chat.
        key: That of the `Deferred`.
        result: Whatever a tool may return. The target of a `ReplyResult` may be an agent, its name, the user, the
            manager or the end.
        guardrails: The pattern's redaction guardrails, if it has any, since the result is stored before the chat
            sees it.

    Raises:
        DefinitionError: The key, the result or its target is not valid, or a redacted chat lacks its `guardrails`.
        StoreError: The store has no such chat or cannot be used, or 100 results are waiting for calls already.
    """
    digest = digest_of(check_key(key))
    reply = as_reply(result)
    if reply._deferred or len(reply.message) > MAX_RESULT_BYTES:
        raise DefinitionError(f"A delivered result is final, and has at most {MAX_RESULT_BYTES >> 20} MiB of text.")
    redactor = Redactor(guardrails)
    variables = dict(reply.context_variables or {})
    delivery = Deliver(
        digest,
        redactor.value(ToolResult("", reply.message, attachments=reply._attachments)),
        encode_context(variables | redactor.variables(variables)),
        _stored_route(reply.target),
    )
    with open_store(store, create=False) as opened:
        _require_guardrails(chat_id, read_head(opened, chat_id).redactions, redactor, _PASS_GUARDRAILS)
        if opened.info(chat_id).steps:
            posts = read_posts(opened, chat_id)  # before the state, into which they move
            cursor = cursor_with(read_state(opened, chat_id), posts)
            if digest in (*cursor.settled, *(early.digest for early in cursor.early_results)):
                opened._coordination.ring_alarm(chat_id)  # its first sender may have died before ringing
                return
            if len(cursor.early_results) >= MAX_UNREAD and all(call.digest != digest for call in cursor.deferred):
                raise InboxFullError(f"The chat {chat_id!r} has {MAX_UNREAD} results for no call. Check the key.")
        add_post(opened, chat_id, delivery)


def _stored_route(target: targets.TransitionTarget | None) -> Route | None:
    """Turn a result's target into data. The process that delivers it need not have the pattern."""
    match target:
        case None | targets.StayTarget():
            return None
        case targets.AgentNameTarget():
            return Route("agent", "tool_target", "", target.named_agents()[0])
        case targets.RevertToUserTarget():
            return Route("agent", "tool_target", "")
        case targets.TerminateTarget():
            return Route("end", "tool_target", "")
        case targets.GroupManagerTarget() if not vars(target).get("selection_message"):
            return Route("manager", "tool_target", "", among=target.among)
    raise DefinitionError(
        f"A delivered result cannot lead to {type(target).__name__}, which cannot be stored. "
        "Name an agent, or set a variable that one of its handoffs reads."
    )


async def store_submission(
    store: StoreLike,
    chat_id: str,
    submission: Submission,
    redactor: Redactor,
    *,
    queue: str | None = None,
    max_rounds: int = 20,
    variables: Mapping[str, Any] | None = None,
    context_class: str | None = None,
    how_to_redact: str = "",
) -> int:
    """Give a stopped chat a submission without running it, and return the step that holds it.

    With a `queue`, the chat is left for the workers of that queue. Otherwise its next run acts on the submission.
    """
    journal, state = await StoredJournal.resume(store, chat_id, take_over=False)
    try:
        journal.require_step(submission.after_step)
        cursor = state.conversation.cursor
        if submission.reply or submission.reason or variables:
            _require_guardrails(chat_id, cursor.redactions, redactor, how_to_redact)
        stop = (state.stop_reason, state.stop_detail)
        reopen(state, max_rounds, submission.redacted(redactor))
        cursor.updates = cursor.updates | encode_context(dict(variables or {}))
        cursor.context_class = context_class or cursor.context_class
        still_waits = queue is None and any(question.kind == "approval" for question in state.pending)
        is_held = cursor.next_holder is not None and submission.approve is None
        if still_waits:
            state.stop_reason, state.stop_detail = stop
        if queue:
            await executors.run_write(journal.store._coordination.owe_wake, chat_id, queue)
        await journal.commit(state, dict(state.conversation.walk()), still_waits)
        step = journal.steps
        await journal.aclose(QUEUED if queue else AWAITING_STAFF if is_held else RUNNING)
    finally:
        await journal.aclose()
    return step


def _require_guardrails(chat_id: str, needed: Collection[str], redactor: Redactor, advice: str) -> None:
    if set(needed) - set(redactor.names):
        raise DefinitionError(f"The chat {chat_id!r} is redacted, and this would be stored as it stands. {advice}")
