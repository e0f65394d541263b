"""Customers and staff, where a worker runs the chat."""

import pytest

from groupchat import ChatServer, load_chat
from tests.server.shop import by_token, signed_in
from tests.stores.waiting import until
from tests.support.agui import Person, run, serving
from tests.support.chats import python
from tests.workers import desk

pytestmark = pytest.mark.slow


def test_tokens_stop_messages_approvals_and_a_takeover(fleet):
    fleet.worker(f"{desk.__file__}:writing", "--deps-for", f"{desk.__file__}:deps_for")
    workers = {"temporal": fleet.address, "queue": fleet.queue}
    with serving(ChatServer(desk.writing, store=fleet.store, authenticate=by_token, **workers)) as client:
        ada, maria = (Person(client, signed_in(name)) for name in ("ada", "maria"))
        pieces = [event["delta"] for event in run(client, "bikes", headers=ada.headers) if "delta" in event]
        assert pieces == ["About ", "bikes"]

        for _ in range(2):
            ada.say("Hang", "1")
        assert until(lambda: ada.view()["writing"])["text"] == "About "
        ada.say("Who am I?")
        ada.post("stop")
        (waiting,) = until(lambda: maria.get("/approvals").json())
        assert maria.decide(waiting, True).status_code == 202
        assert ada.texts()[2:] == ["Hang", "About", "Who am I?", "About ada's account"]

        maria.say("Maria here")
        ada.say("Who am I?")
        until(lambda: ada.texts()[-2:] == ["Maria here", "Who am I?"])
        maria.delete("/threads/t/takeover")
        until(lambda: ada.view()["interrupts"])
        flags = ["--temporal", fleet.address, "--queue", fleet.queue, "--by", "omar"]
        python("-m", "groupchat", "chats", "refuse", fleet.store, "t", *flags)
        assert ada.texts()[-1] == "About Not run: a person refused this call."
    assert [one.by for one in load_chat(fleet.store, "t").approvals] == ["staff-1", "omar"]
