"""Trying a new version of a program against the chats that a store holds."""

from __future__ import annotations

from groupchat.api import launch
from groupchat.api.stored import load_chat
from groupchat.engine.inspection import obstacles
from groupchat.engine.plan import Plan
from groupchat.engine.reopening import Submission
from groupchat.errors import GroupChatError
from groupchat.stores import Store


def why_not_resumed(plan: Plan, store: Store, chat_id: str) -> list[str]:
    """Empty for a chat that would go on. Nothing is written, and the only user code that runs is `upgrade_context`."""
    try:
        return list(obstacles(launch.reopened(load_chat(store, chat_id).state, plan, {}, Submission())))
    except GroupChatError as error:
        return [str(error)]
