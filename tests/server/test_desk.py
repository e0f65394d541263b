"""Customers and staff on one server, and on two that share a store."""

import asyncio
import sqlite3
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack, closing
from dataclasses import replace

import pytest

from groupchat import (
    ConversableAgent,
    RoundRobinPattern,
    Store,
    UserProxyAgent,
    explain,
    load_chat,
    open_store,
    replay_chat,
    tool,
)
from groupchat.testing import ScriptedModel, call
from tests.server.shop import CALLERS, PASSWORD, Stalling, by_token, desk, signed_in, with_a_form, with_a_manager
from tests.stores.waiting import until
from tests.support.agui import approval, run, text_of
from tests.support.chats import agents, chat, group, said
from tests.support.postgres import database


def test_staff_see_the_queue_and_decide_and_nobody_else_does(serve, store):
    done = []
    chat(desk(ScriptedModel([call("refund", amount=1)]), done), human="pause", store=store, chat_id="no-owner")
    person = serve(desk(ScriptedModel([call("refund", amount=5), "Paid"]), done))
    ada, maria = person("ada"), person("maria")
    ada.say("Refund me")
    (asked,) = ada.settled()["interrupts"]
    assert ada.decide(asked, True).status_code == 403 and not asked["metadata"]["mayApprove"]
    for other in (ada, person("bob"), person("dev")):
        assert [other.get(path).status_code for path in ("/approvals", "/threads?all=1")] == [403, 403]
    bob = person("bob")
    tries = [bob.decide(asked, True), bob.post("stop"), bob.post("takeover"), bob.post("messages", content="Hi")]
    assert [response.status_code for response in tries] == [404] * 4 and ada.post("takeover").status_code == 403

    (waiting,) = maria.get("/approvals").json()
    assert (waiting["threadId"], waiting["owner"], waiting["metadata"]["arguments"]) == ("t", "ada", {"amount": 5})
    assert [one["id"] for one in maria.get("/threads?all=1").json()] == ["t"] and maria.get("/threads").json() == []
    assert maria.get("/threads/no-owner").status_code == 404 and maria.delete("/threads/t").status_code == 403
    ada.say("To my card")
    assert [one["content"] for one in ada.settled()["unread"]] == ["To my card"]
    assert [maria.decide(waiting, verdict).status_code for verdict in (True, True, False)] == [202, 202, 409]
    assert ada.texts() == ["Refund me", "To my card", "Paid"] and done == [("refund", 5, "gold")]
    assert [one.view()["approvals"][0]["by"] for one in (ada, maria)] == [None, "staff-1"]
    assert maria.get("/approvals").json() == [] and "refund by Maria (staff-1)" in explain(load_chat(store, "t"))


def test_a_customer_approves_what_is_left_to_them_and_an_old_caller_anything(serve):
    done = []
    person = serve(desk(ScriptedModel([call("book", days=2), "Ok", call("refund", amount=5), "Ok"]), done))
    for name in ("ada", "bob"):
        client = person(name).client
        asked = run(client, "Please", name, headers=signed_in(name))
        assert text_of(run(client, None, name, resume=approval(asked, approved=True), headers=signed_in(name))) == "Ok"
    assert done == [("book", 2), ("refund", 5, None)]


def test_an_agui_message_during_an_approval_waits_and_a_repeat_is_not_taken(serve):
    ada = serve(desk(ScriptedModel([call("book", days=2), "Booked both"]), done := []))("ada")
    first, again, more = (run(ada.client, text, headers=ada.headers) for text in ("Book", "Book", "yes"))
    assert first[-1]["outcome"] == again[-1]["outcome"] == more[-1]["outcome"] and done == []
    last = run(ada.client, resume=approval(more, approved=True), headers=ada.headers)
    assert [one.get("content") for one in last[-3]["messages"]] == ["Book", "yes", "Booked both"]
    for repeat in ({"id": "u", "content": "yes"}, {"id": "m0", "content": "Book"}):
        assert text_of(run(ada.client, messages=[{"role": "user", **repeat}], headers=ada.headers)) == ""
    assert len(ada.texts()) == 3


def test_staff_take_a_conversation_over_and_give_it_back(serve, store):
    model = ScriptedModel(["Hello", "Back again", "Bye"])
    person = serve(desk(model, []))
    ada, maria = person("ada"), person("maria")
    ada.say("Hi")
    ada.settled()
    maria.say("Maria here")
    assert (ada.settled()["holder"], ada.view()["messages"][-1]["fromStaff"]) == ("Maria", True)
    assert [one["reason"] for one in maria.get("/approvals").json()] == ["with_staff"]
    ada.say("At last")
    ada.settled()
    ada.say("And the bot?")
    assert ada.texts()[-1] == "And the bot?" and len(model.requests) == 1
    assert [one["message"] for one in maria.get("/approvals").json()] == ["Maria is to answer."]
    maria.delete("/threads/t/takeover")
    until(lambda: ada.texts()[-1] == "Back again")
    assert "Maria: Maria here" in [one["content"] for one in model.requests[1].messages]

    maria.say("One more thing")
    maria.delete("/threads/t/takeover")
    assert until(lambda: ada.texts()[-1] == "One more thing") and ada.view()["holder"] is None
    assert len(model.requests) == 2
    ada.say("Thanks")
    assert ada.texts()[-2:] == ["Thanks", "Bye"]
    assert "Maria took the conversation over" in explain(load_chat(store, "t"))
    assert replay_chat(desk(ScriptedModel([]), []), store, "t")


def test_a_chat_with_no_user_agent_can_be_taken_over(serve):
    person = serve(group(*agents(ScriptedModel(["Hello", "Bye"]), "a")))
    ada, maria = person("ada"), person("maria")
    ada.say("Hi")
    ada.settled()
    maria.post("takeover")
    ada.say("Anyone?")
    ada.settled()
    maria.say("Yes")
    assert maria.get("/approvals").json() == []
    maria.delete("/threads/t/takeover")
    assert until(lambda: ada.view()["status"] == "terminated")
    ada.say("Good")
    assert ada.texts() == ["Hi", "Hello", "Anyone?", "Yes", "Good", "Bye"]


def test_a_human_agents_turn_is_for_staff(serve, store):
    expert = ConversableAgent("expert", human_input_mode="ALWAYS")
    person = serve(RoundRobinPattern(expert, [expert], user_agent=UserProxyAgent("customer")))
    ada, maria = person("ada"), person("maria")
    for text in ("Help", "Hello?"):
        ada.say(text)
        assert ada.settled()["staffTurn"] == "expert"
    assert [one["reason"] for one in maria.get("/approvals").json()] == ["input_required"]
    maria.say("Here")
    assert ada.settled()["holder"] is None and maria.get("/approvals").json() == []
    assert said(load_chat(store, "t")) == [("customer", "Hello?"), ("expert", "Here")]


@pytest.mark.parametrize("name", ["bob", "maria"])
def test_whoever_may_approve_anything_speaks_for_a_human_agent_in_their_own_thread(serve, name):
    owner = serve(with_a_manager(ScriptedModel([call("ask_manager", task="Half price?"), "Sorry"])))(name)
    assert text_of(run(owner.client, "A discount", headers=owner.headers)) == "Half price?"
    assert (owner.view()["staffTurn"], len(owner.view()["asides"])) == (None, 1)
    owner.say("No")
    assert owner.texts() == ["A discount", *["No"] * (name == "maria"), "Sorry"]


def test_a_nested_chats_question_is_shown_to_the_customer_and_so_is_the_answer(serve):
    ada = serve(with_a_form(["Which size?", "Which colour?", "Noted", "Ordered"]))("ada")
    assert text_of(run(ada.client, "A shirt", headers=ada.headers)) == "Which size?"
    ada.say("Large", "one")
    asides = [(one["role"], one["content"], one.get("messageId")) for one in ada.settled()["asides"]]
    assert asides == [
        ("assistant", "Which size?", None),
        ("user", "Large", "one"),
        ("assistant", "Which colour?", None),
    ]
    assert ada.view()["staffTurn"] is None


@pytest.mark.parametrize("is_taken_over", [False, True])
def test_a_nested_chats_question_for_staff_is_not_put_to_the_customer(serve, is_taken_over):
    model = ScriptedModel([call("ask_manager", task="May ada have 50% off?"), "Sorry", "Still no"])
    person = serve(with_a_manager(model))
    ada, maria = person("ada"), person("maria")
    assert text_of(run(ada.client, "Half price?", headers=ada.headers)) == ""
    ada.say("Yes")
    assert (ada.settled()["staffTurn"], ada.view()["asides"], len(model.requests)) == ("manager", [], 1)
    assert [one["message"] for one in maria.get("/approvals").json()] == ["manager is to answer."]
    if is_taken_over:
        maria.post("takeover")
    maria.say("No")
    assert [one["content"] for one in maria.settled()["asides"]] == ["May ada have 50% off?", "No"]
    assert ada.texts()[:2] == ["Half price?", "Yes"]


@pytest.mark.parametrize(
    ("staffs", "beside", "approved_with"),
    [("maria's", [], ["maria's"]), (None, [], ["ada's"]), ("maria's", [call("read")], ["ada's", "ada's"])],
)
def test_each_request_has_its_deps_and_staffs_serve_only_what_they_approve(serve, staffs, beside, approved_with):
    used = []

    def read(deps):
        used.append(deps)

    pay = tool("pay", requires_approval=True)(read)
    callers = {"ada": replace(CALLERS["ada"], deps="ada's"), "staff-1": replace(CALLERS["maria"], deps=staffs)}
    model = ScriptedModel([call("read"), [call("pay"), *beside], call("read"), "Done"])
    person = serve(group(*agents(model, "a", functions=[read, pay])), authenticate=lambda r: callers[by_token(r).id])
    ada = person("ada")
    ada.say("Pay")
    person("maria").decide(ada.settled()["interrupts"][0], True)
    assert ada.settled()["isDue"]
    ada.post("resume")
    assert (ada.texts()[-1], used) == ("Done", ["ada's", *approved_with, "ada's"])


def test_an_expired_approval_leaves_the_queue_and_cannot_be_given(serve):
    person = serve(desk(ScriptedModel([call("hurry"), "Too late"]), done := []), wake_seconds=None)
    ada, maria = person("ada"), person("maria")
    ada.say("Quick")
    until(lambda: ada.view().get("isDue") and ada.view()["status"] == "awaiting_approval")
    asked = {"id": maria.view()["messages"][1]["toolCalls"][0]["id"]}
    assert maria.get("/approvals").json() == [] and "expired" in maria.decide(asked, True).text
    ada.post("resume")
    assert (ada.texts()[-1], ada.view()["approvals"][0]["outcome"], done) == ("Too late", "expired", [])


def test_the_text_of_a_tools_error_is_for_those_who_may_debug(serve):
    person = serve(desk(ScriptedModel([call("look_up"), "Sorry"] * 2), []))
    for name in ("ada", "dev"):
        one = person(name)
        seen = str(run(one.client, "Look", name, headers=one.headers)), one.get(f"/threads/{name}").text
        assert ["refused us" in text for text in seen] == [name == "dev"] * 2
        assert PASSWORD not in str(seen)
    assert "refused us" not in person("maria").get("/threads/ada").text


@pytest.mark.parametrize(
    "kind", ["one server", *(pytest.param(f"two on {one}", marks=pytest.mark.slow) for one in ("SQLite", "Postgres"))]
)
def test_a_run_is_watched_added_to_and_stopped_from_any_server(serve, store, kind):
    with ExitStack() as stack:
        store = stack.enter_context(database()) if "Postgres" in kind else store
        model = Stalling()
        here = serve(desk(model, []), store)("ada")
        there = here if kind == "one server" else serve(desk(model, []), store)("ada")
        here.say("One", "1")
        assert until(lambda: there.view()["writing"]) == {"at": 1, "agent": "desk", "text": "So far"}
        there.post("stop")
        assert there.settled()["status"] == "cancelled" and there.view()["writing"]["text"] == "So far"
        there.say("One", "1")
        assert there.view()["status"] == "cancelled"

        here.post("resume")
        for _ in range(2):
            there.say("Two", "2")
        version = there.view()["version"]
        model.may_finish.set()
        assert there.get(f"/threads/t?known={version}").json()["version"] != version
        assert there.texts() == ["One", "So far, reply 1", "Two", "So far, reply 2"]
        assert until(lambda: there.view()["writing"] is None)


def test_malformed_requests_to_a_thread(serve):
    ada = serve(desk(ScriptedModel(["Hello"]), []))("ada")
    for body in ({}, {"content": " "}, {"content": 3}, {"content": "Hi", "id": "a\nb"}, {"content": "Hi", "name": "x"}):
        assert ada.post("messages", **body).status_code == 422
    assert ada.post("resume").status_code == 404
    ada.say("Hi")
    assert ada.texts() == ["Hi", "Hello"] and ada.decide({"id": "m2-input"}, True).status_code == 409
    assert ada.get("/threads/t?known=a.b.²" + "9" * 5000).json()["status"] == "awaiting_input"


def test_a_server_reads_each_step_once_and_sends_a_page_only_what_it_lacks(serve, store):
    ada = serve(desk(ScriptedModel(["One", "Two"]), []))("ada")
    ada.say("1")
    version = ada.settled()["version"]
    with closing(sqlite3.connect(store, isolation_level=None)) as file:
        file.execute("UPDATE groupchat_journal SET entry = 'unreadable' WHERE seq = 1")
    ada.say("2")
    assert ada.texts() == ["1", "One", "2", "Two"]
    update = ada.get(f"/threads/t?known={version}").json()
    assert (update["since"], [one["content"] for one in update["messages"]]) == (2, ["2", "Two"])


def test_a_thread_that_another_process_has_replaced_is_read_afresh(serve, store):
    ada = serve(desk(ScriptedModel(["One"]), []))("ada")
    ada.say("1")
    version = ada.settled()["version"]
    open_store(store).delete("t")
    other = desk(ScriptedModel([call("note"), "Other"]), [])
    chat(other, "New", human="pause", store=store, chat_id="t", owner="ada")
    assert ada.texts() == ["New", "Other"] and ada.get(f"/threads/t?known={version}").json()["since"] == 0


@pytest.mark.slow
def test_messages_that_race_through_two_servers_are_each_taken_once(serve):
    async def slowly(request):
        await asyncio.sleep(0.02)
        return "Ok"

    def send(text):
        for ada in servers:
            until(lambda ada=ada: ada.post("messages", content=text, id=text).status_code == 202)

    sent = [str(number) for number in range(60)]
    with database() as url, ThreadPoolExecutor(4) as senders:
        servers = [serve(desk(ScriptedModel([slowly] * 200), []), url)("ada") for _ in range(2)]
        list(senders.map(send, sent))
        until(lambda: not servers[0].settled()["unread"] and servers[0].texts()[-1] == "Ok")
        assert sorted(text for text in servers[1].texts() if text != "Ok") == sorted(sent)
        assert replay_chat(desk(ScriptedModel([]), []), url, "t")


def test_a_store_of_ones_own_serves_without_an_inbox(serve, store):
    inner = open_store(store)
    methods = {name: staticmethod(getattr(inner, name)) for name in Store.__abstractmethods__}
    person = serve(desk(model := Stalling(), []), type("Mine", (Store,), methods)())
    ada = person("ada")
    ada.say("Hi")
    assert until(lambda: ada.view()["writing"]) and ada.post("messages", content="More").status_code == 409
    ada.post("stop")
    assert ada.settled()["status"] == "cancelled" and person("maria").post("takeover").status_code == 501
    model.may_finish.set()
    until(lambda: ada.post("messages", content="More").status_code == 202)
    assert ada.texts() == ["Hi", "So far", "More", "So far, reply 1"]


def test_a_deleted_thread_with_an_approval_is_kept_for_staff(serve, store):
    person = serve(desk(ScriptedModel([call("refund", amount=5), "Paid"]), []))
    ada, maria = person("ada"), person("maria")
    ada.say("Refund me")
    maria.decide(ada.settled()["interrupts"][0], True)
    ada.settled()
    until(lambda: ada.delete("/threads/t").status_code == 204)
    gone = [
        ada.get("/threads/t").status_code,
        ada.post("messages", content="Hi").status_code,
        ada.get("/threads").json(),
    ]
    assert gone == [404, 404, []] and open_store(store).info("t").owner == "ada"
    assert (maria.view()["isDeleted"], maria.view()["approvals"][0]["byName"]) == (True, "Maria")
