"""The fields of a request that come from a config's settings."""

from __future__ import annotations

import json
from functools import lru_cache
from typing import Any

from groupchat._util.regexes import late_regex
from groupchat._util.text import wire_name
from groupchat.models.keys import REQUEST_KEYS
from groupchat.models.settings import ModelSettings, plain_copy
from groupchat.providers.dialects.schemas import DEFINITIONS, follow_ref, is_of_type

REASONING_MODEL = late_regex(r"o\d|gpt-[5-9]|codex")  # OpenAI's

_NEED_TOOLS = ("tool_choice", "parallel_tool_calls")
_NOT_STRICT = frozenset(
    {"oneOf", "allOf", "not", "if", "dependentRequired", "dependentSchemas", "prefixItems", "uniqueItems", "contains"}
    | {"patternProperties", "propertyNames", "minProperties", "maxProperties"}
)
_STRICT_FORMATS = (None, "date-time", "time", "date", "duration", "email", "hostname", "ipv4", "ipv6", "uuid")


def request_fields(settings: ModelSettings) -> dict[str, Any]:
    fields = {key: value for key, value in settings.items() if key in REQUEST_KEYS}
    if "response_format" in fields:
        fields["response_format"] = _response_format(fields["response_format"])
    if (budget := settings.get("thinking_budget")) is not None:
        fields["thinking"] = {"type": "enabled", "budget_tokens": budget} if budget else {"type": "disabled"}
    return fields


def drop_tool_fields(fields: dict[str, Any]) -> dict[str, Any]:
    """Drop the fields that providers refuse in a request with no tools."""
    return {key: value for key, value in fields.items() if key not in _NEED_TOOLS}


def keys_outside(settings: ModelSettings, sendable: frozenset[str]) -> list[str]:
    return [key for key in settings if key in REQUEST_KEYS and key not in sendable]


def schema_in(response_format: dict[str, Any]) -> Any:
    return response_format.get("json_schema", {}).get("schema")


def format_in_words(response_format: dict[str, Any]) -> str:
    """Describe a response format as an instruction, for a server that cannot enforce it."""
    if response_format.get("type") == "text":
        return ""
    if schema := schema_in(response_format):
        return f"Give your answer as JSON alone, which matches this schema: {json.dumps(schema)}"
    return "Give your answer as one JSON object alone."


def _response_format(wanted: Any) -> dict[str, Any]:
    if isinstance(wanted, str):
        return {"type": "text" if wanted == "text" else "json_object"}
    if not isinstance(wanted, dict):
        return _class_format(wanted if isinstance(wanted, type) else type(wanted))
    if wanted.get("type") in ("text", "json_object", "json_schema"):
        return wanted
    return _schema_format(wanted, str(wanted.get("title") or "reply"))


@lru_cache(maxsize=256)
def _class_format(model: Any) -> dict[str, Any]:
    return _schema_format(model.model_json_schema(), model.__name__)


def _schema_format(schema: dict[str, Any], name: str) -> dict[str, Any]:
    schema = dict(follow_ref(schema, schema))
    closed = plain_copy(schema)
    strict = closed.get("type") == "object" and _make_strict(closed)
    described = {"name": wire_name(name), "schema": closed if strict else schema, "strict": strict}
    return {"type": "json_schema", "json_schema": described}


def _make_strict(schema: Any) -> bool:
    """Rewrite a schema for strict mode, which requires every field and allows no other. False if it cannot be."""
    if not isinstance(schema, dict) or schema.keys() & _NOT_STRICT or schema.get("format") not in _STRICT_FORMATS:
        return False
    if not schema.keys() & {"type", "$ref", "anyOf"}:
        return False
    schema.pop("default", None)
    if "$ref" in schema and len(schema) > 1:
        schema["anyOf"] = [{"$ref": schema.pop("$ref")}]
    if is_of_type(schema, "object"):
        if "properties" not in schema or schema.get("additionalProperties"):
            return False
        schema.update(additionalProperties=False, required=list(schema["properties"]))
    inner = [one for key in ("properties", *DEFINITIONS) for one in schema.get(key, {}).values()]
    inner += schema.get("anyOf", ())
    if is_of_type(schema, "array"):
        inner.append(schema.get("items"))
    return all(map(_make_strict, inner))
