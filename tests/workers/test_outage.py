"""Temporal goes away and comes back, while the workers and the store stay up."""

import asyncio
from contextlib import ExitStack

import pytest

from groupchat import open_store
from tests.stores.waiting import until
from tests.support.processes import free_port, running
from tests.workers import desk
from tests.workers.conftest import Fleet

pytestmark = pytest.mark.slow


async def test_an_outage_runs_no_call_twice_and_leaves_no_chat_queued(tmp_path):
    port = free_port()
    command = ["temporal", "server", "start-dev", "--headless", "--ip", "127.0.0.1", "--port", port]
    command += ["--log-level", "error", "--db-filename", tmp_path / "temporal.db"]
    with ExitStack() as stack:
        temporal = stack.enter_context(running(*command, port=port))
        fleet = stack.enter_context(Fleet(f"127.0.0.1:{port}", tmp_path / "effects.log"))
        for _ in range(2):
            fleet.worker(f"{desk.__file__}:wiring")
        client, store = await fleet.client(), open_store(fleet.store)
        names = ["one", "two", "three", "late"]
        for name in names:
            await client.result(await client.start("Pay", chat_id=name, context_variables={"name": name}))
        for name in names[:-1]:
            await client.answer(name, approve=True)
        until(lambda: len(fleet.effects()) == 3)

        temporal.kill()
        temporal.wait()
        await client.answer("late", approve=True)
        assert store.info("late").status == "queued"
        await asyncio.sleep(6)  # after which Temporal takes each silent activity for dead
        stack.enter_context(running(*command, port=port))
        until(lambda: len(fleet.effects()) >= 4)
        await asyncio.sleep(10)  # for its retries, which must wait for the first runs
        (tmp_path / "effects.log.go").touch()
        assert [(await client.result(name)).summary for name in names] == ["Done"] * 4
        assert sorted(name for name, _, _ in fleet.effects()) == sorted(names)
