"""Which of a reply's calls wait for a person, and whether an approval still covers the call that is about to run."""

from __future__ import annotations

import json
from collections.abc import Iterator
from copy import copy
from dataclasses import replace
from typing import Any

from pydantic_core import to_jsonable_python

from groupchat._util.text import listing
from groupchat.engine.effects import Ask, PreviewCall, RunCode, Step
from groupchat.engine.frame import Frame
from groupchat.engine.group_plan import OwnedTool
from groupchat.engine.guards.identifiers import may_have_identifiers
from groupchat.messages.message import ToolCall
from groupchat.state.phases import Nested, Tools
from groupchat.state.records import Answer, Question, ToolOutcome
from groupchat.tools.results import as_text
from groupchat.tools.signature import ArgumentsError, read_object


class UngroundedError(ArgumentsError):
    """The model has made up a value of a `grounded` argument. The error's text is sent back to the model."""


def ask_for_approvals(frame: Frame, phase: Tools, calls: list[ToolCall]) -> Step[bool]:
    """Ask about each call that needs an approval and has no valid one, and say whether the calls must wait.

    This runs again before each call, since an earlier call may change what a rule reads from the context.
    """
    questions = []
    timeouts = {}
    through = frame.group.user
    for call in calls:
        owned = tool_for(frame, call)
        if not owned or not (owned.approver or owned.tool.requires_approval or call.id in phase.calls):
            continue
        record = phase.record_of(call.id)
        try:
            arguments = read_arguments(frame, owned, call)
        except ArgumentsError:
            continue  # it will not run
        answer = answer_on(frame, phase, call)
        if answer and answer.approved and not _still_covers(frame, phase, owned, call, answer):
            _void_approval(frame, phase, call)
        elif answer:
            continue
        if record.void_approvals or (yield from _needs_approval(frame, owned, arguments)):
            _pin_question(phase, owned, call, arguments)
            if not (yield from _preview(phase, owned, call, arguments)):
                return True
            questions.append(_question(frame, phase, owned, call))
            through = owned.approver or through
            if owned.tool.approval_timeout and not record.may_have_run:
                timeouts[questions[-1].id] = owned.tool.approval_timeout
    if not questions or has_left(frame):
        return False
    phase.was_asked_about = True
    yield Ask(questions, through, timeouts)
    return True


def note_interrupted(frame: Frame, phase: Tools, call: ToolCall) -> None:
    """Mark a call that an earlier run started as unknown. That uses its approval up, unless it is safe to repeat."""
    record = phase.calls[call.id]
    record.go("unknown")
    owned = tool_for(frame, call)
    if answer_on(frame, phase, call) and not (owned and owned.tool._is_safe_to_repeat):
        _void_approval(frame, phase, call)


def _void_approval(frame: Frame, phase: Tools, call: ToolCall) -> None:
    del frame.cursor.answers[_question_id(frame, phase, call)]
    phase.calls[call.id].void_approval()


def tool_for(frame: Frame, call: ToolCall) -> OwnedTool | None:
    member = frame.member
    return member.tools.get(member.current_name(call.name))


def has_stateful_rule(frame: Frame, call: ToolCall) -> bool:
    """Tell whether the call's approval rule, such as a spending limit, depends on what other calls have done."""
    owned = tool_for(frame, call)
    rule = owned.tool._approval_rule if owned else None
    return bool(rule and rule.reads_state)


def read_arguments(frame: Frame, owned: OwnedTool, call: ToolCall) -> dict[str, Any]:
    arguments = owned.tool._signature.read(call.arguments)
    if not (owned.tool.grounded or may_have_identifiers(owned.tool._offer, arguments)):
        return arguments
    from groupchat.engine.guards.grounding import ungrounded  # many chats never need it

    given = {name: value for name, value in read_object(call.arguments).items() if name in arguments}
    if names := ungrounded(frame, owned.tool, given):
        raise UngroundedError(
            f"Not run: nobody has given you this value of {listing(names)}. Ask for it, and do not guess."
        )
    return arguments


def approved_arguments(frame: Frame, phase: Tools, owned: OwnedTool, call: ToolCall) -> dict[str, Any] | None:
    """Return the arguments as the approver saw them, or None if today's tool cannot be called with just those.

    A default may have changed since, or may differ each time that it is made. The value that was shown then holds.
    """
    question_id = _question_id(frame, phase, call)
    approval = next((one for one in reversed(frame.conversation.approvals) if one.id == question_id), None)
    today = read_arguments(frame, owned, call)
    if approval is None:  # format 1 did not keep what was shown
        return today
    return _pin_arguments(owned, call, today, approval.arguments)


def _pin_arguments(owned: OwnedTool, call: ToolCall, today: dict[str, Any], text: str) -> dict[str, Any] | None:
    """Return the arguments that `text` shows, or None if today's tool cannot be called with just those."""
    if text == as_text(today):
        return today
    try:
        shown = read_object(text)
        pinned = {name: shown[name] for name in _changed(today, shown) if name in shown}
        arguments = owned.tool._signature.read(json.dumps(read_object(call.arguments) | pinned))
    except ArgumentsError:
        return None
    return None if _changed(arguments, shown) else arguments


def answer_on(frame: Frame, phase: Tools, call: ToolCall) -> Answer | None:
    answers = frame.cursor.answers
    return answers.get(_question_id(frame, phase, call)) if answers else None


def has_left(frame: Frame) -> bool:
    """Tell whether a person answered one of the open questions by leaving the chat."""
    answers = frame.cursor.answers
    return bool(answers) and any(answer.leaves for answer in answers.values())


def _still_covers(frame: Frame, phase: Tools, owned: OwnedTool, call: ToolCall, answer: Answer) -> bool:
    """Tell whether an approval is still valid for the tool, which a deploy may have changed since."""
    if answer.by_customer and owned.tool.requires_approval and owned.tool.approver != "customer":
        return False
    return approved_arguments(frame, phase, owned, call) is not None


def _changed(arguments: dict[str, Any], shown: dict[str, Any]) -> set[str]:
    """Return the names of the arguments whose values differ from those that the approver was shown.

    A value that JSON cannot hold is not compared, since the approver saw only a label for it.
    """
    changed = arguments.keys() ^ shown.keys()
    for name in arguments.keys() & shown.keys():
        try:
            value = to_jsonable_python(arguments[name])
        except ValueError:
            continue
        if _canonical(value) != _canonical(shown[name]):
            changed.add(name)
    return changed


def _canonical(value: Any) -> Any:
    """Sort the lists in JSON data, since a set is written in another order by each process."""
    if isinstance(value, list):
        return sorted(map(_canonical, value), key=repr)
    return {key: _canonical(item) for key, item in value.items()} if isinstance(value, dict) else value


def _needs_approval(frame: Frame, owned: OwnedTool, arguments: dict[str, Any]) -> Step[bool]:
    rule = owned.tool._approval_rule
    if owned.approver or rule is None:
        return bool(owned.approver or owned.tool.requires_approval)
    unmerged = set(_changed_in_other_branches(frame)) if rule.reads_state else None
    judged = copy(frame) if unmerged else frame
    watched = _WatchedValues(frame.context.data if unmerged else {})
    if unmerged:
        # Copy the context without calling a subclass's __init__, and swap in the values that note what is read.
        judged.context = object.__new__(type(frame.context))
        vars(judged.context).update(vars(frame.context), data=watched)
    args, kwargs = rule.bind(arguments, judged.run_context(), judged.context)
    is_needed = bool((yield RunCode(rule.function, args, kwargs, is_bound=True)))
    # A rule that has read a value which is out of date in this branch cannot be trusted to let the call through.
    return is_needed or bool(unmerged and watched.has_shown_any(unmerged))


def _changed_in_other_branches(frame: Frame) -> Iterator[str]:
    """Yield the variables that parallel branches have changed in their own copies of the context."""
    while parent := frame.parent:
        phase = parent.cursor.phase
        if frame.cursor.is_branch and isinstance(phase, Nested):
            for branch in parent.conversation.children[phase.first_child :]:
                if branch is not frame.conversation:
                    yield from (change.key for _, inner in branch.walk() for change in inner.context_changes)
        frame = parent


class _WatchedValues(dict[str, Any]):
    """Context variables that remember which of them were read."""

    def __init__(self, values: dict[str, Any]) -> None:
        super().__init__(values.items())
        self._read: set[object] = set()

    def has_shown_any(self, names: set[str]) -> bool:
        """Tell whether any of these variables may have been read.

        If no variable was read by name, the rule may have been given a copy of them all, so the answer is yes.
        """
        return not self._read or not self._read.isdisjoint(names)

    def __getitem__(self, key: str) -> Any:
        self._read.add(key)
        return super().__getitem__(key)

    def __contains__(self, key: object) -> bool:
        self._read.add(key)
        return super().__contains__(key)

    def get(self, key: str, default: Any = None) -> Any:
        self._read.add(key)
        return super().get(key, default)


def _pin_question(phase: Tools, owned: OwnedTool, call: ToolCall, arguments: dict[str, Any]) -> None:
    """Fix the arguments that the question about a call shows. Under one id they are always the same.

    A chat asks again whenever it is resumed, perhaps after a deploy, while an approver may still have the earlier
    question on their screen. So the earlier arguments stay if they can, and otherwise the question gets a new id.
    """
    record = phase.calls[call.id]
    if record.shown is not None and _pin_arguments(owned, call, arguments, record.shown) is None:
        record.void_approval()
        record.shown = record.preview = None
    record.shown = record.shown or as_text(arguments)


def _preview(phase: Tools, owned: OwnedTool, call: ToolCall, arguments: dict[str, Any]) -> Step[bool]:
    """Have the tool say what a call will do. If it raises, close the call with that error, and return False."""
    record = phase.calls[call.id]
    if not owned.tool.preview or record.preview is not None or record.may_have_run:
        return True
    shown = _pin_arguments(owned, call, arguments, record.shown or "") or arguments
    outcome: ToolOutcome = yield PreviewCall(owned.tool, call, shown)
    if outcome.result.failed:
        record.go("finished")
        phase.outcomes.append(ToolOutcome(replace(outcome.result, content=f"Not run. {outcome.result.content}")))
        return False
    record.preview = outcome.result.content
    return True


def _question(frame: Frame, phase: Tools, owned: OwnedTool, call: ToolCall) -> Question:
    agent = frame.member.name
    tool = owned.tool
    record = phase.calls[call.id]
    shown = record.shown or "{}"
    may_have_run = record.may_have_run
    prompt = approval_prompt(agent, tool.name, shown, may_have_run)
    return Question(
        id=_question_id(frame, phase, call),
        kind="approval",
        prompt=f"{record.preview}\n{prompt}" if record.preview else prompt,
        agent=agent,
        tool=tool.name,
        arguments=shown,
        approver=tool.approver,
        call_id=call.id,
        may_have_run=may_have_run,
        preview=record.preview or "",
    )


def approval_prompt(agent: str, tool: str, arguments: str, may_have_run: bool) -> str:
    if may_have_run:
        return (
            f"{agent} began to run {tool}({arguments}) and was interrupted, so it may have run. "
            "Run it again? (y, or n and what happened): "
        )
    return f"{agent} wants to run {tool}({arguments}). Allow it? (y, or n and a reason): "


def _question_id(frame: Frame, phase: Tools, call: ToolCall) -> str:
    record = phase.calls.get(call.id)
    return "/".join([*map(str, frame.path), call.id]) + (record.question_suffix if record else "")
