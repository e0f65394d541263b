"""A value that a model must be told has a source in the conversation, however it was written there."""

from typing import Annotated

import pytest

from groupchat import DefinitionError, OnCondition, ask, tool
from groupchat.testing import ScriptedModel, call, handoff
from tests.support.chats import agents, chat, group, offered, tool_results


def runs(function, message, instructions="", **arguments):
    (agent,) = agents(ScriptedModel([call("act", **arguments), "Done"]), "desk", functions=function)
    agent.update_system_message(instructions)
    return tool_results(ask(agent, message)) == ["ran"]


def act():
    return tool("act", grounded=["value"])(lambda value: "ran")


@pytest.mark.parametrize(
    ("value", "written"),
    [
        (12.5, "Bitte 12,50 €."),
        (1200, "1.200 Euro"),
        (1234.5, "1 234,50 €"),
        (120000, "Rs 1,20,000"),
        ("1610", "Send $1,610 today"),
        (15, "Orders 12,15 and 18"),
        (4417, "طلب ٤٤١٧"),
        ("AB-12", "ab１２"),
        (1610, "one thousand six hundred and ten"),
        (22, "vingt-deux euros"),
        ("2019-03-04", "on March 4th"),
        ("2019-03-02", "tomorrow"),
        ("2019-03-04", "le 4 mars"),
        ("19:30", "at 7:30 pm"),
        ("4155550132", "Call (415) 555-0132"),
        ("+14155550132", "Call (415) 555-0132"),
        ("+442079460958", "Call 020 7946 0958"),
        ("DE89370400440532013000", "DE89 3704 0044 0532 0130 00"),
        ("ann.lee@corp.example", "Write to Ann.Lee@corp.example."),
    ],
)
def test_a_value_is_found_however_it_was_written(value, written):
    assert runs(act(), written, "Today is 2019-03-01.", value=value)


@pytest.mark.parametrize(
    ("value", "written"),
    [
        (100, "Pay Yumi"),
        (125, "12,50 €"),
        (41, "Order 4417"),
        ("2019-03-05", "on March 4th"),
        ("18:30", "at 7:30 pm"),
        ("lee@corp.example", "ann.lee@corp.example"),
        ("+14155550133", "(415) 555-0132"),
    ],
)
def test_another_value_is_not(value, written):
    assert not runs(act(), written, "Today is 2019-03-01.", value=value)


def test_an_identifier_is_grounded_with_no_mark_on_the_tool():
    cancel = tool("act")(lambda order_id: "ran")
    assert [runs(cancel, "Cancel 4417.", order_id=number) for number in (4417, 4471)] == [True, False]


def test_an_identifier_inside_an_argument_is_grounded_too():
    pay = tool("act")(lambda payments: "ran")
    assert [runs(pay, "Use card_7.", payments=[{"card_id": one, "amount": 5}]) for one in ("card_7", "card_9")] == [
        True,
        False,
    ]


@pytest.mark.parametrize(
    ("function", "arguments"),
    [
        (lambda code: "ran", {"code": "2340/17"}),
        (lambda number: "ran", {"number": 8191}),
        (lambda key: "ran", {"key": "plans-2026"}),
        (lambda zip_code: "ran", {"zip_code": "90210"}),
        (lambda email: "ran", {"email": "Dear Bob, I am late."}),
        (lambda todos: "ran", {"todos": [{"id": "1", "text": "Plan"}, {"id": "2", "text": "Do"}]}),
    ],
)
def test_what_a_model_rightly_writes_itself_needs_no_source(function, arguments):
    assert runs(tool("act")(function), "Go on.", **arguments)


def test_a_word_that_the_parameters_description_quotes_needs_no_source_but_its_example_does():
    def act(calendar_id: Annotated[str, "Use 'primary', or an id such as 'c_4417'"]):
        return "ran"

    assert [runs(act, "Go on.", calendar_id=one) for one in ("primary", "c_4417")] == [True, False]


def test_a_tool_can_leave_an_identifier_to_the_model():
    assert runs(tool("act", made_up=["note_id"])(lambda note_id: "ran"), "Note that.", note_id="shopping")
    with pytest.raises(DefinitionError, match=r"made_up=.*'note'"):
        runs(tool("act", made_up=["note"])(lambda note_id: "ran"), "Note that.")


def test_a_message_goes_there_and_back_at_most_twice():
    model = ScriptedModel([*[handoff("repairs"), handoff("sales")] * 2, "Try lost property."])
    sales, repairs = agents(model, "sales", "repairs")
    sales.handoffs.add(OnCondition(repairs, "Anything but buying"))
    repairs.handoffs.add(OnCondition(sales, "Anything but repairs"))
    assert chat(group(sales, repairs)).summary == "Try lost property." and offered(model.requests[-1]) == []
