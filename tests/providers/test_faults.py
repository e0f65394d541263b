"""Many chats against a provider that fails in every way that we know of."""

import asyncio
import gc
import json
import os
import re
import threading
from collections import Counter
from random import Random

import pytest

from groupchat import ModelError, OnCondition, a_initiate_group_chat, a_resume_group_chat, initiate_group_chat
from tests.support.chats import agents, group, tool_results
from tests.support.model_server import HANG, RESET, Raw, Say, failure
from tests.support.protocol import check_request

FAULTS = {
    "rate limit": failure(429, retry_after="0.01"),
    "500": failure(500),
    "503": failure(503),
    "reset": RESET,
    "hang": HANG,
    "error page": Raw(502, "<html><h1>Bad gateway</h1></html>"),
    "page with status 200": Raw(200, "<html>Sign in to this network</html>"),
    "no choices": Raw(200, {"choices": []}),
    "cut in a token": Say("one two three four", cut_after=2),
    "cut in a call": Say(calls=[("pay", {"order": -1})], cut_after=2),
    "call cut off by length": Say(calls=[("pay", '{"order": -')], finish="length"),
    "refusal": Say(refusal="I cannot help."),
    "text cut off by length": Say("It is pa", finish="length"),
}


class Provider:
    """Each chat should be handed off, pay its order, and answer. Every call has the same id, and some have no usage."""

    def __init__(self):
        self.dice, self.met, self.endings, self.invalid = {}, Counter(), {}, []

    def __call__(self, body):
        try:
            check_request(body["messages"], body["tools"])
        except AssertionError:
            self.invalid.append(body)
        text = json.dumps(body["messages"])
        order = int(re.search(r"Order (\d+)", text)[1])
        dice = self.dice.setdefault(order, Random(order))
        usage = dice.choice([(11, 7), None])
        if dice.random() < 0.3:
            self.met[name := dice.choice(list(FAULTS))] += 1
            if name in ("refusal", "text cut off by length"):
                self.endings[order] = FAULTS[name].text or FAULTS[name].refusal
            return FAULTS[name]
        if "You are desk" in text:
            return Say(calls=[("transfer_to_till_1", {})], usage=usage, call_id="call_1")
        if f"paid {order}" not in text:
            return Say(calls=[("pay", {"order": order})], usage=usage, call_id="call_1")
        self.endings[order] = "It is paid."
        return Say("It is paid.", usage=usage)


@pytest.mark.parametrize("path", ["direct", "litellm"])
@pytest.mark.parametrize("chats", [100, 1000])
@pytest.mark.slow
def test_each_chat_ends_rightly_or_resumes_and_nothing_leaks(server, path, chats):
    paid, resumed, provider = Counter(), Counter(), Provider()

    async def pay(order: int):
        paid[order] += 1
        return f"paid {order}"

    desk, till = agents(server.config(path, max_retries=1, timeout=1.5), "desk", "till")
    desk.handoffs.add(OnCondition(till, "Payments"))
    till.add_tools(pay)
    pattern, server.respond = group(desk, till), provider

    async def converse(order):
        options = {"silent": True, "stream": order % 2 == 0, "on_event": ignore}
        run = a_initiate_group_chat(pattern, f"Order {order}", 100, **options)
        while True:
            try:
                result = (await run)[0]
                break
            except ModelError as error:
                resumed[order] += 1
                assert resumed[order] < 10
                run = a_resume_group_chat(pattern, error.state.model_dump_json(), max_rounds=100, **options)
        # LiteLLM drops the text of a refusal from a stream.
        is_dropped = path == "litellm" and options["stream"] and provider.endings[order] == "I cannot help."
        assert (result.stop_reason, result.summary) == ("terminated", "" if is_dropped else provider.endings[order])
        assert paid[order] == tool_results(result).count(f"paid {order}")
        assert paid[order] == 1 or (paid[order] == 0 and result.summary != "It is paid.")

    async def work_through(orders):
        async def work():
            for order in orders:
                await converse(order)

        await asyncio.gather(*(work() for _ in range(8)))
        await asyncio.sleep(0.1)
        left = asyncio.all_tasks() - {asyncio.current_task()}
        return [task for task in left if "LoggingWorker" not in repr(task)]  # LiteLLM keeps one for each loop

    # Imports and pools are made on first use. A sync chat's loop outlives it, and must not keep another's sockets open.
    initiate_group_chat(pattern, f"Order {chats}", 100, silent=True)
    asyncio.run(work_through(iter([chats + 1])))
    before = held()
    assert asyncio.run(work_through(iter(range(chats)))) == []
    after = held()
    assert after["sockets"] <= before["sockets"] and after["threads"] <= before["threads"]
    assert (provider.met.keys(), provider.invalid, paid[-1]) == (FAULTS.keys(), [], 0)
    assert resumed


async def ignore(event):
    pass


def held():
    """The test server's own threads are waited for, since each holds a socket."""
    gc.collect()
    for thread in threading.enumerate():
        if "process_request" in thread.name:
            thread.join(3)
    files = os.listdir("/dev/fd") if os.path.isdir("/dev/fd") else []
    return {"sockets": len(files), "threads": threading.active_count()}
