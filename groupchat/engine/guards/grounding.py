"""Whether a model has a value from somewhere, or has made it up."""

from __future__ import annotations

import json
import re
from collections.abc import Iterable, Iterator, Mapping
from decimal import Decimal
from typing import Any

from groupchat.engine.frame import Frame
from groupchat.messages.attachments import text_in
from groupchat.models.prompt import File, content_parts
from groupchat.tools.results import as_text

_NUMBER = re.compile(r"(?<!\d)(?<!\d\.)(?:\d{1,3}(?:,\d{3})+(?!\d)|\d+)(?:\.\d+)?")
_PIECE = re.compile(r"[^\W\d_]+|\d+")
# Latin, Greek and Cyrillic. Scripts that put no spaces between words have no edge to look for.
_IN_A_WORD = r"[0-9a-z\u00c0-\u052f]"
_EDGE_BEFORE = rf"(?<!{_IN_A_WORD})(?!(?<=\d\.)\d)"
_EDGE_AFTER = rf"(?!{_IN_A_WORD})(?!(?<=\d)\.\d)"


def invented(frame: Frame, arguments: Mapping[str, Any], names: Iterable[str]) -> list[str]:
    """Those of the parameters whose value is not from a person, a tool, the context or the instructions."""
    return [name for name in names if not all(_has_source(frame, one) for one in scalars(arguments.get(name)))]


def _has_source(frame: Frame, value: object) -> bool:
    return any(occurs(value, text) for text in _sources(frame, value))


def _sources(frame: Frame, value: object) -> Iterator[str]:
    """What a model wrote is no source, and neither is a result that only repeats its call's arguments."""
    log = frame.log_of(frame.member.agent)
    first = frame.conversation.opening if frame.is_delegated else 0
    for index in reversed(range(first, len(log))):
        message = log[index]
        if message.role in ("user", "system"):
            yield message.text
            yield from _texts_of_files(message.attachments)
        asked = {call.id: call.arguments for call in log[index - 1].tool_calls} if message.results else {}
        for result in message.results:
            if not result.failed and not occurs(value, asked.get(result.call_id, "")):
                yield result.content
                yield from _texts_of_files(result.attachments)
    yield frame.instructions
    yield as_text(list(frame.context.values()))
    if frame.parent:
        yield from _sources(frame.parent, value)


def _texts_of_files(attachments: list[dict[str, Any]]) -> Iterator[str]:
    for part in content_parts(attachments):
        if isinstance(part, File):
            yield text_in(part.url) or ""


def scalars(value: object) -> Iterator[object]:
    if isinstance(value, list | dict):
        for item in value.values() if isinstance(value, dict) else value:
            yield from scalars(item)
    elif value is not None and not isinstance(value, bool):
        yield value


def occurs(value: object, text: str) -> bool:
    """As a whole word or number. Case, spaces and hyphens do not count."""
    if isinstance(value, int | float):
        wanted = abs(Decimal(json.dumps(value)))
        written = (form for found in _NUMBER.findall(text) for form in (found.replace(",", ""), *found.split(",")))
        return any(Decimal(number) == wanted for number in written)
    pieces = _PIECE.findall(str(value).casefold())
    pattern = _EDGE_BEFORE + r"[\W_]{0,3}".join(map(re.escape, pieces)) + _EDGE_AFTER
    return bool(pieces) and re.search(pattern, text.casefold()) is not None
