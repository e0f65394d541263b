"""A server runs a thread when something is due for it, and nobody has asked."""

import asyncio
from datetime import timedelta

import pytest

from groupchat import (
    Caller,
    ChatServer,
    Deferred,
    RevertToUserTarget,
    UserProxyAgent,
    deliver_result,
    load_chat,
    open_store,
    post_message,
)
from groupchat.server import waker
from groupchat.testing import ScriptedModel, call
from tests.server.shop import desk
from tests.stores.waiting import until
from tests.support.agui import Person, run, serving
from tests.support.chats import agents, chat, group, python, said
from tests.support.postgres import database


class Crash(BaseException): ...


def shop(*replies, name="desk", tools=()):
    members = agents(ScriptedModel(replies), name, functions=tools)
    return group(*members, user_agent=UserProxyAgent("customer"), group_after_work=RevertToUserTarget())


def begin(pattern, store, chat_id="t", owner="ada"):
    return chat(pattern, store=store, chat_id=chat_id, owner=owner, human="pause")


def last_words(store, chat_id="t"):
    return said(load_chat(store, chat_id))[-1][1]


async def look(server):
    await server.wake()
    await asyncio.gather(*(one.task for one in server._service.runs.values()))


def test_a_result_a_timeout_a_post_and_a_timer_each_wake_their_thread(store):
    def quote(seconds: float):
        return Deferred("job", seconds)

    pattern = shop(
        call("quote", seconds=60),
        "Asked",
        "Quoted",
        call("quote", seconds=0.05),
        "Asked",
        "Late",
        "Nudged",
        tools=[quote],
    )
    begin(pattern, store)
    with serving(ChatServer(pattern, store=store, wake_seconds=0.01)):
        deliver_result(store, "t", "job", "840")
        until(lambda: last_words(store) == "Quoted")
        post_message(store, "t", "Another")
        until(lambda: last_words(store) == "Late")
        post_message(store, "t", "Nudge", audience="staff", after=0.05)
        until(lambda: last_words(store) == "Nudged")


def test_an_approval_expires_with_no_page_open(store):
    pattern = desk(ScriptedModel([call("hurry"), "Too late"]), [])
    begin(pattern, store)
    with serving(ChatServer(pattern, store=store, wake_seconds=0.01)):
        until(lambda: open_store(store).info("t").status == "awaiting_input")
    assert last_words(store) == "Too late"


@pytest.mark.parametrize(("crashes", "runs", "status"), [(2, 3, "awaiting_input"), (99, 6, "interrupted")])
async def test_an_interrupted_run_is_taken_up_but_not_for_ever(store, monkeypatch, crashes, runs, status):
    monkeypatch.setattr(waker, "_STARTING", timedelta(0))
    started = []

    async def work():
        started.append(1)
        if len(started) <= crashes:
            raise Crash

    pattern = shop(call("work"), "Done", tools=[work])
    with pytest.raises(Crash):
        await asyncio.to_thread(begin, pattern, store)
    server = ChatServer(pattern, store=store)
    for _ in range(8):
        await server.wake()
        await asyncio.gather(*(one.task for one in server._service.runs.values()), return_exceptions=True)
    assert (len(started), open_store(store).info("t").status) == (runs, status)


async def test_it_leaves_alone_what_is_not_its_own(store):
    ours, theirs = shop("Hello", "Never"), shop("Hello", "Woken", name="other")
    await asyncio.to_thread(begin, ours, store, "no-owner", None)
    await asyncio.to_thread(begin, theirs, store)
    for chat_id in ("t", "no-owner"):
        post_message(store, chat_id, "More")
    await look(ChatServer(ours, store=store))
    assert [last_words(store, chat_id) for chat_id in ("t", "no-owner")] == ["Hello"] * 2
    await look(ChatServer(theirs, store=store))
    assert last_words(store) == "Woken"


async def test_an_idle_server_reads_no_waiting_thread(store, monkeypatch):
    pattern = shop(*["Hello"] * 5)
    for number in range(5):
        await asyncio.to_thread(begin, pattern, store, f"t{number}")
        post_message(store, f"t{number}", "Nudge", after=timedelta(days=1))
    server = ChatServer(pattern, store=store)
    await look(server)
    opened = open_store(store)
    opened.info("t0")
    queries = []
    monkeypatch.setattr(opened, "read", lambda *query, read=opened.read: queries.append(query) or read(*query))
    await look(server)
    monkeypatch.undo()
    plans = [opened.read(f"EXPLAIN QUERY PLAN {query}", values)[0][-1] for query, values in queries]
    assert len(plans) == 2 and all(plan.startswith("SEARCH") for plan in plans)


@pytest.mark.parametrize(("options", "used"), [({"deps": "the server's"}, []), ({"deps_for": str.upper}, ["ADA"])])
def test_the_servers_deps_never_stand_in_for_a_callers_own(store, options, used):
    seen = []
    pattern = shop("Hello", call("look"), "Done", tools=[_noting(seen)])
    server = ChatServer(
        pattern, store=store, authenticate=lambda _: Caller("ada", deps="her own"), wake_seconds=0.01, **options
    )
    with serving(server) as client:
        ada = Person(client, {})
        ada.say("Hi")
        steps = ada.settled() and open_store(store).info("t").steps
        post_message(store, "t", "Look", speaker="system")
        until(lambda: open_store(store).info("t").steps > steps)
        assert (ada.settled()["isDue"], seen) == (not used, used)


def _noting(seen):
    def look(deps):
        seen.append(deps)

    return look


def _over_a2a(client, text):
    message = {"messageId": text, "contextId": "c", "role": "ROLE_USER", "parts": [{"text": text}]}
    body = {"jsonrpc": "2.0", "id": 1, "method": "SendMessage", "params": {"message": message}}
    return client.post("/a2a", json=body, headers={"A2A-Version": "1.0"}).json()["result"]["task"]["artifacts"]


@pytest.mark.parametrize("send", [run, _over_a2a])
@pytest.mark.slow
def test_a_streaming_client_gets_what_it_missed_with_its_next_answer(store, send):
    pattern = shop("Hello", "Nudged", "Good", "Bye")
    with serving(ChatServer(pattern, store=store, wake_seconds=0.01, a2a=True)) as client:
        send(client, "Hi")
        (info,) = open_store(store).chats()
        post_message(store, info.id, "Nudge", audience="staff")
        until(
            lambda: last_words(store, info.id) == "Nudged" and client.get("/threads").json()[0]["status"] != "running"
        )
        assert ["Nudged" in str(send(client, text)) for text in ("Here", "Thanks")] == [True, False]


_VICTIM = """
import os
from groupchat import *
from groupchat.testing import ScriptedModel, call
def work():
    os.kill(os.getpid(), 9)
desk = ConversableAgent("desk", llm_config=ScriptedModel([call("work")]), functions=[work])
pattern = DefaultPattern(desk, [desk], UserProxyAgent("customer"))
initiate_group_chat(pattern, "Hello", store=os.environ["STORE"], chat_id="t", owner="ada")
"""


@pytest.mark.slow
def test_a_server_takes_up_the_run_of_a_process_that_was_killed():
    def work():
        return "Worked"

    with database() as url, serving(ChatServer(shop("Done", tools=[work]), store=url, wake_seconds=0.1)):
        python("-c", _VICTIM, env={"STORE": url}, status=-9)
        # Each `open_store` closes the connections that it shares with the server, as a webhook's `deliver_result` does.
        until(lambda: open_store(url).info("t").status == "awaiting_input")
        assert last_words(url) == "Done"
