"""Coverage-guided fuzzing of the parsers. It needs atheris, and is no part of the test suite.

python tests/fuzz.py expression|template|stream -max_total_time=600
"""

import json
import string
import sys
import tempfile
from contextlib import suppress
from datetime import date
from pathlib import Path

import atheris

with atheris.instrument_imports(include=["groupchat.expressions", "groupchat.context.template", "groupchat.providers"]):
    from groupchat.context.template import ContextStr
    from groupchat.errors import DefinitionError, ExpressionError, ExpressionSyntaxError
    from groupchat.expressions import ContextExpression
    from groupchat.messages.message import to_json
    from groupchat.providers.clients.sse import EventReader
    from groupchat.providers.dialects.anthropic_replies import MessageStream, read_message
    from groupchat.providers.dialects.chat_replies import ChatStream
    from groupchat.providers.dialects.failures import AttemptError, read_with
    from groupchat.providers.dialects.responses_replies import ResponseStream

VALUES = {"a": 3, "b": "text", "c": [1, "x"], "d": {"k": None, "n": 2.5}, "e": None, "t": date(2024, 1, 2)}


def expression(text):
    try:
        parsed = ContextExpression(text)
    except ExpressionSyntaxError as error:
        assert str(error).endswith("^")
        return
    assert ContextExpression(str(parsed.tree)).tree == parsed.tree
    with suppress(ExpressionError):
        assert isinstance(parsed.evaluate(VALUES), bool)


def template(text):
    try:
        filled = ContextStr(text).format(VALUES)
    except (DefinitionError, ExpressionError):
        return
    try:
        fields = [(name, spec) for _, name, spec, _ in string.Formatter().parse(text) if name is not None]
        if any(name not in ("a", "b", "c[0]", "d[n]") or len(spec) > 5 or "{" in spec for name, spec in fields):
            return
        expected = text.format(**VALUES)
    except (ValueError, TypeError):
        return
    assert filled == expected


def stream(text):
    data, whole, split = text.encode(errors="surrogateescape"), EventReader(), EventReader()
    events, size = whole.feed(data) + whole.close(), len(data) % 7 + 1
    assert [
        one for at in range(0, len(data), size) for one in split.feed(data[at : at + size])
    ] + split.close() == events
    _read_events(events, ChatStream("model"))
    _read_events(events, MessageStream(lambda message: read_message(message, "model")))
    _read_events(events, ResponseStream("model"))


def _read_events(events, streamed):
    with suppress(AttemptError):
        for event in events:
            try:
                chunk = json.loads(event.decode(errors="replace"), strict=False)
            except (ValueError, RecursionError):
                continue
            read_with(streamed.add, chunk).encode()
        streamed.end()
        reply = read_with(streamed.finish)
        "".join([reply.content, *(call.id + call.name + call.arguments for call in reply.tool_calls)]).encode()
        json.loads(to_json([reply.finish_reason, reply.provider_fields, [c.provider_fields for c in reply.tool_calls]]))


def _chunks(*deltas):
    return "".join(f"data: {json.dumps({'choices': [{'delta': delta}]})}\n\n" for delta in deltas)


def _events(*events):
    return "".join(f"data: {json.dumps(event)}\n\n" for event in events)


SEEDS = {
    stream: [
        _events(
            {"type": "content_block_start", "index": 0, "content_block": {"type": "thinking", "thinking": ""}},
            {"type": "content_block_delta", "index": 0, "delta": {"type": "signature_delta", "signature": "s"}},
            {"type": "content_block_start", "index": 1, "content_block": {"type": "tool_use", "id": "1", "name": "f"}},
            {"type": "message_delta", "delta": {"stop_reason": "tool_use"}, "usage": {"output_tokens": 1}},
            {"type": "message_stop"},
        ),
        _events(
            {"type": "response.output_item.done", "item": {"type": "reasoning", "encrypted_content": "e"}},
            {"type": "response.output_item.done", "item": {"type": "message", "content": [{"type": "t", "text": "a"}]}},
            {"type": "response.completed", "response": {"usage": {"input_tokens": 1}}},
        ),
        _chunks({"content": "a\ud83d"}, {"refusal": "no", "reasoning_content": [{"type": "text", "text": "b"}]}),
        _chunks(*[{"tool_calls": [{"index": 0, "id": "1", "function": {"name": "f", "arguments": "{}"}}]}] * 2),
        _chunks({"thinking_blocks": [{"thinking": "x"}, {"signature": "s"}], "extra_content": {"k": 1.5}}),
        ': open\r\ndata: {"choices":[{"finish_reason":"stop"}],"usage":{"prompt_tokens":1,"cost":2}}\r\n\r\n',
        'error: {"code":400,"message":"too long","type":"invalid_request_error"}\n\ndata: [DONE]',
    ],
    expression: [
        "not ${a} and (${b} == 'x\\n\\x41\\N{DASH}' || len(${c}) >= -1.5e3) # why",
        '!${d.k} & ${c.0} not in [0x1f, r"y", None, true] | ${e} is not None',
        "1 < -${a} <= (${e} or 2) != '''${t}''' 'z'",
    ],
    template: ['{a:>4} {b!r} {{a}} {c[0]} {d[n]:.2f} {"x": {"y": {a}}}', "{t:%Y} {b:{a}} {d.k} {first name} {a: 7}"],
}

if __name__ == "__main__":
    target = {"expression": expression, "template": template, "stream": stream}[sys.argv[1]]
    corpus = Path(tempfile.mkdtemp())
    for number, seed in enumerate(SEEDS[target]):
        (corpus / str(number)).write_text(seed)
    atheris.Setup([sys.argv[0], str(corpus), *sys.argv[2:]], lambda data: target(data.decode(errors="surrogateescape")))
    atheris.Fuzz()
