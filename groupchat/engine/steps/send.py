"""A draft's way into the log, and the two checks that follow each message: the termination test and `max_rounds`."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import replace
from typing import Any

from groupchat.agents.agent import AgentBase
from groupchat.agents.hooks import says_terminate
from groupchat.engine.effects import RunCode, Step
from groupchat.engine.frame import Frame
from groupchat.engine.replies.drafts import submit_edited, validate_calls
from groupchat.engine.replies.source import ReplyContext
from groupchat.messages.message import Message, read_message
from groupchat.state.phases import Decide, Draft, Edit, Follow, Send, Tools
from groupchat.state.records import Route


def edit(frame: Frame, phase: Edit) -> Step[None]:
    """Run the speaker's next `process_message_before_send` hook on the draft."""
    agent = frame.member.agent
    hooks = agent.hook_lists["process_message_before_send"]
    if phase.hooks_run >= len(hooks):
        submit_edited(frame, phase.draft)
        return
    before = phase.draft.message
    edited = yield from run_send_hook(frame, agent, hooks[phase.hooks_run], before)
    role = "assistant" if edited.tool_calls else before.role
    after = replace(before, role=role, content=edited.content, tool_calls=edited.tool_calls)
    frame.call_ids.difference_update(call.id for call in before.tool_calls)
    known_open = [call.name for call in before.tool_calls if call.handoff]
    phase.draft = yield from validate_calls(ReplyContext(frame, {}), replace(phase.draft, message=after), known_open)
    phase.hooks_run += 1


def run_send_hook(frame: Frame, agent: AgentBase, hook: Callable[..., Any], message: Message) -> Step[Message]:
    is_plain_text = isinstance(message.content, str) and not message.tool_calls
    arguments = {
        "sender": agent,
        "message": message.content if is_plain_text else message.to_dict(),
        "recipient": frame.group.flow.partner_of(frame.group, agent),
        "silent": frame.silent,
    }
    value = yield RunCode(hook, (), arguments)
    return read_message(value, f"What a process_message_before_send hook of {agent.name!r} returned")


def send(frame: Frame, phase: Send) -> Step[None]:
    draft = phase.draft
    message = draft.message
    is_last = yield from ends_chat(frame, message)
    route = draft.then
    frame.append(message, draft.typed)
    _count(frame, draft)
    if draft.output:
        frame.note_output(frame.member.name, draft.output)
    if is_last:
        frame.end("termination", f"the termination test accepted a message of {message.name}")
    elif message.tool_calls:
        frame.go_unless_out_of_rounds(Tools())
    elif route is None:
        frame.end_turn(Decide())
    elif route.rule != "tool_results" and frame.group.pattern.stop_when:  # after results, the same turn goes on
        frame.end_turn(Follow(route))
    elif _is_plain_move(frame, route):
        frame.give_turn(route.name or "", route.rule, route.reason)
    else:
        frame.go_unless_out_of_rounds(Follow(route))


def _is_plain_move(frame: Frame, route: Route) -> bool:
    """Tell whether following a route would do nothing but give a member the turn."""
    cursor = frame.cursor
    is_free = cursor.rounds < cursor.max_rounds and not frame.parent  # a nested chat may have been overtaken
    return is_free and route.kind == "agent" and route.certain and route.name in frame.group.members


def ends_chat(frame: Frame, message: Message) -> Step[bool]:
    test = frame.group.pattern.termination_test
    if test is None or not frame.group.flow.may_end_on(message):
        return False
    if test is says_terminate:
        return message.text == "TERMINATE"
    return bool((yield RunCode(test, (message.to_dict(),))))


def _count(frame: Frame, draft: Draft) -> None:
    cursor = frame.cursor
    member = frame.member
    message = draft.message
    cursor.rounds += 1
    cursor.last_speaker = member.name
    if member.agent is not frame.group.user:
        cursor.last_agent = member.name
    if message.transit:
        return
    cursor.visited = []
    if message.name == member.name and not message.results:
        state = cursor.of(member.name)
        state.turns += 1
        state.auto_replies = 0 if draft.typed else state.auto_replies + 1
