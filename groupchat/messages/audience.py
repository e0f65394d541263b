"""What an internal chat, such as a delegate or a branch, has to show a customer."""

from __future__ import annotations

from collections.abc import Iterable

from groupchat.messages.message import Content, Message, attachments_of, text_of, with_attachments

NESTED_CHAT = " (nested chat)"  # ends the name of the message in which a nested chat reports back


def shown_within(messages: Iterable[Message]) -> list[Content]:
    """Return what these messages of an internal chat have for the customer, such as the results of their tools."""
    found = []
    for message in messages:
        found += [message.for_customer, *(result.for_customer for result in message.results)]
    return list(filter(None, found))


def join_contents(contents: Iterable[Content]) -> Content:
    listed = list(contents)
    text = "\n\n".join(filter(None, map(text_of, listed)))
    return with_attachments(text, [part for content in listed for part in attachments_of(content)])
