"""The order of a reply's blocks, kept so that its reasoning can go back in its place.

A layout holds no text and no arguments. Those stay in the message, where a hook may have redacted them.
"""

from __future__ import annotations

import zlib
from collections.abc import Mapping, Sequence
from typing import Any, TypeAlias

from groupchat._util.structs import FrozenStruct
from groupchat.models.prompt import Call, Entry

Slot: TypeAlias = Mapping[str, Any]


class Placed(FrozenStruct, frozen=True):
    """A block of a reply: one that is kept whole, a text or a call. `fields` is what the wire had with it."""

    fields: Mapping[str, Any]
    text: str | None = None
    call: Call | None = None


def kept_slot(block: Mapping[str, Any]) -> Slot:
    return {"fields": block}


def text_slot(text: str, **fields: Any) -> Slot:
    return {"length": len(text), "checksum": _checksum(text), "fields": fields}


def call_slot(call_id: str, **fields: Any) -> Slot:
    return {"call": call_id, "fields": fields}


def restore_order(layout: Sequence[Slot], entry: Entry) -> list[Placed] | None:
    """Return an entry's blocks in the reply's order, or None if its text or its calls have been edited since."""
    rest = entry.text
    calls = {part.id: part for part in entry.parts if isinstance(part, Call)}
    blocks = []
    for slot in layout:
        if "call" in slot:
            if slot["call"] not in calls:
                return None
            blocks.append(Placed(slot["fields"], call=calls.pop(slot["call"])))
        elif "length" in slot:
            text = rest[: slot["length"]]
            if _checksum(text) != slot["checksum"]:
                return None
            rest = rest[slot["length"] :]
            blocks.append(Placed(slot["fields"], text=text))
        else:
            blocks.append(Placed(slot["fields"]))
    return None if rest or calls else blocks


def _checksum(text: str) -> int:
    return zlib.crc32(text.encode(errors="replace"))
