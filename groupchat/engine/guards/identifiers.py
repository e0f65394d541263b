"""Which of a call's arguments name one thing among many, so that a model cannot know them unless it is told."""

from __future__ import annotations

import re
from collections.abc import Iterator, Mapping
from functools import lru_cache
from typing import Any, Literal

from groupchat.models.prompt import ToolOffer

_WORD = re.compile(r"[A-Z]+s?(?![a-z])|[A-Z]?[a-z]+")
_ALWAYS = {"id", "uuid", "guid", "username", "user", "login", "handle", "email", "phone", "iban", "sku"}
# A model may know a country's code, or work out a page's number, so these count only with several digits.
_FEWEST_DIGITS = 3
_WITH_DIGITS = {"number", "num", "no", "nr", "code", "ref", "reference", "account", "key", "token", "pin"}
_PUBLIC_CODES = {"zip", "postal", "area", "country", "status", "color", "colour"}
_FEWEST_WORDS_OF_PROSE = 3
_ONE_TOKEN = re.compile(r"[\w#@.+/-]{1,64}")


def identifiers(offer: ToolOffer, arguments: Mapping[str, Any]) -> Iterator[tuple[str, object]]:
    """Yield each identifier with its name. They are found by their names, also inside objects and lists."""
    properties = offer.parameters.get("properties", {})
    for name, value in arguments.items():
        yield from _identifiers_in(offer, name, properties.get(name), value)


def _identifiers_in(offer: ToolOffer, name: str, schema: object, value: object) -> Iterator[tuple[str, object]]:
    if isinstance(value, list):
        for position, item in enumerate(value, 1):
            if isinstance(item, dict) and str(item.get("id")) == str(position):  # the model numbers its own list
                item = {key: one for key, one in item.items() if key != "id"}
            yield from _identifiers_in(offer, name, schema, item)
    elif isinstance(value, dict):
        for key, item in value.items():
            yield from _identifiers_in(offer, key, schema, item)
    elif value not in (None, "") and not isinstance(value, bool) and _is_identifier(offer, name, schema, value):
        yield name, value


def words_of(name: str) -> list[str]:
    return [word.lower() for word in _WORD.findall(name)]


def _is_identifier(offer: ToolOffer, name: str, schema: object, value: object) -> bool:
    words, kind = _read_name(offer.name, name)
    if kind == "with digits":
        if not _ONE_TOKEN.fullmatch(str(value)) or len(re.findall(r"\d", str(value))) < _FEWEST_DIGITS:
            return False
    elif kind is None:
        return False
    return not (is_offered(value, [schema, offer.parameters.get("$defs")]) or _is_models_own(words, schema, value))


@lru_cache(maxsize=4096)
def _read_name(tool: str, name: str) -> tuple[list[str], Literal["always", "with digits"] | None]:
    """Return the words of a parameter's name, and when they make its value an identifier."""
    words = [word.removesuffix("s") for word in words_of(name)]
    if not words or words == ["key"]:  # save_note(key="plans-2026"), unlike a license_key
        return words, None
    if words[-1] in _ALWAYS or words[-2:] in (["user", "name"], ["email", "addres"]):
        return words, "always"
    is_the_tools_object = len(words) == 1 and name.lower() in words_of(tool)[1:]  # cancel_order(order)
    return words, "with digits" if words[-1] in _WITH_DIGITS or is_the_tools_object else None


def may_have_identifiers(offer: ToolOffer, arguments: Mapping[str, Any]) -> bool:
    """Tell quickly whether a call is worth searching: a name suggests an identifier, or a value has parts."""
    return any(
        not isinstance(value, str | int | float) or _read_name(offer.name, name)[1] for name, value in arguments.items()
    )


def _is_models_own(words: list[str], schema: object, value: object) -> bool:
    """Whether a value is one that a model rightly writes, works out or knows, though its name suggests otherwise."""
    text = str(value)
    description = str(schema.get("description")) if isinstance(schema, Mapping) else ""
    return (
        sum(word.isalpha() for word in text.split()) >= _FEWEST_WORDS_OF_PROSE  # email="Dear Bob, I am late."
        or (words == ["number"] and isinstance(value, int | float))  # is_prime(number=8191)
        or (words == ["code"] and not text.replace("-", "").isalnum())  # run(code="2340/17")
        or (words[-1] == "code" and not _PUBLIC_CODES.isdisjoint(words))
        or (words[-1] == "id" and text.isalpha() and bool(re.search(rf"[\"'`]{text}[\"'`]", description)))  # "primary"
    )


def is_offered(value: object, schema: object) -> bool:
    """Whether the schema itself names this value, as a default or a choice."""
    if isinstance(schema, list):
        return any(is_offered(value, one) for one in schema)
    if not isinstance(schema, Mapping):
        return False
    choices = schema.get("enum")
    is_named = value in (schema.get("default"), schema.get("const"), *(choices if isinstance(choices, list) else ()))
    return is_named or is_offered(value, list(schema.values()))
