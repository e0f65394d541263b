"""What a customer is shown, on every route."""

import pytest

from groupchat import (
    Attachment,
    OnCondition,
    ParallelTarget,
    ReplyResult,
    RevertToUserTarget,
    UserProxyAgent,
    post_message,
    tool,
    with_files,
)
from groupchat.testing import ScriptedModel, call
from tests.stores.waiting import until
from tests.support.agui import run, text_of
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
