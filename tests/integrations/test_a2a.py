"""`RemoteAgent` against the SDK's server, and our server against the SDK's client."""

import asyncio
from contextlib import asynccontextmanager, contextmanager
from uuid import uuid4

import httpx
import pytest

from groupchat import (
    Caller,
    ChatServer,
    DefinitionError,
    ModelError,
    OnCondition,
    RedactionGuardrail,
    RemoteAgent,
    RevertToUserTarget,
    UserProxyAgent,
    ask,
    events,
    open_store,
    post_message,
    replay_chat,
    resume_group_chat,
    stream_group_chat,
    tool,
    with_files,
)
from groupchat.testing import ScriptedModel, call, handoff
from tests.stores.waiting import until
from tests.support.agui import serving
from tests.support.chats import agents, chat, group, said, tool_results
from tests.support.files import picture
from tests.support.processes import free_port

pytestmark = pytest.mark.slow  # the SDK takes seconds to import
PNG = picture()


@contextmanager
def sdk_agent(act, streaming=True):
    """Gives its URL, and each message that it gets with its headers."""
    from a2a import types
    from a2a.helpers import new_task
    from a2a.server.agent_execution import AgentExecutor
    from a2a.server.request_handlers import DefaultRequestHandler
    from a2a.server.routes import create_agent_card_routes, create_jsonrpc_routes
    from a2a.server.tasks import InMemoryTaskStore, TaskUpdater
    from starlette.applications import Starlette

    received = []

    class Executor(AgentExecutor):
        async def execute(self, context, queue):
            received.append((context.message, context.call_context.state["headers"]))
            if not context.current_task:
                submitted = types.TaskState.TASK_STATE_SUBMITTED
                await queue.enqueue_event(new_task(context.task_id, context.context_id, submitted))
            await act(context, TaskUpdater(queue, context.task_id, context.context_id), types.Part)

        async def cancel(self, context, queue):
            raise NotImplementedError

    # The card names a port that nobody listens on, as that of an agent behind a proxy may.
    interface = types.AgentInterface(url=f"http://127.0.0.1:{free_port()}/rpc", protocol_binding="JSONRPC")
    interface.protocol_version = "1.0"
    card = types.AgentCard(name="hotel", supported_interfaces=[interface], capabilities={"streaming": streaming})
    handler = DefaultRequestHandler(Executor(), InMemoryTaskStore(), card)
    with serving(Starlette(routes=[*create_agent_card_routes(card), *create_jsonrpc_routes(handler, "/rpc")])) as http:
        yield str(http.base_url), received


async def hotel(context, task, Part):
    if not context.current_task:
        await task.add_artifact([Part(text="Two are free.")], "offer")
        return await task.requires_input(task.new_agent_message([Part(text="Which night?")]))
    await task.add_artifact([Part(text="Booked for ")], "booking")
    await task.add_artifact([Part(text=context.get_user_input()), Part(raw=PNG)], "booking", append=True)
    return await task.complete()


def desk(url, *replies, **options):
    (triage,) = agents(ScriptedModel(replies), "triage")
    remote = RemoteAgent("hotel", url, headers={"Authorization": "Bearer made-up-token"})
    triage.register_handoff(OnCondition(remote, "A room is needed."))
    return group(triage, remote, **options)


@pytest.mark.parametrize("streaming", [True, False])
def test_a_remote_agent_asks_pauses_streams_and_is_not_called_on_replay(tmp_path, streaming):
    stored = {"store": tmp_path / "chats.db", "chat_id": "one"}
    with sdk_agent(hotel, streaming) as (url, received):
        paused = chat(
            desk(url, ["Over to them.", handoff("hotel")]), with_files("A room", PNG), human="pause", **stored
        )
        assert (paused.stop_reason, paused.summary) == ("awaiting_input", "Two are free.\n\nWhich night?")
        told = []
        result = resume_group_chat(desk(url), reply="Friday", stream=True, on_event=told.append, **stored)[0]
    assert said(result)[-2:] == [("User", "Friday"), ("hotel", "Booked for Friday")]
    assert result.state.conversation.messages[-1].attachments == with_files("", PNG)["content"]
    pieces = [event.text for event in told if isinstance(event, events.TextDelta)]
    assert pieces == (["Booked for ", "Friday"] if streaming else ["Booked for Friday"])
    (first, headers), (second, _) = received
    assert (first.parts[0].text, first.parts[1].raw) == ("User: A room\n\ntriage: Over to them.", PNG)
    assert (second.task_id, headers["authorization"]) == (first.task_id, "Bearer made-up-token")
    assert "made-up-token" not in result.state.model_dump_json()
    assert replay_chat(desk(url), **stored)


def test_a_question_outlasts_a_restart_of_the_remote_agent():
    with sdk_agent(hotel) as (url, before):
        paused = chat(desk(url, handoff("hotel")), human="pause")
    with sdk_agent(hotel) as (url, after):
        resume_group_chat(desk(url), paused.state, reply="Friday", human="pause", silent=True)
    assert (after[0][0].context_id, after[0][0].parts[0].text) == (before[0][0].context_id, "Friday")


def test_a_remote_agent_is_a_delegate_and_is_redacted_both_ways():
    async def tell(context, task, Part):
        await task.add_artifact([Part(text="It is 4111 1111")], "a")
        await task.add_artifact([Part(text=" 1111 1111.")], "a", append=True)
        await task.complete()

    with sdk_agent(tell) as (url, received):
        model = ScriptedModel([call("ask_bank", task="Is it 4111111111111111?"), "Done"])
        lead = agents(model, "lead", functions=RemoteAgent("bank", url).as_tool())
        stream = stream_group_chat(group(*lead, guardrails=RedactionGuardrail("card")), "Hi")
        shown = "".join(event.text for event in stream if isinstance(event, events.TextDelta) and event.path)
    assert [shown] == tool_results(stream.result) == ["It is [card number]."]
    assert received[0][0].parts[0].text == "Is it [card number]?"


def test_failures_name_the_agent_hide_its_key_and_can_be_resumed():
    async def moody(context, task, Part):
        if len(received) == 1:
            await task.failed(task.new_agent_message([Part(text="made-up-token is out of credit")]))
        elif len(received) == 2:
            await task.complete(task.new_agent_message([Part(text="Fine now.")]))
        else:
            await asyncio.sleep(1)

    with sdk_agent(moody) as (url, received):
        with pytest.raises(ModelError, match=r"'hotel' .* failed: .*is out of credit") as caught:
            chat(desk(url, handoff("hotel")))
        assert "made-up-token" not in str(caught.value)
        assert resume_group_chat(desk(url), caught.value.state, silent=True)[0].summary == "Fine now."
        assert received[0][0].message_id == received[1][0].message_id
        with pytest.raises(ModelError, match=r"no answer in 0\.2 s"):
            ask(RemoteAgent("slow", url, timeout=0.2), "Hi")
    with pytest.raises(ModelError, match="'hotel'"):
        chat(desk(url, handoff("hotel")))
    with pytest.raises(DefinitionError, match="headers="):
        RemoteAgent("a", "https://user:secret@agents.test")


@tool(requires_approval=True)
def refund():
    return "Refunded"


def by_token(request):
    name = request.headers.get("authorization", "").removeprefix("Bearer ")
    return Caller(name, may_approve=name == "boss") if name in ("boss", "guest") else None


@contextmanager
def offered(tmp_path, model, with_user=False, **options):
    to_user = {"user_agent": UserProxyAgent("user"), "group_after_work": RevertToUserTarget()} if with_user else {}
    pattern = group(*agents(model, "desk", functions=refund), guardrails=RedactionGuardrail("card"), **to_user)
    options = {"authenticate": by_token, "a2a": True, **options}
    with serving(ChatServer(pattern, store=tmp_path / "chats.db", **options)) as http:
        yield http


@asynccontextmanager
async def sdk_client(http, token, streaming=True):
    from a2a import types
    from a2a.client import ClientConfig, create_client

    async with httpx.AsyncClient(headers={"Authorization": f"Bearer {token}"}, trust_env=False) as own:
        client = await create_client(str(http.base_url), ClientConfig(httpx_client=own, streaming=streaming))

        async def send(text, *parts, **ids):
            message = types.Message(message_id=uuid4().hex, role="ROLE_USER", parts=[{"text": text}, *parts], **ids)
            responses = [one async for one in client.send_message(types.SendMessageRequest(message=message))]
            task_id = responses[0].task.id or responses[0].status_update.task_id
            return await client.get_task(types.GetTaskRequest(id=task_id)), responses

        send.client = client
        yield send


def outcome(task):
    from a2a.types import TaskState

    texts = ["".join(part.text for part in artifact.parts) for artifact in task.artifacts]
    return TaskState.Name(task.status.state).removeprefix("TASK_STATE_"), texts


async def test_the_sdks_client_streams_sends_a_file_and_answers_after_a_restart(tmp_path):
    model = ScriptedModel(["Which flight is it?", "Rebooked."])
    with offered(tmp_path, model, with_user=True) as http:
        async with sdk_client(http, "guest") as send:
            task, responses = await send("Card 4111111111111111", {"raw": PNG})
    chunks = [one.artifact_update.artifact.parts[0].text for one in responses if one.HasField("artifact_update")]
    assert (chunks[:2], outcome(task)) == (["Which ", "flight "], ("INPUT_REQUIRED", ["Which flight is it?"]))
    assert model.requests[0].messages[1]["content"] == with_files("Card [card number]", PNG)["content"]
    with offered(tmp_path, model, with_user=True) as http:
        async with sdk_client(http, "guest", streaming=False) as send:
            task, _ = await send("exit", task_id=task.id)
    assert outcome(task) == ("INPUT_REQUIRED", ["Rebooked."])
    assert [(one.owner, one.title) for one in open_store(tmp_path / "chats.db").chats()] == [
        ("guest", "Card [card number]")
    ]


async def test_only_a_caller_who_may_approve_does_and_callers_are_kept_apart(tmp_path):
    from a2a.utils.errors import TaskNotFoundError

    model = ScriptedModel([call(refund), call(refund), "Paid.", "Sorry."])
    with offered(tmp_path, model) as http:
        async with sdk_client(http, "guest") as guest, sdk_client(http, "boss") as boss:
            guests, _ = await guest("Refund me", context_id="same")
            assert outcome((await guest("yes", task_id=guests.id))[0]) == ("INPUT_REQUIRED", [])
            with pytest.raises(TaskNotFoundError):
                await boss("yes", task_id=guests.id)
            own, _ = await boss("Refund me", context_id="same")
            assert "desk wants to run refund" in own.status.message.parts[0].text
            assert outcome((await boss("Yes.", task_id=own.id))[0]) == ("COMPLETED", ["Paid."])
            assert outcome((await guest("No, keep it", task_id=guests.id))[0]) == ("COMPLETED", ["Sorry."])
    results = [request.messages[-1]["content"] for request in model.requests[2:]]
    assert results == ["Refunded", "Not run: a person refused this call. Their reason: keep it"]


async def test_a_failure_keeps_its_cause_on_the_server_and_the_message_may_be_sent_again(tmp_path):
    from a2a.utils.errors import ContentTypeNotSupportedError

    model = ScriptedModel([ModelError("inner detail"), "Hello."])
    with offered(tmp_path, model) as http:
        async with sdk_client(http, "guest") as send:
            with pytest.raises(ContentTypeNotSupportedError):
                await send("Look", {"raw": b"PK\x03\x04\x14\0\0\0"})
            failed, _ = await send("Card 4111111111111111")
            assert (outcome(failed), "inner detail" in str(failed)) == (("FAILED", []), False)
            again, _ = await send("Card 4111111111111111", context_id=failed.context_id)
    assert (outcome(again), len(model.requests[1].messages)) == (("COMPLETED", ["Hello."]), 2)


async def test_cancelling_a_task_stops_its_chat(tmp_path):
    from a2a import types

    async def never(request):
        await asyncio.Event().wait()

    with offered(tmp_path, model := ScriptedModel([never])) as http:
        async with sdk_client(http, "guest", streaming=False) as send:
            message = types.Message(message_id="m", role="ROLE_USER", parts=[{"text": "Hi"}])
            request = types.SendMessageRequest(message=message, configuration={"return_immediately": True})
            (response,) = [one async for one in send.client.send_message(request)]
            await asyncio.to_thread(until, lambda: model.requests)
            task = await send.client.cancel_task(types.CancelTaskRequest(id=response.task.id))
    assert (outcome(task)[0], open_store(tmp_path / "chats.db").chats()[0].status) == ("CANCELED", "interrupted")


def test_it_is_off_unless_asked_for_and_behind_the_sign_in(tmp_path):
    signed_in = {"Authorization": "Bearer guest"}
    with offered(tmp_path, ScriptedModel([]), a2a=False) as http:
        assert http.post("/a2a", json={}, headers=signed_in).status_code == 404
    with offered(tmp_path, ScriptedModel([])) as http:
        assert [http.get("/.well-known/agent-card.json").status_code, http.post("/a2a", json={}).status_code] == [
            401
        ] * 2
        assert http.post("/a2a", json="x" * 2**22, headers=signed_in).status_code == 413
        assert "You are desk" not in http.get("/.well-known/agent-card.json", headers=signed_in).text


def test_one_chat_can_be_a_member_of_another(tmp_path):
    with offered(tmp_path, ScriptedModel([call(refund), "Paid."]), authenticate=None, token="made-up-token") as http:
        result = chat(desk(str(http.base_url), handoff("hotel")), human=lambda prompt: "yes")
    assert [name for name, _ in said(result)] == ["hotel", "hotel"] and result.approvals[0].outcome == "approved"
    assert result.summary == "Paid."


def refunding(paid, *replies, **terms):
    pay = tool("pay", requires_approval=True, **terms)(lambda amount: paid.append(amount))
    return group(*agents(ScriptedModel(replies), "desk", functions=[pay]))


@contextmanager
def over_a2a(pattern, tmp_path):
    """Gives a function that sends a text under an id, and gives the task's state and its words."""
    with serving(ChatServer(pattern, store=tmp_path / "remote.db", a2a=True)) as http:

        def send(message_id, text):
            message = {"messageId": message_id, "contextId": "c", "role": "ROLE_USER", "parts": [{"text": text}]}
            body = {"jsonrpc": "2.0", "id": 1, "method": "SendMessage", "params": {"message": message}}
            return str(http.post("/a2a", json=body, headers={"A2A-Version": "1.0"}).json()["result"])

        send.http = http
        yield send


def test_a_yes_that_is_sent_again_approves_nothing_more_and_gets_the_answer_again(tmp_path):
    pattern = refunding(paid := [], call("pay", amount=1), call("pay", amount=9000), "Settled.")
    with over_a2a(pattern, tmp_path) as send:
        send("1", "Refund both")
        assert "9000" in send("2", "yes") and "9000" in send("2", "yes") and paid == [1]
        assert "Settled." in send("3", "yes") and "Settled." in send("3", "yes") and paid == [1, 9000]


def test_a_yes_does_not_approve_a_call_that_its_sender_has_not_seen(tmp_path):
    pattern = refunding(paid := [], call("pay", amount=1), call("pay", amount=9000), "Done")
    with over_a2a(pattern, tmp_path) as send:
        send("1", "Refund both")
        (thread,) = open_store(tmp_path / "remote.db").chats()
        resume_group_chat(pattern, approve=True, store=tmp_path / "remote.db", chat_id=thread.id, human="pause")
        assert "9000" in send("2", "yes") and paid == [1]
        assert "Done" in send("3", "yes")


def test_a_remote_staff_tool_is_approved_by_staff_here_and_not_by_the_customers_yes(tmp_path):
    pattern = refunding(paid := [], call("pay", amount=9000), lambda request: request.messages[-1]["content"])
    where = {"store": tmp_path / "chats.db", "chat_id": "t", "human": "pause", "silent": True}
    with over_a2a(pattern, tmp_path) as send:
        front = group(RemoteAgent("billing", str(send.http.base_url)), user_agent=UserProxyAgent("customer"))
        (question,) = chat(front, **where).pending
        assert (question.kind, question.tool, question.approver) == ("approval", "pay", "staff")
        post_message(where["store"], "t", "yes")
        assert resume_group_chat(front, **where)[0].pending == [question] and paid == []
        result, _, _ = resume_group_chat(front, approve=True, by="manager", **where)
    assert (paid, result.approvals[0].by, said(result)[-1]) == ([9000], "manager", ("billing", "yes"))
    assert replay_chat(front, where["store"], "t")


def test_a_remote_customer_tool_is_approved_by_the_customers_yes(tmp_path):
    with over_a2a(refunding(paid := [], call("pay", amount=5), "Paid.", approver="customer"), tmp_path) as send:
        result = chat(group(RemoteAgent("billing", str(send.http.base_url))), human=lambda prompt: "yes")
    assert (paid, result.summary) == ([5], "Paid.")
