"""A pattern's redaction guardrails at work. Text is redacted where it enters a chat, so all that follows is clean."""

from __future__ import annotations

import json
from collections.abc import Iterable, Mapping, Sequence
from copy import copy
from dataclasses import fields, is_dataclass
from typing import Any, TypeVar

from pydantic import BaseModel

from groupchat.agents.redaction import RedactionGuardrail
from groupchat.attachments import data_url, text_in
from groupchat.errors import DefinitionError
from groupchat.handoffs.part import Part
from groupchat.messages import ToolCall, Verbatim
from groupchat.models.prompt import Call, Entry, Prompt, Reasoning, memoized_each

T = TypeVar("T")
# These are random, and each must match its other half.
_IDS = frozenset({"call_id", "tool_call_id", "task_id", "context_id", "message_id"})
_SHORTEST_SECRET_NUMBER = 10**8


class Redactor:
    def __init__(self, guardrails: Sequence[RedactionGuardrail]) -> None:
        self._guardrails = guardrails
        self._finders = [finder for guardrail in guardrails for finder in guardrail._finders]
        self.patterns = [finder.pattern for finder in self._finders]
        self.names = [name for guardrail in guardrails for name in guardrail._names]

    def text(self, text: str, start: int = 0, stop: int | None = None) -> str:
        """`text[start:stop]`, redacted in the light of what stands around it."""
        stop = len(text) if stop is None else stop
        spans = sorted(span for guardrail in self._guardrails for span in guardrail._spans_in(text, start))
        pieces = []
        for first, last, replacement in spans:
            if start <= first < stop:
                pieces += [text[start:first], replacement]
            if first < stop:
                start = max(start, last)
        return "".join([*pieces, text[start:stop]]) if pieces else text[start:stop]

    def has_been_at(self, text: str) -> bool:
        return any(finder.replacement and finder.replacement in text for finder in self._finders)

    def value(self, value: T) -> T:
        """Any data, with all the text in it redacted. What has nothing to redact is given back, and not a copy."""
        try:
            redacted: T = self._value(value)
        except RecursionError:
            raise DefinitionError("A value that contains itself, or is nested so deeply, cannot be redacted.") from None
        return redacted

    def variables(self, context: Mapping[str, Any]) -> dict[str, Any]:
        """The new value of each variable that has something to redact."""
        kept = {name for guardrail in self._guardrails for name in guardrail._kept}
        pairs = ((key, value, self.value(value)) for key, value in list(context.items()) if key not in kept)
        return {key: after for key, before, after in pairs if after is not before}

    def prompt(self, prompt: Prompt) -> Prompt:
        """For what never entered the chat from outside: instructions, and a history from before the guardrail."""
        entries = memoized_each(self._entry, prompt.entries)
        return Prompt(self.text(prompt.instructions), entries, self.value(prompt.tools))

    def _entry(self, entry: Entry) -> Entry:
        parts = self._value(entry.parts)
        return entry if parts is entry.parts else Entry(entry.role, parts)

    def _value(self, value: Any) -> Any:
        if isinstance(value, str):
            return self._string(value)
        if type(value) is int and value >= _SHORTEST_SECRET_NUMBER and value.bit_length() < 128:
            return value if (text := self.text(str(value))) == str(value) else text
        if isinstance(value, dict):
            keys = [self._value(key) for key in value]
            items = [self._field(key, item) for key, item in value.items()]
            is_clean = _are_same(keys, value) and _are_same(items, value.values())
            return value if is_clean else _like(value, dict(zip(keys, items, strict=True)))
        if isinstance(value, list | tuple | set | frozenset):
            items = [self._value(item) for item in value]
            return value if _are_same(items, value) else _like(value, items)
        if isinstance(value, BaseModel) and not isinstance(value, Part):
            return self._record(value, type(value).model_fields)
        if is_dataclass(value) and not isinstance(value, type):
            return self._record(value, [field.name for field in fields(value) if field.name != "_memo"])
        return value

    def _string(self, text: str) -> str:
        if text.startswith("data:") and ";base64," in text[:100] and " " not in text:
            return self._file(text)
        redacted = self.text(text)
        if redacted == text:
            return text
        return Verbatim(redacted) if isinstance(text, Verbatim) else redacted

    def _file(self, url: str) -> str:
        text = text_in(url)
        if text is None:
            return url
        redacted = self.text(text)
        return url if redacted == text else data_url("text/plain", redacted.encode())

    def _record(self, record: Any, names: Iterable[str]) -> Any:
        changes = {}
        for name in names:
            before: Any = getattr(record, name, None)
            if isinstance(record, ToolCall | Call) and name in ("id", "arguments"):
                after = before if name == "id" else self._arguments(before)
            else:
                after = self._field(name, before)
            if after is not before:
                changes[name] = {} if after is None and isinstance(record, Reasoning) else after
        if not changes:
            return record
        twin = copy(record)
        for name, after in (changes | ({"_memo": {}} if hasattr(record, "_memo") else {})).items():
            object.__setattr__(twin, name, after)
        return twin

    def _field(self, name: object, value: Any) -> Any:
        if name in _IDS:
            return value
        after = self._value(value)
        # A provider would refuse reasoning that no longer fits its signature.
        return None if name == "provider_fields" and after is not value else after

    def _arguments(self, text: str) -> str:
        """They stay JSON, and an escape hides nothing."""
        try:
            before = json.loads(text)
        except ValueError:
            return self._string(text)
        after = self._value(before)
        return self._string(text) if after is before else json.dumps(after, ensure_ascii=False)


def redactor_of(guardrails: Sequence[RedactionGuardrail]) -> Redactor | None:
    return Redactor(guardrails) if guardrails else None


def _are_same(these: Iterable[object], those: Iterable[object]) -> bool:
    return all(one is other for one, other in zip(these, those, strict=True))


def _like(original: Any, content: Any) -> Any:
    """A collection of the original's class."""
    kind = type(original)
    if hasattr(kind, "_make"):
        return kind._make(content)
    if hasattr(original, "default_factory"):
        return kind(original.default_factory, content)
    return kind(content)
