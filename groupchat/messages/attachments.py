"""Images, PDFs, and Word, Excel and text files in a message."""

from __future__ import annotations

import mimetypes
import os
import re
from base64 import b64decode, b64encode
from collections.abc import Iterable, Iterator
from pathlib import Path, PurePosixPath
from typing import Any, TypeAlias
from urllib.parse import unquote, unquote_to_bytes, urlsplit

from groupchat._util.regexes import late_regex
from groupchat._util.structs import FrozenStruct
from groupchat._util.text import encoding_of
from groupchat.errors import DefinitionError
from groupchat.messages.message import MessageDict, with_attachments

Source: TypeAlias = str | bytes | os.PathLike[str]
"""A file: its path, its bytes or a URL."""
Image: TypeAlias = Source
"""An image: its path, its bytes or a URL."""
MAX_FILE_BYTES = 20 * 2**20
MAX_MESSAGE_BYTES = 40 * 2**20  # a step with a larger message could not be stored
PDF = "application/pdf"
_SIGNATURE = late_regex(
    rb"(?P<png>\x89PNG)|(?P<jpeg>\xff\xd8\xff)|(?P<gif>GIF8[79])|(?P<webp>RIFF....WEBP)|(?P<pdf>%PDF-)", re.DOTALL
)
_TEXT_TYPE = late_regex(r"text/.*|application/(.*\+)?(json|xml|x-ndjson|jsonl|(x-)?yaml|toml|sql|javascript|x-sh)")
IMAGE_TYPES = ("image/png", "image/jpeg", "image/gif", "image/webp")


class RefusedFileError(DefinitionError):
    """A file cannot be attached. In a tool that is a failure of the one call, since the model may have picked it."""


class MessageWithFiles(dict[str, Any]):
    """A message dict that holds files. Its class distinguishes it from a dict that a tool returns as data."""


class Attachment:
    """One file for `with_files`, where it needs a name or a type of its own. A tool may also return one alone.

    A photo is turned upright, shrunk to 2,048 pixels and stripped of its metadata. A model reads a Word or Excel file
    as text, which needs the `office` extra.

    Args:
        source: A path, the file's bytes, a data: URL, or an http(s) URL, which is passed on and never fetched.
        name: What the model is told that the file is called.
        media_type: Such as "application/pdf", for a URL whose ending does not say. Other files show their own type.

    Raises:
        DefinitionError: The file cannot be read, is over 20 MB, or is no image, PDF, .docx, .xlsx or text.
    """

    def __init__(self, source: Source, name: str | None = None, media_type: str | None = None) -> None:
        self._text_url: str | None = None  # what a model reads in place of a Word or Excel file
        self._is_named = False
        if _is_address(source):
            self._url = str(source)
            self.name = name or _name_in(self._url)
            self.media_type = media_type or _type_of_address(self._url, self.name)
            return
        is_path = isinstance(source, str | os.PathLike) and not _is_data_url(source)
        name = name or (Path(str(source)).name if is_path else None)
        label = f"The file {name[:200]!r}" if name else "A file"
        self.media_type, data, text = _identify(_bytes_of(source, label), label)
        self._is_named = bool(name)
        if text is not None:
            self._text_url = data_url("text/plain", text.encode(errors="replace"))
        self.name = name or f"attachment{mimetypes.guess_extension(self.media_type) or ''}"
        self._url = data_url(self.media_type, data)

    def __repr__(self) -> str:
        return f"Attachment(name={self.name!r}, media_type={self.media_type!r})"

    @property
    def _part(self) -> dict[str, Any]:
        if self.media_type.startswith("image/"):
            return _image_part(self._url) | ({"filename": self.name} if self._is_named else {})
        part = {"type": "file", "file": {"file_data": self._text_url or self._url, "filename": self.name}}
        return part | ({"original": self._url} if self._text_url else {})


class ChatFile(FrozenStruct, frozen=True):
    """A file that a chat holds. `RunContext.files` lists them.

    Attributes:
        name: What its sender called it, which is not safe to use as a path.
        media_type: Such as "image/jpeg". It is empty for a file that is only a web address.
        url: That address, or the file itself as a data: URL.
        tool: The tool that returned it, or None if it came with a message.
    """

    name: str
    media_type: str
    url: str
    tool: str | None = None

    def __repr__(self) -> str:
        return f"ChatFile(name={self.name!r}, media_type={self.media_type!r}, tool={self.tool!r})"

    @property
    def is_stored(self) -> bool:
        """Return whether the chat has the file itself, and not only its address."""
        return _is_data_url(self.url)

    def read(self) -> bytes:
        """Return the file's bytes. A text file is in UTF-8.

        Raises:
            DefinitionError: The chat has only its address.
        """
        if not self.is_stored:
            raise RefusedFileError(f"The chat has only the address of {self.name!r}. Check is_stored first.")
        return bytes_in(self.url)


def files_in(parts: Iterable[dict[str, Any]], tool: str | None = None) -> Iterator[ChatFile]:
    for part in parts:
        match part:
            case {"type": "image_url", "image_url": str(url) | {"url": str(url)}}:
                name = part.get("filename") or f"image{mimetypes.guess_extension(media_type(url)) or ''}"
            case {"type": "file", "file": {"file_data": str(url)} as file}:
                name = file.get("filename") or "attachment"
                if part.get("original"):
                    url = part["original"]
                elif "original" in part:  # redaction has left only its text
                    name = f"{name}.txt"
            case _:
                continue
        yield ChatFile(str(name), media_type(url), url, tool)


def with_files(text: str, *files: Source | Attachment) -> MessageDict:
    """Make a message with files in it, for a chat's opening, a `reply=` or a tool's result.

    Args:
        text: What the message says. It may be empty.
        files: Images, PDFs, and Word, Excel and text files, each as a path, bytes, a URL or an `Attachment`.

    Raises:
        DefinitionError: A file is refused, as by `Attachment`, or together they are over 40 MB.
    """
    if not isinstance(text, str):
        raise DefinitionError(f"with_files takes the message's text first, not {type(text).__name__}. It may be ''.")
    attachments = [one if isinstance(one, Attachment) else Attachment(one) for one in files]
    if sum(len(one._url) + len(one._text_url or "") for one in attachments) * 3 // 4 > MAX_MESSAGE_BYTES + 2**10:
        raise RefusedFileError(f"A message's files are over {MAX_MESSAGE_BYTES >> 20} MB together. Send fewer at once.")
    return MessageWithFiles(role="user", content=with_attachments(text, [one._part for one in attachments]))


def with_images(text: str, *images: Image) -> MessageDict:
    """Make a message with images in it. Unlike `with_files`, this takes any URL for an image.

    Args:
        text: What the message says.
        images: Each as a path, bytes or a URL.

    Raises:
        DefinitionError: An image cannot be read, is over 20 MB, or is no PNG, JPEG, GIF or WebP.
    """
    parts = [_image_part(_image_url(image)) for image in images]
    return MessageWithFiles(role="user", content=[{"type": "text", "text": text}, *parts] if parts else text)


def data_url(media_type: str, data: bytes) -> str:
    return f"data:{media_type};base64,{b64encode(data).decode()}"


def bytes_in(url: str) -> bytes:
    """Decode the content of a data: URL. Raise `ValueError` if it is damaged."""
    head, _, payload = url.partition(",")
    return b64decode(payload) if head.lower().endswith(";base64") else unquote_to_bytes(payload)


def media_type(url: str) -> str:
    """Return the media type of a data: URL, or an empty string for any other URL."""
    found = re.match(r"data:([^;,]*)", url[:200])
    return (found[1].lower() or "text/plain") if found else ""


def text_in(url: str) -> str | None:
    """Return the text of a data: URL that holds a text file, or None for any other URL."""
    if not _TEXT_TYPE.fullmatch(media_type(url)):
        return None
    try:
        data = bytes_in(url)
    except ValueError:
        return None
    return data.decode(encoding_of(data), errors="replace")


def _image_part(url: str) -> dict[str, Any]:
    return {"type": "image_url", "image_url": {"url": url}}


def _image_url(image: Source) -> str:
    if isinstance(image, str) and (_is_address(image) or image[:11].lower() == "data:image/"):
        _check_size(len(image) * 3 // 4, "An image")
        return image
    label = f"The image {os.fspath(image)[:200]!r}" if isinstance(image, str | os.PathLike) else "An image"
    data = _bytes_of(image, label)
    kind = _SIGNATURE.match(data)
    if not kind or kind["pdf"]:
        raise RefusedFileError(f"{label} is not PNG, JPEG, GIF or WebP. Convert it to one of those.")
    return data_url(*_identify(data, label)[:2])


def _is_address(source: object) -> bool:
    return isinstance(source, str) and source[:8].lower().startswith(("http://", "https://"))


def _is_data_url(source: object) -> bool:
    return isinstance(source, str) and source[:5].lower() == "data:"


def _name_in(url: str) -> str:
    try:
        return PurePosixPath(unquote(urlsplit(url).path)).name or "attachment"
    except ValueError as error:
        raise RefusedFileError(f"A file's URL is malformed: {error}.") from None


def _type_of_address(url: str, name: str) -> str:
    for one in (name.lower(), _name_in(url).lower()):
        found = "image/webp" if one.endswith(".webp") else mimetypes.guess_type(one)[0] or ""
        if found in (*IMAGE_TYPES, PDF, "application/json") or found.startswith("text/"):
            return found
    raise RefusedFileError(
        f"The URL of {name[:200]!r} does not end like an image, a PDF or a text file. "
        "Say which it is, as in Attachment(url, media_type='application/pdf')."
    )


def _bytes_of(source: object, label: str) -> bytes:
    if not isinstance(source, str | bytes | bytearray | os.PathLike):
        raise DefinitionError(f"{label} is a path, a URL or bytes, not {type(source).__name__}.")
    try:
        if isinstance(source, bytes | bytearray):
            data = bytes(source)
        elif _is_data_url(source):
            data = bytes_in(str(source))
        else:
            with Path(source).expanduser().open("rb") as file:
                data = file.read(MAX_FILE_BYTES + 1)
    except (OSError, ValueError) as error:
        cause = getattr(error, "strerror", error)
        raise RefusedFileError(f"{label} cannot be read: {cause}. Give a path, a URL or bytes.") from None
    _check_size(len(data), label)
    return data


def _identify(data: bytes, label: str) -> tuple[str, bytes, str | None]:
    """Return a file's media type, judged by its content, its bytes, and the text that stands for it if it needs one.

    A text file is converted to UTF-8 with LF line ends.
    """
    kind = _SIGNATURE.match(data)
    if kind and kind["pdf"]:
        return PDF, data, None
    try:
        if kind:
            from groupchat.messages.photos import prepare_photo

            return f"image/{kind.lastgroup}", prepare_photo(data), None
        if data.startswith(b"PK\x03\x04"):
            from groupchat.messages.office import read_office_file

            if found := read_office_file(data):
                return found[0], data, found[1]
    except ValueError as error:
        raise RefusedFileError(f"{label} {error}.") from None
    refusal = RefusedFileError(
        f"{label} is not PNG, JPEG, GIF, WebP, PDF or text, nor .docx or .xlsx. Convert it to one of those."
    )
    try:
        text = data.decode(encoding_of(data))
    except UnicodeDecodeError:
        raise refusal from None
    if "\0" in text:
        raise refusal
    return "text/plain", re.sub(r"\r\n?", "\n", text).encode(), None


def _check_size(size: int, label: str) -> None:
    if size > MAX_FILE_BYTES:
        raise RefusedFileError(f"{label} is over {MAX_FILE_BYTES >> 20} MB, which providers refuse. Make it smaller.")
