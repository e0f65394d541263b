"""One agent: its turn, its tools, its history and its clients."""

import asyncio
import sys
from pathlib import Path
from typing import Annotated

import pytest
from pydantic import BaseModel, Field

from compat import agentchat as ac
from tests.support.agentchat import assistant, calling, client_of, kinds, lines, shown
from tests.support.model_server import HANG, KEY, Say, calls
from tests.support.processes import free_port, running
from tests.support.protocol import check_request

MCP_SERVER = str(Path(__file__).parents[2] / "integrations" / "mcp_server.py")


def stock(title: Annotated[str, "The book"], copies: int = 1) -> dict:
    """Count a book."""
    if title == "Nothing":
        raise LookupError("No such book")
    return {title: copies}


class Verdict(BaseModel):
    score: int


async def test_a_turn_ends_after_one_batch_of_tools():
    result = await assistant("a", calling("stock", title="Emma"), tools=[stock]).run(task="Emma?")
    assert kinds(result) == ["TextMessage", "ToolCallRequestEvent", "ToolCallExecutionEvent", "ToolCallSummaryMessage"]
    assert (result.messages[-1].content, result.stop_reason) == ("{'Emma': 1}", None)


async def test_a_tools_error_is_a_result():
    result = await assistant("a", calling("stock", title="Nothing"), tools=[stock]).run(task="?")
    assert [(one.content, one.is_error) for one in result.messages[2].content] == [("No such book", True)]


async def test_a_reflection_is_offered_no_tools(server):
    server.script(calls("stock", title="Emma"), calls("stock", title="Kim"), "Both are in.")
    agent = ac.AssistantAgent("a", client_of(server), tools=[stock], max_tool_iterations=2, reflect_on_tool_use=True)
    assert lines(await agent.run(task="Emma and Kim?"))[-1] == "a: Both are in."
    assert [bool(request.get("tools")) for request in server.requests] == [True, True, False]
    check_request(server.requests[-1]["messages"])


async def test_a_tools_schema_has_its_descriptions_and_defaults(server):
    server.script("Hi")
    await ac.AssistantAgent("a", client_of(server), tools=[stock]).run(task="Hi")
    offer = server.requests[0]["tools"][0]["function"]
    assert (offer["description"], offer["parameters"]["required"]) == ("Count a book.", ["title"])
    assert offer["parameters"]["properties"]["title"]["description"] == "The book"


async def test_a_default_may_be_a_field():
    def repeat(times: int = Field(3, description="How often")) -> int:
        return times

    tool = ac.FunctionTool(repeat, "Repeat")
    assert tool.schema["parameters"]["properties"]["times"]["description"] == "How often"
    assert await tool.run_json({}, ac.CancellationToken()) == 3


async def test_structured_output_is_asked_for_and_parsed(server):
    server.script('{"score": 4}')
    result = await ac.AssistantAgent("a", client_of(server), output_content_type=Verdict).run(task="Rate")
    assert result.messages[-1].content == Verdict(score=4)
    assert server.requests[0]["response_format"]["json_schema"]["name"] == "Verdict"


async def test_chunks_are_streamed_and_not_kept(server):
    server.script("One two")
    agent = ac.AssistantAgent("a", client_of(server), model_client_stream=True)
    *items, result = [item async for item in agent.run_stream(task="Count")]
    assert [item.content for item in items] == ["Count", "One ", "two", "One two"]
    assert lines(result) == ["user: Count", "a: One two"]
    assert items[1].full_message_id == items[-1].id


async def test_a_buffer_drops_results_that_it_has_parted_from_their_call():
    context = ac.BufferedChatCompletionContext(2)
    agent = assistant("a", calling("stock", title="Emma"), "Yes", tools=[stock], model_context=context)
    await agent.run(task="Emma?")
    await agent.run(task="Sure?")
    assert shown(agent) == ["Sure?"]


async def test_a_memory_joins_the_history():
    memory = ac.ListMemory(memory_contents=[ac.MemoryContent(content="No meat", mime_type=ac.MemoryMimeType.TEXT)])
    agent = assistant("a", "Soup", memory=[memory])
    assert kinds(await agent.run(task="Dinner?"))[1] == "MemoryQueryEvent"
    assert "1. No meat" in shown(agent)[-1]


async def test_an_agent_that_is_a_tool_remembers_and_its_messages_join_the_result():
    expert = assistant("expert", "Red", "Still red")
    agent = assistant("a", *[calling("expert", task="Colour?")] * 2, tools=[ac.AgentTool(expert)])
    assert lines(await agent.run(task="Go")) == ["user: Go", "user: Colour?", "expert: Red", "a: expert: Red"]
    await agent.run(task="Again")
    assert shown(expert) == ["Colour?", "Red", "Colour?"]


async def test_a_cancelled_tool_leaves_no_unanswered_call_in_the_history():
    token = ac.CancellationToken()

    async def wait() -> str:
        token.cancel()
        return await asyncio.Future()

    agent = assistant("a", calling("wait"), "Fine", tools=[wait])
    with pytest.raises(asyncio.CancelledError):
        await agent.run(task="One", cancellation_token=token)
    await agent.run(task="Two")
    assert shown(agent) == ["One", "Two"]


async def test_a_token_cancels_a_clients_own_call_from_another_thread(server):
    token = ac.CancellationToken()
    server.script(lambda body: token.cancel() or HANG)
    with pytest.raises(asyncio.CancelledError):
        await client_of(server).create([ac.UserMessage(content="Hi", source="me")], cancellation_token=token)


async def test_a_client_answers_by_itself_and_counts_its_usage(server):
    server.script('{"a": 1}')
    client = client_of(server, temperature=0.2)
    result = await client.create([ac.UserMessage(content="Hi", source="me")], json_output=True)
    assert (result.content, result.finish_reason, client.total_usage()) == ('{"a": 1}', "stop", ac.RequestUsage(11, 7))
    assert server.requests[0] == {
        "model": "gpt-4o-mini",
        "temperature": 0.2,
        "response_format": {"type": "json_object"},
        "messages": [{"role": "user", "content": "Hi"}],
    }


async def test_an_agent_calls_a_subclasss_create(server):
    class Loud(ac.OpenAIChatCompletionClient):
        async def create(self, messages, **options):
            result = await super().create(messages, **options)
            return result.model_copy(update={"content": result.content.upper()})

    server.script("hello")
    client = Loud(model="gpt-4o-mini", base_url=server.url, api_key=KEY)
    assert lines(await ac.AssistantAgent("a", client).run(task="Hi"))[-1] == "a: HELLO"
    assert client.total_usage() == ac.RequestUsage(11, 7)


@pytest.mark.parametrize(
    ("provider", "place", "options", "path"),
    [
        ("AnthropicChatCompletionClient", "base_url", {"model": "claude-haiku-4-5", "api_key": KEY}, "/v1/messages"),
        ("OllamaChatCompletionClient", "host", {"model": "llama3.2", "options": {"seed": 1}}, "/v1/chat/completions"),
        (
            "autogen_ext.models.openai.AzureOpenAIChatCompletionClient",
            "azure_endpoint",
            {"model": "gpt-4o", "azure_deployment": "mine", "api_version": "2024-06-01", "api_key": KEY},
            "/openai/deployments/mine/chat/completions?api-version=2024-06-01",
        ),
    ],
)
async def test_each_provider_from_its_config(server, provider, place, options, path):
    server.script(calls("stock", title="Emma"), "It is in.")
    config = {"provider": provider, "config": {**options, place: server.origin}}
    client = ac.ChatCompletionClient.load_component(config)
    result = await ac.AssistantAgent("a", client, tools=[stock], reflect_on_tool_use=True).run(task="Emma?")
    assert (lines(result)[-1], server.paths) == ("a: It is in.", [path] * 2)


async def test_ollama_is_found_at_its_own_variable(server, monkeypatch):
    monkeypatch.setenv("OLLAMA_API_BASE", f"{server.origin}/elsewhere")
    monkeypatch.setenv("OLLAMA_HOST", server.origin.removeprefix("http://"))
    server.script("Hello")
    await ac.AssistantAgent("a", ac.OllamaChatCompletionClient(model="llama3.2")).run(task="Hi")
    assert server.paths == ["/v1/chat/completions"]


def test_gemini_is_never_given_openais_key(monkeypatch):
    monkeypatch.setenv("OPENAI_API_KEY", KEY)
    with pytest.raises(ValueError, match="GEMINI_API_KEY"):
        ac.OpenAIChatCompletionClient(model="gemini-2.5-flash")


async def test_claude_gets_its_signed_thinking_back_with_the_call(server):
    server.script(Say(calls=[("stock", {"title": "Emma"})], thinking="Look it up"), "It is in.")
    client = ac.AnthropicChatCompletionClient(
        model="claude-haiku-4-5",
        base_url=server.origin,
        api_key=KEY,
        thinking={"type": "enabled", "budget_tokens": 1024},
    )
    await ac.AssistantAgent("a", client, tools=[stock], max_tool_iterations=2).run(task="Emma?")
    assert server.requests[1]["messages"][1]["content"][0]["signature"].startswith("signed")


async def test_an_image_reaches_the_model_and_survives_a_state(server):
    server.script("A dot", "Yes")
    picture = ac.Image.from_base64("iVBORw0KGgo=")
    first, second = (ac.AssistantAgent("a", client_of(server)) for _ in range(2))
    await first.run(task=ac.MultiModalMessage(content=["What?", picture], source="user"))
    await second.load_state(await first.save_state())
    await second.run(task="Sure?")
    assert server.requests[1]["messages"][1]["content"][1]["image_url"]["url"] == picture.data_uri


async def test_console_prints_a_streamed_reply_once(capsys):
    await ac.Console(assistant("a", "One two", model_client_stream=True).run_stream(task="Count"))
    assert capsys.readouterr().out.splitlines() == [
        "---------- TextMessage (user) ----------",
        "Count",
        "---------- ModelClientStreamingChunkEvent (a) ----------",
        "One two",
    ]


@pytest.mark.filterwarnings("ignore:This program runs")
async def test_an_executor_runs_only_the_code_of_its_sources(tmp_path):
    agent = ac.CodeExecutorAgent("run", ac.LocalCommandLineCodeExecutor(work_dir=tmp_path / "work"), sources=["coder"])
    task = [ac.TextMessage(content=f"```sh\necho {name}\n```", source=name) for name in ("user", "coder")]
    assert lines(await agent.run(task=task))[-1] == "run: coder\n"
    assert not list((tmp_path / "work").iterdir())


@pytest.mark.filterwarnings("ignore:This program runs")
async def test_code_that_is_not_approved_does_not_run(tmp_path):
    refuse = lambda request: ac.ApprovalResponse(approved=False, reason="No")  # noqa: E731
    agent = ac.CodeExecutorAgent("run", ac.LocalCommandLineCodeExecutor(work_dir=tmp_path), approval_func=refuse)
    assert "not approved" in lines(await agent.run(task="```sh\ntouch made\n```"))[-1]
    assert not (tmp_path / "made").exists()


@pytest.mark.filterwarnings("ignore:This program runs")
async def test_an_executor_with_a_model_retries_and_reports():
    replies = ["```sh\nexit 3\n```", '{"retry": true, "reason": "Typo"}', "```sh\necho 42\n```", "It is 42."]
    client = ac.ReplayChatCompletionClient(replies)
    agent = ac.CodeExecutorAgent("run", ac.LocalCommandLineCodeExecutor(), model_client=client, max_retries_on_error=1)
    *_, result = [item async for item in agent.run_stream(task="Go")]
    ran = [one.result.exit_code for one in result.messages if isinstance(one, ac.CodeExecutionEvent)]
    assert (ran, lines(result)[-1]) == ([3, 0], "run: It is 42.")


@pytest.mark.slow
async def test_a_workbench_offers_an_mcp_servers_tools():
    pytest.importorskip("mcp")
    async with ac.McpWorkbench(ac.StdioServerParams(command=sys.executable, args=[MCP_SERVER])) as workbench:
        agent = assistant("a", calling("add", x=20, y=22), calling("fail"), workbench=workbench)
        assert lines(await agent.run(task="Add"))[-1] == "a: 42"
        assert (await agent.run(task="Fail")).messages[-1].results[0].is_error


@pytest.mark.slow
async def test_mcp_server_tools_over_http():
    pytest.importorskip("mcp")
    with running(sys.executable, MCP_SERVER, port := free_port(), port=port):
        tools = await ac.mcp_server_tools(ac.StreamableHttpServerParams(url=f"http://127.0.0.1:{port}/mcp"))
        result = await assistant("a", calling("add", x=20, y=22), tools=tools).run(task="Add")
    assert result.messages[-1].content == '[{"type": "text", "text": "42"}]'


def test_a_tools_schema_has_its_classes_written_out():
    def judge(verdicts: list[Verdict]): ...

    parameters = ac.FunctionTool(judge, "Judges").schema["parameters"]
    assert (parameters["properties"]["verdicts"]["items"], "$defs" in parameters) == (
        Verdict.model_json_schema(),
        False,
    )


def test_a_class_that_holds_itself_stays_defined_in_a_tools_schema():
    class Tree(BaseModel):
        branches: list["Tree"]

    def plant(tree: Tree): ...

    parameters = ac.FunctionTool(plant, "Plants").schema["parameters"]
    assert parameters["properties"]["tree"]["properties"]["branches"]["items"] == {"$ref": "#/$defs/Tree"}
    assert list(parameters["$defs"]) == ["Tree"]


async def test_a_subclass_may_keep_its_own_last_result():
    class Keeper(ac.AssistantAgent):
        async def answer(self, task):
            self.last_result = await self.run(task=task)

    keeper = Keeper("keeper", ac.ReplayChatCompletionClient(["Hello"]))
    await keeper.answer("Hi")
    assert lines(keeper.last_result) == ["user: Hi", "keeper: Hello"]
