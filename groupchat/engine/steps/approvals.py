"""Which of a reply's calls wait for a person."""

from __future__ import annotations

from typing import Any

from groupchat.engine.core.effects import Ask, RunCode, Step
from groupchat.engine.core.frame import Frame
from groupchat.engine.core.grounding import invented
from groupchat.engine.core.rooms import OwnedTool
from groupchat.messages import ToolCall
from groupchat.state.records import Answer, Question
from groupchat.text import listing
from groupchat.tools.results import as_text
from groupchat.tools.signature import ArgumentsError, read_object


class UngroundedError(ArgumentsError):
    """The model has made up a value that it must be told. The text goes back to it."""


def approve(frame: Frame, calls: list[ToolCall]) -> Step[None]:
    """This is asked again before each call, since an earlier one may change what a rule reads from the context."""
    questions = []
    timeouts = {}
    through = frame.room.user
    member = frame.member
    for call in calls:
        owned = member.tools.get(member.name_today(call.name))
        if not owned or not (owned.approver or owned.tool.requires_approval) or answer_on(frame, call):
            continue
        try:
            arguments = arguments_of(frame, owned, call)
        except ArgumentsError:
            continue  # it will not run
        if (yield from _needs_approval(frame, owned, arguments)):
            questions.append(_question(frame, owned, call, arguments))
            through = owned.approver or through
            if owned.tool.approval_timeout:
                timeouts[questions[-1].id] = owned.tool.approval_timeout
    if questions and not has_left(frame):
        yield Ask(questions, through, timeouts)


def must_run_in_turn(frame: Frame, call: ToolCall) -> bool:
    """A rule such as a spending limit has to see what the calls before this one have done."""
    owned = frame.member.tools.get(frame.member.name_today(call.name))
    rule = owned.tool._approval_rule if owned else None
    return bool(rule and rule.reads_state and not answer_on(frame, call))


def arguments_of(frame: Frame, owned: OwnedTool, call: ToolCall) -> dict[str, Any]:
    arguments = owned.tool._signature.read(call.arguments)
    if owned.tool.grounded and (names := invented(frame, read_object(call.arguments), owned.tool.grounded)):
        raise UngroundedError(
            f"Not run: nobody has given you this value of {listing(names)}. Ask for it, and do not guess."
        )
    return arguments


def answer_on(frame: Frame, call: ToolCall) -> Answer | None:
    answers = frame.cursor.answers
    return answers.get(_question_id(frame, call)) if answers else None


def has_left(frame: Frame) -> bool:
    answers = frame.cursor.answers
    return bool(answers) and any(answer.leaves for answer in answers.values())


def _needs_approval(frame: Frame, owned: OwnedTool, arguments: dict[str, Any]) -> Step[bool]:
    rule = owned.tool._approval_rule
    if owned.approver or rule is None:
        return True
    args, kwargs = rule.bind(arguments, frame.run_context(), frame.context)
    return bool((yield RunCode(rule.function, args, kwargs, is_bound=True)))


def _question(frame: Frame, owned: OwnedTool, call: ToolCall, arguments: dict[str, Any]) -> Question:
    agent = frame.member.name
    shown = as_text(arguments)
    prompt = f"{agent} wants to run {owned.tool.name}({shown}). Allow it? (y, or n and a reason): "
    question_id = _question_id(frame, call)
    tool = owned.tool
    return Question(question_id, "approval", prompt, agent, tool=tool.name, arguments=shown, approver=tool.approver)


def _question_id(frame: Frame, call: ToolCall) -> str:
    return "/".join([*map(str, frame.path), call.id])
