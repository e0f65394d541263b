"""Small helpers for names, and for text that comes from users or models."""

from __future__ import annotations

import math
import zlib
from collections.abc import Collection, Iterable
from functools import lru_cache
from typing import Any

from groupchat._util.regexes import late_regex
from groupchat.errors import DefinitionError

_NOT_WIRE_SAFE = late_regex(r"[^A-Za-z0-9_-]+")
_CONTROLS = late_regex(r"[\x00-\x08\x0b-\x1f\x7f-\x9f\u202a-\u202e\u2066-\u2069\ud800-\udfff]")
_SURROGATE = late_regex(r"[\ud800-\udfff]")
# Unicode, and the code pages in which Windows programs such as Excel save text. Rarer ones would only cause mistakes.
_ENCODINGS = (
    *("utf-8", "utf-8-sig", "utf-16", "utf-16-le", "utf-16-be", "utf-32", "utf-32-le", "utf-32-be"),
    *("cp1250", "cp1251", "cp1252", "cp1253", "cp1254", "cp1255", "cp1256", "cp1257", "cp874"),
    *("cp932", "cp949", "gb18030", "big5"),
)


def encoding_of(data: bytes) -> str:
    """Return the name of the codec with which to decode a user's file. Decoding binary data with it may fail."""
    import chardet

    # chardet names no encoding for text that is rich in control characters, such as a coloured log.
    return chardet.detect(data, max_bytes=len(data) + 1, include_encodings=_ENCODINGS)["encoding"] or "utf-8"


def suggest(name: str, known: Iterable[object]) -> str:
    """Return " Did you mean 'x'?" if some known names are close to `name`, and otherwise an empty string."""
    from difflib import get_close_matches

    by_folded = {str(option).casefold(): str(option) for option in known}
    near = get_close_matches(str(name).casefold(), by_folded, n=3)
    return f" Did you mean {' or '.join(repr(by_folded[match]) for match in near)}?" if near else ""


def listing(names: Iterable[object], most: int = 20) -> str:
    """Join names in quotes for an error message, and say how many more there are beyond `most`."""
    quoted = [repr(name) for name in names]
    more = f" and {len(quoted) - most} more" if len(quoted) > most else ""
    return ", ".join(quoted[:most]) + more if quoted else "none"


@lru_cache(maxsize=4096)
def wire_name(name: str, limit: int = 64) -> str:
    """Convert a name to one that every provider accepts.

    A name that is too long or not ASCII gets a checksum at its end, so that different names stay different.
    """
    safe = _NOT_WIRE_SAFE.sub("_", name)
    if not safe[:1].isalpha():
        safe = f"x{safe}"
    if len(safe) <= limit and name.isascii():
        return safe
    return f"{safe[: limit - 9].rstrip('_')}_{zlib.crc32(name.encode(errors='replace')):08x}"


def printable(text: str) -> str:
    """Escape the control characters in text, so that it cannot drive a terminal."""
    return _CONTROLS.sub(lambda found: ascii(found[0])[1:-1], text.replace("\r\n", "\n"))


def dollars(amount: float, places: int) -> str:
    """Format an amount of dollars. A small amount gets more than `places` decimals, to show two significant digits."""
    if 0 < amount < 1:
        places = max(places, 1 - math.floor(math.log10(amount)))
    return f"${amount:.{places}f}"


def is_name(value: object) -> bool:
    """Return whether a value is fit to be the name of a person or the id of a message: short, printable text."""
    return isinstance(value, str) and len(value) <= 256 and value.isprintable() and bool(value.strip())


def encodable(text: str) -> str:
    """Replace each lone surrogate with "?", because UTF-8 cannot hold one. Call this where text enters a chat."""
    return text if text.isascii() else _SURROGATE.sub("?", text)


def encodable_json(value: Any) -> Any:
    """Return a copy of JSON data in which `encodable` has been applied to every key and string."""
    if isinstance(value, dict):
        return {encodable_json(key): encodable_json(item) for key, item in value.items()}
    if isinstance(value, list):
        return [encodable_json(item) for item in value]
    return encodable(value) if isinstance(value, str) else value


def shortened(text: str, most: int = 200) -> str:
    return text if len(text) <= most else f"{text[: most - 3]}..."


def refuse_unknown(given: Iterable[str], known: Collection[str], owner: str) -> None:
    for name in given:
        if name not in known:
            hint = suggest(name, known) or f" It takes {listing(known, 30)}."
            raise DefinitionError(f"{owner} has no option {name!r}.{hint}")


def require_count(value: object, name: str, least: int = 1) -> None:
    if not isinstance(value, int) or isinstance(value, bool) or value < least:
        raise DefinitionError(f"{name} must be a whole number, {least} or more, not {value!r}.")


def read_former_names(given: object, owner: str) -> tuple[str, ...]:
    """Validate the value of a `former_names=` option, and return it as a tuple."""
    names = tuple(given) if isinstance(given, Iterable) and not isinstance(given, str) else (given,)
    if not all(isinstance(name, str) and name for name in names):
        raise DefinitionError(f"former_names= of {owner} is a list of names, such as ['billing'].")
    return names
