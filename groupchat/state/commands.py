"""What can be put in a chat's inbox from outside."""

from __future__ import annotations

from typing import TypeAlias

from groupchat._util.structs import struct
from groupchat.messages.message import Content

MAX_UNREAD = 100


@struct
class Say:
    """Add this message. With no speaker, it is the user's."""

    content: Content
    speaker: str | None = None
    message_id: str | None = None


@struct
class Hold:
    """Keep the agents silent while this person has the conversation. None gives it back to them."""

    holder: str | None


Command: TypeAlias = Say | Hold
