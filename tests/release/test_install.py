"""A new user's install, in a fresh environment outside the checkout. The git URL installs the last commit."""

import re
import shlex
import sqlite3
import subprocess
import sys
from contextlib import closing

import pytest
from packaging.requirements import Requirement

import groupchat
from tests.support.chats import ROOT
from tests.support.files import excel_file

pytestmark = [pytest.mark.slow, pytest.mark.timeout(900)]
CHAT = """
from groupchat import ConversableAgent, ask
print(ask(ConversableAgent("a", llm_config={config}), "Hi").summary)
"""
NEEDS_EXTRA = {
    "postgres": "import groupchat.stores.postgres",
    "office": "Attachment('book.xlsx')",
    "otel": "Tracing()",
    "server": "ChatServer(DialoguePattern(ConversableAgent('a')))",
    "temporal": "import groupchat.workers.workflow",
    "mcp": "MCPTools(['python'])",
    "semantic": "import groupchat.semantic.onnx_model",
}


@pytest.fixture
def run(tmp_path, monkeypatch):
    monkeypatch.setenv("PIP_COMPILE", "false")  # most of an install's time, for modules that are never imported

    def run_in_environment(program, *arguments, stdin="", check=True):
        command = [tmp_path / "env" / "bin" / program, *arguments]
        done = subprocess.run(command, cwd=tmp_path, input=stdin, capture_output=True, text=True)
        assert not (check and done.returncode), done.stdout + done.stderr
        return done.stdout if check else done.stderr

    subprocess.run([sys.executable, "-m", "venv", tmp_path / "env"], check=True)
    return run_in_environment


def assert_works(run, server, folder):
    typed = "I want to cancel reservation 1234\ny\nexit\n"
    assert "1234 is cancelled" in run("groupchat", "demo", "--database", "bike_rental.db", stdin=typed)
    with closing(sqlite3.connect(folder / "bike_rental.db")) as shop:
        assert shop.execute("SELECT status FROM reservations WHERE id = 1234").fetchone() == ("cancelled",)
    for path in ("direct", "litellm"):
        server.script("Hello")
        assert run("python", "-c", CHAT.format(config=server.config(path))) == "Hello\n"
    installed = "import groupchat.types, importlib.metadata as m; print(groupchat.__version__, m.version('groupchat'))"
    assert run("python", "-c", installed).split() == [groupchat.__version__] * 2
    assert "No module named 'autogen'" in run("python", "-c", "import compat, autogen", check=False)


def test_from_a_git_url(run, server, tmp_path):
    run("pip", "install", f"git+{ROOT.as_uri()}")
    assert_works(run, server, tmp_path)


def test_the_tests_need_onnxruntime_only_where_it_has_a_build(run):
    run("pip", "install", "--no-deps", ROOT)
    listed = run("python", "-c", "import importlib.metadata as m; print(*m.requires('groupchat'), sep='\\n')")
    requirements = [one for one in map(Requirement, listed.splitlines()) if one.marker]

    def needed(extra, python):
        environment = {"extra": extra, "python_version": python}
        return {(one.name, one.specifier) for one in requirements if one.marker.evaluate(environment)}

    assert needed("semantic", "3.14") <= needed("test", "3.14")
    assert [name for name, _ in needed("semantic", "3.15") - needed("test", "3.15")] == ["onnxruntime"]


def test_from_a_wheel_and_then_each_extra_by_the_command_in_its_error(run, server, tmp_path):
    run("pip", "wheel", "--no-deps", ROOT)
    run("pip", "install", *tmp_path.glob("groupchat-*.whl"))
    assert_works(run, server, tmp_path)
    installed = {line.partition("==")[0].lower() for line in run("pip", "freeze").splitlines()}
    assert not installed & {"mcp", "opentelemetry-sdk", "starlette", "temporalio", "psycopg", "onnxruntime"}
    (tmp_path / "book.xlsx").write_bytes(excel_file())
    for extra, use in NEEDS_EXTRA.items():
        program = f"from groupchat import *\n{use}"
        advice = re.search(f"the '{extra}' extra.* Run: (.*)", run("python", "-c", program, check=False))
        run(*shlex.split(advice[1]))
        run("python", "-c", program)
