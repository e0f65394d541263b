"""Changes to the history that an agent's model is shown. The chat's own log is never changed."""

from __future__ import annotations

import sys
from collections.abc import Callable, Collection, Mapping, Sequence
from copy import deepcopy
from typing import Any, Literal, Protocol, TypeAlias

from groupchat import ConversableAgent, DefinitionError
from groupchat._util.text import printable
from groupchat.messages.message import MessageDict, text_of

History: TypeAlias = list[MessageDict]


class MessageTransform(Protocol):
    """Anything with `apply_transform`. An optional `get_logs(before, after)` returns `(text, had_effect)`."""

    def apply_transform(self, messages: History) -> History: ...


class TransformMessages:
    """Applies transforms, in order, before each reply of the agents that it is added to."""

    def __init__(self, *, transforms: Sequence[MessageTransform] = (), verbose: bool = True) -> None:
        for transform in transforms:
            if not callable(getattr(transform, "apply_transform", None)):
                raise DefinitionError(f"{transform!r} is not a transform: it has no apply_transform(messages).")
        self._transforms = list(transforms)
        self._verbose = verbose

    def add_to_agent(self, agent: ConversableAgent) -> None:
        agent.register_hook("process_all_messages_before_reply", self._transform_messages)

    def _transform_messages(self, messages: History) -> History:
        system = messages[:1] if messages and messages[0].get("role") == "system" else []
        current = messages[len(system) :]
        for transform in self._transforms:
            before = current
            current = transform.apply_transform(deepcopy(current))
            if self._verbose and hasattr(transform, "get_logs"):
                text, had_effect = transform.get_logs(before, current)
                if had_effect:
                    print(printable(text))
        return system + current


class MessageHistoryLimiter:
    """Keeps the latest `max_messages`. If only a tool's result would be left, its call is kept too."""

    def __init__(
        self,
        max_messages: int | None = None,
        keep_first_message: bool = False,
        exclude_names: Collection[str] | None = None,
    ) -> None:
        _check_at_least(1, max_messages=max_messages)
        self._max_messages = max_messages or sys.maxsize
        self._keep_first_message = keep_first_message
        self._exclude_names = exclude_names or ()

    def apply_transform(self, messages: History) -> History:
        shown = [message for message in messages if message.get("name") not in self._exclude_names]
        if len(shown) <= self._max_messages:
            return shown
        first = shown[: int(self._keep_first_message)]
        return first + shown[max(len(first), _clean_cut(shown, len(shown) - self._max_messages + len(first))) :]

    def get_logs(self, before: History, after: History) -> tuple[str, bool]:
        return f"The model is shown {len(after)} of {len(before)} messages.", len(after) < len(before)


class MessageTokenLimiter:
    """Cuts each message to `max_tokens_per_message`, and drops the oldest text past `max_tokens` in all."""

    def __init__(
        self,
        max_tokens_per_message: int | None = None,
        max_tokens: int | None = None,
        min_tokens: int | None = None,
        model: str = "gpt-3.5-turbo-0613",
        filter_dict: Mapping[str, Any] | None = None,
        exclude_filter: bool = True,
    ) -> None:
        _check_at_least(0, max_tokens_per_message=max_tokens_per_message, max_tokens=max_tokens, min_tokens=min_tokens)
        self._per_message = sys.maxsize if max_tokens_per_message is None else max_tokens_per_message
        self._in_all = sys.maxsize if max_tokens is None else max_tokens
        self._min_tokens = min_tokens or 0
        if self._min_tokens > self._in_all:
            raise DefinitionError(f"min_tokens ({min_tokens}) must not be more than max_tokens ({max_tokens}).")
        self._model = model
        self._applies_to = _chooser(filter_dict, exclude_filter)

    def apply_transform(self, messages: History) -> History:
        if self._min_tokens and self._count(messages) < self._min_tokens:
            return messages
        cut = deepcopy(messages)
        start = len(messages)
        room = self._in_all
        while start > 0 and room > 0:
            start -= 1
            if self._applies_to(cut[start]):
                self._shorten(cut[start], min(room, self._per_message))
            room -= self._count([cut[start]])
        return cut[_clean_cut(cut, start) :]

    def get_logs(self, before: History, after: History) -> tuple[str, bool]:
        had = self._count(before)
        has = self._count(after)
        return f"The model is shown {has} of {had} tokens.", has < had

    def _shorten(self, message: MessageDict, room: int) -> None:
        content = message.get("content")
        results = message.get("tool_responses")
        if results:
            places = [(result, "content") for result in results]
        elif isinstance(content, list):
            places = [(part, "text") for part in content if "text" in part]
        else:
            places = [(message, "content")] if content else []
        for holder, key in places:
            tokens = self._encode(holder[key])
            if len(tokens) > room:
                holder[key] = _litellm().decode(model=self._model, tokens=tokens[:room])
            room = max(0, room - len(tokens))
        if results:
            message["content"] = "\n".join(result["content"] for result in results)

    def _count(self, messages: History) -> int:
        return sum(len(self._encode(text_of(message.get("content") or ""))) for message in messages)

    def _encode(self, text: str) -> list[int]:
        return list(_litellm().encode(model=self._model, text=text))


class TextMessageContentName:
    """Writes each speaker's name into the text of their messages."""

    def __init__(
        self,
        position: Literal["start", "end"] = "start",
        format_string: str = "{name}:\n",
        deduplicate: bool = True,
        filter_dict: Mapping[str, Any] | None = None,
        exclude_filter: bool = True,
    ) -> None:
        if position not in ("start", "end") or "{name}" not in format_string:
            raise DefinitionError("position must be 'start' or 'end', and format_string must hold {name}.")
        self._at_start = position == "start"
        self._format_string = format_string
        self._deduplicate = deduplicate
        self._applies_to = _chooser(filter_dict, exclude_filter)

    def apply_transform(self, messages: History) -> History:
        return [self._named(message) if self._applies_to(message) else message for message in messages]

    def get_logs(self, before: History, after: History) -> tuple[str, bool]:
        changed = sum(old != new for old, new in zip(before, after, strict=True))
        return f"The speaker's name was added to {changed} messages.", changed > 0

    def _named(self, message: MessageDict) -> MessageDict:
        text = message.get("content")
        if not (text and isinstance(text, str) and message.get("name")) or message.get("role") == "tool":
            return message
        label = self._format_string.replace("{name}", message["name"])
        if self._deduplicate and (text.startswith(label) if self._at_start else text.endswith(label)):
            return message
        return {**message, "content": label + text if self._at_start else text + label}


def _clean_cut(messages: History, start: int) -> int:
    """Return the index nearest `start` at which a history can begin without parting a result from its call."""
    later = next((n for n in range(start, len(messages)) if messages[n].get("role") != "tool"), None)
    if later is not None or start >= len(messages):
        return start if later is None else later
    return next((n for n in range(start, -1, -1) if messages[n].get("role") != "tool"), 0)


def _chooser(wanted: Mapping[str, Any] | None, exclude: bool) -> Callable[[MessageDict], bool]:
    """Return a test of whether a transform applies to a message. `wanted` maps a field to its value or values."""
    if not wanted:
        return lambda message: True
    allowed = {key: [values] if isinstance(values, str) else values for key, values in wanted.items()}
    return lambda message: all(message.get(key) in values for key, values in allowed.items()) != exclude


def _check_at_least(least: int, **values: int | None) -> None:
    for name, value in values.items():
        if value is not None and (not isinstance(value, int) or value < least):
            raise DefinitionError(f"{name} must be None or a whole number from {least} up, not {value!r}.")


def _litellm() -> Any:
    from groupchat.providers.clients.via_litellm import import_litellm

    return import_litellm()
