"""What a thread's unread commands mean for it, and what its customer's client has not read."""

from __future__ import annotations

from groupchat.messages.message import is_late
from groupchat.state.chat import ChatState
from groupchat.state.commands import Deliver, Hold, Say
from groupchat.state.phases import Held
from groupchat.stores.inbox import Posts, commands_for


def holder_of(state: ChatState, posts: Posts) -> str | None:
    """Return the member of staff who will hold the conversation once the chat has read its inbox, if any."""
    holders = [command.holder for command in commands_for(state, posts) if isinstance(command, Hold)]
    return holders[-1] if holders else state.conversation.cursor.holder


def holder_who_owes_answer(state: ChatState, posts: Posts) -> str | None:
    phase = state.conversation.cursor.phase
    if not isinstance(phase, Held):
        return None
    holder = holder_of(state, posts)
    owes_answer = phase.owes_answer
    for command in commands_for(state, posts):
        if isinstance(command, Deliver):
            owes_answer = True
        elif isinstance(command, Say) and not command.is_note:
            owes_answer = command.speaker != holder
    return holder if owes_answer else None


def is_new_takeover(state: ChatState) -> bool:
    """Tell whether staff have taken the conversation over, and the customer has not written since."""
    conversation = state.conversation
    taken_at = next((one.at for one in reversed(conversation.decisions) if one.rule == "takeover"), 0)
    since = conversation.messages[taken_at:]
    return bool(conversation.cursor.holder) and all(one.name != conversation.cursor.user_name for one in since)


def first_missed(state: ChatState) -> int | None:
    """Return where the log went on with no request of the customer, since their last one. A stream has missed that.

    It goes on so after a late result, a timer, a message from someone else, and a decision that was not theirs.
    """
    conversation = state.conversation
    own = [one.at for one in conversation.approvals if one.by == state.owner]
    others = [one.at for one in conversation.approvals if one.by != state.owner]
    first = None
    for at in reversed(range(max(own, default=0), len(conversation.messages))):
        message = conversation.messages[at]
        is_posted = message.role == "user" and message.audience is None
        if is_posted and message.name == conversation.cursor.user_name and (message.message_id or not at):
            break
        if is_posted or at in others or any(is_late(call.id) for call in message.tool_calls):
            first = at
    return first
