import os
import sys
from pathlib import Path

import pytest

from groupchat import DefinitionError, MCPTools, ModelError, ToolServerError, a_ask, ask
from groupchat.testing import ScriptedModel, call
from tests.support.chats import agents, chat, group, offered, tool_results
from tests.support.model_server import calls
from tests.support.processes import free_port, running

pytest.importorskip("mcp", reason="the mcp extra is not installed")
COMMAND = [sys.executable, Path(__file__).with_name("mcp_server.py")]


@pytest.fixture
def url():
    with running(*COMMAND, port := free_port(), port=port):
        yield f"http://127.0.0.1:{port}/mcp"


def user_of(sources, *replies):
    model = ScriptedModel([*replies, "Done"])
    return agents(model, "a", functions=sources)[0], model


def is_alive(pid):
    try:
        os.kill(int(pid), 0)
    except ProcessLookupError:
        return False
    return True


@pytest.mark.slow
def test_two_servers_with_the_same_tools_on_both_transports(url):
    local, remote = (
        MCPTools(COMMAND, env={"TOKEN": "one"}),
        MCPTools(url, name="far", headers={"X-Token": "two"}, only=["whoami"]),
    )
    agent, model = user_of([local, remote], [call("add", x=20, y=22), call("whoami"), call("far_whoami"), call("fail")])
    total, near, far, failed = tool_results(chat(group(agent)))
    assert offered(model.requests[0]) == ["add", "whoami", "fail", "hang", "die", "far_whoami"]
    assert (total, near.split()[0], far.split()[0], failed[:6]) == ("42", "one", "two", "Error:")
    assert not is_alive(near.split()[1])


@pytest.mark.parametrize("transport", ["stdio", "http"])
@pytest.mark.slow
def test_a_server_that_hangs_or_dies_gives_a_tool_error(transport, request):
    tools = MCPTools(COMMAND if transport == "stdio" else request.getfixturevalue("url"), timeout=2)
    agent, _ = user_of(tools, call("hang"), call("die"), call("die"))
    hung, *dead = tool_results(ask(agent, "Hi"))
    assert "no result in 2 s" in hung and all(text.startswith("Error:") for text in dead)


@pytest.mark.slow
def test_a_command_that_has_died_is_started_again_for_the_next_call():
    agent, _ = user_of(MCPTools(COMMAND), call("die"), call("add", x=1, y=2))
    assert tool_results(ask(agent, "Hi"))[1] == "3"


async def test_a_shared_connection_serves_sync_and_async_chats_and_then_closes():
    with MCPTools(COMMAND) as tools:
        first = tool_results(ask(user_of(tools, call("whoami"))[0], "Hi"))
        assert first == tool_results(await a_ask(user_of(tools, call("whoami"))[0], "Hi"))
        assert is_alive(first[0].split()[1])
    assert not is_alive(first[0].split()[1])


def test_approval_and_closing_after_a_failure():
    agent, model = user_of(
        MCPTools(COMMAND, requires_approval=["add"]), call("whoami"), call("add", x=1), ModelError("down")
    )
    with pytest.raises(ModelError):
        ask(agent, "Hi", human=lambda prompt: "no")
    assert model.requests[2].messages[-1]["content"].startswith("Not run")
    assert not is_alive(model.requests[1].messages[-1]["content"].split()[1])


@pytest.mark.slow
def test_the_terms_of_an_approval_hold_for_the_tools_that_need_one():
    tools = MCPTools(COMMAND, requires_approval=["add"], approver="customer", approval_timeout=60)
    (asked,) = ask(user_of(tools, call("whoami"), call("add", x=1))[0], "Hi", human="pause").pending
    assert (asked.tool, asked.approver) == ("add", "customer") and asked.expires
    with pytest.raises(DefinitionError, match="of MCPTools need requires_approval"):
        MCPTools(COMMAND, approver="customer")


@pytest.mark.parametrize(
    ("command", "named"),
    [("no-such-program --api-key hunter22", "no-such-program --api-key"), ([sys.executable, "-c", "exit(3)"], "exit")],
)
def test_a_server_that_will_not_start_is_named(command, named):
    with pytest.raises(ToolServerError, match=named) as raised:
        ask(user_of(MCPTools(command))[0], "Hi")
    assert "hunter22" not in str(raised.value)


def test_a_misspelt_approval_is_refused(url):
    with pytest.raises(DefinitionError, match="Did you mean 'add'"):
        ask(user_of(MCPTools(url, requires_approval=["ad"]))[0], "Hi")


@pytest.mark.parametrize("parameter", ["mcp_url", "mcp_urls"])
def test_a_swarms_agent(url, server, parameter):
    from compat.swarms import Agent

    server.script(calls("add", x=20, y=22), "Done")
    where = {parameter: url if parameter == "mcp_url" else [url], "llm_base_url": server.url}
    assert "\n42\n" in Agent(print_on=False, **where).run("Sum")


@pytest.mark.slow
def test_the_limit_on_tools():
    agent, _ = user_of(MCPTools(COMMAND, env={"MORE_TOOLS": "20000"}))
    with pytest.raises(ToolServerError, match="more than 10000 tools"):
        ask(agent, "Hi")


@pytest.mark.slow
def test_a_servers_image_and_pdf_reach_the_model_as_files():
    agent, model = user_of([MCPTools(COMMAND)], call("add", files=True))
    (note,) = tool_results(chat(group(agent)))
    _, image, pdf = model.requests[1].messages[-1]["content"]
    assert image["image_url"]["url"] == "data:image/png;base64,iVBORw0KGgo="
    assert pdf["file"] == {"filename": "a.pdf", "file_data": "data:application/pdf;base64,JVBERi0="}
    assert "'a.zip' is not PNG" in note
