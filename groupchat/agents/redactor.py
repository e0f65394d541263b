"""Applies a pattern's redaction guardrails. Text is redacted where it enters a chat, so all that follows is clean."""

from __future__ import annotations

import json
import re
from collections import ChainMap, UserList, deque
from collections.abc import Iterable, Mapping, Sequence, Set
from copy import copy
from dataclasses import fields, is_dataclass
from decimal import Decimal
from pathlib import PurePath
from types import SimpleNamespace
from typing import Any, TypeVar

from msgspec.structs import replace
from pydantic import AnyUrl, BaseModel

from groupchat._util.structs import set_field
from groupchat._util.text import encodable
from groupchat.agents.redaction import RedactionGuardrail
from groupchat.context.variables import ContextVariables
from groupchat.errors import DefinitionError
from groupchat.handoffs.part import Part
from groupchat.messages.attachments import data_url, text_in
from groupchat.messages.message import ToolCall, Verbatim
from groupchat.models.config import LLMConfig
from groupchat.models.prompt import Call, Entry, File, Image, Memoized, Prompt, Reasoning

T = TypeVar("T")
# These ids are random, and a call's id must go on matching its result's.
_IDS = frozenset({"call_id", "tool_call_id", "task_id", "context_id", "message_id"})
_SHORTEST_SECRET_NUMBER = 10**8
_LONGEST_SECRET_NUMBER = 2**128
_JSON_START = re.compile(r'\s*[\[{"]')
_JSON_VALUE = re.compile(r'"(?:[^"\\]++|\\.)*+"|-?\d[\d.eE+-]*')  # a text or a number
_ADDRESS = re.compile(r"https?://\S+\Z", re.IGNORECASE)


class _ValueRedactor:
    """Redacts a program's own data, in any container. A value with nothing to redact is returned itself, not copied."""

    def __init__(self, guardrails: Sequence[RedactionGuardrail]) -> None:
        self._guardrails = guardrails
        self.names = [name for guardrail in guardrails for name in guardrail._names]

    def text(self, text: str, start: int = 0, stop: int | None = None) -> str:
        """Return `text[start:stop]`, redacted in the light of what stands around it."""
        stop = len(text) if stop is None else stop
        spans = sorted(span for guardrail in self._guardrails for span in guardrail._spans_in(text, start))
        pieces = []
        for first, last, replacement in spans:
            if start <= first < stop:
                pieces += [text[start:first], replacement]
            if first < stop:
                start = max(start, last)
        return "".join([*pieces, text[start:stop]]) if pieces else text[start:stop]

    def value(self, value: T) -> T:
        """Return any data with all the text in it redacted."""
        try:
            redacted: T = self._value(value)
        except RecursionError:
            raise DefinitionError("A value that contains itself, or is nested so deeply, cannot be redacted.") from None
        return redacted

    def _value(self, value: Any) -> Any:
        if isinstance(value, str):
            return self._string(value)
        if value is None or isinstance(value, int | float | Decimal):
            return self._number(value)
        if isinstance(value, Mapping):
            return self._mapping(value)
        if isinstance(value, list | tuple | Set | deque | UserList):
            items = [self._value(item) for item in value]
            return value if _are_same(items, value) else _rebuild(value, items)
        if isinstance(value, bytes | bytearray):
            return self._bytes(value)
        if isinstance(value, PurePath | AnyUrl) and (text := self.text(str(value))) != str(value):
            return type(value)(text) if isinstance(value, PurePath) else text
        return self._record(value, _attributes_of(value))

    def _number(self, number: Any) -> Any:
        """Redact a number. A card number may have become a float when a table was read."""
        is_finite = type(number) in (int, float) or (type(number) is Decimal and number.is_finite())
        if not (is_finite and _SHORTEST_SECRET_NUMBER <= number < _LONGEST_SECRET_NUMBER and number == int(number)):
            return number
        digits = str(int(number))
        return number if (text := self.text(digits)) == digits else text

    def _string(self, text: str) -> str:
        if text.startswith("data:") and ";base64," in text[:100] and " " not in text:
            return self._file(text)
        redacted = self._document(text)
        if redacted == text:
            return text
        return Verbatim(redacted) if isinstance(text, Verbatim) else redacted

    def _document(self, text: str) -> str:
        """Redact text. In JSON, redact each value, so that an escape hides nothing and the JSON stays valid."""
        if not (_JSON_START.match(text) and _is_json(text)):
            return self.text(text)
        text = _JSON_VALUE.sub(self._json_value, text)
        # A program's own expression may know a value only by the key before it.
        return self.text(text) if "pattern" in self.names else text

    def _json_value(self, found: re.Match[str]) -> str:
        before = json.loads(found[0]) if found[0].startswith('"') else found[0]
        after = self._string(before)
        return found[0] if after == before else encodable(json.dumps(after, ensure_ascii=False))

    def _bytes(self, data: bytes | bytearray) -> bytes | bytearray:
        try:
            text = data.decode()
        except UnicodeDecodeError:
            return data
        redacted = self._document(text)
        return data if redacted == text else type(data)(redacted.encode())

    def _file(self, url: str) -> str:
        text = text_in(url)
        if text is None:
            return url
        redacted = self._document(text)
        return url if redacted == text else data_url("text/plain", redacted.encode())

    def _mapping(self, mapping: Mapping[Any, Any]) -> Any:
        if isinstance(mapping, ChainMap):  # whose later maps may hold values that the first hides
            return self._record(mapping, ["maps"])
        keys = [self._value(key) for key in mapping]
        values = list(mapping.values())
        items = [self._field(mapping, key, item) for key, item in zip(mapping, values, strict=True)]
        if _are_same(items, values) and keys == list(mapping):
            return mapping
        return _rebuild(mapping, dict(zip(_number_repeats(keys), items, strict=True)))

    def _record(self, record: Any, names: Iterable[str]) -> Any:
        changes = {}
        for name in names:
            before = getattr(record, name, None)
            if (after := self._field(record, name, before)) is not before:
                changes[name] = after
        if not changes:
            return record
        if isinstance(record, Memoized):
            return replace(record, **changes)  # a copy would have no memo
        twin = copy(record)
        for name, after in changes.items():
            set_field(twin, name, after)
        return twin

    def _field(self, holder: object, name: object, value: Any) -> Any:
        return self._value(value)


class Redactor(_ValueRedactor):
    """Redacts what enters a chat. It leaves ids and the URLs of files alone, since they would stop working."""

    def __init__(self, guardrails: Sequence[RedactionGuardrail]) -> None:
        super().__init__(guardrails)
        self.data = _ValueRedactor(guardrails)  # for the context, where no name is exempt
        self._finders = [finder for guardrail in guardrails for finder in guardrail._finders]
        self.patterns = [finder.pattern for finder in self._finders]

    def has_been_at(self, text: str) -> bool:
        return any(finder.replacement and finder.replacement in text for finder in self._finders)

    def variables(self, context: Mapping[str, Any]) -> dict[str, Any]:
        """Return the new value of each variable that has something to redact."""
        kept = {name for guardrail in self._guardrails for name in guardrail._kept}
        pairs = ((key, value, self.data.value(value)) for key, value in list(context.items()) if key not in kept)
        return {key: after for key, before, after in pairs if after is not before}

    def prompt(self, prompt: Prompt) -> Prompt:
        """Redact what never entered the chat from outside: instructions, and a history from before the guardrail."""
        # Fillers are constants, whose memos would keep every run's redactor alive.
        entries = [one if one.origin == "filler" else one.memoized(self._entry) for one in prompt.entries]
        return Prompt(self.text(prompt.instructions), entries, self.value(prompt.tools))

    def _entry(self, entry: Entry) -> Entry:
        parts = self._value(entry.parts)
        return entry if parts is entry.parts else Entry(entry.role, parts)

    def _mapping(self, mapping: Mapping[Any, Any]) -> Any:
        # A context that a function hands back is redacted when it is saved, where `keep=` is honoured.
        return mapping if isinstance(mapping, ContextVariables | LLMConfig) else super()._mapping(mapping)

    def _field(self, holder: object, name: object, value: Any) -> Any:
        if isinstance(holder, ToolCall | Call) and name in ("id", "arguments"):
            return value if name == "id" else self._arguments(value)
        if name == "original" and isinstance(holder, dict) and holder.get("type") == "file":
            return None  # a Word or Excel file cannot be redacted, so only its text is kept
        if name in _IDS or _is_address_of_file(holder, name, value):
            return value
        after = self._value(value)
        if name == "provider_fields" and after is not value:  # a provider refuses reasoning that has been edited
            return {} if isinstance(holder, Reasoning) else None
        return after

    def _arguments(self, text: str) -> str:
        """Redact a call's arguments as data, so that two keys which become alike stay two."""
        try:
            before = json.loads(text)
        except ValueError:
            return self._string(text)
        after = self.data._value(before)
        return self._string(text if after is before else json.dumps(after, ensure_ascii=False))


def _are_same(these: Iterable[object], those: Iterable[object]) -> bool:
    return all(one is other for one, other in zip(these, those, strict=True))


def _is_json(text: str) -> bool:
    try:
        json.loads(text)
    except (ValueError, RecursionError):
        return False
    return True


def _is_address_of_file(holder: object, name: object, value: Any) -> bool:
    """Say whether this is where a provider is to fetch an attached image or file."""
    if isinstance(holder, Image | File):
        url = value if name == "url" else None
    elif not isinstance(holder, dict) or not isinstance(holder.get("type"), str):
        return False
    elif isinstance(value, dict):  # OpenAI's chat format
        url = value.get("url") or value.get("file_data") if name == holder["type"] in ("image_url", "file") else None
    else:  # the Responses API's, and Anthropic's
        url = value if name in ("image_url", "file_url") or name == holder["type"] == "url" else None
    return isinstance(url, str) and bool(_ADDRESS.match(url))


def _attributes_of(value: Any) -> Iterable[str]:
    """Return the names under which a record holds data. A live object, such as a connection, has none."""
    if isinstance(value, BaseModel) and not isinstance(value, Part):
        return [*type(value).model_fields, "__pydantic_extra__", "__pydantic_private__"]
    if is_dataclass(value) and not isinstance(value, type):
        others = () if isinstance(value, Memoized) else getattr(value, "__dict__", ())
        return dict.fromkeys([*(field.name for field in fields(value)), *others])
    return list(vars(value)) if isinstance(value, SimpleNamespace) else ()


def _number_repeats(keys: list[Any]) -> list[Any]:
    """Tell apart the keys that redaction has made alike, so that no value is lost."""
    taken = set(keys)
    counts: dict[Any, int] = {}
    distinct = []
    for key in keys:
        counts[key] = counts.get(key, 0) + 1
        while counts[key] > 1 and f"{key} {counts[key]}" in taken:
            counts[key] += 1
        distinct.append(key if counts[key] == 1 else f"{key} {counts[key]}")
    return distinct


def _rebuild(original: Any, content: Any) -> Any:
    """Make a collection of the original's class, or a plain one if that class takes other arguments."""
    kind = type(original)
    try:
        if hasattr(kind, "_make"):
            return kind._make(content)
        if isinstance(original, deque):
            return kind(content, original.maxlen)
        if hasattr(original, "default_factory"):
            return kind(original.default_factory, content)
        return kind(content)
    except TypeError:
        return content
