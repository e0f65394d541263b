"""What each release stored still opens, whole."""

import shutil
import sqlite3
from contextlib import closing
from pathlib import Path

import pytest

from compat.swarms import Agent
from groupchat import (
    ConversableAgent,
    EvalReport,
    Memory,
    ask,
    load_chat,
    open_store,
    post_message,
    replay_chat,
    resume_group_chat,
)
from groupchat.testing import ScriptedModel
from tests.formats import shop
from tests.support.postgres import database


@pytest.fixture(autouse=True, params=["1", "2", "3"])
def in_a_copy(request, tmp_path, monkeypatch):
    monkeypatch.chdir(shutil.copytree(Path(__file__).with_name(request.param), tmp_path / "copy"))


def assert_resumes(*state, **where):
    result, context, _ = resume_group_chat(shop.pattern("Done"), *state, approve=True, silent=True, **where)
    assert dict(context) == {**shop.CONTEXT, "refunded": 250}
    assert (result.chat_history[0]["content"], result.summary, result.usage.calls) == ("Refund me", "Done", 5)


def test_a_state():
    assert_resumes(Path("state.json").read_bytes())


def test_a_sqlite_store():
    assert load_chat("chats.db", "refund").pending[0].tool == "refund"
    assert replay_chat(shop.pattern(), "chats.db", "refund")
    assert_resumes(store="chats.db", chat_id="refund")


def test_a_message_can_be_posted_to_it():
    post_message("chats.db", "refund", "To my card")
    result, _, _ = resume_group_chat(
        shop.pattern("Done"), approve=True, silent=True, store="chats.db", chat_id="refund"
    )
    assert [message["content"] for message in result.chat_history[-2:]] == ["To my card", "Done"]


def test_a_postgres_store():
    with database() as url:
        import psycopg

        with psycopg.connect(url) as server, closing(sqlite3.connect("chats.db")) as file:
            server.execute(Path("postgres.sql").read_text())
            for table in ("groupchat_chats", "groupchat_journal"):
                for row in file.execute(f"SELECT * FROM {table}"):
                    server.execute(f"INSERT INTO {table} VALUES ({', '.join(['%s'] * len(row))})", row)
        assert_resumes(store=url, chat_id="refund")


def test_an_eval_report():
    report = EvalReport.load("report.json")
    assert (report.accuracy, report.results[0].case.agent) == (100, "billing")


def test_a_memory():
    ask(ConversableAgent("a", llm_config=(model := ScriptedModel(["Red"])), memory=Memory(".")), "Which colour?")
    assert "My bike is red." in model.requests[0].messages[0]["content"]


def test_a_cached_reply():
    assert ask(shop.cached(), "Hi").summary == "From the cache"


def test_the_state_of_a_swarms_agent():
    agent = Agent(llm=lambda task: task, load_state_path="swarms_agent.json", output_type="final", print_on=False)
    assert "assistant: Hello" in agent.run("Again")


@pytest.mark.parametrize("in_a_copy", ["1", "2"], indirect=True)
def test_a_store_is_upgraded_by_its_first_write_and_not_by_reading():
    before = Path("chats.db").read_bytes()
    with open_store("chats.db") as store:
        assert (store.info("refund").status, store.chats(metadata={"tier": "gold"})) == ("awaiting_approval", [])
    assert Path("chats.db").read_bytes() == before
    assert_resumes(store="chats.db", chat_id="refund")
    assert open_store("chats.db").info("refund").tokens == load_chat("chats.db", "refund").usage.total_tokens > 0
