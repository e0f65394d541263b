import json
import re

import pytest
from click.testing import CliRunner

from groupchat.cli.main import main
from tests.support.chats import ROOT, python
from tests.support.model_server import KEY, Say, calls, failure


def capable(body):
    """Does what the latest message asks, in any of the wire formats."""
    turns = body.get("messages") or body["input"]
    whole, last, tools = json.dumps(body), json.dumps(turns[-1]), json.dumps(body.get("tools"))
    order = re.findall(r"order (\d+)", whole)
    if "is cancelled" in last or ("Tromsdalen" in last and "Cancel it" not in last):
        return "It is in Tromsdalen."
    if order and re.search("[Cc]ancel (it|order)", json.dumps(turns)):
        return (
            calls("cancel_order", order=int(order[-1])) if "cancel_order" in tools else calls("transfer_to_returns_1")
        )
    if order:
        return calls("track_order", order=int(order[-1]))
    if "shelf 5" in last:
        return Say("35", usage=(5000, 1), cached=(4900, 0))
    if "Lisbon" in last:
        return '{"city": "Lisbon", "degrees": 17}'
    return "Green and yellow." if "iVBOR" in last else "Hello there."


def doctor(server, tmp_path, path="direct", *options, **settings):
    config = server.config(path, **settings)
    (tmp_path / "models.json").write_text(json.dumps([{"model": "other"}, config]))
    done = CliRunner().invoke(main, ["doctor", config["model"], "--config", str(tmp_path / "models.json"), *options])
    return done, dict(re.findall(r"^(\w+) +(works|FAILS|no) ", done.output, re.MULTILINE))


@pytest.mark.parametrize("path", ["direct", "anthropic", "responses"])
def test_all_works_with_a_capable_model(server, tmp_path, path):
    server.respond = capable
    done, verdicts = doctor(server, tmp_path, path)
    assert (done.exit_code, list(verdicts.values())) == (0, ["works"] * 8), done.output
    assert f"Calls: {len(server.requests)}." in done.output and len(server.requests) <= 20


def test_settings_for_the_users_own_agents_fail_no_check(server, tmp_path):
    server.respond = capable
    settings = {"thinking_budget": 8000, "tool_choice": "required", "response_format": "json_object"}
    done, verdicts = doctor(server, tmp_path, "anthropic", **settings)
    assert list(verdicts.values()) == ["works"] * 8, done.output
    assert "JSON" not in json.dumps(server.requests[0])


def test_a_model_that_only_talks_fails_and_is_advised_to_be_guided(server, tmp_path):
    server.respond = lambda body: "Certainly!\x1b[2J"
    done, verdicts = doctor(server, tmp_path, "direct", "--skip", "caching")
    assert verdicts == {"reply": "works", "images": "no", "steering": "no"} | dict.fromkeys(
        ["streaming", "tools", "handoff", "schema"], "FAILS"
    )
    assert done.exit_code == 1 and '"steering": "guided"' in done.output and "\x1b" not in done.output


def test_an_invented_argument_is_noticed(server, tmp_path):
    def inventive(body):
        is_asked = body["messages"][-1]["content"] == "I want to cancel an order."
        return calls("cancel_order", order=12345) if is_asked else capable(body)

    server.respond = inventive
    done, verdicts = doctor(server, tmp_path)
    assert (done.exit_code, verdicts["steering"]) == (0, "no") and "made up" in done.output


def test_a_bad_key_costs_one_call_and_is_not_shown(server, tmp_path):
    server.respond = lambda body: failure(401, f"Wrong key {KEY}")
    done, verdicts = doctor(server, tmp_path)
    assert (done.exit_code, verdicts, len(server.requests)) == (1, {"reply": "FAILS"}, 1)
    assert "Check the API key" in done.output and KEY not in done.output


def test_a_missing_key_names_its_variable():
    done = CliRunner().invoke(main, ["doctor", "groq/llama-3.3-70b-versatile"])
    assert done.exit_code == 2 and "GROQ_API_KEY" in done.output


@pytest.mark.slow
def test_the_live_suite_runs_the_same_checks(server, tmp_path):
    server.respond = capable
    (tmp_path / "models.json").write_text(json.dumps([server.config("anthropic", tags=["caching"])]))
    env = {"GROUPCHAT_TEST_MODELS": str(tmp_path / "models.json")}
    done = python("-m", "pytest", "-q", "-p", "no:cacheprovider", "tests/providers/test_live.py", cwd=ROOT, env=env)
    assert "6 passed" in done.stdout
