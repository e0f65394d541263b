"""Prompt caching, and what calls cost."""

import json

import pytest

from groupchat import RoundRobinPattern
from groupchat.models.catalog import facts_about
from tests.providers.calling import HELLO, complete
from tests.support.chats import agents, chat, group, python
from tests.support.model_server import Raw, Say, calls


def blocks_of(body):
    """What a cache goes by, in its order, each with whether a marker ends a prefix there."""
    blocks = list(body.get("tools", ()))
    blocks += body.get("system") or [{"text": body.get("instructions")}]
    for message in body.get("messages") or body["input"]:
        content = message.get("content")
        blocks += [{**one, "role": message["role"]} for one in content] if isinstance(content, list) else [message]
    return [
        (json.dumps({**block, "cache_control": None}, sort_keys=True), "cache_control" in block) for block in blocks
    ]


def share_read_from_cache(requests, needs_markers):
    """Claude stores a prefix only at a marker, and looks for one at most 20 blocks behind a marker."""
    stored, read, total = set(), 0, 0
    for body in requests:
        blocks = blocks_of(body)
        texts = [text for text, _ in blocks]
        ends = [end for end, (_, is_marked) in enumerate(blocks, 1) if is_marked or not needs_markers]
        assert len(ends) <= 4 or not needs_markers
        looked_at = {end - back for end in ends for back in range(min(end, 20))}
        found = max((end for end in looked_at if tuple(texts[:end]) in stored), default=0)
        stored |= {tuple(texts[:end]) for end in ends}
        read += sum(map(len, texts[:found]))
        total += sum(map(len, texts))
    return read / total


@pytest.mark.parametrize("path", ["direct", "anthropic", "responses"])
def test_four_fifths_of_a_long_chat_were_sent_before(server, path):
    def look_up(topic: str):
        return f"Notes on {topic}. " * 5

    for turn in range(40):
        if turn % 4 == 0:
            server.script(calls("look_up", topic=f"topic {turn}"))
        server.script(Say(f"This is what I think in turn {turn}. " * 8, thinking="Hm."))
    team = agents(server.config(path), "a", "b", "c", functions=look_up)
    chat(RoundRobinPattern(team[0], team), max_rounds=61)
    assert len(server.requests) == 50
    assert share_read_from_cache(server.requests, needs_markers=path == "anthropic") >= 0.8


def test_claudes_cache_is_found_behind_much_that_others_said(server):
    server.respond = lambda body: "A remark."
    team = agents(server.config("anthropic"), *(f"a{number}" for number in range(24)))
    chat(RoundRobinPattern(team[0], team), "A long brief. " * 500, max_rounds=26)
    assert share_read_from_cache([server.requests[0], server.requests[24]], needs_markers=True) > 0.4


@pytest.mark.parametrize(
    ("settings", "markers"),
    [
        ({}, 2),
        ({"prompt_cache": "off"}, 0),
        ({"transport": "litellm"}, 2),
        ({"api_type": "openrouter", "model": "anthropic/claude-haiku-4.5"}, 1),
        ({"api_type": "openrouter", "model": "qwen/qwen3"}, 0),
    ],
)
def test_claude_is_asked_to_cache_whoever_serves_it(server, settings, markers):
    server.script("Hi")
    chat(group(*agents(server.config("anthropic", **settings), "a")))
    assert json.dumps(server.requests[0]).count("cache_control") == markers


def test_a_program_that_places_markers_gets_no_more(server):
    server.script("Hi")
    marked = [{"role": "user", "content": [{"type": "text", "text": "Long", "cache_control": {"type": "ephemeral"}}]}]
    complete(server.config("anthropic"), [{"role": "system", "content": "Rules"}, *marked, *HELLO])
    assert json.dumps(server.requests[0]).count("cache_control") == 1


def cost(server, reply, path, **settings):
    server.script(reply)
    return chat(group(*agents(server.config(path, **settings), "a"))).usage.cost


@pytest.mark.parametrize("stream", [False, True])
@pytest.mark.parametrize(
    ("path", "model"), [("anthropic", "claude-haiku-4-5"), ("responses", "gpt-5.6"), ("direct", "gpt-5.6")]
)
def test_cost_counts_cache_reads_and_writes(server, path, model, stream):
    row = facts_about(model)
    fresh = 1000 * row["input_cost_per_token"] + 10 * row["output_cost_per_token"]
    cached = 6000 * row["cache_read_input_token_cost"] + 3000 * row["cache_creation_input_token_cost"]
    reply = Say("Hi", usage=(10_000, 10), cached=(6000, 3000))
    assert cost(server, reply, path, model=model, stream=stream) == pytest.approx(fresh + cached)
    assert cost(server, reply, path, price=[1, 100, 0.5, 2]) == pytest.approx(1 + 1 + 3 + 6)


def test_a_write_for_an_hour_costs_double(server):
    usage = {"cache_creation_input_tokens": 1000, "cache_creation": {"ephemeral_1h_input_tokens": 1000}}
    reply = Raw(200, {"content": [{"type": "text", "text": "Hi"}], "usage": usage})
    plain = cost(server, Say("Hi", usage=(1000, 0)), "anthropic")
    assert cost(server, reply, "anthropic", prompt_cache="1h") == pytest.approx(2 * plain)


@pytest.mark.parametrize(
    ("tier", "tokens", "column"),
    [
        ("flex", 1000, "_flex"),
        ("default", 300_000, "_above_272k_tokens"),
        ("priority", 300_000, "_above_272k_tokens_priority"),
    ],
)
def test_cost_follows_the_tier_that_served_the_call_and_the_prompts_size(server, tier, tokens, column):
    body = {"choices": [{"message": {"content": "Hi"}}], "usage": {"prompt_tokens": tokens}, "service_tier": tier}
    rate = facts_about("gpt-5.6")[f"input_cost_per_token{column}"]
    assert cost(server, Raw(200, body), "direct", model="gpt-5.6") == pytest.approx(tokens * rate)


@pytest.mark.parametrize(
    ("served", "factor"),
    [({"inference_geo": "global"}, 1), ({"inference_geo": "us"}, 1.1), ({"inference_geo": "us", "speed": "fast"}, 2.2)],
)
def test_cost_follows_claudes_region_and_speed(server, served, factor):
    reply = Raw(200, {"content": [{"type": "text", "text": "Hi"}], "usage": {"input_tokens": 1000, **served}})
    plain = 1000 * facts_about("claude-opus-5-5")["input_cost_per_token"]
    assert cost(server, reply, "anthropic", model="claude-opus-5-5") == pytest.approx(factor * plain)


def test_a_model_that_is_named_with_its_protocol_has_its_price(server):
    plain = cost(server, "Hi", "responses", model="gpt-4o")
    assert cost(server, "Hi", "direct", model="openai/responses/gpt-4o") == plain > 0


def test_a_price_table_of_another_layout_is_an_error(server, tmp_path):
    (tmp_path / "litellm").mkdir()
    (tmp_path / "litellm" / "__init__.py").touch()
    table = {"gpt-4o-mini": {"litellm_provider": "openai", "cost": {"input": 1}}}
    (tmp_path / "litellm" / "model_prices_and_context_window_backup.json").write_text(json.dumps(table))
    program = f"""
import groupchat
print(groupchat.ask(groupchat.ConversableAgent("a", llm_config={server.config()}), "Hi").usage.cost)
"""
    server.script("Hi")
    assert "has no column 'input_cost_per_token'" in python("-c", program, cwd=tmp_path, status=1).stderr
