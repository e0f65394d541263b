"""The little of a nested chat that leaves the server: what a person is asked there, and what they answer."""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import replace

from groupchat._util.structs import FrozenStruct
from groupchat.messages.message import CARRYOVER, Message, with_attachments, without_handoffs
from groupchat.server.options import Caller
from groupchat.server.roles import Roles
from groupchat.state.chat import ChatState, Conversation
from groupchat.state.last_message import last_said


class NestedMessage(FrozenStruct, frozen=True):
    at: int  # how many messages the main chat had when the nested one began
    message: Message
    is_for_staff: bool  # it is put to staff, or written by them
    is_answer: bool = False
    is_open: bool = False  # a question that still waits


def nested_messages_for(caller: Caller, state: ChatState, roles: Roles) -> list[NestedMessage]:
    """Return the questions and answers of nested chats that this caller may see. Those of staff are only for staff."""
    main = state.conversation
    found: list[NestedMessage] = []
    for child in main.children:
        chats = dict(child.walk())
        for path, inner in chats.items():
            if inner.human_inputs or inner.cursor.pending:
                found += _nested_messages_in(inner, chats[path[:-1]] if path else main, main, child.at, roles)
    return [one for one in found if caller.may_review or not one.is_for_staff]


def open_questions(caller: Caller, state: ChatState, roles: Roles) -> list[Message]:
    return [one.message for one in nested_messages_for(caller, state, roles) if one.is_open]


def _nested_messages_in(
    inner: Conversation, parent: Conversation, main: Conversation, at: int, roles: Roles
) -> Iterator[NestedMessage]:
    on_the_page = last_said(main.messages[:at], skip_empty=True)
    # By default, a nested chat opens with the last text of its parent, which may be a tool's result or be for staff.
    internal = [one for one in without_handoffs(parent.messages[: inner.at]) if one.results or one.staff_only]
    not_for_customer = {_without_carryover(text) for text in (on_the_page, last_said(internal, skip_empty=True))}

    def question(person: str, place: int, is_open: bool) -> Iterator[NestedMessage]:
        is_for_staff = person in roles.staff_agents
        message = _put_to(person, inner, place, is_for_staff)
        if message and message.name is None and not is_for_staff:
            text = _without_carryover(message.text)
            is_shown = text not in not_for_customer
            message = replace(message, content=with_attachments(text, message.attachments)) if is_shown else None
        if message and message.text != on_the_page:
            yield NestedMessage(at, message, is_for_staff, is_open=is_open)

    for place, message in enumerate(inner.messages[inner.opening :], inner.opening):
        if message.role == "user" and message.name in roles.humans and message.audience is None:
            yield from question(message.name, place, is_open=False)
            yield NestedMessage(at, message, message.staff_only or message.name in roles.staff_agents, is_answer=True)
    for pending in inner.cursor.pending:
        if pending.kind == "input":
            yield from question(pending.agent, len(inner.messages), is_open=True)


def _without_carryover(text: str) -> str:
    """Cut from an opening what it carries over for the agents: other chats' summaries, or the whole outer chat."""
    return text.partition(CARRYOVER)[0].strip()


def _put_to(person: str, inner: Conversation, place: int, is_for_staff: bool) -> Message | None:
    """Return the message that a person is answering at `place`: the last thing that anyone else said before it.

    A message of the opening is returned without its name, which is only a placeholder.
    """
    withheld = {index for agent in inner.cursor.agents.values() for index in agent.withheld}
    for index in reversed(range(place)):
        message = inner.messages[index]
        if index in withheld or (message.name == person and index >= inner.opening):
            return None
        is_talk = message.role in ("user", "assistant") and not message.transit
        if message.staff_only and not is_for_staff:
            continue
        if is_talk and message.text.strip() and message.audience in (None, person):
            return message if index >= inner.opening else replace(message, name=None)
    return None
