import json
import sqlite3
from contextlib import closing
from datetime import date, timedelta

import pytest

from groupchat import ContextVariables
from groupchat.demo import SUGGESTIONS, build_pattern
from groupchat.demo.shop import Shop
from tests.support.chats import chat, python, said
from tests.support.model_server import calls


def demo(folder, *lines, options=("--database", "shop.db"), **more):
    return python("-m", "groupchat", "demo", *options, cwd=folder, stdin="\n".join(lines), **more).stdout


def rows(folder, query):
    with closing(sqlite3.connect(folder / "shop.db")) as shop:
        return shop.execute(query).fetchall()


def test_a_visit_by_numbers_changes_the_real_database(tmp_path):
    output = demo(tmp_path, "1", "2", "2", "3", "2", "y", "4", "1", "y", "6", "2", "The brakes squeaked")
    assert "stand-in" in output.splitlines()[0] and "city bikes at $12" in output
    assert rows(tmp_path, "SELECT id, status FROM reservations") == [(1234, "cancelled"), (1235, "confirmed")]
    assert rows(tmp_path, "SELECT rating, comment FROM feedback") == [(2, "The brakes squeaked")]


def test_it_offers_the_model_of_a_key_and_leaves_no_file(tmp_path):
    output = demo(tmp_path, "1", options=(), env={"ANTHROPIC_API_KEY": "made-up"})
    assert "--model anthropic/" in output.splitlines()[0] and "made-up" not in output
    assert not list(tmp_path.iterdir())


@pytest.mark.slow
def test_the_workshops_quote_comes_later(tmp_path):
    output = demo(tmp_path, "5", "1", "1", "1")
    assert output.index("will quote in a few seconds") < output.index("Workshop: The workshop has seen sample-damage")


def test_with_a_model(server, tmp_path):
    server.script(calls("transfer_to_Reservations_2"), calls("cancel_reservation", reservation_id=1234), "Done.")
    options = ["--model", "mine", "--base-url", server.url, "--database", "shop.db"]
    output = demo(tmp_path, "Cancel 1234", "y", "exit", options=options)
    assert "Cancel reservation 1234: one city bike for 2 days" in output
    assert "Reservations: Done." in output and "stand-in" not in output
    assert rows(tmp_path, "SELECT status FROM reservations") == [("cancelled",)]


def visit(opening, *lines):
    """Approve everything. Gives the arguments of the calls that were approved, and the last reply."""
    rest = list(lines)
    result = chat(
        build_pattern(),
        opening,
        max_rounds=200,
        human=lambda prompt: "y" if "Allow it?" in prompt else rest.pop(0) if rest else "exit",
    )
    return [list(json.loads(one.arguments).values()) for one in result.approvals], said(result)[-1][1]


def day(ahead):
    return date.today() + timedelta(ahead)


@pytest.mark.parametrize(
    ("lines", "change"),
    [
        (["2", "4", "3", "2"], ["cargo", 3, str(day(1))]),
        (["book", "Electric", "10", str(day(40))], ["electric", 10, str(day(40))]),
        (["Book a bike", "city bike", "1 day", f"{day(9):%A %d %B}"], ["city", 1, str(day(9))]),
        (["2", "1", "0", "4", "1234"], [1234]),
    ],
)
def test_it_acts_on_exactly_what_was_chosen(lines, change):
    assert visit(*lines)[0] == [change]


@pytest.mark.parametrize(
    ("lines", "choice"),
    [
        (["I'll take the electric one"], "2. Book a bike"),
        (["Please don't cancel 1234"], "4. Cancel a reservation"),
        (["2", "no helmet needed"], "3. Electric"),
        (["2", "1", "45"], "7. 7 days"),
        *(
            (["2", "1", "2", text], "0. Back")
            for text in ("Friday the 15th", "3/4", "next week", "Monday 1 January 2097")
        ),
    ],
)
def test_what_it_does_not_understand_gets_the_choices_again(lines, choice):
    changes, last = visit(*lines)
    assert changes == [] and "understand only these choices" in last and choice in last


@pytest.mark.parametrize(
    ("lines", "reason"),
    [(["4", "9999"], "no reservation 9999"), (["2", "1", "1", "2020-01-01"], "has passed")],
)
def test_nobody_is_asked_to_approve_what_cannot_be_done(lines, reason):
    changes, last = visit(*lines)
    assert changes == [] and reason in last


def test_it_understands_its_own_suggestions():
    assert not [line for line in SUGGESTIONS if "understand only" in visit(line)[1]]


def test_a_model_is_sold_out_only_if_all_are_out_on_one_day():
    shop = Shop()
    for ahead in (20, 21, 22):
        shop.book_bike("electric", 1, day(ahead), ContextVariables(), f"single {ahead}")
    for number in range(2):
        assert "confirmed" in shop.book_bike("electric", 3, day(20), ContextVariables(), f"long {number}")
    with pytest.raises(ValueError, match="Every electric bike is taken"):
        shop.book_bike("electric", 5, day(18), ContextVariables(), "one too many")
