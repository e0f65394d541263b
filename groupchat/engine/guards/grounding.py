"""Whether a model has a value from somewhere, or has made it up."""

from __future__ import annotations

from collections.abc import Iterator, Mapping
from typing import Any

from groupchat.engine.frame import Frame
from groupchat.engine.guards.identifiers import identifiers
from groupchat.engine.guards.spellings import is_spelt_in, occurs, today_in
from groupchat.messages.attachments import text_in
from groupchat.models.prompt import File, content_parts
from groupchat.tools.results import as_text
from groupchat.tools.tool import Tool


def ungrounded(frame: Frame, tool: Tool, arguments: Mapping[str, Any]) -> list[str]:
    """Return the parameters that must have a source and have none: the tool's `grounded`, and its identifiers."""
    names = [name for name in tool.grounded if not has_source(frame, arguments.get(name))]
    if frame.has_default_checks and frame.member.agent.llm_config:
        checked = {name: value for name, value in arguments.items() if name not in (*tool.made_up, *tool.grounded)}
        names += [name for name, value in identifiers(tool._offer, checked) if not has_source(frame, value)]
    return list(dict.fromkeys(names))


def has_source(frame: Frame, value: object) -> bool:
    """Whether all of a value is from a person, a tool's result, the context or the instructions."""
    return all(_has_source(frame, one) for one in scalars(value))


def _has_source(frame: Frame, value: object) -> bool:
    if any(occurs(value, text) for text in _sources(frame, value)):
        return True
    today = today_in(frame.instructions)
    return any(is_spelt_in(value, text, today) for text in _sources(frame, value))


def _sources(frame: Frame, value: object) -> Iterator[str]:
    """Yield the texts that a value may come from. A model's own words, and echoes of its arguments, are left out."""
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
