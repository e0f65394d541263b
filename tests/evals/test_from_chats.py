"""From a stored chat to a test, and from one evaluation to the next."""

import json
import sys
from datetime import date
from pathlib import Path

import pytest
from click.testing import CliRunner

from groupchat import (
    AgentNameTarget,
    ConversableAgent,
    DefaultPattern,
    Deferred,
    OnContextCondition,
    ReplyResult,
    RunContext,
    deliver_result,
    evaluate,
    initiate_group_chat,
    resume_group_chat,
    tool,
)
from groupchat.cli.main import main
from groupchat.testing import ScriptedModel, call
from tests.stores.waiting import until

ran = []
SHOP = {"open": True}
HERE = __file__


def look_up(order: int, context_variables):
    ran.append("look_up")
    context_variables["due"] = date(2026, 5, 1)
    return ReplyResult(f"Order {order} is in Porto.", target=AgentNameTarget("billing"))


@tool(requires_approval=True)
def refund(order: int):
    ran.append("refund")
    return "Paid"


def shop(*replies):
    model = ScriptedModel(replies)
    desk = ConversableAgent("desk", llm_config=model, functions=[look_up])
    billing = ConversableAgent("billing", llm_config=model, functions=[refund])
    return DefaultPattern(desk, [desk, billing]), model


REPLIES = (call("look_up", order=4417), "It is in Porto.", call("refund", order=4417), "I may not.")


def needs_deps():
    def is_closed(run: RunContext):
        return not run.deps["open"]

    desk, night = (ConversableAgent(name, llm_config=ScriptedModel(["Hello"] * 2)) for name in ("desk", "night"))
    desk.handoffs.add(OnContextCondition(night, is_closed))
    return DefaultPattern(desk, [desk, night])


def moody():
    replies = json.loads(Path("replies.json").read_text())
    desk = ConversableAgent("desk", llm_config=ScriptedModel(replies))
    return DefaultPattern(desk, [desk])


@pytest.fixture(autouse=True)
def folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr(sys, "path", list(sys.path))


def cli(*arguments):
    return CliRunner().invoke(main, arguments)


@pytest.fixture
def line():
    pattern, _ = shop(*REPLIES)
    options = {"store": "chats.db", "chat_id": "bad", "silent": True, "human": "pause"}
    initiate_group_chat(pattern, "Where is order 4417?", context_variables={"since": date(2020, 1, 2)}, **options)
    resume_group_chat(pattern, reply="Refund it.", **options)
    resume_group_chat(pattern, approve=False, **options)
    ran.clear()
    return cli("chats", "case", "chats.db", "bad").stdout


def test_a_case_is_one_line_with_the_context_and_the_results(line):
    case = json.loads(line)
    first, second = case["turns"]
    assert (line.count("\n"), case["name"], case["context"]["since"]["value"]) == (1, "bad", "2020-01-02")
    assert (first["results"][0]["result"], first["results"][0]["next"]) == ("Order 4417 is in Porto.", "billing")
    assert (second["tools"], second["approve"]) == ([{"tool": "refund", "arguments": {"order": 4417}}], False)


def test_a_case_passes_as_it_is_printed_with_no_tool_run(line):
    pattern, model = shop(*REPLIES)
    seen = []
    pattern.agents[1].register_hook("update_agent_state", lambda agent, _: seen.append(dict(agent.context_variables)))
    assert (evaluate(pattern, [json.loads(line)]).accuracy, ran) == (100, [])
    assert "Order 4417 is in Porto." in str(model.requests[1].messages)
    assert seen[0] == {"since": date(2020, 1, 2), "due": date(2026, 5, 1)}


def test_a_corrected_case_fails_on_the_old_behaviour(line):
    case = json.loads(line)
    case["turns"][1]["tools"] = []
    (failed,) = evaluate(shop(*REPLIES)[0], [case]).failed
    assert failed.runs[0].problem == "expected no tool, got refund"


def test_a_case_keeps_the_history_that_its_chat_began_with():
    history = [{"role": "user", "content": "Hi"}, {"role": "assistant", "name": "desk", "content": "Yes?"}]
    initiate_group_chat(shop("Nine")[0], [*history, "When?"], store="chats.db", chat_id="one", silent=True)
    pattern, model = shop("Nine")
    assert evaluate(pattern, [json.loads(cli("chats", "case", "chats.db", "one").stdout)]).accuracy == 100
    assert [message["content"] for message in model.requests[0].messages[1:]] == ["Hi", "Yes?", "When?"]


@pytest.mark.parametrize("given, expected", [("4417", 4417), (4417, "4417"), ("4417.0", 4417)])
def test_a_number_equals_its_text(given, expected):
    case = {"conversation": "Order 4417", "function": "look_up", "arguments": {"order": expected}}
    assert evaluate(shop(call("look_up", order=given))[0], [case]).accuracy == 100


def test_a_code_with_leading_zeros_is_no_number():
    case = {"conversation": "Order 7", "function": "look_up", "arguments": {"order": "007"}}
    assert evaluate(shop(call("look_up", order=7))[0], [case]).accuracy == 0


def test_eval_takes_deps():
    Path("cases.jsonl").write_text('{"conversation": "Hi", "agent": "desk"}')
    assert "Accuracy: 100.0%" in cli("eval", f"{HERE}:needs_deps", "cases.jsonl", "--deps", f"{HERE}:SHOP").stdout


def test_a_replay_asks_for_deps_and_takes_them():
    initiate_group_chat(needs_deps(), "Hi", store="chats.db", chat_id="one", deps=SHOP, silent=True)
    command = ("chats", "replay", f"{HERE}:needs_deps", "chats.db", "one")
    without = cli(*command)
    assert (without.exit_code, "pass --deps" in without.stderr) == (2, True)
    assert cli(*command, "--deps", f"{HERE}:SHOP").stdout == "The chat replays as it was stored.\n"


def test_eval_shows_what_got_better_and_worse_whatever_the_order():
    def run(questions, replies, *options):
        Path("cases.jsonl").write_text("\n".join(json.dumps([{"user": one, "fact": "yes"}]) for one in questions))
        Path("replies.json").write_text(json.dumps(replies))
        return cli("eval", f"{HERE}:moody", "cases.jsonl", "--concurrency", "1", "-o", "report.json", *options).stdout

    run(["Open?", "Bikes?", "Maps?", "Tea?"], ["no", "yes", "yes", "yes"])
    shown = run(["Dogs?", "Maps?", "Bikes?", "Open?"], ["yes", "yes", "no", "yes"], "--compare", "report.json")
    better, _, worse = shown.partition("Better than before (1)")[2].partition("Worse than before (1)")
    assert "Open?" in better and "Bikes?" in worse
    assert "1 better, 1 worse, 1 same, 1 added, 1 removed" in shown


def test_a_missing_report_is_named_before_any_case_runs():
    assert "Cannot read old.json" in cli("eval", f"{HERE}:needs_deps", "cases.jsonl", "--compare", "old.json").stderr


@pytest.mark.parametrize("timeout", [None, 0.001])
def test_a_case_gives_a_deferred_call_its_late_result(tmp_path, timeout):
    def ask_garage(part: str):
        return Deferred("job", timeout=timeout)

    def garage(*replies):
        model = ScriptedModel([call("ask_garage", part="door"), *replies])
        desk = ConversableAgent("desk", llm_config=model, functions=[ask_garage])
        return DefaultPattern(desk, [desk, ConversableAgent("billing", llm_config=model)])

    where = {"store": tmp_path / "chats.db", "chat_id": "c", "silent": True}
    pattern = garage("Asked.", *["It is late."] * bool(timeout), "It costs 840.")
    initiate_group_chat(pattern, "A dent", **where)
    if timeout:
        until(lambda: resume_group_chat(pattern, **where)[0].summary == "It is late.")
    deliver_result(where["store"], "c", "job", ReplyResult("840", AgentNameTarget("billing"), {"quote": 840}))
    resume_group_chat(pattern, **where)
    case = json.loads(CliRunner().invoke(main, ["chats", "case", str(where["store"]), "c"]).stdout)
    asked = {"tool": "ask_garage", "arguments": {"part": "door"}}
    (turn,) = case["turns"]
    assert turn["tools"] == [asked]
    assert turn["results"] == [asked | {"result": "840", "context": {"quote": 840}, "next": "billing"}]
    assert evaluate(garage("It costs 840."), [case]).accuracy == 100
