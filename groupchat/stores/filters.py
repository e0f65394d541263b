"""What chats are found by: their metadata and their dates."""

from __future__ import annotations

import json
import re
from collections.abc import Mapping
from datetime import UTC, date, datetime, time, timedelta
from time import time_ns
from typing import Any

from groupchat.errors import StoreError
from groupchat.stores.base import check_name

MAX_METADATA_BYTES = 16 * 2**10
EPOCH = datetime(1970, 1, 1, tzinfo=UTC)


def metadata_text(metadata: Mapping[str, Any] | None) -> str | None:
    """Check a chat's metadata, and return it as the JSON text that is stored, or None if it is empty."""
    if metadata is None:
        return None
    if not isinstance(metadata, Mapping) or not all(isinstance(key, str) for key in metadata):
        raise StoreError("metadata= is a dict with text for keys, such as {'tier': 'gold'}.")
    try:
        text = json.dumps(dict(metadata), ensure_ascii=False, allow_nan=False)
        size = len(text.encode())
    except (TypeError, ValueError, RecursionError) as error:
        raise StoreError(f"metadata= must be JSON data: {error}.") from None
    if "\\u0000" in text.replace("\\\\", ""):
        raise StoreError("metadata= cannot hold the character NUL.")
    if size > MAX_METADATA_BYTES:
        raise StoreError(f"metadata= is over {MAX_METADATA_BYTES >> 10} KiB. Keep the rest in the context.")
    return text if metadata else None


def wanted_pairs(metadata: Mapping[str, Any]) -> list[tuple[str, str]]:
    """Return a metadata filter as pairs of key and text, so that "7" from a shell or a URL also finds the number 7."""
    metadata_text(metadata)
    for key, value in metadata.items():
        if not isinstance(value, str | int | float):
            raise StoreError(f"A filter on {key!r} is text, a number, True or False, not {type(value).__name__}.")
    return [(key, value if isinstance(value, str) else json.dumps(value)) for key, value in metadata.items()]


def now() -> int:
    """Return the time as the tables hold it: in microseconds since the epoch."""
    return time_ns() // 1000


def position_in(cursor: object) -> tuple[int, str]:
    """Return the time and the id that a `ChatInfo.cursor` holds."""
    found = re.fullmatch(r"([0-9]{1,18}):(.+)", str(cursor))
    if not found:
        raise StoreError(f"after= takes the `cursor` of a listed chat, not {cursor!r:.60}.")
    return int(found[1]), check_name(found[2], "The id in a cursor")


def microseconds(moment: date, name: str) -> int:
    """Convert a time to microseconds since the epoch. A date stands for its start in UTC."""
    if not isinstance(moment, date):
        raise StoreError(f"{name}= is a date or a datetime, not {type(moment).__name__}.")
    if not isinstance(moment, datetime):
        moment = datetime.combine(moment, time(), UTC)
    if moment.utcoffset() is None:
        raise StoreError(f"{name}= has no time zone. Give it one, as datetime.now(UTC) has.")
    return (moment - EPOCH) // timedelta(microseconds=1)
