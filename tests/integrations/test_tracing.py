import asyncio
from collections import defaultdict

import pytest

from groupchat import ConsensusPattern, ModelError, OnCondition, Tracing, a_initiate_group_chat
from groupchat.testing import ScriptedModel, call, handoff
from tests.support.chats import agents, chat, group

sdk = pytest.importorskip("opentelemetry.sdk.trace", reason="the otel extra is not installed")


@pytest.fixture
def provider():
    from opentelemetry.sdk.trace.export import SimpleSpanProcessor
    from opentelemetry.sdk.trace.export.in_memory_span_exporter import InMemorySpanExporter

    provider, exporter = sdk.TracerProvider(), InMemorySpanExporter()
    provider.add_span_processor(SimpleSpanProcessor(exporter))
    provider.spans = exporter.get_finished_spans
    return provider


def trees(spans):
    children = defaultdict(list)
    for span in sorted(spans, key=lambda span: span.start_time):
        children[span.parent and span.parent.span_id].append(span)

    def tree(span):
        inner = children[span.context.span_id]
        assert all(span.start_time <= one.start_time <= one.end_time <= span.end_time for one in inner)
        return {span.name: list(map(tree, inner))} if inner else span.name

    return list(map(tree, children[None]))


def desk():
    async def lookup(word: str):
        await asyncio.sleep(0.01)
        return "private"

    a, b = agents(
        ScriptedModel([handoff("b"), call(lookup, word="private"), "private"], cost=0.5), "a", "b", functions=lookup
    )
    a.handoffs.add(OnCondition(b, "Go"))
    return group(a, b)


TREE = {
    "invoke_workflow DefaultPattern": [
        {"round 2": [{"invoke_agent a": ["chat scripted"]}]},
        {"round 4": [{"invoke_agent b": ["chat scripted", "execute_tool lookup", "chat scripted"]}]},
    ]
}


async def test_concurrent_chats_each_get_their_own_tree(provider):
    with Tracing(provider):
        await asyncio.gather(*(a_initiate_group_chat(desk(), "private", silent=True) for _ in range(5)))
    chat(desk())
    assert trees(provider.spans()) == [TREE] * 5
    assert "private" not in "".join(span.to_json() for span in provider.spans())


def test_attributes_and_the_callers_span(provider):
    with provider.get_tracer("app").start_as_current_span("request"):
        chat(desk(), on_event=Tracing(provider, include_text=True))
    spans = {span.name: span for span in provider.spans()}
    assert trees(provider.spans()) == [{"request": [TREE]}]
    model_call = spans["chat scripted"]
    assert (model_call.kind.name, model_call.attributes["gen_ai.usage.input_tokens"]) == ("CLIENT", 10)
    assert "private" in model_call.attributes["gen_ai.output.messages"]
    assert spans["execute_tool lookup"].attributes["gen_ai.tool.call.result"] == "private"
    assert spans["invoke_workflow DefaultPattern"].attributes["groupchat.cost"] == 1.5
    assert [(event.name, event.attributes["to"]) for event in spans["invoke_agent a"].events] == [("handoff", "b")]


def test_a_panels_rounds_and_a_failed_member(provider):
    model = ScriptedModel(["1", "2", "3", ModelError("down")])
    chat(ConsensusPattern(agents(model, "a", "b"), rounds=1), on_event=Tracing(provider))
    members = [{f"invoke_agent {name}": ["chat scripted"]} for name in "ab"]
    assert trees(provider.spans()) == [
        {"invoke_workflow ConsensusPattern": [{"round 0": members}, {"round 1": members}]}
    ]
    assert [span.name for span in provider.spans() if not span.status.is_ok] == ["chat scripted", "invoke_agent b"]


def test_the_console_tree(capsys):
    chat(desk(), on_event=Tracing(console=True))
    lines = capsys.readouterr().out.splitlines()
    assert lines[0].endswith("30 + 15 tokens, $1.50000)")
    assert lines[7].startswith("        ├── execute_tool lookup (")


def test_the_spans_of_overlapping_tools_each_hold_their_own_work(provider):
    def work(name):
        provider.get_tracer("shop").start_span(f"inside {name}").end()

    async def first():
        await asyncio.sleep(0)
        work("first")

    def second():
        work("second")

    (agent,) = agents(ScriptedModel([[call(first), call(second)], "Done"]), "a", functions=[first, second])
    chat(group(agent), on_event=Tracing(provider))
    found = str(trees(provider.spans()))
    assert all(str({f"execute_tool {name}": [f"inside {name}"]}) in found for name in ("first", "second"))
