"""The page through days of work: files, staff, approvals, and what can go wrong in between."""

from datetime import date

import pytest

from groupchat import ModelError, RevertToUserTarget, UserProxyAgent, explain, load_chat, tool
from groupchat.testing import ScriptedModel, call
from tests.server.shop import CALLERS, Stalling, by_token, desk
from tests.stores.waiting import until
from tests.support.chats import agents, group
from tests.support.files import phone_photo, word_file

pytestmark = pytest.mark.slow
TABLE = f"|{'Policy excess|' * 8}\n|{'-|' * 8}\n|{'Paid back within ten days|' * 8}"
HAND_OVER = """const [kind, name] = arguments;
const data = new DataTransfer();
data.items.add(new File(["a,1"], name));
const options = { bubbles: true, cancelable: true };
const event = kind === "drop"
  ? new DragEvent(kind, { ...options, dataTransfer: data })
  : new ClipboardEvent(kind, { ...options, clipboardData: data });
document.getElementById("text").dispatchEvent(event);"""


@pytest.fixture
def both(window, serve):
    """Gives a function that has the customer open a thread, and gives their window and staff's."""

    def start(*replies, opening="Hello"):
        wire = serve(desk(ScriptedModel(replies), []), authenticate=by_token, wake_seconds=0.1)
        customer = window().open(wire.url, "ada")
        customer.say(opening)
        customer.sees("#messages", opening)
        return customer, window().open(customer.browser.current_url, "maria")

    return start


def test_a_stopped_answer_stays_and_the_model_knows_it(window, serve):
    class Watched(Stalling):
        async def complete(self, request, on_text=None):
            self.seen = request.messages
            return await super().complete(request, on_text)

    page = window().open(serve(desk(model := Watched(), [])).url)
    page.say("Tell me")
    page.sees("#writing", "So far")
    page.press("Stop")
    page.sees(".notice", "was stopped")
    model.may_finish.set()
    page.say("What about step 2?")
    page.sees("#messages", "reply 1")
    page.sees("#messages .message", "So far\n\nNot finished")
    assert page.said == ["Tell me", "So far", "What about step 2?", "So far, reply 1"]
    assert model.seen[-2]["role"] == "assistant" and model.seen[-2]["content"].startswith("So far\n\n[Not finished")


def test_staff_who_write_in_an_idle_chat_show_everywhere(both, tmp_path):
    customer, staff = both("Hi")
    staff.sees("#messages", "Hi")
    staff.say("Maria here")
    customer.sees("#messages", "Maria here")
    staff.show_list()
    staff.find("#everyone").click()
    customer.show_list()
    for page, place in ((customer, "#thread-list"), (staff, "#thread-list"), (staff, "#queue")):
        page.sees(place, "With staff")
    assert "Maria took the conversation over" in explain(load_chat(tmp_path / "chats.db", customer.thread))


def test_a_deleted_chat_with_a_refund_is_kept_for_staff(both):
    customer, staff = both(call("refund", amount=5), "Paid")
    staff.press("Approve")
    customer.sees("#messages", "Paid")
    customer.show_list()
    customer.press("Delete: Hello")
    customer.find("#confirm-delete").click()
    until(lambda: not customer.texts("#thread-list a"))
    staff.reload()
    staff.sees("#bar", "They have deleted it")
    staff.sees(".call", "refund · Approved by you")


def test_a_card_is_in_the_tools_words_and_there_is_none_for_a_call_that_cannot_succeed(window, serve):
    def describe(order: int, day: date):
        if order != 7:
            raise ValueError(f"There is no booking {order}.")
        return f"Cancel the cargo bike for {day:%A}, and pay back $40."

    @tool(requires_approval=True, approver="customer", preview=describe)
    def cancel(order: int, day: date): ...

    model = ScriptedModel(
        [call("cancel", order=8, day="2027-01-15"), "Not found", call("cancel", order=7, day="2027-01-15")]
    )
    pattern = group(
        *agents(model, "desk", functions=[cancel]),
        user_agent=UserProxyAgent("me"),
        group_after_work=RevertToUserTarget(),
    )
    page = window().open(serve(pattern, authenticate=by_token).url, "ada")
    page.say("Cancel 8")
    page.sees("#messages", "Not found")
    assert not page.texts(".question")
    page.say("Cancel 7")
    page.sees(".question", "Cancel the cargo bike for Friday, and pay back $40.")
    page.find(".question summary").click()
    assert page.texts(".question dd") == ["7", "2027-01-15 (Friday)"]
    page.assert_usable()


def test_the_notice_of_a_failure_goes_when_staff_write(both):
    customer, staff = both(ModelError("down"))
    customer.sees(".notice", "Try again")
    staff.say("I can help")
    customer.sees("#messages", "I can help")
    assert not customer.texts(".notice") and not staff.texts(".notice")


def test_a_decision_stands_after_the_talk_that_came_first_and_names_who_made_it(both, window, monkeypatch):
    from dataclasses import replace

    monkeypatch.setitem(CALLERS, "omar", replace(CALLERS["maria"], id="u-17", name="Omar"))
    customer, staff = both(call("refund", amount=5), "Paid")
    customer.sees(".question", "with our staff")
    customer.say("To my card")
    staff.sees("#unread", "To my card")
    staff.press("Approve")
    manager = window().open(customer.browser.current_url, "omar")
    for page, decision in ((customer, "Request to staff · Approved"), (manager, "refund · Approved by Maria")):
        page.sees("#messages", "Paid")
        rows = [row.split("\n")[-1].split(",")[0] for row in page.texts("#messages > *")]
        assert rows == ["Hello", "To my card", decision, "Paid"]


def test_an_approval_that_is_withdrawn_or_expires_says_so(both):
    customer, staff = both(call("refund", amount=5), "As you wish", call("hurry"), "Too late")
    customer.press("Withdraw")
    customer.sees(".call", "Withdrawn by you")
    staff.sees(".call", "refund · Withdrawn")
    customer.say("Quick")
    customer.sees("#messages", "Too late")
    customer.sees(".call", "Expired")
    customer.show_list()
    until(lambda: "Needs approval" not in customer.texts("#thread-list")[0])


def test_a_message_that_was_unsent_when_its_tab_closed_is_sent_later(window, serve):
    wire = serve(desk(ScriptedModel(["Hi", "Got it"]), []))
    page = window().open(wire.url)
    page.say("Hello")
    page.sees("#messages", "Hi")
    address, server = page.browser.current_url, wire.target
    wire.lead_to(None)
    page.say("Are you there?")
    page.sees("#status", "when you next open this page")
    assert not page.script("return dispatchEvent(new Event('beforeunload', { cancelable: true }))")
    page.close()
    wire.lead_to(server)
    later = window().open(address)
    later.sees("#messages", "Got it")
    assert later.said == ["Hello", "Hi", "Are you there?", "Got it"]


def test_a_revoked_token_hides_the_chat(window, serve, monkeypatch):
    page = window().open(serve(desk(ScriptedModel(["Your secret"]), []), authenticate=by_token).url, "ada")
    page.say("My secret")
    page.sees("#messages", "Your secret")
    monkeypatch.delitem(CALLERS, "ada")
    page.sees("#sign-in", "no longer accepted")
    assert "secret" not in page.script("return document.body.textContent")


def test_a_wide_table_a_keyboard_escape_and_enter(window, serve):
    replies = ["\n\n".join(["A line"] * 30) + f"\n\n{TABLE}", call("refund", amount=5), "Sorry"]
    page = window().open(serve(desk(ScriptedModel(replies), [])).url)
    page.say("Hello")
    page.sees("#messages td", "ten days")
    assert page.script("return document.querySelector('#messages td').offsetHeight") < 40
    page.assert_usable()

    page.resize(height=380)
    below = (
        "const box = document.getElementById('scroller'); return box.scrollHeight - box.scrollTop - box.clientHeight"
    )
    until(lambda: page.script("return innerHeight") == 380 and page.script(below) < 2)
    page.resize()

    page.show_list()
    page.keys("\ue00c")  # Escape
    assert page.texts("#composer") and page.focus == ("show-threads" if page.is_narrow else "text")

    page.say("Refund me")
    page.find(".question input").send_keys("Too much", "\n")
    page.sees(".call", "Too much")
    assert "Refused by you" in page.texts(".call")[0]


def test_files_are_attached_refused_shown_and_downloaded(window, serve, tmp_path):
    files = {
        "door.jpg": phone_photo(),
        "report.docx": word_file(),
        "setup.exe": b"MZ\0\x90",
        "huge.pdf": bytes(21 * 2**20),
    }
    for name, data in files.items():
        (tmp_path / name).write_bytes(data)
    page = window().open(serve(desk(ScriptedModel(["Seen"]), []), authenticate=by_token).url, "ada")
    page.attach(*(tmp_path / name for name in files))
    page.sees("#problem", "huge.pdf is too large")
    page.say("My claim")
    page.sees("#problem", "'setup.exe' is not PNG")
    assert page.draft == "My claim"
    page.press("Remove setup.exe")
    page.script(HAND_OVER, "drop", "dropped.csv")
    page.script(HAND_OVER, "paste", "pasted.csv")
    page.assert_usable()
    page.press("Send")
    page.sees("#messages", "Seen")
    until(lambda: page.script("return document.querySelector('#messages img').naturalHeight") == 2048)
    assert [text.split()[0] for text in page.texts("#messages .file")] == ["report.docx", "dropped.csv", "pasted.csv"]
    page.assert_usable()
    saved = tmp_path / "saved"
    page.browser.execute_cdp_cmd("Browser.setDownloadBehavior", {"behavior": "allow", "downloadPath": str(saved)})
    page.press("Download report.docx")
    until((saved / "report.docx").exists)
    assert (saved / "report.docx").read_bytes() == files["report.docx"]


def test_an_upload_shows_its_progress_and_outlasts_an_outage(window, serve, tmp_path):
    (tmp_path / "note.txt").write_text("Hello")
    wire = serve(desk(ScriptedModel(["Seen"]), []))
    page, server = window().open(wire.url), wire.target
    wire.lead_to(None)
    page.attach(tmp_path / "note.txt")
    page.press("Send")
    page.sees("#status", "Keep this page open")
    assert page.texts("#unread progress")
    wire.lead_to(server)
    page.sees("#messages", "Seen")


@pytest.mark.parametrize("screen", ["phone"])
def test_the_draft_of_a_note_for_staff_is_still_one_after_a_reload(both):
    customer, staff = both("Hi")
    staff.find("#note").click()
    staff.find("#text").send_keys("Check her story")
    staff.reload()
    staff.sees("#messages", "Hi")
    staff.press("Send")
    staff.sees(".message.internal", "Check her story")
    staff.assert_usable()
    customer.reload()
    customer.sees("#messages", "Hi")
    assert customer.said == ["Hello", "Hi"]
