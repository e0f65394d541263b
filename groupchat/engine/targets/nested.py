"""Targets that hold chats of their own. The summary becomes one message, and the turn goes back."""

from __future__ import annotations

from dataclasses import replace
from typing import TypeVar

from groupchat._util.text import require_count
from groupchat.agents.transcript import seen_by
from groupchat.engine.concurrency import children
from groupchat.engine.effects import RunCode, Step
from groupchat.engine.frame import Frame
from groupchat.engine.group_plan import GroupPlan
from groupchat.engine.history.shared_view import shared_log
from groupchat.engine.history.summaries import reflect
from groupchat.engine.interfaces import Planner, TargetRunner
from groupchat.engine.replies.drafts import submit
from groupchat.handoffs.nested import GroupChatTarget, NestedChatTarget, QueuedChat
from groupchat.handoffs.targets import TransitionTarget
from groupchat.messages.audience import NESTED_CHAT, join_contents, shown_within
from groupchat.messages.message import (
    Audience,
    Content,
    Message,
    MessageDict,
    read_message,
    read_opening,
    with_attachments,
    with_carryover,
    without_handoffs,
)
from groupchat.patterns.dialogue import DialoguePattern
from groupchat.state.chat import Conversation
from groupchat.state.last_message import last_said, without_terminate
from groupchat.state.phases import Draft, Follow, Nested, Send
from groupchat.state.records import Route
from groupchat.tools.results import as_text

_Target = TypeVar("_Target", bound=TransitionTarget)


class NestedRunner(TargetRunner[_Target]):
    """The base of runners whose work is in `inside`, which ends with `hand_back`."""

    def follow(self, frame: Frame, phase: Follow, target: _Target) -> Step[None]:
        yield from ()
        frame.decide(None, phase.route.rule, f"{phase.route.reason}, which leads into {target.display_name()}")
        frame.go(Nested(phase.route))


class GroupChatRunner(NestedRunner[GroupChatTarget]):
    def check(self, plan: Planner, group: GroupPlan, target: GroupChatTarget, owner: str) -> None:
        require_count(target.group_chat_config.max_rounds, f"max_rounds of the group inside {owner}")
        plan.group(target.group_chat_config.pattern)

    def inside(self, frame: Frame, phase: Nested, target: GroupChatTarget) -> Step[None]:
        config = target.group_chat_config
        group = frame.run.plan.group(config.pattern)
        if phase.first_child is None:
            opening = read_opening(config.messages or request_in(frame), group.opener)
            own = config.pattern.context_variables
            if own is not None and (own.data is frame.context.data or own is frame.group.pattern.context_variables):
                own = None
            phase.first_child = children.start(frame, type(config.pattern).__name__, opening, config.max_rounds, own)
        (ended,) = yield from children.join(frame, phase.first_child, [group])
        shown = ended.for_customer(_audience_of(frame, ended.frame.conversation))
        hand_back(frame, phase, ended.summary, group.flow.author_of_summary(ended.frame), shown)


class ChatQueueRunner(NestedRunner[NestedChatTarget]):
    def check(self, plan: Planner, group: GroupPlan, target: NestedChatTarget, owner: str) -> None:
        for position in range(len(target.chats)):
            _queued_group(plan, target, position)

    def inside(self, frame: Frame, phase: Nested, target: NestedChatTarget) -> Step[None]:
        position = len(phase.summaries)
        if position == len(target.chats):
            summary = next((one for one in reversed(phase.summaries) if one is not None), "")
            author = target.chats[-1].recipient
            own = [child for child in frame.conversation.children if child.at == len(frame.log)]
            shown = shown_within(message for child in own for message in child.messages[child.opening :])
            if own and (author.audience or _audience_of(frame, own[-1])) == "customer":
                shown.append(without_terminate(summary))
            hand_back(frame, phase, summary, author.name, shown)
            return
        chat = target.chats[position]
        group = _queued_group(frame.run.plan, target, position)
        if phase.first_child is not None:
            (ended,) = yield from children.join(frame, phase.first_child, [group], silent=chat.silent)
            phase.first_child = None
            phase.summaries.append(ended.summary)
        elif opening := (yield from _build_opening(frame, phase, target, chat)):
            assert isinstance(group.pattern, DialoguePattern)
            opening = replace(opening, role="user", name=group.opener)
            phase.first_child = children.start(frame, chat.recipient.name, [opening], group.pattern.max_rounds)
        else:
            phase.summaries.append(None)


def _audience_of(frame: Frame, nested: Conversation) -> Audience:
    """Return whom a nested chat's summary is for. It is internal, unless the customer has taken part in that chat."""
    has_taken_part = any(one.name == frame.root.group.opener for one in nested.messages[nested.opening :])
    return "customer" if has_taken_part else "staff"


def hand_back(frame: Frame, phase: Nested, summary: str, author: str, for_customer: list[Content]) -> None:
    """Send the summary of a nested chat to the outer one, and give the turn back to the agent that started it.

    The summary is a report to that agent. A customer is shown only `for_customer` in its place.
    """
    parent = frame.member.name
    summary = without_terminate(summary)
    if frame.is_preempted and any(
        child.cursor.stop_reason == "cancelled" for child in frame.conversation.children[-1:]
    ):
        summary = f"{summary}\n\n[Not finished: a person stepped in.]".lstrip()
    if phase.route.rule == "nested_chat":  # register_nested_chats: the summary is the agent's own reply
        submit(frame, Draft(Message("assistant", summary, parent)))
        return
    back = Route("agent", "nested_chat", "the nested chat has ended", parent)
    shown = join_contents(for_customer)
    report = Message("assistant", summary, author + NESTED_CHAT, staff_only=True, for_customer=shown)
    frame.go(Send(Draft(report, then=back)))


def request_in(frame: Frame) -> MessageDict:
    """Return the default opening of a nested chat: the last text, with the files from the user's last message on."""
    log = shared_log(frame)
    files: list[MessageDict] = []
    for message in reversed(log):
        if message.audience is None:
            files[:0] = message.attachments
            if message.role == "user":
                break
    text = last_said(log, skip_empty=True)
    return {"content": with_attachments(text, files) or "Continue."}


def _queued_group(plan: Planner, target: NestedChatTarget, position: int) -> GroupPlan:
    chat = target.chats[position]

    def dialogue() -> DialoguePattern:
        return DialoguePattern(
            chat.recipient,
            chat.sender,
            chat.max_turns,
            summary_method=chat.summary_method,
            summary_args=chat.summary_args,
        )

    return plan.derived_group((id(target), position), dialogue)


def _build_opening(frame: Frame, phase: Nested, target: NestedChatTarget, chat: QueuedChat) -> Step[Message | None]:
    """Return the first message of a queued chat, with its carryover, or None if that chat is to be skipped."""
    value = chat.message
    if callable(value):
        config = target.nested_chat_config.get("config")
        value = yield RunCode(value, (frame.member.agent, _outer_messages(frame), frame.counterpart, config))
        if not value:
            return None
    opening = read_message(value or request_in(frame), "The message of a nested chat")
    carried = [chat.carryover] if isinstance(chat.carryover, str) else list(chat.carryover)
    if chat.carryover_config:
        carried.append((yield from _carried_from_outside(frame, chat)))
    skipped = chat.finished_chat_indexes_to_exclude_from_carryover
    carried += [summary for at, summary in enumerate(phase.summaries) if summary and at not in skipped]
    return with_carryover(opening, carried)


def _carried_from_outside(frame: Frame, chat: QueuedChat) -> Step[str]:
    assert chat.carryover_config
    how = chat.carryover_config["summary_method"]
    args = dict(chat.carryover_config.get("summary_args") or {})
    if callable(how):
        return as_text((yield RunCode(how, (chat.recipient, _outer_messages(frame), args))))
    if how == "reflection_with_llm":
        return (
            yield from reflect(frame, args, chat.recipient, frame.group.config_for(chat.recipient, frame.member.agent))
        )
    if how == "last_msg":
        return last_said(shared_log(frame))
    contents = [message["content"] for message in _outer_messages(frame)]
    return "\n".join(content for content in contents if content and isinstance(content, str))


def _outer_messages(frame: Frame) -> list[MessageDict]:
    return seen_by(frame.member.name, list(without_handoffs(shared_log(frame))))
