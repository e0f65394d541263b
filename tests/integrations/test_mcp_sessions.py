"""An MCP server that has sessions, and may lose them."""

import sys

import pytest

from groupchat import MCPTools, ToolServerError, ask
from groupchat.testing import ScriptedModel, call
from tests.support.chats import agents, tool_results
from tests.support.model_server import Raw

pytest.importorskip("mcp", reason="the mcp extra is not installed")


class Shop:
    def __init__(self, server, text="Three", **result):
        self.session, self.runs, self.status_when_unknown = 1, 0, 404
        self.result = {"content": [{"type": "text", "text": text}], **result}
        self.server, server.respond = server, self.respond

    def respond(self, body):
        def answer(result):
            reply = {"jsonrpc": "2.0", "id": body["id"], "result": result}
            return Raw(200, reply, {"Mcp-Session-Id": self.session})

        if body["method"] == "initialize":
            about = {"name": "shop", "version": "1"}
            return answer({"protocolVersion": "2025-11-25", "capabilities": {"tools": {}}, "serverInfo": about})
        if (given := self.server.headers[-1].get("Mcp-Session-Id")) != str(self.session):
            return Raw(self.status_when_unknown if given else 400)
        if body["method"] == "tools/list":
            return answer({"tools": [{"name": "stock", "inputSchema": {"type": "object"}}]})
        self.runs += body["method"] == "tools/call"
        return answer(self.result) if "id" in body else Raw(202)


def stock_from(tools):
    return tool_results(ask(agents(ScriptedModel([call("stock"), "Done"]), "a", functions=tools)[0], "Hi"))[0]


@pytest.mark.parametrize(("status", "runs"), [(404, 2), (400, 1)])
def test_a_lost_session_is_begun_again_and_a_call_is_repeated_only_if_it_surely_did_not_run(server, status, runs):
    shop = Shop(server)
    with MCPTools(server.url) as tools:
        shop.session, shop.status_when_unknown = 2, status
        results = [stock_from(tools), stock_from(tools)]
    assert (results[-1], results.count("Three"), shop.runs) == ("Three", runs, runs)


@pytest.mark.parametrize(
    ("text", "data", "seen"),
    [("1 item", {"a": 1}, '1 item\n{"a": 1}'), ('{"a":1}', {"a": 1}, '{"a":1}'), ("Hi", {"result": "Hi"}, "Hi")],
)
def test_structured_data_is_shown_once(server, text, data, seen):
    Shop(server, text, structuredContent=data)
    assert stock_from(MCPTools(server.url)) == seen


@pytest.mark.parametrize("status", [401, 403])
def test_a_refused_key_is_named_as_the_cause(server, status):
    server.respond = lambda body: Raw(status)
    with pytest.raises(ToolServerError, match=f"credentials .HTTP {status}"):
        stock_from(MCPTools(server.url))


def test_a_command_on_windows_keeps_its_backslashes(monkeypatch):
    with monkeypatch.context() as patch:
        patch.setattr(sys, "platform", "win32")
        tools = MCPTools(r'"C:\My Shop\stock.exe" D:\data')
    with pytest.raises(ToolServerError) as caught:
        stock_from(tools)
    assert r"'C:\My Shop\stock.exe' 'D:\data'" in str(caught.value)
