"""Files on their way to a model, and back to a person."""

from base64 import b64decode, b64encode
from io import BytesIO
from zipfile import ZIP_DEFLATED, ZipFile

import pytest
from PIL import Image

from groupchat import Attachment, RedactionGuardrail, ServerLimits, explain, load_chat, tool
from groupchat.testing import ScriptedModel, call
from tests.support.agui import over_a2a, run
from tests.support.chats import agents, group
from tests.support.files import excel_file, part, phone_photo, picture, word_file, written


@pytest.fixture
def model():
    return ScriptedModel(["Seen"])


@pytest.fixture
def ada(serve, model):
    return serve(group(*agents(model, "desk")), limits=ServerLimits(files=2, body_bytes=2000))("ada")


def fetch_first(person):
    (file,) = person.settled()["messages"][0]["metadata"]["files"]
    return person.get(f"/threads/t/files/{file['id']}")


def test_a_phones_photo_is_turned_shrunk_and_stripped(ada, store, model):
    ada.say([part(phone_photo(), "C:\\fakepath\\door\u202e.jpg")])
    answer = fetch_first(ada)
    photo = Image.open(BytesIO(answer.content))
    assert (photo.size, dict(photo.getexif()), answer.headers["content-type"]) == ((1536, 2048), {}, "image/jpeg")
    assert b"At home" not in answer.content and b"door.jpg" not in model.requests[0].messages_json
    assert ada.view()["title"] == "door.jpg" and "door.jpg" in explain(load_chat(store, "t"))


@pytest.mark.parametrize("name", ["page.html", "drawing.svg", "photo.png"])
def test_a_file_never_opens_as_a_page(ada, name):
    ada.say([part(b"<svg onload='alert(1)'/>", name)])
    headers = fetch_first(ada).headers
    assert headers["content-type"] == "application/octet-stream" and "sandbox" in headers["content-security-policy"]
    assert headers["content-disposition"] == f"attachment; filename*=UTF-8''{name}"


@pytest.mark.parametrize(
    ("make", "text"),
    [
        (word_file, "# Report\n\nThe door is dented.\n\n| Door | 840 |"),
        (excel_file, '# Sheet: Costs\n"Door, left",0.3,2026-03-04'),
    ],
)
@pytest.mark.slow
def test_an_office_file_reaches_the_model_as_text_and_downloads_as_it_was(serve, server, make, text):
    server.script("Seen")
    ada = serve(group(*agents(server.config(), "desk")))("ada")
    ada.say([part(data := make(), "claim")])
    assert fetch_first(ada).content == data
    assert repr(text)[1:-1] in repr(server.requests[0]["messages"]) and "original" not in str(server.requests[0])


@pytest.mark.slow
def test_a_redacted_chat_keeps_only_the_text_of_an_office_file(serve, model):
    ada = serve(group(*agents(model, "desk"), guardrails=[RedactionGuardrail("card")]))("ada")
    ada.say([part(word_file("Card 4111 1111 1111 1111"), "claim.docx")])
    answer = fetch_first(ada)
    assert "Card [card number]" in answer.text and answer.headers["content-disposition"].endswith("claim.docx.txt")


def test_agui_takes_content_parts_and_gives_them_back(ada, model):
    content = [{"type": "text", "text": "Look"}, {**part(picture(), "a.png"), "type": "image"}]
    run(ada.client, content, headers=ada.headers)
    assert [one["type"] for one in model.requests[0].messages[-1]["content"]] == ["text", "image_url"]
    (snapshot,) = [one for one in run(ada.client, content, headers=ada.headers) if one["type"] == "MESSAGES_SNAPSHOT"]
    assert snapshot["messages"][0]["content"][1]["source"]["value"] == content[1]["source"]["value"]


@pytest.mark.slow
def test_a_callers_url_stays_text(ada, model):
    ada.say([{"type": "image", "source": {"type": "url", "value": "https://example.com/a.png"}}])
    ada.settled()
    assert model.requests[0].messages[-1]["content"] == "[The file attachment is at https://example.com/a.png]"


@pytest.mark.parametrize(
    ("parts", "status", "message"),
    [
        ([part(b"MZ\0\0\x90", "setup.exe")], 415, "'setup.exe' is not PNG"),
        ([part(picture((300, 300))[:200], "cut.png")], 415, "'cut.png' is a damaged image"),
        ([part(b"", "nothing.txt")], 415, "'nothing.txt' is empty"),
        ([part(b"a", "a.txt")] * 3, 413, "at most 2 files"),
        ([{"type": "image", "source": {"type": "data", "value": "?", "mimeType": "image/png"}}], 422, "base64"),
        ([{"type": "text", "text": "a" * 3000}], 413, "The body is over"),
    ],
)
@pytest.mark.slow
def test_a_bad_file_is_refused_with_its_cause(ada, parts, status, message):
    answer = ada.post("messages", content=parts)
    assert (answer.status_code, ada.get("/threads").json()) == (status, []) and message in answer.json()["error"]


def _long_word_file():
    file = BytesIO()
    with ZipFile(file, "w", ZIP_DEFLATED) as archive:
        archive.writestr("word/document.xml", bytes(21 * 2**20))
    return file.getvalue()


def _vast_image():
    return written(Image.new("1", (8100, 8100)).save, "PNG")


@pytest.mark.parametrize(("make", "message"), [(_long_word_file, "too long to read"), (_vast_image, "too many pixels")])
@pytest.mark.slow
def test_a_small_file_that_unpacks_to_a_vast_one_is_refused(ada, make, message):
    assert message in ada.post("messages", content=[part(make(), "small")]).json()["error"]


def raw(data, name):
    return {"raw": b64encode(data).decode(), "filename": name}


@pytest.mark.slow
def test_a2a_takes_files_by_the_same_rules_as_the_page(serve, model):
    ada = serve(group(*agents(model, "desk")), limits=ServerLimits(files=2, body_bytes=2000), a2a=True)("ada")
    assert "at most 2 files" in str(over_a2a(ada, "Many", *[raw(b"a", "a.txt")] * 3)["error"])
    assert "damaged image" in str(over_a2a(ada, "Cut", raw(picture((300, 300))[:200], "cut.png"))["error"])
    assert "The body is over" in over_a2a(ada, "a" * 3000)["error"]
    assert "Seen" in str(over_a2a(ada, "Look", raw(phone_photo(), "../door\u202e.jpg"))["result"])
    thread = ada.get(f"/threads/{ada.get('/threads').json()[0]['id']}").json()
    assert [file["name"] for file in thread["messages"][0]["metadata"]["files"]] == ["door.jpg"]


@pytest.mark.slow
def test_a2a_gives_a_tools_file_as_it_was_made(serve):
    data = word_file()

    @tool(audience="customer")
    def form():
        return Attachment(data, "form.docx")

    ada = serve(group(*agents(ScriptedModel([call("form"), "Here"]), "desk", functions=[form])), a2a=True)("ada")
    file = over_a2a(ada, "The form")["result"]["task"]["artifacts"][0]["parts"][-1]
    assert (file["filename"], b64decode(file["raw"])) == ("form.docx", data)
