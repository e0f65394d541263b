"""A tool's approval and grounding hold on every path by which an old program can run it."""

from dataclasses import dataclass

import pytest

import compat
from groupchat import DefaultPattern, RegexGuardrail, RunContext, TerminateTarget, initiate_group_chat, tool
from tests.support.classic import speaker
from tests.support.model_server import calls

CALL = {"name": "refund", "arguments": '{"amount": 900}'}
ASKING = {"role": "assistant", "content": None, "tool_calls": [{"id": "c1", "type": "function", "function": CALL}]}


def refund_tool(paid, **gates):
    @tool(**gates)
    def refund(amount: int) -> str:
        """Pay money back."""
        paid.append(amount)
        return f"Paid {amount}"

    return refund


@pytest.fixture
def console(monkeypatch):
    """The person at the terminal gives `console.answer` to each prompt."""

    class Console(list):
        answer = "no"

    prompts = Console()
    monkeypatch.setattr("builtins.input", lambda prompt: prompts.append(prompt) or prompts.answer)
    return prompts


def by_message(clerk):
    sender = speaker("sender")
    sender.update_max_consecutive_auto_reply(0)
    sender.send(ASKING, clerk, request_reply=True, silent=True)
    return sender.last_message(clerk)


WAYS = {
    "execute_function": lambda clerk: clerk.execute_function(CALL)[1],
    "tool calls": lambda clerk: clerk.generate_tool_calls_reply([ASKING])[1],
    "function call": lambda clerk: clerk.generate_function_call_reply([{"function_call": CALL}])[1],
    "send": by_message,
}


@pytest.mark.parametrize("way", WAYS)
@pytest.mark.parametrize(("answer", "runs"), [("y", [900]), ("no", [])])
def test_a_gated_tool_runs_only_once_a_person_approves(way, answer, runs, console):
    paid = []
    console.answer = answer
    result = WAYS[way](speaker("clerk", functions=[refund_tool(paid, requires_approval=True)]))
    assert paid == runs
    assert len(console) == 1 and "refund" in console[0]
    assert result["content"].startswith("Paid 900" if runs else "Not run")


async def test_the_async_form_asks_too(console):
    paid = []
    clerk = speaker("clerk", functions=[refund_tool(paid, requires_approval=True)])
    succeeded, _ = await clerk.a_execute_function(CALL)
    assert (succeeded, paid, len(console)) == (False, [], 1)


def test_a_rule_that_says_no_lets_the_call_run_unasked(console):
    paid = []
    clerk = speaker("clerk", functions=[refund_tool(paid, requires_approval=lambda amount: amount > 1000)])
    assert clerk.execute_function(CALL)[0]
    assert (paid, console) == ([900], [])


def test_the_gate_of_the_caller_holds_for_the_executors_plain_function(console):
    paid = []
    gated = refund_tool(paid, requires_approval=True)
    caller, executor = speaker("caller", "unused"), speaker("executor", function_map={"refund": gated.func})
    caller.register_for_llm()(gated)
    executor.generate_tool_calls_reply([ASKING], caller)
    assert (paid, len(console)) == ([], 1)


@pytest.mark.parametrize(("source", "runs"), [("user", [900]), ("assistant", [])])
def test_a_grounded_argument_must_come_from_a_person(source, runs):
    paid = []
    clerk = speaker("clerk", functions=[refund_tool(paid, grounded=["amount"])])
    clerk.generate_tool_calls_reply([{"role": source, "content": "It was 900 euros."}, ASKING])
    assert paid == runs


@pytest.mark.parametrize(("opening", "runs"), [("It was 900.", [900]), ("Refund me.", [])])
def test_what_the_calling_model_said_to_the_executor_grounds_nothing(opening, runs):
    paid = []
    caller, executor = (
        speaker("caller", "unused"),
        speaker("executor", functions=[refund_tool(paid, grounded=["amount"])]),
    )
    history = [{"role": "assistant", "content": opening}, {"role": "user", "name": "caller", "content": "900?"}, ASKING]
    executor.generate_tool_calls_reply(history, caller)
    assert paid == runs


def test_a_delegate_answers_a_direct_call():
    clerk = speaker("clerk", functions=[speaker("expert", "Forty-two").as_tool()])
    assert clerk.execute_function({"name": "ask_expert", "arguments": '{"task": "Think"}'})[1]["content"] == "Forty-two"


@dataclass
class Till:
    paid: int = 0


@pytest.mark.parametrize(("human", "total"), [(lambda prompt: "y", 900), (lambda prompt: "n", 0), ("pause", 0)])
def test_inside_a_chat_its_person_is_asked_and_its_context_is_changed(human, total, console):
    @tool(requires_approval=True)
    def refund(amount: int, run: RunContext[None, Till]) -> str:
        run.context.paid += amount
        return "Paid"

    clerk = speaker("clerk", functions=[refund])
    clerk.register_reply(object, lambda agent, **_: (True, agent.execute_function(CALL)[1]["content"]))
    pattern = DefaultPattern(clerk, [clerk], context_variables=Till())
    result, context, _ = initiate_group_chat(pattern, "Refund me", human=human, silent=True)
    assert (context.paid, console) == (total, [])
    assert result.summary.startswith("Paid" if total else "Not run")


@pytest.mark.parametrize(("answer", "runs"), [("y", [900]), ("no", [])])
def test_swarm_keeps_the_gate_of_a_tool(answer, runs, console, server, monkeypatch):
    for name, value in server.environment().items():
        monkeypatch.setenv(name, value)
    paid = []
    console.answer = answer
    server.script(calls("refund", amount=900), "Done")
    agent = compat.Agent(functions=[refund_tool(paid, requires_approval=lambda amount: amount > 100)])
    compat.Swarm().run(agent, [{"role": "user", "content": "Refund me"}])
    assert (paid, len(console)) == (runs, 1)


def test_a_chat_that_send_starts_warns_that_it_skips_guardrails():
    bot = speaker("bot", "TERMINATE")
    bot.register_output_guardrail(RegexGuardrail("secret", "secret", target=TerminateTarget()))
    with pytest.warns(UserWarning, match="guardrails of 'bot' do not check"):
        speaker("user").send("Hi", bot, request_reply=True)
