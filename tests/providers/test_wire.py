"""Chats over real HTTP: our three dialects, and LiteLLM in two wire formats."""

import json
import threading

import pytest
from pydantic import BaseModel

from groupchat import AutoPattern, ModelError, OnCondition, a_initiate_group_chat, events, stream_group_chat
from tests.support.chats import agents, chat, group, python, said, tool_results
from tests.support.model_server import HANG, KEY, RESET, Raw, Say, calls, failure

every_path = pytest.mark.parametrize("path", ["direct", "litellm", "anthropic", "responses", "gemini"])
both_paths = pytest.mark.parametrize("path", ["direct", "litellm"])
both_ways = pytest.mark.parametrize("stream", [False, True])


def lone(config):
    return group(*agents(config, "a"))


@every_path
@both_ways
def test_a_handoff_and_a_tool(server, path, stream):
    def add(x: int, y: int):
        return x + y

    server.script(calls("transfer_to_b_1"), calls("add", x=20, y=22), "It is 42")
    a, b = agents(server.config(path), "a", "b", functions=add)
    a.handoffs.add(OnCondition(b, "Sums"))
    result = chat(group(a, b), stream=stream, on_event=lambda event: None)
    assert (said(result), tool_results(result)) == ([("b", "It is 42")], ["Transfer to b", "42"])
    assert (result.usage.prompt_tokens, result.usage.completion_tokens) == (33, 21)
    assert result.usage.cost > 0
    assert "You are b." in json.dumps(server.requests[2]) and "42" in json.dumps(server.requests[2])
    assert KEY not in result.state.model_dump_json()


@every_path
async def test_tokens_arrive_while_the_reply_is_being_written(server, path):
    gate, text = threading.Event(), " ".join(f"w{n}" for n in range(30))
    server.script(Say(text, gate=gate))
    pieces = []
    async for event in stream_group_chat(lone(server.config(path, max_retries=0)), "Hi"):
        if isinstance(event, events.TextDelta):
            gate.set()
            pieces.append((event.agent, event.text))
    assert len(pieces) == 30 and {agent for agent, _ in pieces} == {"a"}
    assert "".join(piece for _, piece in pieces) == text


@every_path
def test_transient_failures_are_retried_as_the_server_asks(server, path):
    server.script(failure(429, retry_after="0.05"), failure(500), RESET, "Hi")
    seen = []
    assert chat(lone(server.config(path)), on_event=seen.append).summary == "Hi"
    waits = [event.wait_seconds for event in seen if isinstance(event, events.ModelRetried)]
    assert len(server.requests) == 4 and waits[0] == 0.05


@every_path
@both_ways
def test_a_bad_key_fails_at_once_and_is_not_shown(server, path, stream):
    server.script(failure(401, f"Incorrect key {KEY}"))
    with pytest.raises(ModelError, match="Check the API key") as raised:
        chat(lone(server.config(path, stream=stream)))
    assert (raised.value.status, len(server.requests)) == (401, 1)
    assert KEY not in str(raised.value) + raised.value.state.model_dump_json()


@every_path
@pytest.mark.parametrize("broken", [Say("one two three four", cut_after=3), Raw(200, "<html>Sign in</html>")])
def test_a_stream_that_is_cut_or_is_none_starts_again(server, path, broken):
    server.script(broken, "Whole")
    assert chat(lone(server.config(path, stream=True))).summary == "Whole"


@both_paths
@pytest.mark.parametrize(
    "fault", [HANG, Raw(502, "<h1>Bad gateway</h1>"), Raw(200, "<html>"), Raw(200, {"choices": []})]
)
def test_fallback_goes_down_the_list(server, path, fault):
    server.script(fault, "Second")
    configs = [server.config(path, max_retries=0, timeout=0.5), server.config(path, model="gpt-4o")]
    result = chat(lone({"config_list": configs}))
    assert (result.summary, list(result.usage.by_model)) == ("Second", ["gpt-4o"])


@both_paths
def test_a_context_length_error_is_recognised(server, path):
    server.script(failure(400, "This model's maximum context length is 8192 tokens"), "Short")
    assert chat(lone(server.config(path)), [f"Message {n}" for n in range(9)]).summary == "Short"


@both_paths
def test_a_reply_that_misses_the_response_format_is_corrected(server, path):
    class Score(BaseModel):
        points: int

    server.script('{"points": "many"}', '{"points": 3}')
    assert chat(lone(server.config(path, response_format=Score))).summary == '{"points": 3}'
    assert server.requests[0]["response_format"]["json_schema"]["schema"]["required"] == ["points"]


@every_path
async def test_a_manager_picks_a_speaker(server, path):
    server.script("First", '{"next_speaker": "b"}', "TERMINATE")
    a, b = agents(server.config(path), "a", "b")
    assert (await a_initiate_group_chat(AutoPattern(a, [a, b]), "Hi", silent=True))[2] is b


@both_paths
def test_cost_is_exact_or_unknown_and_never_a_false_zero(server, path):
    server.script(*[Say("Hi", usage=(1000, 100))] * 3, Say("Hi", usage=None))
    assert chat(lone(server.config(path))).usage.cost == pytest.approx(0.00015 + 0.00006)
    assert chat(lone(server.config(path, model="mine", price=[1, 2]))).usage.cost == pytest.approx(1.2)
    assert chat(lone(server.config(path, model="mine"))).usage.cost is None
    assert chat(lone(server.config(path))).usage.cost is None


def test_cache_seed_answers_a_repeated_request(server, tmp_path):
    server.script("Once")
    pattern = lone(server.config(cache_seed=1, cache_path_root=tmp_path))
    first, second = chat(pattern), chat(pattern)
    assert (first.summary, second.summary, second.usage.cost) == ("Once", "Once", 0)


@pytest.mark.parametrize("empty", ["", " \n"])
def test_an_empty_reply_is_not_cached(server, tmp_path, empty):
    server.script(empty, "Once")
    assert chat(lone(server.config(cache_seed=1, cache_path_root=tmp_path))).summary == "Once"
    assert ["Once" in path.read_text() for path in tmp_path.rglob("*") if path.is_file()] == [True]


@pytest.mark.parametrize("path", ["anthropic", "responses", "gemini"])
@pytest.mark.slow
def test_one_loop_after_another_in_a_new_process(server, path):
    program = f"""
import asyncio, sys
from groupchat import ConversableAgent, a_ask
agent = ConversableAgent("a", llm_config={server.config(path, stream=True, max_retries=0)})
for _ in range(3):
    result = asyncio.run(a_ask(agent, "Hi", on_event=lambda event: None))
    print(result.summary)
print(result.usage.cost > 0, "litellm" in sys.modules)
"""
    server.script("One", "Two", "Three")
    done = python("-c", program)
    assert done.stdout.split() == ["One", "Two", "Three", "True", str(path == "gemini")]
    assert "Unclosed" not in done.stderr


@pytest.mark.slow
def test_sync_and_async_calls_in_turn_report_no_lost_task_of_litellms(server):
    program = f"""
import asyncio, gc
from groupchat import ConversableAgent, a_ask, ask
agent = ConversableAgent("a", llm_config={server.config("gemini", max_retries=0)})
for _ in range(2):
    ask(agent, "Hi", silent=True)
    asyncio.run(a_ask(agent, "Hi", silent=True))
    gc.collect()
"""
    server.script("One", "Two", "Three", "Four")
    assert "Task was destroyed" not in python("-c", program).stderr
