"""Helpers that several steps use to ask a model, a person or a condition."""

from __future__ import annotations

from collections.abc import Callable, Iterable
from typing import Any

from groupchat._util.overrides import is_builtin
from groupchat.agents.agent import AgentBase
from groupchat.engine.context_changes import brief
from groupchat.engine.effects import Ask, CallModel, RequestFingerprint, RunCode, Step, TextFilter, method, run
from groupchat.engine.frame import Frame
from groupchat.handoffs.conditions import describe
from groupchat.handoffs.handoffs import OnCondition, OnContextCondition
from groupchat.messages.message import attachments_of, text_of
from groupchat.models.calls import ModelReply, ModelRequest
from groupchat.state.commands import Hold, Say
from groupchat.state.records import Answer, Check, CheckKind, ModelCall, Question

# A config that is borrowed from an agent may hold settings that were meant for that agent's replies.
PLAIN_TEXT: dict[str, Any] = {"response_format": None, "tool_choice": None, "parallel_tool_calls": None}


def json_overrides(name: str, schema: dict[str, Any], strict: bool = True) -> dict[str, Any]:
    """Return the config overrides that ask for JSON of this schema. A strict schema has no optional property."""
    wanted = {"type": "json_schema", "json_schema": {"name": name, "schema": schema, "strict": strict}}
    return {**PLAIN_TEXT, "response_format": wanted}


def object_of(**properties: dict[str, Any]) -> dict[str, Any]:
    return {"type": "object", "properties": properties, "required": list(properties), "additionalProperties": False}


def ask_model(
    frame: Frame,
    request: ModelRequest,
    fingerprint: RequestFingerprint,
    text_filter: Callable[[], TextFilter] | None = None,
) -> Step[ModelReply]:
    outcome: tuple[ModelReply, float] = yield CallModel(request, fingerprint, text_filter)
    reply, seconds = outcome
    frame.conversation.model_calls.append(record_of(frame, request, reply, seconds))
    return reply


def record_of(frame: Frame, request: ModelRequest, reply: ModelReply, seconds: float) -> ModelCall:
    return ModelCall(len(frame.log), request.agent, request.purpose, reply.use, seconds, reply.finish_reason)


def ask_person(frame: Frame, question: Question, through: AgentBase | None) -> Step[Answer]:
    """Return a person's answer. A message that they have already posted serves as their turn."""
    is_open_turn = question.kind == "input" and question.id not in frame.cursor.answers
    if is_open_turn and through and not frame.is_preempted and (said := posted_by(frame, through)):
        frame.root.cursor.inbox.remove(said)
        frame.root.touch()
        attachments = attachments_of(said.content)
        answer = Answer(text_of(said.content), verbatim=True, attachments=attachments, message_id=said.message_id)
    else:
        yield Ask([question], through)
        answer = frame.cursor.answers.pop(question.id)
        if question.kind == "input" and through is frame.group.user and frame.root.cursor.timers:
            frame.root.cursor.cancel_follow_ups()
            frame.root.touch()
    frame.conversation.human_inputs.append(answer.text)
    return answer


def posted_by(frame: Frame, person: AgentBase) -> Say | None:
    """Return the first thing that a person has posted, if it is a message of this person.

    The user speaks in nested chats too. Results, timers and notes for staff are nobody's turn.
    """
    main = frame.root
    by_people = (
        one
        for one in main.cursor.inbox
        if isinstance(one, Hold) or (isinstance(one, Say) and not (one.due or one.staff_only))
    )
    said = next(by_people, None)
    if not isinstance(said, Say):
        return None
    is_users = said.speaker in (None, main.group.opener) and person is frame.group.user
    return said if is_users or said.speaker == person.name else None


def with_messages(frame: Frame, part: object, name: str) -> Step[Any]:
    """Call `part.name(agent, messages)`. Built-in methods never read the messages, so they get an empty list."""
    function = method(part, name)
    agent = frame.member.agent
    if is_builtin(function):
        return function(agent, [])
    return (yield RunCode(function, (agent, frame.messages_for(agent))))


def check_available(frame: Frame, rule: OnCondition | OnContextCondition, kind: CheckKind) -> Step[dict[str, Any]]:
    """Evaluate a rule's `available` condition, and return the fields for the `Check` that records the rule."""
    text, variables = describe(rule.condition)
    text = frame.run.redacted(text)
    fields: dict[str, Any] = {"kind": kind, "condition": text, "target": rule.target.display_name(), "available": True}
    if rule.available is not None:
        fields["gate"], gate_variables = describe(rule.available)
        fields["available"] = bool((yield from with_messages(frame, rule.available, "is_available")))
        variables += gate_variables
    if variables:
        fields["values"] = show_variables(frame, variables)
    return fields


def show_variables(frame: Frame, names: Iterable[str]) -> dict[str, str]:
    """Return the shortened and redacted value of each of these variables that is set."""
    context = frame.context.data
    return {name: brief(context[name], frame.run.redactor) or "" for name in names if name in context}


def find_first_match(
    frame: Frame, rules: Iterable[OnContextCondition], kind: CheckKind
) -> Step[tuple[OnContextCondition | None, list[Check]]]:
    """Return the first rule that is available and whose condition holds, and a check for each rule tried."""
    checks = []
    for rule in rules:
        fields = yield from check_available(frame, rule, kind)
        held = None
        if fields["available"]:
            held = rule.condition is None or bool((yield from run(method(rule.condition, "evaluate"), frame.context)))
        checks.append(Check(**fields, held=held))
        if held:
            return rule, checks
    return None, checks


def explain_check(check: Check) -> str:
    values = ", ".join([f"{name} = {value}" for name, value in check.values.items()])
    return f"{check.condition} holds ({values})" if values else f"{check.condition} holds"
