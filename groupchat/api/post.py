"""Adding to a stored chat from a process that does not run it."""

from __future__ import annotations

from collections.abc import Collection, Mapping, Sequence
from typing import Any

from groupchat._util.text import is_name
from groupchat.agents.redaction import RedactionGuardrail
from groupchat.agents.redactor import Redactor
from groupchat.context.codec import encode_context
from groupchat.engine.submission import Submission, answer_in, reopen
from groupchat.errors import DefinitionError
from groupchat.messages.message import with_attachments
from groupchat.state.commands import Say
from groupchat.stores import StoreLike, executors, open_store
from groupchat.stores.base import QUEUED, RUNNING
from groupchat.stores.inbox import add_post, read_head
from groupchat.stores.journal import StoredJournal


def post_message(
    store: StoreLike,
    chat_id: str,
    text: str | Mapping[str, Any],
    *,
    speaker: str | None = None,
    message_id: str | None = None,
    guardrails: Sequence[RedactionGuardrail] = (),
) -> None:
    """Add a message to a stored chat, from any process and at any time.

    A chat that is running reads it at its next step, and one that has stopped when it is resumed. It never answers an
    approval or a choice of speaker: it waits until that is settled. This call blocks, so in async code use
    `asyncio.to_thread`.

    Args:
        store: The SQLite file, Postgres URL or `Store` that has the chat.
        chat_id: Which chat.
        text: What is said, or what `with_files` gives.
        speaker: Whose message it is: any name, or by default the chat's user. If the chat is waiting for an agent of
            that name to speak, this is that agent's turn.
        message_id: Makes the call safe to repeat. The chat takes the same id with the same text only once.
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
    redactor = Redactor(guardrails)
    said = redactor.value(answer_in(text))
    if not said.text.strip() and not said.attachments:
        raise DefinitionError("The message is empty. Give it some text.")
    with open_store(store, create=False) as opened:
        command = Say(with_attachments(said.text, said.attachments), speaker, message_id)
        head = read_head(opened, chat_id)
        _require_guardrails(chat_id, head.redactions, redactor, "Pass guardrails=pattern.guardrails.")
        add_post(opened, chat_id, command, head)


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
        cursor = state.conversation.cursor
        if submission.reply or submission.reason or variables:
            _require_guardrails(chat_id, cursor.redactions, redactor, how_to_redact)
        stop = (state.stop_reason, state.stop_detail)
        reopen(state, max_rounds, submission.redacted(redactor))
        cursor.updates = cursor.updates | encode_context(dict(variables or {}))
        cursor.context_class = context_class or cursor.context_class
        still_waits = queue is None and any(question.kind == "approval" for question in state.pending)
        if still_waits:
            state.stop_reason, state.stop_detail = stop
        if queue:
            await executors.run_write(journal.store._coordination.owe_wake, chat_id, queue)
        await journal.commit(state, dict(state.conversation.walk()), still_waits)
        step = journal.steps
        await journal.aclose(QUEUED if queue else RUNNING)
    finally:
        await journal.aclose()
    return step


def _require_guardrails(chat_id: str, needed: Collection[str], redactor: Redactor, advice: str) -> None:
    if set(needed) - set(redactor.names):
        raise DefinitionError(f"The chat {chat_id!r} is redacted, and this would be stored as it stands. {advice}")
