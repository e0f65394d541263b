"""Batches, quotas and figures across chats, against loopback servers. It takes about seven minutes.

python -m tests.benchmarks.batches [scale] [quota] [stats]
"""

import asyncio
import json
import math
import resource
import sqlite3
import subprocess
import sys
import tempfile
import time
from pathlib import Path

from aiohttp import web

from groupchat import ConversableAgent, LLMConfig, RoundRobinPattern, a_run_many, run_many
from tests.benchmarks.measuring import finish, model_config, report
from tests.support.quotas import Bucket, FixedWindow, SlidingWindow

LIMIT = 300  # calls a minute
TOKENS = 500  # of each call
MINUTES = 3


def look_up(order: int):
    return "In Porto"


def crew(config):
    writer, critic = (ConversableAgent(name, llm_config=LLMConfig(config)) for name in ("writer", "critic"))
    return RoundRobinPattern(writer, [writer, critic])


def one_batch(config, size, store):
    """Runs in a process of its own, and prints the batch's CPU and the process's peak memory."""
    pattern = crew(json.loads(config))
    list(run_many(pattern, {"warm-up": "Hello"}, store=store, max_rounds=3))
    started = time.process_time()
    openings = ((number, f"Review document {number}.") for number in range(int(size)))
    for result in run_many(pattern, openings, store=store, max_rounds=3, concurrency=50):
        assert result.error is None, result.error
    print(time.process_time() - started, resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / 1024)


def scale(folder):
    measured = []
    with model_config() as config:
        for size in (1000, 10_000):
            arguments = ["one_batch", json.dumps(config), str(size), str(folder / f"{size}.db")]
            printed = subprocess.check_output([sys.executable, "-m", __spec__.name, *arguments])
            measured.append([float(number) for number in printed.split()])
            print(f"{size:,} stored chats of two calls: {measured[-1][0]:.1f} s of CPU, {measured[-1][1]:.0f} MB")
    report("CPU of 10,000 against 1,000", measured[1][0] / measured[0][0], 12)
    report("Memory of 10,000 against 1,000", measured[1][1] / measured[0][1], 1.5)


async def against_quota(label, quota, hints, settings):
    """Runs a batch of five minutes' worth of calls, which take a second each."""
    arrivals, refused = [], []
    unit, cost = ("tokens", TOKENS) if quota.limit > LIMIT else ("requests", 1)

    async def complete(request):
        wait = quota.take(now := time.monotonic(), cost)
        (refused if wait else arrivals).append(now)
        fields = {"limit": quota.limit, "remaining": int(quota.left), "reset": f"{quota.until_full(now):.3f}s"}
        headers = {f"x-ratelimit-{name}-{unit}": str(value) for name, value in fields.items() if hints == "headers"}
        if wait:
            headers |= {"retry-after": str(math.ceil(wait))} if hints else {}
            return web.json_response({"error": {"message": "Slow down"}}, status=429, headers=headers)
        await asyncio.sleep(1)
        usage = {"prompt_tokens": 30, "completion_tokens": TOKENS - 30}
        choice = {"message": {"role": "assistant", "content": "Done"}, "finish_reason": "stop"}
        return web.json_response({"choices": [choice], "usage": usage}, headers=headers)

    app = web.Application()
    app.router.add_post("/v1/chat/completions", complete)
    await (runner := web.AppRunner(app)).setup()
    await web.TCPSite(runner, "127.0.0.1", 0).start()
    url = f"http://127.0.0.1:{runner.addresses[0][1]}/v1"
    pattern = crew({"model": "gpt-4o-mini", "base_url": url, "api_key": "made-up", "max_retries": 0, **settings})
    openings = dict.fromkeys(range(LIMIT * (MINUTES + 2) // 2), "Review this.")
    failed = sum([bool(one.error) async for one in a_run_many(pattern, openings, max_rounds=3, concurrency=50)])
    await runner.cleanup()
    # The first minute's worth goes at once, so the count begins after that burst.
    used = sum(50 <= at - arrivals[0] < 50 + MINUTES * 60 for at in arrivals) / (LIMIT * MINUTES)
    print(f"{label}: {used:.0%} of the quota, {len(refused)} refusals for {len(arrivals)} calls")
    report("  Failed chats", failed, 0, "")
    report("  Quota left unused", 100 * max(1 - used, 0), 15, "%")
    if settings:
        sent = arrivals + refused
        report("  Calls in the busiest minute", max(sum(0 <= at - one < 60 for at in sent) for one in sent), LIMIT, "")


def quota(folder):
    async def all_at_once():
        await asyncio.gather(
            against_quota("rpm is set", SlidingWindow(LIMIT), None, {"rpm": LIMIT}),
            against_quota("tpm is set", SlidingWindow(LIMIT * TOKENS), None, {"tpm": LIMIT * TOKENS}),
            against_quota("A bucket of requests, with headers", Bucket(LIMIT), "headers", {}),
            against_quota("A bucket of tokens, with headers", Bucket(LIMIT * TOKENS), "headers", {}),
            against_quota("A sliding window, with Retry-After", SlidingWindow(LIMIT), "retry-after", {}),
            against_quota("A fixed window, with a bare 429", FixedWindow(LIMIT), None, {}),
        )

    asyncio.run(all_at_once())


def stats(folder):
    store = folder / "stats.db"
    with model_config() as config:
        list(run_many(crew(config), dict.fromkeys(range(100), "Hello"), store=store, max_rounds=7))
    with sqlite3.connect(store) as connection:  # a thousand copies of each chat's row, spread over 28 days
        columns = [row[1] for row in connection.execute("PRAGMA table_info(groupchat_chats)")]
        day = "printf('2026-02-%02d', 1 + copy % 28)"
        move = """char(10) || '["move"'"""  # each line before a move ends in a time, which no two real chats share
        figures = f"replace(replace(figures, date('now'), {day}), {move}, copy || {move})"
        changed = {"id": "id || '-' || copy", "figures": figures}
        connection.execute(
            "WITH RECURSIVE copies (copy) AS (SELECT 1 UNION ALL SELECT copy + 1 FROM copies WHERE copy < 999) "
            f"INSERT INTO groupchat_chats SELECT {', '.join(changed.get(name, name) for name in columns)} "
            "FROM groupchat_chats, copies"
        )
    started = time.perf_counter()
    printed = subprocess.check_output([sys.executable, "-m", "groupchat", "chats", "stats", store, "--json"])
    report("`chats stats` on 100,000 chats, with its start", time.perf_counter() - started, 2, " s")
    assert (json.loads(printed)["chats"], json.loads(printed)["model_calls"]) == (100_000, 600_000)


if __name__ == "__main__":
    if sys.argv[1:2] == ["one_batch"]:
        one_batch(*sys.argv[2:])
    else:
        with tempfile.TemporaryDirectory() as scratch:
            for part in (scale, quota, stats):
                if part.__name__ in sys.argv or len(sys.argv) == 1:
                    part(Path(scratch))
        finish()
