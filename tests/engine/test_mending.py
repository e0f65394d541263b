"""What models really send."""

import pytest
from pydantic import BaseModel

from groupchat import ModelError, ModelReply, ask, events, stream_answer
from groupchat.testing import ScriptedModel, call
from tests.support.chats import agents, tool_results

AS_JSON = '{"name": "stock", "arguments": {"item": "pump"}}'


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
    ],
)
def test_a_reply_that_is_only_a_call_is_that_call_and_is_not_streamed_as_text(reply):
    stream = stream_answer(desk(reply, "We have three"), "Pumps?")
    assert "".join(event.text for event in stream if isinstance(event, events.TextDelta)) == "We have three"
    assert tool_results(stream.result) == ["3 of pump"]


@pytest.mark.parametrize(
    "reply", [f"You could send {AS_JSON}", f"{AS_JSON} is the form.", '{"name": "Zoë"}', "[see(1)]"]
)
def test_a_quoted_call_is_text(reply):
    result = ask(desk(reply), "How?")
    assert (result.summary, tool_results(result)) == (reply, [])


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
