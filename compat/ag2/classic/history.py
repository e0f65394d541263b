"""From the dicts of a classic history to the engine's messages."""

from __future__ import annotations

from collections.abc import Iterable, Iterator, Mapping
from dataclasses import replace
from typing import Any

from groupchat.messages import Message, read_messages


def as_messages(entries: Iterable[Mapping[str, Any]]) -> list[Message]:
    return read_messages([part for entry in entries for part in _parts(entry)], "messages")


def as_seen_by(agent: Any, entries: list[dict[str, Any]], sender: Any) -> list[Message]:
    """What has the role "assistant" is the agent's own. Others' words carry a name where there are several others."""
    messages = as_messages(entries)
    others = {message.name for message in messages if message.role == "user"} - {None}
    has_names = hasattr(sender, "groupchat") or len(others) > 1
    seen: list[Message] = []
    for message in messages:
        name = message.name
        if message.results:
            name = seen[-1].name if seen else None
        elif message.role == "assistant":
            name = name if message.tool_calls and name and has_names else agent.name
        elif not has_names or name == agent.name:
            name = None
        seen.append(replace(message, name=name))
    return seen


def _parts(entry: Mapping[str, Any]) -> Iterator[Mapping[str, Any]]:
    content = entry.get("content")
    if not isinstance(content, str | list | None):
        entry = {**entry, "content": str(content)}
    if responses := entry.get("tool_responses"):
        is_results = entry.get("role") == "tool"
        as_made = "\n\n".join(str(response.get("content")) for response in responses)
        is_edited = is_results and content and content != as_made
        yield {"role": "tool", "tool_responses": responses, "content": content if is_edited else None}
        if not is_results:  # a person has spoken instead of letting the calls run
            yield {**entry, "tool_responses": None}
    elif call := entry.get("function_call"):
        yield {**entry, "content": f"{content or ''}\n[Calls {call.get('name')}({call.get('arguments')})]".strip()}
    elif entry.get("role") == "function":
        yield {"role": "user", "content": f"[{entry.get('name')} gave] {content}"}
    else:
        yield {"content": None, **entry}
