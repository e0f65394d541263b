"""A server that refuses something is asked again without it, and is not sent it afterwards."""

import json
from base64 import b64encode
from itertools import pairwise

import pytest

from groupchat import LLMConfig, ModelError
from tests.providers.calling import ADD, HELLO, complete
from tests.support.model_server import failure

CALL = {"id": "c1", "type": "function", "function": {"name": "add", "arguments": "{}"}}
HISTORY = [
    {"role": "system", "content": "Rule one"},
    {"role": "user", "content": "Question"},
    {"role": "user", "content": "b: Remark"},
    {"role": "assistant", "content": "Thought"},
    {"role": "assistant", "content": None, "tool_calls": [CALL]},
    {"role": "tool", "tool_call_id": "c1", "content": "Result"},
    {"role": "user", "content": "Again"},
    {"role": "system", "content": "Rule two"},
]
SCHEMA = {"type": "object", "properties": {"total": {"type": "integer"}}}
IMAGE = {"type": "image_url", "image_url": {"url": "data:image/png;base64,U0VDUkVU"}}


def file(name, media_type, data=b"SECRET"):
    return {
        "type": "file",
        "file": {"filename": name, "file_data": f"data:{media_type};base64,{b64encode(data).decode()}"},
    }


def showing(*parts):
    return [{"role": "user", "content": [{"type": "text", "text": "Look"}, *parts]}]


def roles(body):
    return [message["role"] for message in body["messages"]]


def is_out_of_turn(body):
    order = roles(body)
    return "system" in order[1:] or any(a == b or (a, b) == ("tool", "user") for a, b in pairwise(order))


def has(text):
    return lambda body: text in json.dumps(body)


WORDS = ["Rule one", "Question", "Remark", "Thought", "Result", "Again", "Rule two"]
CASES = {
    "roles": (is_out_of_turn, "Conversation roles must alternate user/assistant", {}, HISTORY, WORDS),
    "system": (has('"system"'), "System role not supported", {}, HISTORY, WORDS),
    "usage": (has("stream_options"), "Extra inputs are not permitted: stream_options", {"stream": True}, HELLO, []),
    "limit": (has('"max_tokens"'), "Use 'max_completion_tokens' instead", {"max_tokens": 77}, HELLO, ["77"]),
    "schema": (
        has("json_schema"),
        "This response_format type is unavailable",
        {"response_format": SCHEMA},
        HELLO,
        ["total", "json_object"],
    ),
    "format": (
        has("response_format"),
        "response_format is not supported",
        {"response_format": SCHEMA},
        HELLO,
        ["total"],
    ),
    "image": (has("U0VDUkVU"), "image input is not supported", {}, showing(IMAGE), ["cannot see images"]),
    "file": (has("U0VDUkVU"), "unsupported content[].type", {}, showing(file("a.pdf", "application/pdf")), ["a.pdf"]),
}


@pytest.mark.parametrize(
    ("case", "path"), [*((case, "direct") for case in CASES), ("roles", "litellm"), ("image", "litellm")]
)
def test_it_is_mended_and_remembered(server, case, path):
    is_refused, reason, settings, messages, kept = CASES[case]
    server.refuse = lambda body: is_refused(body) and reason
    server.script("One", "Two")
    config = LLMConfig(server.config(path, model="mine", max_retries=0, **settings))
    assert complete(config, messages, [ADD]).content == "One"
    refusals = len(server.refused)
    assert complete(config, messages, [ADD]).content == "Two"
    assert 0 < refusals == len(server.refused)
    assert [word for word in kept if word not in json.dumps(server.requests[1])] == []


def test_a_guess_that_did_not_help_is_forgotten(server):
    server.script(*[failure(400, "Your role may not do this")] * 2, "Hi")
    config = LLMConfig(server.config())
    with pytest.raises(ModelError, match="may not do this"):
        complete(config, HISTORY)
    complete(config, HISTORY)
    assert list(map(is_out_of_turn, server.requests)) == [True, False, True]


@pytest.mark.parametrize(
    ("reason", "settings", "messages"),
    [
        ("Invalid schema for response_format: 'x' is not permitted", {"response_format": SCHEMA}, HELLO),
    ],
)
def test_a_mistake_of_the_program_is_not_taken_for_a_quirk(server, reason, settings, messages):
    server.script(failure(400, reason), "Never asked for")
    with pytest.raises(ModelError, match=reason):
        complete(server.config(**settings), messages)


@pytest.mark.parametrize("path", ["direct", "anthropic", "responses", "gemini"])
@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16"])
def test_a_text_file_is_sent_as_its_text(server, path, encoding):
    server.script("Hi")
    complete(server.config(path), showing(file("menu.csv", "text/csv", "café,3".encode(encoding))))
    assert "menu.csv:\\ncafé,3" in json.dumps(server.requests[0], ensure_ascii=False)


@pytest.mark.parametrize(
    ("path", "model", "part"),
    [
        ("direct", "deepseek/deepseek-v4-pro", IMAGE),
        ("direct", "groq/llama-3.3-70b-versatile", file("a.pdf", "application/pdf")),
        ("anthropic", "claude-haiku-4-5", file("a.zip", "application/zip")),
    ],
)
def test_what_a_model_is_known_not_to_read_becomes_a_note(server, path, model, part):
    server.script("Hi")
    complete(server.config(path, model=model), showing(part))
    sent = json.dumps(server.requests[0])
    assert "is attached here, but you cannot" in sent and "U0VDUkVU" not in sent


@pytest.mark.parametrize(
    "settings",
    [
        {"tool_choice": "required"},
        {"extra_body": {"tool_choice": "required"}},
        {"litellm_params": {"tool_choice": "required"}},
    ],
)
def test_an_override_removes_a_field_wherever_the_config_has_it(server, settings):
    server.script("One", "Two", "Three")
    config = LLMConfig(server.config(**settings))
    for overrides in (None, {"tool_choice": None}, {"tool_choice": "none"}):
        complete(config, tools=[ADD], overrides=overrides)
    assert [body.get("tool_choice") for body in server.requests] == ["required", None, "none"]
