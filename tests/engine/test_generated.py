"""Properties of any chat. The model itself checks that each request is valid for the protocol."""

import asyncio
from dataclasses import fields, is_dataclass

from hypothesis import given
from hypothesis import strategies as st

from groupchat import ConversableAgent, Handoffs, Pattern, a_initiate_group_chat, stream_group_chat
from tests.support.chats import chat
from tests.support.effort import examples
from tests.support.generated import ROUNDS, build, essence, opening_context, person

seeds = st.integers(0, 10**6)


def options():
    return {"max_rounds": ROUNDS, "human": person, "seed": 1, "context_variables": opening_context(), "silent": True}


def definition(value, seen):
    """Everything that can be reached from a pattern, as comparable data."""
    if isinstance(value, dict):
        return {key: definition(item, seen) for key, item in value.items()}
    if isinstance(value, list | tuple):
        return [definition(item, seen) for item in value]
    is_ours = isinstance(value, ConversableAgent | Pattern | Handoffs) or ".handoffs." in type(value).__module__
    if not is_ours or id(value) in seen:
        return repr(value)
    seen.add(id(value))
    attributes = {one.name: getattr(value, one.name) for one in fields(value)} if is_dataclass(value) else vars(value)
    return definition(attributes, seen)


@examples(150)
@given(seeds)
def test_sync_async_and_streamed_runs_agree_and_leave_the_definitions_alone(seed):
    pattern, model = build(seed)
    before = definition(pattern, set())
    first = chat(pattern, **options())
    requests = list(model.requests)
    second = asyncio.run(a_initiate_group_chat(pattern, "Hello", **options()))[0]
    stream = stream_group_chat(pattern, "Hello", **options())
    list(stream)
    assert essence(first) == essence(second) == essence(stream.result)
    assert model.requests == requests * 3
    assert definition(pattern, set()) == before
    assert first.usage.calls == len(requests)
    assert first.usage.prompt_tokens == sum(len(body) for _, body, _ in requests)
    assert first.stop_detail and all(decision.reason for decision in first.decisions)


def test_the_generated_chats_reach_every_rule():
    results = [chat(build(seed)[0], **options()) for seed in range(80)]
    assert {decision.rule for result in results for decision in result.decisions} >= {
        *("context_condition", "handoff", "tool_target", "tool_results", "after_work", "pattern", "user_replied"),
        *("manager", "user_choice", "nested_chat", "guardrail"),
    }
