"""`groupchat run`."""

import csv
import json
import signal
import subprocess
import sys
import time
from pathlib import Path

import pytest
from click.testing import CliRunner

from groupchat import load_chat
from groupchat.cli.main import main

CREW = f"{Path(__file__).with_name('crew.py')}:pattern"


@pytest.fixture(autouse=True)
def folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr(sys, "path", list(sys.path))


def run(content, *options, name="in.csv"):
    Path(name).write_bytes(content if isinstance(content, bytes) else content.encode())
    return CliRunner().invoke(main, ["run", CREW, name, *options])


def rows(delimiter=","):
    with open("in.results.csv", encoding="utf-8-sig", newline="") as file:
        return list(csv.DictReader(file, delimiter=delimiter))


def records(name="out.jsonl"):
    return [json.loads(line) for line in Path(name).read_text(encoding="utf-8").splitlines()]


def calls():
    return records("calls.log")


def test_results_are_written_in_the_inputs_order():
    done = run("id,message\na,slow\nb,quick\n")
    assert [(row["id"], row["stop_reason"], row["judge.heard"]) for row in rows()] == [
        ("a", "terminated", "slow"),
        ("b", "terminated", "quick"),
    ]
    assert (done.exit_code, calls()) == (0, ["quick", "slow"])
    assert "2 of 2 chats (2 finished). Cost: $0.020." in done.stderr


def test_a_failure_is_reported_in_its_row():
    done = run("id,message\na,fail\nb,fine\n")
    assert (done.exit_code, [row["stop_reason"] for row in rows()]) == (1, ["error", "terminated"])
    assert "a failed: The model is down." in done.stderr


def test_rows_without_ids_keep_their_chats_when_the_file_changes():
    run("message\none\ntwo\n")
    run("message\nzero\ntwo\none\none\n")
    assert [row["judge.heard"] for row in rows()] == ["zero", "two", "one", "one"]
    assert sorted(calls()) == ["one", "one", "two", "zero"]


@pytest.mark.parametrize("text", ["=1+1", "+1", "-1+1", "@SUM(A1)"])
def test_a_cell_stays_text_in_a_spreadsheet(text):
    run(f"id,message\n=a,{text}\n")
    assert [(row["id"], row["message"], row["judge.heard"]) for row in rows()] == [("'=a", f"'{text}", f"'{text}")]


@pytest.mark.parametrize(
    "content",
    [
        '\ufeffid,message\r\n\r\na,"Größe, café"\r\n,\r\n',
        "ID;Message\na;Größe, café\n".encode("cp1252"),
        "id\tmessage\na\tGröße, café\n".encode("utf-16"),
        "sep=;\nid;text\na;Größe, café\n",
        'Contracts in May,\n,\n id , Message \na, "Größe, café"\n',
        ',id,message\n0,a,"Größe, café"\n',
        'id,clause\na,"Größe, café"',
        '{"id": "a", "message": "Größe, café"}\n',
        '[{"Id": "a", "Text": "Größe, café"}]',
    ],
)
def test_files_are_read_as_people_save_them(content):
    run(content, "-o", "out.jsonl")
    assert [(one["chat_id"], one["outputs"]["judge"]["heard"]) for one in records()] == [("a", "Größe, café")]


def test_results_use_the_delimiter_of_the_inputs():
    run("id;message\na;one, two\n")
    assert rows(";")[0]["judge.heard"] == "one, two"


def test_other_columns_become_variables_of_their_defaults_type():
    run("id,message,Urgent,pages,client\na,Hi,FALSE,12,007\nb,Hi,,,\n", "--store", "chats.db")
    assert load_chat("chats.db", "a").state.context == {"urgent": False, "pages": 12, "client": "007"}
    assert load_chat("chats.db", "b").state.context == {"urgent": True, "pages": 0}


def test_a_column_can_name_a_file_to_attach():
    Path("lease.txt").write_text("The rent is due monthly.")
    Path("broken.bin").write_bytes(bytes(range(256)))
    run("id,message,path\na,Check it,lease.txt\nb,Check it,broken.bin\n", "--file-column", "path")
    assert [row["stop_reason"] for row in rows()] == ["terminated", "error"]
    assert "'filename': 'lease.txt'" in calls()[0]


@pytest.mark.parametrize(
    "content, problem",
    [
        ("id,message\na,one\na,two\n", "line 3 has the id 'a', as line 2 has"),
        ("id,message\na,one, two\n", "line 2 has a cell under no heading"),
        ('id,message\na,"one\nb,two\n', "line 2 has a stray or missing quote"),
        ("id,message\na,one\nb,\n", "line 3 has no text under 'message'"),
        ('id,message,pages\na,one,"1,5"\n', "under 'pages', must be a number"),
        ("a,one,x\nb,two,y\n", "has no column 'message'"),
        ("id,text,prompt\na,one,two\n", "Say which is the message"),
        ("id,message\n", "holds no inputs"),
        ("", "holds no inputs"),
    ],
)
def test_a_mistake_in_the_inputs_is_named_before_any_chat_runs(content, problem):
    done = run(content)
    assert (done.exit_code, Path("calls.log").exists()) == (2, False)
    assert problem in done.stderr


def test_the_inputs_are_never_overwritten():
    assert "would replace the inputs" in run("message\nHi\n", "-o", "in.csv").stderr


def test_a_budget_leaves_the_rest_for_later():
    done = run("message\none\ntwo\nthree\n", "--max-dollars", "0.015", "--concurrency", "1")
    assert (done.exit_code, [row["stop_reason"] for row in rows()]) == (1, ["terminated", "terminated", "budget"])


@pytest.mark.slow
@pytest.mark.parametrize("how", [signal.SIGINT, signal.SIGKILL])
def test_an_interrupted_batch_is_finished_with_no_call_repeated(how):
    content = "id,message\na,one\nb,wait\nc,three\n"
    Path("in.csv").write_text(content)
    command = [sys.executable, "-m", "groupchat", "run", CREW, "in.csv", "--concurrency", "1"]
    with subprocess.Popen(command) as process:
        while not Path("waiting").exists() and process.poll() is None:
            time.sleep(0.02)
        process.send_signal(how)
    if how == signal.SIGINT:
        assert (process.returncode, [row["stop_reason"] for row in rows()]) == (130, ["terminated", *["not_run"] * 2])
    Path("go").touch()
    assert (run(content).exit_code, sorted(calls())) == (0, ["one", "three", "wait"])


def test_a_chat_that_runs_out_of_rounds_is_not_called_finished():
    done = run("message\nHello\n", "--max-rounds", "1")
    assert (done.exit_code, rows()[0]["stop_reason"]) == (0, "max_rounds") and "(1 out of rounds)" in done.stderr
