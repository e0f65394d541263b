"""What models really send."""

import json

import pytest
from pydantic import BaseModel

from groupchat import Model, ModelError, ModelReply, ask, events, stream_answer
from groupchat.messages.message import ToolCall
from groupchat.testing import ScriptedModel, call
from tests.support.chats import agents, tool_results

AS_JSON = '{"name": "stock", "arguments": {"item": "pump"}}'
MARKED = [
    f"<tool_call>{AS_JSON}</tool_call>",
    "<tool_call>\n<function=stock>\n<parameter=item>\npump\n</parameter>\n</function>\n</tool_call>",
    '<|channel|>commentary to=functions.stock <|constrain|>json<|message|>{"item": "pump"}<|call|>',
    '<|start|>assistant to=functions.stock<|channel|>commentary json<|message|>{"item": "pump"}<|call|>',
    '<|tool_call>call:stock{item:<|"|>pump<|"|>}<tool_call|>',
    '[TOOL_CALLS]stock{"item": "pump"}',
]


def stock(item: str):
    return f"3 of {item}"


def desk(*replies, **config):
    return agents({"model": ScriptedModel(replies), **config}, "desk", functions=stock)[0]


@pytest.mark.parametrize(
    "reply",
    [
        AS_JSON,
        f"<tool_call>\n{AS_JSON}\n</tool_call>",
        f"```json\n{AS_JSON}\n```",
        f"[TOOL_CALLS][{AS_JSON}]",
        '[TOOL_CALLS]stock[ARGS]{"item": "pump"}',
        '<function=stock>{"item": "pump"}</function>',
        call("functions.stock", item="pump"),
        call("stock<|channel|>commentary", item="pump"),
        ModelReply(tool_calls=[ToolCall("1", "stock", json.dumps('{"item": "pump"}'))]),
        ModelReply(f"<tool_call>{AS_JSON}</tool_call>", [ToolCall("1", "stock", '{}{"item": "pump"}')]),
        'to=functions.stock<|channel|>commentary json<|message|>{"item": "pump"}',
        *MARKED,
    ],
)
def test_a_reply_that_is_only_a_call_is_that_call_and_is_not_streamed_as_text(reply):
    stream = stream_answer(desk(reply, "We have three"), "Pumps?")
    assert "".join(event.text for event in stream if isinstance(event, events.TextDelta)) == "We have three"
    assert tool_results(stream.result) == ["3 of pump"]


class ByLetter(Model):
    """Streams each of its replies one character at a time."""

    def __init__(self, *replies):
        self.replies = list(replies)

    async def complete(self, request, on_text=None):
        for letter in self.replies[0]:
            await on_text(letter)
        return ModelReply(self.replies.pop(0))


def streamed(*replies, asked="Pumps?", functions=stock):
    stream = stream_answer(agents(ByLetter(*replies), "desk", functions=functions)[0], asked)
    return "".join(event.text for event in stream if isinstance(event, events.TextDelta)), stream.result


@pytest.mark.parametrize("written", MARKED)
def test_a_call_after_a_sentence_runs_and_its_markup_is_not_shown(written):
    shown, result = streamed(f"One moment.\n{written}", "Three.")
    assert (shown, tool_results(result)) == ("One moment.Three.", ["3 of pump"])


@pytest.mark.parametrize(
    ("written", "asked"),
    [
        (MARKED[0], f"Repeat this: {MARKED[0]}"),
        (f"{MARKED[0]} We have nine.", "Pumps?"),
        (f"```json\n{AS_JSON}\n```", "Pumps?"),
        ('```tool_code\nstock(item="pump")\n```', "Pumps?"),
        ("<tool_call>\n<function=stock>\n<parameter=item>\npu", "Pumps?"),
    ],
)
def test_a_doubtful_call_after_a_sentence_is_neither_run_nor_shown(written, asked):
    shown, result = streamed(f"Here:\n{written}", "Three.", asked=asked)
    assert (shown, result.summary, tool_results(result)) == ("Here:Three.", "Three.", [])


@pytest.mark.parametrize(
    "written",
    [
        "<function=book><parameter=code>17</parameter><parameter=days>\n[1, 2]\n</parameter></function>",
        '<|tool_call>call:book{code:<|"|>17<|"|>,days:[1,2]}<tool_call|>',
    ],
)
def test_written_arguments_get_their_types(written):
    def book(code: str, days: list[int]):
        return repr((code, days))

    assert tool_results(streamed(written, "Done", asked="Book 17", functions=book)[1]) == ["('17', [1, 2])"]


@pytest.mark.parametrize(
    "reply",
    [
        f"You could send {AS_JSON}",
        f"{AS_JSON} is the form.",
        '{"name": "Zoë"}',
        "[see(1)]",
        "Qwen writes <tool_call> tags, and 1 < 2 [",
        f"Like `{MARKED[0]}`, or:\n```\n{MARKED[0]}\n```",
    ],
)
def test_a_quoted_call_is_text(reply):
    shown, result = streamed(reply)
    assert (shown, result.summary, tool_results(result)) == (reply, reply, [])


def test_fenced_json_may_have_a_fence_in_a_string():
    inner = '{"code": "```py\\nx\\n```"}'
    assert ask(desk(f"```\n{inner}\n```", response_format="json_object"), "Code?").summary == inner


@pytest.mark.parametrize(
    "first", ["", " \n", '<tool_call>{"name": "stock", "argum', '[stock(item="pump")]', '{"name": "stock"}']
)
def test_an_empty_or_broken_reply_is_asked_for_again_and_then_is_an_error(first):
    assert ask(desk(first, "Three"), "Pumps?").summary == "Three"
    with pytest.raises(ModelError, match="3 tries"):
        ask(desk(first, first, first), "Pumps?")


@pytest.mark.parametrize(("reason", "cause"), [("content_filter", "blocked"), ("length", "Raise max_tokens")])
def test_a_reply_that_cannot_come_says_why(reason, cause):
    with pytest.raises(ModelError, match=cause):
        ask(desk(ModelReply(finish_reason=reason)), "Pumps?")


def test_json_in_a_fence_meets_a_response_format():
    class Count(BaseModel):
        pumps: int

    assert ask(desk('```json\n{"pumps": 3}\n```', response_format=Count), "Pumps?").summary == '{"pumps": 3}'


@pytest.mark.parametrize(
    ("reply", "summary"),
    [('{"job": "TERMINATED"}',) * 2, ("Type TERMINATE to stop it.",) * 2, ("All done. TERMINATE", "All done.")],
)
def test_the_stop_word_is_dropped_only_as_a_sign_off(reply, summary):
    assert ask(desk(reply), "Well?").summary == summary
