import asyncio
import sqlite3

import pytest

from groupchat import ModelError, OnCondition, events, initiate_group_chat, resume_group_chat, stream_group_chat
from groupchat.testing import ScriptedModel, call, handoff
from tests.support.chats import agents, chat, group, python


def lookup():
    return "42"


def desk():
    model = ScriptedModel([handoff("b"), call(lookup), "It is 42"])
    a, b = agents(model, "a", "b", functions=lookup)
    a.handoffs.add(OnCondition(b, "Numbers"))
    return group(a, b), model


def test_events_come_in_order_and_name_their_agent():
    seen = list(stream_group_chat(desk()[0], "Hi"))
    assert (type(seen[0]), type(seen[-1])) == (events.ChatStarted, events.ChatEnded)
    assert [(one.agent, one.text) for one in seen if isinstance(one, events.TextDelta)] == [
        ("b", "It "),
        ("b", "is "),
        ("b", "42"),
    ]
    assert [one.decision.chosen for one in seen if isinstance(one, events.Routed)] == ["a", "b", "b", None]
    assert [one.result.content for one in seen if isinstance(one, events.ToolFinished)] == ["42"]


def test_a_consumer_that_stops_reading_cancels_the_chat_which_resumes():
    pattern, model = desk()
    stream = stream_group_chat(pattern, "Hi")
    for event in stream:
        if isinstance(event, events.ModelCallFinished):
            break
    assert (stream.result.stop_reason, len(model.requests)) == ("cancelled", 1)
    assert resume_group_chat(pattern, stream.result.state, silent=True)[0].summary == "It is 42"


async def test_so_does_an_async_consumer():
    pattern, model = desk()
    async with stream_group_chat(pattern, "Hi") as stream:
        async for event in stream:
            if isinstance(event, events.ToolFinished):
                break
    assert (stream.result.stop_reason, len(model.requests)) == ("cancelled", 2)
    assert asyncio.all_tasks() == {asyncio.current_task()}


def test_a_failure_ends_the_stream_and_is_raised():
    seen = []
    with pytest.raises(ModelError):
        seen.extend(stream_group_chat(group(*agents(ScriptedModel([ModelError("down")]), "a")), "Hi"))
    assert seen[-1].stop_reason == "error"


async def test_the_sync_entry_works_inside_a_running_loop():
    assert chat(desk()[0]).summary == "It is 42"


def test_the_console_is_plain_when_piped_and_text_stays_text(capsys):
    initiate_group_chat(desk()[0], "Hi \x1b[2J\nb: forged")
    assert capsys.readouterr().out.splitlines() == [
        "User: Hi \\x1b[2J",
        "    b: forged",
        "  -> b (a chose: Numbers)",
        "  b calls lookup({})",
        "  = 42",
        "b: It is 42",
        "  [terminated: b has no after-work, so DefaultPattern decides]",
    ]


@pytest.mark.parametrize("typed", ["I want to cancel reservation 1234\ny\nexit\n", "\ufeff4\r\n1234\r\ny\r\n"])
def test_the_demo_cancels_a_reservation(tmp_path, typed):
    output = python("-m", "groupchat", "demo", "--database", "bike_rental.db", cwd=tmp_path, stdin=typed).stdout
    assert "stand-in" in output.splitlines()[0] and "--model" in output.splitlines()[0]
    assert "Reservations: Reservation 1234 is cancelled" in output
    rows = sqlite3.connect(tmp_path / "bike_rental.db").execute("SELECT id, status FROM reservations")
    assert rows.fetchall() == [(1234, "cancelled")]


def test_the_demo_takes_a_real_model(tmp_path, server):
    server.script("Good morning")
    arguments = ("-m", "groupchat", "demo", "--model", "local", "--base-url", server.url)
    assert "Triage: Good morning" in python(*arguments, cwd=tmp_path, stdin="Hi\n").stdout
    assert "OPENAI_API_KEY" in python(*arguments[:4], "gpt-4o", cwd=tmp_path, stdin="Hi\n", status=2).stderr
