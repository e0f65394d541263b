"""Adapts an entry to the model that receives it: its own reasoning, ids that it takes, and files that it can read."""

from __future__ import annotations

import re
from collections.abc import Callable, Iterable, Mapping
from functools import lru_cache, partial
from hashlib import sha256
from typing import Any, TypeVar

from groupchat._util.structs import FrozenStruct
from groupchat.messages.attachments import media_type, text_in
from groupchat.models.catalog import facts_about
from groupchat.models.prompt import MADE_BY, ContentPart, Entry, File, Foreign, Image, Reasoning, Text
from groupchat.providers.dialects.base import Endpoint, Quirk

_T = TypeVar("_T")


class Audience(FrozenStruct, frozen=True):
    """All that the encoding of an entry depends on. Agents on one model have equal ones, and share their memos."""

    maker: str
    label: str
    quirks: frozenset[Quirk]
    call_ids: re.Pattern[str]
    wants_reasoning: bool
    through_litellm: bool

    @classmethod
    def at(cls, endpoint: Endpoint, quirks: frozenset[Quirk]) -> Audience:
        provider = endpoint.provider
        through_litellm = endpoint.dialect is None
        call_ids = re.compile(provider.call_ids)
        return cls(endpoint.maker, endpoint.label, quirks, call_ids, provider.wants_reasoning, through_litellm)

    def reasoning_in(self, entry: Entry) -> Mapping[str, Any] | None:
        """Return an entry's provider fields, or None if neither they nor those of its calls may go to this model."""
        if "no_reasoning" in self.quirks:
            return None
        for part in entry.parts:
            if isinstance(part, Reasoning):
                return part.provider_fields if part.made_by in (None, self.maker) else None
        return {}

    def call_id(self, given: str) -> str:
        """Return a call's id if the provider takes it, or else a hash of nine characters, which all take."""
        return given if self.call_ids.fullmatch(given) else sha256(given.encode()).hexdigest()[:9]

    def readable(self, parts: Iterable[object]) -> list[ContentPart]:
        """Return the content among `parts`, with text files as text and a note for what the model cannot read."""
        return [self._readable(part) for part in parts if isinstance(part, ContentPart)]

    def _readable(self, part: ContentPart) -> ContentPart:
        plain = plain_part(part)
        if isinstance(plain, File) and media_type(plain.url).startswith("image/"):
            part = plain = Image(plain.url)
        if isinstance(plain, Image) and not self._sees_images():
            return Text("[An image is attached here, but you cannot see images.]")
        if not isinstance(plain, File):
            return part
        if (text := text_in(plain.url)) is not None:
            return Text(f"The file {plain.name}:\n{text}")
        return unreadable(plain) if "no_files" in self.quirks or self._is_blind() else part

    def _sees_images(self) -> bool:
        return "no_images" not in self.quirks and not self._is_blind()

    def _is_blind(self) -> bool:
        return facts_about(self.label).get("supports_vision") is False


@lru_cache(maxsize=256)
def encoder_for(encode: Callable[[Audience, Entry], _T], audience: Audience) -> Callable[[Entry], _T]:
    """Bind `encode` to an audience. Equal audiences get the same function, and so share each entry's memo."""
    return partial(encode, audience)


def unreadable(file: File) -> Text:
    where = "" if file.url.startswith("data:") else f" ({file.url})"
    return Text(f"[The file {file.name}{where} is attached here, but you cannot read it.]")


def plain_part(part: ContentPart) -> ContentPart:
    """Convert a part in OpenAI's chat shape to a typed part, dropping extra keys such as a cache marker."""
    match part:
        case Foreign({"type": "text", "text": str(text)}):
            return Text(text)
        case Foreign({"type": "image_url", "image_url": str(url) | {"url": str(url)}}):
            return Image(url)
        case Foreign({"type": "file", "file": {"file_data": str(url)} as file}):
            return File(url, str(file.get("filename") or "attachment"))
    return part


def is_anonymous(fields: Mapping[str, Any]) -> bool:
    """Return whether reasoning names no maker, as in chats of format 1 and replies of a program's own `Model`."""
    return MADE_BY not in fields


def base64_in(url: str) -> str:
    return url.partition(",")[2]
