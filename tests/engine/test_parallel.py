"""Overlap is shown with barriers, which nothing that runs in turn could pass."""

import asyncio
import threading
from collections import Counter
from decimal import Decimal

import pytest
from pydantic import BaseModel

from groupchat import (
    DefinitionError,
    ModelError,
    OnCondition,
    ParallelTarget,
    ResumeError,
    RunContext,
    a_initiate_group_chat,
    check,
    events,
    replay_chat,
    resume_group_chat,
    stream_group_chat,
    tool,
)
from groupchat.testing import ScriptedModel, call, handoff
from tests.stores.waiting import until
from tests.support.chats import agents, chat, group, said, tool_results


@pytest.fixture
def stored(tmp_path):
    return {"store": tmp_path / "chats.db", "chat_id": "one"}


def meeting(parties):
    barrier = threading.Barrier(parties, timeout=20)

    def meet(n: int):
        barrier.wait()
        return n

    return meet


def note(key: str, value: str, context_variables):
    context_variables[key] = value


def gather(value: str, context_variables):
    context_variables["found"].append(value)
    context_variables["count"] += 1


@tool(requires_approval=True)
def pay(context_variables):
    return f"Paid for {context_variables.get('user')}"


def crew(scripts, functions=(note, gather, pay), branches=None, **options):
    model = ScriptedModel({"lead": [handoff("parallel_work"), "Report."], **scripts})
    lead, *others = agents(model, "lead", *scripts, functions=functions)
    target = ParallelTarget(branches(*others) if branches else others, **options)
    lead.register_handoff(OnCondition(target, "Research is needed."))
    return group(lead), model


def test_blocking_tools_overlap_and_their_results_keep_their_order():
    model = ScriptedModel([[call("meet", n=n) for n in range(4)], "Done"])
    assert tool_results(chat(group(*agents(model, "a", functions=meeting(4), parallel_tools=True)))) == list("0123")


def test_delegates_overlap_and_one_waits_for_approval(stored):
    model = ScriptedModel(
        {
            "lead": [[call("ask_a", task="A"), call("ask_b", task="B")], "Done"],
            "a": [call("meet", n=1), call(pay), "One"],
            "b": [call("meet", n=2), "Two"],
        }
    )
    helpers = agents(model, "a", "b", functions=[meeting(2), pay])
    pattern = group(*agents(model, "lead", functions=[one.as_tool() for one in helpers], parallel_tools=True))
    assert chat(pattern, human="pause", **stored).stop_reason == "awaiting_approval"
    assert tool_results(resume_group_chat(pattern, approve=True, silent=True, **stored)[0]) == ["One", "Two"]
    assert replay_chat(pattern, **stored)


def test_tools_that_ended_out_of_order_replay(stored):
    has_ended = asyncio.Event()

    async def count(waits: bool, context_variables):
        if waits:
            await has_ended.wait()
        context_variables["n"] += 1

    model = ScriptedModel([[call(count, waits=True), call(count, waits=False)], "Done"])
    pattern = group(*agents(model, "a", functions=count, parallel_tools=True))

    async def listen(event):
        if isinstance(event, events.ToolFinished):
            has_ended.set()

    assert chat(pattern, context_variables={"n": 0}, on_event=listen, **stored).context["n"] == 2
    assert replay_chat(pattern, **stored)


def test_a_delegate_is_approved_times_out_and_replays(stored):
    async def never(request):
        await asyncio.Event().wait()

    model = ScriptedModel({"lead": [call("ask_slow", task="Go"), "Sorry"], "slow": [never]})
    slow = agents(model, "slow")[0].as_tool(timeout=0.05, requires_approval=True)
    pattern = group(*agents(model, "lead", functions=slow))
    assert [one.tool for one in chat(pattern, human="pause", **stored).pending] == ["ask_slow"]
    result = resume_group_chat(pattern, approve=True, silent=True, **stored)[0]
    assert tool_results(result) == ["Error: slow did not finish: it gave no answer in 0.05 s."]
    assert replay_chat(pattern, **stored)


def test_a_rule_for_approval_sees_what_the_calls_before_it_have_done():
    @tool(requires_approval=lambda amount, context_variables: context_variables["spent"] + amount > 100)
    def spend(amount: int, context_variables):
        context_variables["spent"] += amount

    model = ScriptedModel([[call(spend, amount=80), call(spend, amount=70)], "Done"])
    pattern = group(*agents(model, "a", functions=spend, parallel_tools=True))
    result = chat(pattern, context_variables={"spent": 0}, human="pause")
    assert ([one.arguments for one in result.pending], result.context["spent"]) == (['{"amount": 70}'], 80)


@pytest.mark.parametrize("is_stored", [True, False])
@pytest.mark.parametrize("is_async", [True, False])
def test_a_branch_that_fails_lets_anothers_tool_end_so_it_runs_once(stored, is_stored, is_async):
    paid = []
    has_failed = threading.Event()

    def pay_slowly():
        paid.append(1)
        assert has_failed.wait(20)

    async def pay_async():
        await asyncio.to_thread(pay_slowly)

    async def fail(request):
        await asyncio.to_thread(until, lambda: paid)
        asyncio.get_running_loop().call_later(0.05, has_failed.set)
        raise ModelError("down")

    paying = tool("pay")(pay_async if is_async else pay_slowly)
    pattern, model = crew({"a": [call("pay"), "Paid"], "b": [fail, "Found"]}, functions=paying)
    where = stored if is_stored else {}
    with pytest.raises(ModelError) as raised:
        chat(pattern, **where)
    assert [request.agent for request in model.requests].count("a") == 1
    result = resume_group_chat(pattern, None if is_stored else raised.value.state, silent=True, **where)[0]
    assert (paid, said(result)[-1]) == ([1], ("lead", "Report."))
    assert not is_stored or replay_chat(pattern, **stored)


def test_branches_overlap_stream_and_are_joined_in_order():
    scripts = {"a": [call("meet", n=1), "First"], "b": [call("meet", n=2), "Second"]}
    pattern, model = crew(scripts, [meeting(2)], lambda a, b: [a, group(b)])
    stream = stream_group_chat(pattern, "The question")
    deltas = {(event.path, event.text) for event in stream if isinstance(event, events.TextDelta)}
    assert deltas == {((0,), "First"), ((1,), "Second"), ((), "Report.")}
    assert [text for _, text in said(stream.result)] == ["[a]: First\n\n[b]: Second", "Report."]
    assert model.seen_by("b")[0].messages[1:] == [{"role": "user", "content": "The question"}]
    assert not check(pattern).findings


def test_one_branch_waits_for_approval_while_the_other_finishes(stored):
    pattern, model = crew({"a": [call(pay), "Paid"], "b": [call(note, key="b", value="done"), "Noted"]})
    paused = chat(pattern, human="pause", **stored)
    assert (paused.stop_reason, len(model.seen_by("b")), dict(paused.context)) == ("awaiting_approval", 2, {})
    result, context, _ = resume_group_chat(pattern, approve=True, context_variables={"user": "u1"}, **stored)
    assert (result.summary, dict(context)) == ("Report.", {"user": "u1", "b": "done"})
    assert model.seen_by("a")[1].messages[-1]["content"] == "Paid for u1"
    assert replay_chat(pattern, **stored)


async def test_a_crash_repeats_only_what_was_in_flight(stored):
    has_ended = asyncio.Event()

    async def fail(request):
        await has_ended.wait()
        raise ModelError("Down", status=400)

    def listen(event):
        if isinstance(event, events.ChatEnded):
            has_ended.set()

    pattern, model = crew({"a": ["One"], "b": [fail, "Two"]})
    with pytest.raises(ModelError):
        await a_initiate_group_chat(pattern, "Go", on_event=listen, silent=True, **stored)
    assert said(resume_group_chat(pattern, silent=True, **stored)[0])[0][1] == "[a]: One\n\n[b]: Two"
    model.assert_finished()


def test_a_conflict_names_its_key_and_resumes_once_there_is_a_rule(stored):
    scripts = {name: [call(note, key="city", value=name), "Done"] for name in "ab"}
    with pytest.raises(DefinitionError, match="'a', 'b' set the context variable 'city' differently"):
        chat(crew(scripts)[0], **stored)
    with pytest.raises(DefinitionError, match="'add' cannot merge"):
        resume_group_chat(crew(scripts, merge="add")[0], **stored)
    with pytest.raises(ResumeError, match="branch called 'b'"):
        resume_group_chat(crew({"a": []})[0], **stored)
    mended = crew({"b": [], "a": []}, merge={"city": lambda before, values: [before, *values]})[0]
    mended.initial_agent.llm_config = ScriptedModel(["Report."])
    assert resume_group_chat(mended, silent=True, **stored)[1]["city"] == [None, "a", "b"]


@pytest.mark.parametrize(
    ("rule", "found", "count"), [("add", ["old", "a", "b"], 3), ("first", ["old", "a"], 2), ("last", ["old", "b"], 2)]
)
def test_each_branch_has_its_own_context_until_they_are_merged(rule, found, count):
    pattern, _ = crew({name: [call(gather, value=name), "Done"] for name in "ab"}, merge=rule, max_concurrency=1)
    assert chat(pattern, context_variables={"found": ["old"], "count": 1}).context == {"found": found, "count": count}


def test_a_branch_that_runs_out_of_rounds_says_so():
    pattern, _ = crew({"a": [call(note, key="k", value="v")], "b": ["Fine"]}, max_rounds=3)
    assert said(chat(pattern))[0][1] == "[a] did not finish: the chat has used its 3 rounds.\n\n[b]: Fine"


def test_mistakes_are_refused_before_any_call():
    with pytest.raises(DefinitionError, match="an agent or a pattern, not str"):
        chat(crew({}, branches=lambda: ["a"])[0])
    with pytest.raises(DefinitionError, match="A merge rule is"):
        crew({"a": []}, merge={"k": "sum"})
    with pytest.raises(DefinitionError, match="a list of 1 to"):
        ParallelTarget([])


def overlap(change, context, values, through_delegates=False):
    """Run `change(context, value)` for each value, in tools that have all made their change before any ends."""
    barrier = threading.Barrier(len(values), timeout=20)

    def work(at: int, run: RunContext):
        change(run.context, values[at])
        barrier.wait()

    places = range(len(values))
    if not through_delegates:
        model = ScriptedModel([[call(work, at=at) for at in places], "Done"])
        return chat(group(*agents(model, "a", functions=work, parallel_tools=True)), context_variables=context).context
    scripts = {f"d{at}": [[call(work, at=at), call("idle")], "Done"] for at in places}
    model = ScriptedModel({"lead": [[call(f"ask_{name}", task="Go") for name in scripts], "Done"], **scripts})
    helpers = agents(model, *scripts, functions=[work, tool("idle")(lambda: None)], parallel_tools=True)
    lead = agents(model, "lead", functions=[one.as_tool() for one in helpers], parallel_tools=True)
    return chat(group(*lead), context_variables=context).context


@pytest.mark.parametrize("through_delegates", [False, True])
def test_overlapping_tools_add_only_where_they_ask_to(through_delegates):
    def change(context, value):
        context["spent"] += value
        context["left"] -= Decimal(value)
        context.setdefault("calls", 0)
        context["calls"] += 1
        context["seen"]["all"] += 1
        context["best"] = min(context["best"], value)
        context["priority"] = max(context["priority"], 3)
        context["order"]["id"] = value
        context["order"][f"has {value}"] = True
        context["notes"].append(value)
        context["reset"] = context["reset"] * 0
        context["reset"] += 1

    before = {"spent": 10, "left": Decimal(500), "best": 1000, "priority": 1, "reset": 5}
    context = overlap(change, before | {"order": {}, "notes": [], "seen": Counter()}, [90, 120], through_delegates)
    assert [context[key] for key in ("spent", "left", "calls", "priority", "reset")] == [220, 290, 2, 3, 1]
    assert {context["best"], context["order"].pop("id")} <= {90, 120}
    assert (context["order"], context["seen"]) == ({"has 90": True, "has 120": True}, {"all": 2})
    assert sorted(context["notes"]) == [90, 120]


def test_overlapping_tools_add_to_a_typed_context():
    class Till(BaseModel, validate_assignment=True):
        spent: float = 1.0
        price: int = 7

    def change(till, value):
        till.spent += value
        till.price = till.price * 0 + value

    context = overlap(change, Till(), [90, 120])
    assert (context.spent, context.price in (90, 120)) == (211.0, True)


@pytest.mark.parametrize("reads", [True, False])
def test_a_value_that_replaces_one_it_never_saw_is_logged_if_it_was_worked_out_from_the_old(caplog, reads):
    def change(context, value):
        context["n"] = context["n"] + value if reads else value

    assert overlap(change, {"n": 0}, [1, 1])["n"] == 1
    assert ("both changed the context variable 'n'" in caplog.text) == reads


def test_branches_add_the_numbers_inside_a_dict_under_add():
    def spend(euros: int, context_variables):
        context_variables["spent"] = {"travel": context_variables["spent"]["travel"] + euros}

    pattern, _ = crew({"a": [call(spend, euros=5), "Done"], "b": [call(spend, euros=7), "Done"]}, spend, merge="add")
    assert chat(pattern, context_variables={"spent": {"travel": 10}}).context == {"spent": {"travel": 22}}
