"""What models really send, and what is made of it."""

from __future__ import annotations

import json
import re
from collections.abc import Collection
from dataclasses import replace
from typing import Any

from pydantic import BaseModel, ValidationError

from groupchat._util.structs import struct
from groupchat._util.text import shortened
from groupchat.messages.message import ToolCall
from groupchat.models.calls import ModelReply

_UNFINISHED = ("length", "content_filter", "refusal", "incomplete")
_FENCE = re.compile(r"```[\w-]*+\s*+(.*)```", re.DOTALL)
_CALL_MARKS = ("<tool_call>", "<function_call>", "[TOOL_CALLS]", "<|python_tag|>", "<function=")
_CALL_MARK = re.compile(r"</?(?:tool_call|function_call)>|\[TOOL_CALLS\]|<\|python_tag\|>|</function>")
_NAME_IN_TAG = re.compile(r"(?:<function=([\w.-]+)>|([\w.-]++)\[ARGS\])\s*")
_AS_PYTHON = re.compile(r"\[([\w.-]++)\(.*\)\]", re.DOTALL)  # as Llama writes its calls
_CALL_OPENINGS = (*_CALL_MARKS, '{"name"', '[{"name"', '```json{"name"', '```{"name"')
_CALL_KEYS = {"name", "arguments", "parameters", "type", "id"}


@struct
class Fault:
    """Why a reply cannot stand."""

    problem: str  # for the error, after the agent's name
    correction: str | None  # for the model; None where asking again would not help


def unfinished(reply: ModelReply) -> Fault | None:
    """A call that was cut off may lack arguments that have defaults, so no call of such a reply runs."""
    if not reply.tool_calls or reply.finish_reason not in _UNFINISHED:
        return None
    advice = " Raise max_tokens." if reply.finish_reason == "length" else ""
    return Fault(
        f"was cut off in a tool call (finish_reason {reply.finish_reason!r}), so nothing was run.{advice}",
        "Your reply was cut off in a tool call, so nothing was run. Make the whole call again, and nothing else.",
    )


def empty(reply: ModelReply) -> Fault | None:
    if reply.tool_calls or reply.content.strip():
        return None
    if reply.finish_reason in ("content_filter", "refusal"):
        return Fault(f"gave no reply: the provider blocked it (finish_reason {reply.finish_reason!r}).", None)
    if reply.finish_reason == "length":
        return Fault("used up its tokens before it wrote any text. Raise max_tokens.", None)
    return Fault("gave an empty reply.", "Your reply was empty. Answer in words, or call a tool.")


def with_known_names(reply: ModelReply, offered: Collection[str]) -> ModelReply:
    """Models put a namespace in front of a tool's name."""
    if all(call.name in offered for call in reply.tool_calls):
        return reply
    calls = []
    for call in reply.tool_calls:
        bare = call.name.strip().removeprefix("functions.").removeprefix("default_api.")
        calls.append(replace(call, name=bare) if bare in offered else call)
    return replace(reply, tool_calls=calls)


def with_written_calls(reply: ModelReply, offered: Collection[str], wants_json: bool) -> ModelReply | Fault:
    """A reply that is nothing but calls of offered tools is those calls. One that quotes a call is text."""
    text = unfenced(reply.content)
    is_marked = text.startswith(_CALL_MARKS)
    if reply.tool_calls or not offered or not (is_marked or (text.startswith(("{", "[")) and not wants_json)):
        return reply
    calls = _written_calls(text)
    if calls and all(call.name in offered for call in calls):
        return replace(reply, content="", tool_calls=calls, provider_fields=None)
    if is_marked or _imitates_a_call(text, offered):
        correction = "That was not a call of one of your tools, and nothing was run. Call one, or answer in words."
        return Fault("wrote a tool call as text that cannot be read.", correction)
    return reply


def in_format(reply: ModelReply, wanted: object) -> ModelReply | Fault:
    """A reply as its `response_format` asks for it."""
    if reply.tool_calls or not wants_json(wanted):
        return reply
    text = unfenced(reply.content) if reply.content.lstrip().startswith("```") else reply.content
    if not (isinstance(wanted, type) and issubclass(wanted, BaseModel)):
        return replace(reply, content=text)
    try:
        value = wanted.model_validate_json(text)
    except ValidationError as error:
        faults = shortened("; ".join(f"{'.'.join(map(str, one['loc']))} {one['msg']}" for one in error.errors()), 1000)
        return Fault(
            f"gave no valid {wanted.__name__}: {faults}.",
            f"That is not valid: {faults}. Reply again, with the JSON alone.",
        )
    render = getattr(value, "format", None)  # AG2's way for a model to say how it reads
    return replace(reply, content=str(render()) if callable(render) else text)


def wants_json(response_format: object) -> bool:
    return response_format not in (None, "text", {"type": "text"})


def unfenced(text: str) -> str:
    text = text.strip()
    fenced = _FENCE.fullmatch(text)
    return fenced[1].strip() if fenced and "```" not in fenced[1] else text


class AsWritten:
    """Lets text through as it comes."""

    def feed(self, text: str) -> str:
        return text

    def finish(self) -> str:
        return ""


class UnlessACall:
    """Holds streamed text back for as long as it may turn out to be a call."""

    def __init__(self, offered: Collection[str]) -> None:
        self._offered = offered
        self._openings = [*_CALL_OPENINGS, *(f"[{name}(" for name in offered)]
        self._held: list[str] | None = []
        self._start = ""

    def feed(self, text: str) -> str:
        if self._held is None:
            return text
        self._held.append(text)
        self._start = (self._start + "".join(text.split()))[:20]
        if any(self._start.startswith(one) or one.startswith(self._start) for one in self._openings):
            return ""
        shown = "".join(self._held)
        self._held = None
        return shown

    def finish(self) -> str:
        reply = ModelReply("".join(self._held or ()))
        return reply.content if with_written_calls(reply, self._offered, wants_json=False) is reply else ""


def _imitates_a_call(text: str, offered: Collection[str]) -> bool:
    """A call in Python's notation, with no arguments, or with keys that no call has, such as a made-up result."""
    if as_python := _AS_PYTHON.fullmatch(text):
        return as_python[1] in offered
    try:
        value = json.loads(text)
    except (ValueError, RecursionError):
        return False
    match value:
        case {"name": str(name), **others} if not others or "arguments" in others:
            return name in offered
    return False


def _written_calls(text: str) -> list[ToolCall]:
    """The calls in a text that holds nothing else, or none."""
    calls: list[ToolCall] = []
    position = 0
    while position < len(text):
        if text[position].isspace():
            position += 1
        elif mark := _CALL_MARK.match(text, position):
            position = mark.end()
        else:
            tag = _NAME_IN_TAG.match(text, position)
            try:
                value, position = json.JSONDecoder().raw_decode(text, tag.end() if tag else position)
            except (ValueError, RecursionError):
                return []
            written = {"name": tag[1] or tag[2], "arguments": value} if tag else value
            for item in written if isinstance(written, list) else [written]:
                if (call := _as_call(item)) is None:
                    return []
                calls.append(call)
    return calls


def _as_call(value: Any) -> ToolCall | None:
    if isinstance(value, dict) and isinstance(value.get("function"), dict):
        value = value["function"]
    if not isinstance(value, dict) or not isinstance(value.get("name"), str) or value.keys() - _CALL_KEYS:
        return None
    arguments = value.get("arguments", value.get("parameters"))
    if not isinstance(arguments, dict | str):
        return None
    return ToolCall("", value["name"], arguments if isinstance(arguments, str) else json.dumps(arguments))
