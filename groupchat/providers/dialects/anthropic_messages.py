"""Anthropic's Messages API."""

from __future__ import annotations

import zlib
from collections.abc import Callable, Mapping, Sequence
from functools import partial
from typing import Any

from groupchat._util.structs import Struct
from groupchat.messages.message import to_json
from groupchat.models.calls import ModelReply
from groupchat.models.catalog import facts_about
from groupchat.models.prompt import GO_ON, Entry, encode_entries, memoized_each
from groupchat.models.settings import ModelSettings
from groupchat.providers.dialects.anthropic_blocks import ClaudeTurn, checksum, encode_tool, encode_turn
from groupchat.providers.dialects.anthropic_fields import (
    SENDABLE,
    anthropic_fields,
    output_format,
    output_limit,
    refuses_budgets,
)
from groupchat.providers.dialects.anthropic_replies import MessageStream, read_message
from groupchat.providers.dialects.audience import Audience, encoder_for
from groupchat.providers.dialects.base import Dialect, Options, Outgoing, merge_extra_body, open_object
from groupchat.providers.dialects.fields import format_in_words, keys_outside, schema_in

_MOST_TOKENS_UNSTREAMED = 21_333  # Anthropic's SDK reckons that more may take over ten minutes
_MARKERS = {
    "5m": b',"cache_control":{"type":"ephemeral"}}',
    "1h": b',"cache_control":{"type":"ephemeral","ttl":"1h"}}',
    "off": b"",
}
_OPENINGS = {"user": b']},{"role":"user","content":[', "assistant": b']},{"role":"assistant","content":['}
# Some servers refuse a history with calls in it when no tool is declared.
_NO_TOOLS = b',"tools":[{"name":"unavailable","input_schema":{"type":"object"}}],"tool_choice":{"type":"none"}'


class _Fixed(Struct):
    """What all requests with the same options share."""

    head: bytes
    more_instructions: str
    marker: bytes  # in place of a block's closing brace
    encode_turn: Callable[[Entry], ClaudeTurn]


class AnthropicMessages(Dialect):
    name = "anthropic"
    path = "/messages"
    headers = {"Anthropic-Version": "2023-06-01"}  # noqa: RUF012

    @classmethod
    def unsendable(cls, settings: ModelSettings) -> list[str]:
        keys = keys_outside(settings, SENDABLE)
        if any(tool.get("type", "function") != "function" for tool in settings.get("tools", ())):
            keys.append("tools")  # its own tools need beta headers, which LiteLLM keeps track of
        return keys

    def must_stream(self, fields: Mapping[str, Any]) -> bool:
        return output_limit(fields, facts_about(self.endpoint.label)) > _MOST_TOKENS_UNSTREAMED

    def encode(self, request: Outgoing) -> bytes:
        fixed = request.options.memoized(self._fixed)
        turns, system, tools = self._encode_parts(request)
        blocks = [turn.blocks for turn in turns]
        if "bound_reasoning" in request.options.quirks:
            stale = _count_stale_turns(turns, zlib.crc32(system + tools))
            blocks[:stale] = [turn.without_thinking for turn in turns[:stale]]
        is_marked_by_program = b'"cache_control":' in system + tools or any([turn.has_marker for turn in turns])  # noqa: C419
        if fixed.marker and not is_marked_by_program:
            for index in _pick_cached_turns(turns, request):
                blocks[index] = blocks[index][:-1] + fixed.marker
            if system:
                system = system[:-1] + fixed.marker
            elif tools:
                tools = tools[:-1] + fixed.marker
        body = [fixed.head]
        if system:
            body.append(b',"system":[%b]' % system)
        if tools:
            body.append(b',"tools":[%b]' % tools)
        elif any(turn.has_calls for turn in turns):
            body.append(_NO_TOOLS)
        body.append(b',"messages":[%b]}' % _encode_messages(turns, blocks))
        return b"".join(body)

    def read(self, body: Any, request: Outgoing) -> ModelReply:
        reply = read_message(body, self.endpoint.label)
        if reply.provider_fields:
            turns, system, tools = self._encode_parts(request)
            behind = zlib.crc32(system + tools)
            for turn in turns:
                behind = checksum(turn, behind)
            reply.provider_fields["behind"] = behind
        return reply

    def stream_reader(self, request: Outgoing) -> MessageStream:
        return MessageStream(partial(self.read, request=request))

    def _encode_parts(self, request: Outgoing) -> tuple[list[ClaudeTurn], bytes, bytes]:
        """Encode a request's turns, system blocks and tools.

        Few models take a system turn among the messages, so any such turn joins the system blocks.
        """
        fixed = request.options.memoized(self._fixed)
        prompt = request.prompt
        encode = fixed.encode_turn
        every_turn = encode_entries(encode, prompt.entries)
        turns = [turn for turn in every_turn if turn.blocks and turn.role != "system"]
        texts = (prompt.instructions, fixed.more_instructions)
        system = [b'{"type":"text","text":%b}' % to_json(text) for text in texts if text.strip()]
        if len(turns) < len(every_turn):
            system += [turn.blocks for turn in every_turn if turn.blocks and turn.role == "system"]
        if not turns or turns[-1].role == "assistant":
            turns.append(GO_ON.memoized(encode))
        tools = memoized_each(encode_tool, prompt.tools)
        return turns, b",".join(system), b",".join(tools)

    def _fixed(self, options: Options) -> _Fixed:
        facts = facts_about(self.endpoint.label)
        needs_effort = "no_thinking_budget" in options.quirks or refuses_budgets(self.endpoint.model, facts)
        fields = {"model": self.endpoint.model, **anthropic_fields(options.fields, facts, needs_effort)}
        more_instructions = ""
        if wanted := options.fields.get("response_format"):
            if enforced := output_format(schema_in(wanted), facts):
                fields["output_config"] = {**fields.get("output_config", {}), "format": enforced}
            else:
                more_instructions = format_in_words(wanted)
        if options.stream:
            fields["stream"] = True
        marker = _MARKERS[self.settings.get("prompt_cache", "5m")]
        if "no_cache_markers" in options.quirks or "cache_control" in options.extra_body:
            marker = b""
        head = open_object(merge_extra_body(fields, options.extra_body))
        encode = encoder_for(encode_turn, Audience.at(self.endpoint, options.quirks))
        return _Fixed(head, more_instructions, marker, encode)


def _pick_cached_turns(turns: Sequence[ClaudeTurn], request: Outgoing) -> list[int]:
    """Pick the turns that get a cache marker.

    Writing to the cache costs extra, so a turn is marked only if the prompt up to it was sent before or will be sent
    again.
    """
    last = len(turns) - 1
    if request.purpose == "selection":
        places = [last - 1]  # the question behind it moves on
    elif request.purpose == "reply":
        # A marker finds an earlier one only within 20 blocks, and the other agents may have said more than that.
        own_turn = next((index for index in range(last, 0, -1) if turns[index].role == "assistant"), 0)
        places = [own_turn - 1, last]
    else:
        places = []
    return [index for index in places if index >= 0 and turns[index].role == "user"]


def _count_stale_turns(turns: Sequence[ClaudeTurn], before: int) -> int:
    """Count the leading turns that must lose their thinking, because the prompt before it has changed.

    Anthropic lets the oldest thinking be dropped, but none from the middle.
    """
    stale = 0
    for index, turn in enumerate(turns):
        if turn.blocks is not turn.without_thinking and turn.thought_behind != before:
            stale = index + 1
        before = checksum(turn, before)
    return stale


def _encode_messages(turns: Sequence[ClaudeTurn], blocks: Sequence[bytes]) -> bytes:
    """Encode the turns as messages, joining those of one role that follow each other."""
    pieces = []
    role = None
    for turn, encoded in zip(turns, blocks, strict=True):
        pieces.append(b"," if turn.role == role else _OPENINGS[turn.role])
        pieces.append(encoded)
        role = turn.role
    pieces[0] = pieces[0].removeprefix(b"]},")
    pieces.append(b"]}")
    return b"".join(pieces)
