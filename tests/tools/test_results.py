"""What ordinary Python functions take and give."""

import json
from datetime import date

import numpy as np
import pytest
from pydantic import BaseModel, ConfigDict, field_validator

from groupchat import ask, tool
from groupchat.testing import ScriptedModel, call
from tests.support.chats import agents, tool_results


def result_of(function, **arguments):
    (desk,) = agents(ScriptedModel([call(function, **arguments), "Done"]), "desk", functions=function)
    result = ask(desk, "Go")
    assert result.summary == "Done"
    return tool_results(result)[0]


def test_generators_are_run_to_their_end():
    def plain():
        yield from ("one", "two")

    async def awaited():
        yield "one"
        yield "two"

    assert "two" in result_of(plain) == result_of(awaited)


def test_a_generator_that_fails_or_never_ends_is_an_error():
    def failing():
        yield "one"
        raise OSError("disk gone")

    def endless():
        while True:
            yield 0

    assert "disk gone" in result_of(failing)
    assert "1,000,000" in result_of(endless)


class Visit(BaseModel):
    model_config = ConfigDict(strict=True)
    day: date

    @field_validator("day")
    @classmethod
    def is_open(cls, day):
        return {1: day}[day.day]


def test_a_strict_model_reads_json_and_a_validators_error_goes_back():
    def book(visit: Visit):
        return visit.day.isoformat()

    assert result_of(book, visit={"day": "2031-02-01"}) == "2031-02-01"
    assert result_of(book, visit={"day": "2031-02-02"}).startswith("Error")


def test_null_and_a_list_in_a_string_are_read_and_text_stays_text():
    def note(tags: list[int], text: str, colour: str = None):  # noqa: RUF013
        return [tags, text, colour]

    assert json.loads(result_of(note, tags="[1, 2]", text="[3]", colour=None)) == [[1, 2], "[3]", None]


def test_numpy_values_arrive_whole():
    def measure():
        return {"ok": np.bool_(True), "mean": np.float32(0.5), "all": np.arange(1500)}

    assert json.loads(result_of(measure)) == {"ok": True, "mean": 0.5, "all": list(range(1500))}


def test_the_description_keeps_what_is_said_after_the_arguments():
    def close(account: int):
        """Close an account.

        Args:
            account: Its number.

        Note:
            There is no way back.
        """

    assert "There is no way back." in tool(close).tool_schema["function"]["description"]


@pytest.mark.parametrize("text", ["TERMINATE", '{"status": "TERMINATED"}'])
def test_the_stop_word_in_a_result_is_data(text):
    assert result_of(tool("status")(lambda: text)) == text


@pytest.mark.parametrize("kind", ["generator", "async", "rows", "nested", "map"])
def test_a_generator_is_read_no_further_than_a_result_can_hold(kind):
    read = []

    def piece(number):
        read.append(number)
        return "x" * 2**22

    def generator():
        yield from map(piece, range(20))

    async def asynchronous():
        for number in range(20):
            yield piece(number)

    ways = {
        "generator": generator,
        "async": asynchronous,
        "rows": lambda: ({"text": piece(number)} for number in range(20)),
        "nested": lambda: {"log": generator()},
        "map": lambda: map(piece, range(20)),
    }
    assert result_of(tool("read_log")(ways[kind])).endswith("a tool's result has at most 16 MiB.]")
    assert len(read) in (4, 5)
