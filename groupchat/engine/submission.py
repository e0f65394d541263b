"""The one way in for what people send to a stopped chat: a message, or decisions on its tool calls.

`resume_group_chat`, the web page, AG-UI, A2A, the workers' client and the command line each build a `Submission`, and
`reopen` applies it to the state. The caller holds the chat's claim and commits that state before it acknowledges
anything. While another run holds the claim, a message waits in the store's inbox instead, and that run takes it.

Three rules hold on both paths. A message is taken once for its id. A decision names the question that it answers, and
is refused if that question is no longer open. A message never counts as a decision.
"""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import replace
from datetime import UTC, datetime
from typing import TYPE_CHECKING, Any, TypeAlias

from groupchat._util.structs import Struct
from groupchat._util.text import encodable, is_name, listing, suggest
from groupchat.errors import InboxFullError, ResumeError
from groupchat.messages.message import Verbatim, attachments_of, read_message, text_of, with_attachments
from groupchat.state.chat import WAS_INTERRUPTED, ChatState, Conversation
from groupchat.state.commands import MAX_UNREAD, Hold, Say
from groupchat.state.phases import Done, ReadInbox, Summary, Tools, Update
from groupchat.state.records import Answer, Approval, Question

if TYPE_CHECKING:
    from groupchat.agents.redactor import Redactor

Reply: TypeAlias = str | Mapping[str, Any]  # text, or what `with_files` gives
EXPIRED = Answer(expired=True)


class Submission(Struct):
    """What a person sends to a chat. With nothing set, the chat just carries on."""

    reply: Reply | None = None
    approve: bool | Mapping[str, bool] | None = None
    reason: str | None = None
    by: str | None = None
    by_customer: bool = False  # whoever decides has no right to approve what is for staff
    message_id: str | None = None  # of the message that carried the decisions
    question_id: str | None = None  # what `reply` answers, where the sender has said so
    by_name: str | None = None
    after_step: int | None = None  # it is refused if the stored chat has moved on from this step

    def redacted(self, redactor: Redactor | None) -> Submission:
        if redactor is None:
            return self
        return replace(self, reply=redactor.value(self.reply), reason=redactor.value(self.reason))


def reopen(state: ChatState, max_rounds: int, submission: Submission) -> None:
    """Give a stopped chat its answers and a new allowance of rounds. A mistake raises before anything is changed."""
    by = submission.by
    if by is not None and (submission.approve is None or not is_name(by)):
        raise ResumeError("by= goes with approve=, and is the name of who decided: 1 to 256 printable characters.")
    if submission.question_id and all(question.id != submission.question_id for question in state.pending):
        raise ResumeError(f"The question {submission.question_id!r} is no longer open. Read the chat again.")
    verdicts = _verdicts(state.pending, submission.approve, submission.reason)
    answers = {
        key: replace(answer, by_customer=submission.by_customer, message_id=submission.message_id)
        for key, answer in verdicts.items()
    }
    answers |= {question.id: EXPIRED for question in state.pending if question.has_expired}
    cursor = state.conversation.cursor
    if cursor.timers or cursor.deferred:
        from groupchat.state.waiting import release_due  # most chats wait for nothing

        release_due(cursor, datetime.now(UTC))
    unread = sum(not isinstance(command, Hold) for command in cursor.inbox)
    if submission.reply is not None:
        answers |= _take_reply(state, submission.reply)
    for _, conversation in state.conversation.walk():
        for question in conversation.cursor.pending:
            if question.id in answers:
                take_answer(conversation, question, answers[question.id], by, submission.by_name, unread)
    was_stopped = state.stop_reason == "cancelled" and state.stop_detail != WAS_INTERRUPTED
    if was_stopped and any(not isinstance(command, Hold) for command in cursor.inbox):
        cursor.is_overruled = True
    if not cursor.inbox:
        cursor.unfinished = None  # the reply is written anew
    cursor.max_rounds = cursor.rounds + max_rounds
    state.stop_reason = None
    state.stop_detail = ""
    if isinstance(cursor.phase, Summary | Done) and cursor.phase.resume:
        cursor.go(cursor.phase.resume)
        cursor.stop_reason = None
        if isinstance(cursor.phase, Update):
            cursor.visited = []
    elif isinstance(cursor.phase, Done) and cursor.inbox:
        cursor.go(ReadInbox(had_ended=True))


def take_answer(
    conversation: Conversation,
    question: Question,
    answer: Answer,
    by: str | None = None,
    by_name: str | None = None,
    unread: int = 0,
) -> None:
    """Store the answer to a pending question. For an approval, also add the decision to the audit record."""
    cursor = conversation.cursor
    cursor.answers[question.id] = answer
    cursor.pending = [one for one in cursor.pending if one.id != question.id]
    if question.kind != "approval":
        return
    approval = Approval(
        at=len(conversation.messages),
        id=question.id,
        agent=question.agent,
        tool=question.tool or "",
        arguments=question.arguments or "{}",
        outcome="approved" if answer.approved else "refused",
        time=datetime.now(UTC),
        by=by,
        reason=answer.text,
        call_id=question.call_id,
        message_id=answer.message_id,
        may_have_run=question.may_have_run,
        by_name=by_name,
        withdrawn=answer.by_customer and not answer.approved and question.approver == "staff",
        preview=question.preview,
        unread=unread,
        approver=question.approver,
    )
    if answer.approved and question.call_id and isinstance(cursor.phase, Tools):
        cursor.phase.record_of(question.call_id).go("approved")
    if answer.expired:
        approval = replace(approval, outcome="expired", time=question.expires or approval.time, by=None, by_name=None)
    conversation.approvals.append(approval)


def _take_reply(state: ChatState, reply: Reply) -> dict[str, Answer]:
    """Return the reply as the answer to the question that waits for it, by id, or else put it in the inbox."""
    if not isinstance(reply, str) and not (isinstance(reply, Mapping) and "content" in reply):
        raise ResumeError(f"reply= is text, or what with_files gives, not {type(reply).__name__}.")
    answer = answer_in(reply)
    if state._has_message(answer.message_id, answer.text):
        return {}
    cursor = state.conversation.cursor
    speaker = None if isinstance(reply, str) else read_message(reply, "the reply").name
    question = _question_for(state, speaker)
    if question and question.kind == "choice" and answer.attachments:
        raise ResumeError("This chat is waiting for the name of a speaker, which takes no files.")
    if cursor.is_from_user(Say("", speaker)):
        cursor.cancel_follow_ups()
    if question:
        is_message = question.kind == "input" and not answer.leaves and (answer.text.strip() or answer.attachments)
        comes_after_others = cursor.inbox and (question in cursor.pending or (cursor.next_holder and not speaker))
        if not (is_message and comes_after_others):
            return {question.id: answer}
        speaker = question.agent if question in cursor.pending else None
    if len(cursor.inbox) >= MAX_UNREAD:
        raise InboxFullError(
            f"At most {MAX_UNREAD} messages can wait for the chat {state.chat_id!r}. Answer what it is waiting for."
        )
    cursor.inbox.append(Say(with_attachments(answer.text, answer.attachments), speaker, answer.message_id))
    return {}


def _question_for(state: ChatState, speaker: str | None) -> Question | None:
    """Return the pending question that a reply answers. A reply that names its speaker answers only their turn."""
    if speaker is not None:
        return next((one for one in state.pending if one.kind == "input" and one.agent == speaker), None)
    questions = [question for question in state.pending if not question.has_expired]
    inputs = [question for question in questions if question.kind != "approval"]
    if questions and not inputs:
        tools = listing(question.tool for question in questions)
        raise ResumeError(
            f"This chat is waiting for approval of {tools}, not for a reply. "
            "Pass approve=True, or approve=False with reason='...'. To add a message meanwhile, use post_message."
        )
    return inputs[0] if inputs else None


def _verdicts(
    questions: list[Question], approve: bool | Mapping[str, bool] | None, reason: str | None
) -> dict[str, Answer]:
    if approve is None:
        if reason is not None:
            raise ResumeError("reason= goes with approve=False.")
        return {}
    waiting = {question.id: question for question in questions if question.kind == "approval"}
    if not waiting:
        advice = "It is waiting for a reply: pass reply='...'." if questions else "Leave out approve=."
        raise ResumeError(f"This chat is not waiting for an approval. {advice}")
    verdicts = approve if isinstance(approve, Mapping) else dict.fromkeys(waiting, approve)
    for key, verdict in verdicts.items():
        if key not in waiting:
            raise ResumeError(f"No call {key!r} awaits approval.{suggest(key, waiting)} Pending: {listing(waiting)}.")
        if not isinstance(verdict, bool):
            raise ResumeError(f"approve= takes True or False, or a dict of them by id, not {verdict!r}.")
        if verdict and waiting[key].has_expired:
            raise ResumeError(
                f"The approval of {waiting[key].tool} expired at {waiting[key].expires:%Y-%m-%d %H:%M:%S} UTC, so it "
                "will not run. Resume the chat without approving it, and the model is told so."
            )
    return {
        key: Answer(approved=True) if verdict else answer_in(str(reason or "")) for key, verdict in verdicts.items()
    }


def answer_in(reply: Reply) -> Answer:
    if isinstance(reply, str):
        return Answer(encodable(str(reply)), verbatim=isinstance(reply, Verbatim))
    message = read_message(reply, "the reply")
    attachments = attachments_of(message.content)
    text = text_of(message.content)
    return Answer(text, verbatim=True, attachments=attachments, message_id=message.message_id)
