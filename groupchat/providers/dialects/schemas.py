"""JSON schemas, in the shape that providers want at the root of one: a plain object."""

from __future__ import annotations

import json
from collections.abc import Mapping
from typing import Any, TypeAlias

Schema: TypeAlias = Mapping[str, Any]

DEFINITIONS = ("$defs", "definitions")

_COMBINATORS = ("allOf", "anyOf", "oneOf")
_REFUSED_AT_ROOT = (*_COMBINATORS, "not", "enum", "const")


def is_of_type(schema: Schema, name: str) -> bool:
    kind = schema.get("type")
    return name in kind if isinstance(kind, list) else kind == name


def follow_ref(schema: Schema, root: Schema) -> Schema:
    """Follow a schema's `$ref`, if it has one. Pydantic puts one at the root for a class that holds itself."""
    match str(schema.get("$ref")).split("/"):
        case ["#", place, name] if place in DEFINITIONS and isinstance(root.get(place, {}).get(name), Mapping):
            return {**root[place][name], **{key: value for key, value in schema.items() if key != "$ref"}}
    return schema


def plain_parameters(parameters: Schema) -> Schema:
    """Rewrite a tool's parameters as one object with properties. A union at the root would fail the whole request."""
    schema = follow_ref(parameters, parameters)
    rules = {key: schema[key] for key in _REFUSED_AT_ROOT if key in schema}
    if not rules and schema.get("type") == "object" and "properties" in schema:
        return schema
    plain = {key: value for key, value in schema.items() if key not in rules}
    plain.update(type="object", properties=_properties_of_all_branches(schema))
    if rules:
        rule = f"The arguments must also match: {json.dumps(rules, ensure_ascii=False)}"
        plain["description"] = f"{schema.get('description', '')} {rule}".strip()
    return plain


def _properties_of_all_branches(schema: Schema) -> dict[str, Any]:
    forms: dict[str, list[Any]] = {}
    branches = [one for key in _COMBINATORS for one in schema.get(key, ()) if isinstance(one, Mapping)]
    for branch in branches:
        for name, form in follow_ref(branch, schema).get("properties", {}).items():
            if form not in forms.setdefault(name, []):
                forms[name].append(form)
    merged = {name: known[0] if len(known) == 1 else {"anyOf": known} for name, known in forms.items()}
    return merged | dict(schema.get("properties") or {})
