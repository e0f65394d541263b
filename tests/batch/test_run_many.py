"""`run_many`."""

import asyncio
import sqlite3
import threading
from contextlib import aclosing
from itertools import count, islice

import pytest
from pydantic import BaseModel

from groupchat import (
    Budget,
    ConversableAgent,
    DefaultPattern,
    DefinitionError,
    Model,
    ModelError,
    ModelReply,
    RedactionGuardrail,
    TokenUse,
    ToolCall,
    a_run_many,
    open_store,
    resume_group_chat,
    run_many,
    tool,
)


class Reader(Model):
    """Calls the tool that an opening names after "use", fails on what is in `broken`, and otherwise repeats it."""

    def __init__(self, broken=()):
        self.broken, self.seen, self.running, self.most_running = set(broken), [], 0, 0

    async def complete(self, request, on_text=None):
        last = request.messages[-1]
        self.seen.append(last["content"])
        self.running += 1
        self.most_running = max(self.most_running, self.running)
        await asyncio.sleep(0.05 if last["content"] == "slow" else 0.002)
        self.running -= 1
        if last["content"] in self.broken:
            raise ModelError("The model is down.")
        calls = [ToolCall("c1", last["content"][4:], "{}")] if last["content"].startswith("use ") else []
        return ModelReply("" if calls else f"Read {last['content']}", calls, TokenUse("reader", 60, 40, cost=0.01))


def crew(model, *functions, **options):
    agent = ConversableAgent("reader", llm_config=model, functions=list(functions))
    return DefaultPattern(agent, [agent], **options)


def by_id(results):
    return {result.chat_id: result for result in results}


def numbered(size):
    return {f"doc-{number}": f"page {number}" for number in range(size)}


@pytest.fixture
def store(tmp_path):
    return tmp_path / "chats.db"


def note(context_variables):
    context_variables["notes"].append("seen")
    return "Noted"


@tool(requires_approval=True)
def pay():
    return "Paid"


def test_results_come_as_their_chats_end():
    results = run_many(crew(Reader()), {"a": "slow", "b": "quick"})
    assert [(result.chat_id, result.summary) for result in results] == [("b", "Read quick"), ("a", "Read slow")]


def test_no_more_chats_run_than_asked():
    assert len(list(run_many(crew(model := Reader()), numbered(20), concurrency=3))) == 20
    assert model.most_running == 3


def test_each_chat_has_its_own_context():
    shared = {"notes": []}
    pattern = crew(Reader(), note, context_variables=shared)
    results = list(run_many(pattern, {"a": "use note", "b": "use note"}))
    assert ([result.context["notes"] for result in results], shared) == ([["seen"], ["seen"]], {"notes": []})


def test_a_chat_can_have_variables_of_its_own():
    class Review(BaseModel):
        pages: int = 0
        tier: str = "basic"

    pattern = crew(Reader(), context_variables=Review())
    (result,) = run_many(pattern, [("a", "Hi", {"pages": "12"})], context_variables={"tier": "gold"})
    assert result.context == Review(pages=12, tier="gold")


def test_a_failure_or_a_pause_stops_no_other_chat():
    results = by_id(run_many(crew(Reader(["bad"]), pay), {"a": "bad", "b": "use pay", "c": "good", "d": 5}))
    reasons = [results[key].stop_reason for key in "abcd"]
    assert reasons == ["error", "awaiting_approval", "terminated", "error"]
    assert (type(results["a"].error), type(results["d"].error)) == (ModelError, DefinitionError)


def test_a_second_run_repeats_no_call_and_resumes_what_failed(store):
    openings = {"a": "bad", "b": "use pay", "c": "good"}
    list(run_many(crew(Reader(["bad"]), pay), openings, store=store))
    results = by_id(run_many(crew(model := Reader(), pay), openings, store=store))
    assert model.seen == ["bad"]
    assert [(results[key].stop_reason, results[key].from_store) for key in "abc"] == [
        ("terminated", False),
        ("awaiting_approval", True),
        ("terminated", True),
    ]


def test_a_paused_chat_is_answered_like_any_other(store):
    pattern = crew(Reader(), pay)
    list(run_many(pattern, {"a": "use pay"}, store=store))
    resume_group_chat(pattern, store=store, chat_id="a", approve=True, silent=True)
    assert [result.summary for result in run_many(pattern, {"a": "use pay"}, store=store)] == ["Read Paid"]


@pytest.mark.parametrize(
    "again, options, difference",
    [
        (("a", "other", {"tier": 1}), {}, "opening"),
        (("a", "first", {"tier": 2}), {}, "value of 'tier'"),
        (("a", "first", {"tier": 1}), {"owner": "someone"}, "owner"),
    ],
)
def test_another_chats_result_is_never_given(store, again, options, difference):
    list(run_many(crew(Reader()), [("a", "first", {"tier": 1})], store=store))
    (result,) = run_many(crew(Reader()), [again], store=store, **options)
    assert (result.stop_reason, result.chat_history) == ("error", [])
    assert f"began with another {difference}" in result.stop_detail


def test_a_redacted_opening_is_still_the_same(store):
    pattern = crew(Reader(), guardrails=RedactionGuardrail("card"))
    inputs = [("a", "My card is 4111 1111 1111 1111", {"card": "4111 1111 1111 1111"})]
    list(run_many(pattern, inputs, store=store))
    assert [result.from_store for result in run_many(pattern, inputs, store=store)] == [True]


def test_inputs_are_read_only_as_places_come_free():
    numbers = count()
    results = run_many(crew(Reader()), ((number, "Hi") for number in numbers), concurrency=4)
    assert len(list(islice(results, 10))) == 10
    results.close()
    assert next(numbers) == 13


def test_inputs_may_be_tied_to_the_callers_thread():
    rows = sqlite3.connect(":memory:").execute("VALUES (1, 'one'), (2, 'two')")
    assert sorted(result.summary for result in run_many(crew(Reader()), rows)) == ["Read one", "Read two"]


def test_blocking_tools_overlap():
    barrier = threading.Barrier(3, timeout=20)

    def meet():
        return str(barrier.wait())

    results = run_many(crew(Reader(), meet), dict.fromkeys("abc", "use meet"))
    assert sorted(result.summary for result in results) == ["Read 0", "Read 1", "Read 2"]


def test_leaving_the_loop_keeps_the_calls_that_were_under_way(store):
    openings = {"a": "quick", "b": "slow"}
    pattern = crew(model := Reader())
    for _ in run_many(pattern, openings, store=store):
        break
    assert len(list(run_many(pattern, openings, store=store))) == 2
    assert sorted(model.seen) == ["quick", "slow"]


def test_a_budget_holds_for_the_whole_batch_over_its_runs(store):
    pattern = crew(model := Reader())

    def reasons(dollars):
        results = run_many(pattern, numbered(6), store=store, concurrency=1, budget=Budget(dollars=dollars))
        return [result.stop_reason for result in results]

    assert reasons(0.025) == reasons(0.025) == ["terminated"] * 3 + ["budget"] * 3
    assert (reasons(1), len(model.seen)) == (["terminated"] * 6, 6)


def test_a_budget_stops_a_chat_that_is_running():
    pattern = crew(Reader(), note, context_variables={"notes": []})
    (result,) = run_many(pattern, {"a": "use note"}, budget=Budget(tokens=50))
    assert (result.stop_reason, result.stop_detail) == ("budget", "the batch has used 100 tokens of its 50")


def test_a_budget_ends_endless_inputs():
    results = run_many(crew(Reader()), ((n, "Hi") for n in count()), concurrency=1, budget=Budget(tokens=200))
    assert [result.stop_reason for result in results] == ["terminated", "terminated", "budget"]


def test_running_chats_finish_before_a_broken_input_raises():
    results = run_many(crew(Reader()), [("a", "Hi"), "no pair"])
    assert next(results).summary == "Read Hi"
    with pytest.raises(DefinitionError, match="Each input of a batch"):
        next(results)


@pytest.mark.parametrize("options", [{"concurrency": 0}, {"concurency": 2}, {"budget": 5}, {"metadata": {"a": 1}}])
def test_a_mistake_in_an_option_raises_at_once(options):
    with pytest.raises(DefinitionError):
        run_many(crew(Reader()), {}, **options)


def test_a_mistake_that_would_fail_every_chat_raises():
    with pytest.raises(DefinitionError, match="cannot call the model"):
        list(run_many(crew({"model": "gpt-4o-mini", "api_type": "nonesuch", "base_url": "x"}), numbered(3)))


def test_the_chats_can_be_found_by_their_labels(store):
    list(run_many(crew(Reader()), numbered(2), store=store, owner="legal", metadata={"batch": "may"}))
    assert len(open_store(store).chats(owner="legal", metadata={"batch": "may"})) == 2


async def test_the_async_form_takes_async_inputs():
    async def inputs():
        for item in numbered(5).items():
            yield item

    async with aclosing(a_run_many(crew(Reader()), inputs(), concurrency=2)) as results:
        assert sorted([result.chat_id async for result in results]) == list(numbered(5))
