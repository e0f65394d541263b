"""What an A2A message means to a chat: something to say, a decision on its tool calls, or a repeat of either.

A2A has no notion of an approval, so a client answers in words. A "yes" counts once for its message id, and only for the
calls that the client was shown. `RemoteAgent` marks the words that it relays, since those are its own customer's, and
sends its staff's decisions as data.
"""

from __future__ import annotations

from dataclasses import replace
from typing import Any

from a2a import types
from a2a.utils.errors import ContentTypeNotSupportedError, InvalidParamsError

from groupchat._util.structs import Struct
from groupchat.api.result import ChatResult
from groupchat.engine.submission import Submission
from groupchat.integrations.a2a_parts import extension_in, text_in
from groupchat.messages.message import MessageDict, Verbatim, with_attachments
from groupchat.patterns.pattern import Pattern
from groupchat.runtime.human_input import verdict_in
from groupchat.server import inputs
from groupchat.server.files import accept_files, safe_name
from groupchat.server.options import Caller, RefusedError, ServerLimits
from groupchat.server.roles import Roles, is_staff
from groupchat.state.records import Question


class Incoming(Struct):
    id: str | None
    said: MessageDict | None  # None where the message holds only decisions
    plain_text: str  # empty if it has files, since then it is no decision
    is_relayed: bool
    decisions: dict[str, bool]
    reason: str
    shown: set[str] | None  # the ids of the approvals that its sender was asked for, if that is known

    def writer(self, caller: Caller) -> Caller:
        """Return whose words these are. A relayed customer has none of the relay's rights."""
        return replace(caller, may_approve=False, may_review=False, may_debug=False) if self.is_relayed else caller


def read_incoming(message: types.Message, task: types.Task | None, limits: ServerLimits) -> Incoming:
    text = text_in(message.parts)
    extension = extension_in(message)
    decisions: Any = extension.get("decisions", {})
    reason = str(extension.get("reason", ""))
    if max(len(text), len(reason)) > limits.message_characters:
        raise InvalidParamsError(f"A message has at most {limits.message_characters} characters.")
    if not isinstance(decisions, dict) or not all(isinstance(one, bool) for one in decisions.values()):
        raise InvalidParamsError("metadata.groupchat.decisions maps the id of each approval to true or false.")
    sent = [(safe_name(part.filename), part.raw) for part in message.parts if part.HasField("raw")]
    try:
        files = accept_files(sent, limits)
    except RefusedError as refused:
        raise (ContentTypeNotSupportedError if refused.status == 415 else InvalidParamsError)(str(refused)) from None
    if not (text.strip() or files or decisions):
        raise InvalidParamsError("The message is empty.")
    message_id = inputs.check_message_id(message.message_id, None)
    content = with_attachments(text, files) if files else Verbatim(text)
    said = {"content": content, "message_id": message_id} if text.strip() or files else None
    asked = extension_in(task.status.message).get("approvals", ()) if task else ()
    shown = {approval["id"] for approval in asked} or None
    is_relayed = bool(extension.get("relayed"))
    return Incoming(message_id, said, "" if files else text, is_relayed, decisions, reason, shown)


def submission_of(
    incoming: Incoming, caller: Caller, pattern: Pattern, roles: Roles, earlier: ChatResult | None
) -> Submission | None:
    """Turn an A2A message into a submission.

    Return None if the message changes nothing. The client is then only told what the chat waits for.
    """
    roles = roles.for_owner(caller)
    if earlier is None:
        return Submission(incoming.said)
    was_decided = incoming.id and any(approval.message_id == incoming.id for approval in earlier.approvals)
    if was_decided or (incoming.said and inputs.is_repeat(incoming.said, earlier, pattern)):
        return Submission()
    pending = [question for question in earlier.pending if not question.has_expired]
    if incoming.decisions:
        return _from_data(incoming, caller, roles, earlier, pending)
    if not pending or any(question.kind != "approval" for question in pending):
        return inputs.submission_from_message(incoming.said, earlier, pattern, roles)
    assert incoming.said
    writer = incoming.writer(caller)
    verdict = verdict_in(incoming.plain_text)
    is_yes_or_no = verdict.approved or verdict.text != incoming.plain_text.strip()
    may_approve = all(roles.may_approve(writer, question) for question in pending)
    # An approver's "yes, but only half" refuses, and reaches the model as the reason. Other words wait as a message.
    is_objection = may_approve and incoming.plain_text and not any(question.may_have_run for question in pending)
    if not is_yes_or_no and not is_objection:
        return Submission(inputs.attribute_to_customer(incoming.said, earlier, roles))
    if not all(roles.may_decide(writer, question, verdict.approved) for question in pending):
        return None
    if verdict.approved and not _was_shown(incoming, earlier, pending):
        return None
    return Submission(
        approve={question.id: verdict.approved for question in pending},
        reason=Verbatim(verdict.text) if verdict.text else None,
        by_customer=not is_staff(writer),
        message_id=incoming.id,
    )


def _from_data(
    incoming: Incoming, caller: Caller, roles: Roles, earlier: ChatResult, pending: list[Question]
) -> Submission:
    """Take the decisions on the calls that still wait. Someone else may have decided on the others."""
    questions = [one for one in pending if one.kind == "approval" and one.id in incoming.decisions]
    verdicts = {question.id: incoming.decisions[question.id] for question in questions}
    if not all(roles.may_decide(caller, question, verdicts[question.id]) for question in questions):
        raise RefusedError(403, "You may not approve this tool call.")
    reply = incoming.said and inputs.attribute_to_customer(incoming.said, earlier, roles)
    if not verdicts:
        return Submission(reply)
    reason = Verbatim(incoming.reason) if incoming.reason else None
    return Submission(reply, verdicts, reason, message_id=incoming.id)


def _was_shown(incoming: Incoming, earlier: ChatResult, pending: list[Question]) -> bool:
    """Tell whether the sender was shown these pending calls.

    It may have seen only an earlier call, which staff have approved since, and which led to these.
    """
    if incoming.shown is not None:
        return all(question.id in incoming.shown for question in pending)
    return not earlier.approvals or earlier.approvals[-1].message_id is not None
