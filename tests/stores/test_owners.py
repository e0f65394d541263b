"""Exporting and erasing all that one owner has."""

import json
from datetime import timedelta
from pathlib import Path
from zipfile import ZipFile

import pytest
from click.testing import CliRunner

from groupchat import (
    Attachment,
    ConversableAgent,
    DefaultPattern,
    DefinitionError,
    Memory,
    erase_owner,
    export_owner,
    fork_chat,
    initiate_group_chat,
    post_message,
    with_files,
)
from groupchat.cli.main import main
from groupchat.testing import ScriptedModel


@pytest.fixture(autouse=True)
def folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def desk(memory):
    agent = ConversableAgent("desk", llm_config=ScriptedModel(["Noted."] * 9), memory=memory)
    return DefaultPattern(agent, [agent])


def talk(pattern, store, owner, **variables):
    opening = with_files(f"Secret of {owner}", Attachment(f"File of {owner}".encode(), "../../notes.txt"))
    initiate_group_chat(
        pattern, opening, store=store, chat_id=owner, owner=owner, context_variables=variables, silent=True
    )
    post_message(store, owner, f"Reminder for {owner}", after=timedelta(days=1))


def exported(store, owner, **options):
    export_owner(store, owner, "out.zip", **options)
    with ZipFile("out.zip") as archive:
        return {name: archive.read(name).decode() for name in archive.namelist()}


def on_disk(text):
    return [path for path in Path().rglob("*") if path.is_file() and text.encode() in path.read_bytes()]


@pytest.fixture
def filled(store):
    for owner in ("u1", "u2"):
        talk(desk(Memory(store=store)), store, owner)
        fork_chat(store, owner, new_id=f"fork of {owner}")
    return store


def test_an_export_has_the_owners_chats_files_timers_and_memory(filled):
    files = exported(filled, "u1")
    assert [chat["id"] for chat in json.loads(files["index.json"])["chats"]] == ["u1", "fork of u1"]
    assert files["chats/1-u1/files/1-notes.txt"] == "File of u1"
    assert "Reminder for u1" in files["chats/1-u1/waiting.json"]
    assert "Secret of u1" in files["chats/1-u1/transcript.txt"] and "Secret of u1" in files["memory/1-desk.md"]


def test_an_export_has_nothing_of_anyone_else(filled):
    assert not any("u2" in text for text in exported(filled, "u1").values())


def test_erasing_leaves_no_trace_of_the_owner(filled):
    erased = erase_owner(filled, "u1")
    assert (erased.chats, erased.memories) == (["u1", "fork of u1"], 1)
    rows = [filled.read(f"SELECT * FROM groupchat_{table}") for table in ("chats", "journal", "inbox", "memory")]
    assert "of u1" not in str(rows) and "for u1" not in str(rows) and not on_disk("Secret of u1")


def test_erasing_leaves_everyone_else_whole(filled):
    before = exported(filled, "u2")
    erase_owner(filled, "u1")
    assert exported(filled, "u2") == before


def test_a_fork_is_found_after_its_original_has_gone(filled):
    filled.delete("u1")
    assert erase_owner(filled, "u1").chats == ["fork of u1"]


def test_a_running_chat_is_erased_too(filled):
    claim = filled.claim("u1")
    erase_owner(filled, "u1")
    claim.release()
    assert filled.chats(owner="u1") == []


def test_a_memory_in_another_folder_is_never_left_in_silence(store):
    talk(pattern := desk(Memory("elsewhere")), store, "u1")
    with pytest.raises(DefinitionError, match="--pattern"):
        erase_owner(store, "u1")
    assert (erase_owner(store, "u1", pattern=pattern).memories, on_disk("Secret of u1")) == (1, [])


def test_a_memory_under_the_programs_own_key_goes_unless_others_use_it(store):
    pattern = desk(Memory(key=lambda run: run.context["team"]))
    for owner, team in (("u1", "red"), ("u2", "blue"), ("u3", "blue")):
        talk(pattern, store, owner, team=team)
    alone, in_team = erase_owner(store, "u1"), erase_owner(store, "u2")
    assert [(one.memories, one.shared_memories) for one in (alone, in_team)] == [(1, 0), (0, 1)]
    assert [path.name for path in on_disk("Secret of u3") if path.suffix == ".md"] == ["MEMORY.md"]


def test_the_commands():
    talk(desk(Memory()), "chats.db", "u1")

    def cli(*arguments):
        return CliRunner().invoke(main, ["chats", *arguments, "chats.db", "--owner", "u1"]).stdout

    assert cli("export", "-o", "u1.zip") == "Wrote u1.zip, with 1 chat and 1 memory.\n"
    assert cli("erase", "--dry-run") == "This would erase 1 chat and 1 memory.\n"
    assert (cli("erase"), cli("erase")) == ("Erased 1 chat and 1 memory.\n", "Erased 0 chats and 0 memories.\n")
