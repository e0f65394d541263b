"""Values keep their meaning on the way into a tool and out of it."""

from decimal import Decimal

import numpy
from pydantic import BaseModel, Field

from groupchat import ModelReply, ask, load_chat
from groupchat.messages.message import ToolCall
from groupchat.testing import ScriptedModel
from tests.support.chats import agents, chat, group, tool_results


def caller(function, arguments):
    model = ScriptedModel([ModelReply(tool_calls=[ToolCall("1", function.__name__, arguments)]), "Done"])
    return agents(model, "a", functions=function)[0]


class Line(BaseModel):
    amount: Decimal


def test_a_decimal_gets_every_digit_and_a_float_stays_a_float():
    def pay(lines: list[Line], rate: float | str):
        return f"{lines[0].amount} {rate!r}"

    arguments = '{"lines": [{"amount": 9.000000000000000001}], "rate": 0.500000000000000001}'
    assert tool_results(ask(caller(pay, arguments), "Pay")) == ["9.000000000000000001 0.5"]


def test_null_leaves_out_a_parameter_whose_field_defaults_to_none():
    def find(city: str = Field(None, description="Where")):
        return repr(city)

    assert tool_results(ask(caller(find, '{"city": null}'), "Find")) == ["None"]


def test_numpys_scalars_are_stored_as_pythons(tmp_path):
    def measure(context_variables):
        context_variables["found"] = [numpy.mean([1, 2]), numpy.sum([1, 2]), numpy.all([True])]

    chat(group(caller(measure, "{}")), store=tmp_path / "chats.db", chat_id="one")
    assert repr(load_chat(tmp_path / "chats.db", "one").context["found"]) == "[1.5, 3, True]"
