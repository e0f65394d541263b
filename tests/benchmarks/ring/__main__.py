"""The client's cost for one workload, in groupchat, a hand-written loop and other frameworks.

    python -m tests.benchmarks.ring [--peers FOLDER] [--runs 3]

Five agents stand in a ring. Each calls a tool and then hands off. With --peers, the other frameworks are installed
in virtual environments under FOLDER, unless they are there.
"""

import argparse
import json
import resource
import subprocess
import sys
from collections import defaultdict
from pathlib import Path
from statistics import median
from urllib.request import urlopen

from tests.benchmarks.measuring import finish, listening, report

ROOT = Path(__file__).parents[3]
PEERS = {
    "ag2": ["autogen[openai]==0.14.1"],
    "openai_agents": ["openai-agents"],
    "langgraph": ["langgraph-swarm", "langchain", "langchain-openai"],
    "pydantic_ai": ["pydantic-ai-slim[openai]"],
}
TARGETS = {  # times the hand-written loop
    "ms a call, chat of 20": 1.3,
    "ms a call, chat of 200": 0.6,
    "s to the first reply": 1.5,
    "ms a call, 1,000 chats": 1.5,
    "MB, 1,000 chats": 1.4,
}
SHORT, LONG, START, CROWDED, MEMORY = TARGETS


def installed(folder, packages):
    python = folder / "bin" / "python"
    if not python.exists():
        subprocess.run([sys.executable, "-m", "venv", folder], check=True)
        subprocess.run([python, "-m", "pip", "install", "-q", *packages], check=True)
    return python


def timed(python, name, url, calls, in_turn, at_once=1):
    command = [python, "-m", "tests.benchmarks.ring.timing", name, url, *map(str, (calls, in_turn, at_once))]
    output = subprocess.run(command, cwd=ROOT, check=True, stdout=subprocess.PIPE).stdout
    return json.loads(output.splitlines()[-1])


def one_run(python, name, quick_url, slow_url):
    is_peer = name in PEERS
    short = timed(python, name, quick_url, calls=20, in_turn=3 if is_peer else 20)
    long = timed(python, name, quick_url, calls=200, in_turn=1 if is_peer else 2)
    figures = {SHORT: short["ms"], LONG: long["ms"], START: short["start"]}
    timed(python, name, quick_url, calls=40, in_turn=1)
    with urlopen(f"{quick_url}/inputs") as response:
        inputs = json.load(response)
    figures |= {
        "input tokens in a chat of 40": inputs["tokens"],
        "% of them cached": 100 * inputs["cached"] / inputs["tokens"],
    }
    if not is_peer:
        crowd = timed(python, name, slow_url, calls=10, in_turn=1, at_once=1000)
        figures |= {CROWDED: crowd["ms"], MEMORY: crowd["mb"]}
    return figures


def main():
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("--peers", type=Path)
    parser.add_argument("--runs", type=int, default=3)
    options = parser.parse_args()
    pythons = {"ours": sys.executable, "by_hand": sys.executable}
    if options.peers:
        pythons |= {name: installed(options.peers.resolve() / name, packages) for name, packages in PEERS.items()}
    _, most_files = resource.getrlimit(resource.RLIMIT_NOFILE)
    resource.setrlimit(resource.RLIMIT_NOFILE, (most_files, most_files))  # each chat holds a socket
    runs = defaultdict(list)
    server = ("-m", "tests.benchmarks.ring.server")
    with listening(*server, 0) as (_, quick_url), listening(*server, 0.2) as (_, slow_url):
        for _ in range(options.runs):
            for name, python in pythons.items():
                runs[name].append(one_run(python, name, f"{quick_url}/v1", f"{slow_url}/v1"))
    medians = {name: {key: median(row[key] for row in rows) for key in rows[0]} for name, rows in runs.items()}
    for name, figures in medians.items():
        print(f"{name}: " + "; ".join(f"{value:.2f} {label}" for label, value in figures.items()))
    for label, target in TARGETS.items():
        report(label, medians["ours"][label] / medians["by_hand"][label], target)
    finish()


main()
