"""One entry, as one model may be sent it: its own reasoning, ids that it takes, and attachments that it can read."""

from __future__ import annotations

import re
from collections.abc import Callable, Iterable, Mapping
from functools import lru_cache, partial
from hashlib import sha256
from typing import Any, TypeVar

from groupchat._util.structs import frozen_struct
from groupchat.messages.attachments import media_type, text_in
from groupchat.models.catalog import facts_about
from groupchat.models.prompt import MADE_BY, ContentPart, Entry, File, Foreign, Image, Reasoning, Text
from groupchat.providers.dialects.base import Endpoint, Quirk

_T = TypeVar("_T")


@frozen_struct
class Audience:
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
        """The entry's provider fields, or None if they, and those of its calls, are not for this model."""
        if "no_reasoning" in self.quirks:
            return None
        for part in entry.parts:
            if isinstance(part, Reasoning):
                return part.provider_fields if part.made_by in (None, self.maker) else None
        return {}

    def call_id(self, given: str) -> str:
        """Nine letters and digits suit every provider."""
        return given if self.call_ids.fullmatch(given) else sha256(given.encode()).hexdigest()[:9]

    def readable(self, parts: Iterable[object]) -> list[ContentPart]:
        """The content among `parts`. A text file becomes text, and a note stands for what the model cannot read."""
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
    """One function for equal audiences, since an entry keeps a memo for each function."""
    return partial(encode, audience)


def unreadable(file: File) -> Text:
    where = "" if file.url.startswith("data:") else f" ({file.url})"
    return Text(f"[The file {file.name}{where} is attached here, but you cannot read it.]")


def plain_part(part: ContentPart) -> ContentPart:
    """A part in OpenAI's chat shape, without the extra keys that made it a foreign one."""
    match part:
        case Foreign({"type": "text", "text": str(text)}):
            return Text(text)
        case Foreign({"type": "image_url", "image_url": str(url) | {"url": str(url)}}):
            return Image(url)
        case Foreign({"type": "file", "file": {"file_data": str(url)} as file}):
            return File(url, str(file.get("filename") or "attachment"))
    return part


def is_anonymous(fields: Mapping[str, Any]) -> bool:
    """Chats of the first format, and a program's own models, do not say whose reasoning they hold."""
    return MADE_BY not in fields


def base64_in(url: str) -> str:
    return url.partition(",")[2]
