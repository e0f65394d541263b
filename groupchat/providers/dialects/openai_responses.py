"""OpenAI's Responses API. Nothing is stored there: every request holds the whole conversation."""

from __future__ import annotations

import zlib
from collections.abc import Callable, Mapping
from typing import Any

from groupchat.messages.message import to_json
from groupchat.models.calls import ModelReply
from groupchat.models.prompt import (
    Call,
    ContentPart,
    Entry,
    File,
    Foreign,
    Image,
    Result,
    Text,
    ToolOffer,
    encode_entries,
    memoized_each,
)
from groupchat.models.settings import ModelSettings
from groupchat.providers.dialects.audience import Audience, encoder_for, plain_part
from groupchat.providers.dialects.base import Dialect, Options, Outgoing, merge_extra_body, open_object
from groupchat.providers.dialects.fields import REASONING_MODEL, format_in_words, keys_outside
from groupchat.providers.dialects.layout import Placed, restore_order
from groupchat.providers.dialects.responses_replies import ResponseStream, read_response
from groupchat.providers.dialects.schemas import plain_parameters

Item = Mapping[str, Any]

_SENT_AS_THEY_ARE = frozenset(
    {"temperature", "top_p", "parallel_tool_calls", "user", "service_tier", "prompt_cache_key", "store", "metadata"}
)
_TRANSLATED = frozenset(
    {"max_tokens", "max_completion_tokens", "reasoning_effort", "verbosity", "response_format", "tool_choice"}
)


class OpenAIResponses(Dialect):
    name = "responses"
    path = "/responses"

    @classmethod
    def unsendable(cls, settings: ModelSettings) -> list[str]:
        keys = keys_outside(settings, _SENT_AS_THEY_ARE | _TRANSLATED)
        return keys + [key for key in settings if key == "thinking_budget"]

    def encode(self, request: Outgoing) -> bytes:
        prompt = request.prompt
        options = request.options
        body = [options.memoized(self._head)]
        if options.memoized(self._needs_cache_key):
            # Requests with one key go to one cache, and only those of one agent share a prefix.
            body.append(b',"prompt_cache_key":"groupchat-%08x"' % zlib.crc32(request.agent.encode(errors="replace")))
        if prompt.instructions:
            body.append(b',"instructions":%b' % to_json(prompt.instructions))
        if prompt.tools:
            body.append(b',"tools":[%b]' % b",".join(memoized_each(_tool_json, prompt.tools)))
        encode = options.memoized(self._entry_encoder)
        items = [options.memoized(_request_for_json), *encode_entries(encode, prompt.entries)]
        body.append(b',"input":[%b]}' % b",".join(filter(None, items)))
        return b"".join(body)

    def read(self, body: Any, request: Outgoing) -> ModelReply:
        return read_response(body, self.endpoint.label)

    def stream_reader(self, request: Outgoing) -> ResponseStream:
        return ResponseStream(self.endpoint.label)

    def _entry_encoder(self, options: Options) -> Callable[[Entry], bytes]:
        return encoder_for(_entry_json, Audience.at(self.endpoint, options.quirks))

    def _needs_cache_key(self, options: Options) -> bool:
        is_off = self.settings.get("prompt_cache") == "off" or "no_cache_markers" in options.quirks
        return not is_off and "prompt_cache_key" not in options.fields | options.extra_body

    def _head(self, options: Options) -> bytes:
        given = options.fields
        fields: dict[str, Any] = {"model": self.endpoint.model, "store": False}
        fields |= {key: value for key, value in given.items() if key in _SENT_AS_THEY_ARE}
        fields["max_output_tokens"] = given.get("max_completion_tokens") or given.get("max_tokens")
        fields["tool_choice"] = _flatten(given.get("tool_choice"))
        if "reasoning_effort" in given:
            fields["reasoning"] = {"effort": given["reasoning_effort"]}
        model = self.endpoint.model
        if "reasoning_effort" in given or (REASONING_MODEL.match(model) and "-chat" not in model):
            fields["include"] = ["reasoning.encrypted_content"]
        text = {"format": _flatten(given.get("response_format")), "verbosity": given.get("verbosity")}
        fields["text"] = {key: value for key, value in text.items() if value} or None
        if options.stream:
            fields["stream"] = True
        return open_object(merge_extra_body(fields, options.extra_body))


def _request_for_json(options: Options) -> bytes:
    """Encode a message that asks for JSON, if JSON mode is on.

    OpenAI refuses that mode unless the input mentions JSON, and the instructions do not count.
    """
    wanted = options.fields.get("response_format", {})
    if wanted.get("type") != "json_object":
        return b""
    return to_json({"type": "message", "role": "system", "content": format_in_words(wanted)})


def _flatten(value: Any) -> Any:
    """Lift an object's details out from under the name of its type, where only the chat protocol nests them."""
    if isinstance(value, Mapping) and isinstance(value.get(value.get("type")), Mapping):
        return {"type": value["type"], **value[value["type"]]}
    return value


def _tool_json(tool: ToolOffer) -> bytes:
    if "function" not in tool.schema:  # one of OpenAI's own tools
        return to_json(tool.schema)
    # Unless told otherwise it makes a tool strict, and so every optional parameter a required one.
    return to_json({"strict": False, **_flatten(tool.schema), "parameters": plain_parameters(tool.parameters)})


def _entry_json(audience: Audience, entry: Entry) -> bytes:
    items: list[Item]
    if entry.role == "assistant":
        items = _assistant_items(audience, entry)
    elif entry.role == "tool":
        items = [_result_item(audience, part) for part in entry.parts if isinstance(part, Result)]
    else:
        items = [{"type": "message", "role": entry.role, "content": _content(audience.readable(entry.parts))}]
    return to_json(items)[1:-1]


def _assistant_items(audience: Audience, entry: Entry) -> list[Item]:
    fields = audience.reasoning_in(entry) or {}
    layout = fields.get("layout", ())
    if layout and (placed := restore_order(layout, entry)):
        return [_placed_item(audience, one) for one in placed]
    # The turn was edited, or LiteLLM read it. Reasoning goes back only with the very items that followed it.
    items: list[Item] = []
    if entry.text:
        phases = [slot["fields"]["phase"] for slot in layout if "phase" in slot["fields"]]
        phase = {"phase": phases[-1]} if phases else {}
        items.append({"type": "message", "role": "assistant", "content": entry.text, **phase})
    return items + [_call_item(audience, part) for part in entry.parts if isinstance(part, Call)]


def _placed_item(audience: Audience, placed: Placed) -> Item:
    if placed.call:
        return {**_call_item(audience, placed.call), **placed.fields}
    if placed.text is None:
        return placed.fields
    message = {"type": "message", "role": "assistant", **placed.fields}
    if "id" not in message:
        return {**message, "content": placed.text}
    content = [{"type": "output_text", "text": placed.text, "annotations": []}]
    return {**message, "status": "completed", "content": content}


def _call_item(audience: Audience, call: Call) -> Item:
    call_id = audience.call_id(call.id)
    return {"type": "function_call", "call_id": call_id, "name": call.name, "arguments": call.arguments}


def _result_item(audience: Audience, result: Result) -> Item:
    output = _content([Text(result.text), *audience.readable(result.attachments)])
    return {"type": "function_call_output", "call_id": audience.call_id(result.call_id), "output": output}


def _content(parts: list[ContentPart]) -> str | list[Item]:
    if len(parts) == 1 and isinstance(parts[0], Text):
        return parts[0].text
    return [_content_part(part) for part in parts]


def _content_part(part: ContentPart) -> Item:
    match plain_part(part):
        case Text(text):
            return {"type": "input_text", "text": text}
        case Image(url, detail):
            return {"type": "input_image", "image_url": url, "detail": detail or "auto"}
        case File(url, name) if url.startswith("data:"):
            return {"type": "input_file", "filename": name, "file_data": url}
        case File(url):
            return {"type": "input_file", "file_url": url}
        case Foreign({"type": "file", "file": dict(file)}):
            return {"type": "input_file", **file}
        case Foreign(data):
            return data
