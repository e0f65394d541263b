import json
import re
from typing import Any

import pytest

from groupchat import CaseError, ConversableAgent, EvalReport, ModelError, OnCondition, evaluate, tool
from groupchat.testing import ScriptedModel, call, handoff
from tests.support.chats import agents, group, offered

TURNS = [
    {"user": "Track 4417", "tool": "track", "arguments": {"order": 4417}, "facts": ["PÖRTO", 4417]},
    {"user": "Cancel 4417", "tool": "cancel", "argument": "4417", "fact": "951", "agent": "returns"},
    {"user": "Thanks", "tool": None, "argument": None, "fact": ""},
]


def desk(ran=None, has_user=True, approval=False):
    ran = [] if ran is None else ran

    def track(order: int):
        ran.append("track")
        return f"{order} is in Pörto."

    @tool(requires_approval=approval)
    def cancel(order: int):
        ran.append("cancel")
        return "Reference 951."

    def reply(request):
        last = request.messages[-1]
        if last["role"] == "tool":
            return last["content"]
        if last["content"] == "outage":
            raise ModelError("down")
        if not (asked := re.fullmatch(r"(\w+) (\d+)", last["content"])):
            return "You are welcome."
        name = asked[1].lower()
        return call(name, order=int(asked[2])) if name in offered(request) else handoff("returns")

    front, returns = agents(ScriptedModel([reply] * 99, cost=0.5), "front", "returns")
    front.add_tools(track)
    returns.add_tools(cancel)
    front.handoffs.add(OnCondition(returns, "Cancellations"))
    returns.handoffs.add(OnCondition(front, "Tracking"))
    user = ConversableAgent("user", human_input_mode="ALWAYS", llm_config=False)
    return group(front, returns, user_agent=user if has_user else None)


def problems(report):
    return [run.problem for run in report.runs]


@pytest.mark.parametrize("has_user", [True, False])
def test_each_turn_is_played_and_judged(has_user, tmp_path):
    ran = []
    report = evaluate(desk(ran, has_user), [{"turns": TURNS}], run_tools=True, n=2, concurrency=1)
    assert (problems(report), ran) == ([None] * 6, ["track", "cancel"] * 2)
    assert [result.runs[0].model_calls for result in report.results] == [2, 3, 1] and report.cost == 6
    assert [(one.agent, one.target) for one in report.uncovered] == [("returns", "front")]
    assert "3 turns of 1 conversation" in str(report) and report.interval[0] < 25
    report.save(tmp_path / "report.json")
    assert EvalReport.load(tmp_path / "report.json") == report


@pytest.mark.parametrize(
    ("turn", "problem"),
    [
        ({"user": "Hello", "tool": "track"}, "expected track, got None"),
        ({"user": "Track 1", "tool": "track", "argument": 2}, "expected track with 2, got {'order': 1}"),
        ({"user": "Track 1", "tools": ["track", {"tool": "track", "argument": 1}]}, "expected track, got track"),
        ({"user": "Cancel 1", "tool": None}, "expected no tool, got cancel"),
        ({"user": "Cancel 1", "never": "Cancel"}, "it called cancel, which it never may"),
        ({"user": "Cancel 1", "fact": "95"}, "nobody said '95'"),
        ({"user": "Say something rare", "fact": "rare"}, "nobody said 'rare'"),
        ({"user": "Track 1", "agent": "returns"}, "expected the agent returns, got front"),
        ({"user": "Track 1", "expected_agent": "returns"}, "expected the agent returns, got front"),
        (
            {"user": "Track 1", "expected_tool": "track", "args": {"order": 2}},
            "expected track with {'order': 2}, got {'order': 1}",
        ),
        ({"user": "Cancel 1", "tool": "transfer_to_returns"}, None),
    ],
)
def test_a_wrong_turn_says_why(turn, problem):
    assert problems(evaluate(desk(), [[{"user": "Only a greeting"}, turn]], run_tools=True)) == [problem]


@pytest.mark.parametrize(
    ("fact", "reply", "is_said"),
    [
        (951, "It is $1,951.", False),
        (95, "It is 12.95.", False),
        (95, "It is 95.50.", False),
        ("$95", "It is $95.50.", False),
        ("007", "Agent 7.", False),
        ("*", "Hello", False),
        (1951, "It is $1,951.00.", True),
        (19.90, "It is 19.90.", True),
        ("$95", "It is $95.00.", True),
        (4418, "Orders 4417,4418.", True),
        ("can't cancel order A-7", "I can\u2019t cancel order **A\u20117**.", True),
    ],
)
def test_a_fact_is_found_however_it_is_written_and_not_in_another_number(fact, reply, is_said):
    report = evaluate(group(*agents(ScriptedModel([reply]), "a")), [[{"user": "Hi", "fact": fact}]])
    assert report.runs[0].correct == is_said


@pytest.mark.parametrize(
    ("given", "expected", "is_same"),
    [
        ("7", 7.0, True),
        ([7, {"a": 8}], ["7", {"a": "8"}], True),
        (True, "true", True),
        (True, 1, False),
        ([7], [], False),
    ],
)
def test_an_argument_is_the_same_as_text_or_as_a_number_at_any_depth(given, expected, is_same):
    def note(value: Any):
        return "Noted."

    team = agents(ScriptedModel([call("note", value=given), "Done"]), "a", functions=note)
    report = evaluate(group(*team), [[{"user": "Hi", "tool": "note", "arguments": {"value": expected}}]])
    assert report.runs[0].correct == is_same


@pytest.mark.parametrize(
    ("text", "cause"),
    [("// Mine\n[]", "a comment"), ("```json\n[]", "fence"), ('[{"user": "Hi"},\n]', "a comma before")],
)
def test_a_slip_in_the_json_is_named(tmp_path, text, cause):
    (tmp_path / "cases").write_text(text)
    with pytest.raises(CaseError, match=cause):
        evaluate(desk(), tmp_path / "cases")


def test_a_turn_that_goes_in_circles_is_wrong():
    ring = agents(ScriptedModel([handoff("b"), handoff("c"), handoff("a")] * 20), "a", "b", "c")
    for position, agent in enumerate(ring):
        ring[position - 1].handoffs.add(OnCondition(agent, "All"))
    report = evaluate(group(*ring), [[{"user": "Hi", "tool": None}]])
    assert problems(report) == ["nobody answered in 30 rounds"]


@pytest.mark.parametrize(
    ("case", "cause"),
    [
        ({"turns": TURNS, "Facts": ["x"]}, "'facts' beside 'turns'"),
        ({"turns": [{**TURNS[0], "context": {"vip": True}}]}, "turn 1 has 'context'"),
        ([{"conversation": "Hi", "agent": None}, TURNS[0]], "Case 2 is a turn on its own"),
    ],
)
def test_a_field_in_the_wrong_place_is_not_taken_for_a_note(case, cause):
    with pytest.raises(CaseError, match=cause):
        evaluate(desk(), case if isinstance(case, list) else [case])


def test_a_fact_of_an_earlier_turn_does_not_count_and_a_failure_ends_the_conversation():
    turns = [TURNS[0], {"user": "Where?", "fact": "Pörto"}, {"user": "outage"}, TURNS[2]]
    report = evaluate(desk(), [turns], run_tools=True)
    assert problems(report) == [None, "nobody said 'Pörto'", "it raised: down"]


def test_tools_run_only_when_asked():
    ran = []
    with pytest.raises(CaseError, match=r"turn 1 expects facts.*--run-tools"):
        evaluate(desk(ran), [TURNS])
    turns = [{**TURNS[0], "result": {"4417": "Pörto"}}, {"user": "Cancel 1", "tool": "cancel", "never": "cancel"}]
    assert (evaluate(desk(ran, approval=True), [turns]).accuracy, ran) == (100, [])


@pytest.mark.parametrize(("approve", "ran_tools"), [(None, []), (True, ["cancel"])])
def test_a_tool_that_needs_approval_runs_only_with_it(approve, ran_tools):
    ran = []
    turns = [{"user": "Cancel 1", "tool": "cancel", "argument": 1, "approve": approve}, TURNS[2]]
    report = evaluate(desk(ran, approval=True), [turns], run_tools=True)
    assert (problems(report), ran, report.runs[0].unasked) == ([None, None], ran_tools, [])


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16"])
def test_a_file_may_mix_cases_and_conversations(tmp_path, encoding):
    shouted = [{key.upper(): value for key, value in turn.items()} for turn in TURNS]
    entries = [shouted, {"Turns": TURNS[:1]}, {"conversation": "Track 1", "function": "track", "user": "a note"}]
    lines = "\r\n\r\n".join(json.dumps(entry, ensure_ascii=False) for entry in entries)
    for text in (lines, json.dumps(entries)):
        (tmp_path / "cases").write_bytes(text.encode(encoding))
        assert problems(evaluate(desk(), tmp_path / "cases", run_tools=True)) == [None] * 5


@pytest.mark.parametrize(
    ("turns", "cause"),
    [
        ([], "must be a list"),
        ([{"user": "Hi"}], "expects nothing"),
        ([{"user": "Hi", "tool": None}, "Bye"], "turn 2 must be an object"),
        ([{"tool": "track"}], "'user' must be"),
        ([{"user": "Hi", "tool": "trak"}], "Did you mean 'track'"),
        ([{"user": "Hi", "facst": "x"}], "Did you mean 'fact"),
        ([{"user": "Hi", "argument": 1}], "names no 'tool'"),
        ([{"user": "Hi", "facts": [{}]}], "must be text"),
        ([{"user": "Hi", "tool": None}] * 1001, "more than 1000 turns"),
    ],
)
def test_a_bad_conversation_names_its_place(turns, cause):
    with pytest.raises(CaseError, match=f"Case 1.*{cause}"):
        evaluate(desk(), [{"turns": turns}])
