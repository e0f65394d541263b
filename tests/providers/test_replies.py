"""Why a reply ended, and reasoning in and beside its text."""

import json
from random import Random

import pytest
from hypothesis import given
from hypothesis import strategies as st

from groupchat import LLMConfig, ModelError
from groupchat.providers.clients.reasoning_text import ReasoningSplitter, strip_reasoning
from tests.providers.calling import complete, into
from tests.support.chats import agents, chat, group
from tests.support.model_server import Raw, Say, failure

both_ways = pytest.mark.parametrize("stream", [False, True])


@both_ways
@pytest.mark.parametrize(
    ("path", "said", "known_as"),
    [
        ("direct", "eos", "stop"),
        ("direct", "model_length", "length"),
        ("direct", "something_new", "incomplete"),
        ("anthropic", "stop_sequence", "stop"),
        ("anthropic", "model_context_window_exceeded", "length"),
        ("anthropic", "refusal", "refusal"),
        ("anthropic", "schema_enforcement_failed", "incomplete"),
        ("responses", "max_output_tokens", "length"),
        ("responses", "content_filter", "content_filter"),
        ("responses", "steered", "incomplete"),
    ],
)
def test_stop_reasons_have_six_names(server, path, said, known_as, stream):
    server.script(Say("Some", finish=said))
    assert complete(server.config(path, stream=stream)).finish_reason == known_as


@both_ways
@pytest.mark.parametrize(("said", "known_as"), [("UNEXPECTED_TOOL_CALL", "incomplete"), ("SAFETY", "content_filter")])
def test_geminis_own_reason_is_not_lost_in_litellm(server, said, known_as, stream):
    body = {"candidates": [{"content": {"role": "model", "parts": [{"text": "Some"}]}, "finishReason": said}]}
    body["usageMetadata"] = {"promptTokenCount": 1, "candidatesTokenCount": 1, "totalTokenCount": 2}
    streamed = Raw(200, f"data: {json.dumps(body)}\n\n", {"Content-Type": "text/event-stream"})
    server.script(streamed if stream else Raw(200, body))
    assert complete(server.config("gemini", stream=stream)).finish_reason == known_as


@pytest.mark.parametrize(
    "broken",
    [
        Say("It is in th", finish="insufficient_system_resource"),
        Raw(400, {"error": {"message": "Failed to call a function", "code": "tool_use_failed"}}),
        failure(400, x_should_retry="true"),
    ],
)
def test_a_reply_that_broke_off_is_asked_for_again(server, broken):
    server.script(broken, "Whole")
    assert complete(server.config()).content == "Whole"


@pytest.mark.parametrize(
    ("refusal", "cause"),
    [
        (failure(500, "Broken", x_should_retry="false"), "Broken"),
        (Raw(429, {"error": {"message": "Slow", "details": [{"retryDelay": "90s"}]}}), "wait of 90 s"),
        (Raw(400, {"error": {"message": "No", "metadata": {"raw": "prompt is too long"}}}), "context window"),
    ],
)
def test_what_an_error_says_is_heeded(server, refusal, cause):
    server.script(refusal, "Never asked for")
    with pytest.raises(ModelError, match=cause):
        complete(server.config())


@pytest.mark.parametrize("path", ["direct", "litellm", "anthropic", "responses"])
@pytest.mark.parametrize(
    "reply", [Say("It is 4.", thinking="Two and two."), Say("<think>Two and two.</think>\nIt is 4.")]
)
def test_reasoning_is_streamed_apart_from_the_answer(server, path, reply):
    server.script(reply)
    text, reasoning = [], []
    answer = complete(server.config(path), on_text=into(text), on_reasoning=into(reasoning))
    assert (answer.content, "".join(text), "".join(reasoning)) == ("It is 4.", "It is 4.", "Two and two.")


@pytest.mark.parametrize(
    ("written", "answer"),
    [
        (" <think>\nHm\n</think>\n\nYes", "Yes"),
        ("<think>Cut off in mid-thou", ""),
        ("The template opened it.\n</think>\nYes", "Yes"),
        ("Hm.</think>Yes, and </think> is its tag", "Yes, and </think> is its tag"),
        ("Write <think>\nand\n</think>", None),
        ("It ends at </think> always", None),
        ('{"tag": "</think>"}', None),
        ("```\n</think>\n```", None),
        ("<thin", None),
        ("<|channel>thought\nHm<channel|>Yes", "Yes"),
        ("[THINK]Hm[/THINK]Yes [1]", "Yes [1]"),
        ("<|channel|>analysis<|message|>Hm<|end|><|start|>assistant<|channel|>final<|message|>Yes<|return|>", "Yes"),
        ("Hm.<|end|><|start|>assistant<|channel|>final<|message|>Yes", "Yes"),
    ],
)
def test_think_tags(server, written, answer):
    server.script(written)
    assert complete(server.config()).content == (written if answer is None else answer)


TOKENS = ["<think>", "</think>", "[THINK]", "[/THINK]", "<|channel|>final<|message|>", "<|end|>", "<|start|>assistant"]


@given(st.lists(st.sampled_from([*TOKENS, "<", "[", "a", " ", "\n", "`"])), st.integers(1, 9), st.booleans())
def test_think_tags_are_found_however_a_stream_is_cut(pieces, size, holds_back):
    text, splitter, shown = "".join(pieces), ReasoningSplitter(holds_back), ""
    for start in range(0, len(text), size):
        piece = splitter.add(text[start : start + size])
        shown = piece if splitter.takes_back else shown + piece
        splitter.takes_back = False
    assert shown + splitter.flush() == strip_reasoning(text)


def test_reasoning_with_no_opening_tag_is_taken_back_once_and_then_held(server):
    server.script(*["Let me see.\n</think>\nYes."] * 2)
    config, first, second = LLMConfig(server.config()), [], []
    complete(config, on_text=into(first), on_retry=into(first))
    complete(config, on_text=into(second), on_retry=into(second))
    assert "was its reasoning" in first[-2] and first[-1] == "Yes." and second == ["Yes."]


def damaged(value, dice):
    """The same JSON, but that now and then a value is of another kind, or a key is gone."""
    if dice.random() < 0.04:
        return dice.choice([None, 7, -1.5, "text", "\ud83d", [], [None], {}, {"type": 3}, True])
    if isinstance(value, dict):
        return {key: damaged(inner, dice) for key, inner in value.items() if dice.random() > 0.03}
    return [damaged(inner, dice) for inner in value] if isinstance(value, list) else value


@pytest.mark.slow
@both_ways
@pytest.mark.parametrize("path", ["direct", "anthropic", "responses"])
def test_a_reply_of_any_shape_is_used_or_is_a_model_error(server, path, stream):
    def add():
        return 3

    server.respond = lambda body: "Done"
    server.script(Say("Let me add.", [("add", {})], thinking="Hm."))
    pattern = group(*agents(server.config(path, stream=stream, max_retries=0), "a", functions=add))
    chat(pattern)
    whole, events = server.sent[0]
    outcomes = set()
    for dice in map(Random, range(400)):
        lines = "".join(f"data: {json.dumps(damaged(event, dice))}\n\n" for event in events if event != "[DONE]")
        body = lines if stream else json.dumps(damaged(whole, dice))
        server.script(Raw(200, body, {"Content-Type": "text/event-stream" if stream else "application/json"}))
        try:
            chat(pattern).state.model_dump_json()
            outcomes.add("used")
        except ModelError:
            outcomes.add("refused")
    assert outcomes == {"used", "refused"}
