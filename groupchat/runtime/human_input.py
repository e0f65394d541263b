"""Putting a question to a person, and reading the answer."""

from __future__ import annotations

import re
import sys
from collections.abc import Awaitable, Callable
from dataclasses import replace
from datetime import UTC, datetime, timedelta
from typing import Literal, TypeAlias

from groupchat._util.overrides import overridden
from groupchat._util.regexes import late_regex
from groupchat.agents.agent import AgentBase
from groupchat.engine.effects import Ask, Halt
from groupchat.engine.submission import Reply, answer_in
from groupchat.errors import DefinitionError
from groupchat.messages.attachments import MessageWithFiles
from groupchat.runtime import threads
from groupchat.runtime.console import writable
from groupchat.state.cursor import Cursor
from groupchat.state.records import Answer, Question

HumanFunction: TypeAlias = Callable[[str], Reply | bool | Awaitable[Reply | bool]]
Human: TypeAlias = Literal["console", "pause"] | HumanFunction
"""How a person is asked: at the console, by pausing the chat, or through a function from a prompt to text."""

_NO = late_regex(r"^(no?)\b[\s,.:;-]*", re.IGNORECASE)


def still_open(effect: Ask, cursor: Cursor) -> list[Question]:
    """Return the questions that have no answer yet. A deadline counts from when its question was first asked."""
    for key, seconds in effect.timeouts.items():
        cursor.deadlines.setdefault(key, datetime.now(UTC) + timedelta(seconds=seconds))
    unanswered = [question for question in effect.questions if question.id not in cursor.answers]
    return [replace(one, expires=cursor.deadlines[one.id]) if one.id in effect.timeouts else one for one in unanswered]


async def ask_question(
    question: Question, human: Human, through: AgentBase | None, console: HumanFunction | None = None
) -> Answer | None:
    """Ask a person, and return their answer. Return None if the console is to be asked, and there is none."""
    own = human if callable(human) else overridden(through, "a_get_human_input", "get_human_input")
    if ask := own or console:
        given = await threads.call(ask, (question.prompt,))
    else:
        given = await threads.call(_read_line, (question.prompt,), alone=threads.calling_thread.get() is None)
        if given is None:
            return None
    if question.kind == "approval" and isinstance(given, bool):
        return Answer(approved=given)
    if question.kind == "input" and isinstance(given, MessageWithFiles):
        return answer_in(given)
    if not isinstance(given, str):
        raise DefinitionError(f"The answer to {question.prompt!r} must be text, not {type(given).__name__}.")
    return verdict_in(given) if question.kind == "approval" else answer_in(str(given))


def verdict_in(given: str) -> Answer:
    """Read a typed answer to an approval.

    Anything but a plain yes refuses, so that "yes, but only half" reaches the model as the reason.
    """
    if given.strip(" \t\r\n.!").lower() in ("y", "yes"):
        return Answer(approved=True)
    return answer_in(_NO.sub("", given.strip()))


def pause_for(question: Question) -> Halt:
    if question.kind == "approval":
        if question.may_have_run:
            return Halt("awaiting_approval", f"{question.agent}'s call of {question.tool} may have run")
        return Halt("awaiting_approval", f"{question.agent} wants to run {question.tool}")
    if question.kind == "choice":
        return Halt("awaiting_input", "a person is to pick a speaker")
    return Halt("awaiting_input", f"{question.agent} is to speak")


def read_console(prompt: str) -> str:
    text = _read_line(prompt)
    return "exit" if text is None else text


def _read_line(prompt: str) -> str | None:
    if sys.stdin is None or getattr(sys.stdin, "closed", False):
        return None
    try:
        text = input(writable(prompt)).removeprefix("\ufeff").removesuffix("\r")
    except (EOFError, OSError, NotImplementedError):  # the last is a notebook's, when it runs unattended
        print()
        return None
    if not sys.stdin.isatty():
        print(writable(text))  # a terminal would have echoed it
    return text
