"""A tool call runs once and as it was approved, whatever interrupts it."""

import asyncio
import json
import threading
from itertools import count

import pytest
from pydantic import BaseModel, Field

from groupchat import (
    ConversableAgent,
    Model,
    ModelError,
    ModelReply,
    OnCondition,
    ParallelTarget,
    RedactionGuardrail,
    ResumeError,
    a_initiate_group_chat,
    a_resume_group_chat,
    ask,
    events,
    fork_chat,
    load_chat,
    open_store,
    post_message,
    replay_chat,
    resume_group_chat,
    stream_group_chat,
    tool,
)
from groupchat.testing import ScriptedModel, call
from tests.support.chats import agents, chat, group, tool_results


class Crash(BaseException):
    """Leaves a tool as the death of its process does: with no result."""


@pytest.fixture
def where(tmp_path):
    return {"store": tmp_path / "chats.db", "chat_id": "t", "human": "pause", "silent": True}


def desk(replies, *functions, **options):
    return group(*agents(ScriptedModel(replies), "desk", functions=functions, **options))


def resume(pattern, where, **options):
    return resume_group_chat(pattern, **where, **options)[0]


def crashing_refund(paid, **terms):
    @tool(**terms)
    async def refund(amount: int):
        paid.append(amount)
        if len(paid) == 1:
            raise Crash
        return "Paid"

    return refund


def crashed_after_approval(refund, where):
    pattern = desk([call("refund", amount=5), "Done"], refund)
    chat(pattern, **where)
    with pytest.raises(Crash):
        resume(pattern, where, approve=True)
    return pattern


def test_an_interrupted_call_goes_back_to_its_approver_who_says_what_happened(where):
    pattern = crashed_after_approval(crashing_refund(paid := [], requires_approval=True), where)
    first = load_chat(where["store"], "t").approvals[0]
    (question,) = resume(pattern, where).pending
    assert question.may_have_run and "may have run" in question.prompt and question.id != first.id
    (told,) = tool_results(resume(pattern, where, approve=False, reason="The bank has it."))
    assert paid == [5] and "may have taken effect" in told and "The bank has it." in told
    assert replay_chat(pattern, where["store"], "t")


def test_an_interrupted_call_runs_again_on_a_second_approval(where):
    pattern = crashed_after_approval(crashing_refund(paid := [], requires_approval=True), where)
    resume(pattern, where)
    assert (tool_results(resume(pattern, where, approve=True)), paid) == (["Paid"], [5, 5])


def test_an_idempotent_tool_runs_again_on_its_first_approval(where):
    pattern = crashed_after_approval(crashing_refund(paid := [], requires_approval=True, idempotent=True), where)
    assert (resume(pattern, where).summary, paid) == ("Done", [5, 5])


def test_a_tool_that_takes_a_key_runs_again_with_the_same_one(where):
    keys = []

    @tool(requires_approval=True)
    async def refund(amount: int, idempotency_key):
        keys.append(idempotency_key)
        if len(keys) == 1:
            raise Crash

    assert resume(crashed_after_approval(refund, where), where).summary == "Done" and keys[0] == keys[1]


def test_a_call_that_was_announced_but_never_made_keeps_its_approval(where):
    paid = []
    refund = tool("refund", requires_approval=True)(lambda amount: paid.append(amount))
    pattern = desk([call("refund", amount=5), "Done"], refund)
    with stream_group_chat(pattern, "Hi", **where | {"human": lambda prompt: "y"}) as stream:
        next(event for event in stream if isinstance(event, events.ToolStarted))
    assert paid == [] and (resume(pattern, where).summary, paid) == ("Done", [5])


def test_an_approved_call_that_format_2_left_unfinished_is_asked_about(where):
    paid = []
    pattern = desk([call("refund", amount=5)], tool("refund", requires_approval=True)(lambda amount: paid.append(1)))
    state = json.loads(chat(pattern, human="pause").state.model_dump_json()) | {"version": 2}
    cursor = state["conversation"]["cursor"]
    cursor |= {"answers": {cursor["pending"][0]["id"]: {"approved": True}}, "pending": [], "phase": {"name": "tools"}}
    result, _, _ = resume_group_chat(pattern, state, human="pause", silent=True)
    assert result.pending[0].may_have_run and paid == []


async def test_a_blocking_tool_is_not_started_while_its_first_run_is_alive():
    running, may_end, overlaps = threading.Lock(), threading.Event(), []

    def slow():
        overlaps.append(running.locked())
        with running:
            may_end.wait(30)

    pattern = desk([call(slow), "Done"], slow)
    states = []

    async def first():
        try:
            await a_initiate_group_chat(pattern, "Hi", silent=True)
        except asyncio.CancelledError as cancelled:
            states.append(cancelled.state)

    task = asyncio.create_task(first())
    while not running.locked():  # noqa: ASYNC110
        await asyncio.sleep(0.01)
    task.cancel()
    await task
    asyncio.get_running_loop().call_later(0.1, may_end.set)
    await a_resume_group_chat(pattern, states[0], silent=True)
    assert overlaps == [False, False]


@pytest.mark.parametrize(("terms", "runs"), [({}, 1), ({"idempotent": True}, 2)])
def test_an_approved_call_that_times_out_is_retried_only_if_that_is_safe(terms, runs):
    begun = []

    @tool(requires_approval=True, timeout=0.01, retries=1, **terms)
    async def refund():
        begun.append(True)
        await asyncio.sleep(30)

    chat(desk([call(refund), "Done"], refund), human=lambda prompt: "y")
    assert len(begun) == runs


# What was approved is what runs


class Parcel(BaseModel):
    weight: int
    insured: int = 10


class DearerParcel(Parcel):
    insured: int = 500


def after_a_deploy(before, after, where, **arguments):
    old, new = (tool("send", requires_approval=True)(function) for function in (before, after))
    chat(desk([call("send", **arguments)], old), **where)
    return resume(desk(["Done"], new), where, approve=True)


def test_a_default_that_has_changed_runs_as_it_was_shown(where):
    assert tool_results(after_a_deploy(lambda euros=10: euros, lambda euros=500: euros, where)) == ["10"]


def test_a_default_inside_a_model_runs_as_it_was_shown(where):
    def before(parcel: Parcel): ...

    def after(parcel: DearerParcel):
        return parcel.insured

    assert tool_results(after_a_deploy(before, after, where, parcel={"weight": 1})) == ["10"]


def test_a_default_that_differs_each_time_runs_as_it_was_shown():
    numbers = count(1)

    @tool(requires_approval=True)
    def send(ticket: int = Field(default_factory=lambda: next(numbers))):
        return ticket

    result = chat(desk([call(send), "Done"], send), human=lambda prompt: "y")
    assert tool_results(result) == [str(json.loads(result.approvals[0].arguments)["ticket"])]


def test_a_parameter_that_was_never_shown_is_asked_about(where):
    result = after_a_deploy(lambda euros=10: euros, lambda euros=10, copies=50: euros * copies, where)
    assert json.loads(result.pending[0].arguments) == {"euros": 10, "copies": 50} and tool_results(result) == []


def asked_again_after_a_deploy(after, where):
    """Return the question that an approver has on their screen, and the program that has since resumed the chat."""
    old, new = (tool("send", requires_approval=True)(function) for function in (lambda euros=10: euros, after))
    (question,) = chat(desk([call("send")], old), **where).pending
    resume(today := desk(["Done"], new), where)
    return question, today


def test_a_question_that_is_asked_again_after_a_deploy_keeps_its_arguments(where):
    question, today = asked_again_after_a_deploy(lambda euros=500: euros, where)
    assert tool_results(resume(today, where, approve={question.id: True})) == ["10"]


def test_a_question_whose_arguments_have_to_change_takes_no_earlier_answer(where):
    question, today = asked_again_after_a_deploy(lambda euros=10, copies=50: euros * copies, where)
    with pytest.raises(ResumeError, match="awaits approval"):
        resume(today, where, approve={question.id: True})
    assert tool_results(resume(today, where, approve=True)) == ["500"]


def limited_refund(paid):
    @tool(requires_approval=lambda amount, context_variables: context_variables["paid"] + amount > 100)
    async def refund(amount: int, context_variables):
        await asyncio.sleep(0.01)
        paid.append(amount)
        context_variables["paid"] += amount

    return refund


def clerks(refund, *names):
    return [agents(ScriptedModel([call("refund", amount=40), "Done"]), name, functions=[refund])[0] for name in names]


def fanning_out(branches, *replies):
    (lead,) = agents(ScriptedModel([call("fan"), *replies]), "lead")
    lead.register_handoff(OnCondition(ParallelTarget(branches, merge="add"), "Work", llm_function_name="fan"))
    return group(lead)


def test_a_limit_holds_over_delegates_that_overlap():
    paid = []
    delegates = [clerk.as_tool() for clerk in clerks(limited_refund(paid), "a", "b", "c")]
    pattern = desk([[call(one.name, task="Pay") for one in delegates]], *delegates, parallel_tools=True)
    result = chat(pattern, context_variables={"paid": 0}, human="pause")
    assert (paid, len(result.pending)) == ([40, 40], 1)


def test_a_limit_holds_over_branches_which_cannot_see_each_others_context():
    pattern = fanning_out(clerks(limited_refund(paid := []), "a", "b", "c"))
    result = chat(pattern, context_variables={"paid": 0}, human="pause")
    assert (paid, len(result.pending)) == ([40], 2)


def test_a_rule_in_a_branch_is_trusted_about_what_no_other_branch_has_changed():
    @tool(requires_approval=lambda context_variables: not context_variables["verified"])
    def refund(amount: int, context_variables):
        context_variables["paid"] += amount

    pattern = fanning_out(clerks(refund, "a", "b"), "Done")
    assert chat(pattern, context_variables={"paid": 0, "verified": True}, human="pause").context["paid"] == 80


# Stop means stop


def stopped_at_first_result(pattern, where):
    with stream_group_chat(pattern, "Cancel my order", **where) as stream:
        next(event for event in stream if isinstance(event, events.ToolFinished))
    assert stream.result.stop_reason == "cancelled"


def order_tools(done):
    return tool("find")(lambda: "Order 7"), tool("cancel")(lambda: done.append("cancel"))


def test_a_message_after_a_stop_withdraws_the_calls_that_have_not_started(where):
    pattern = desk([[call("find"), call("cancel")], "I will leave it"], *order_tools(done := []))
    stopped_at_first_result(pattern, where)
    result = resume(pattern, where, reply="Do not!")
    assert done == [] and tool_results(result)[1].startswith("Not run")
    assert replay_chat(pattern, where["store"], "t")


def test_a_stopped_chat_that_is_just_resumed_runs_its_calls(where):
    pattern = desk([[call("find"), call("cancel")], "Done"], *order_tools(done := []))
    stopped_at_first_result(pattern, where)
    assert (resume(pattern, where).summary, done) == ("Done", ["cancel"])


def test_a_message_after_a_stop_ends_a_delegates_work(where):
    (clerk,) = agents(ScriptedModel([[call("find"), call("cancel")]]), "clerk", functions=order_tools(done := []))
    pattern = desk([call("ask_clerk", task="Cancel it"), "I will leave it"], clerk.as_tool())
    stopped_at_first_result(pattern, where)
    assert (resume(pattern, where, reply="Do not!").summary, done) == ("I will leave it", [])


def test_a_message_that_arrives_while_the_model_writes_withdraws_its_calls(where):
    def reply_too_late(request):
        post_message(where["store"], "t", "Wait, do not!")
        return call("cancel")

    pattern = desk([reply_too_late, "I will leave it"], *order_tools(done := []))
    assert (chat(pattern, **where).summary, done) == ("I will leave it", [])
    assert replay_chat(pattern, where["store"], "t")


def test_a_posted_message_meets_the_termination_test(where):
    (agent,) = agents(ScriptedModel(["Hello"]), "desk")
    pattern = group(agent, group_manager_args={"is_termination_msg": lambda message: message["content"] == "Bye"})
    chat(pattern, **where)
    post_message(where["store"], "t", "Bye")
    assert resume(pattern, where).decisions[-1].rule == "termination"


def test_a_stopped_model_call_is_counted_at_an_unknown_cost(where):
    class Stalling(Model):
        async def complete(self, request, on_text=None):
            await on_text("So far")
            await asyncio.sleep(30)

    with stream_group_chat(group(*agents(Stalling(), "desk")), "Hi", **where) as stream:
        next(event for event in stream if isinstance(event, events.TextDelta))
    assert (stream.result.usage.calls, stream.result.usage.cost) == (1, None)
    assert open_store(where["store"]).info("t").cost is None


@pytest.mark.slow
def test_a_failing_branch_lets_its_neighbours_slow_tool_end(where):
    booked, has_begun = [], asyncio.Event()

    async def book():
        has_begun.set()
        await asyncio.sleep(6)  # longer than a stop would wait
        booked.append("Oslo")

    class Failing(Model):
        async def complete(self, request, on_text=None):
            await has_begun.wait()
            if not booked:
                raise ModelError("down")
            return ModelReply("90 euros")

    hotels = ConversableAgent("hotels", llm_config=ScriptedModel([call(book), "Booked"]), functions=[book])
    pattern = fanning_out([hotels, ConversableAgent("fares", llm_config=Failing())], "Done")
    with pytest.raises(ModelError):
        chat(pattern, **where)
    assert booked == ["Oslo"] and (resume(pattern, where).summary, booked) == ("Done", ["Oslo"])


# A fork is a trial


def test_no_fork_runs_a_call_on_the_originals_approval(where):
    keys = []
    pay = tool("pay", requires_approval=True)(lambda idempotency_key: keys.append(idempotency_key))
    pattern = desk([call("pay"), "Done"], pay)
    chat(pattern, owner="ada", **where)
    resume(pattern, where, approve=True)
    store = open_store(where["store"])
    for step in range(2, store.info("t").steps):
        resume(desk(["Done"], pay), where | {"chat_id": fork_chat(store, "t", step=step)})
    assert len(keys) == 1 and [one.id for one in store.chats(owner="ada")] == ["t"]


def test_a_fork_counts_only_its_own_calls(where):
    pattern = desk(["One", "Two"])
    chat(pattern, owner="ada", **where)
    fork = fork_chat(where["store"], "t")
    result = resume(pattern, where | {"chat_id": fork}, reply="Again")
    assert (result.usage.calls, result.state.forked_from, result.state.owner) == (1, "t", None)
    assert open_store(where["store"]).info(fork).tokens == result.usage.total_tokens


def test_a_chat_that_a_tool_starts_is_redacted_as_the_chat_around_it():
    (writer,) = agents(model := ScriptedModel(["A summary"]), "writer")
    summarize = tool("summarize")(lambda: ask(writer, "She pays with 4111 1111 1111 1111").summary)
    (agent,) = agents(ScriptedModel([call("summarize"), "Done"]), "desk", functions=[summarize])
    chat(group(agent, guardrails=[RedactionGuardrail("card")]))
    assert "4111" not in str(model.requests[0].messages)
