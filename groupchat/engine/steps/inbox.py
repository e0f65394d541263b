"""Commands from outside, which the loop carries out between messages."""

from __future__ import annotations

from dataclasses import replace

from groupchat.engine.effects import Step
from groupchat.engine.frame import Frame
from groupchat.engine.requests import ask_person, posted_by
from groupchat.engine.steps.send import ends_chat, run_send_hook
from groupchat.messages.message import Message, text_of, with_attachments
from groupchat.state.commands import Deliver, Hold, Say
from groupchat.state.phases import (
    NEXT,
    Conditions,
    Decide,
    Draft,
    Follow,
    Held,
    Open,
    ReadInbox,
    Reply,
    Screen,
    Summary,
    Update,
)
from groupchat.state.records import Question, Route


def is_due(frame: Frame) -> bool:
    """Tell whether the inbox may be read now. It waits while a message, a tool call or a nested chat is unfinished."""
    cursor = frame.cursor
    phase = cursor.phase
    is_at_limit = isinstance(phase, Summary) and phase.resume is not None
    is_answered = frame.moment("input") in cursor.answers
    return ReadInbox in NEXT[type(phase)] and not (is_at_limit or is_answered or _is_the_awaited_turn(frame))


def _is_the_awaited_turn(frame: Frame) -> bool:
    """Tell whether the inbox holds only a message from the person whose turn it is.

    `ask_person` then takes that message as if they had typed it.
    """
    agent = frame.member.agent
    is_asking = isinstance(frame.cursor.phase, Reply) and agent.human_input_mode == "ALWAYS"
    return is_asking and len(frame.cursor.inbox) == 1 and posted_by(frame, agent) is not None


def drop_if_overtaken(frame: Frame) -> None:
    """End a nested chat between two messages, if the main chat must read what a person has done."""
    cursor = frame.cursor
    phase = cursor.phase
    goes_on = isinstance(phase, Follow) and phase.route.kind != "end"
    is_between_messages = goes_on or isinstance(phase, Open | Update | Screen | Conditions | Reply)
    if is_between_messages and frame.is_preempted and frame.moment("input") not in cursor.answers:
        frame.stop("cancelled", "a person stepped in")


def make_read_phase(frame: Frame) -> ReadInbox:
    """Return the `ReadInbox` phase that interrupts the current one, noting whether an answer is still owed."""
    match frame.cursor.phase:
        case Held(had_ended, owes_answer):
            return ReadInbox(had_ended, owes_answer)
        case Summary():
            return ReadInbox(had_ended=True)
    return ReadInbox(owes_answer=frame.member.agent is not frame.group.user)


def read_inbox(frame: Frame, phase: ReadInbox) -> Step[None]:
    """Carry out all the commands in the inbox, and then choose the phase in which the chat goes on."""
    cursor = frame.cursor
    # All the user's code runs before the first message is logged, since a step that is cut short starts again.
    drafts: dict[int, Draft] = {}
    for position, command in enumerate(cursor.inbox):
        if isinstance(command, Say):
            drafts[position] = yield from _check_message(frame, _message_of(frame, command))
    last = None if cursor.next_holder else drafts.get(len(cursor.inbox) - 1)
    is_last = last is not None and (yield from ends_chat(frame, last.message))
    tripped = next((draft for draft in reversed(drafts.values()) if draft.then), None)
    owes_answer = phase.owes_answer
    has_had_turn = False
    routes: list[Route] = []  # of the results
    if cursor.unfinished:
        frame.append(cursor.unfinished)
        cursor.unfinished = None
    for position, command in enumerate(cursor.inbox):
        if isinstance(command, Hold):
            _hold(frame, command.holder)
        elif isinstance(command, Deliver):
            from groupchat.engine.steps.late_results import log_result

            routes.append(log_result(frame, command))
            owes_answer = True
        else:
            speaker = _say(frame, command, drafts[position])
            if not command.is_note:
                owes_answer = speaker != cursor.holder
                has_had_turn |= speaker == cursor.speaker != frame.group.opener and not phase.had_ended
    has_reply = any(cursor.is_from_user(command) for command in cursor.inbox)
    cursor.inbox = []
    cursor.is_overruled = False
    cursor.stop_reason = None
    cursor.visited = []
    cursor.turn_start = len(frame.log)
    for state in cursor.agents.values():
        state.auto_replies = 0
    if cursor.holder:
        frame.go(Held(phase.had_ended, owes_answer))
    elif is_last:
        frame.end("termination", f"the termination test accepted a message of {frame.log[-1].name}")
    elif not owes_answer:
        _stop_or_ask_user(frame, phase.had_ended)
    elif tripped and tripped.then:
        frame.set_speaker(tripped.message.name)
        cursor.last_speaker = tripped.message.name
        frame.go_unless_out_of_rounds(Follow(tripped.then))
    elif routes and frame.group.flow.follows_handoffs:
        frame.go_unless_out_of_rounds(Follow(_route_after_results(frame, routes, has_reply)))
    elif has_had_turn:
        cursor.last_speaker = cursor.last_agent = cursor.speaker
        frame.go_unless_out_of_rounds(Decide())
    else:
        frame.group.flow.after_follow_up(frame, phase.had_ended)


def wait_while_held(frame: Frame, phase: Held) -> Step[None]:
    """Wait for the user. What they write goes by way of the inbox, and so meets their hooks and guardrails."""
    user = frame.group.opener
    question = Question(frame.moment("input"), "input", f"{user}: ", user)
    answer = yield from ask_person(frame, question, frame.group.user)
    if answer.leaves:
        frame.cursor.holder = None
        frame.end("human_exit", f"{user} left the chat")
    elif answer.text.strip() or answer.attachments:
        content = with_attachments(answer.text, answer.attachments)
        frame.conversation.human_inputs.pop()  # it is noted again when the inbox is read
        frame.cursor.inbox.insert(0, Say(content, message_id=answer.message_id))


def _route_after_results(frame: Frame, routes: list[Route], has_reply: bool) -> Route:
    """Choose among the routes of the results that were just read. The last one that names a target counts.

    A target that ends the turn is not followed if that would leave a message of the user unanswered.
    """
    agent = frame.cursor.last_agent
    frame.set_speaker(agent)
    route = next((one for one in reversed(routes) if one.rule == "tool_target"), routes[-1])
    if route.rule == "late_result" and frame.log[-1].results:
        frame.cursor.turn_start = len(frame.log) - 2  # the turn goes on from the call, as after any tool's result
    if has_reply and (route.kind == "end" or route.name == frame.group.opener):
        return Route("agent", "user_replied", "the user has written as well", agent)
    return route


def _message_of(frame: Frame, command: Say) -> Message:
    name = command.speaker or frame.group.opener
    return Message("user", command.content, name, message_id=command.message_id, staff_only=command.staff_only)


def _check_message(frame: Frame, message: Message) -> Step[Draft]:
    """Pass a message through the send hooks and output guardrails of the agent that it speaks for, if there is one."""
    member = frame.group.members.get(message.name or "")
    if member is None:
        return Draft(message, typed=True)
    for hook in member.agent.hook_lists["process_message_before_send"]:
        edited = yield from run_send_hook(frame, member.agent, hook, message)
        message = replace(message, content=edited.content)
    if member.agent.output_guardrails:
        from groupchat.engine.steps.guardrails import review_at_once  # most programs never need it

        if notice := (yield from review_at_once(frame, member.agent, message)):
            return replace(notice, message=replace(notice.message, staff_only=message.staff_only))
    return Draft(message, typed=True)


def _say(frame: Frame, command: Say, draft: Draft) -> str:
    speaker = command.speaker or frame.group.opener
    frame.append(draft.message, draft.typed)
    frame.conversation.human_inputs.append(text_of(command.content))
    frame.cursor.rounds += 1
    if command.speaker or command.due:
        frame.cursor.max_rounds += 1  # or a pile of posted messages would leave no round for the answer
    return speaker


def _hold(frame: Frame, holder: str | None) -> None:
    before = frame.cursor.holder
    frame.cursor.holder = holder
    if holder != before:
        reason = f"{holder} took the conversation over" if holder else f"{before} gave the conversation back"
        frame.decide(None, "takeover", reason)


def _stop_or_ask_user(frame: Frame, had_ended: bool) -> None:
    """Give the turn to the user, or stop the chat, when no message is left for an agent to answer."""
    user = frame.group.user
    if user and not had_ended:
        frame.give_turn(user.name, "takeover", "the user has had an answer")
    else:
        frame.stop("terminated", "the user has had an answer")
