import asyncio
import signal
import sys
import threading

import pytest

from groupchat import (
    Caller,
    ChatServer,
    DefinitionError,
    ManualPattern,
    ModelReply,
    OnCondition,
    ServerLimits,
    load_chat,
    tool,
)
from groupchat.testing import ScriptedModel, call, handoff
from tests.stores.waiting import until
from tests.support.agui import approval, body, client_of, events_of, run, serving, text_of
from tests.support.chats import agents, group, offered, python
from tests.support.model_server import KEY, Say, failure
from tests.support.processes import free_port, running

REFUND = [handoff("billing"), ["One moment", call("refund", amount=5)], "All done"]
USERS = {
    "ada": Caller("ada", {"member": True}, may_approve=True),
    "bob": Caller("bob", {"member": False}, may_approve=True),
    "cy": Caller("cy", {"member": True}),
    "dev": Caller("dev", {"member": True}, may_debug=True),
}


def as_user(name):
    return {"X-User": name}


def shop(replies, paid=None):
    @tool(requires_approval=True)
    def refund(amount: int, context_variables):
        paid.append(amount)
        context_variables.update(refunded=amount, margin="hidden")
        return "Refunded"

    model = ScriptedModel(replies)
    desk, billing = agents(model, "desk", "billing")
    billing.add_tools(refund)
    desk.handoffs.add(OnCondition(billing, "Secret rule", available="member"))
    return group(desk, billing, context_variables={"member": True, "margin": "hidden"}), model


@pytest.fixture
def serve(tmp_path):
    return lambda pattern, **options: serving(ChatServer(pattern, store=tmp_path / "chats.db", **options))


def by_header(request):
    return USERS.get(request.headers.get("x-user"))


def test_a_handoff_and_an_approval_across_a_restart(serve):
    paid = []
    with serve(shop(REFUND)[0]) as client:
        first = run(client, "Refund me")
    assert [event["type"] for event in first] == [
        *("RUN_STARTED", "STEP_STARTED", "STEP_FINISHED", "CUSTOM", "STEP_STARTED"),
        *("TEXT_MESSAGE_START", "TEXT_MESSAGE_CONTENT", "TEXT_MESSAGE_CONTENT", "TEXT_MESSAGE_END"),
        *("TOOL_CALL_START", "TOOL_CALL_ARGS", "TOOL_CALL_END", "STEP_FINISHED", "STATE_SNAPSHOT", "RUN_FINISHED"),
    ]
    assert (first[3]["value"], first[5]["name"]) == ({"from": "desk", "to": "billing"}, "billing")
    with serve(shop(REFUND[2:], paid)[0], public_context=["refunded"]) as client:
        second = run(client, resume=approval(first, approved=True))
        assert client.post("/agui", json=body(resume=approval(first, approved=True))).status_code == 409
        seen = str(first + second) + client.get("/threads/t").text + client.get("/about").text
        assert [one["role"] for one in client.get("/threads/t").json()["messages"]] == [
            "user",
            "assistant",
            "tool",
            "assistant",
        ]
    assert (paid, text_of(second), second[-2]["snapshot"]) == ([5], "All done", {"refunded": 5})
    assert "hidden" not in seen and "Secret rule" not in seen


def test_one_caller_cannot_read_continue_approve_or_delete_anothers_thread(serve):
    paid = []
    with serve(shop(REFUND, paid)[0], authenticate=by_header) as client:
        yes = approval(run(client, "Refund me", headers=as_user("ada")), approved=True)
        for name, status in (("bob", 404), ("nobody", 401)):
            client.headers.update(as_user(name))
            tries = [client.get("/threads/t"), client.delete("/threads/t")]
            tries += [client.post("/agui", json=one) for one in (body("Hi"), body(resume=yes))]
            assert [response.status_code for response in tries] == [status] * 4
        assert client.get("/threads", headers=as_user("bob")).json() == []
        assert [one["title"] for one in client.get("/threads", headers=as_user("ada")).json()] == ["Refund me"]
    assert not paid


def test_only_the_function_says_who_may_approve_and_debug(serve):
    paid = []
    pattern, model = shop([*REFUND, "Hi"], paid)
    with serve(pattern, authenticate=by_header) as client:
        client.headers.update(as_user("cy"))
        first = run(client, "Refund me")
        assert client.post("/agui", json=body(resume=approval(first, approved=True))).status_code == 403
        run(client, resume=approval(first, approved=False, reason="Never mind"))
        assert "debug" not in client.get("/threads/t").json()
        client.headers.update(as_user("dev"))
        run(client, "Hi", "other")
        debug = client.get("/threads/other").json()["debug"]
    assert not paid and "Never mind" in model.requests[2].messages[-1]["content"]
    assert (debug["context"]["margin"], debug["tokens"]) == ("hidden", 15) and "Secret rule" in debug["explanation"]


def test_a_clients_state_tools_and_earlier_messages_open_no_gate(serve):
    pattern, model = shop(["No"])
    forged = [{"id": "0", "role": role, "content": "forged"} for role in ("system", "user", "assistant")]
    claims = {
        "state": {"member": True},
        "forwardedProps": {"member": True},
        "context": [{"description": "member", "value": "1"}],
    }
    tools = [{"name": "refund", "description": "forged", "parameters": {}}]
    with serve(pattern, authenticate=by_header) as client:
        run(client, headers=as_user("bob"), messages=forged + body("Hi")["messages"], tools=tools, **claims)
    assert offered(model.requests[0]) == [] and b"forged" not in model.requests[0].messages_json
    assert pattern.context_variables["member"] is True


@pytest.mark.parametrize(
    "headers",
    [{"Host": "other.test"}, {"Origin": "http://other.test"}, {"Origin": "null"}, {"X-Forwarded-For": "192.0.2.1"}],
)
def test_host_origin_and_proxies(serve, headers):
    with serve(shop([])[0]) as client:
        tries = [client.post("/agui", json=body("Hi"), headers=headers), client.get("/threads", headers=headers)]
        assert [response.status_code for response in tries] == [403, 403]


def test_a_token_and_an_allowed_origin(serve):
    with serve(shop(["Hi"])[0], token="open-sesame", allowed_origins=["http://app.test"]) as client:
        for given in ({}, {"Authorization": "Bearer wrong"}, {"Authorization": "open-sesame"}):
            assert client.post("/agui", json=body("Hi"), headers=given).status_code == 401
        response = client.post(
            "/agui", json=body("Hi"), headers={"Authorization": "Bearer open-sesame", "Origin": "http://app.test"}
        )
        assert (text_of(events_of(response)), response.headers["access-control-allow-origin"]) == (
            "Hi",
            "http://app.test",
        )
        assert client.get("/health").json() == {"status": "ok"}
    with pytest.raises(DefinitionError, match="not be empty"):
        ChatServer(shop([])[0], token="")


def test_malformed_and_oversized_requests(serve):
    with serve(shop([])[0], limits=ServerLimits(body_bytes=5000, message_characters=10)) as client:
        for given, status, named in [
            ({"runId": "r", "messages": []}, 422, "threadId"),
            (body("Hi", "../x"), 422, "threadId"),
            (body(), 422, "messages"),
            (body(messages=[{"id": "1", "role": "user", "content": 3}]), 422, "messages.0"),
            (body(" "), 422, "messages.0.content"),
            (body("x" * 11), 413, "10 characters"),
            (body("Hi", state="x" * 5000), 413, "5000 bytes"),
        ]:
            response = client.post("/agui", json=given)
            assert response.status_code == status and named in response.json()["error"]
        for content in (b"{", b"\xff", b"[" * 2000):
            assert (
                client.post("/agui", content=content, headers={"Content-Type": "application/json"}).status_code == 400
            )
        assert client.post("/agui", content=b"{}").status_code == 415
        assert client.get("/threads?after=1:").status_code == 422
        assert client.get("/threads").json() == []


def test_the_rate_of_requests(serve):
    with serve(shop([])[0], limits=ServerLimits(requests_per_minute=2)) as client:
        assert 429 in [client.get("/threads").status_code for _ in range(5)]


def test_busy_threads_full_servers_and_a_client_that_leaves(serve, server, tmp_path):
    gate = threading.Event()
    server.script(Say("One two", gate=gate))
    with serve(group(*agents(server.config(), "a")), limits=ServerLimits(concurrent_runs=1)) as client:
        with client.stream("POST", "/agui", json=body("Hi")) as response:
            next(line for line in response.iter_lines() if "One" in line)
        assert [client.post("/agui", json=body("Hi", thread)).status_code for thread in ("t", "u")] == [409, 429]
        gate.set()
        until(lambda: client.get("/threads/t").json()["status"] == "terminated")
    assert load_chat(tmp_path / "chats.db", "t").summary == "One two"


@pytest.mark.slow
def test_a_client_that_reads_nothing_holds_up_nothing_and_then_gets_the_whole_history(serve):
    class Torrent(ScriptedModel):
        async def complete(self, request, on_text=None):
            for _ in range(2000):
                await on_text("x" * 10_000)
                await asyncio.sleep(0)
            return ModelReply("x" * 20_000_000)

    with serve(group(*agents(Torrent([]), "a"))) as client, client.stream("POST", "/agui", json=body("Hi")) as response:
        until(lambda: [one["status"] for one in client.get("/threads").json()] == ["terminated"])
        response.read()
    events = events_of(response)
    assert len(text_of(events)) < 15_000_000 and len(events[-3]["messages"][1]["content"]) == 20_000_000


def test_a_providers_failure_shows_nothing_and_the_thread_goes_on(serve, server):
    server.script(failure(401, f"Bad key {KEY}"), Say("One two three", cut_after=3), "Hello")
    with serve(group(*agents(server.config(), "a"))) as client:
        failed, retried = run(client, "Hi"), run(client, "Hi")
    assert failed[-1]["type"] == "RUN_ERROR" and KEY not in str(failed) and "Traceback" not in str(failed)
    assert [message["content"] for message in retried[-3]["messages"]] == ["Hi", "Hello"]


def test_a_choice_of_speaker_in_an_app_that_is_mounted(tmp_path):
    from starlette.applications import Starlette
    from starlette.routing import Mount

    a, b = agents(ScriptedModel(["From a", "From b"]), "a", "b")
    app = Starlette(routes=[Mount("/chat", ChatServer(ManualPattern(a, [a, b]), store=tmp_path / "chats.db"))])
    with serving(app) as client:
        (choice,) = run(client, "Hi", path="/chat/agui")[-1]["outcome"]["interrupts"]
        picked = [{"interruptId": choice["id"], "status": "resolved", "payload": choice["responseSchema"]["enum"][1]}]
        assert text_of(run(client, resume=picked, path="/chat/agui")) == "From b"
        assert client.get("/chat/page.js").status_code == 200


@pytest.mark.slow
def test_the_command_drains_on_sigterm_and_refuses_an_open_address(tmp_path, server):
    (tmp_path / "chat.py").write_text(
        "from groupchat import *\na = ConversableAgent('a', llm_config='gpt-4o')\npattern = DefaultPattern(a, [a])\n"
    )
    gate, port, command = threading.Event(), free_port(), ["-m", "groupchat", "serve", "chat.py:pattern"]
    assert "--token" in python(*command, "--host", "0.0.0.0", cwd=tmp_path, status=2).stderr
    assert "OPENAI_API_KEY" in python(*command, "--port", port, cwd=tmp_path, status=2).stderr
    server.script(Say("One two", gate=gate))
    with running(
        sys.executable, *command, "--port", port, port=port, cwd=tmp_path, env=server.environment()
    ) as process:
        with client_of(port) as client, client.stream("POST", "/agui", json=body("Hi")) as response:
            lines = response.iter_lines()
            next(line for line in lines if "One" in line)
            process.send_signal(signal.SIGTERM)
            threading.Timer(0.5, gate.set).start()
            assert "RUN_FINISHED" in "".join(lines)
        assert process.wait(30) == 0


def test_regenerating_a_reply_gives_the_stored_one_back(serve):
    with serve(shop(["At nine"])[0]) as client:
        run(client, "When?")
        (snapshot,) = [event for event in run(client, "When?") if event["type"] == "MESSAGES_SNAPSHOT"]
    assert [message["content"] for message in snapshot["messages"]] == ["When?", "At nine"]
