"""`groupchat run --temporal`."""

import json
import subprocess
import sys
from pathlib import Path

import pytest

pytestmark = pytest.mark.slow
CREW = f"{Path(__file__).parents[1] / 'batch/crew.py'}:pattern"


def test_a_batch_runs_on_workers_and_a_second_run_repeats_no_call(fleet, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    Path("in.csv").write_text("id,message,pages\na,slow,3\nb,fail,\nc,quick,\n")
    fleet.worker(CREW)
    flags = ["--temporal", fleet.address, "--queue", fleet.queue, "--store", fleet.store, "-o", "out.jsonl"]
    for _ in range(2):
        done = subprocess.run([sys.executable, "-m", "groupchat", "run", CREW, "in.csv", *flags], capture_output=True)
        results = [json.loads(line) for line in Path("out.jsonl").read_text().splitlines()]
        assert [(one["chat_id"], one["stop_reason"], one["outputs"]) for one in results] == [
            ("a", "terminated", {"judge": {"heard": "slow"}}),
            ("b", "error", {}),
            ("c", "terminated", {"judge": {"heard": "quick"}}),
        ]
    assert (done.returncode, b"2 from the store" in done.stderr) == (1, True)
    assert sorted(Path("calls.log").read_text().split()) == ['"quick"', '"slow"']
