"""Deferred calls and timers in a stored chat."""

import json
import time
from dataclasses import dataclass
from datetime import timedelta

import pytest

from groupchat import (
    Deferred,
    DefinitionError,
    NestedChatTarget,
    RedactionGuardrail,
    ReplyResult,
    RevertToUserTarget,
    RunContext,
    StoreError,
    TerminateTarget,
    UserProxyAgent,
    deliver_result,
    load_chat,
    post_message,
    replay_chat,
    resume_group_chat,
    tool,
)
from groupchat.stores.due import look_at
from groupchat.testing import ScriptedModel, call
from tests.support.chats import agents, chat, group, said, tool_results

DAY = timedelta(days=1)


def quote():
    return Deferred("job-1")


class Desk:
    def __init__(self, place, *replies, tools=(quote,), **options):
        self.model = ScriptedModel(replies)
        self.place = place
        members = [*agents(self.model, "desk", functions=tools), *agents(self.model, "closer")]
        self.pattern = group(
            *members, user_agent=UserProxyAgent("ada"), group_after_work=RevertToUserTarget(), **options
        )
        self.where = {"store": place, "chat_id": "c", "human": "pause", "silent": True}
        self.first = chat(self.pattern, **self.where)

    def resume(self, **answer):
        return resume_group_chat(self.pattern, **self.where, **answer)[0]

    def deliver(self, result, key="job-1", **options):
        deliver_result(self.place, "c", key, result, **options)

    def remind(self, after, **options):
        post_message(self.place, "c", "Nudge them", speaker="reminder", after=after, **options)

    def roles_with(self, text):
        return [one["role"] for one in self.model.requests[-1].messages if text in json.dumps(one)]


@pytest.fixture
def sqlite(tmp_path):
    return str(tmp_path / "chats.db")


def test_a_result_is_taken_once_while_the_user_goes_on_talking(place):
    desk = Desk(place, call("quote"), "Asked", "Not yet", "It is 840", "Welcome")
    assert [one.key for one in desk.first.deferred] == ["job-1"]
    desk.resume(reply="Any news?")
    desk.deliver("840 euros")
    desk.deliver("1 euro")
    assert desk.resume().deferred == []
    desk.deliver("2 euros")
    result = desk.resume(reply="Thanks")
    assert [text for _, text in said(result)] == ["Asked", "Any news?", "Not yet", "It is 840", "Thanks", "Welcome"]
    assert tool_results(result)[1:] == ["840 euros"] and desk.roles_with("840 euros") == ["tool"]
    assert replay_chat(desk.pattern, place, "c")


def test_a_result_that_comes_before_its_tool_has_returned_is_kept(sqlite):
    def quick(run: RunContext):
        deliver_result(sqlite, run.chat_id, "job-1", "840 euros")
        return Deferred("job-1")

    desk = Desk(sqlite, call("quick"), "It is 840", tools=[quick])
    assert tool_results(desk.first)[1:] == ["840 euros"] and replay_chat(desk.pattern, sqlite, "c")


def test_a_result_that_comes_before_its_call_is_approved_is_kept(sqlite):
    desk = Desk(sqlite, call("quote"), "It is 840", tools=[tool(requires_approval=True)(quote)])
    desk.deliver("840 euros")
    assert desk.resume().stop_reason == "awaiting_approval"
    assert tool_results(desk.resume(approve=True))[1:] == ["840 euros"]


def test_a_result_sets_variables_and_hands_off_and_is_not_in_a_users_turn(sqlite):
    desk = Desk(sqlite, call("quote"), "Asked", "Closing")
    desk.deliver(ReplyResult("840 euros", "closer", {"due": DAY}))
    result = desk.resume()
    assert (said(result)[-1], result.context["due"]) == (("closer", "Closing"), DAY)
    assert desk.roles_with("840 euros") == ["assistant"] and replay_chat(desk.pattern, sqlite, "c")


def test_a_result_that_ends_the_chat_leaves_no_message_unanswered(sqlite):
    desk = Desk(sqlite, call("quote"), "Asked", "Yes")
    desk.deliver(ReplyResult("Closed", TerminateTarget()))
    assert said(desk.resume(reply="Still there?"))[-1] == ("desk", "Yes")


def test_variables_that_do_not_fit_are_reported_and_the_chat_goes_on(sqlite):
    @dataclass
    class Claim:
        euros: int = 0

    desk = Desk(sqlite, call("quote"), "Asked", "Odd", context_variables=Claim())
    desk.deliver(ReplyResult("Quoted", context_variables={"euros": "many"}))
    result = desk.resume()
    assert "variables were not set" in tool_results(result)[-1] and result.context.euros == 0


def test_a_delegates_result_comes_to_the_agent_that_asked(sqlite):
    (clerk,) = agents(ScriptedModel([call("quote"), "Asked"]), "clerk", functions=[quote])
    desk = Desk(sqlite, call("ask_clerk", task="Quote"), "Asked", "It is 840", tools=[clerk.as_tool()])
    desk.deliver("840 euros")
    assert said(desk.resume())[-1] == ("desk", "It is 840") and desk.roles_with("840 euros") == ["tool"]


def test_a_timeout_is_told_once_and_a_later_result_still_counts(sqlite):
    def slow():
        return Deferred("job-1", timeout=0.01)

    desk = Desk(sqlite, call("slow"), "Asked", "It is late", "It has come", tools=[slow])
    time.sleep(0.02)
    desk.resume()
    desk.resume()
    desk.deliver("840 euros")
    timeout, late = tool_results(desk.resume())[1:]
    assert ("No result has come" in timeout, late) == (True, "840 euros")


def test_a_result_is_redacted_before_it_is_stored(sqlite):
    guardrails = [RedactionGuardrail("card")]
    desk = Desk(sqlite, call("quote"), "Asked", "Paid", guardrails=guardrails)
    with pytest.raises(DefinitionError, match="guardrails="):
        desk.deliver("Paid with 4111 1111 1111 1111")
    desk.deliver("Paid with 4111 1111 1111 1111", guardrails=guardrails)
    assert tool_results(desk.resume())[-1] == "Paid with [card number]"


def test_a_timer_is_read_only_when_it_is_due(place):
    desk = Desk(place, "Hello", "Still there?")
    desk.remind(DAY)
    assert len(said(desk.resume())) == 1
    desk.remind(0)
    assert said(desk.resume())[1:] == [("reminder", "Nudge them"), ("desk", "Still there?")]
    assert replay_chat(desk.pattern, place, "c")


@pytest.mark.parametrize("is_posted", [False, True])
@pytest.mark.parametrize("after", [0, DAY])
def test_a_reply_cancels_a_follow_up_even_one_that_is_overdue(sqlite, after, is_posted):
    desk = Desk(sqlite, "Hello", "Good")
    desk.remind(after, unless_reply=True)
    if is_posted:
        post_message(sqlite, "c", "Here")
    result = desk.resume(reply=None if is_posted else "Here")
    assert said(result)[1:] == [("ada", "Here"), ("desk", "Good")] and not result.state.conversation.cursor.timers


def test_a_follow_up_with_an_id_is_set_once_even_after_a_reply_has_cancelled_it(sqlite):
    desk = Desk(sqlite, "Hello", "Good")
    for _ in range(2):
        desk.remind(DAY, unless_reply=True, message_id="nudge")
    assert len(desk.resume().state.conversation.cursor.timers) == 1
    desk.resume(reply="Here")
    desk.remind(DAY, unless_reply=True, message_id="nudge")
    assert desk.resume().state.conversation.cursor.timers == []


def test_neither_an_earlier_message_nor_someone_elses_cancels_a_follow_up(sqlite):
    desk = Desk(sqlite, "Hello", "Good")
    post_message(sqlite, "c", "Here")
    desk.remind(0, unless_reply=True)
    post_message(sqlite, "c", "Noted", speaker="Maria")
    assert ("reminder", "Nudge them") in said(desk.resume())


def test_a_chat_that_has_stopped_is_not_due_for_a_repeat_or_a_distant_timer(store, place):
    desk = Desk(place, call("quote"), "Asked", "It is 840")
    desk.deliver("840 euros")
    assert look_at(store, "c").is_due
    desk.resume()
    desk.deliver("840 euros")
    desk.deliver("Stray", key="another")
    desk.remind(DAY)
    look = look_at(store, "c")
    assert not look.is_due and store._coordination.ringing("", look.next_time - timedelta(seconds=1)) == []
    assert store._coordination.ringing("", look.next_time) == ["c"]


@pytest.mark.parametrize(
    ("mistake", "message"),
    [
        (lambda desk: Deferred(""), "key is text"),
        (lambda desk: Deferred("a", timeout=-1), "timedelta or seconds"),
        (lambda desk: desk.remind("tomorrow"), "timedelta or seconds"),
        (lambda desk: desk.remind(None, unless_reply=True), "goes with after="),
        (lambda desk: desk.remind(1, audience="everyone"), "'customer' or 'staff'"),
        (lambda desk: desk.deliver(Deferred("a")), "is final"),
        (
            lambda desk: desk.deliver(
                ReplyResult("", NestedChatTarget({"chat_queue": [{"recipient": desk.pattern.initial_agent}]}))
            ),
            "cannot be stored",
        ),
    ],
)
@pytest.mark.slow
def test_a_mistake_names_its_cause(sqlite, mistake, message):
    desk = Desk(sqlite, "Hello")
    with pytest.raises(DefinitionError, match=message):
        mistake(desk)
    assert len(load_chat(sqlite, "c").chat_history) == 2


def test_a_preview_is_shown_and_replays_after_the_world_has_changed(sqlite):
    bookings = {7: "a city bike on Friday"}

    def describe(number):
        if number not in bookings:
            raise ValueError(f"There is no booking {number}.")
        return f"Cancel {bookings[number]}."

    @tool(requires_approval=True, preview=describe, made_up=["number"])
    def cancel(number: int):
        del bookings[number]

    desk = Desk(sqlite, [call("cancel", number=8), call("cancel", number=7)], "Done", tools=[cancel])
    assert [one.preview for one in desk.first.pending] == ["Cancel a city bike on Friday."]
    assert tool_results(desk.resume(approve=True))[0] == "Not run. Error: There is no booking 8."
    assert replay_chat(desk.pattern, sqlite, "c")


@pytest.mark.slow
@pytest.mark.parametrize("add", [lambda desk, _: desk.remind(DAY), lambda desk, key: desk.deliver("Early", key)])
def test_a_chat_keeps_a_hundred_timers_or_early_results_and_still_takes_a_message(sqlite, add):
    desk = Desk(sqlite, "Hello", "Yes")
    for number in range(100):
        add(desk, str(number))
    desk.resume()
    with pytest.raises(StoreError, match="100"):
        add(desk, "one more")
    post_message(sqlite, "c", "Still there?")
    assert said(desk.resume())[-1] == ("desk", "Yes")
