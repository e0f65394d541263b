import json

import pytest
from click.testing import CliRunner

from groupchat import CaseError, EvalReport, ModelError, OnCondition, OnContextCondition, evaluate
from groupchat.cli.main import main
from groupchat.testing import ScriptedModel, call, handoff
from tests.support.chats import agents, group, python

CASES = [
    {
        "conversation": [{"role": "user", "content": "café refund 客服"}],
        "function": "refund",
        "arguments": {"amount": 5},
    },
    {"conversation": "invoice", "function": "transfer_to_billing"},
    {"conversation": "invoice", "agent": "BILLING"},
    {"conversation": "hello", "function": "None"},
    {"conversation": "hello", "context": {"vip": True}, "agent": "lounge"},
    {"conversation": "refund", "start": "billing", "function": "None"},
]


def desk(ran=None):
    def refund(amount: int):
        ran.append(amount)

    def reply(request):
        text = request.messages[-1]["content"]
        if text == "outage":
            raise ModelError("down")
        return call(refund, amount=5) if "refund" in text else handoff("billing") if "invoice" in text else "Hi"

    front, billing, lounge, tech = agents(ScriptedModel([reply] * 99, cost=0.5), "front", "billing", "lounge", "tech")
    front.add_tools(refund)
    front.handoffs.add_many(
        [OnCondition(billing, "Bills"), OnCondition(tech, "Faults"), OnContextCondition(lounge, "vip")]
    )
    return group(front, billing, lounge, tech)


def test_a_report(tmp_path):
    ran = []
    report = evaluate(desk(ran), CASES, n=2)
    assert [result.accuracy for result in report.results] == [100] * 5 + [0]
    assert report.interval == pytest.approx((43.65, 96.99), abs=0.01)
    assert report.confusion["None"] == {"None": 2, "refund": 2}
    assert [(one.agent, one.target) for one in report.uncovered] == [("front", "tech")]
    assert (report.cost, ran) == (5.0, [])
    assert "Accuracy: 83.3%" in str(report) and "expected None, got refund" in str(report)
    report.save(tmp_path / "report.json")
    assert EvalReport.load(tmp_path / "report.json") == report


def test_tools_run_when_asked_and_an_outage_counts_as_wrong():
    ran = []
    report = evaluate(desk(ran), [CASES[0], {"conversation": "outage", "function": "None"}], run_tools=True)
    assert (ran, report.accuracy, report.runs[1].error) == ([5], 50, "down")


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16"])
@pytest.mark.parametrize("as_lines", [False, True])
def test_a_file_as_people_save_it(tmp_path, encoding, as_lines):
    lines = "\n\n".join(json.dumps(case, ensure_ascii=False) for case in CASES)
    text = lines if as_lines else json.dumps(CASES, indent=2, ensure_ascii=False)
    (tmp_path / "cases").write_bytes(f"\n{text}\n\n".replace("\n", "\r\n").encode(encoding))
    assert evaluate(desk(), tmp_path / "cases").results == evaluate(desk(), CASES).results


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("", "is empty"),
        (
            '{"conversation": "a", "function": "None"}\n{"conversation": 3, "function": "None"}',
            r"case 2 \(line 2\): 'conversation'",
        ),
        ('[{"conversation": "a", "function": "refnud"}]', "case 1 expects the function 'refnud'.*'refund'"),
        ('[{"conversation": "a", "agent": "nobody"}]', "expects the agent 'nobody'"),
        ('[{"conversation": "a", "fuction": "x"}]', "Did you mean 'function'"),
        ('[{"conversation": "a",\n]', "line 2, column 1"),
    ],
)
def test_a_bad_file_is_refused_before_any_model_call(tmp_path, text, message):
    (tmp_path / "cases.json").write_text(text)
    pattern = desk()
    with pytest.raises(CaseError, match=message):
        evaluate(pattern, tmp_path / "cases.json")
    assert not pattern.initial_agent.llm_config["model"].requests


def test_text_that_the_output_cannot_encode_does_not_lose_the_report(tmp_path):
    (tmp_path / "cases.json").write_text(json.dumps([{"conversation": "客服", "agent": "Feedback"}]))
    done = CliRunner(charset="cp1252").invoke(
        main, ["eval", "groupchat.demo:build_pattern", str(tmp_path / "cases.json")]
    )
    assert done.exit_code == 0 and "\\u5ba2" in done.output and "Accuracy" in done.output


def test_the_command(tmp_path):
    cases = [
        {"conversation": "Cancel 1234", "agent": "Reservations"},
        {"conversation": "[red]\x1b[2J", "agent": "Feedback"},
    ]
    (tmp_path / "cases.json").write_text(json.dumps(cases))
    command = ("-m", "groupchat", "eval", "groupchat.demo:build_pattern", "cases.json", "-n", "2", "--min-accuracy")
    output = python(*command, "50", "-o", "out.json", cwd=tmp_path).stdout
    assert "Accuracy: 50.0%" in output and "[red]\\x1b[2J" in output
    assert EvalReport.load(tmp_path / "out.json").accuracy == 50
    python(*command, "51", cwd=tmp_path, status=1)
