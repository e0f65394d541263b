"""Postgres behind a real PgBouncer."""

import os
import shutil
import tempfile
from contextlib import contextmanager
from pathlib import Path

import pytest

from groupchat import StoreError
from groupchat.testing import ScriptedModel
from tests.support.chats import agents, chat, group
from tests.support.postgres import database
from tests.support.processes import free_port, running

pytestmark = [pytest.mark.slow, pytest.mark.skipif(not shutil.which("pgbouncer"), reason="PgBouncer is not installed")]


@contextmanager
def pooled(mode):
    with database() as url, tempfile.TemporaryDirectory() as folder:
        from psycopg.conninfo import conninfo_to_dict

        target = " ".join(f"{key}={value}" for key, value in conninfo_to_dict(url).items())
        settings, port = Path(folder, "pool.ini"), free_port()
        lines = ["[databases]", f"chats = {target}", "[pgbouncer]", "auth_type = any", "unix_socket_dir ="]
        settings.write_text(
            "\n".join([*lines, "listen_addr = 127.0.0.1", f"listen_port = {port}", f"pool_mode = {mode}\n"])
        )
        user = "nobody" if os.geteuid() == 0 else None  # it refuses to run as root
        if user:
            shutil.chown(folder, user)
        with running("pgbouncer", "-q", settings, port=port, user=user):
            yield f"postgresql://anyone@127.0.0.1:{port}/chats"


def greet(store):
    return chat(group(*agents(ScriptedModel(["Hello"]), "a")), store=store).summary


def test_a_pooler_in_session_mode_works():
    with pooled("session") as url:
        assert greet(url) == "Hello"


def test_a_pooler_in_transaction_mode_is_refused_by_name():
    with pooled("transaction") as url, pytest.raises(StoreError, match="pooler in transaction mode"):
        greet(url)
