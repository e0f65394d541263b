"""What can be put in a chat's inbox from outside."""

from __future__ import annotations

from typing import TypeAlias

from groupchat._util.structs import struct
from groupchat.messages.message import Content

MAX_UNREAD = 100


@struct
class Say:
    """A command to add a message to the chat. With no speaker, the message is the user's."""

    content: Content
    speaker: str | None = None
    message_id: str | None = None


@struct
class Hold:
    """A command to keep the agents silent while a person has the conversation.

    A holder of None gives it back to them.
    """

    holder: str | None


Command: TypeAlias = Say | Hold
