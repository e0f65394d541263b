"""Finds and reads the tool calls that a model has written as text. `models/markup.py` has each family's markup."""

from __future__ import annotations

import json
import re
from collections.abc import Mapping
from typing import Any

from groupchat._util.regexes import late_regex
from groupchat.messages.message import ToolCall
from groupchat.models.markup import MARKUPS

_ANYWHERE = [re.escape(token) for markup in MARKUPS for token in markup.call_openings]
_AT_START = [rf"\A{re.escape(words)}" for markup in MARKUPS for words in markup.bare_openings]
OPENING = late_regex("|".join(_ANYWHERE + _AT_START))

_FILLERS = late_regex("(?:{})*+".format("|".join([r"\s++", *filter(None, (one.call_fillers for one in MARKUPS))])))
_HEADS = [(late_regex(rf"{markup.call_head}\s*+"), markup.notation) for markup in MARKUPS if markup.call_head]
_CALL_KEYS = {"name", "arguments", "parameters", "type", "id"}
_OPENING_OR_QUOTE = late_regex(rf"(?P<opening>{OPENING.pattern})|```|[`\"\n]")
_SENTENCE_GOES_ON = late_regex(r"[,.;:)'?!]| ++[^\W\d_]++(?:[ ,.;:]|\Z)")
_PARAMETER = late_regex(r"\s*+<parameter=([^<>\n]++)>\n?(.*?)\n?</parameter>", re.DOTALL)
_END_OF_FUNCTION = late_regex(r"\s*+</function>")
_BRACES_PIECE = late_regex(
    r"""\s*+(?: (?P<quote><\|"\|>|<escape>) (?P<text>.*?) (?P=quote) | (?P<key>[\w$.-]++) (?=\s*+:)
    | (?P<json> "(?:[^"\\]|\\.)*+" | [\w.+-]++ | [][{},:] ) )""",
    re.DOTALL | re.VERBOSE,
)
_PYTHON_CONSTANTS = {"True": True, "False": False, "None": None}
_decode_json = json.JSONDecoder(strict=False).raw_decode


def find_markup(text: str) -> int | None:
    """Return where a call's markup begins. Markup in code, in quotes or as a word of a sentence does not count."""
    if not OPENING.search(text):
        return None
    in_fence = False
    quote = ""
    for found in _OPENING_OR_QUOTE.finditer(text):
        token = found[0]
        if found["opening"] and not (in_fence or quote or _SENTENCE_GOES_ON.match(text, found.end())):
            return found.start()
        if token.startswith("```"):
            in_fence = not in_fence
        elif token in ("\n", quote):
            quote = ""
        elif not quote and not found["opening"]:
            quote = token
    return None


def read_calls(text: str, schemas: Mapping[str, Mapping[str, Any]]) -> list[ToolCall]:
    """Return the calls in a text that holds nothing else, or none. `schemas` has the parameters of each tool."""
    calls: list[ToolCall] = []
    position = _skip_fillers(text, 0)
    try:
        while position < len(text):
            found, position = _read_next(text, position, schemas)
            calls += found
            position = _skip_fillers(text, position)
    except (ValueError, RecursionError):
        return []
    return calls


def _skip_fillers(text: str, position: int) -> int:
    fillers = _FILLERS.match(text, position)
    return fillers.end() if fillers else position


def _read_next(text: str, position: int, schemas: Mapping[str, Mapping[str, Any]]) -> tuple[list[ToolCall], int]:
    for pattern, notation in _HEADS:
        if head := pattern.match(text, position):
            name = head[1].removeprefix("functions.")
            if notation == "tags":
                arguments, end = _read_tags(text, head.end(), schemas.get(name, {}).get("properties", {}))
            elif notation == "braces":
                arguments, end = _read_braces(text, head.end())
            else:
                end = _decode_json(text, head.end())[1]
                arguments = text[head.end() : end]
            return [ToolCall("", name, arguments)], end
    value, end = _decode_json(text, position)
    return [_read_object(item) for item in (value if isinstance(value, list) else [value])], end


def _read_object(value: Any) -> ToolCall:
    if isinstance(value, dict) and isinstance(value.get("function"), dict):
        value = value["function"]
    if not isinstance(value, dict) or not isinstance(value.get("name"), str) or value.keys() - _CALL_KEYS:
        raise ValueError("it is not a call")
    arguments = value.get("arguments", value.get("parameters"))
    if not isinstance(arguments, dict | str):
        raise ValueError("it has no arguments")
    return ToolCall("", value["name"], arguments if isinstance(arguments, str) else json.dumps(arguments))


def _read_tags(text: str, position: int, properties: Mapping[str, Any]) -> tuple[str, int]:
    """Read Qwen's `<parameter=order>7</parameter>`, in which only the tool's schema tells a number from text."""
    arguments = {}
    while parameter := _PARAMETER.match(text, position):
        name, value = parameter.groups()
        if "<parameter=" in value:
            raise ValueError("a parameter is not closed")
        arguments[name] = _convert(value, _list_types(properties.get(name)))
        position = parameter.end()
    if not (end := _END_OF_FUNCTION.match(text, position)):
        raise ValueError("the call is not closed")
    return json.dumps(arguments), end.end()


def _list_types(schema: Any) -> set[str]:
    """Return the JSON types that a parameter takes. A parameter with no known schema takes text."""
    if not isinstance(schema, Mapping):
        return {"string"}
    kind = schema.get("type", [])
    types = {kind} if isinstance(kind, str) else set(kind)
    if any(isinstance(one, str) for one in schema.get("enum", ())):
        types.add("string")
    return types.union(*map(_list_types, [*schema.get("anyOf", ()), *schema.get("oneOf", ())]))


def _convert(value: str, types: set[str]) -> Any:
    if "string" in types:
        return None if "null" in types and value in ("null", "None") else value
    try:
        return _PYTHON_CONSTANTS[value] if value in _PYTHON_CONSTANTS else json.loads(value)
    except ValueError:
        return value


def _read_braces(text: str, position: int) -> tuple[str, int]:
    """Read Gemma's `{city:<|"|>Oslo<|"|>,days:2}`, which is JSON with bare keys and a token for the quote."""
    pieces = []
    depth = 0
    while piece := _BRACES_PIECE.match(text, position):
        position = piece.end()
        pieces.append(piece["json"] or json.dumps(piece["key"] or piece["text"]))
        depth += (piece["json"] == "{") - (piece["json"] == "}")
        if not depth:
            break
    arguments = " ".join(pieces)
    if not isinstance(json.loads(arguments, strict=False), dict):
        raise ValueError("the arguments are not an object")
    return arguments, position
