"""Files over HTTP: reading them from a message's content parts, and sending them back so that none runs as a page."""

from __future__ import annotations

import unicodedata
from base64 import b64decode
from collections.abc import Iterable, Sequence
from hashlib import sha256
from pathlib import PureWindowsPath
from typing import Any
from urllib.parse import quote

from ag_ui import core as ui
from starlette.responses import Response

from groupchat.errors import DefinitionError, MissingExtraError
from groupchat.messages.attachments import IMAGE_TYPES, Attachment, ChatFile, bytes_in, files_in, with_files
from groupchat.messages.message import attachments_of
from groupchat.server.options import RefusedError, ServerLimits

_LONGEST_NAME = 200


def read_parts(parts: Sequence[Any], field: str, limits: ServerLimits) -> tuple[str, list[dict[str, Any]]]:
    """Turn AG-UI's content parts into a message's text and its files. This blocks while it decodes them.

    A web address stays text, so that neither we nor a provider fetch what a caller names.
    """
    texts = []
    files = []
    for at, part in enumerate(parts):
        if part.type == "text":
            texts.append(part.text)
        elif part.source.type == "url" and not part.source.value.startswith("data:"):
            texts.append(f"[The file {_name_of(part) or 'attachment'} is at {part.source.value}]")
        elif part.source.type == "file":
            raise RefusedError(422, f"{field}.{at}.source: send the file's data, and not a provider's id for it.")
        else:
            files.append((_name_of(part), _decode(part.source, f"{field}.{at}.source.value")))
    return "\n".join(texts), accept_files(files, limits)


def accept_files(files: Sequence[tuple[str | None, bytes]], limits: ServerLimits) -> list[dict[str, Any]]:
    """Check the files of one message, each a name and its data, and return them as attachments. This blocks."""
    if len(files) > limits.files or sum(len(data) for _, data in files) > limits.file_bytes:
        raise RefusedError(413, f"A message has at most {limits.files} files, of {limits.file_bytes} bytes in all.")
    try:
        message = with_files("", *(_attach(name, data) for name, data in files))
    except MissingExtraError:
        raise RefusedError(415, "Word and Excel files are not taken here. Save it as a PDF or as text.") from None
    except DefinitionError as error:
        raise RefusedError(415, str(error)) from None
    return attachments_of(message["content"])


def safe_name(given: str) -> str | None:
    """Return the name that a client gave a file, without its folders or anything that could disguise its ending."""
    name = "".join(sign for sign in given[-1000:] if not unicodedata.category(sign).startswith("C"))
    return PureWindowsPath(name).name[-_LONGEST_NAME:].strip() or None


def size_of_files(content: object) -> int:
    """Count the characters of a message's content that are the data of files."""
    parts = content if isinstance(content, list) else []
    return sum(len(part.source.value) for part in parts if part.type != "text")


def describe_files(parts: Iterable[dict[str, Any]]) -> list[dict[str, Any]]:
    """List files for a client. One that has an `id` is fetched from the thread, and any other is at its `url`."""
    return [
        {"name": file.name, "isImage": file.media_type in IMAGE_TYPES}
        | ({"id": id_of(file), "size": len(file.url) * 3 // 4} if file.is_stored else {"url": file.url})
        for file in files_in(parts)
    ]


def as_content_parts(parts: Iterable[dict[str, Any]]) -> list[Any]:
    """Turn a message's files back into AG-UI's content parts."""
    found: list[Any] = []
    for file in files_in(parts):
        source: Any = ui.UrlSource(value=file.url)
        if file.is_stored and ";base64," in file.url[:200]:
            source = ui.DataSource(value=file.url.partition(",")[2], mime_type=file.media_type)
        kind = ui.ImagePart if file.media_type.startswith("image/") else ui.DocumentPart
        found.append(kind(source=source, metadata={"filename": file.name}))
    return found


def id_of(file: ChatFile) -> str:
    return sha256(f"{file.name}\n{file.url}".encode(errors="replace")).hexdigest()[:32]


def download(file: ChatFile) -> Response:
    """Answer with a file. Only a picture keeps its type, and nothing may run or load, since anyone may have made it."""
    is_picture = file.media_type in IMAGE_TYPES
    name = quote(file.name, safe="", errors="replace")
    headers = {
        "Content-Disposition": f"{'inline' if is_picture else 'attachment'}; filename*=UTF-8''{name}",
        "Content-Security-Policy": "default-src 'none'; sandbox",
        "Cross-Origin-Resource-Policy": "same-site",
    }
    return Response(
        file.read(), headers=headers, media_type=file.media_type if is_picture else "application/octet-stream"
    )


def _attach(name: str | None, data: bytes) -> Attachment:
    label = f"The file {name!r}" if name else "A file"
    if not data:
        raise DefinitionError(f"{label} is empty.")
    attachment = Attachment(data, name)
    if attachment.media_type in IMAGE_TYPES:
        from groupchat.messages.photos import check_image

        try:
            check_image(bytes_in(attachment._url))
        except ValueError as error:
            raise DefinitionError(f"{label} {error}.") from None
    return attachment


def _decode(source: Any, field: str) -> bytes:
    try:
        if source.value.startswith("data:"):
            return bytes_in(source.value)
        return b64decode("".join(source.value.split()), validate=True)
    except ValueError:
        raise RefusedError(422, f"{field}: it must be base64.") from None


def _name_of(part: Any) -> str | None:
    metadata = part.metadata if isinstance(part.metadata, dict) else {}
    given = metadata.get("filename") or metadata.get("name")
    return safe_name(given) if isinstance(given, str) else None
