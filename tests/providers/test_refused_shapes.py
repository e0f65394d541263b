"""What hosted providers are reported to answer with a 400, though their SDKs' types allow it."""

import json

import pytest
from pydantic import BaseModel

from groupchat import LLMConfig, ModelError, with_images
from tests.providers.calling import ADD, HELLO, complete
from tests.providers.test_quirks import IMAGE, SCHEMA, file, has, showing
from tests.support.chats import agents, chat, group
from tests.support.model_server import Raw

every_dialect = pytest.mark.parametrize("path", ["direct", "anthropic", "responses"])
TEXT = {"type": "string"}
OWN_TURN = {"role": "assistant", "name": "a", "content": "Hi"}


class Tree(BaseModel):
    branches: list["Tree"]


def parameters_sent(server, path, parameters):
    server.script("Hi")
    complete(server.config(path), tools=[{"type": "function", "function": {"name": "f", "parameters": parameters}}])
    (sent,) = server.requests[-1]["tools"]
    return sent.get("input_schema") or sent.get("function", sent)["parameters"]


def schema_sent(server, path, response_format):
    server.script("{}")
    complete(server.config(path, response_format=response_format))
    body = server.requests[-1]
    return body.get("response_format", {}).get("json_schema") or (body.get("text") or body["output_config"])["format"]


@every_dialect
def test_a_tools_parameters_are_a_plain_object_at_the_root(server, path):
    by_id = {"properties": {"by": {"const": "id"}, "id": TEXT}, "required": ["id"]}
    by_url = {"properties": {"by": {"const": "url"}, "url": TEXT}, "required": ["url"]}
    sent = parameters_sent(server, path, {"oneOf": [by_id, {"$ref": "#/$defs/Url"}], "$defs": {"Url": by_url}})
    assert sent.keys() == {"type", "properties", "description", "$defs"} and json.dumps(by_id) in sent["description"]
    assert sent["properties"] == {"by": {"anyOf": [{"const": "id"}, {"const": "url"}]}, "id": TEXT, "url": TEXT}
    assert parameters_sent(server, path, {"type": "object"}) == {"type": "object", "properties": {}}
    assert list(parameters_sent(server, path, Tree.model_json_schema())["properties"]) == ["branches"]
    assert json.dumps(parameters_sent(server, path, SCHEMA)) == json.dumps(SCHEMA)


@every_dialect
def test_tools_in_extra_body_join_the_agents(server, path):
    server.script("One", "Two")
    config = server.config(path, prompt_cache="off", extra_body={"tools": [{"type": "search"}]})
    complete(config, tools=[ADD])
    complete(config)
    assert [(len(body["tools"]), body["tools"][-1]["type"]) for body in server.requests] == [
        (2, "search"),
        (1, "search"),
    ]


@pytest.mark.parametrize("path", ["direct", "responses"])
def test_a_class_that_holds_itself_is_an_object_at_the_root(server, path):
    sent = schema_sent(server, path, Tree)
    assert (sent["strict"], sent["schema"]["type"], "$ref" in sent["schema"]) == (True, "object", False)
    assert not schema_sent(server, path, {**SCHEMA, "minProperties": 1})["strict"]


@every_dialect
def test_every_object_of_a_schema_is_closed(server, path):
    properties = {"maybe": {**SCHEMA, "type": ["object", "null"]}, "other": {"$ref": "#/definitions/Other"}}
    sent = schema_sent(server, path, {"type": "object", "properties": properties, "definitions": {"Other": SCHEMA}})
    assert sent["schema"]["properties"]["maybe"]["additionalProperties"] is False
    assert sent["schema"]["definitions"]["Other"]["additionalProperties"] is False


def test_claude_is_given_no_list_of_types_beside_an_enum(server):
    size = {"type": ["string", "null"], "enum": ["big", None]}
    sent = schema_sent(server, "anthropic", {"type": "object", "properties": {"size": size}})
    assert sent["schema"]["properties"]["size"] == {"enum": ["big", None]}


def test_the_input_of_responses_speaks_of_json_in_json_mode(server):
    server.script("{}")
    complete(server.config("responses", response_format="json_object"))
    assert "JSON" in json.dumps(server.requests[0]["input"])


@pytest.mark.parametrize(
    ("path", "reason"),
    [
        ("direct", "json mode cannot be combined with tool/function calling"),
        ("direct", '"tools" is incompatible with "response_format"'),
        ("direct", "Cannot use json response type with tools"),
        ("direct", "'messages' must contain the word 'json' in some form"),
        ("anthropic", "Invalid schema: Circular reference detected in schema definitions"),
        ("anthropic", "The compiled grammar is too large"),
        ("anthropic", "Schemas contains too many parameters with union types"),
    ],
)
def test_a_format_that_cannot_be_enforced_here_is_asked_for_in_words(server, path, reason):
    server.refuse = lambda body: bool(body.keys() & {"response_format", "output_config"}) and reason
    server.script('{"total": 1}')
    complete(server.config(path, response_format=SCHEMA), tools=[ADD])
    assert "matches this schema" in json.dumps(server.requests[0]) and server.requests[0]["tools"]


@pytest.mark.parametrize(
    ("model", "part", "reason"),
    [
        ("mine", IMAGE, "You uploaded an unsupported image. Please make sure your image is valid."),
        ("mine", IMAGE, "URL image sources are not supported"),
        ("gpt-4o", IMAGE, "Unsupported image"),
        ("gpt-4o", file("a.pdf", "application/pdf"), "Unsupported file"),
    ],
)
def test_one_bad_attachment_does_not_blind_the_model_for_later_chats(server, model, part, reason):
    server.refuse = lambda body: has("U0VDUkVU")(body) and reason
    server.script("One", "Two")
    config = LLMConfig(server.config(model=model))
    complete(config, showing(part))
    server.refuse = lambda body: None
    complete(config, showing(part))
    assert list(map(has("U0VDUkVU"), server.requests)) == [False, True]


@pytest.mark.parametrize(
    ("url", "sent"),
    [
        ("data:image/jpg;base64,/9j/AAAA", '"image/jpeg"'),
        ("data:image/jpeg;base64,iVBORw0KGgo=", '"image/png"'),
        ("data:image/svg+xml;base64,PHN2Zy8+", "cannot see images of its format"),
    ],
)
def test_claude_is_told_the_real_type_of_an_image(server, url, sent):
    server.script("Hi")
    complete(server.config("anthropic"), [with_images("Look", url)])
    assert has(sent)(server.requests[0])


@pytest.mark.parametrize(
    ("path", "last"),
    [
        ("anthropic", {"role": "system", "content": "Be kind."}),
        ("anthropic", {"role": "user", "content": [{"type": "text", "text": " "}]}),
        ("direct", {"role": "system", "content": "Be kind."}),
    ],
)
def test_a_request_never_ends_with_the_models_own_turn(server, path, last):
    server.refuse = lambda body: body["messages"][-1]["role"] == "system" and "System message must be at the beginning"
    server.script("Done")
    chat(group(*agents(server.config(path), "a")), [*HELLO, OWN_TURN, last])
    assert server.requests[0]["messages"][-1]["role"] == "user"


def test_a_turn_that_was_cut_off_does_not_end_with_thinking(server):
    thinking = {"type": "thinking", "thinking": "Hm", "signature": "signed"}
    blocks = [thinking, {"type": "text", "text": "Well"}, thinking]
    server.script(Raw(200, {"content": blocks, "stop_reason": "max_tokens"}), "Done")
    config = LLMConfig(server.config("anthropic"))
    cut_off = complete(config)
    complete(config, [*HELLO, {"role": "assistant", "content": "Well", **cut_off.provider_fields}, *HELLO])
    assert server.requests[1]["messages"][1]["content"] == blocks[:2]


@pytest.mark.parametrize(
    ("settings", "cause"),
    [
        ({"thinking_budget": 2000, "tool_choice": "required"}, "no forced tool_choice"),
        ({"reasoning_effort": "low", "temperature": 0}, "no temperature but 1"),
        ({"model": "claude-sonnet-4-6", "reasoning_effort": "low", "top_k": 5}, "no top_k"),
        ({"thinking_budget": 2000, "top_p": 0.5}, "no top_p under"),
        ({"temperature": 0, "top_p": 0.5}, "not both"),
        ({"thinking_budget": 500}, "at least 1024"),
        ({"stop": ["END", "\n"]}, "all white space"),
        ({"model": "claude-opus-5-5", "thinking_budget": 0}, "always thinks"),
        ({"model": "claude-opus-5-5", "reasoning_effort": "none"}, "always thinks"),
    ],
)
def test_settings_that_claude_refuses_together_cost_no_call(server, settings, cause):
    with pytest.raises(ModelError, match=cause):
        complete(server.config("anthropic", **settings), tools=[ADD])
    assert server.requests == []


@pytest.mark.parametrize(
    ("settings", "sent"),
    [
        ({"model": "claude-sonnet-5-5", "thinking_budget": 0}, {"thinking": {"type": "between_tools"}}),
        ({"thinking_budget": 0, "temperature": 0}, {"thinking": {"type": "disabled"}}),
        ({"model": "claude-opus-5", "reasoning_effort": "low", "tool_choice": "any"}, {"tool_choice": {"type": "any"}}),
        ({"model": "mine", "temperature": 0, "top_p": 0.5, "stop": "\n"}, {"top_p": 0.5, "stop_sequences": ["\n"]}),
    ],
)
def test_their_neighbours_are_sent(server, settings, sent):
    server.script("Hi")
    complete(server.config("anthropic", **settings), tools=[ADD])
    assert sent.items() <= server.requests[0].items()
