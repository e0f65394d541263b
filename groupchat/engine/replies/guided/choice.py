"""The question of what to do next, the schema of its answer, and the reading of that answer."""

from __future__ import annotations

import json
from collections.abc import Mapping, Sequence
from typing import Any

from groupchat.engine.replies.repair import unfenced
from groupchat.engine.requests import object_of
from groupchat.messages.message import ToolCall
from groupchat.models.prompt import ToolOffer

IN_WORDS = "just_reply"

_CHOOSE = """\
Choose the one action that the user's new message calls for. The actions are:
{actions}
- {in_words}: Only if the user asks for nothing new: a greeting, thanks, small talk, something to repeat, \
or something not to do.

Answer in JSON, on one line."""


def instructions_for(tools: Sequence[ToolOffer], handoffs: Sequence[ToolOffer]) -> str:
    lines = [f"- {one.name}({', '.join(_parameters(one))}): {one.description}" for one in tools]
    lines += [f"- {one.name}: For any request or question about: {one.description}" for one in handoffs]
    return _CHOOSE.format(actions="\n".join(lines), in_words=IN_WORDS)


def schema_for(offers: Sequence[ToolOffer]) -> dict[str, Any]:
    definitions: dict[str, Any] = {}
    actions = [_action(offer, definitions) for offer in offers]
    schema = object_of(action={"anyOf": [*actions, object_of(name={"enum": [IN_WORDS]})]})
    return {**schema, "$defs": definitions} if definitions else schema


def read(text: str, offers: Sequence[ToolOffer]) -> ToolCall | None:
    """The chosen call, whose name may be `IN_WORDS`. None where the answer does not fit the schema."""
    match read_json(text):
        case {"action": {"name": str(name)} as action} if name in {IN_WORDS, *(offer.name for offer in offers)}:
            arguments = action.get("arguments", {})
            return ToolCall("", name, json.dumps(arguments, ensure_ascii=False)) if type(arguments) is dict else None
    return None


def read_json(text: str) -> object:
    try:
        return json.loads(unfenced(text))
    except (ValueError, RecursionError):
        return None


def _parameters(offer: ToolOffer) -> list[str]:
    """A server holds the model to the schema, and does not show it."""
    described = []
    for name, schema in offer.parameters.get("properties", {}).items():
        hint = schema.get("description") or " or ".join(map(str, schema.get("enum", ()))) if schema is not True else ""
        described.append(f"{name}: {hint}" if hint and hint != name else name)
    return described


def _action(offer: ToolOffer, definitions: dict[str, Any]) -> dict[str, Any]:
    name = {"enum": [offer.name]}
    if not offer.parameters.get("properties"):
        return object_of(name=name)
    arguments = _with_own_references(offer.parameters, offer.name)
    definitions.update({f"{offer.name}_{key}": value for key, value in arguments.pop("$defs", {}).items()})
    return object_of(name=name, arguments={"additionalProperties": False, **arguments})


def _with_own_references(schema: Any, owner: str) -> Any:
    """The tools' definitions come to share one root, where two may have the same name."""
    if isinstance(schema, Mapping):
        copied = {key: _with_own_references(value, owner) for key, value in schema.items()}
        if isinstance(reference := copied.get("$ref"), str):
            copied["$ref"] = reference.replace("#/$defs/", f"#/$defs/{owner}_", 1)
        return copied
    return [_with_own_references(item, owner) for item in schema] if isinstance(schema, list) else schema
