"""What can be put in a chat's inbox from outside."""

from __future__ import annotations

from datetime import datetime
from typing import Any, TypeAlias

from msgspec import field

from groupchat._util.structs import Struct
from groupchat.messages.message import Content, ToolResult, text_of
from groupchat.state.records import DeferredCall, Route, digest_of

MAX_UNREAD = 100


class Say(Struct):
    """A command to add a message to the chat. With no speaker, the message is the user's."""

    content: Content
    speaker: str | None = None
    message_id: str | None = None
    staff_only: bool = False
    is_note: bool = False  # it asks for no answer
    due: datetime | None = None  # set for a timer, which joins the inbox only then
    unless_reply: bool = False  # a later message of the user cancels it

    @property
    def digest(self) -> str:
        return digest_of(ascii((self.message_id, text_of(self.content))))


class Hold(Struct):
    """A command to keep the agents silent while a person has the conversation.

    A holder of None gives it back to them.
    """

    holder: str | None


class Deliver(Struct):
    """A command to complete a deferred tool call."""

    digest: str  # of the call's key
    result: ToolResult
    variables: dict[str, Any] = field(default_factory=dict)  # encoded
    route: Route | None = None  # one to an "agent" with no name leads to the user
    call: DeferredCall | None = None  # set once the chat has matched the result to its call


Command: TypeAlias = Say | Hold | Deliver
