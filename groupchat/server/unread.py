"""What a thread's unread commands mean for it."""

from __future__ import annotations

from groupchat.state.chat import ChatState
from groupchat.state.commands import Hold, Say
from groupchat.state.phases import Held
from groupchat.stores.inbox import Posts, commands_for, unread


def holder_of(state: ChatState, posts: Posts) -> str | None:
    """Return the member of staff who will hold the conversation once the chat has read its inbox, if any."""
    holders = [command.holder for command in commands_for(state, posts) if isinstance(command, Hold)]
    return holders[-1] if holders else state.conversation.cursor.holder


def holder_who_owes_answer(state: ChatState, posts: Posts) -> str | None:
    phase = state.conversation.cursor.phase
    if not isinstance(phase, Held):
        return None
    holder = holder_of(state, posts)
    speakers = [command.speaker for command in commands_for(state, posts) if isinstance(command, Say)]
    owes_answer = speakers[-1] != holder if speakers else phase.owes_answer
    return holder if owes_answer else None


def awaits_a_run(state: ChatState, posts: Posts) -> bool:
    """Tell whether an agent may have a post to answer. Staff's posts need no run, since the page shows them unread."""
    if any(question.kind != "input" for question in state.pending):
        return False
    return any((one.holder if isinstance(one, Hold) else one.speaker) is None for one in unread(state, posts))
