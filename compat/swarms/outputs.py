"""A swarms agent's history, in the shape that `output_type` names."""

from __future__ import annotations

import json
from collections.abc import Callable
from datetime import datetime
from typing import Any, TypeAlias
from uuid import uuid4

from pydantic import BaseModel

from groupchat import DefinitionError
from groupchat._util.text import listing, printable, suggest

Entry: TypeAlias = dict[str, Any]


class AgentOutput(BaseModel):
    """The value of the output type "basemodel" for an agent that has no `tool_schema`."""

    content: Any
    messages: list[Entry]


def entry(role: str, content: Any) -> Entry:
    return {"role": role, "content": content, "timestamp": datetime.now().isoformat(), "message_id": str(uuid4())}


def _yaml(history: list[Entry]) -> str:
    import yaml

    return str(yaml.safe_dump(history, sort_keys=False, allow_unicode=True))


def _xml(history: list[Entry]) -> str:
    from xml.etree.ElementTree import Element, SubElement, tostring

    root = Element("conversation")
    for one in history:
        item = SubElement(root, "item")
        for key, value in one.items():
            SubElement(item, key).text = printable(str(value))
    return tostring(root, encoding="unicode")


_SHAPES: dict[str, Callable[[list[Entry]], Any]] = {
    "str-all-except-first": lambda history: "\n".join(str(one["content"]) for one in history[2:]),
    "dict-all-except-first": lambda history: history[2:],
    "str string all": lambda history: "\n\n".join(f"[{e['timestamp']}] {e['role']}: {e['content']}" for e in history),
    "list": lambda history: [f"{one['role']}: {one['content']}" for one in history],
    "dict dictionary": list,
    "json": lambda history: json.dumps(history, indent=4),
    "yaml": _yaml,
    "xml": _xml,
    "final last": lambda history: history[-1]["content"],
    "list-final": lambda history: [history[-1]["content"]],
    "dict-final": lambda history: (history[-1]["content"],) * 2,
    "basemodel": lambda history: AgentOutput(content=history[-1]["content"], messages=history),
}
_BY_NAME = {name: shape for names, shape in _SHAPES.items() for name in names.split()}


def shape_of(output_type: str, reply_class: type[BaseModel] | None) -> Callable[[list[Entry]], Any]:
    name = str(output_type).lower()
    if name not in _BY_NAME:
        hint = suggest(name, _BY_NAME) or f" Use one of {listing(_BY_NAME)}."
        raise DefinitionError(f"There is no output_type {output_type!r}.{hint}")
    if name == "basemodel" and reply_class:
        return lambda history: reply_class.model_validate_json(history[-1]["content"])
    return lambda history: _BY_NAME[name]([dict(one) for one in history])
