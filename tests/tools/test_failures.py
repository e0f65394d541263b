"""What a model, the state, the events and the log get of a tool's exception."""

import asyncio
import json
import logging
import sqlite3
from importlib.util import module_from_spec, spec_from_file_location
from ipaddress import ip_address

import pytest
from pydantic import TypeAdapter

import compat
from groupchat.testing import ScriptedModel, call
from tests.support.chats import agents, chat, group, tool_results

SECRET = "tr0ub4dor"


def told_of(work, **options):
    def act():
        return work()

    return tool_results(chat(group(*agents(ScriptedModel([call(act), "Sorry"]), "a", functions=act)), **options))[0]


def raising(text):
    def work():
        raise LookupError(text)

    return work


@pytest.mark.parametrize(
    "text",
    [
        "You have no order 9.",
        "Invalid password: must be longer. Ask mailto:help@shop.example.",
        "Your password is too short. The token has expired: sign in again.",
        "See https://shop.example/help/returns-and-refunds-2024?topic=bikes&page=2.",
        "Basic membership does not cover it. Write to help@shop.example.",
    ],
)
def test_what_the_author_wrote_reaches_the_model_and_bothers_no_operator(text, caplog):
    assert told_of(raising(text)) == f"Error: {text}"
    assert not caplog.text


@pytest.mark.parametrize(
    "text",
    [
        f"no route to postgresql+psycopg://shop:{SECRET}@db.example/orders",
        f"no route to jdbc:mysql://db.example/orders?password={SECRET}",
        f"no route to https://shop:{SECRET}@api.example/v1",
        f"no route to https://shop:a/b@{SECRET}@api.example/v1",
        f"no route to https://api.example/v1?q=Oslo&appid={SECRET}",
        f"no route to /v1/orders?api_key={SECRET}",
        f"no route to https://hooks.example/services/T01/{SECRET}XyZ123abcDEF",
        f"no route to host=db.example user=shop password='a {SECRET}'",
        f"no route to Server=db.example;Uid=shop;Pwd={SECRET};",
        f"no route with {{'Authorization': 'Bearer {SECRET}'}}",
        f'no route with {{"api_key": "{SECRET}"}}',
        f"no route with sk-{SECRET}",
        f"no route to shop:{SECRET}@tcp(db.example:3306)/orders",
        f"no route to shop:{SECRET}@db.example/orders",
        f"no route with {SECRET}-of-the-shop",
    ],
)
def test_a_secret_in_the_authors_text_is_masked(text, monkeypatch):
    monkeypatch.setenv("SHOP_TOKEN", f"{SECRET}-of-the-shop")
    told = told_of(raising(text))
    assert told.startswith("Error: no route") and SECRET not in told


def quote_a_library():
    try:
        ip_address(SECRET)
    except ValueError as error:
        raise RuntimeError(f"The shop is down: {error}") from error


async def fail_in_a_task():
    async def parse():
        ip_address(SECRET)

    async with asyncio.TaskGroup() as tasks:
        tasks.create_task(parse())


@pytest.mark.parametrize(
    ("work", "said"),
    [
        (lambda: sqlite3.connect(":memory:").execute(f"SELECT * FROM {SECRET}"), "OperationalError"),
        (lambda: ip_address(SECRET), "ValueError"),
        (lambda: TypeAdapter(int).validate_python(SECRET), "int is not valid. Input should be a valid integer"),
        (lambda: {}[SECRET], "KeyError"),
        (quote_a_library, "The shop is down: ValueError"),
        (fail_in_a_task, "ValueError"),
    ],
)
def test_a_librarys_error_reaches_only_the_log(work, said, caplog, tmp_path):
    told = []
    result = told_of(work, on_event=told.append, store=tmp_path / "chats.db")
    stored = b"".join(path.read_bytes() for path in tmp_path.glob("chats.db*"))
    assert said in result
    assert SECRET not in f"{result} {told} {stored}"
    assert SECRET in caplog.text and caplog.records[0].levelno == logging.WARNING


@pytest.mark.parametrize("text", ["no login, password: opensesame", "no login (x-api-key: opensesame) today"])
def test_a_labelled_secret_with_no_digit_is_masked(text):
    assert told_of(raising(text)) == "Error: " + text.replace("opensesame", "********")


def test_a_program_that_is_installed_is_still_its_tools_author(tmp_path):
    path = tmp_path / "site-packages" / "shop.py"
    path.parent.mkdir()
    path.write_text("def find():\n    raise LookupError('You have no order 9.')")
    spec = spec_from_file_location("shop", path)
    spec.loader.exec_module(shop := module_from_spec(spec))
    result = chat(group(*agents(ScriptedModel([call("find"), "Sorry"]), "a", functions=shop.find)))
    assert tool_results(result) == ["Error: You have no order 9."]
    assert "order 9" not in told_of(shop.find)


def test_compat_tells_the_model_a_librarys_error_as_the_original_does():
    agent = compat.ConversableAgent("a", function_map={"parse": lambda: json.loads("x")})
    _, result = agent.execute_function({"name": "parse", "arguments": "{}"})
    assert result["content"] == "Error: Expecting value: line 1 column 1 (char 0)"
