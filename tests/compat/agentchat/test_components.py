"""Agents and teams as configs."""

import json

import pytest
from pydantic import BaseModel

from compat import agentchat as ac
from tests.support.agentchat import assistant, client_of, lines
from tests.support.model_server import KEY, calls


def add(a: int, b: int) -> int:
    return a + b


async def test_a_team_that_is_loaded_from_json_runs_as_the_first():
    members = [assistant("a", "One", model_context=ac.BufferedChatCompletionContext(2)), assistant("b", "Two, OK")]
    condition = ac.MaxMessageTermination(9) | ac.TextMentionTermination("OK")
    text = ac.RoundRobinGroupChat(members, termination_condition=condition).dump_component().model_dump_json()
    result = await ac.Team.load_component(json.loads(text)).run(task="Go")
    assert (lines(result), result.stop_reason) == (["user: Go", "a: One", "b: Two, OK"], "Text 'OK' mentioned")


async def test_a_loaded_agent_has_its_key_and_its_handoffs(server):
    server.script(calls("transfer_to_b"))
    config = ac.AssistantAgent("a", client_of(server), handoffs=[ac.Handoff(target="b")]).dump_component()
    result = await ac.AssistantAgent.load_component(config).run(task="Go")
    assert (result.messages[-1].target, server.headers[0]["Authorization"]) == ("b", f"Bearer {KEY}")


def test_a_config_shows_no_key(server):
    config = ac.AssistantAgent("a", client_of(server, default_headers={"X-Key": KEY})).dump_component()
    assert KEY not in config.model_dump_json() + repr(config)


def test_a_tools_source_is_written_and_never_run():
    config = assistant("a", tools=[add]).dump_component()
    assert config.config["tools"][0]["config"]["source_code"].startswith("def add(")
    with pytest.raises(ImportError, match="'add', and loading never runs code"):
        ac.AssistantAgent.load_component(config)


def test_a_programs_own_component_uses_its_own_config():
    class Size(BaseModel):
        size: int

    class Window(ac.BufferedChatCompletionContext, ac.Component[Size]):
        component_config_schema = Size

        def _to_config(self):
            return Size(size=self._buffer_size)

        @classmethod
        def _from_config(cls, config):
            return cls(config.size + 1)

    assert ac.ChatCompletionContext.load_component(Window(2).dump_component())._buffer_size == 3


def test_a_provider_is_never_imported():
    with pytest.raises(ValueError, match="Import its module"):
        ac.Team.load_component({"provider": "some_package.Team", "config": {}})
