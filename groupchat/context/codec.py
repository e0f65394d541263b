"""Context values as JSON. Each comes back as what it was, or is refused. Only NumPy's scalars become Python's own.

What JSON cannot say becomes `{"$type": TAG, "value": ...}`; docs/durability.md lists the tags.
"""

from __future__ import annotations

import json
import math
from base64 import b64decode, b64encode
from collections import Counter, OrderedDict, defaultdict, deque
from collections.abc import Callable, Collection, Mapping, MutableMapping
from dataclasses import dataclass
from datetime import date, datetime, time, timedelta
from decimal import Decimal
from enum import Flag
from fractions import Fraction
from functools import cached_property
from ipaddress import IPv4Address, IPv6Address
from pathlib import Path, PurePosixPath, PureWindowsPath
from typing import Any
from uuid import UUID
from zoneinfo import ZoneInfo

from groupchat._util.text import encodable
from groupchat.context import classes, compatibility
from groupchat.context.variables import ContextVariables
from groupchat.errors import StoreError, UnstorableError

TAG = "$type"
MAX_DEPTH = 50

# tag: (type, to JSON, from JSON)
_SCALARS: dict[str, tuple[type, Callable[[Any], Any], Callable[[Any], Any]]] = {
    "float": (float, repr, float),
    "int": (int, hex, lambda text: int(text, 16)),
    "str": (str, lambda text: text.encode(errors="surrogatepass"), lambda raw: raw.decode(errors="surrogatepass")),
    "bytes": (bytes, lambda value: b64encode(value).decode(), b64decode),
    "bytearray": (bytearray, lambda value: b64encode(value).decode(), lambda text: bytearray(b64decode(text))),
    "complex": (complex, repr, complex),
    "decimal": (Decimal, str, Decimal),
    "fraction": (Fraction, lambda value: list(value.as_integer_ratio()), lambda pair: Fraction(pair[0], pair[1])),
    "uuid": (UUID, str, UUID),
    "date": (date, date.isoformat, date.fromisoformat),
    "timedelta": (timedelta, lambda span: [span.days, span.seconds, span.microseconds], lambda at: timedelta(*at)),
    "range": (range, lambda value: [value.start, value.stop, value.step], lambda bounds: range(*bounds)),
    "path": (type(Path()), str, Path),
    "posixpath": (PurePosixPath, str, PurePosixPath),
    "windowspath": (PureWindowsPath, str, PureWindowsPath),
    "ipv4": (IPv4Address, str, IPv4Address),
    "ipv6": (IPv6Address, str, IPv6Address),
}
_CLOCKS: dict[str, Any] = {"datetime": datetime, "time": time}
_COLLECTIONS: dict[str, Any] = {"tuple": tuple, "set": set, "frozenset": frozenset, "deque": deque}
_MAPPINGS: dict[str, Any] = {
    "dict": dict,
    "ordereddict": OrderedDict,
    "counter": Counter,
    "defaultdict": defaultdict,
    "context": ContextVariables,
}
_FACTORIES: dict[str | None, Any] = {None: None, **{cls.__name__: cls for cls in (list, dict, set, int, float, str)}}
# Python has a type for each of these that holds the same value.
_NUMPY_SCALARS = frozenset(
    {"bool", "bool_", "str_", "float16", "float32", "float64", "intc", "uintc", "longlong", "ulonglong"}
    | {f"{sign}int{bits}" for sign in ("", "u") for bits in (8, 16, 32, 64)}
)
_URLS = ("AnyUrl", "AnyHttpUrl", "HttpUrl", "FileUrl")
_TAGS: dict[type, str] = {
    **{cls: tag for tag, (cls, _, _) in _SCALARS.items()},
    **{cls: tag for table in (_CLOCKS, _COLLECTIONS, _MAPPINGS) for tag, cls in table.items()},
}


@dataclass(frozen=True, repr=False)
class StoredValue:
    """Stands in for a value whose class this process lacks. It is stored again unchanged."""

    data: Any
    problem: str

    def __repr__(self) -> str:
        return f"<stored {json.dumps(self.data, ensure_ascii=False)}>"


class _UnstorableError(Exception):
    pass


class _ClassError(Exception):
    """The data is sound, but this process has no class that fits it."""


def encode_value(key: str, value: Any) -> Any:
    """Encode a context value as JSON data that shares nothing mutable with it. `key` names it in an error."""
    try:
        return _encode(value, MAX_DEPTH)
    except _UnstorableError as error:
        raise UnstorableError(
            f"The context variable {key!r} cannot be stored: {error}. "
            "Keep plain data in the context, and pass live objects and secrets with deps=."
        ) from None


def encode_context(context: Mapping[str, Any]) -> dict[str, Any]:
    for key in context:
        if not isinstance(key, str) or encodable(key) != key:
            raise UnstorableError(f"The context variable {key!r} cannot be stored: its name must be text.")
    return {key: encode_value(key, value) for key, value in context.items()}


def decode_context(data: Mapping[str, Any], like: Mapping[str, Any] | None = None) -> dict[str, Any]:
    """Decode what `encode_context` has encoded. A value whose class is not defined here becomes a `StoredValue`.

    `like` is a context that shows which classes are meant, even if they have moved to another module.
    """
    decoder = _Decoder(like)
    return {key: decoder.variable(key, value) for key, value in data.items()}


def resolve_context(
    context: MutableMapping[str, Any], like: Mapping[str, Any] | None = None, replaced: Collection[str] = ()
) -> None:
    """Replace each `StoredValue` with the real value, as a chat must before it goes on.

    The variables in `replaced` are about to get new values, so theirs need not load.
    """
    waiting = {key: value.data for key, value in context.items() if isinstance(value, StoredValue)}
    resolved = decode_context(waiting, like)
    for key, value in resolved.items():
        if isinstance(value, StoredValue) and key not in replaced:
            raise StoreError(
                f"The context variable {key!r} cannot be loaded: {value.problem}, "
                "or pass a new value in context_variables=."
            )
    context.update(resolved)


def _encode(value: Any, depth_left: int) -> Any:
    """Encode a value as JSON data, tagging what JSON has no type for. `depth_left` limits the nesting."""
    cls = type(value)
    if value is None or cls is bool or (cls is str and (value.isascii() or encodable(value) == value)):
        return value
    if (cls is int and value.bit_length() < 64) or (cls is float and math.isfinite(value)):
        return value
    tag = _TAGS.get(cls)
    if tag in _SCALARS:
        return {TAG: tag, "value": _encode(_SCALARS[tag][1](value), MAX_DEPTH)}
    if tag in _CLOCKS:
        return {TAG: tag, **_encode_clock(value)}
    if cls.__module__ == "numpy" and cls.__name__ in _NUMPY_SCALARS:
        return _encode(value.item(), depth_left)
    if depth_left == 0:
        raise _UnstorableError(f"it contains itself, or is nested more than {MAX_DEPTH} deep")
    if cls is list:
        return [_encode(item, depth_left - 1) for item in value]
    if cls is dict and TAG not in value and all(type(key) is str and encodable(key) == key for key in value):
        return {key: _encode(item, depth_left - 1) for key, item in value.items()}
    if tag in _COLLECTIONS:
        items = [_encode(item, depth_left - 1) for item in value]
        if isinstance(value, set | frozenset):
            items.sort(key=repr)  # equal sets are stored alike, whatever the hash seed
        return {TAG: tag, "value": items, **({"maxlen": value.maxlen} if cls is deque else {})}
    if tag in _MAPPINGS:
        pairs = [[_encode(key, depth_left - 1), _encode(item, depth_left - 1)] for key, item in value.items()]
        return {TAG: tag, "value": pairs, **({"default": _factory_name(value)} if cls is defaultdict else {})}
    return value.data if cls is StoredValue else _encode_instance(value, depth_left - 1)


def _encode_clock(value: datetime | time) -> dict[str, Any]:
    zone = value.tzinfo
    fold = {"fold": 1} if value.fold else {}
    if isinstance(zone, ZoneInfo) and zone.key:
        return {"value": value.replace(tzinfo=None).isoformat(), "zone": zone.key, **fold}
    if zone is not None and zone.utcoffset(None) is None:
        raise _UnstorableError(f"its time zone is a {type(zone).__name__}, not a zoneinfo.ZoneInfo or a fixed offset")
    return {"value": value.isoformat(), **fold}


def _factory_name(value: defaultdict[Any, Any]) -> str | None:
    for name, factory in _FACTORIES.items():
        if factory is value.default_factory:
            return name
    raise _UnstorableError("it holds a defaultdict whose default is not list, dict, set, int, float or str")


def _encode_instance(value: Any, depth_left: int) -> dict[str, Any]:
    cls = type(value)
    if cls.__module__ == "pydantic.networks" and cls.__name__ in _URLS:
        return {TAG: "url", "class": cls.__name__, "value": str(value)}
    kind = classes.kind_of(cls)
    if kind is None:
        raise _UnstorableError(f"it holds a value of type {cls.__module__}.{cls.__qualname__}")
    data: dict[str, Any] = {TAG: kind, "class": classes.name_of(cls)}
    if kind == "enum":
        return {**data, "value": _encode(value.value, depth_left) if isinstance(value, Flag) else value.name}
    data["value"] = {name: _encode(item, depth_left) for name, item in classes.attributes_of(value).items()}
    if kind == "model" and (unset := [name for name in cls.model_fields if name not in value.model_fields_set]):
        data["unset"] = unset
    if marks := compatibility.type_marks(cls):
        data["types"] = marks
    return data


class _Decoder:
    def __init__(self, like: Mapping[str, Any] | None) -> None:
        self._like = like
        self._found: dict[tuple[str, str], type | None] = {}

    @cached_property
    def _hints(self) -> dict[str, type]:
        return classes.classes_in(self._like)

    def variable(self, key: str, data: Any) -> Any:
        try:
            return self._decode(data)
        except _ClassError as error:
            return StoredValue(data, str(error))
        except (ValueError, TypeError, LookupError, AttributeError, ArithmeticError, OSError, RecursionError) as error:
            raise StoreError(f"The stored context variable {key!r} is damaged: {error!r}.") from None

    def _decode(self, data: Any) -> Any:
        if isinstance(data, list):
            return [self._decode(item) for item in data]
        if not isinstance(data, dict):
            return data
        if TAG not in data:
            return {key: self._decode(item) for key, item in data.items()}
        tag = data[TAG]
        value = data["value"]
        if tag in _SCALARS:
            return _SCALARS[tag][2](self._decode(value))
        if tag in _CLOCKS:
            clock = _CLOCKS[tag].fromisoformat(value).replace(fold=data.get("fold", 0))
            return clock.replace(tzinfo=ZoneInfo(data["zone"])) if "zone" in data else clock
        if tag in _COLLECTIONS:
            items = self._decode(value)
            return deque(items, data["maxlen"]) if tag == "deque" else _COLLECTIONS[tag](items)
        if tag in _MAPPINGS:
            pairs = dict(self._decode(value))
            return defaultdict(_FACTORIES[data["default"]], pairs) if tag == "defaultdict" else _MAPPINGS[tag](pairs)
        if tag == "url" and data["class"] in _URLS:
            from pydantic import networks

            return getattr(networks, data["class"])(value)
        if tag not in ("enum", "model", "dataclass", "namedtuple"):
            raise ValueError(f"unknown type {tag}")
        return self._instance(tag, data)

    def _instance(self, kind: str, data: dict[str, Any]) -> Any:
        name = data["class"]
        value = data["value"]
        if (kind, name) not in self._found:
            self._found[kind, name] = classes.find_class(kind, name, self._hints)
        cls: Any = self._found[kind, name]
        if cls is None:
            raise _ClassError(f"its class {name!r} is not defined in this process. Import it before you resume")
        if kind == "enum":
            if issubclass(cls, Flag):
                return cls(self._decode(value))
            if value not in cls.__members__:
                raise _ClassError(f"{cls.__qualname__} no longer has the member {value!r}. Put it back as an alias")
            return cls.__members__[value]
        values = {field: self._decode(item) for field, item in value.items()}
        try:
            if "types" in data:
                compatibility.check_fit(cls, values, data["types"])
            if kind == "model":
                return classes.build_model(cls, values, data.get("unset", []))
            return (classes.build_dataclass if kind == "dataclass" else classes.build_namedtuple)(cls, values)
        except ValueError as error:
            raise _ClassError(str(error)) from None
