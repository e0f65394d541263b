import json
import sqlite3
from contextlib import closing
from datetime import date, timedelta

import pytest

from groupchat.demo import build_pattern
from groupchat.demo.intents import SUGGESTIONS
from tests.support.chats import chat, python, said
from tests.support.model_server import calls


def rows(folder, query):
    with closing(sqlite3.connect(folder / "bike_rental.db")) as shop:
        return shop.execute(query).fetchall()


def test_a_visit_to_every_desk_changes_the_real_database(tmp_path):
    lines = ["What bikes do you have?", "I want to rent a bike", "mountain", "3", "tomorrow", "y", "Cancel 9999", "y"]
    lines += ["I have feedback", "5 stars", "Cancel my reservation", "1234", "y"]
    output = python("-m", "groupchat", "demo", cwd=tmp_path, stdin="\n".join(lines)).stdout
    assert "stand-in" in output.splitlines()[0]
    assert all(text in output for text in ("city bikes at $12", "no reservation 9999", "1234 is cancelled"))
    assert rows(tmp_path, "SELECT id, status FROM reservations") == [(1234, "cancelled"), (1235, "confirmed")]
    assert rows(tmp_path, "SELECT rating FROM feedback") == [(5,)]


def test_with_a_model(server, tmp_path):
    server.script(calls("transfer_to_Reservations_2"), calls("cancel_reservation", reservation_id=1234), "Done.")
    options = ["--model", "mine", "--base-url", server.url]
    output = python("-m", "groupchat", "demo", *options, cwd=tmp_path, stdin="Cancel 1234\ny\nexit\n").stdout
    assert 'cancel_reservation({"reservation_id": 1234}). Allow it?' in output
    assert "Reservations: Done." in output and "stand-in" not in output
    assert rows(tmp_path, "SELECT status FROM reservations") == [("cancelled",)]


def visit(*lines):
    """Approve everything. Gives the calls that change data, and the last reply."""
    opening, *rest = lines
    result = chat(
        build_pattern(),
        opening,
        max_rounds=200,
        human=lambda prompt: "y" if "Allow it?" in prompt else rest.pop(0) if rest else "exit",
    )
    calls = [call["function"] for message in result.chat_history for call in message.get("tool_calls", ())]
    changes = [call for call in calls if call["name"] in ("book_bike", "cancel_reservation", "save_feedback")]
    assert [one.tool for one in result.approvals] == [one["name"] for one in changes if one["name"] != "save_feedback"]
    return [list(json.loads(call["arguments"]).values()) for call in changes], said(result)[-1][1]


def day(ahead):
    return str(date.today() + timedelta(ahead))


BOOKING = "Book a city bike for 2 days from tomorrow"


@pytest.mark.parametrize("before", [BOOKING, "Cancel 1234"])
@pytest.mark.parametrize(
    ("line", "reply"),
    [
        ("Thanks, have a nice day!", "welcome"),
        ("Look up 1235", "1235"),
        ("Please don’t cancel 1237", "changing nothing"),
        ("Do NOT book a cargo bike for 3 days from today", "changing nothing"),
        ("What happens if I cancel 1237?", "no reservation 1237"),
        ("Cancel 1237? No, wait, don't.", "changing nothing"),
        ("Is 1237 cancelled?", "no reservation 1237"),
        ("How much is it to rent a cargo bike for 3 days from today?", "$40"),
        ("[3 days]", SUGGESTIONS[1]),
        ("Cancel 1237 or 1238", "One at a time"),
        ("I would never give you 5 stars", "changing nothing"),
        ("How do I cancel 1237?", "no reservation 1237"),
        ("Can I cancel 1237 for free?", "no reservation 1237"),
        ("My last shop was 2 stars, you are better", "from 1 to 5"),
        ("yes", "anything else"),
    ],
)
def test_a_message_that_asks_for_no_change_makes_none(before, line, reply):
    changes, last = visit(before, line)
    assert len(changes) == 1 and reply in last


@pytest.mark.parametrize(
    ("lines", "change"),
    [
        (["Can I rent a bike?", "cargo", "3", "tomorrow"], ["cargo", 3, day(1)]),
        (["I'd like an e-bike for a week, starting in three days"], ["electric", 7, day(3)]),
        (["Reserve a mountain bike, not a cargo bike, for two days", day(40)], ["mountain", 2, day(40)]),
        (["Book a city bike for 45 days from today", "10"], ["city", 10, day(0)]),
        (["Book a city bike for 1 day", f"{date.today() + timedelta(9):%d %B}"], ["city", 1, day(9)]),
        (["I can't come, so please cancel 1234"], [1234]),
        (["Don't cancel 1237, cancel 1234"], [1234]),
        (["Cancel reservation no. 1234"], [1234]),
        (["Keep 1237 and cancel 1234"], [1234]),
        (["Book a city bike for 3 days", "Make it 2.5 days, from today", "2"], ["city", 2, day(0)]),
        (["I have some feedback", "4"], [4, "4"]),
        (["I have some feedback", "4, the brakes squeaked"], [4, "4, the brakes squeaked"]),
        (["Great bike, 5 stars"], [5, "Great bike, 5 stars"]),
        (["I'd give you a 4"], [4, "I'd give you a 4"]),
        (["Book a city bike", "How much is it?", "3 days", "today"], ["city", 3, day(0)]),
    ],
)
def test_it_acts_on_exactly_what_was_said(lines, change):
    assert visit(*lines)[0] == [change]


@pytest.mark.parametrize(
    ("line", "question"),
    [
        ("Book a city bike for 2 days", "From which day?"),
        ("Book a city bike for 2 days from next week", "From which day?"),
        ("Book a city bike for 2 days from 3/4", "From which day?"),
        ("Book a city bike for 2 days from 2020-01-01", "has passed"),
        ("Book a city bike for 2 or 3 days from today", "how many days?"),
        ("Book a city bike for 2.5 days from today", "how many days?"),
        ("Book a city or cargo bike for 2 days from today", "Would you like"),
        ("Book two city bikes for 2 days from today", "one bike at a time"),
        ("Book a city bike for $12 a day from today", "how many days?"),
        ("Book a city bike for 2 days from Monday 1 January 2097", "From which day?"),
        ("4.5 stars", "from 1 to 5"),
        ("Book a city bike for 3 days ending Friday", "From which day?"),
        ("Book a city bike for 2 days, returning it on Friday", "From which day?"),
        ("Book a city bike for 2 days from the first Monday in March", "From which day?"),
        ("Book a city bike for 2 days from the Monday after Easter", "From which day?"),
    ],
)
def test_it_asks_when_unsure(line, question):
    changes, last = visit(line)
    assert changes == [] and question in last


@pytest.mark.parametrize("ahead", range(1, 8))
def test_next_and_a_weekday_is_that_weekday_of_next_week_or_a_question(ahead):
    nearest = date.today() + timedelta(ahead)
    is_this_week = date.today().weekday() + ahead < 7
    changes, _ = visit("Book a city bike for 2 days", f"From next {nearest:%A}", *["the second"] * is_this_week)
    assert changes == [["city", 2, day(ahead + 7 * is_this_week)]]


def test_it_understands_its_own_suggestions():
    assert not [line for line in SUGGESTIONS if "not sure" in visit(line)[1]]
