"""What a server's owner learns of its threads: events, metadata and figures."""

import pytest

from groupchat import ChatServer, DefinitionError, ModelError, events, open_store
from groupchat.testing import ScriptedModel
from tests.server.shop import desk


def test_a_listener_gets_the_events_of_every_run(serve):
    heard = []
    ada = serve(desk(ScriptedModel(["One", "Two"]), []), on_event=heard.append)("ada")
    for text in ("Hi", "Again"):
        ada.say(text)
        ada.settled()
    added = [event.message.text for event in heard if isinstance(event, events.MessageAdded)]
    assert added == ["Hi", "One", "Again", "Two"]


@pytest.mark.parametrize("metadata", [{"tier": "gold"}, lambda caller: {"tier": caller.context["tier"]}])
def test_a_thread_is_stored_with_its_metadata(serve, store, metadata):
    ada = serve(desk(ScriptedModel(["One"]), []), metadata=metadata)("ada")
    ada.say("Hi")
    ada.settled()
    assert [chat.id for chat in open_store(store).chats(metadata={"tier": "gold"})] == ["t"]


def test_a_listener_is_a_function(store):
    with pytest.raises(DefinitionError, match="on_event="):
        ChatServer(desk(ScriptedModel([]), []), store=store, on_event="print")


def test_only_staff_get_the_figures_and_without_the_text_of_errors(serve):
    person = serve(desk(ScriptedModel([ModelError("The key is wrong.")]), []))
    person("ada").say("Hi")
    person("ada").settled()
    assert [person(name).get(path).status_code for name in ("ada", "dev") for path in ("/stats", "/stats/report")] == [
        403
    ] * 4
    figures = person("maria").get("/stats").json()
    assert (figures["outcomes"], figures["failures"], figures["failure_causes"]) == ({"failed": 1}, 1, {})
