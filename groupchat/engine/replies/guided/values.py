"""Where a guided model's arguments come from, and so whether its call may run.

A small model fills any blank, with "TBD", with 100, or with a number that it saw elsewhere in the conversation. So the
code looks for each value's source. A required value that has none is asked for, and an optional one is left out. A call
that changes something also has to be certain. It is certain if the user gave all its values, or has just agreed to a
message that stated them all. Otherwise the user is shown the call, and agrees first.
"""

from __future__ import annotations

import re
from collections.abc import Mapping
from typing import Any

from groupchat._util.structs import Struct
from groupchat.engine.frame import Frame
from groupchat.engine.guards.grounding import has_source, scalars
from groupchat.engine.guards.identifiers import is_offered, words_of
from groupchat.engine.guards.spellings import (
    has_other_number,
    is_abbreviated_in,
    is_spelt_in,
    is_stated_in,
    number_in,
    relative_dates,
    today_in,
)
from groupchat.engine.replies.guided.questions import in_words, summary_of, variants_of
from groupchat.messages.message import Message
from groupchat.models.prompt import ToolOffer
from groupchat.tools.results import as_text

_FEWEST_WORDS_OF_PROSE = 5
_SMALLEST_RARE_NUMBER = 100
_FLAGS = ("true", "false")


class Values(Struct):
    arguments: dict[str, Any]
    missing: list[str]
    is_certain: bool


def check_values(frame: Frame, tool: ToolOffer, given: Mapping[str, Any], remembered: Mapping[str, Any]) -> Values:
    """Keep the values that have a source. `remembered` holds those that earlier turns have collected for this call."""
    owned = frame.member.tools.get(tool.name)
    made_up = owned.tool.made_up if owned else ()
    properties = tool.parameters.get("properties", {})
    arguments = dict(remembered)
    has_dropped = False
    for name, value in given.items():
        if value in (None, "") or name not in properties:
            continue
        if name in made_up or _is_choice(properties[name], value) or _may_stand(frame, tool, value):
            arguments[name] = value
        else:
            has_dropped = True
    missing = [name for name in tool.parameters.get("required", ()) if name not in arguments]
    stated = {name: value for name, value in arguments.items() if name not in made_up}
    is_certain = _was_read_back(frame, tool, stated) or (not has_dropped and _came_from_user(frame, tool, stated))
    return Values(arguments, missing, is_certain)


def hints_for(frame: Frame, tool: ToolOffer) -> dict[str, str]:
    """Quote, for each flag, the earlier exchange that names it. A small model takes an overlooked flag for false."""
    flags = [name for name, schema in tool.parameters.get("properties", {}).items() if _takes_flag(schema)]
    quotes = {name: _exchange_about(frame, name) for name in flags if not _names(message_before(frame), name)}
    return {name: quote for name, quote in quotes.items() if quote}


def dates_meant(frame: Frame) -> list[str]:
    """Say which days the last exchange means by words such as "next Friday". A small model miscounts them."""
    today = today_in(frame.instructions)
    found = relative_dates(message_before(frame), today) | relative_dates(latest_message(frame), today)
    return [f'"{words}" is {day.isoformat()}.' for words, day in found.items()]


def _takes_flag(schema: object) -> bool:
    return any(one.get("type") == "boolean" or any(map(_is_flag, one.get("enum", ()))) for one in variants_of(schema))


def _names(text: str, parameter: str) -> bool:
    """Whether a text has the longest word of a parameter's name, such as "shared" for `is_shared`, or its stem."""
    word = max(words_of(parameter) or [parameter], key=len)
    return word[: max(len(word) - 2, 4)] in text.casefold()


def _exchange_about(frame: Frame, parameter: str) -> str:
    """Return the latest message of the user that names a parameter, or that answers an agent who did."""
    log = frame.log_of(frame.member.agent)
    for at in reversed(range(len(log))):
        asked = log[at - 1].text if at and log[at - 1].role == "assistant" else ""
        if log[at].role == "user" and _names(log[at].text, parameter):
            return log[at].text
        if log[at].role == "user" and _names(asked, parameter):
            return f"{asked} {log[at].text}"
    return ""


def confirmation(tool: ToolOffer, arguments: Mapping[str, Any]) -> str:
    """Show a call as a question. All its words are the tool's own, so it is in the program's language."""
    lines = [f"- {in_words(name)}: {' '.join(as_text(value).split())}" for name, value in arguments.items()]
    return "\n".join([f"{summary_of(tool)}?", *lines])


def request_for_values(tool: ToolOffer, missing: list[str]) -> str:
    return f"{summary_of(tool)}: {', '.join(map(in_words, missing))}?"


def _is_choice(schema: object, value: object) -> bool:
    """Whether the value is a flag or a named option. People say those in their own words, so no search finds them."""
    if _is_flag(value):
        return True
    has_options = any("enum" in one or "$ref" in one for one in variants_of(schema))
    return has_options and isinstance(value, str) and number_in(value) is None


def _is_flag(value: object) -> bool:
    return str(value).lower() in _FLAGS


def _may_stand(frame: Frame, tool: ToolOffer, value: object) -> bool:
    """Whether each part of a value has a source, or is a named option inside an object or a list."""
    is_nested = isinstance(value, list | dict)
    return all(
        (is_nested and number_in(one) is None and is_offered(one, tool.parameters)) or _has_fair_source(frame, one)
        for one in scalars(value)
    )


def _has_fair_source(frame: Frame, value: object) -> bool:
    if _is_flag(value) or _is_in(frame, value, message_before(frame)):
        return True
    number = number_in(value)
    if number is not None and number < _SMALLEST_RARE_NUMBER:  # some earlier result is bound to hold it
        return any(_is_in(frame, value, text) for text in _said_or_just_found(frame, 0))
    if has_source(frame, value) or _is_composed(frame, value):
        return True
    # Asked again, the user would repeat the initials and the model would spell them out again, without end.
    return any(is_abbreviated_in(value, one.text) for one in frame.log_of(frame.member.agent) if one.role == "user")


def _said_or_just_found(frame: Frame, start: int) -> list[str]:
    """Return the user's messages from `start` on, the results for the latest one, the instructions and the context."""
    log = frame.log_of(frame.member.agent)
    texts = [message.text for message in log[start:] if message.role == "user"]
    texts += [result.content for one in log[_latest_index(log) :] for result in one.results if not result.failed]
    instructions = re.sub(r"\d{4}-\d\d-\d\d", "", frame.instructions)  # today's date is no source of a 1 or a 3
    return [*texts, instructions, as_text(list(frame.context.values()))]


def _is_composed(frame: Frame, value: object) -> bool:
    """Whether it is prose, such as a note, or is put together from words that have a source, such as a query."""
    words = re.findall(r"\w+", value) if isinstance(value, str) else []
    if len(words) < 2 or not all(has_source(frame, word) for word in words if word.isdigit()):
        return False
    return len(words) >= _FEWEST_WORDS_OF_PROSE or 2 * sum(has_source(frame, word) for word in words) >= len(words)


def _was_read_back(frame: Frame, tool: ToolOffer, arguments: Mapping[str, Any]) -> bool:
    """Whether the message that the user is answering states the call. An optional value may be the user's own."""
    question = message_before(frame)
    required = tool.parameters.get("required", ())
    stated = {name: value for name, value in arguments.items() if not _is_flag(value)}
    in_question = [name for name, value in stated.items() if _is_stated(frame, value, [question])]
    others = {name: value for name, value in stated.items() if name not in in_question}
    for name in arguments.keys() - stated.keys():
        # A small model writes false for a flag that it has overlooked, so only true can rest on an earlier exchange.
        is_true = str(arguments[name]).lower() == "true"
        if not (_names(question, name) or (is_true and _exchange_about(frame, name))):
            return False
    if not in_question or any(name in required for name in others):
        return False
    # A number in the answer that the call lacks is a correction, as in "Yes, but make it 3".
    is_corrected = has_other_number(latest_message(frame), as_text(dict(arguments)))
    return not is_corrected and _came_from_user(frame, tool, others)


def _came_from_user(frame: Frame, tool: ToolOffer, arguments: Mapping[str, Any]) -> bool:
    """Whether the user has said each value since this tool last ran, or a tool has found it for this very message."""
    log = frame.log_of(frame.member.agent)
    latest = _latest_index(log)
    last_run = max(
        (at for at, one in enumerate(log[:latest]) if any(call.name == tool.name for call in one.tool_calls)), default=0
    )
    texts = _said_or_just_found(frame, last_run)
    properties = tool.parameters.get("properties", {})
    chosen = [value for name, value in arguments.items() if value != _default_of(properties.get(name))]
    return all(_is_stated(frame, value, texts) for value in chosen)


def _is_stated(frame: Frame, value: object, texts: list[str]) -> bool:
    """Whether the texts state each part of a value. No search can show that of a flag, or of an empty list."""
    if isinstance(value, list | dict):
        parts = [one for one in (value.values() if isinstance(value, dict) else value) if one is not None]
        return bool(parts) and all(_is_stated(frame, one, texts) for one in parts)
    today = today_in(frame.instructions)
    return not _is_flag(value) and any(is_stated_in(value, text, today) for text in texts)


def _default_of(schema: object) -> object:
    return schema.get("default") if isinstance(schema, Mapping) else None


def latest_message(frame: Frame) -> str:
    """Return the message that is to be answered: the user's latest, or else the opening."""
    log = frame.log_of(frame.member.agent)
    return log[_latest_index(log)].text if log else ""


def _latest_index(log: list[Message]) -> int:
    return next((at for at in reversed(range(len(log))) if log[at].role == "user" and log[at].audience is None), 0)


def message_before(frame: Frame) -> str:
    """Return what an agent said just before the user's latest message."""
    log = frame.log_of(frame.member.agent)
    at = _latest_index(log)
    return log[at - 1].text if at and log[at - 1].role == "assistant" else ""


def _is_in(frame: Frame, value: object, text: str) -> bool:
    return is_spelt_in(value, text, today_in(frame.instructions))
