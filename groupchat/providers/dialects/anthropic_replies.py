"""Anthropic's replies, whole or as a stream of events."""

from __future__ import annotations

import json
from collections.abc import Callable
from typing import Any

from groupchat._util.text import encodable_json
from groupchat.messages.message import ToolCall
from groupchat.models.calls import ModelReply
from groupchat.providers.dialects.base import StreamReader
from groupchat.providers.dialects.failures import cut_short, raise_reported_error
from groupchat.providers.dialects.layout import call_slot, kept_slot, text_slot
from groupchat.providers.dialects.stop_reasons import finish_reason
from groupchat.providers.dialects.usage import anthropic_use, read_model_name

# The field of a block that each kind of delta adds to.
_GROWING_FIELD = {
    "text_delta": "text",
    "thinking_delta": "thinking",
    "signature_delta": "signature",
    "input_json_delta": "partial_json",
}


def read_message(message: Any, model: str) -> ModelReply:
    raise_reported_error(message)
    texts = []
    calls = []
    has_other_blocks = False
    for block in message["content"]:
        if block["type"] == "text":
            texts.append(block["text"])
        elif block["type"] == "tool_use":
            calls.append(_call(block))
        else:
            has_other_blocks = True
    reason = finish_reason(message.get("stop_reason"), bool(calls))
    reply = ModelReply("".join(texts), calls, anthropic_use(model, message.get("usage")), reason)
    reply.model = read_model_name(message)
    if has_other_blocks:
        reply.provider_fields = {"layout": [_slot(block) for block in message["content"] if not _is_unsigned(block)]}
    return reply


def _call(block: dict[str, Any]) -> ToolCall:
    arguments = block.get("partial_json") or json.dumps(block.get("input") or {}, ensure_ascii=False)
    return ToolCall(block.get("id") or "", block["name"], arguments)


def _is_unsigned(block: dict[str, Any]) -> bool:
    """Return whether a block is thinking that was cut off before its signature, and so cannot be sent back.

    A server that never signs gives an empty signature, which is fine.
    """
    return block["type"] == "thinking" and block.get("signature") is None


def _slot(block: dict[str, Any]) -> Any:
    if block["type"] == "text":
        return text_slot(block["text"])
    if block["type"] == "tool_use":
        return call_slot(block.get("id") or "")
    kept = dict(block)
    if arguments := kept.pop("partial_json", None):  # of a tool that Anthropic runs
        kept["input"] = encodable_json(json.loads(arguments))
    return kept_slot(kept)


class MessageStream(StreamReader):
    def __init__(self, read_whole: Callable[[Any], ModelReply]) -> None:
        super().__init__()
        self._read_whole = read_whole
        self._blocks: dict[int, dict[str, Any]] = {}
        self._pieces: dict[tuple[int, str], list[str]] = {}
        self._usage: dict[str, Any] = {}
        self._stop_reason: str | None = None
        self._has_stopped = False
        self._model: str | None = None

    def add(self, event: Any) -> str:
        kind = event.get("type")
        if kind == "content_block_delta":
            return self._add_delta(event["index"], event["delta"])
        if kind == "content_block_start":
            block = self._blocks[event["index"]] = dict(event["content_block"])
            if block["type"] == "thinking" and not block.get("signature"):
                block["signature"] = None
            return block.get("text") or ""
        if kind == "message_start":
            self._usage = dict(event["message"].get("usage") or {})
            self._model = read_model_name(event["message"])
        elif kind == "message_delta":
            self._stop_reason = event["delta"].get("stop_reason") or self._stop_reason
            self._usage |= {key: count for key, count in (event.get("usage") or {}).items() if count}
        elif kind == "message_stop":
            self._has_stopped = self.is_over = True
        else:
            raise_reported_error(event)
        return ""

    def finish(self) -> ModelReply:
        if not self._has_stopped:
            raise cut_short()
        for (index, name), pieces in self._pieces.items():
            block = self._blocks[index]
            block[name] = (block.get(name) or "") + "".join(pieces)
        content = [self._blocks[index] for index in sorted(self._blocks)]
        ending = {"stop_reason": self._stop_reason, "usage": self._usage, "model": self._model}
        return self._read_whole({"content": content, **ending})

    def _add_delta(self, index: int, delta: dict[str, Any]) -> str:
        name = _GROWING_FIELD.get(delta["type"])
        if name is None:
            return ""
        piece = delta[name]
        self._pieces.setdefault((index, name), []).append(piece)
        if name == "thinking" and piece:
            self.reasoning.append(piece)
        return piece if name == "text" else ""
