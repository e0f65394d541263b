import asyncio
import re

import pytest

from groupchat import (
    DefinitionError,
    Memory,
    RevertToUserTarget,
    UserProxyAgent,
    a_ask,
    ask,
    replay_chat,
    resume_group_chat,
)
from groupchat.testing import ScriptedModel, call
from tests.support.chats import agents, chat, group

KEYS = ["u1", "U1", "../agents/a", 0, "a\0b\ud800", "é" * 5000, 7]


def by_deps(run):
    return run.deps["user"]


def instructions_for(memory, user, text="Hello"):
    model = ScriptedModel(["Noted."])
    ask(agents(model, "a", memory=memory)[0], text, deps={"user": user})
    return model.requests[0].messages[0]["content"]


def assert_keeps_users_apart(memory):
    for number, user in enumerate(KEYS):
        instructions_for(memory, user, f"My code is <{number}>.")
    memory.forget("U1")
    for number, user in enumerate(KEYS):
        known = instructions_for(memory, user)
        assert [at for at in range(len(KEYS)) if f"<{at}>" in known] == ([] if user == "U1" else [number])


def test_a_folder_keeps_users_apart_whatever_their_keys(tmp_path):
    memory = Memory(tmp_path / "work", key=by_deps)
    assert_keeps_users_apart(memory)
    assert {path.relative_to(tmp_path).parts[:2] for path in tmp_path.rglob("*.md")} == {("work", "users")}
    assert "<0>" in memory.path("a", "u1").read_text()


def test_a_store_keeps_users_apart_whatever_their_keys(place):
    assert_keeps_users_apart(Memory(store=place, key=by_deps))


async def test_chats_that_share_a_stored_memory_lose_none_of_it(place):
    def agent():
        return agents(ScriptedModel(["Noted."]), "a", memory=Memory(store=place, key=by_deps))[0]

    await asyncio.gather(*(a_ask(agent(), f"<{number}>", deps={"user": "u"}) for number in range(10)))
    known = instructions_for(Memory(store=place, key=by_deps), "u")
    assert [known.count(f"<{number}>") for number in range(10)] == [1] * 10


def test_a_user_who_signs_in_is_remembered_at_each_pause_and_a_replay_adds_nothing(tmp_path):
    def sign_in(context_variables):
        context_variables["user"] = "u"

    stored = {"store": tmp_path / "chats.db", "chat_id": "one"}
    memory = Memory(store=stored["store"], key=lambda run: run.deps["user"] if run.deps else run.context.get("user"))
    (agent,) = agents(ScriptedModel([call(sign_in), "Hello.", "Noted."]), "a", memory=memory, functions=sign_in)
    pattern = group(agent, user_agent=UserProxyAgent("user"), group_after_work=RevertToUserTarget())
    chat(pattern, "Window seat.", human="pause", **stored)
    resume_group_chat(pattern, reply="No nuts.", human="pause", silent=True, **stored)
    assert replay_chat(pattern, **stored)
    known = instructions_for(memory, "u")
    assert (known.count("Window seat."), known.count("No nuts.")) == (1, 1)


def test_with_no_key_yet_there_is_no_memory_and_an_odd_key_is_refused(tmp_path):
    memory = Memory(tmp_path, key=by_deps)
    assert (instructions_for(memory, None), list(tmp_path.iterdir())) == ("You are a.", [])
    with pytest.raises(DefinitionError, match="not object"):
        instructions_for(memory, object())


def shown_to(owner, memory, text="Hello"):
    model = ScriptedModel(["Noted."])
    ask(agents(model, "a", memory=memory)[0], text, owner=owner)
    return model.requests[0].messages[0]["content"]


def test_the_owner_is_the_default_key(tmp_path):
    memory = Memory(tmp_path)
    for owner in ("ada", "grace", None):
        shown_to(owner, memory, f"I am <{owner}>.")
    for owner in ("ada", "grace", None):
        assert re.findall("<.*?>", shown_to(owner, memory)) == [f"<{owner}>"]
    assert "<ada>" in instructions_for(Memory(tmp_path, key=by_deps), "ada")
    memory.forget("ada")
    assert shown_to("ada", memory) == "You are a."


def test_sharing_is_asked_for_by_name_and_reads_what_had_no_key(tmp_path):
    shown_to(None, Memory(tmp_path), "We close at six.")
    shown_to("ada", Memory(tmp_path, shared=True), "I am Ada.")
    known = shown_to("grace", Memory(tmp_path, shared=True))
    assert "We close at six." in known and "I am Ada." in known
    with pytest.raises(DefinitionError, match="only one of shared= and key="):
        Memory(shared=True, key=by_deps)


@pytest.mark.parametrize("key", ["", " \n"])
def test_an_empty_key_is_no_key(tmp_path, key):
    instructions_for(Memory(tmp_path, key=by_deps), key)
    assert not list(tmp_path.iterdir())


def test_a_chat_that_a_tool_starts_has_the_memory_of_the_outer_chats_owner(tmp_path):
    memory = Memory(tmp_path)

    def consult():
        return ask(agents(ScriptedModel(["Noted."]), "b", memory=memory)[0], "Ada is ill.").summary

    chat(group(*agents(ScriptedModel([call(consult), "Done"]), "a", functions=consult)), owner="ada")
    assert list(tmp_path.rglob("*.md")) == [memory.path("b", "ada")]


def test_a_paused_chat_that_began_on_the_shared_memory_goes_on_with_its_owners(tmp_path):
    def desk(memory):
        (agent,) = agents(ScriptedModel(["Noted."]), "a", memory=memory)
        return group(agent, user_agent=UserProxyAgent("user"), group_after_work=RevertToUserTarget())

    paused = chat(desk(Memory(tmp_path, shared=True)), "I am ill.", owner="ada", human="pause")
    resume_group_chat(desk(Memory(tmp_path)), paused.state, reply="Very.", human="pause", silent=True)
    assert ["I am ill." in shown_to(owner, Memory(tmp_path)) for owner in ("ada", None)] == [True, False]


@pytest.mark.parametrize("options", [{}, {"shared": True}, {"key": lambda run: "ada"}])
def test_a_fork_writes_no_memory(tmp_path, options):
    pattern = group(*agents(ScriptedModel(["No.", "A million."]), "a", memory=Memory(tmp_path, **options)))
    fork = chat(pattern, owner="ada").state.model_copy(update={"forked_from": "one", "owner": None})
    before = {path: path.read_text() for path in tmp_path.rglob("*.md")}
    trial = resume_group_chat(pattern, fork, reply="Try again.", silent=True)[0]
    assert (trial.summary, len(before)) == ("A million.", 1)
    assert {path: path.read_text() for path in tmp_path.rglob("*.md")} == before
