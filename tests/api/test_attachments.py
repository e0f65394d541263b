import json
import random
from base64 import b64decode, b64encode

import pytest

from groupchat import (
    Attachment,
    DefinitionError,
    RevertToUserTarget,
    UserProxyAgent,
    fork_chat,
    load_chat,
    open_store,
    replay_chat,
    resume_group_chat,
    with_files,
)
from groupchat.testing import ScriptedModel, call
from tests.support.chats import agents, chat, group, typed
from tests.support.model_server import calls

PNG = b"\x89PNG" + random.Random(1).randbytes(3000)
PDF = b"%PDF-" + random.Random(2).randbytes(3000)
PNG64, PDF64 = b64encode(PNG).decode(), b64encode(PDF).decode()


def scan():
    return with_files("Scanned.", PNG, Attachment(PDF, "ticket.pdf"))


def desk(model):
    user = UserProxyAgent("user")
    return group(*agents(model, "a", functions=scan), user_agent=user, group_after_work=RevertToUserTarget())


def texts_in(value):
    if isinstance(value, dict):
        said = [value[key] for key in ("text", "content", "output") if isinstance(value.get(key), str)]
        return said + texts_in(list(value.values()))
    return [text for item in value for text in texts_in(item)] if isinstance(value, list) else []


@pytest.mark.parametrize(
    ("wire", "image", "document"),
    [("direct", "image_url", "file"), ("anthropic", "image", "document"), ("responses", "input_image", "input_file")],
)
def test_each_wire_gets_the_files_of_an_opening_a_tool_and_a_reply(server, wire, image, document):
    server.script(calls("scan"), "Seen.", "Seen too.")
    pattern = desk(server.config(wire))
    paused = chat(pattern, with_files("Look.", PNG, PDF, Attachment(b"seat,14C", "seats.csv")), human="pause")
    resume_group_chat(pattern, paused.state, reply=with_files("", PNG, PDF), human="pause", silent=True, stream=True)
    sent = json.dumps(server.requests[-1])
    assert (sent.count(f'"type": "{image}"'), sent.count(f'"type": "{document}"')) == (3, 3)
    assert (sent.count(PNG64), sent.count(PDF64)) == (3, 3)
    text = "\n".join(texts_in(server.requests[-1]))
    assert "The file seats.csv:\nseat,14C" in text
    assert PNG64 not in text and PDF64 not in text


def test_a_model_that_reads_no_files_gets_a_note(server):
    server.refuse = lambda body: "content must be a string" if "base64" in json.dumps(body) else None
    server.script(calls("scan"), "I cannot see it.")
    chat(desk(server.config()), human="pause")
    sent = json.dumps(server.requests[-1])
    assert "ticket.pdf is attached here, but you cannot read it" in sent
    assert "you cannot see images" in sent


def test_a_file_is_stored_once_and_goes_with_its_chat(tmp_path):
    stored = {"store": tmp_path / "chats.db", "chat_id": "one"}
    pattern = desk(ScriptedModel([call(scan), "Seen.", call(scan), "Again."]))
    chat(pattern, with_files("Look.", PNG), human="pause", **stored)
    result = resume_group_chat(pattern, reply=with_files("More.", PNG, PDF), human="pause", silent=True, **stored)[0]
    assert replay_chat(pattern, **stored)
    copy = fork_chat(**stored)
    with open_store(stored["store"]) as store:
        journal = "".join(entry.text for entry in store.entries("one"))
        assert (journal.count(PNG64[-99:]), journal.count(PDF64[-99:])) == (1, 1)
        store.delete("one")
        assert load_chat(store, copy).chat_history == result.chat_history
        store.delete(copy)
    assert not any(PNG64[:99].encode() in file.read_bytes() for file in tmp_path.iterdir())


def test_files_come_from_a_person_a_follow_up_and_a_generator():
    def pages():
        yield "Page 1"
        yield Attachment(PNG)

    model = ScriptedModel([call(pages), "Seen.", "Seen.", "Seen."])
    pattern = desk(model)
    pattern.initial_agent.add_tools(pages)
    ended = chat(pattern, human=typed(with_files("exit", PNG)))
    resume_group_chat(pattern, ended.state, reply=with_files("And this.", PNG), human=typed(), silent=True)
    assert [request.messages_json.count(PNG64.encode()) for request in model.requests] == [0, 1, 2, 3]


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16"])
def test_a_text_file_is_the_same_however_it_was_saved(tmp_path, encoding):
    (tmp_path / "A.CSV").write_bytes("é,1\r\nb,2\r\n".encode(encoding))
    assert with_files("", tmp_path / "A.CSV") == with_files("", Attachment("é,1\nb,2\n".encode(), "A.CSV"))


@pytest.mark.parametrize(
    ("text", "encoding"),
    [
        ("café", "cp1252"),
        ("Ware;Preis\nKäse;4,20 €\n", "cp1252"),
        ("name,city\nJosé,São Paulo\n", "cp1252"),
        ("Имя;Город\nИван;Москва\n", "cp1251"),
        ("名前,都市\n太郎,東京\n", "cp932"),
        ("no mark, é", "utf-16-le"),
        ("£5", "utf-8"),
        ("Ã©", "utf-8"),
        ("<meta charset='windows-1252'>é", "utf-8"),
        ("\x1b[31mfailed\x1b[0m", "utf-8"),
        pytest.param("a" * 300_000 + "é", "utf-8", id="late accent"),
    ],
)
def test_a_text_file_is_read_as_it_was_written(text, encoding):
    url = with_files("", text.encode(encoding))["content"][-1]["file"]["file_data"]
    assert b64decode(url.partition(",")[2]).decode() == text


def test_a_url_is_passed_on_as_what_its_ending_says():
    image, pdf = with_files("", "https://files.test/A.PNG?v=1", "https://files.test/my%20bill.pdf")["content"]
    assert (image["image_url"]["url"], pdf["file"]["filename"]) == ("https://files.test/A.PNG?v=1", "my bill.pdf")


@pytest.mark.parametrize(
    ("files", "problem"),
    [
        (lambda: ["missing.pdf"], "'missing.pdf' cannot be read"),
        (lambda: [b"PK\x03\x04\x14\0\0\0"], "is not PNG, JPEG, GIF, WebP, PDF or text"),
        (lambda: [bytes(range(1, 256))], "PDF or text"),
        (lambda: ["https://files.test/download"], "media_type="),
        (lambda: [[PNG]], "not list"),
        (lambda: [PDF + bytes(20 * 2**20)], "over 20 MB"),
        (lambda: [Attachment(PDF + bytes(2**20))] * 41, "over 40 MB"),
    ],
)
def test_a_bad_file_is_refused_with_its_cause(files, problem):
    with pytest.raises(DefinitionError, match=problem):
        with_files("Look.", *files())
