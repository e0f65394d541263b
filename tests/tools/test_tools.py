import asyncio
import sqlite3
import threading
from datetime import date
from typing import Annotated, Literal

import pytest
from pydantic import BaseModel

from groupchat import ContextVariables, ReplyResult, ToolCall, initiate_group_chat, tool
from groupchat.testing import ScriptedModel, call
from tests.support.chats import agents, chat, group, tool_results
from tests.support.protocol import check_request


def run(function, *calls, **options):
    model = ScriptedModel([*calls, "Done"])
    result = chat(group(*agents(model, "a", functions=function)), **options)
    for request in model.requests:
        check_request(request.messages, request.tools)
    return result, model


class Address(BaseModel):
    city: str


def test_a_schema_comes_from_annotations_and_the_docstring_and_arguments_are_converted():
    async def ship(to: Address, day: date, speed: Annotated[Literal["slow", "fast"], "How soon"] = "slow"):
        """Send a parcel.

        Args:
            day: When it leaves.
        """
        return {"city": to.city, "weekday": day.weekday(), "speed": speed}

    result, model = run(ship, call(ship, to={"city": "Zürich"}, day="2025-01-01"))
    offered = model.requests[0].tools[0]["function"]
    assert offered["description"] == "Send a parcel."
    assert offered["parameters"]["required"] == ["to", "day"]
    assert [one.get("description") for one in offered["parameters"]["properties"].values()] == [
        None,
        "When it leaves.",
        "How soon",
    ]
    assert tool_results(result) == ['{"city": "Zürich", "weekday": 2, "speed": "slow"}']


@pytest.mark.parametrize(
    "arguments", ["null", "[1]", '{"amount": 1', '{"amount": "many"}', "{}", '{"amount": NaN}', '{"amount": 1, "x": 2}']
)
def test_bad_arguments_go_back_to_the_model(arguments):
    def pay(amount: float):
        pytest.fail("It must not run.")

    _, model = run(pay, ToolCall("1", "pay", arguments))
    assert model.requests[1].messages[-1]["content"].startswith("Error: bad arguments for pay")


def test_empty_arguments_are_an_empty_object():
    def ping():
        return "pong"

    assert tool_results(run(ping, ToolCall("1", "ping", ""))[0]) == ["pong"]


def test_an_exception_is_sent_unless_a_hook_redacts_it_or_makes_it_fatal():
    def connect():
        raise OSError("password hunter2")

    def fatal(error, call):
        raise error

    assert tool_results(run(connect, call(connect))[0]) == ["Error: password ********"]
    result, _ = run(connect, call(connect), on_tool_error=lambda error, call: f"{call.name} failed")
    assert tool_results(result) == ["connect failed"] and "hunter2" not in result.state.model_dump_json()
    with pytest.raises(OSError, match="hunter2") as raised:
        run(connect, call(connect), on_tool_error=fatal)
    assert "hunter2" not in raised.value.state.model_dump_json()


def test_context_changes_are_kept_with_a_plain_text_result():
    def edit(context_variables):
        context_variables["new"] = 1
        del context_variables["old"]
        return "Edited"

    assert run(edit, call(edit), context_variables={"old": 1})[0].state.context == {"new": 1}


def test_an_empty_context_is_updated_in_place():
    def edit():
        return ReplyResult("Edited", context_variables=ContextVariables({"new": 1}))

    mine = ContextVariables()
    pattern = group(*agents(ScriptedModel([call(edit), "Done"]), "a", functions=edit), context_variables=mine)
    assert initiate_group_chat(pattern, "Hi", silent=True)[1] is mine
    assert mine == {"new": 1}


def test_a_sync_tool_runs_on_the_callers_thread():
    def count(deps):
        return deps.execute("SELECT 41 + 1").fetchone()[0]

    assert tool_results(run(count, call(count), deps=sqlite3.connect(":memory:"))[0]) == ["42"]


def test_a_tool_that_hangs_times_out():
    release = threading.Event()

    async def wait_async():
        await asyncio.Event().wait()

    def wait_sync():
        release.wait(30)

    for function in (wait_async, wait_sync):
        result, _ = run(tool(timeout=0.01)(function), call(function))
        assert "gave no result in 0.01 s" in tool_results(result)[0]
    release.set()


def test_retries_share_one_idempotency_key():
    keys = []

    @tool(retries=1)
    def flaky(idempotency_key):
        keys.append(idempotency_key)
        return 1 // (len(keys) - 1)

    assert tool_results(run(flaky, call(flaky), call(flaky))[0]) == ["1", "0"]
    assert keys[0] == keys[1] != keys[2]
