import json
import re
from base64 import b64encode

import pytest

from groupchat import ChatServer, open_store
from groupchat.testing import ScriptedModel
from tests.support.agui import serving
from tests.support.chats import ROOT, agents, group, python
from tests.support.model_server import calls

EXAMPLES = ROOT / "examples"
PRINTS = {
    "default_pattern": "('billing', 'handoff')",
    "round_robin": "editor: TERMINATE",
    "auto_pattern": "weather: It stays dry",
    "manual_pattern": "sceptic: They take",
    "random_pattern": "seller: Tailwind.",
    "consensus": "Decided: Lease. Agreement by round: [0.67, 1.0]",
    "single_agent": "three days costs 36",
    "mcp_tools": "= 2",
    "tracing": "execute_tool sign_in",
}


@pytest.fixture(autouse=True)
def scripted(monkeypatch):
    monkeypatch.delenv("MODEL", raising=False)
    monkeypatch.delenv("ANALYST_URL", raising=False)


@pytest.mark.parametrize("name", PRINTS)
@pytest.mark.slow
def test_it_runs(name, tmp_path):
    assert PRINTS[name] in python(EXAMPLES / f"{name}.py", cwd=tmp_path, stdin="2\nexit\n").stdout


@pytest.mark.parametrize("name", sorted({path.stem for path in EXAMPLES.glob("*.py")} - {"offline"}))
@pytest.mark.slow
def test_check_finds_nothing(name):
    assert python("-m", "groupchat", "check", f"{EXAMPLES / name}.py:pattern").stdout == "No problem found.\n"


@pytest.mark.slow
def test_the_analyst_mends_its_code_and_returns_a_plot(tmp_path):
    shown = python(EXAMPLES / "code_sandbox.py", cwd=tmp_path).stdout
    assert shown.index("Exit code 1") < shown.index("Files written: 'rentals.png'")
    assert [plot.read_bytes()[:4] for plot in tmp_path.glob("plots/*/rentals.png")] == [b"\x89PNG"]


@pytest.mark.slow
def test_the_review_crew_goes_on_from_its_store_and_its_commands_work(tmp_path):
    first, second = (python(EXAMPLES / "review_crew.py", cwd=tmp_path).stdout for _ in range(2))
    assert (first.count(": approved\n"), second.count(": approved (from the store)")) == (5, 5)
    assert "writer → critic → writer → critic" in second and "<svg" in (tmp_path / "reviews.html").read_text("utf-8")
    make_case, run_case, erase = (line.split() for line in second.splitlines()[-3:])
    (tmp_path / "cases.jsonl").write_text(python("-m", *make_case[:-2], cwd=tmp_path).stdout)
    assert "Accuracy: 100.0%" in python("-m", *run_case, cwd=tmp_path).stdout
    assert python("-m", *erase, cwd=tmp_path).stdout.startswith("Erased 5 chats")


def test_the_support_desk_refunds_redacts_and_keeps_its_customers_apart(tmp_path):
    printed = python(EXAMPLES / "support_desk.py", cwd=tmp_path).stdout
    assert "Approved for customer-1: Case(tier='gold', refunded=180)" in printed
    assert re.findall(r"triage: (Welcome.*?)\.", printed) == ["Welcome back", "Welcome"]
    with open_store(tmp_path / "desk.db") as store:
        (claim,) = store.chats(metadata={"channel": "app"})
        journal = "".join(entry.text for entry in store.entries(claim.id))
    assert "[card number]" in journal and "4111 1111" not in journal
    assert b64encode(b"Coat, 180 euros. Deliver to [street address].").decode() in journal


@pytest.mark.slow
def test_the_claims_desk_settles_a_claim_and_keeps_the_fraud_check_from_its_customer(tmp_path):
    start, _, rest = python(EXAMPLES / "claims_desk.py", cwd=tmp_path).stdout.partition("What ada sees:")
    customers, _, staffs = rest.partition("What maria sees:")
    assert "Pay ada the garage's quote of 840 euros." in start and "watch list" in staffs
    assert [line.partition(": ")[2] for line in customers.strip().splitlines()] == [
        "My door.",
        "I have sent your photo to the garage, and will write when they answer.",
        "The repair costs 840 euros.",
        "The garage quotes 840 euros. Do you accept?",
        "Have you had time to look at the quote?",
        "Yes, I accept.",
        "840 euros are on their way to you.",
        "Your claim is settled.",
    ]


def test_the_research_crew_pauses_merges_reports_and_replays(tmp_path):
    printed = python(EXAMPLES / "research_crew.py", cwd=tmp_path).stdout
    assert "awaiting_approval: rivals wants to run buy_survey" in printed
    assert "Report(verdict='Fly it from May.'" in printed
    assert printed.endswith("'survey', 'slots'], euros_spent=400)\nThe chat replays as it was stored.\n")


@pytest.mark.slow
def test_the_research_crew_takes_a_remote_member(tmp_path):
    with ScriptedModel(["Oil is cheap."]) as model:
        analyst = ChatServer(group(*agents(model, "analyst")), store=tmp_path / "analyst.db", a2a=True)
        with serving(analyst) as http:
            printed = python(
                EXAMPLES / "research_crew.py", cwd=tmp_path, env={"ANALYST_URL": str(http.base_url)}
            ).stdout
    assert "[analyst]: Oil is cheap." in printed
    assert printed.endswith("The chat replays as it was stored.\n")


def test_a_real_model_can_take_the_scripts_place(server):
    server.script("Pedal on.", "TERMINATE")
    assert "Pedal on." in python(EXAMPLES / "round_robin.py", env={**server.environment(), "MODEL": "gpt-4o"}).stdout


@pytest.mark.parametrize(("verdict", "payments"), [("approve", 1), ("refuse", 0)])
def test_a_refund_waits_across_two_processes(tmp_path, verdict, payments):
    asked = python(EXAMPLES / "refund_approval.py", "ask", cwd=tmp_path).stdout
    chat_id, status, *_ = asked.split()
    answered = python(EXAMPLES / "refund_approval.py", verdict, chat_id, cwd=tmp_path).stdout
    assert (status, (asked + answered).count("Paying 250")) == ("awaiting_approval", payments)


@pytest.mark.parametrize("command", [("-m", "compat", "orders_before.py"), ("orders_after.py",)])
def test_order_support_before_and_after_migration(server, command):
    server.script(calls("find_order", order_id="A17"), calls("transfer_to_returns_1"), "Use the label.")
    assert python(*command, cwd=EXAMPLES / "migration", env=server.environment()).stdout.endswith("returns A17\n")


def test_the_bike_rental_chats_and_is_evaluated(server):
    options = {"cwd": EXAMPLES / "migration", "env": server.environment()}
    server.script(calls("to_bookings"), calls("cancel_booking", booking_id="1234"), "Done.")
    python("-m", "compat", "bike_rental.py", stdin="Cancel 1234\n", **options)
    assert server.requests[-1]["messages"][-1]["content"] == "Booking 1234 is cancelled."
    server.respond = lambda body: calls("to_bookings") if "cancel" in json.dumps(body["messages"]) else "Hello."
    assert "Accuracy: 75.0%" in python("-m", "compat", "bike_rental.py", "eval", **options).stdout
