"""Replies in OpenAI's chat format, whole or as a stream of chunks. LiteLLM's are read here too."""

from __future__ import annotations

import json
from typing import Any

from msgspec import field

from groupchat._util.structs import Struct
from groupchat.messages.message import ToolCall
from groupchat.models.calls import ModelReply, TokenUse
from groupchat.providers.dialects.base import StreamReader
from groupchat.providers.dialects.failures import AttemptError, cut_short, raise_reported_error
from groupchat.providers.dialects.stop_reasons import finish_reason
from groupchat.providers.dialects.usage import openai_use, read_model_name

# What providers want back with a message, and with a tool call: reasoning, and signatures over it.
_MESSAGE_FIELDS = ("thinking_blocks", "reasoning_items", "reasoning_details", "extra_content")
_PLAIN_FIELDS = {"role", "content", "tool_calls", "refusal", "annotations"}
_CALL_FIELDS = ("provider_specific_fields", "extra_content")
_SIGNATURE_IN_ID = "__thought__"  # LiteLLM's way to carry Gemini's


def read_reply(body: Any, model: str) -> ModelReply:
    raise_reported_error(body)
    if not body.get("choices"):
        raise AttemptError("the reply has no choices")
    choice = body["choices"][0]
    use = openai_use(model, body.get("usage"), body.get("service_tier"))
    return _build_reply(choice["message"], choice, use, read_model_name(body))


def _build_reply(message: dict[str, Any], ending: dict[str, Any], use: TokenUse, model: str | None) -> ModelReply:
    calls = list(map(_read_call, message.get("tool_calls") or ()))
    reason = finish_reason(ending.get("finish_reason"), bool(calls), _native_reason(ending))
    content = _text(message.get("content"))
    if not content and (refusal := message.get("refusal") or _specific(message).get("refusal")):
        content = _text(refusal)
        reason = "refusal"
    fields = None if message.keys() <= _PLAIN_FIELDS else _fields_to_send_back(message, bool(calls), use.model)
    return ModelReply(content, calls, use, reason, provider_fields=fields or None, model=model)


def _fields_to_send_back(message: dict[str, Any], has_calls: bool, model: str) -> dict[str, Any]:
    fields = {key: message[key] for key in _MESSAGE_FIELDS if message.get(key)}
    # DeepSeek wants all its reasoning back. Others that reason in plain text want it between a call and its result.
    reasoning = message.get("reasoning_content")
    is_wanted = "deepseek" in model.lower() or (has_calls and reasoning)
    if reasoning is not None and is_wanted and not fields:
        fields["reasoning_content"] = _text(reasoning)
    if has_calls and not fields and (thought := message.get("reasoning")) and isinstance(thought, str):
        fields["reasoning"] = thought  # vLLM's name for it
    if not has_calls and (signatures := _specific(message).get("thought_signatures")):
        fields["provider_specific_fields"] = {"thought_signatures": signatures}
    return fields


def _specific(holder: dict[str, Any]) -> dict[str, Any]:
    """Return the fields that LiteLLM keeps apart, because OpenAI's types have no place for them."""
    return holder.get("provider_specific_fields") or {}


def _native_reason(choice: dict[str, Any]) -> Any:
    return choice.get("native_finish_reason") or _specific(choice).get("native_finish_reason")


def _text(content: Any) -> str:
    if not content or isinstance(content, str):
        return content or ""
    return "".join(part.get("text") or "" for part in content if part.get("type") == "text")


def _read_call(call: dict[str, Any]) -> ToolCall:
    function = call["function"]
    fields = None if call.keys().isdisjoint(_CALL_FIELDS) else {key: call[key] for key in _CALL_FIELDS if call.get(key)}
    call_id, _, signature = str(call.get("id") or "").partition(_SIGNATURE_IN_ID)
    if signature:
        fields = {**(fields or {}), "provider_specific_fields": {"thought_signature": signature, **_specific(call)}}
    arguments = _arguments(function.get("arguments")) or "{}"
    return ToolCall(call_id, _text(function.get("name")), arguments, False, fields or None)


def _arguments(arguments: Any) -> str:
    if arguments is None or isinstance(arguments, str):
        return arguments or ""
    return json.dumps(arguments)


class _GrowingCall(Struct):
    id: Any = None
    name: str = ""
    arguments: list[str] = field(default_factory=list)
    fields: dict[str, Any] = field(default_factory=dict)

    def is_followed_by(self, call_id: object, function: dict[str, Any]) -> bool:
        """Return whether a streamed piece begins another call.

        Neither the index nor the name settles that: some servers give every call the same index, and others repeat the
        name in each piece.
        """
        if not function.get("name") or not self.name:
            return False
        if call_id and self.id and call_id != self.id:
            return True
        if not self.arguments or not self.arguments[-1].rstrip().endswith("}"):
            return False
        try:
            json.loads("".join(self.arguments))
        except (ValueError, RecursionError):
            return False
        return function["name"] != self.name or bool(function.get("arguments"))

    def whole(self) -> dict[str, Any]:
        return {"id": self.id, "function": {"name": self.name, "arguments": "".join(self.arguments)}, **self.fields}


class ChunkReader(StreamReader):
    def __init__(self, model: str) -> None:
        super().__init__()
        self._model = model
        self._texts: dict[str, list[str]] = {}
        self._fields: dict[str, Any] = {}
        self._calls: list[_GrowingCall] = []
        self._call_at: dict[object, _GrowingCall] = {}
        self._ending: dict[str, Any] | None = None  # the choice that has the finish reason
        self._usage: Any = None
        self._service_tier: Any = None
        self._has_begun = False
        self._answered_by: str | None = None

    def add(self, event: Any) -> str:
        raise_reported_error(event)
        self._usage = event.get("usage") or self._usage
        self._service_tier = event.get("service_tier") or self._service_tier
        self._answered_by = self._answered_by or read_model_name(event)
        if not event.get("choices"):
            return ""
        choice = event["choices"][0]
        self._has_begun = True
        if choice.get("finish_reason"):
            self._ending = choice
        return self._add_delta(choice.get("delta") or choice.get("message") or {})

    def finish(self) -> ModelReply:
        if not self.is_over and self._ending is None:
            raise cut_short()
        if not self._has_begun:
            raise AttemptError("the reply has no choices")
        message: dict[str, Any] = self._fields | {key: "".join(pieces) for key, pieces in self._texts.items()}
        message["tool_calls"] = [call.whole() for call in self._calls]
        if "thinking_blocks" in message:
            message["thinking_blocks"] = _join_thinking(message["thinking_blocks"])
        if "reasoning_details" in message:
            message["reasoning_details"] = _join_details(message["reasoning_details"])
        use = openai_use(self._model, self._usage, self._service_tier)
        return _build_reply(message, self._ending or {}, use, self._answered_by)

    def _add_delta(self, delta: dict[str, Any]) -> str:
        shown = ""
        for key, value in delta.items():
            if key == "reasoning_content" and value is not None:
                self._texts.setdefault(key, []).append(_text(value))
            elif not value:
                continue
            elif key in ("content", "refusal"):
                text = _text(value)
                self._texts.setdefault(key, []).append(text)
                shown += text
            elif key == "reasoning" and isinstance(value, str):
                self._texts.setdefault(key, []).append(value)
            elif key == "tool_calls":
                for piece in value:
                    self._add_call(piece)
            elif key == "provider_specific_fields":
                self._fields.setdefault(key, {}).update({name: one for name, one in value.items() if one})
            elif key in _MESSAGE_FIELDS and isinstance(value, list):
                self._fields.setdefault(key, []).extend(value)
            elif key in _MESSAGE_FIELDS:
                self._fields[key] = value
        thought = delta.get("reasoning_content") or delta.get("reasoning")
        if thought and isinstance(thought, str):
            self.reasoning.append(thought)
        return shown

    def _add_call(self, piece: dict[str, Any]) -> None:
        function = piece.get("function") or {}
        index = piece.get("index")
        call = self._call_at.get(index)
        if call is None or call.is_followed_by(piece.get("id"), function):
            call = self._call_at[index] = _GrowingCall()
            self._calls.append(call)
        call.id = call.id or piece.get("id")
        if (name := function.get("name")) and name != call.name:
            call.name += name
        if arguments := _arguments(function.get("arguments")):
            call.arguments.append(arguments)
        call.fields.update({key: piece[key] for key in _CALL_FIELDS if piece.get(key)})


def _join_thinking(pieces: list[dict[str, Any]]) -> list[dict[str, Any]]:
    """Join the streamed pieces of each thinking block. Its signature comes last, and is valid only for the whole."""
    blocks: list[dict[str, Any]] = []
    texts: list[str] = []
    for piece in pieces:
        if piece.get("type") == "redacted_thinking":
            blocks.append(piece)
            continue
        text = piece.get("thinking") or ""
        signature = piece.get("signature")
        if not signature or text != "".join(texts):  # the signed piece may repeat all the text
            texts.append(text)
        if signature:
            blocks.append({"type": "thinking", "thinking": "".join(texts), "signature": signature})
            texts = []
    return blocks


def _join_details(pieces: list[dict[str, Any]]) -> list[dict[str, Any]]:
    """Join OpenRouter's pieces of reasoning that share a type and an index. A signature ends a block."""
    blocks: list[dict[str, Any]] = []
    for piece in pieces:
        last = blocks[-1] if blocks else {}
        is_text = piece.get("type") in ("reasoning.text", "reasoning.summary")
        is_same = all(last.get(key) == piece.get(key) for key in ("type", "index"))
        if not is_text or not is_same or last.get("signature"):
            blocks.append(dict(piece))
            continue
        for key, value in piece.items():
            if key in ("text", "summary"):
                last[key] = (last.get(key) or "") + (value or "")
            elif value:
                last[key] = value
    return blocks
