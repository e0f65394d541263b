import json
import signal
import subprocess
import sys
import threading
import time

import pytest

from groupchat import (
    ChatBusyError,
    OnCondition,
    OnContextCondition,
    ResumeError,
    RevertToUserTarget,
    StayTarget,
    StoreError,
    UserProxyAgent,
    fork_chat,
    load_chat,
    open_store,
    replay_chat,
    resume_group_chat,
)
from groupchat.testing import ScriptedModel, call, handoff
from tests.support.chats import agents, chat, group, python, said, typed
from tests.support.model_server import KEY

SCRIPT = [call("log_in"), handoff("orders"), "Which order?", "Found it"]


def support(replies=()):
    def log_in(context_variables):
        context_variables["user"] = "ada"

    desk, orders = agents(ScriptedModel(replies), "desk", "orders")
    desk.add_tools(log_in)
    desk.handoffs.add(OnCondition(orders, "Orders", available="user"))
    return group(desk, orders, user_agent=UserProxyAgent("me"), group_after_work=RevertToUserTarget())


def resume(pattern, place, chat_id="one", **options):
    return resume_group_chat(pattern, store=place, chat_id=chat_id, silent=True, human="pause", **options)[0]


@pytest.fixture
def paused(place):
    chat(support(SCRIPT), store=place, chat_id="one", human="pause")
    return place


def test_a_stored_chat_is_listed_resumed_and_deleted(paused):
    store = open_store(paused)
    assert [(one.id, one.status) for one in store.chats()] == [("one", "awaiting_input")]
    result = resume(support(["Found it"]), paused, reply="42")
    assert (result.summary, result.state.context) == ("Found it", {"user": "ada"})
    assert load_chat(paused, "one").state.conversation == result.state.conversation
    store.delete("one")
    assert store.chats() == []


@pytest.mark.parametrize(
    ("mistake", "message"),
    [
        (lambda place: resume(support(), place, "two"), "no chat 'two'"),
        (lambda place: chat(support(), store=place, chat_id="one"), "already has a chat 'one'"),
        (lambda place: resume(support(), place, approve=True), "waiting for a reply"),
        (lambda place: resume(group(*agents(False, "other")), place, reply="42"), "agent called"),
        (lambda place: resume(support(), place, reply="42", context_variables={"lock": threading.Lock()}), "'lock'"),
        (lambda place: chat(support(), store=place, context_variables={"lock": threading.Lock()}), "'lock'"),
        (lambda place: fork_chat(place, "one", step=99), "no step 99"),
    ],
)
def test_a_mistake_leaves_the_store_as_it_was(paused, mistake, message):
    store = open_store(paused)
    before = store.chats(), store.entries("one")
    with pytest.raises((StoreError, ResumeError), match=message):
        mistake(paused)
    assert (store.chats(), store.entries("one")) == before


def test_two_runs_cannot_both_advance_one_chat(paused):
    def rival(request):
        with pytest.raises(ChatBusyError):
            resume(support(["Second"]), paused, reply="43")
        return "First"

    resume(support([rival]), paused, reply="42")
    assert said(load_chat(paused, "one"))[-2:] == [("me", "42"), ("orders", "First")]


def test_a_full_disk_is_an_error_and_the_chat_resumes(tmp_path):
    program = """
import resource, signal
from groupchat import *
from groupchat.testing import ScriptedModel
agent = ConversableAgent("a", llm_config=ScriptedModel(["word " * 2000] * 99))
pattern = DefaultPattern(agent, [agent], group_after_work=StayTarget())
signal.signal(signal.SIGXFSZ, signal.SIG_IGN)
resource.setrlimit(resource.RLIMIT_FSIZE, (300_000, 300_000))
try:
    initiate_group_chat(pattern, "Hi", 99, store="chats.db", chat_id="one", silent=True)
except StoreError as error:
    print(error)
"""
    assert "disk" in python("-c", program, cwd=tmp_path).stdout
    stored = len(load_chat(tmp_path / "chats.db", "one").chat_history)
    pattern = group(*agents(ScriptedModel(["TERMINATE"]), "a"))
    assert 2 < stored == len(resume(pattern, tmp_path / "chats.db").chat_history) - 1


def test_no_key_is_stored(tmp_path, server):
    server.script("Hi")
    config = server.config(default_headers={"X-Token": KEY})
    chat(group(*agents(config, "a")), store=tmp_path / "chats.db")
    assert not any(KEY.encode() in path.read_bytes() for path in tmp_path.iterdir())


def test_a_list_that_grows_at_every_step_is_not_stored_whole_each_time(tmp_path):
    def note(context_variables):
        context_variables["notes"].append("x" * 100)

    def stored_size(steps):
        pattern = group(
            *agents(ScriptedModel([call(note)] * steps), "a", functions=note), group_after_work=StayTarget()
        )
        options = {"store": tmp_path / "chats.db", "chat_id": str(steps)}
        chat(pattern, max_rounds=2 * steps + 1, context_variables={"notes": []}, **options)
        assert load_chat(**options).state.context == {"notes": ["x" * 100] * steps}
        return sum(len(entry.text) for entry in open_store(options["store"]).entries(str(steps)))

    assert stored_size(100) < 11 * stored_size(10)


def test_a_fork_tries_another_reply_and_leaves_the_original(place):
    original = chat(support(SCRIPT), store=place, chat_id="one", human=typed("42"))
    at = [message["content"] for message in original.chat_history].index("42")
    other = resume(support(["No such order"]), place, fork_chat(place, "one", before_message=at), reply="43")
    assert said(other) == [("orders", "Which order?"), ("me", "43"), ("orders", "No such order")]
    again = resume(support(["Second try"]), place, fork_chat(place, "one", before_message=at + 1))
    assert said(again)[-2:] == [("me", "42"), ("orders", "Second try")]
    assert load_chat(place, "one").chat_history == original.chat_history


def test_a_fork_at_any_step_holds_a_beginning_of_the_chat(tmp_path):
    place = tmp_path / "chats.db"
    whole = chat(support(SCRIPT), store=place, chat_id="one", human=typed("42")).chat_history
    for step in range(1, open_store(place).info("one").steps + 1):
        history = load_chat(place, fork_chat(place, "one", step=step)).chat_history
        assert history == whole[: len(history)]


@pytest.mark.parametrize(
    ("change", "difference"),
    [
        (lambda desk, orders: orders.update_system_message("Be terse."), "instructions of 'orders' read 'Be terse.'"),
        (lambda desk, orders: desk.handoffs.clear(), "gone: 'transfer_to_orders_1'"),
        (lambda desk, orders: orders.handoffs.set_after_work(desk), "the turn goes to 'desk'"),
        (lambda desk, orders: desk.handoffs.add(OnContextCondition(orders, "user")), "(${user} holds"),
        (lambda desk, orders: desk.register_hook("process_last_received_message", str.upper), "another history"),
    ],
)
def test_a_replay_reports_the_first_difference(tmp_path, change, difference):
    place, today = tmp_path / "chats.db", support()
    chat(support(SCRIPT), store=place, chat_id="one", human=typed("42"))
    assert replay_chat(today, place, "one")
    change(*today.agents)
    found = replay_chat(today, place, "one")
    assert not found and difference in found.difference
    assert 1 < found.step < open_store(place).info("one").steps


@pytest.mark.slow
def test_the_chats_command(tmp_path):
    def run(*arguments, status=0):
        return python("-m", "groupchat", "chats", *arguments, cwd=tmp_path, status=status)

    python(
        "-m",
        "groupchat",
        "demo",
        "--store",
        "chats.db",
        cwd=tmp_path,
        stdin="Cancel 1234 \x1b[2J\nCancel 1234\ny\nexit\n",
    )
    assert json.loads(run("list", "chats.db", "--json").stdout)["status"] == "terminated"
    assert "You: Cancel 1234 \\x1b[2J" in run("show", "chats.db", "demo").stdout
    assert json.loads(run("export", "chats.db", "demo").stdout)["version"] == 3
    assert "replays" in run("replay", "groupchat.demo:build_pattern", "chats.db", "demo").stdout
    assert run("fork", "chats.db", "demo", "--step", "2", "--new-id", "copy").stdout == "copy\n"
    run("delete", "chats.db", "demo")
    assert "no chat 'demo'" in run("show", "chats.db", "demo", status=2).stderr


@pytest.mark.slow
def test_the_demo_carries_on_after_ctrl_c(tmp_path):
    command = ["-m", "groupchat", "demo", "--store", "chats.db"]
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "text": True}
    pipes["preexec_fn"] = lambda: signal.signal(signal.SIGINT, signal.SIG_DFL)  # a background job ignores it
    with subprocess.Popen([sys.executable, "-u", *command], cwd=tmp_path, **pipes) as first:
        print("Cancel a reservation", file=first.stdin, flush=True)
        next(line for line in first.stdout if "Back to the start" in line)
        assert first.stdout.read(4) == "You:"
        time.sleep(0.5)  # Python misses a signal that comes between printing a prompt and reading
        first.send_signal(signal.SIGINT)
        assert first.wait(30) == 130
    assert "1234 is cancelled" in python(*command, cwd=tmp_path, stdin="1234\ny\n").stdout
