"""The replies of OpenAI's Responses API, whole or as a stream of events."""

from __future__ import annotations

from typing import Any

from groupchat.messages.message import ToolCall
from groupchat.models.calls import ModelReply
from groupchat.providers.dialects.base import StreamReader
from groupchat.providers.dialects.failures import AttemptError, cut_short, raise_reported_error
from groupchat.providers.dialects.layout import Slot, call_slot, kept_slot, text_slot
from groupchat.providers.dialects.stop_reasons import finish_reason
from groupchat.providers.dialects.usage import openai_use, read_model_name

_TEXT_EVENTS = ("response.output_text.delta", "response.refusal.delta")
_REASONING_EVENTS = ("response.reasoning_summary_text.delta", "response.reasoning_text.delta")
_LAST_EVENTS = ("response.completed", "response.incomplete", "response.failed")


def read_response(response: Any, model: str) -> ModelReply:
    raise_reported_error(response)
    status = response.get("status") or "completed"
    if status not in ("completed", "incomplete"):
        raise AttemptError(f"the response has the status {status!r}")
    output = response["output"]
    texts = [_text(item) for item in _find_answer(output)]
    calls = [_read_call(item) for item in output if item["type"] == "function_call"]
    use = openai_use(model, response.get("usage"), response.get("service_tier"))
    reply = ModelReply("".join(texts), calls, use, finish_reason(_ending(response), bool(calls)))
    reply.model = read_model_name(response)
    if any(item["type"] not in ("message", "function_call") or item.get("phase") for item in output):
        reply.provider_fields = {"layout": _record_layout(output)}
    return reply


def _find_answer(output: list[dict[str, Any]]) -> list[dict[str, Any]]:
    """Return the messages that are the reply's text. Commentary counts only if there is no other, as before a call."""
    messages = [item for item in output if item["type"] == "message"]
    return [item for item in messages if item.get("phase") != "commentary"] or messages[-1:]


def _ending(response: dict[str, Any]) -> str:
    if response.get("status") == "incomplete":
        return str((response.get("incomplete_details") or {}).get("reason") or "incomplete")
    for item in response["output"]:
        if item["type"] == "message" and any(part["type"] == "refusal" for part in item["content"]):
            return "refusal"
        if item["type"] == "function_call" and item.get("status") == "incomplete":
            return "incomplete"
    return "stop"


def _text(message: dict[str, Any]) -> str:
    return "".join([part.get("text") or part.get("refusal") or "" for part in message["content"]])


def _read_call(item: dict[str, Any]) -> ToolCall:
    arguments = item.get("arguments") or "{}"
    return ToolCall(item.get("call_id") or "", item["name"], arguments)


def _record_layout(output: list[dict[str, Any]]) -> list[Slot]:
    """Record the order of a response's items, so that they can be sent back.

    Reasoning cannot go back if only its id is known, or if no item followed it. Then the other items lose their ids
    too.
    """
    reasoning = [item for item in output if item["type"] == "reasoning"]
    is_whole = all(item.get("encrypted_content") or item.get("content") for item in reasoning)
    returns = is_whole and output[-1]["type"] != "reasoning"
    kept_keys = ("id", "phase") if returns else ("phase",)
    answer = _find_answer(output)
    layout = []
    for item in output:
        fields = {key: item[key] for key in kept_keys if item.get(key)}
        if any(item is message for message in answer):
            layout.append(text_slot(_text(item), **fields))
        elif item["type"] == "function_call":
            layout.append(call_slot(_read_call(item).id, **fields))
        elif returns:
            layout.append(kept_slot({key: value for key, value in item.items() if value is not None}))
    return layout


class ResponseStream(StreamReader):
    def __init__(self, model: str) -> None:
        super().__init__()
        self._model = model
        self._items: list[Any] = []
        self._is_commentary = False
        self._commentary: list[str] = []  # held until it is known whether another message follows
        self._response: dict[str, Any] | None = None

    def add(self, event: Any) -> str:
        kind = event.get("type")
        if kind in _TEXT_EVENTS:
            text: str = event["delta"]
            if not self._is_commentary:
                return text
            self._commentary.append(text)
        elif kind == "response.output_item.added" and event["item"]["type"] == "message":
            self.reasoning += self._commentary
            self._commentary = []
            self._is_commentary = event["item"].get("phase") == "commentary"
        elif kind in _REASONING_EVENTS:
            self.reasoning.append(event["delta"])
        elif kind == "response.output_item.done":
            self._items.append(event["item"])
        elif kind in _LAST_EVENTS:
            self._response = {"status": kind.removeprefix("response."), **event["response"]}
            self.is_over = True
            if all(item.get("phase") == "commentary" for item in _find_answer(self._items)):
                return "".join(self._commentary)
        elif kind == "error" and "error" not in event:
            raise_reported_error({"error": event})
        else:
            raise_reported_error(event)
        return ""

    def finish(self) -> ModelReply:
        if self._response is None:
            raise cut_short()
        # Only finished items are sure to have their sealed reasoning. One that was cut off is in the last event.
        listed = self._response.get("output") or []
        output = self._items + listed[len(self._items) :]
        return read_response({**self._response, "output": output}, self._model)
