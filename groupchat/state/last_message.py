"""Reads a conversation's final answer from its log."""

from __future__ import annotations

import re

from groupchat._util.regexes import late_regex
from groupchat.messages.message import Message, without_handoffs

_SIGN_OFF = late_regex(
    r"""
      (?: ^ | (?<=[.!?)\n]) | (?<=[.!?)]\ ) ) [*`"']*+ TERMINATE [*`"'.!]*+ \s*+ \Z  # a sentence of its own
    | (?<=\s) TERMINATE \s*+ \Z                                                      # or a bare last word
    | \A TERMINATE [ \t]*+ \n
    """,
    re.VERBOSE,
)


def last_said(log: list[Message], skip_empty: bool = False) -> str:
    """Return the text of the last public message that is not about a handoff, without its TERMINATE."""
    for message in without_handoffs(log, newest_first=True):
        text = message.text if message.results else without_terminate(message.text)
        is_placeholder = not text if skip_empty else bool(message.tool_calls) and not message.text
        if message.audience is None and not is_placeholder:
            return text
    return ""


def without_terminate(text: str) -> str:
    """Remove a closing TERMINATE from text. Inside a sentence or a value, the word is part of the answer, and stays."""
    return _SIGN_OFF.sub("", text).strip() if "TERMINATE" in text else text
