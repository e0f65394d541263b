"""The sandbox in a chat."""

import asyncio
import json
from base64 import b64encode

import pytest

from groupchat import (
    Attachment,
    DefinitionError,
    Sandbox,
    SandboxError,
    a_initiate_group_chat,
    replay_chat,
    resume_group_chat,
    with_files,
)
from groupchat.testing import ScriptedModel, call
from tests.support.chats import agents, chat, group, tool_results
from tests.support.files import excel_file

PNG = b"\x89PNG\r\n\x1a\n and the rest"
COUNT = call("run_code", code="echo x >> .runs; wc -l < .runs", language="shell")
one_mechanism = pytest.mark.parametrize("mechanism", [None], indirect=True)


def coder(replies, folder, **options):
    return group(*agents(ScriptedModel(replies), "coder", functions=[Sandbox(folder=folder, **options)]))


def test_an_error_comes_back_with_the_output_before_it(run):
    told = run("import code\nprint(code.InteractiveConsole.__name__, 'é')\n1 / 0")
    assert told.startswith("Exit code 1.\nInteractiveConsole é\nTraceback")
    assert 'File "code.py", line 3' in told


@one_mechanism
def test_a_chat_keeps_its_own_folder_and_repeats_no_finished_code(mechanism, tmp_path):
    where = {"store": tmp_path / "chats.db", "chat_id": "one"}
    gate = {"requires_approval": True, "approver": "customer", "approval_timeout": 3600}
    pattern = coder([COUNT, COUNT, "Done"], tmp_path / "work", **gate)
    (asked,) = chat(pattern, human="pause", **where).pending
    assert (asked.tool, asked.approver) == ("run_code", "customer") and asked.expires
    assert not (tmp_path / "work").exists()
    for _ in range(2):
        result, _, _ = resume_group_chat(pattern, approve=True, human="pause", silent=True, **where)
    assert tool_results(result) == ["Exit code 0.\n1", "Exit code 0.\n2"]
    assert replay_chat(pattern, **where)
    assert [file.read_text() for file in tmp_path.glob("work/*/.runs")] == ["x\nx\n"]
    assert tool_results(chat(coder([COUNT, "Done"], tmp_path / "work"), chat_id="one")) == ["Exit code 0.\n1"]


@one_mechanism
def test_a_plot_comes_back_and_a_link_to_the_hosts_file_does_not(mechanism, tmp_path):
    private = tmp_path / "private.png"
    private.write_bytes(b"\x89PNG private")
    code = f"import os\nopen('plot.png', 'wb').write({PNG!r})\nos.symlink({str(private)!r}, 'link.png')"
    pattern = coder([call("run_code", code=code), "Done"], tmp_path / "work")
    history = json.dumps(chat(pattern).chat_history)
    assert b64encode(PNG).decode() in history
    assert b64encode(private.read_bytes()).decode() not in history
    assert "Files written: 'plot.png'\"" in history


@one_mechanism
async def test_cancelling_a_chat_ends_its_code(mechanism, tmp_path):
    pattern = coder([call("run_code", code="touch started; sleep 50; touch ended", language="shell")], tmp_path)
    running = asyncio.create_task(a_initiate_group_chat(pattern, "Go", silent=True))
    while not (running.done() or list(tmp_path.glob("*/started"))):  # noqa: ASYNC110
        await asyncio.sleep(0.02)
    running.cancel()
    with pytest.raises(asyncio.CancelledError):
        await running
    assert [file.name for file in tmp_path.glob("*/*")] == ["started"]


def test_where_nothing_can_confine_it_no_model_is_called(tmp_path, monkeypatch):
    (tmp_path / "bwrap").write_text("#!/bin/sh\necho 'bwrap: setting up uid map: Permission denied'; exit 1\n")
    (tmp_path / "bwrap").chmod(0o755)
    monkeypatch.setenv("PATH", str(tmp_path))
    monkeypatch.setattr("groupchat.sandbox.confinement._working", set())
    with pytest.raises(SandboxError, match="Install the packages bubblewrap"):
        chat(coder([], tmp_path, mechanism="bubblewrap"))


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"timeout": 0}, "seconds above 0"),
        ({"memory_mb": 1}, "memory_mb"),
        ({"network": "no"}, "True or False"),
        ({"files": ["missing.csv"]}, "not there"),
        ({"files": {"../up": __file__}}, "plain file name"),
        ({"files": [__file__, __file__]}, "has two called"),
        ({"folder": __file__}, "use files="),
        ({"mechanism": "none"}, "one of 'bubblewrap'"),
    ],
)
def test_a_bad_option_is_refused(options, message):
    with pytest.raises(DefinitionError, match=message):
        Sandbox(**options)


def test_the_code_reads_the_chats_files_and_none_is_left_behind(mechanism, tmp_path):
    code = "cat costs.csv 'costs (2).csv'; head -c2 book.xlsx; echo x > costs.csv"
    pattern = coder([call("run_code", code=code, language="shell"), "Done"], tmp_path, mechanism=mechanism)
    files = (
        Attachment(b"old\n", "costs.csv"),
        Attachment(b"new\n", "../costs.csv"),
        Attachment(excel_file(), "book.xlsx"),
    )
    (told,) = tool_results(chat(pattern, with_files("Add these up", *files)))
    assert "new\nold\nPK" in told and told.startswith("Exit code 1") and not list(tmp_path.iterdir())
