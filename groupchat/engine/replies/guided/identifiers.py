"""Which of a call's arguments name one thing among many, so that a model cannot know them unless it is told."""

from __future__ import annotations

import re
from collections.abc import Mapping
from typing import Any

from groupchat.engine.guards.grounding import scalars
from groupchat.models.prompt import ToolOffer

_WORD = re.compile(r"[A-Z]+s?(?![a-z])|[A-Z]?[a-z]+")
_ALWAYS = {"id", "uuid", "guid", "username", "user", "login", "handle", "email", "phone", "iban", "sku"}
# A model may know a country's code, or work out a number of days.
_WITH_A_DIGIT = {"number", "num", "no", "nr", "code", "ref", "reference", "account", "key", "token", "pin"}
_ONE_TOKEN = re.compile(r"[\w#@.+/-]{1,64}")


def identifiers(offer: ToolOffer, arguments: Mapping[str, Any]) -> list[str]:
    properties = offer.parameters.get("properties", {})
    return [name for name, value in arguments.items() if _is_identifier(offer, name, properties.get(name), value)]


def words_of(name: str) -> list[str]:
    return [word.lower() for word in _WORD.findall(name)]


def _is_identifier(offer: ToolOffer, name: str, schema: object, value: object) -> bool:
    described = schema if isinstance(schema, Mapping) else {}
    words = [word.removesuffix("s") for word in words_of(name)]
    if not words or "enum" in described or described.get("default") == value:
        return False
    if words[-1] in _ALWAYS or words[-2:] in (["user", "name"], ["email", "addres"]):
        return True
    is_the_tools_object = len(words) == 1 and name.lower() in words_of(offer.name)[1:]  # cancel_order(order)
    if words[-1] in _WITH_A_DIGIT or is_the_tools_object:
        return any(_ONE_TOKEN.fullmatch(text) and re.search(r"\d", text) for text in map(str, scalars(value)))
    return False
