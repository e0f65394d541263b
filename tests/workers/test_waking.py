"""Workers run a chat when something is due for it."""

import asyncio
import sys

import pytest

from groupchat import deliver_result, load_chat, post_message
from tests.stores.waiting import until
from tests.support.browser import Window, chromium
from tests.support.chats import ROOT, said
from tests.support.files import phone_photo
from tests.support.processes import free_port, running
from tests.workers import claims

pytestmark = pytest.mark.slow
PATTERN = f"{claims.__file__}:pattern"


async def test_a_timeout_is_a_timer_of_temporals_and_outlasts_its_worker(fleet):
    first = fleet.worker(PATTERN, PYTHONPATH=str(ROOT))
    client = await fleet.client()
    chat_id = await client.start("Hurry")
    await client.result(chat_id)

    async def has_timer():
        history = await client._handle(chat_id).fetch_history()
        return any(event.HasField("timer_started_event_attributes") for event in history.events)

    while not await has_timer():  # noqa: ASYNC110
        await asyncio.sleep(0.05)
    first.kill()
    fleet.worker(PATTERN, PYTHONPATH=str(ROOT))
    await asyncio.to_thread(until, lambda: said(load_chat(fleet.store, chat_id))[-1][1] == "It is late", 60)


def test_the_page_on_two_servers_with_postgres_and_a_worker(fleet, tmp_path):
    fleet.worker(PATTERN, PYTHONPATH=str(ROOT))
    command = [sys.executable, "-m", "groupchat", "serve", PATTERN, "--auth", f"{claims.__file__}:by_token"]
    command += ["--store", fleet.store, "--temporal", fleet.address, "--queue", fleet.queue]
    ports = [free_port(), free_port()]
    for port in ports:
        fleet.enter_context(running(*command, "--port", port, port=port, env={"PYTHONPATH": str(ROOT)}))
    browser = fleet.enter_context(chromium())
    customer = Window(browser, "phone").open(f"http://127.0.0.1:{ports[0]}/", "ada")
    (tmp_path / "door.jpg").write_bytes(phone_photo())
    customer.attach(tmp_path / "door.jpg")
    customer.say("My door")
    customer.sees("#status", "under way")
    staff = Window(browser, "desktop").open(f"http://127.0.0.1:{ports[1]}/#{customer.thread}", "maria")
    staff.sees("#status", "Waits for quote")
    until(lambda: staff.script("return document.querySelector('#messages img').naturalHeight") == 2048)

    for _ in range(2):
        deliver_result(fleet.store, customer.thread, "job", "840 euros")
    post_message(fleet.store, customer.thread, "Nudge", audience="staff", after=3, unless_reply=True)
    customer.sees("#messages", "Still there?")
    customer.say("I accept")
    staff.sees(".question", "Pay 840 euros")
    staff.press("Approve")
    customer.sees("#messages", "Settled")
    assert customer.said == ["My door", "Asked", "840 euros", "Do you accept?", "Still there?", "I accept", "Settled"]
    assert "Nudge" in staff.said and "watch-list" not in customer.script("return document.body.textContent")
