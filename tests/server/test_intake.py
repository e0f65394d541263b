"""What is sent to a served chat is stored before it is acknowledged, taken once, and judged by today's tools."""

import asyncio
import threading
from concurrent.futures import ThreadPoolExecutor
from contextlib import asynccontextmanager

import pytest

from groupchat import (
    AgentTarget,
    ChatServer,
    ConversableAgent,
    GroupChatTarget,
    OnCondition,
    ParallelTarget,
    RegexGuardrail,
    RevertToUserTarget,
    StoreError,
    UserProxyAgent,
    a_initiate_group_chat,
    events,
    open_store,
    post_message,
    resume_group_chat,
    tool,
)
from groupchat.testing import ScriptedModel, call
from groupchat.types import ToolSource
from tests.server.shop import by_token, desk, signed_in, with_a_form
from tests.stores.waiting import until
from tests.support.agui import Person, serving
from tests.support.chats import agents, chat, group, said
from tests.support.postgres import postgres_url  # noqa: F401


def with_customer(*members):
    return group(*members, user_agent=UserProxyAgent("customer"), group_after_work=RevertToUserTarget())


class SlowSource(ToolSource):
    """Its first connection waits to be let go, and may then fail."""

    def __init__(self, fails):
        self.is_opening, self.may_open, self.fails = threading.Event(), threading.Event(), fails

    @asynccontextmanager
    async def open(self):
        if not self.is_opening.is_set():
            self.is_opening.set()
            await asyncio.to_thread(self.may_open.wait, 30)
            if self.fails:
                raise OSError("no connection")
        yield []


def users_texts(person):
    return [one["content"] for one in person.view()["messages"] if one["role"] == "user"]


@pytest.mark.parametrize(("fails", "has_rival"), [(False, True), (True, True), (True, False)])
def test_no_acknowledged_message_is_lost_while_a_thread_opens(serve, fails, has_rival):
    source = SlowSource(fails)
    pattern = with_customer(*agents(ScriptedModel(["Ok"] * 3), "desk", functions=[source]))
    here, there = serve(pattern)("ada"), serve(pattern)("ada")
    with ThreadPoolExecutor() as pool:
        first = pool.submit(here.post, "messages", content="One")
        assert source.is_opening.wait(30)
        here.say("Two")
        accepted = ["Two"]
        if has_rival:
            there.say("Three")
            accepted.append("Three")
        source.may_open.set()
        accepted += ["One"] * (first.result().status_code == 202)
    until(lambda: sorted(users_texts(here)) == sorted(accepted))
    assert users_texts(here)[0] == "Two" and here.settled()["unread"] == []


def test_posts_and_page_messages_share_one_limit_during_an_approval(store):
    pattern = desk(ScriptedModel([call("refund", amount=5)]), [])
    where = {"store": store, "chat_id": "t", "human": "pause", "silent": True}
    chat(pattern, **where)
    for number in range(100):
        post_message(store, "t", f"News {number}?")
    resume_group_chat(pattern, **where)
    with pytest.raises(StoreError, match="At most 100"):
        post_message(store, "t", "One more")
    with pytest.raises(StoreError, match="At most 100"):
        resume_group_chat(pattern, reply={"content": "One more", "name": "customer"}, **where)


def test_a_posted_message_answers_a_nested_chats_question(store):
    pattern = with_a_form(["Which size?", "Which colour?"])
    where = {"store": store, "chat_id": "t", "human": "pause", "silent": True}
    chat(pattern, **where)
    post_message(store, "t", "Large")
    form = resume_group_chat(pattern, **where)[0].state.conversation.children[0]
    assert [message.text for message in form.messages[-2:]] == ["Large", "Which colour?"]


def booking(paid, approver, *replies):
    book = tool("book", requires_approval=True, approver=approver)(lambda: paid.append(1))
    return with_customer(*agents(ScriptedModel(replies), "desk", functions=[book]))


@pytest.mark.parametrize(("before", "after", "status"), [("customer", "staff", 403), ("staff", "customer", 202)])
def test_the_approver_is_judged_by_todays_tool(serve, before, after, status):
    paid = []
    ada = serve(booking(paid, before, call("book")))("ada")
    ada.say("Book it")
    (asked,) = ada.settled()["interrupts"]
    today = serve(booking(paid, after, "Booked"))
    assert today("ada").decide(asked, True).status_code == status
    assert today("maria").decide(asked, True).status_code == 202
    assert today("ada").texts()[-1] == "Booked" and paid == [1]


def test_only_its_approver_says_what_came_of_an_interrupted_call(serve, store):
    class Crash(BaseException): ...

    @tool(requires_approval=True)
    async def refund():
        raise Crash

    pattern = with_customer(*agents(ScriptedModel([call("refund"), "Sorted"]), "desk", functions=[refund]))
    with pytest.raises(Crash):
        chat(pattern, store=store, chat_id="t", owner="ada", human=lambda prompt: "y")
    person = serve(pattern, wake_seconds=None)
    ada, maria = person("ada"), person("maria")
    assert [one["reason"] for one in maria.get("/approvals").json()] == ["interrupted"] and maria.view()["isInDoubt"]
    maria.post("resume")
    (asked,) = until(lambda: ada.view()["interrupts"])
    assert asked["metadata"]["mayHaveRun"] and ada.decide(asked, False).status_code == 403
    assert (
        maria.decide({"id": maria.view()["interrupts"][0]["toolCallId"]}, True).status_code == 202
    )  # the first approval, sent again
    assert ada.settled()["interrupts"] == [asked]
    maria.decide(asked, False)
    assert ada.texts()[-1] == "Sorted"
    assert [one["mayHaveRun"] for one in ada.view()["approvals"]] == [False, True]


def test_an_inner_group_is_silent_after_a_takeover(serve):
    model = ScriptedModel([call("returns"), "Which order?"])
    front, returns = agents(model, "front", "returns")
    front.register_handoff(OnCondition(GroupChatTarget(with_customer(returns)), "Returns", llm_function_name="returns"))
    person = serve(with_customer(front))
    ada, maria = person("ada"), person("maria")
    ada.say("I want to send it back")
    ada.settled()
    maria.say("Maria here")
    ada.say("Order 7")
    assert ada.texts()[-2:] == ["Maria here", "Order 7"] and len(model.requests) == 2


def test_branches_that_are_running_fall_silent_at_a_takeover(serve):
    is_looking, may_answer = threading.Event(), threading.Event()

    def look():
        is_looking.set()
        may_answer.wait(30)

    done = []
    functions = [look, tool("cancel")(lambda: done.append(1))]
    (clerk,) = agents(model := ScriptedModel([[call("look"), call("cancel")]]), "clerk", functions=functions)
    lead, other = agents(ScriptedModel([call("fan"), "Nothing"]), "lead", "other")
    lead.register_handoff(OnCondition(ParallelTarget([clerk, other]), "Work", llm_function_name="fan"))
    person = serve(with_customer(lead))
    person("ada").say("Cancel it")
    assert is_looking.wait(30)
    person("maria").say("Maria here")
    may_answer.set()
    assert (person("ada").settled()["status"], done, len(model.requests)) == ("awaiting_staff", [], 1)


def test_a_branch_in_a_slow_tool_hears_of_a_takeover_after_its_neighbour_has_ended(store):
    is_looking, has_ended, done = asyncio.Event(), asyncio.Event(), []

    async def look():
        is_looking.set()
        await has_ended.wait()
        await asyncio.to_thread(maria.say, "Maria here")

    async def answer_late(request):
        await is_looking.wait()
        return "Nothing"

    async def note_ending(event):
        if isinstance(event, events.ChatEnded) and event.path:
            has_ended.set()

    functions = [look, tool("cancel")(lambda: done.append(1))]
    (clerk,) = agents(ScriptedModel([[call("look"), call("cancel")], "Done"]), "clerk", functions=functions)
    lead, other = agents(ScriptedModel([call("fan"), answer_late]), "lead", "other")
    lead.register_handoff(OnCondition(ParallelTarget([clerk, other]), "Work", llm_function_name="fan"))
    pattern = with_customer(lead)
    with serving(ChatServer(pattern, store=store, authenticate=by_token)) as client:
        maria = Person(client, signed_in("maria"))
        where = {"store": store, "chat_id": "t", "owner": "ada", "human": "pause", "silent": True}
        asyncio.run(a_initiate_group_chat(pattern, "Cancel it", on_event=note_ending, **where))
    assert done == []


def test_the_queue_reads_no_thread_that_waits_for_its_customer(serve, store, monkeypatch):
    manager = ConversableAgent("manager", human_input_mode="ALWAYS")
    pattern = with_customer(*agents(ScriptedModel(["Hello"] * 2), "desk"), manager)
    for name in ("idle", "also-idle"):
        chat(pattern, store=store, chat_id=name, owner="ada", human="pause")
    chat(pattern, store=store, chat_id="waiting", owner="ada", human="pause", start_with="manager")
    maria, opened, read = serve(pattern)("maria"), open_store(store), []
    entries = opened.entries
    monkeypatch.setattr(opened, "entries", lambda name, **options: read.append(name) or entries(name, **options))
    assert [one["threadId"] for one in maria.get("/approvals").json()] == read == ["waiting"]


@pytest.mark.parametrize("kind", ["sqlite", "postgres"])
def test_the_queue_reads_a_thread_that_staff_have_answered_only_once(kind, store, request, monkeypatch):
    place = store if kind == "sqlite" else request.getfixturevalue("postgres_url")
    pattern = with_customer(*agents(ScriptedModel(["Hello"]), "desk"))
    with open_store(place) as opened, serving(ChatServer(pattern, store=place, authenticate=by_token)) as client:
        ada, maria = Person(client, signed_in("ada")), Person(client, signed_in("maria"))
        ada.say("Hi")
        ada.settled()
        maria.post("takeover")
        ada.say("Anyone there?")
        until(lambda: maria.get("/approvals").json())
        maria.say("Maria here")
        assert ada.settled()["status"] == "awaiting_staff" and maria.get("/approvals").json() == []
        read = []
        monkeypatch.setattr(type(opened._coordination), "read_posts", lambda _, name: read.append(name) or {})
        assert maria.get("/approvals").json() == [] and read == []
        monkeypatch.undo()
        post_message(place, "t", "Thanks, and one more thing")
        assert [one["threadId"] for one in maria.get("/approvals").json()] == ["t"]


def guarded_customer(model):
    """The customer's words are put in capitals, and a threat goes to the security desk in place of the front desk."""
    front, security = agents(model, "front", "security")
    pattern = with_customer(front, security)
    customer = pattern.user_agent
    customer.register_hook("process_message_before_send", lambda sender, message, recipient, silent: message.upper())
    threat = RegexGuardrail("threat", "BOMB", AgentTarget(security), activation_message="Withheld")
    customer.register_output_guardrail(threat)
    return pattern


@pytest.mark.parametrize("is_typed", [True, False])
@pytest.mark.parametrize(("text", "logged", "speaker"), [("ok", "OK", "front"), ("a bomb", "Withheld", "security")])
def test_a_message_passes_its_agents_hooks_and_guardrails_once(store, is_typed, text, logged, speaker):
    def post(request=None):
        post_message(store, "t", text, message_id="x")
        return "Hello"

    def post_two(request):
        post_message(store, "t", "first")
        return post()

    pattern = guarded_customer(model := ScriptedModel(["Hello" if is_typed else post_two, "Next"]))
    where = {"store": store, "chat_id": "t", "human": "pause", "silent": True}
    chat(pattern, **where)
    for _ in range(2):
        post()
        result = resume_group_chat(pattern, **where)[0]
    assert said(result)[-2:] == [("customer", logged), (speaker, "Next")]
    assert "bomb" not in str([request.messages for request in model.requests]).lower()


def test_a_message_during_a_takeover_passes_its_agents_guardrails(serve):
    person = serve(guarded_customer(ScriptedModel(["Hello"])))
    ada, maria = person("ada"), person("maria")
    ada.say("Hi")
    ada.settled()
    maria.say("Maria here")
    for text in ("one", "a bomb", "two"):
        ada.say(text)
        ada.settled()
    until(lambda: not ada.view()["unread"])
    assert ada.texts()[-3:] == ["ONE", "Withheld", "TWO"]


def test_posting_reads_one_step_however_long_the_chat_is(store, monkeypatch):
    chat(desk(ScriptedModel([call("note")] * 3 + ["Done"]), []), store=store, chat_id="t", human="pause")
    opened, read = open_store(store), []
    entries = opened.entries
    monkeypatch.setattr(opened, "entries", lambda *args, **options: read.extend(entries(*args, **options)) or read)
    post_message(opened, "t", "One more thing")
    assert len(read) == 1


def test_chats_that_failed_are_found_by_their_stop_reason(store):
    with pytest.raises(AssertionError):
        chat(desk(ScriptedModel([]), []), store=store, chat_id="t")
    assert [one.id for one in open_store(store).chats(status="error")] == ["t"]
