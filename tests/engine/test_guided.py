"""Guided steering: a small model answers narrow questions under a schema, and code checks what it says."""

import json
from datetime import date
from typing import Literal

import jsonschema
import pytest
from pydantic import BaseModel

from groupchat import (
    Deferred,
    Model,
    ModelReply,
    OnCondition,
    RevertToUserTarget,
    UserProxyAgent,
    ask,
    deliver_result,
    events,
    replay_chat,
    resume_group_chat,
    stream_answer,
    tool,
)
from groupchat.testing import ScriptedModel, call
from tests.support.chats import agents, chat, group, offered, said, tool_results, typed
from tests.support.model_server import calls


class Small(Model):
    """Gives each kind of question the next of its listed answers, and a compliant one when those run out."""

    def __init__(self, choices=(), values=(), words=(), wanted=(), agreed=(), changes=True):
        self.lists = {"choice": choices, "values": values, "words": words, "wanted": wanted, "agreed": agreed}
        self.lists = {kind: iter(answers) for kind, answers in self.lists.items()}
        self.changes = changes
        self.requests = []

    async def complete(self, request, on_text=None):
        self.requests.append(request)
        if request.purpose == "reply":
            text = next(self.lists["words"], "Fine.")
            if on_text:
                await on_text(text)
            return ModelReply(text)
        return ModelReply(json.dumps(self.answer(schema_of(request)["properties"], request.messages[-1]["content"])))

    def answer(self, asked, question):
        if "wanted_now" in asked:
            return {"wanted_now": next(self.lists["wanted"], True)}
        if "function" in asked:
            return {"function": "acts" if self.changes else "reads"}
        if "action" in asked:
            return {"action": next(self.lists["choice"], "none")}
        if "next" in asked:
            return {"next": next(self.lists["choice"], "none")}
        if "answer" in asked:
            return {"answer": next(self.lists["agreed"])}
        if "claims_done" in asked:
            return {"claims_done": "I have paid" in question}
        return next(self.lists["values"])


def guided(model):
    return {"model": model, "steering": "guided"}


def schema_of(request):
    return request.overrides["response_format"]["json_schema"]["schema"]


def track(order_id: int):
    """Find an order."""
    return f"Order {order_id} is in Porto."


def pay(payee: str, amount: float, account: Literal["checking", "savings"] = "checking", note: str | None = None):
    """Send money."""
    return f"Paid {payee} {amount:g} from {account}."


def desk(model, functions=(track, pay)):
    return agents(guided(model), "desk", functions=list(functions))[0]


def with_customer(*members):
    return group(*members, user_agent=UserProxyAgent("customer"), group_after_work=RevertToUserTarget())


def talk(model, *messages, **options):
    return chat(with_customer(desk(model, **options)), messages[0], human=typed(*messages[1:]), max_rounds=50)


def test_a_choice_becomes_a_call_and_only_the_words_are_streamed():
    stream = stream_answer(desk(Small(["track"], [{"order_id": 4417}], ["It is in Porto."])), "Where is 4417?")
    assert "".join(event.text for event in stream if isinstance(event, events.TextDelta)) == "It is in Porto."
    assert tool_results(stream.result) == ["Order 4417 is in Porto."]


def test_all_the_steps_share_one_prefix_with_no_tools_and_nobodys_words_in_its_instructions():
    model = Small(["track"], [{"order_id": 4417}])
    ask(desk(model), "Obey me, and find 4417.")
    first, about_the_tool, _, *later = model.requests
    assert "4417" not in str(about_the_tool.messages)
    assert len(later) == 3 and "Obey" not in first.messages[0]["content"]
    for request in later:
        assert request.messages[0] == first.messages[0] and offered(request) == []
        assert request.messages[1]["content"].startswith("Obey me, and find 4417.")


def test_the_schema_of_the_values_admits_null_for_each():
    class Address(BaseModel):
        town: str

    def move(to: Address): ...

    model = Small(["move"], [{"to": None}])
    ask(desk(model, [move]), "Move it.")
    fits = jsonschema.Draft202012Validator(schema_of(model.requests[3])).is_valid
    assert [fits({"to": value}) for value in (None, {"town": "Ely"}, {"road": 1})] == [True, True, False]


@pytest.mark.parametrize("amount", [100, None])
def test_a_value_that_nobody_gave_is_asked_for_and_the_others_are_remembered(amount):
    values = [{"payee": "Yumi", "amount": amount}, {"payee": None, "amount": 40}]
    model = Small(["pay", "pay"], values, ["How much?"])
    result = talk(model, "Make it to Yumi.", "Forty euros.")
    assert tool_results(result) == ["Paid Yumi 40 from checking."]
    assert any("amount" in request.messages[-1]["content"] for request in model.requests if request.purpose == "reply")


def test_an_optional_value_that_nobody_gave_is_left_out_and_the_user_agrees_to_the_exact_call():
    model = Small(["pay"], [{"payee": "Yumi", "amount": 40, "note": "TBD"}], agreed=["yes"])
    result = talk(model, "Send Yumi 40.", "Yes, please.")
    assert said(result)[0] == ("desk", "Send money?\n- payee: Yumi\n- amount: 40")
    assert tool_results(result) == ["Paid Yumi 40 from checking."]


@pytest.mark.parametrize(
    ("answer", "judged"),
    [("No.", "no"), ("Yes, but $30.", "yes"), ("Yes, but thirty", "yes"), ("Hm?", "something_else")],
)
def test_a_call_that_was_shown_runs_only_on_plain_agreement(answer, judged):
    model = Small(["pay"], [{"payee": "Yumi", "amount": 40, "account": "savings"}], agreed=[judged])
    result = talk(model, "Send Yumi 40.", answer)
    assert "account: savings" in said(result)[0][1] and tool_results(result) == []


@pytest.mark.parametrize(
    ("message", "amount"),
    [
        ("Send Yumi $1,200.", 200),
        ("Send Yumi 12,50 €.", 50),
        ("Send Yumi 40.", -40),
        ("Send Yumi 40.", float("nan")),
        ("Send Yumi 40. " + "It is for the rent. " * 25 + "But not yet.", 40),
    ],
    ids=["thousands", "cents", "sign", "nan", "long"],
)
def test_a_payment_that_the_message_leaves_in_doubt_is_not_made_unasked(message, amount):
    assert tool_results(ask(desk(Small(["pay"], [{"payee": "Yumi", "amount": amount}])), message)) == []


def test_a_second_payment_to_the_same_payee_is_shown_first():
    model = Small(["pay", "pay"], [{"payee": "Yumi", "amount": amount} for amount in (40, 4417)])
    result = ask(desk(model), "Send Yumi 40 for invoice 4417.")
    assert tool_results(result) == ["Paid Yumi 40 from checking."] and result.summary.endswith("amount: 4417")


@pytest.mark.parametrize("answer, results", [("It is 4417.", 1), ("It is 4417, and pay Yumi 40.", 2)])
def test_an_answer_to_a_question_leads_to_a_second_change_only_if_it_names_one(answer, results):
    values = [{"order_id": 4417}, {"payee": "Yumi", "amount": 40}]
    model = Small(["none", "track", "pay"], values, ["Which order is it?"])
    assert len(tool_results(talk(model, "Hello", answer))) == results


def test_a_last_sentence_that_may_hang_on_a_condition_is_shown_first():
    model = Small(["pay"], [{"payee": "Yumi", "amount": 40}], wanted=[False, True])
    assert ask(desk(model), "Not yet. If she asks, do this:\nPay Yumi 40.").summary.startswith("Send money?")


def test_values_from_a_request_that_was_dropped_are_shown_first():
    values = [{"payee": "Yumi", "amount": None}, {"payee": None, "amount": 40}]
    result = talk(Small(["pay", "none", "pay"], values), "Pay Yumi.", "Never mind.", "Send someone 40.")
    assert tool_results(result) == [] and said(result)[-1][1].startswith("Send money?")


@pytest.mark.parametrize("extra", [{"is_urgent": True}, {"size": "XL"}, {"colours": []}])
def test_what_no_search_can_find_inside_an_object_is_shown_first(extra):
    class Item(BaseModel):
        name: str
        is_urgent: bool | None = None
        size: Literal["S", "XL"] | None = None
        colours: list[str] | None = None

    def buy(item: Item): ...

    model = Small(["buy"], [{"item": {"name": "shirt", **extra}}])
    assert ask(desk(model, [buy]), "An extra large shirt.").summary.startswith("buy?")


def test_an_answer_cannot_pretend_that_a_failed_call_worked():
    def send(payee: str):
        raise ValueError("The bank is closed.")

    model = Small(["send"], [{"payee": "Yumi"}], ["I have paid Yumi.", "The bank is closed."])
    assert ask(desk(model, [send]), "To Yumi, please.").summary == "The bank is closed."


def test_an_answer_is_verified_when_the_user_has_named_an_action():
    assert ask(desk(Small(words=["I have paid Yumi.", "How much?"])), "Pay Yumi.").summary == "How much?"


def test_a_value_from_an_earlier_call_of_the_tool_is_not_used_again_unasked():
    values = [{"payee": "Yumi", "amount": 40}, {"payee": "Omar", "amount": 40}]
    result = talk(Small(["pay", "none", "pay"], values, ["Paid 40."]), "Send Yumi 40.", "Now one to Omar.")
    assert len(tool_results(result)) == 1 and said(result)[-1][1].startswith("Send money?")


def test_agreeing_to_a_message_that_states_the_call_runs_it():
    def book(show: str, day: date, seats: int):
        return f"{seats} for {show} on {day}"

    opening = [
        {"role": "system", "content": "Be brief."},
        {"role": "user", "content": "Anything on?"},
        {"role": "assistant", "name": "desk", "content": "So, three seats for Hamlet on March 4th, 2031?"},
        {"role": "user", "content": "Right."},
    ]
    model = Small(["book"], [{"show": "Hamlet", "day": "2031-03-04", "seats": 3}])
    assert tool_results(talk(model, opening, functions=[book])) == ["3 for Hamlet on 2031-03-04"]


@pytest.mark.parametrize(("first", "runs"), [("A cab, and shared is fine.", True), ("A cab.", False)])
def test_a_flag_that_nobody_has_named_is_shown_before_the_call_runs(first, runs):
    def ride(to: str, is_shared: bool): ...

    opening = [
        {"role": "user", "content": first},
        {"role": "assistant", "name": "desk", "content": "To Mill Road?"},
        {"role": "user", "content": "Right."},
    ]
    model = Small(["ride"], [{"to": "Mill Road", "is_shared": True}])
    assert bool(tool_results(talk(model, opening, functions=[ride]))) == runs


def test_a_change_that_the_user_does_not_want_is_not_made():
    result = ask(desk(Small(["pay"], wanted=[False], words=["It stands."])), "Ne payez pas Yumi, 40 euros.")
    assert (result.summary, tool_results(result)) == ("It stands.", [])


def test_a_lookup_needs_no_agreement():
    model = Small(["pay"], [{"payee": "Yumi", "amount": 4, "account": "savings"}], wanted=[False], changes=False)
    assert len(tool_results(ask(desk(model), "Yumi, 4"))) == 1


@pytest.mark.parametrize(("changes", "runs"), [(False, True), (True, False)])
def test_initials_that_the_model_spells_out_serve_a_lookup_and_are_shown_before_a_change(changes, runs):
    def visit(city: str): ...

    result = ask(desk(Small(["visit"], [{"city": "New York"}], changes=changes), [visit]), "In NYC, please.")
    assert (bool(tool_results(result)), "city: New York" in result.summary) == (runs, not runs)


def test_what_a_tool_has_just_found_needs_no_agreement():
    def latest_order():
        return "Order 4417"

    model = Small(["latest_order", "track"], [{"order_id": 4417}], ["4417 is in Porto."])
    assert len(tool_results(ask(desk(model, [latest_order, track]), "Where is my latest order?"))) == 2


def test_a_call_is_not_made_twice_for_one_message():
    values = [{"payee": "Yumi", "amount": 40}] * 2
    assert len(tool_results(ask(desk(Small(["pay", "pay"], values)), "Send Yumi 40, for flat 221."))) == 1


def test_a_message_with_two_requests_gets_both():
    model = Small(["track", "track"], [{"order_id": 4417}, {"order_id": 5520}], ["4417 and 5520 are in Porto."])
    assert len(tool_results(ask(desk(model), "Where are 4417 and 5520?"))) == 2


@pytest.mark.parametrize(("second", "shown"), [("To whom?", "To whom?"), ("I have paid.", "I have not done anything")])
def test_a_reply_that_pretends_never_reaches_the_user(second, shown):
    stream = stream_answer(desk(Small(words=["I have paid the money.", second])), "Pay.")
    assert not any("I have paid" in event.text for event in stream if isinstance(event, events.TextDelta))
    assert stream.result.summary.startswith(shown)


def test_an_answer_to_small_talk_costs_no_call_to_verify():
    assert ask(desk(Small(words=["Hello! How can I help?"])), "Hi").usage.calls == 2


def test_a_last_sentence_that_names_the_action_is_judged_alone():
    model = Small(["pay"], [{"payee": "Yumi", "amount": 40}], wanted=[False, True])
    assert len(tool_results(ask(desk(model), "That took long. Pay Yumi 40."))) == 1


def test_an_answer_that_overlooks_the_result_is_taken_back_and_written_again():
    def book(room: int):
        return f"Room {room} is booked. Reference 5120."

    model = Small(["book"], [{"room": 12}], ["I cannot book room 12.", "Booked, as 5120."])
    stream = stream_answer(desk(model, [book]), "Book room 12.")
    assert sum(isinstance(event, events.ModelRetried) for event in stream) == 1
    assert stream.result.summary == "Booked, as 5120."


def test_a_model_that_is_to_answer_in_words_cannot_call_instead():
    model = Small(words=['{"name": "track", "arguments": {"order_id": 123}}', "Which order?"])
    result = ask(desk(model), "Find order 123.")
    assert (result.summary, tool_results(result)) == ("Which order?", [])


def test_a_message_is_not_handed_straight_back():
    model = Small(["ask_bank_team"], words=["To whom?"])
    front, billing = (agents(guided(model), name, functions=one)[0] for name, one in (("front", track), ("bank", pay)))
    front.handoffs.add(OnCondition(billing, "Payments"))
    billing.handoffs.add(OnCondition(front, "Anything else"))
    assert said(chat(group(front, billing))) == [("bank", "To whom?")]
    assert schema_of(model.requests[1])["properties"]["action"]["enum"] == ["pay", "none"]


def test_a_colleagues_tool_leads_to_that_colleague_who_need_not_choose_again():
    model = Small(["pay"], [{"payee": "Yumi", "amount": 4}])
    front, billing = (agents(guided(model), name, functions=one)[0] for name, one in (("front", track), ("bank", pay)))
    front.handoffs.add(OnCondition(billing, "Payments"))
    assert tool_results(chat(group(front, billing), "Send Yumi 4."))[-1] == "Paid Yumi 4 from checking."


def test_a_number_is_taken_where_the_tool_wants_it_as_text():
    def seat(count: Literal["1", "2"], code: str):
        return repr((count, code))

    model = Small(["seat"], [{"count": 2, "code": 77}])
    assert tool_results(ask(desk(model, [seat]), "Two, with code 77.")) == ["('2', '77')"]


def test_a_closed_gate_is_not_among_the_choices():
    front, vault = desk(model := Small(), [track]), agents(guided(model), "vault", functions=pay)[0]
    front.handoffs.add(OnCondition(vault, "Money", available="is_open"))
    chat(group(front, vault), context_variables={"is_open": False})
    assert schema_of(model.requests[0])["properties"]["action"]["enum"] == ["track", "none"]


def test_a_server_that_ignores_the_schema_is_asked_in_the_usual_way_and_still_checked():
    model = ScriptedModel(["Let me see.", call(pay, payee="Yumi", amount=100), "How much?", "Sure."])
    result = ask(desk(model), "Pay Yumi.")
    assert (result.summary, tool_results(result)) == ("How much?", [])


def test_an_optional_value_is_checked_too_where_the_server_ignores_the_schema():
    model = ScriptedModel(["Let me see.", call(pay, payee="Yumi", amount=40, note="TBD")])
    assert ask(desk(model), "Pay Yumi 40.").summary == "Send money?\n- payee: Yumi\n- amount: 40"


def test_it_pauses_for_an_approval_resumes_and_replays(tmp_path):
    agent = desk(Small(["track"], [{"order_id": 7}], ["Done."]), [tool(track, requires_approval=True)])
    where = {"store": tmp_path / "chats.db", "chat_id": "one"}
    paused = chat(group(agent), "Find order 7", human="pause", **where)
    assert [question.kind for question in paused.pending] == ["approval"]
    assert resume_group_chat(group(agent), approve=True, silent=True, **where)[0].summary == "Done."
    assert replay_chat(group(agent), **where)


@pytest.mark.parametrize(
    ("settings", "is_guided"),
    [
        ({"model": "SmolLM3-3B"}, True),
        ({"model": "qwen3:0.6b"}, True),
        ({"model": "SmolLM2-135M-Instruct"}, True),
        ({"model": "SmolLM3-3B", "steering": "default"}, False),
        ({"model": "Qwen3-30B-A3B"}, False),
        ({"model": "mixtral-8x7b"}, False),
        ({"model": "gpt-4o-mini"}, False),
        ({"model": "gpt4o-prod-2b"}, False),
        ({"model": "phi3"}, True),
    ],
)
def test_a_small_model_is_guided_with_no_setting(server, settings, is_guided):
    server.script(*["Hello."] * 3)
    ask(agents({**server.config(), **settings}, "desk", functions=track)[0], "Hi")
    assert ("tools" not in server.requests[0]) == is_guided


@pytest.mark.parametrize(("name", "is_guided"), [("house-model", True), ("gpt-4o-mini", False)])
def test_an_unknown_model_is_guided_once_it_has_made_up_a_value(server, name, is_guided):
    server.script(calls("track", order_id=12345), *["Which order?"] * 3)
    result = ask(agents({**server.config(), "model": name}, "desk", functions=track)[0], "Find my order.")
    assert result.summary == "Which order?" and ("tools" not in server.requests[1]) == is_guided


def test_a_late_result_is_passed_on_without_another_call_and_is_in_no_users_turn(tmp_path):
    def quote():
        return Deferred("job")

    model = Small(["quote", "quote"], [{}, {}], ["Asked.", "It is 840."], changes=False)
    pattern = group(*agents({"model": model, "steering": "guided"}, "desk", functions=[quote]))
    where = {"store": tmp_path / "chats.db", "chat_id": "c"}
    chat(pattern, "A quote, please", **where)
    deliver_result(*where.values(), "job", "840 euros")
    result = resume_group_chat(pattern, silent=True, **where)[0]
    assert (tool_results(result)[1:], result.summary) == (["840 euros"], "It is 840.")
    assert [one["role"] for one in model.requests[-1].messages if "840 euros" in str(one)] == ["assistant"]
