"""A parameter that is marked as grounded takes no value that the model has made up."""

import pytest

from groupchat import ConversableAgent, DefinitionError, ask, tool, with_files
from groupchat.testing import ScriptedModel, call
from tests.support.chats import tool_results


def cancelled(task, *replies, instructions="Help.", **options):
    ran = []

    @tool(grounded=["order"])
    def cancel(order: int | str | list[int], reason: str = ""):
        ran.append(order)

    def find(hint: str):
        return f"Found 7001 for {hint}"

    model = ScriptedModel([*replies, "Done"])
    desk = ConversableAgent("desk", instructions, llm_config=model, functions=[cancel, find])
    return ran, ask(desk, task, **options)


@pytest.mark.parametrize(
    ("task", "order"),
    [
        ("Cancel #4417.", 4417),
        ("Order 4,417", 4417),
        ("It is ab-12", "AB12"),
        ("Both 1 and 2", [1, 2]),
        ("订单4417", 4417),
        ("Order No.4417", 4417),
        ("Это Иванов.", "иванов"),
        (with_files("See the file.", b"order,total\n4417,20"), 4417),
    ],
)
def test_a_value_that_the_user_gave_runs(task, order):
    assert cancelled(task, call("cancel", order=order, reason="free text"))[0] == [order]


@pytest.mark.parametrize(
    ("task", "order"),
    [
        ("Cancel an order", 12345),
        ("Order 44170", 4417),
        ("It cost 3.4417", 4417),
        ("It cost 12.50", "12"),
        ("It cost 12.50", "50"),
        ("Это Иванов", "ван"),
        ("Just 1", [1, 2]),
        ("Hm", ""),
    ],
)
def test_any_other_is_sent_back_to_be_asked_for(task, order):
    ran, result = cancelled(task, call("cancel", order=order))
    assert not ran and "Ask for it" in tool_results(result)[0]


def test_the_context_the_instructions_and_results_are_sources():
    assert cancelled("Mine", call("cancel", order=8), context_variables={"cart": {"order": 8}})[0] == [8]
    assert cancelled("Mine", call("cancel", order=9), instructions="Their order is 9.")[0] == [9]
    assert cancelled("Mine", call("find", hint="bike"), call("cancel", order=7001))[0] == [7001]


def test_a_model_cannot_launder_a_value_through_its_own_words_or_an_echo():
    assert not cancelled("Mine", ["Is it 555?", call("find", hint="555")], call("cancel", order=555))[0]


def test_an_unknown_parameter_is_refused():
    def cancel(order: int): ...

    with pytest.raises(DefinitionError, match="Did you mean 'order'"):
        ask(ConversableAgent("a", llm_config=ScriptedModel([]), functions=tool(grounded=["ordr"])(cancel)), "Hi")
