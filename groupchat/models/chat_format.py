"""A prompt in OpenAI's chat format, and back. That is the shape in which programs read and write a request."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any

from groupchat.messages.message import Content, MessageDict, read_messages, to_json
from groupchat.models.prompt import (
    Call,
    ContentPart,
    Entry,
    EntryPart,
    File,
    Foreign,
    Image,
    Prompt,
    Reasoning,
    Result,
    Text,
    ToolOffer,
    content_parts,
    memoized_each,
)

_STANDARD_KEYS = ("role", "content", "name", "tool_calls")


def messages_json(prompt: Prompt) -> bytes:
    encoded = memoized_each(_entry_json, prompt.entries)
    if prompt.instructions:
        encoded.insert(0, to_json({"role": "system", "content": prompt.instructions}))
    return b"[%b]" % b",".join(encoded)


def tools_json(tools: Sequence[ToolOffer]) -> bytes | None:
    return b"[%b]" % b",".join(memoized_each(_tool_json, tools)) if tools else None


def messages_of(entry: Entry) -> list[MessageDict]:
    """Convert an entry to chat messages.

    Most entries give one, and a batch of tool results gives one for each result. A result can hold only text, so its
    files follow in a user message.
    """
    if entry.role == "tool":
        return _result_messages([part for part in entry.parts if isinstance(part, Result)])
    content = content_of([part for part in entry.parts if isinstance(part, ContentPart)])
    message: MessageDict = {"role": entry.role, "content": content}
    if entry.role == "assistant" and not content:
        message["content"] = None
    # Reasoning and signatures that are marked with a model are sent only by that model's dialect.
    is_private = any(isinstance(part, Reasoning) and part.made_by for part in entry.parts)
    for part in entry.parts:
        if isinstance(part, Call):
            message.setdefault("tool_calls", []).append(_call_dict(part, is_private))
        elif isinstance(part, Reasoning) and not is_private:
            message.update(part.provider_fields)
    return [message]


def content_of(parts: Sequence[ContentPart]) -> Content:
    match parts:
        case []:
            return ""
        case [Text(text)]:
            return text
    return [_part_dict(part) for part in parts]


def read_prompt(messages: list[MessageDict], tools: list[dict[str, Any]]) -> Prompt:
    """Parse the messages and tools of a request that a program has made by hand."""
    instructions = ""
    if messages and messages[0].get("role") == "system" and isinstance(messages[0].get("content"), str):
        instructions = messages[0]["content"]
        messages = messages[1:]
    entries = []
    tool_names: dict[str, str] = {}
    for message in read_messages([_with_own_fields(one) for one in messages], "messages"):
        parts: list[EntryPart] = [Reasoning(message.provider_fields)] if message.provider_fields else []
        parts += content_parts(message.content)
        for call in message.tool_calls:
            tool_names[call.id] = call.name
            parts.append(Call(call.id, call.name, call.arguments, call.provider_fields))
        parts += [Result(one.call_id, tool_names.get(one.call_id, ""), one.content) for one in message.results]
        entries.append(Entry(message.role, tuple(parts)))
    return Prompt(instructions, entries, [ToolOffer(tool) for tool in tools])


def _with_own_fields(message: MessageDict) -> MessageDict:
    if message.get("role") != "assistant":
        return message
    extra = {key: value for key, value in message.items() if key not in _STANDARD_KEYS}
    return {**message, "provider_fields": extra or None}


def _entry_json(entry: Entry) -> bytes:
    return b",".join(map(to_json, messages_of(entry)))


def _tool_json(tool: ToolOffer) -> bytes:
    return to_json(tool.schema)


def _result_messages(results: list[Result]) -> list[MessageDict]:
    messages: list[MessageDict] = [
        {"role": "tool", "tool_call_id": result.call_id, "content": result.text} for result in results
    ]
    for result in results:
        if result.attachments:
            heading = Text(f"The tool {result.name} returned this:")
            messages.append({"role": "user", "content": content_of([heading, *result.attachments])})
    return messages


def _call_dict(call: Call, is_private: bool) -> dict[str, Any]:
    plain = {"id": call.id, "type": "function", "function": {"name": call.name, "arguments": call.arguments}}
    return plain if is_private else {**plain, **(call.provider_fields or {})}


def _part_dict(part: ContentPart) -> dict[str, Any]:
    match part:
        case Text(text):
            return {"type": "text", "text": text}
        case Image(url, None):
            return {"type": "image_url", "image_url": {"url": url}}
        case Image(url, detail):
            return {"type": "image_url", "image_url": {"url": url, "detail": detail}}
        case File(url, name):
            return {"type": "file", "file": {"file_data": url, "filename": name}}
        case Foreign(data):
            return dict(data)
