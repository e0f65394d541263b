"""The reply source that applies an agent's termination test and reply limit, and asks a person if its mode says so."""

from __future__ import annotations

from groupchat.agents.agent import AgentBase
from groupchat.agents.hooks import says_terminate
from groupchat.engine.effects import RunCode, Step
from groupchat.engine.frame import Frame
from groupchat.engine.replies.source import ReplyContext, ReplyOutcome, ReplySource
from groupchat.engine.requests import ask_person
from groupchat.messages.message import Message, with_attachments
from groupchat.state.phases import Draft
from groupchat.state.records import Question, Route


class Person(ReplySource):
    name = "person"

    def would_pass(self, turn: ReplyContext) -> bool:
        frame, agent = turn.frame, turn.agent
        if agent.human_input_mode == "ALWAYS" or agent.is_termination_msg is not says_terminate:
            return False
        last = frame.group.flow.message_to_test(frame)
        return not (last and last.text == "TERMINATE") and _reached_limit(frame, agent) is None

    def reply(self, turn: ReplyContext) -> Step[ReplyOutcome]:
        agent = turn.agent
        frame = turn.frame
        ending = yield from _reason_to_stop(frame)
        if agent.human_input_mode == "NEVER" or (agent.human_input_mode == "TERMINATE" and ending is None):
            return ending
        was_told_to_end = ending is not None and ending.rule == "termination"
        prompt = f"{agent.name} (Enter or 'exit' to end): " if was_told_to_end else f"{agent.name}: "
        answer = yield from ask_person(frame, Question(frame.moment("input"), "input", prompt, agent.name), agent)
        if answer.leaves:
            return Route("end", "human_exit", f"{agent.name} left the chat")
        if answer.text.strip() or answer.attachments:
            content = with_attachments(answer.text, answer.attachments)
            return Draft(Message("user", content, agent.name, message_id=answer.message_id), typed=True)
        if was_told_to_end:
            return ending
        if ending:
            frame.cursor.of(agent.name).auto_replies = 0  # the person lets the automatic replies go on
        return None


def _reason_to_stop(frame: Frame) -> Step[Route | None]:
    agent = frame.member.agent
    flow = frame.group.flow
    if last := flow.message_to_test(frame):
        test = agent.is_termination_msg
        if last.text == "TERMINATE" if test is says_terminate else (yield RunCode(test, (last.to_dict(),))):
            return Route("end", "termination", f"the termination test of {agent.name} accepted the last message")
    return _reached_limit(frame, agent)


def _reached_limit(frame: Frame, agent: AgentBase) -> Route | None:
    limit = agent.max_consecutive_auto_reply()
    if (
        limit is not None
        and frame.cursor.of(agent.name).auto_replies >= limit
        and not frame.group.flow.owes_answer(frame)
    ):
        return Route("end", "reply_limit", f"{agent.name} reached max_consecutive_auto_reply ({limit})")
    return None
