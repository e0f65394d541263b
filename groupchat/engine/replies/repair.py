"""Checks a model's reply, repairs what has only one meaning, and says what is wrong with the rest."""

from __future__ import annotations

import json
import re
from collections.abc import Collection
from dataclasses import replace
from functools import lru_cache
from typing import Any

from pydantic import BaseModel, ValidationError

from groupchat._util.regexes import late_regex
from groupchat._util.structs import Struct
from groupchat._util.text import shortened
from groupchat.engine.replies.written_calls import OPENING, find_markup, read_calls
from groupchat.messages.message import ToolCall
from groupchat.models.calls import ModelReply
from groupchat.models.prompt import Prompt

_UNFINISHED = ("length", "content_filter", "refusal", "incomplete")
_FENCE = late_regex(r"```[\w-]*+\s*+(.*)```", re.DOTALL)
_AS_PYTHON = late_regex(r"\[([\w.-]++)\(.*\)\]", re.DOTALL)  # as Llama writes its calls
_JSON_CALL = r'(?:```(?:json)?\s{0,40})?(?:\[\s{0,40})?\{\s{0,40}"name"'
_JSON_CALL_ON_A_LINE = late_regex(rf"\n *+({_JSON_CALL})")
_TOKEN_AFTER_NAME = late_regex(r"<\|.*", re.DOTALL)
_NOT_A_CALL = "That was not a call of one of your tools, and nothing was run. Call one, or answer in words."
_CALL_ALONE = "Nothing was run. To call a tool, make the call with no other text. Otherwise answer in words alone."


class Fault(Struct):
    """Why a reply cannot stand."""

    problem: str  # for the error, after the agent's name
    correction: str | None  # for the model; None where asking again would not help


def unfinished(reply: ModelReply) -> Fault | None:
    """Return a fault if a reply with calls was cut off.

    A cut call may lack arguments that have defaults, so none runs.
    """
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


def repair_calls(reply: ModelReply, offered: Collection[str]) -> ModelReply:
    """Undo what models and servers add to real calls: a namespace, a stray token, or a second encoding."""
    start = find_markup(reply.content) if reply.content else None
    calls = [_repair_call(call, offered) for call in reply.tool_calls]
    if start is None and calls == reply.tool_calls:
        return reply
    return replace(reply, content=reply.content if start is None else reply.content[:start].rstrip(), tool_calls=calls)


def _repair_call(call: ToolCall, offered: Collection[str]) -> ToolCall:
    if call.name not in offered:
        bare = _TOKEN_AFTER_NAME.sub("", call.name).strip().removeprefix("functions.").removeprefix("default_api.")
        call = replace(call, name=bare) if bare in offered else call
    text = call.arguments
    if text == "{}" or (text.startswith('{"') and text.endswith("}") and "\n" not in text):
        return call
    return replace(call, arguments=_unwrap_arguments(text) or text)


def _unwrap_arguments(text: str) -> str | None:
    """Return the JSON object in arguments that are encoded twice, fenced, or joined to a token or an empty object."""
    text = re.sub(r"\A\{\}(?=\{)|<\|\w+\|>\Z", "", unfenced(text))
    try:
        value = json.loads(text, strict=False)
    except (ValueError, RecursionError):
        return None
    if isinstance(value, str):
        return _unwrap_arguments(value)
    if not isinstance(value, dict):
        return None
    return text if _is_json(text) else json.dumps(value)  # a line break in a string is escaped now


def with_written_calls(
    reply: ModelReply, offered: Collection[str], wants_json: bool, prompt: Prompt | None = None
) -> ModelReply | Fault:
    """Turn calls that a reply has written as text into real calls. A reply that only quotes a call stays text.

    Calls behind a sentence run only if `prompt` is given and nobody else in it has written such markup, since the
    model may be repeating a page or a message. Otherwise the model is asked to make the call alone.
    """
    if reply.tool_calls:
        return reply
    text = unfenced(reply.content)
    schemas = {tool.name: tool.parameters for tool in prompt.tools} if prompt else {}
    start = find_markup(text)
    if start and wants_json and text.startswith(("{", "[")):
        return reply
    if start is None and not (offered and not wants_json):
        return reply
    if start is None and not text.startswith(("{", "[")):
        return Fault("wrote a tool call into its answer.", _CALL_ALONE) if _ends_in_a_call(text, offered) else reply
    calls = [_repair_call(call, offered) for call in read_calls(text[start:], schemas)]
    if not calls or not all(call.name in offered for call in calls):
        is_meant = start is not None or _imitates_a_call(text, offered)
        return Fault("wrote a tool call as text that cannot be read.", _NOT_A_CALL) if is_meant else reply
    if start and (prompt is None or _has_heard_markup(prompt)):
        return Fault("wrote a tool call into its answer.", _CALL_ALONE)
    return replace(reply, content=text[: start or 0].rstrip(), tool_calls=calls, provider_fields=None)


def _has_heard_markup(prompt: Prompt) -> bool:
    return any(OPENING.search(entry.text) for entry in prompt.entries if entry.role in ("user", "tool"))


def _ends_in_a_call(text: str, offered: Collection[str]) -> bool:
    """Return whether the last lines of a text are a call of an offered tool, in JSON with no markup."""
    found = _JSON_CALL_ON_A_LINE.search(text)
    calls = read_calls(unfenced(text[found.start(1) :]), {}) if found else []
    return bool(calls) and all(call.name in offered for call in calls)


def in_format(reply: ModelReply, wanted: object) -> ModelReply | Fault:
    """Check a reply against its `response_format`, and drop any fence around its JSON."""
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
    return fenced[1].strip() if fenced and ("```" not in fenced[1] or _is_json(fenced[1])) else text


def _is_json(text: str) -> bool:
    try:
        json.loads(text)
    except (ValueError, RecursionError):
        return False
    return True


class AsWritten:
    """Lets text through as it comes."""

    def feed(self, text: str) -> str:
        return text

    def finish(self) -> str:
        return ""


class UnlessACall:
    """Holds streamed text back from the place where a call may begin, until the end shows whether it was one."""

    def __init__(self, offered: Collection[str], wants_json: bool = False) -> None:
        self._offered = offered
        self._wants_json = wants_json
        self._beginning = _compile_beginning(() if wants_json else tuple(offered))
        self._shown: list[str] = []
        self._held: list[str] = []
        self._has_begun = False

    def feed(self, text: str) -> str:
        self._held.append(text)
        if self._has_begun:
            return ""
        lead = "." if self._shown else ""  # so that the pattern does not take this for the start of the reply
        held = "".join(self._held)
        found = self._beginning.search(lead + held, len(lead), partial=True)
        end = found.start() - len(lead) if found else len(held)
        self._has_begun = bool(found and not found.partial)
        self._held = [held[end:]]
        self._shown += filter(None, [held[:end]])
        return held[:end]

    def finish(self) -> str:
        held = "".join(self._held)
        reply = ModelReply("".join(self._shown) + held)
        return held if with_written_calls(reply, self._offered, self._wants_json) is reply else ""


@lru_cache(maxsize=256)
def _compile_beginning(offered: tuple[str, ...]) -> Any:
    """Compile a pattern for the start of a call. Unlike `re`, `regex` also finds one that a piece has cut off."""
    import regex

    forms = [rf"(?:\n\s{{0,40}})?(?:{OPENING.pattern})", rf"\A\s{{0,40}}```\w{{0,10}}\s{{0,40}}(?:{OPENING.pattern})"]
    if offered:
        names = "|".join(map(re.escape, offered))
        forms += [rf"(?:\A|\n)\s{{0,40}}{_JSON_CALL}", rf"\A\s{{0,40}}\[(?:{names})\("]
    return regex.compile("|".join(forms))


def _imitates_a_call(text: str, offered: Collection[str]) -> bool:
    """Return whether a text is meant as a call: in Python's notation, with no arguments, or with a made-up result."""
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
