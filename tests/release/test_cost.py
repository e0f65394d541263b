"""The work of a model call, as a count of bytecodes. Unlike a time, that is the same on every machine."""

import sys
from pathlib import Path

import pytest

import groupchat
from groupchat import a_initiate_group_chat
from tests.benchmarks.ring.contenders.ours import make_pattern
from tests.benchmarks.ring.workload import LAST_WORD
from tests.support.model_server import calls

OURS = (str(Path(groupchat.__file__).parent), "<string>")  # the second is the file of generated methods
MOST_BYTECODES = {20: 7850, 100: 7450}  # a call, by the chat's length: about 5% over what was measured


def ring_replies(length):
    def hand_off(body):
        return calls(body["tools"][-1]["function"]["name"])

    return [calls("read_page", number=number) if number % 2 else hand_off for number in range(1, length)] + [LAST_WORD]


@pytest.mark.skipif(sys.version_info[:2] != (3, 11), reason="each version of Python compiles to other bytecodes")
@pytest.mark.parametrize("length", MOST_BYTECODES)
async def test_a_call_runs_no_more_of_our_bytecodes_than_it_did(server, length):
    count = 0

    def count_bytecodes(frame, event, argument):
        nonlocal count
        count += event == "opcode"
        return count_bytecodes

    def trace_ours(frame, event, argument):
        frame.f_trace_opcodes, frame.f_trace_lines = True, False
        return count_bytecodes if frame.f_code.co_filename.startswith(OURS) else None

    pattern = make_pattern(server.url)
    server.script(*ring_replies(12), *ring_replies(length))
    await a_initiate_group_chat(pattern, "Warm up.", 1000, silent=True)
    earlier = sys.gettrace()
    sys.settrace(trace_ours)
    try:
        result, _, _ = await a_initiate_group_chat(pattern, "Read.", 1000, silent=True)
    finally:
        sys.settrace(earlier)
    assert result.usage.calls == length
    assert 0.8 * MOST_BYTECODES[length] < count / length <= MOST_BYTECODES[length]
