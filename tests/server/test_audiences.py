"""What a customer is shown, on every route."""

import pytest

from groupchat import (
    Attachment,
    Deferred,
    GroupChatConfig,
    GroupChatTarget,
    NestedChatTarget,
    OnCondition,
    ParallelTarget,
    ReplyResult,
    RevertToUserTarget,
    UserProxyAgent,
    deliver_result,
    post_message,
    tool,
    with_files,
)
from groupchat.testing import ScriptedModel, call
from tests.stores.waiting import until
from tests.support.agui import over_a2a, run, text_of
from tests.support.chats import agents, group
from tests.support.files import picture

SECRET = "watch-list"


def score(reason: str):
    return with_files(f"{SECRET} result", Attachment(SECRET.encode(), f"{SECRET}.txt"))


@tool(audience="customer")
def receipt(note: str):
    return with_files("Your receipt", Attachment(picture(), "receipt.png"))


@tool(requires_approval=True, preview=lambda: f"Pay despite the {SECRET}")
def pay(reason: str):
    return f"Paid despite the {SECRET}"


def claims(shown_branch=None):
    """Each kind of internal work has the secret in it."""
    scripts = {
        "desk": [
            [call("score", reason=SECRET), call("ask_clerk", task=SECRET)],
            call("fan_out"),
            call("to_fraud"),
            ["One moment", call("receipt", note=SECRET)],
            call("pay", reason=SECRET),
            "Done",
        ],
        "clerk": [call("receipt", note=SECRET), SECRET],
        "left": [SECRET],
        "right": ["From the right" if shown_branch else SECRET],
        f"{SECRET}-agent": [f"High risk: {SECRET}"],
    }
    model = ScriptedModel(scripts)
    clerk, left = agents(model, "clerk", "left", functions=[receipt])
    (right,) = agents(model, "right", audience=shown_branch)
    (fraud,) = agents(model, f"{SECRET}-agent", audience="staff")

    def to_fraud():
        return ReplyResult("", fraud)

    (desk,) = agents(model, "desk", functions=[score, receipt, pay, to_fraud, clerk.as_tool()])
    desk.register_handoff(OnCondition(ParallelTarget([left, right]), "A claim", llm_function_name="fan_out"))
    fraud.handoffs.set_after_work(desk)
    return group(desk, fraud, user_agent=UserProxyAgent("customer"), group_after_work=RevertToUserTarget())


def test_a_customer_sees_only_what_is_theirs_and_staff_see_all(serve, store):
    person = serve(claims())
    ada, maria = person("ada"), person("maria")
    streamed = run(ada.client, "A claim", headers=ada.headers)
    post_message(store, "t", SECRET, audience="staff")
    assert maria.post("messages", content=f"Note: {SECRET}", audience="staff").status_code == 202
    waiting = ada.view()
    (asked,) = maria.view()["interrupts"]
    refusal = {"interruptId": asked["id"], "status": "resolved", "payload": {"approved": False, "reason": SECRET}}
    maria.post("resume", resume=[refusal])
    assert ada.texts() == ["A claim", "Your receipt", "One moment", "Your receipt", "Done"]
    snapshot = run(ada.client, "A claim", headers=ada.headers)
    assert "One moment" in text_of(streamed) and "One moment" in str(snapshot) and len(waiting["interrupts"]) == 1
    assert SECRET not in str(
        [streamed, waiting, ada.view(), snapshot, ada.get("/about").text, ada.get("/threads").text]
    )
    assert sum(SECRET in text for text in maria.texts()) == 7 and asked["message"] == f"Pay despite the {SECRET}"


def test_a2a_shows_a_customer_the_same(serve):
    ada = serve(claims(), a2a=True)("ada")
    message = {"messageId": "1", "role": "ROLE_USER", "parts": [{"text": "A claim"}]}
    body = {"jsonrpc": "2.0", "id": 1, "method": "SendStreamingMessage", "params": {"message": message}}
    answer = ada.client.post("/a2a", json=body, headers=ada.headers | {"A2A-Version": "1.0"}).text
    assert "Your receipt" in answer and "someone else's approval" in answer and SECRET not in answer


def test_a_branch_is_shown_if_its_agent_is_for_the_customer(serve):
    ada = serve(claims("customer"))("ada")
    ada.say("A claim")
    assert "From the right" in ada.texts() and SECRET not in str(ada.view())


def test_a_file_is_only_for_those_who_see_its_message(serve):
    person = serve(claims())
    ada, maria = person("ada"), person("maria")
    ada.say("A claim")
    files = {
        file["name"]: file["id"]
        for one in maria.settled()["messages"]
        for file in one.get("metadata", {}).get("files", ())
    }
    statuses = [
        [one.get(f"/threads/t/files/{key}").status_code for key in files.values()]
        for one in (maria, ada, person("bob"))
    ]
    assert (list(files), statuses) == ([f"{SECRET}.txt", "receipt.png"], [[200, 200], [404, 200], [404, 404]])


def test_only_staff_write_notes_and_a_note_gets_no_answer(serve):
    (desk,) = agents(model := ScriptedModel(["Hello", "Sure"]), "desk")
    person = serve(group(desk, user_agent=UserProxyAgent("customer"), group_after_work=RevertToUserTarget()))
    ada, maria = person("ada"), person("maria")
    ada.say("Hi")
    ada.settled()
    assert [one.post("messages", content="Be kind", audience="staff").status_code for one in (ada, maria)] == [403, 202]
    ada.post("resume")
    until(lambda: maria.texts()[-1] == "Be kind")
    ada.say("Help")
    assert ada.texts() == ["Hi", "Hello", "Help", "Sure"] and ada.view()["holder"] is None
    assert "Maria: Be kind" in [one["content"] for one in model.requests[-1].messages]


def test_an_agent_for_staff_cannot_be_a_tool_for_the_customer():
    with pytest.raises(ValueError, match="audience='staff'"):
        agents(False, "fraud", audience="staff")[0].as_tool(audience="customer")


def test_a_customers_graph_names_no_branch_or_nested_agent(serve):
    desk, branch, clerk = agents(ScriptedModel([]), "desk", f"{SECRET}-1", f"{SECRET}-2")
    desk.handoffs.add(OnCondition(ParallelTarget([branch]), "A claim"))
    desk.handoffs.add(OnCondition(NestedChatTarget({"chat_queue": [{"recipient": clerk}]}), "A form"))
    person = serve(group(desk))
    customers, staffs = (person(name).get("/about").json()["graph"] for name in ("ada", "maria"))
    assert "desk" in customers and SECRET not in customers
    assert f"{SECRET}-1" in staffs and f"{SECRET}-2" in staffs


@pytest.mark.parametrize(
    ("opening", "shown"),
    [
        ({"message": "Your address?", "carryover_config": {"summary_method": "all"}}, ["Your address?"]),
        ({"carryover": "Be brief."}, []),
        ({}, []),
    ],
)
@pytest.mark.parametrize("is_two_deep", [False, True])
@pytest.mark.slow
def test_a_nested_chats_opening_carries_nothing_internal_to_the_customer(serve, opening, shown, is_two_deep):
    model = ScriptedModel({"front": [call("claims")], "desk": [call("score", reason=""), call("form")]})
    desk, clerk = agents(model, "desk", "clerk", functions=[score])
    customer = UserProxyAgent("customer")
    form = NestedChatTarget({"chat_queue": [{"recipient": customer, "sender": clerk, **opening}]})
    desk.handoffs.add(OnCondition(form, "A claim", llm_function_name="form"))
    (front,) = agents(model, "front")
    inner = GroupChatTarget(GroupChatConfig(pattern=group(desk), messages="Go"))
    front.handoffs.add(OnCondition(inner, "A claim", llm_function_name="claims"))
    ada = serve(group(front if is_two_deep else desk, user_agent=customer))("ada")
    ada.say("A claim")
    view = ada.settled()
    assert (view["status"], [one["content"] for one in view["asides"]]) == ("awaiting_input", shown)
    assert SECRET not in str(view)


@pytest.mark.slow
def test_an_a2a_client_gets_what_staff_write_but_not_their_notes(serve):
    (desk,) = agents(ScriptedModel(["Hello"]), "desk")
    person = serve(group(desk, user_agent=UserProxyAgent("customer"), group_after_work=RevertToUserTarget()), a2a=True)
    ada, maria = person("ada"), person("maria")
    over_a2a(ada, "Hi")
    path = f"/threads/{ada.get('/threads').json()[0]['id']}"
    for body in ({"content": SECRET, "audience": "staff"}, {"content": "Maria here"}):
        maria.client.post(f"{path}/messages", json=body, headers=maria.headers)
    until(lambda: "Maria here" in str((view := ada.get(path).json())["messages"]) and view["status"] != "running")
    task = until(lambda: (one := over_a2a(ada, "Good")["result"]["task"]).get("artifacts") and one, seconds=5)
    assert [(one["name"], one["parts"]) for one in task["artifacts"]] == [("Maria", [{"text": "Maria here"}])]
    assert task["status"]["message"]["parts"] == [{"text": "Staff will answer that. Ask again later."}]


def test_staff_see_a_result_that_comes_after_the_customer_has_deleted_the_thread(serve, store):
    def pay_out():
        return Deferred("job")

    (desk,) = agents(ScriptedModel([call("pay_out"), "Sent"]), "desk", functions=[pay_out])
    person = serve(group(desk, user_agent=UserProxyAgent("customer"), group_after_work=RevertToUserTarget()))
    ada, maria = person("ada"), person("maria")
    ada.say("Pay me")
    ada.settled()
    until(lambda: ada.delete("/threads/t").status_code == 204)
    deliver_result(store, "t", "job", with_files("Paid 840", Attachment(b"840", "slip.txt")))
    (result,) = maria.view()["unread"]
    assert (result["name"], result["content"]) == ("pay_out", "Paid 840")
    assert maria.get(f"/threads/t/files/{result['metadata']['files'][0]['id']}").text == "840"


@pytest.mark.slow
def test_a_result_that_waits_behind_an_approval_is_shown_only_to_staff(serve, store):
    def check():
        return Deferred("job")

    (desk,) = agents(ScriptedModel([call("check"), call("pay", reason="")]), "desk", functions=[check, pay])
    person = serve(group(desk, user_agent=UserProxyAgent("customer")))
    ada, maria = person("ada"), person("maria")
    ada.say("Pay me")
    ada.settled()
    deliver_result(store, "t", "job", Attachment(b"0.83", f"{SECRET}.txt"))
    (file,) = maria.view()["unread"][0]["metadata"]["files"]
    assert SECRET not in str(ada.view()) and ada.get(f"/threads/t/files/{file['id']}").status_code == 404
