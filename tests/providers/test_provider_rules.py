"""Rules that providers and their SDKs have for requests, replies and connections."""

import json
import socket

import pytest

from compat.ag2.options import LLMConfig as CompatConfig
from groupchat import ContextLengthError, DefinitionError, LLMConfig, ModelError, ask
from tests.providers.calling import ADD, complete, into
from tests.support.chats import agents, tool_results
from tests.support.model_server import Raw, Say, calls, failure

NEEDS_RESPONSES = "To use function tools, use /v1/responses or set reasoning_effort to 'none'."


@pytest.mark.parametrize(
    ("settings", "path", "model"),
    [
        ({"model": "gpt-5.6"}, "/v1/responses", "gpt-5.6"),
        ({"model": "azure/shop", "base_url": None}, "/openai/v1/responses", "shop"),
    ],
)
def test_a_model_that_needs_the_responses_api_moves_there_for_good(server, settings, path, model):
    config = server.config(**settings)
    config = LLMConfig({**config, "base_url": config["base_url"] or server.origin})
    server.script(failure(400, NEEDS_RESPONSES), "One", "Two")
    assert [complete(config, tools=[ADD]).content for _ in range(2)] == ["One", "Two"]
    assert (server.paths[1:], server.requests[-1]["model"]) == ([path, path], model)


def test_where_there_is_no_responses_api_reasoning_is_turned_off(server):
    server.script(failure(400, NEEDS_RESPONSES), failure(404), "One")
    complete(server.config(model="gpt-5.6"), tools=[ADD])
    assert server.requests[-1]["reasoning_effort"] == "none"


def test_an_effort_that_the_config_sets_is_never_turned_off(server):
    server.script(failure(400, NEEDS_RESPONSES), failure(404))
    with pytest.raises(ModelError, match="/v1/responses"):
        complete(server.config(model="gpt-5.6", reasoning_effort="high"), tools=[ADD])


def test_every_array_has_items(server):
    def route(stops: list[tuple[str, int]]):
        return repr(stops)

    server.script(calls("route", stops=[["Oslo", 2]]), "Done")
    result = ask(agents(server.config(), "desk", functions=route)[0], "Go to Oslo")
    stop = server.requests[0]["tools"][0]["function"]["parameters"]["properties"]["stops"]["items"]
    assert stop["items"] == {"anyOf": [{"type": "string"}, {"type": "integer"}]}
    assert tool_results(result) == ["[('Oslo', 2)]"]


def test_under_compat_a_schema_changes_only_after_a_refusal(server):
    tool = {"type": "function", "function": {"name": "f", "parameters": {"properties": {"a": {"type": "array"}}}}}
    server.script(failure(400, "Invalid schema for function 'f': array schema missing items."), "Done")
    complete(CompatConfig(server.config()), tools=[tool])
    assert ['"items"' in json.dumps(body) for body in server.requests] == [False, True]


def test_claude_is_given_aliases_and_the_tool_its_own_names(server):
    def order(größe: str, grosse: str, 色: str):
        return größe + grosse + 色

    server.script(calls("order", grosse_1="a", grosse="b", parameter="c"), "Done")
    result = ask(agents(server.config("anthropic"), "desk", functions=order)[0], "Order")
    assert tool_results(result) == ["abc"]
    schema = server.requests[1]["tools"][0]["input_schema"]
    earlier_call = server.requests[1]["messages"][1]["content"][0]["input"]
    assert list(schema["properties"]) == schema["required"] == list(earlier_call)


def message(text, phase):
    return {"type": "message", "id": phase, "phase": phase, "content": [{"type": "output_text", "text": text}]}


def stream_of(*items):
    events = []
    for item in items:
        events.append({"type": "response.output_item.added", "item": item})
        events.append({"type": "response.output_text.delta", "delta": item["content"][0]["text"]})
        events.append({"type": "response.output_item.done", "item": item})
    events.append({"type": "response.completed", "response": {"output": items}})
    return Raw(200, "".join(f"data: {json.dumps(one)}\n\n" for one in events), {"Content-Type": "text/event-stream"})


@pytest.mark.parametrize(("phases", "answer"), [(["commentary", "final_answer"], "1"), (["commentary"], "0")])
def test_commentary_is_the_text_only_without_a_final_answer(server, phases, answer):
    server.script(stream_of(*(message(str(at), phase) for at, phase in enumerate(phases))))
    pieces = []
    reply = complete(server.config("responses"), on_text=into(pieces))
    assert reply.content == "".join(pieces) == answer
    assert [slot["fields"]["phase"] for slot in reply.provider_fields["layout"]] == phases


@pytest.mark.parametrize("code", ["bio_policy", "invalid_image_url", "data_residency_mismatch"])
def test_a_verdict_on_the_request_is_not_retried(server, code):
    server.respond = lambda body: Raw(200, {"status": "failed", "error": {"code": code, "message": "No."}})
    with pytest.raises(ModelError):
        complete(server.config("responses"))
    assert len(server.requests) == 1


def test_vllms_reasoning_goes_back_with_its_call(server):
    call = {"id": "c1", "function": {"name": "stock", "arguments": "{}"}}
    server.script(Raw(200, {"choices": [{"message": {"reasoning": "Count first", "tool_calls": [call]}}]}), "Done")

    def stock():
        return 3

    ask(agents(server.config(), "desk", functions=stock)[0], "How many?")
    assert server.requests[1]["messages"][-2]["reasoning"] == "Count first"


@pytest.mark.parametrize(("model", "kind"), [("claude-sonnet-9-1", "adaptive"), ("minimax-m2", "enabled")])
def test_a_claude_that_the_catalog_lacks_is_given_an_effort(server, model, kind):
    server.script("Done")
    complete(server.config("anthropic", model=model, thinking_budget=2000))
    assert server.requests[0]["thinking"]["type"] == kind


@pytest.mark.parametrize(("settings", "streams"), [({}, True), ({"max_tokens": 900}, None), ({"stream": False}, None)])
def test_a_reply_that_may_be_long_is_streamed(server, settings, streams):
    server.script("Done")
    assert complete(server.config("anthropic", **settings)).content == "Done"
    assert server.requests[0].get("stream") is streams


def test_a_prompt_that_ollama_has_cut_is_an_overflow(server):
    server.script(Say("Whole", usage=(6100, 5)), Say("Made up", usage=(2050, 5)))
    config, long = server.config(model="ollama/qwen3"), [{"role": "user", "content": "word " * 6000}]
    assert complete(config, long).content == "Whole"
    with pytest.raises(ContextLengthError, match="num_ctx"):
        complete(config, long)


@pytest.mark.parametrize("is_trusted", [True, False])
def test_a_custom_header_that_holds_a_key_goes_only_where_keys_go(server, monkeypatch, is_trusted):
    monkeypatch.setenv("OPENAI_CUSTOM_HEADERS", "X-Team: bikes\r\nX-Gateway-Key: made-up")
    if is_trusted:
        monkeypatch.setenv("OPENAI_BASE_URL", server.url)
    server.script("Done")
    complete(server.config())
    assert (server.headers[0]["X-Team"], "X-Gateway-Key" in server.headers[0]) == ("bikes", is_trusted)


@pytest.mark.parametrize(
    ("no_proxy", "is_direct"),
    [("a.example, 127.0.0.0/8", True), ("*", True), ("127.0.0.1", True), ("10.0.0.0/8,::1,27.0.0.1", False)],
)
def test_no_proxy_takes_ranges(server, monkeypatch, no_proxy, is_direct):
    server.script("Done")
    monkeypatch.setenv("http_proxy", server.origin)
    monkeypatch.setenv("no_proxy", no_proxy)
    complete(server.config())
    assert server.paths[0].startswith("/") == is_direct  # a proxy is sent the whole URL


def test_ssl_cert_file_is_read_again_for_a_config_that_was_used(monkeypatch, tmp_path):
    with socket.socket() as closed:
        closed.bind(("127.0.0.1", 0))
        config = LLMConfig({"model": "m", "base_url": f"https://127.0.0.1:{closed.getsockname()[1]}", "max_retries": 0})
        with pytest.raises(ModelError, match="cannot connect"):
            complete(config)
        monkeypatch.setenv("SSL_CERT_FILE", str(tmp_path / "missing.pem"))
        with pytest.raises(DefinitionError, match=r"missing\.pem"):
            complete(config)
