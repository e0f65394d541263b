"""One suite for both stores, below the level of chats."""

import asyncio
import os
import signal
import sqlite3
import subprocess
import sys
import traceback
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing, contextmanager
from datetime import UTC, datetime, timedelta
from pathlib import Path
from urllib.parse import urlsplit

import pytest

from groupchat.errors import ChatBusyError, StoreError
from groupchat.stores import ChatExistsError, UnknownChatError, open_store
from groupchat.stores.sqlite import SqliteStore
from tests.stores.waiting import until

HOLDER = """
import asyncio, os, sys
from groupchat.stores import open_store
claim = open_store(sys.argv[1]).claim("a")
asyncio.run(claim.append("1"))
if os.fork() == 0:  # as a tool that uses multiprocessing would; this child outlives its parent
    print("holding", flush=True)
    os.read(int(sys.argv[2]), 1)
    os._exit(0)
input()
try:
    asyncio.run(claim.append("late"))
except Exception as error:
    claim.release("failed")
    print(type(error).__name__, flush=True)
"""


@contextmanager
def holder(place):
    wait, let_go = os.pipe()
    command = [sys.executable, "-c", HOLDER, place, str(wait)]
    with subprocess.Popen(command, stdin=subprocess.PIPE, stdout=subprocess.PIPE, text=True, pass_fds=[wait]) as child:
        try:
            assert child.stdout.readline() == "holding\n"
            yield child
        finally:
            child.kill()
            os.close(let_go)
            os.close(wait)


def texts(store, chat_id, **options):
    return [entry.text for entry in store.entries(chat_id, **options)]


async def test_entries_are_kept_in_order_and_can_be_tailed(store):
    store.create("a", owner="acct-1", title="Refund\0 \ud800" + "!" * 900)
    claim = store.claim("a")
    await claim.append('{"n": "é😀?"}')
    await claim.append("2")
    assert (store.info("a").status, store.info("a").steps) == ("running", 2)
    await claim.append("3", "awaiting_input")

    assert [entry.seq for entry in store.entries("a")] == [1, 2, 3]
    assert store.entries("a")[0].data == {"n": "é😀?"}
    assert (texts(store, "a", after=1, limit=1), texts(store, "a", after=3)) == (["2"], [])
    info = store.info("a")
    assert (info.status, info.owner, info.title) == ("awaiting_input", "acct-1", "Refund ?" + "!" * 491)
    assert datetime.now(UTC) - timedelta(minutes=5) < info.created < info.updated
    again = store.claim("a")
    again.release()
    assert (again.steps, store.info("a")) == (3, info)


def test_chats_are_listed_in_pages_by_owner_and_status(store):
    for number in range(7):
        store.create(f"c:{number}'?%", owner=f"o{number % 2}", status="terminated" if number < 2 else "new")
    first = store.chats(limit=4)
    pages = first + store.chats(limit=4, after=first[-1].cursor)
    assert [chat.id for chat in pages] == [f"c:{number}'?%" for number in reversed(range(7))]
    assert [chat.id for chat in store.chats(owner="o1", status="terminated")] == ["c:1'?%"]
    store.set_title("c:0'?%", "Hello")
    assert store.chats()[-1].title == "Hello"


def test_bad_requests_are_refused_and_change_nothing(store):
    store.create("a", entries=["1"])
    before = store.chats()
    with pytest.raises(ChatExistsError, match="already has a chat 'a'"):
        store.create("a", entries=["x", "y"])
    for call in (store.info, store.entries, store.claim, store.delete, lambda chat: store.set_title(chat, "t")):
        with pytest.raises(UnknownChatError, match="no chat 'b'"):
            call("b")
        for bad in ("", "x" * 257, "a\0", "\ud800", 7):
            with pytest.raises(StoreError, match="1 to 256 printable"):
                call(bad)
    for options in ({"limit": -1}, {"after": "a"}, {"after": "9" * 30 + ":a"}, {"after": 3}, {"owner": ""}):
        with pytest.raises(StoreError):
            store.chats(**options)
    assert (store.chats(), texts(store, "a")) == (before, ["1"])


async def test_a_step_that_is_too_big_is_refused_and_nothing_follows_it(store):
    store.create("a")
    claim = store.claim("a")
    for text in ("x" * (64 * 2**20 + 1), "small"):
        with pytest.raises(StoreError, match="over 64 MiB"):
            await claim.append(text)
    claim.release()
    assert texts(store, "a") == []


async def test_deleting_removes_the_journal_and_stops_its_run(store):
    store.create("a", entries=["1"])
    claim = store.claim("a")
    with pytest.raises(ChatBusyError):
        store.delete("a")
    store.delete("a", take_over=True)
    store.create("a")
    with pytest.raises(ChatBusyError, match="taken over or deleted"):
        await claim.append("2")
    assert texts(store, "a") == []


def test_one_of_many_threads_gets_the_claim(store):
    def attempt(_):
        try:
            return store.claim("a")
        except ChatBusyError:
            return None

    store.create("a")
    with ThreadPoolExecutor(8) as pool:
        (winner,) = filter(None, pool.map(attempt, range(16)))
    winner.release()


def test_a_killed_holder_frees_its_chat(store, place):
    store.create("a")
    with holder(place) as child:
        with pytest.raises(ChatBusyError, match="Another run"):
            store.claim("a")
        assert (len(store.chats(status="running")), store.chats(status="interrupted")) == (1, [])
        child.kill()
        child.wait()
        until(lambda: store.chats(status="interrupted"))
        store.claim("a").release()
    assert texts(store, "a") == ["1"]


async def test_a_frozen_holder_that_was_taken_over_cannot_write(store, place):
    store.create("a")
    with holder(place) as child:
        child.send_signal(signal.SIGSTOP)
        claim = store.claim("a", take_over=True)
        child.send_signal(signal.SIGCONT)
        print(file=child.stdin, flush=True)
        assert child.stdout.readline() == "ChatBusyError\n"
    assert store.info("a").status == "running"
    await claim.append("2", "terminated")
    assert texts(store, "a") == ["1", "2"]


async def test_500_chats_share_two_connections(store, place):
    async def chat(claim):
        await claim.append("1")
        await claim.append("2", "terminated")

    for number in range(500):
        store.create(str(number))
    await asyncio.gather(*[chat(store.claim(str(number))) for number in range(500)])
    assert {(chat.status, chat.steps) for chat in store.chats()} == {("terminated", 2)}
    if "://" in place:
        assert sql(place, "SELECT count(*) <= 2 FROM pg_stat_activity WHERE " + OURS) == [(True,)]


OURS = "application_name = 'groupchat' AND datname = current_database()"


def sql(place, query):
    if "://" not in place:
        with closing(sqlite3.connect(place, isolation_level=None)) as connection:
            return connection.execute(query).fetchall()
    import psycopg

    with psycopg.connect(place, autocommit=True) as connection:
        cursor = connection.execute(query)
        return cursor.fetchall() if cursor.description else []


async def test_the_loop_runs_while_a_write_waits(tmp_path):
    with open_store(tmp_path / "chats.db") as store, closing(sqlite3.connect(tmp_path / "chats.db")) as other:
        store.create("a")
        claim = store.claim("a")
        other.execute("BEGIN IMMEDIATE")
        writing = asyncio.create_task(claim.append("1", "terminated"))
        await asyncio.sleep(0.02)
        assert not writing.done()
        other.rollback()
        await writing
        assert other.execute("PRAGMA journal_mode").fetchall() == [("wal",)]


@pytest.mark.parametrize("place", ["postgres"], indirect=True)
async def test_a_run_outlives_a_dropped_connection(store, place):
    store.create("a")
    claim = store.claim("a")
    sql(place, "SELECT pg_terminate_backend(pid, 5000) FROM pg_stat_activity WHERE " + OURS)
    await claim.append("1")
    with pytest.raises(ChatBusyError):
        open_store(place + "?application_name=other").claim("a")
    claim.release("terminated")
    assert texts(store, "a") == ["1"]


def test_stores_that_are_first_opened_at_once_agree(place):
    def create(number):
        with open_store(f"{place}?application_name=n{number}") if "://" in place else SqliteStore(Path(place)) as store:
            store.create(str(number))

    with ThreadPoolExecutor(4) as pool:
        list(pool.map(create, range(4)))
    with open_store(place) as store:
        assert len(store.chats()) == 4


def test_a_newer_format_is_refused(place):
    open_store(place)
    sql(place, "UPDATE groupchat_format SET version = 99" if "://" in place else "PRAGMA user_version = 99")
    with pytest.raises(StoreError, match=r"has format 99.*Upgrade"):
        open_store(place)


@pytest.mark.parametrize("content", [b"\n", b"id,name\n1,x\n", b"x" * 5000, None])
def test_a_file_that_is_no_store_is_left_alone(tmp_path, content):
    path = tmp_path / "other.db"
    path.write_bytes(content) if content else sql(str(path), "CREATE TABLE orders (id)")
    before = path.read_bytes()
    with pytest.raises(StoreError, match="not a groupchat store"):
        open_store(path)
    assert (path.read_bytes(), list(tmp_path.iterdir())) == (before, [path])


def test_paths(tmp_path):
    path = tmp_path / "my chats?#é.db"
    with pytest.raises(StoreError, match="no store at"):
        open_store(path, create=False)
    path.touch()
    store = open_store(path)
    assert store is open_store(f"sqlite:///{path}") is open_store(store)
    for bad in (tmp_path, tmp_path / "missing" / "chats.db"):
        with pytest.raises(StoreError, match="folder that exists"):
            open_store(bad)


@pytest.mark.parametrize("bad", ["", ":memory:", 3, "mysql://u:s3cret@127.0.0.1/d", "dbname=d password=s3cret"])
def test_other_places_are_refused(bad):
    with pytest.raises(StoreError, match="SQLite file, or a postgresql") as raised:
        open_store(bad)
    assert "s3cret" not in str(raised.value)


@pytest.mark.parametrize("password", ["s3cret", "s3cret%zz", "s3%40cret", "s3cret s3cret"])
def test_no_error_holds_the_password(postgres, password):
    with pytest.raises(StoreError) as raised:
        open_store(postgres.replace(urlsplit(postgres).password or "@", password))
    assert "s3" not in "".join(traceback.format_exception(raised.value, limit=0))
    assert raised.value.__context__ is None
