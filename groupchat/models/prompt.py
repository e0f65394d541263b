"""What a model is shown, in no provider's shape. The engine renders a `Prompt`, and a dialect encodes it."""

from __future__ import annotations

from collections.abc import Callable, Hashable, Mapping, Sequence
from functools import cached_property
from typing import Any, Literal, TypeAlias, TypeVar, cast

from groupchat._util.structs import FrozenStruct, Struct
from groupchat.messages.message import Content, Role

T = TypeVar("T")
_Self = TypeVar("_Self", bound="Memoized")

Origin: TypeAlias = Literal["person", "chat", "filler"]  # "chat": another agent, a tool, or a note of ours
_SHORTEST_KEPT = 16  # entries; fewer are looked up faster than they are compared
MADE_BY = "made_by"  # the key under which `provider_fields` names the model that they are for
_FOR_PEOPLE = frozenset({"filename", "original"})  # keys that `Attachment` adds to a part, and no provider knows


class Text(FrozenStruct, frozen=True):
    text: str


class Image(FrozenStruct, frozen=True):
    url: str  # an address, or the image itself as a data: URL
    detail: str | None = None


class File(FrozenStruct, frozen=True):
    url: str  # an address, or the file itself as a data: URL
    name: str


class Foreign(FrozenStruct, frozen=True):
    """A part that the program wrote in some provider's own shape. It is sent as it stands."""

    data: Mapping[str, Any]


ContentPart: TypeAlias = Text | Image | File | Foreign


class Call(FrozenStruct, frozen=True):
    id: str
    name: str
    arguments: str  # always a JSON object
    provider_fields: Mapping[str, Any] | None = None


class Result(FrozenStruct, frozen=True):
    call_id: str
    name: str  # of the tool
    text: str
    failed: bool = False
    attachments: tuple[ContentPart, ...] = ()


class Reasoning(FrozenStruct, frozen=True):
    """What a provider wants back with its own reply: `ModelReply.provider_fields`, as its dialect wrote them."""

    provider_fields: Mapping[str, Any]

    @property
    def made_by(self) -> str | None:
        """Return the only model that may be sent these fields, or None if they come from a user's own `Model`."""
        return self.provider_fields.get(MADE_BY)


EntryPart: TypeAlias = ContentPart | Call | Result | Reasoning


class _HasMemo:
    __slots__ = ("_memo",)  # not a field, so that it is neither compared nor carried into a changed copy
    _memo: dict[Hashable, Any]


class Memoized(_HasMemo, Struct):
    """An immutable value that caches what is computed from it, because it is sent in many requests."""

    def __post_init__(self) -> None:
        self._memo = {}

    def memoized(self: _Self, compute: Callable[[_Self], T]) -> T:
        """Return `compute(self)`, which is computed only once for each function."""
        try:
            value: T = self._memo[compute]
        except KeyError:
            value = self._memo[compute] = compute(self)
        return value


def memoized_each(compute: Callable[[_Self], T], values: Sequence[_Self]) -> list[T]:
    """Return `value.memoized(compute)` for each value.

    Cached results are read without a call, because every request passes its tools or its history through here.
    """
    return [value._memo.get(compute) or value.memoized(compute) for value in values]


class Entry(Memoized):
    """One turn. An "assistant" entry with calls is followed by one "tool" entry, which answers them all."""

    role: Role
    parts: tuple[EntryPart, ...]
    origin: Origin = "person"  # of a "user" entry
    speaker: str | None = None  # the other agent whose words it is

    @classmethod
    def from_content(cls, role: Role, content: Content, origin: Origin = "person", speaker: str | None = None) -> Entry:
        return cls(role, content_parts(content), origin, speaker)

    @property
    def text(self) -> str:
        return "\n".join(part.text for part in self.parts if isinstance(part, Text | Result))


class Entries(list[Entry]):
    """The entries of one request. `earlier` is shared by all the requests that are made from one view of the log."""

    __slots__ = ("earlier",)
    earlier: dict[object, tuple[list[Entry], list[Any]]]  # by encoder: the last request's entries, and their codes


def encode_entries(encode: Callable[[Entry], T], entries: Sequence[Entry]) -> list[T]:
    """Return each entry as `encode` writes it, looking only at those that a view has gained since its last request."""
    if type(entries) is not Entries or len(entries) < _SHORTEST_KEPT:
        return memoized_each(encode, entries)
    known, codes = entries.earlier.get(encode) or ([], [])
    if entries[: len(known)] != known:
        codes = []
    codes = codes + memoized_each(encode, entries[len(codes) :])
    entries.earlier[encode] = entries.copy(), codes
    return codes.copy()


class ToolOffer(Memoized, dict=True):
    """A tool or a handoff that the model may call. `schema` is in the shape in which programs write one."""

    schema: Mapping[str, Any]

    @classmethod
    def of(cls, name: str, description: str, parameters: Mapping[str, Any] | None = None) -> ToolOffer:
        whole = {"type": "object", "properties": {}, **(parameters or {})}
        return cls({"type": "function", "function": {"name": name, "description": description, "parameters": whole}})

    @cached_property
    def name(self) -> str:
        return str(self._function.get("name", ""))

    @property
    def description(self) -> str:
        return str(self._function.get("description") or "")

    @property
    def parameters(self) -> Mapping[str, Any]:
        return self._function.get("parameters") or {"type": "object", "properties": {}}

    @property
    def _function(self) -> Mapping[str, Any]:
        return cast(Mapping[str, Any], self.schema.get("function", {}))


class Prompt(Struct):
    """All that a model is shown.

    Its entries neither begin nor end with an "assistant" entry, and two in a row may have the role "user".
    """

    instructions: str
    entries: Sequence[Entry]
    tools: Sequence[ToolOffer] = ()


def content_parts(content: Content) -> tuple[ContentPart, ...]:
    """Convert a message's content to typed parts."""
    if isinstance(content, str):
        return (Text(content),) if content else ()
    return tuple(map(_content_part, content))


def _content_part(part: Mapping[str, Any]) -> ContentPart:
    if not _FOR_PEOPLE.isdisjoint(part) and part.get("type") in ("image_url", "file"):
        part = {key: value for key, value in part.items() if key not in _FOR_PEOPLE}
    if part.keys() - {"type", str(part.get("type"))}:  # such as a cache marker that the program has placed
        return Foreign(part)
    match part:
        case {"type": "text", "text": str(text)}:
            return Text(text)
        case {"type": "image_url", "image_url": {"url": str(url)} as image} if image.keys() <= {"url", "detail"}:
            return Image(url, part["image_url"].get("detail"))
        case {"type": "file", "file": {"file_data": str(url), "filename": str(name)}}:
            return File(url, name)
    return Foreign(part)


# Fills a gap where a provider wants a turn of the user, as between two turns of the assistant.
GO_ON = Entry.from_content("user", "Continue.", "filler")
