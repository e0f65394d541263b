"""Anthropic Messages and OpenAI Responses, held against the official SDKs' types and against LiteLLM."""

import json
from collections.abc import Iterator
from functools import cache

import pytest
from pydantic import BaseModel, Field, TypeAdapter

from groupchat import GroupChatError, with_images
from tests.support.chats import agents, chat, group, tool_results
from tests.support.model_server import KEY, Raw, Say

both_dialects = pytest.mark.parametrize("path", ["anthropic", "responses"])
PDF = {"type": "file", "file": {"filename": "bill.pdf", "file_data": "data:application/pdf;base64,JVBERi0="}}


class Answer(BaseModel):
    total: int = Field(ge=0)
    note: str | None = None


def add(x: int, y: int = 0):
    """Add two numbers."""
    return x + y


def whole_chat(server, config, thinking=None):
    """An image, a file, text beside two calls, their results, and a reply in a format."""
    two_calls = [("add", {"x": 1, "y": 2}), ("add", {"x": 3})]
    server.script(Say("Let me add.", two_calls, thinking=thinking), Say('{"total": 6}', thinking=thinking))
    opening = with_images("Add these up.", b"\x89PNG....")
    opening["content"].append(PDF)
    result = chat(group(*agents({**config, "response_format": Answer}, "a", functions=add)), [opening])
    assert (tool_results(result), result.summary) == (["3", "3"], '{"total": 6}')
    return server.requests[-1]


@cache
def sdk_types(path):
    if path == "anthropic":
        from anthropic.types import Message, MessageCreateParams, RawMessageStreamEvent

        return [TypeAdapter(kind) for kind in (MessageCreateParams, Message, RawMessageStreamEvent)]
    from openai.types.responses import Response, ResponseCreateParams, ResponseStreamEvent

    return [TypeAdapter(kind) for kind in (ResponseCreateParams, Response, ResponseStreamEvent)]


def walked(value):
    """Pydantic checks an `Iterable` only as it is read."""
    if isinstance(value, dict):
        return {key: walked(inner) for key, inner in value.items()}
    return [walked(inner) for inner in value] if isinstance(value, list | Iterator) else value


@pytest.mark.slow
@pytest.mark.parametrize("stream", [False, True])
@pytest.mark.parametrize(
    ("path", "settings"),
    [
        ("anthropic", {"thinking_budget": 1024, "stop": "END", "user": "u1", "parallel_tool_calls": False}),
        ("anthropic", {"model": "claude-sonnet-5-5", "reasoning_effort": "high", "prompt_cache": "1h"}),
        ("anthropic", {"tool_choice": {"type": "function", "function": {"name": "add"}}, "max_tokens": 99}),
        ("responses", {"reasoning_effort": "low", "verbosity": "low", "max_tokens": 99, "service_tier": "flex"}),
        ("responses", {"tool_choice": {"type": "function", "function": {"name": "add"}}, "temperature": 0.5}),
    ],
)
def test_the_sdk_takes_our_requests_and_the_replies_that_we_are_tested_on(server, path, settings, stream):
    whole_chat(server, server.config(path, stream=stream, **settings), thinking="I must add.")
    request, reply, event = sdk_types(path)
    for body in server.requests:
        assert walked(request.validate_python(body, extra="forbid")) == body
    for whole, events in server.sent:
        reply.validate_python(whole, extra="forbid")
        for one in events:
            event.validate_python(one, extra="forbid")


def without(value, *keys):
    if isinstance(value, dict):
        return {key: without(inner, *keys) for key, inner in value.items() if key not in keys}
    return [without(inner, *keys) for inner in value] if isinstance(value, list) else value


def both_bodies(server, path, **settings):
    configs = server.config(path, **settings), server.config(path, transport="litellm", **settings)
    return [without(whole_chat(server, config), "id", "tool_use_id", "call_id") for config in configs]


def test_anthropic_is_sent_what_litellm_would_send_but_for_these_differences(server):
    settings = {"temperature": 0.5, "stop": ["END"], "user": "u1", "parallel_tool_calls": False}
    ours, theirs = both_bodies(server, "anthropic", prompt_cache="off", **settings)
    assert ours["messages"][0]["content"][2].pop("title") == "bill.pdf"  # LiteLLM drops a file's name
    assert theirs["tools"][0].pop("type", "custom") == "custom"  # which is the default
    # LiteLLM has the format under its older name, and words a bound in another way.
    our_format = ours.pop("output_config")["format"]
    their_format = theirs.pop("output_format", None) or theirs.pop("output_config")["format"]
    assert without(our_format, "description") == without(their_format, "description")
    assert ours.pop("stream")  # a reply of this size may take longer than a silent connection lasts
    assert ours == theirs


def test_responses_is_sent_what_litellm_would_send_but_for_these_differences(server):
    ours, theirs = both_bodies(server, "responses", reasoning_effort="low", max_tokens=99)
    assert (ours.pop("store"), ours.pop("include")) == (False, ["reasoning.encrypted_content"])
    assert ours.pop("prompt_cache_key")
    assert (ours["tools"][0].pop("strict"), theirs["tools"][0].pop("strict")) == (False, None)
    # The same words, in the protocol's two ways to say them.
    assert ours.pop("instructions") == theirs["input"].pop(0)["content"][0]["text"]
    assert ours["input"][1].pop("content") == theirs["input"][1].pop("content")[0]["text"]
    assert ours == theirs


@pytest.mark.parametrize(
    ("settings", "sent"),
    [
        ({"reasoning_effort": "high", "max_tokens": 4000}, {"thinking": {"type": "enabled", "budget_tokens": 2000}}),
        ({"model": "claude-sonnet-5-5", "thinking_budget": 2000}, {"output_config": {"effort": "medium"}}),
        ({"tool_choice": "required", "max_completion_tokens": 9}, {"tool_choice": {"type": "any"}, "max_tokens": 9}),
        ({"extra_body": {"inference_geo": "us"}}, {"inference_geo": "us"}),
    ],
)
def test_settings_in_the_words_of_anthropic(server, settings, sent):
    server.script("Hi")
    chat(group(*agents(server.config("anthropic", **settings), "a", functions=add)))
    assert sent.items() <= server.requests[0].items()
    assert (server.paths, server.headers[0]["x-api-key"]) == (["/v1/messages"], KEY)


@pytest.mark.parametrize(
    ("settings", "cause"),
    [
        ({"model": "claude-sonnet-5-5", "temperature": 0}, "takes no temperature"),
        ({"model": "claude-sonnet-5-5", "tool_choice": "required"}, "Remove tool_choice"),
        ({"thinking_budget": 2000, "max_tokens": 2000}, "over the thinking budget"),
        ({"transport": "direct", "seed": 1}, "no field for 'seed'"),
    ],
)
def test_what_claude_would_refuse_is_refused_with_no_call(server, settings, cause):
    with pytest.raises(GroupChatError, match=cause):
        chat(group(*agents(server.config("anthropic", **settings), "a", functions=add)))
    assert server.requests == []


@both_dialects
@pytest.mark.parametrize(("kind", "attempts"), [("overloaded_error", 2), ("invalid_request_error", 1)])
def test_an_error_in_the_middle_of_a_stream(server, path, kind, attempts):
    event = json.dumps({"type": "error", "error": {"type": kind, "message": "Not now"}})
    server.respond = lambda body: Raw(200, f"data: {event}\n\n", {"Content-Type": "text/event-stream"})
    with pytest.raises(GroupChatError, match="Not now"):
        chat(group(*agents(server.config(path, stream=True, max_retries=1), "a")))
    assert len(server.requests) == attempts
