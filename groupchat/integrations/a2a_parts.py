"""A message's text and files as A2A's parts, and back."""

from __future__ import annotations

import json
from collections.abc import Iterable, Sequence
from typing import Any

from a2a.helpers import get_data_parts
from a2a.types import Message, Part
from google.protobuf.json_format import MessageToDict

from groupchat.messages.attachments import Attachment, bytes_in, media_type
from groupchat.models.prompt import File, Image, content_parts
from groupchat.providers.dialects.audience import plain_part

EXTENSION = "groupchat"  # the key in a message's metadata under which two of our programs exchange approvals


def extension_in(message: Message) -> dict[str, Any]:
    found = MessageToDict(message.metadata).get(EXTENSION)
    return found if isinstance(found, dict) else {}


def parts_of(text: str, attachments: Sequence[dict[str, Any]] = ()) -> list[Part]:
    parts = [Part(text=text)] if text or not attachments else []
    for file in map(plain_part, content_parts(list(attachments))):
        if isinstance(file, Image | File):
            name = file.name if isinstance(file, File) else ""
            if file.url.startswith("data:"):
                parts.append(Part(raw=bytes_in(file.url), media_type=media_type(file.url), filename=name))
            else:
                parts.append(Part(url=file.url, filename=name))
    return parts


def text_in(parts: Iterable[Part], between: str = "\n") -> str:
    """Join a message's parts as text.

    Data becomes JSON, and a file's URL stays text, so that an untrusted URL is never fetched.
    """
    pieces = []
    for part in parts:
        if part.HasField("text"):
            pieces.append(part.text)
        elif part.HasField("data"):
            pieces.append(json.dumps(get_data_parts([part])[0], ensure_ascii=False))
        elif part.HasField("url"):
            pieces.append(f"[The file {part.filename or 'attachment'} is at {part.url}]")
    return between.join(pieces)


def file_in(part: Part) -> Attachment | None:
    """Return the file that a part holds, if any. Raise `DefinitionError` for a kind of file that models do not take."""
    return Attachment(part.raw, part.filename or None) if part.HasField("raw") else None
