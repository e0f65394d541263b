"""One entry as Anthropic's content blocks."""

from __future__ import annotations

import json
import zlib
from collections.abc import Mapping
from itertools import takewhile
from mimetypes import guess_type
from typing import Any

from groupchat._util.structs import Struct
from groupchat.messages.attachments import PDF, media_type
from groupchat.messages.message import to_json
from groupchat.models.prompt import Call, ContentPart, Entry, File, Foreign, Image, Result, Text, ToolOffer
from groupchat.providers.dialects.audience import Audience, base64_in, plain_part, unreadable
from groupchat.providers.dialects.layout import Placed, restore_order
from groupchat.providers.dialects.schemas import plain_parameters

Block = Mapping[str, Any]

THINKING = ("thinking", "redacted_thinking")
# How each kind of image that it reads begins, in base64.
_IMAGE_TYPES = {"iVBOR": "image/png", "/9j/": "image/jpeg", "R0lGOD": "image/gif", "UklGR": "image/webp"}


class ClaudeTurn(Struct):
    """An entry's blocks as JSON, with commas between them."""

    role: str  # "user", "assistant" or "system"
    blocks: bytes
    without_thinking: bytes
    thought_behind: int | None  # the checksum of the prompt that led to its thinking
    has_calls: bool
    has_marker: bool  # a cache marker that the program has placed


def encode_turn(audience: Audience, entry: Entry) -> ClaudeTurn:
    fields: Mapping[str, Any] = {}
    if entry.role == "assistant":
        fields = audience.reasoning_in(entry) or {}
        blocks = _assistant_blocks(audience, entry, fields)
    elif entry.role == "tool":
        blocks = [_result_block(audience, part) for part in entry.parts if isinstance(part, Result)]
    else:
        blocks = _content_blocks(audience.readable(entry.parts))
    while blocks and blocks[-1].get("type") in THINKING:  # a reply may be cut off there, but no turn may end there
        blocks.pop()
    plain = [block for block in blocks if block.get("type") not in THINKING]
    without_thinking = to_json(plain)[1:-1]
    has_thinking = len(plain) < len(blocks)
    return ClaudeTurn(
        role="user" if entry.role == "tool" else entry.role,
        blocks=to_json(blocks)[1:-1] if has_thinking else without_thinking,
        without_thinking=without_thinking,
        thought_behind=fields.get("behind"),
        has_calls=entry.role == "tool",
        has_marker=b'"cache_control":' in without_thinking,
    )


def encode_tool(tool: ToolOffer) -> bytes:
    if "function" not in tool.schema:  # one of Anthropic's own tools
        return to_json(tool.schema)
    function = tool.schema["function"]
    encoded = {"name": tool.name, "input_schema": plain_parameters(tool.parameters)}
    if tool.description:
        encoded["description"] = tool.description
    if function.get("strict"):
        encoded["strict"] = function["strict"]
    if marker := tool.schema.get("cache_control") or function.get("cache_control"):
        encoded["cache_control"] = marker
    return to_json(encoded)


def checksum(turn: ClaudeTurn, before: int) -> int:
    return zlib.crc32(turn.without_thinking, before)


def _assistant_blocks(audience: Audience, entry: Entry, fields: Mapping[str, Any]) -> list[Block]:
    layout = fields.get("layout", ())
    if layout and (placed := restore_order(layout, entry)):
        return [block for one in placed for block in _placed_blocks(audience, one)]
    # The turn was edited, or LiteLLM read it. Only thinking that came before all else is still in its place.
    kept = fields.get("thinking_blocks") or [slot["fields"] for slot in layout]
    opening = takewhile(lambda block: block.get("type") in THINKING, kept)
    blocks: list[Block] = [_thinking_block(block) for block in opening if block.get("signature") or block.get("data")]
    blocks += _content_blocks(audience.readable(entry.parts))
    return blocks + [_call_block(audience, part) for part in entry.parts if isinstance(part, Call)]


def _placed_blocks(audience: Audience, placed: Placed) -> list[Block]:
    if placed.call:
        return [_call_block(audience, placed.call)]
    if placed.text is not None:
        return _content_blocks([Text(placed.text)])
    return [placed.fields]


def _thinking_block(block: Block) -> Block:
    if block["type"] == "redacted_thinking":
        return {"type": "redacted_thinking", "data": block["data"]}
    return {"type": "thinking", "thinking": block.get("thinking") or "", "signature": block["signature"]}


def _call_block(audience: Audience, call: Call) -> Block:
    try:
        arguments = json.loads(call.arguments, strict=False, parse_constant=str)
    except (ValueError, RecursionError):
        arguments = {}
    if not isinstance(arguments, dict):
        arguments = {}
    return {"type": "tool_use", "id": audience.call_id(call.id), "name": call.name, "input": arguments}


def _result_block(audience: Audience, result: Result) -> Block:
    block: dict[str, Any] = {"type": "tool_result", "tool_use_id": audience.call_id(result.call_id)}
    if result.attachments:
        block["content"] = _content_blocks([Text(result.text), *audience.readable(result.attachments)])
    else:
        block["content"] = result.text
    if result.failed:
        block["is_error"] = True
        block["content"] = block["content"] or "The tool failed."  # an error may not be empty
    return block


def _content_blocks(parts: list[ContentPart]) -> list[Block]:
    """Convert parts to blocks. Leave out text that is all white space, which Anthropic refuses."""
    return [_content_block(part) for part in parts if not isinstance(part, Text) or part.text.strip()]


def _content_block(part: ContentPart) -> Block:
    match part:
        case Text(text):
            return {"type": "text", "text": text}
        case Image(url):
            return _image_block(url)
        case File(url, name) if (media_type(url) or guess_type(name)[0] or PDF) == PDF:
            return {"type": "document", "source": _source(url), "title": name}
        case File():
            return _content_block(unreadable(part))
        case Foreign({"type": "file", "file": {"file_id": str(place)}}):
            is_address = place.startswith(("http://", "https://"))
            return {"type": "document", "source": _source(place) if is_address else {"type": "file", "file_id": place}}
    plain = plain_part(part)
    if plain is part:
        return part.data
    marker = {key: value for key, value in part.data.items() if key == "cache_control"}
    return {**_content_block(plain), **marker}


def _image_block(url: str) -> Block:
    """Convert an image to a block with its real media type, since Anthropic refuses a wrongly stated one."""
    source = _source(url)
    if source["type"] == "base64":
        found = (kind for start, kind in _IMAGE_TYPES.items() if source["data"].startswith(start))
        source = {**source, "media_type": next(found, source["media_type"])}
        if source["media_type"] not in _IMAGE_TYPES.values():
            return {"type": "text", "text": "[An image is attached here, but you cannot see images of its format.]"}
    return {"type": "image", "source": source}


def _source(url: str) -> Block:
    if kind := media_type(url):
        return {"type": "base64", "media_type": kind, "data": base64_in(url)}
    return {"type": "url", "url": url}
