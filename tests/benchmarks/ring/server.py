"""The model: for a task "chat ID of N calls", it calls the tool and the handoff in turn, and then ends."""

import asyncio
import json
import re
import sys
from collections import Counter
from itertools import takewhile
from operator import eq
from uuid import uuid4

from aiohttp import web

from tests.benchmarks.ring.workload import LAST_WORD, MODEL

TASK = re.compile(r"chat (\w+) of (\d+) calls")
HANDOFF_NAME = re.compile(r'"name": ?"(transfer_to_\w+)"')
USAGE = {"prompt_tokens": 100, "completion_tokens": 10, "total_tokens": 110}
TOKEN = re.compile(r"(?!null\b)\b\w+")  # words stand in for tokens, since providers do not bill JSON's punctuation
calls_so_far = Counter()
inputs = Counter()
earlier_inputs = []


def choice_for(body):
    chat, calls = TASK.search(body).groups()
    calls_so_far[chat] += 1
    number = calls_so_far[chat]
    if number == int(calls):
        return {"message": {"role": "assistant", "content": LAST_WORD}, "finish_reason": "stop"}
    if number % 2:
        function = {"name": "read_page", "arguments": json.dumps({"number": number})}
    else:
        function = {"name": HANDOFF_NAME.search(json.dumps(json.loads(body)["tools"]))[1], "arguments": "{}"}
    call = {"id": f"call_{number}", "type": "function", "function": function}
    return {"message": {"role": "assistant", "content": None, "tool_calls": [call]}, "finish_reason": "tool_calls"}


def count_tokens(body):
    """Counts a request's input, and the part that is the start of an earlier request, as a provider's cache does."""
    request = json.loads(body)
    fields = ("role", "name", "content", "tool_call_id", "tool_calls")
    messages = [[message.get(field) for field in fields] for message in request["messages"]]
    tokens = TOKEN.findall(json.dumps([request.get("tools"), *messages], sort_keys=True)[:-1])
    common = max((shared_start(tokens, earlier) for earlier in earlier_inputs), default=0)
    earlier_inputs.append(tokens)
    inputs.update(tokens=len(tokens), cached=common)


def shared_start(one, other):
    return sum(takewhile(bool, map(eq, one, other)))


async def report_inputs(request):
    response = web.json_response(inputs)
    inputs.clear()
    earlier_inputs.clear()
    return response


async def complete(request):
    if "of 40 calls" in (body := await request.text()):
        count_tokens(body)
    choice = {"index": 0, **choice_for(body)}
    await asyncio.sleep(float(sys.argv[1]))
    head = {"id": uuid4().hex, "object": "chat.completion", "created": 1, "model": MODEL}
    return web.json_response({**head, "choices": [choice], "usage": USAGE})


app = web.Application(client_max_size=2**26)
app.router.add_post("/v1/chat/completions", complete)
app.router.add_get("/v1/inputs", report_inputs)
web.run_app(app, host="127.0.0.1", port=int(sys.argv[2]), print=None, backlog=2048)
