"""Where the environment's keys go. Every key is made up, and every request goes to the loopback."""

import pytest

import compat
from groupchat import DefinitionError, ask
from groupchat.providers.endpoints import resolve_endpoint
from groupchat.providers.model_names import Environment
from tests.support.chats import agents

VARIABLES = ["OPENAI_API_KEY", "OPENAI_ORG_ID", "ANTHROPIC_API_KEY", "ANTHROPIC_AUTH_TOKEN", "GROQ_API_KEY"]
VARIABLES += ["GEMINI_API_KEY", "GOOGLE_GEMINI_API_KEY", "AZURE_API_KEY"]
LITELLM = {"transport": "litellm"}
slow = pytest.mark.slow
WAYS = [
    ("direct", {}, "OPENAI_BASE_URL", "OPENAI_API_KEY"),
    ("responses", {}, "OPENAI_API_BASE", "OPENAI_API_KEY"),
    ("anthropic", {}, "ANTHROPIC_BASE_URL", "ANTHROPIC_API_KEY"),
    ("direct", {"model": "groq/llama"}, "GROQ_API_BASE", "GROQ_API_KEY"),
    pytest.param("litellm", {}, "OPENAI_BASE_URL", "OPENAI_API_KEY", marks=slow),
    pytest.param("anthropic", LITELLM, "ANTHROPIC_BASE_URL", "ANTHROPIC_API_KEY", marks=slow),
    pytest.param("litellm", {"model": "groq/llama"}, "GROQ_API_BASE", "GROQ_API_KEY", marks=slow),
    pytest.param("gemini", {}, "GEMINI_API_BASE", "GOOGLE_GEMINI_API_KEY", marks=slow),
]


@pytest.fixture(autouse=True)
def made_up_keys(monkeypatch):
    for name in VARIABLES:
        monkeypatch.setenv(name, f"made-up-{name}")


def sent(server, config):
    server.script("Hi")
    ask(*agents({**config, "api_key": None}, "a"), "Hello")
    return f"{server.paths[-1]} {server.headers[-1]}"


@pytest.mark.parametrize(("way", "settings", "url_variable", "key_variable"), WAYS)
def test_a_host_gets_the_environments_key_only_if_the_environment_names_it(
    server, monkeypatch, way, settings, url_variable, key_variable
):
    config = server.config(way, **settings)
    assert "_API_KEY" not in (request := sent(server, config)) and "_TOKEN" not in request
    monkeypatch.setenv(url_variable, config["base_url"])
    assert f"made-up-{key_variable}" in sent(server, config)


@slow
@pytest.mark.parametrize("model", ["hosted_vllm/m", "lm_studio/m", "llamafile/m", "litellm_proxy/m"])
def test_litellm_lends_openais_key_to_no_other_provider(server, model):
    assert "_API_KEY" not in sent(server, server.config("litellm", model=model))


@slow
def test_an_address_among_litellms_own_parameters_counts_too(server):
    assert "_API_KEY" not in sent(server, {"model": "gpt-4o-mini", "litellm_params": {"api_base": server.url}})


@pytest.mark.parametrize(
    ("model", "url", "is_sent"),
    [
        ("gpt-4o", "https://api.openai.com/v1/", True),
        ("gpt-4o", "https://eu.api.openai.com:443/v1", True),
        ("gpt-4o", "https://api.openai.com.example/v1", False),
        ("gpt-4o", "https://api.groq.com/openai/v1", False),
        ("groq/llama", "https://api.groq.com/openai/v1", True),
        ("groq/llama", "http://api.groq.com/openai/v1", False),
        ("azure/gpt-4o", "https://mine.openai.azure.com", True),
    ],
)
def test_a_providers_own_address_gets_its_key(model, url, is_sent):
    assert bool(resolve_endpoint({"model": model, "base_url": url}, Environment()).api_key) == is_sent


def test_azures_key_is_not_sent_to_another_host(server):
    with pytest.raises(DefinitionError, match="its host is not Azure's"):
        sent(server, {"model": "azure/gpt-4o", "base_url": server.origin})


def test_compat_sends_the_key_to_any_host_as_the_original_does(server):
    server.script("Hi")
    agent = compat.ConversableAgent("a", llm_config={"config_list": [server.config(api_key=None)]})
    agent.generate_reply([{"role": "user", "content": "Hello"}])
    assert server.headers[0]["Authorization"] == "Bearer made-up-OPENAI_API_KEY"
