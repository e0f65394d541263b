"""Rewrites the parts of a tool's schema that some providers refuse: arrays with no `items`, and unusual names."""

from __future__ import annotations

import json
import re
import unicodedata
from collections.abc import Mapping
from dataclasses import replace
from typing import Any

from groupchat._util.regexes import late_regex
from groupchat.models.calls import ModelReply
from groupchat.models.prompt import Call, Entry, Prompt, ToolOffer
from groupchat.providers.dialects.schemas import is_of_type, plain_parameters

_PLAIN_NAME = late_regex(r"[a-zA-Z0-9_.-]{1,64}")
_HOLD_SCHEMAS_BY_NAME = ("properties", "patternProperties", "$defs", "definitions")
_HOLD_SCHEMAS = ("items", "prefixItems", "additionalProperties", "anyOf", "oneOf", "allOf", "not", "then", "else")


def add_items(tool: ToolOffer) -> ToolOffer:
    """Return the tool with `items` in every array. Pydantic gives a tuple only `prefixItems`."""
    parameters = _add_items(tool.parameters)
    return tool if parameters == tool.parameters else _with_parameters(tool, parameters)


def _add_items(schema: Any) -> Any:
    if isinstance(schema, list):
        return [_add_items(one) for one in schema]
    if not isinstance(schema, Mapping):
        return schema
    filled = dict(schema)
    for key, value in schema.items():
        if key in _HOLD_SCHEMAS_BY_NAME and isinstance(value, Mapping):
            filled[key] = {name: _add_items(inner) for name, inner in value.items()}
        elif key in _HOLD_SCHEMAS:
            filled[key] = _add_items(value)
    if isinstance(filled.get("items"), list):  # a tuple, as drafts before 2020 write it
        filled["prefixItems"] = filled.pop("items")
    if is_of_type(filled, "array") and "items" not in filled:
        places = filled.get("prefixItems") or [{}]
        kinds = [one for at, one in enumerate(places) if one not in places[:at]]
        filled["items"] = kinds[0] if len(kinds) == 1 else {"anyOf": kinds}
    return filled


def find_aliases(tool: ToolOffer) -> dict[str, str]:
    """Map each parameter's name that Claude would refuse to one that it takes."""
    names = plain_parameters(tool.parameters).get("properties") or {}
    aliases: dict[str, str] = {}
    for name in names:
        if not _PLAIN_NAME.fullmatch(name):
            letters = unicodedata.normalize("NFKD", name.replace("ß", "ss")).encode("ascii", "ignore").decode()
            stem = re.sub(r"[^\w.-]+", "_", letters).strip("_")[:56] or "parameter"
            alias = stem
            while alias in names or alias in aliases.values():
                alias = f"{stem}_{len(aliases) + 1}" if alias == stem else f"{alias}_"
            aliases[name] = alias
    return aliases


def apply_aliases(prompt: Prompt) -> Prompt:
    """Return the prompt with plain names for parameters, in its tools and in their earlier calls."""
    aliases = _aliases_by_tool(prompt)
    if not aliases:
        return prompt
    entries = [_rename_in_entry(entry, aliases) for entry in prompt.entries]
    return Prompt(prompt.instructions, entries, [tool.memoized(_rename_parameters) for tool in prompt.tools])


def restore_names(reply: ModelReply, prompt: Prompt) -> None:
    """Give the arguments of a reply's calls the names that the tools of the original prompt have."""
    if aliases := _aliases_by_tool(prompt):
        names = {tool: {alias: name for name, alias in known.items()} for tool, known in aliases.items()}
        reply.tool_calls = [
            replace(call, arguments=_rename_arguments(call.arguments, names[call.name])) if call.name in names else call
            for call in reply.tool_calls
        ]


def _aliases_by_tool(prompt: Prompt) -> dict[str, dict[str, str]]:
    return {tool.name: aliases for tool in prompt.tools if (aliases := tool.memoized(find_aliases))}


def _rename_parameters(tool: ToolOffer) -> ToolOffer:
    aliases = tool.memoized(find_aliases)
    if not aliases:
        return tool
    schema = dict(plain_parameters(tool.parameters))
    properties = {}
    for name, inner in schema["properties"].items():
        if name in aliases and isinstance(inner, Mapping):  # an alias may have lost all of the name's meaning
            inner = {**inner, "description": f"{name}: {inner.get('description', '')}".removesuffix(": ")}
        properties[aliases.get(name, name)] = inner
    schema["properties"] = properties
    if "required" in schema:
        schema["required"] = [aliases.get(name, name) for name in schema["required"]]
    return _with_parameters(tool, schema)


def _rename_in_entry(entry: Entry, aliases: Mapping[str, Mapping[str, str]]) -> Entry:
    if not any(isinstance(part, Call) and part.name in aliases for part in entry.parts):
        return entry
    parts = [
        replace(part, arguments=_rename_arguments(part.arguments, aliases[part.name]))
        if isinstance(part, Call) and part.name in aliases
        else part
        for part in entry.parts
    ]
    return Entry(entry.role, tuple(parts))


def _rename_arguments(arguments: str, names: Mapping[str, str]) -> str:
    try:
        renamed = {names.get(name, name): value for name, value in json.loads(arguments).items()}
    except (ValueError, AttributeError, RecursionError):
        return arguments  # the engine tells the model what is wrong with them
    return json.dumps(renamed, ensure_ascii=False)


def _with_parameters(tool: ToolOffer, parameters: Mapping[str, Any]) -> ToolOffer:
    return ToolOffer({**tool.schema, "function": {**tool.schema["function"], "parameters": parameters}})
