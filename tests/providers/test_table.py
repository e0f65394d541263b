"""Which way a config leads, and the providers that are rows of data."""

import pytest

from groupchat import DefinitionError, LLMConfig, register_provider
from groupchat.providers.endpoints import resolve_endpoint
from groupchat.providers.model_names import Environment
from groupchat.providers.registry import PROVIDERS
from tests.providers.calling import ADD, complete
from tests.providers.test_quirks import HISTORY, is_out_of_turn
from tests.support.model_server import KEY

HOSTED = [name for name, row in PROVIDERS.items() if str(row.base_url).startswith("https:")]


@pytest.mark.parametrize(
    ("settings", "way"),
    [
        ({"model": "gpt-4o"}, "chat"),
        ({"model": "gpt-5"}, "responses"),
        ({"model": "gpt-5.6", "reasoning_effort": "low"}, "responses"),
        ({"model": "openai/responses/gpt-4o"}, "responses"),
        ({"model": "gpt-5", "seed": 1}, "chat"),
        ({"model": "gpt-5", "max_tokens": 5}, "chat"),
        ({"model": "gpt-5-chat-latest"}, "chat"),
        ({"model": "gpt-5", "transport": "direct"}, "chat"),
        ({"model": "gpt-5", "base_url": "http://127.0.0.1:1/v1"}, "chat"),
        ({"model": "gpt-5.6", "seed": 1}, "litellm"),
        ({"model": "claude-haiku-4-5"}, "anthropic"),
        ({"model": "anthropic/claude-haiku-4-5", "base_url": "https://api.anthropic.com/v1"}, "anthropic"),
        ({"model": "claude-haiku-4-5", "web_search_options": {}}, "litellm"),
        ({"model": "claude-haiku-4-5", "transport": "litellm"}, "litellm"),
        ({"model": "groq/llama", "litellm_params": {"top_k": 1}}, "litellm"),
        ({"model": "ollama/llama", "num_ctx": 9000}, "litellm"),
        ({"model": "azure/gpt-4o", "base_url": "http://127.0.0.1:1", "azure_ad_token_provider": str}, "litellm"),
        ({"model": "gemini/gemini-2.5-flash"}, "litellm"),
    ],
)
def test_the_way_that_a_config_takes(settings, way):
    assert resolve_endpoint({**settings, "api_key": KEY}, Environment()).maker.partition(":")[0] == way


@pytest.mark.parametrize("name", HOSTED)
def test_a_provider_reads_its_variables_and_sees_them_change(server, monkeypatch, name):
    config = LLMConfig(f"{name}/some/model")
    with pytest.raises(DefinitionError, match=PROVIDERS[name].key_variables[0]):
        complete(config)
    monkeypatch.setenv(PROVIDERS[name].url_variables[0], server.url)
    for key in ("first-key", "second-key"):
        monkeypatch.setenv(PROVIDERS[name].key_variables[0], key)
        server.script("Hi")
        assert complete(config).provider == name
        assert key in server.headers[-1][PROVIDERS[name].key_header]
    assert (server.requests[0]["model"], server.headers[0]["User-Agent"]) == ("some/model", "groupchat")


@pytest.mark.parametrize("name", sorted(set(HOSTED) - {"openai", "anthropic", "openrouter"}))
def test_a_base_url_is_the_one_that_litellm_has(name):
    from groupchat.providers.clients.via_litellm import import_litellm

    assert import_litellm().get_llm_provider(f"{name}/model")[3] == PROVIDERS[name].base_url


@pytest.mark.parametrize(
    ("settings", "path", "header"),
    [
        ({"api_version": "2025-04-01"}, "/openai/deployments/desk/chat/completions?api-version=2025-04-01", "api-key"),
        ({"api_version": "v1", "azure_ad_token": KEY}, "/openai/v1/chat/completions", "Authorization"),
    ],
)
def test_azure(server, settings, path, header):
    server.script("Hi")
    azure = {"api_type": "azure", "azure_deployment": "desk", "base_url": server.origin, "max_tokens": 9}
    reply = complete(server.config(model="gpt-5", **azure, **settings))
    assert (server.paths, reply.use.model) == ([path], "azure/gpt-5") and KEY in server.headers[0][header]
    assert server.requests[0].items() >= {"model": "desk", "max_completion_tokens": 9}.items()


def test_mistral(server):
    server.script("Hi")
    complete(server.config(model="mistral/mistral-small", seed=3, stream=True), HISTORY, [ADD])
    (body,) = server.requests
    call_id = body["messages"][4]["tool_calls"][0]["id"]
    assert (len(call_id), body["messages"][5]["tool_call_id"], body["random_seed"]) == (9, call_id, 3)
    assert not body.keys() & {"seed", "stream_options"}


def test_a_program_adds_a_provider(server, monkeypatch):
    monkeypatch.setitem(PROVIDERS, "acme", PROVIDERS["hosted_vllm"])  # so that the row is gone after the test
    register_provider("acme", base_url=server.url, key_variables="ACME_KEY", quirks=["strict_roles"])
    monkeypatch.setenv("ACME_KEY", KEY)
    server.script("Hi")
    assert complete("acme/large", HISTORY).use.model == "acme/large"
    assert server.headers[0]["Authorization"] == f"Bearer {KEY}" and not is_out_of_turn(server.requests[0])


@pytest.mark.parametrize(
    ("name", "differences", "cause"),
    [
        ("Acme/1", {}, "small letters"),
        ("acme", {"baseurl": "x"}, "base_url"),
        ("acme", {"quirks": ["strict_role"]}, "strict_roles"),
        ("acme", {"call_ids": "["}, "regular expression"),
    ],
)
def test_a_bad_row_is_refused(name, differences, cause):
    with pytest.raises(DefinitionError, match=cause):
        register_provider(name, **differences)
