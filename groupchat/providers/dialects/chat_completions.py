"""OpenAI's Chat Completions, which most servers speak."""

from __future__ import annotations

from collections.abc import Callable, Mapping
from typing import Any

from groupchat.messages.message import to_json
from groupchat.models import chat_format
from groupchat.models.calls import ModelReply
from groupchat.models.prompt import (
    MADE_BY,
    Call,
    ContentPart,
    Entry,
    EntryPart,
    File,
    Prompt,
    Reasoning,
    Result,
    Text,
    ToolOffer,
    encode_entries,
    memoized_each,
)
from groupchat.providers.dialects.audience import Audience, encoder_for, is_anonymous, unreadable
from groupchat.providers.dialects.base import Dialect, Options, Outgoing, open_object
from groupchat.providers.dialects.chat_replies import ChunkReader, read_reply
from groupchat.providers.dialects.fields import REASONING_MODEL
from groupchat.providers.dialects.schemas import plain_parameters

# Fields that LiteLLM makes of other wires' reasoning, and the models that may have written them.
_OF_OTHER_WIRES = {
    "thinking_blocks": ("claude", "gemini"),
    "provider_specific_fields": ("gemini",),
    "reasoning_items": (),
}
_TEXT = b'{"role":"%b","content":%b}'
_CALL = (
    b'{"role":"assistant","content":null,'
    b'"tool_calls":[{"id":%b,"type":"function","function":{"name":%b,"arguments":%b}}]}'
)
_RESULT = b'{"role":"tool","tool_call_id":%b,"content":%b}'


class ChatCompletions(Dialect):
    name = "chat"
    path = "/chat/completions"

    def encode(self, request: Outgoing) -> bytes:
        options = request.options
        head = options.memoized(self._head)
        messages = messages_json(request.prompt, options.memoized(self.entry_encoder))
        if tools := memoized_each(_tool_json, request.prompt.tools):
            return b'%b,"messages":%b,"tools":[%b]}' % (head, messages, b",".join(tools))
        return b'%b,"messages":%b}' % (head, messages)

    def read(self, body: Any, request: Outgoing) -> ModelReply:
        return read_reply(body, self.endpoint.label)

    def stream_reader(self, request: Outgoing) -> ChunkReader:
        return ChunkReader(self.endpoint.label)

    def entry_encoder(self, options: Options) -> Callable[[Entry], bytes]:
        return encoder_for(_entry_json, Audience.at(self.endpoint, options.quirks))

    def cache_marker(self, options: Options) -> dict[str, str] | None:
        """Return the `cache_control` to send, or None. Claude caches only what it is asked to, whoever serves it."""
        lifetime = self.settings.get("prompt_cache", "5m")
        if "claude" not in self.endpoint.model.lower() or lifetime == "off" or "no_cache_markers" in options.quirks:
            return None
        return {"type": "ephemeral", "ttl": "1h"} if lifetime == "1h" else {"type": "ephemeral"}

    def _head(self, options: Options) -> bytes:
        endpoint = self.endpoint
        fields: dict[str, Any] = {"model": endpoint.model}
        if endpoint.provider_name == "azure":
            fields["model"] = self.settings.get("azure_deployment", endpoint.model)
        for key, value in options.fields.items():
            fields[endpoint.provider.renamed.get(key, key)] = value
        if "max_tokens" in fields and ("no_max_tokens" in options.quirks or REASONING_MODEL.match(endpoint.model)):
            fields.setdefault("max_completion_tokens", fields.pop("max_tokens"))
        if options.stream:
            fields["stream"] = True
        if options.stream and "no_stream_options" not in options.quirks:
            fields["stream_options"] = {"include_usage": True}
        if endpoint.provider.caches_claude:
            fields["cache_control"] = self.cache_marker(options)
        return open_object(fields | options.extra_body)


def messages_json(prompt: Prompt, encode: Callable[[Entry], bytes]) -> bytes:
    encoded = encode_entries(encode, prompt.entries)
    if prompt.instructions:
        encoded.insert(0, _TEXT % (b"system", to_json(prompt.instructions)))
    return b"[%b]" % b",".join(encoded)


def _tool_json(tool: ToolOffer) -> bytes:
    function = tool.schema.get("function", {})
    if not function.get("parameters"):
        return to_json(tool.schema)
    return to_json({**tool.schema, "function": {**function, "parameters": plain_parameters(tool.parameters)}})


def _entry_json(audience: Audience, entry: Entry) -> bytes:
    if not (audience.wants_reasoning and entry.role == "assistant") and (plain := _plain_json(audience, entry)):
        return plain
    fields = audience.reasoning_in(entry)
    is_unsigned = fields is not None and is_anonymous(fields)
    parts: list[EntryPart] = [*_content(audience, entry.parts)]
    for part in entry.parts:
        if isinstance(part, Call):
            call_fields = part.provider_fields if fields is not None else None
            call_fields = _sendable(audience, call_fields, is_unsigned) if call_fields else None
            parts.append(Call(audience.call_id(part.id), part.name, part.arguments, call_fields))
        elif isinstance(part, Result):
            attachments = _content(audience, part.attachments)
            parts.append(Result(audience.call_id(part.call_id), part.name, part.text, part.failed, attachments))
    if entry.role == "assistant" and audience.wants_reasoning:
        fields = {"reasoning_content": "", **(fields or {})}
    if fields:
        parts.append(Reasoning(_sendable(audience, fields, is_unsigned)))
    return b",".join(map(to_json, chat_format.messages_of(Entry(entry.role, tuple(parts)))))


def _plain_json(audience: Audience, entry: Entry) -> bytes | None:
    """Encode the common entry of just one text, call or result, which needs no adapting. Return None for others."""
    if len(entry.parts) != 1:
        return None
    (part,) = entry.parts
    if type(part) is Text:
        return _TEXT % (entry.role.encode(), to_json(part.text))
    if type(part) is Call and not part.provider_fields:
        return _CALL % (to_json(audience.call_id(part.id)), to_json(part.name), to_json(part.arguments))
    if type(part) is Result and part.text and not part.attachments:
        return _RESULT % (to_json(audience.call_id(part.call_id)), to_json(part.text))
    return None


def _content(audience: Audience, parts: tuple[EntryPart, ...]) -> tuple[ContentPart, ...]:
    """Return an entry's content. A file's address becomes a note, unless LiteLLM is there to fetch it."""
    content = []
    for part in audience.readable(parts):
        if isinstance(part, File) and not part.url.startswith("data:") and not audience.through_litellm:
            part = unreadable(part)
        content.append(part)
    return tuple(content)


def _sendable(audience: Audience, fields: Mapping[str, Any], is_unsigned: bool) -> dict[str, Any]:
    kept = {key: value for key, value in fields.items() if key != MADE_BY}
    if is_unsigned and not audience.through_litellm and not audience.label.startswith("litellm_proxy/"):
        for key, families in _OF_OTHER_WIRES.items():
            if not any(family in audience.label for family in families):
                kept.pop(key, None)
    return kept
