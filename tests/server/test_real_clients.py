import json
import os
import subprocess
import sys
from base64 import b64encode
from pathlib import Path

import pytest

from tests.support.files import picture
from tests.support.processes import free_port, running

pytestmark = pytest.mark.slow


@pytest.fixture
def demo(tmp_path):
    port = free_port()
    with running(sys.executable, "-m", "groupchat", "demo", "--web", "--port", port, port=port, cwd=tmp_path):
        yield f"http://127.0.0.1:{port}/"


def test_the_protocols_own_client(demo):
    command = ["node", Path(__file__).with_name("client.mjs"), os.environ["GROUPCHAT_TEST_NODE_FOLDER"], f"{demo}agui"]
    command.append(b64encode(picture()).decode())
    seen = json.loads(subprocess.run(command, check=True, stdout=subprocess.PIPE, timeout=60).stdout)
    assert (seen["handoffs"][0], seen["approvals"]) == ("Reservations", 1)
    replies = [
        (one["name"], one["content"][:29])
        for one in seen["messages"]
        if one["role"] == "assistant" and one.get("content")
    ]
    assert replies[3:] == [
        ("Reservations", "Reservation 1235 is confirmed"),
        ("Information", "We rent city bikes at $12, mo"),
    ]
