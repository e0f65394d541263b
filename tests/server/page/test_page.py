"""The page in Chromium, at a desktop's width and a phone's."""

import threading
import time

import pytest

from groupchat import ChatServer, ManualPattern, ModelError, ModelReply, explain, load_chat, tool
from groupchat.testing import ScriptedModel, call
from tests.server.shop import PASSWORD, Stalling, by_token, desk, with_a_form
from tests.stores.waiting import until
from tests.support.agui import serving
from tests.support.chats import agents, chat, group
from tests.support.model_server import Say

pytestmark = pytest.mark.slow

MARKDOWN = """# Prices

- **City** bike
- Cargo bike

3. Third

| Bike | A day | A week | A fortnight | A month | Deposit | Insurance |
|---|--:|---|---|---|---|---|
| City | 12 | 70 | 120 | 200 | Paid<br>back | Included |

```python
print("a line of code that is a good deal wider than the screen of any phone", "<b>")
```

![pixel](ELSEWHERE/a.png) <img src="ELSEWHERE/b.png" onerror="alert(1)"> <script>alert(2)</script>
[terms](ELSEWHERE/terms) [trick](javascript:alert(3)) [inside](threads) 1 < 2 & 3
"""


def scripted(*replies, done=None):
    return desk(ScriptedModel(replies), done)


def test_typing_on_while_an_approval_appears(window, serve, server):
    gate = threading.Event()
    server.script(Say("One moment", [("refund", {"amount": 2**60 + 1})], gate=gate))
    page = window().open(serve(desk(server.config(), [])).url)
    page.keys("Refund me\n", "and also")
    gate.set()
    page.sees(".question", str(2**60 + 1))
    page.keys(" the helmet")
    assert (page.draft, page.focus) == ("and also the helmet", "text")
    page.assert_usable()
    assert page.texts(".question button") == ["Approve", "Refuse"]


def test_a_message_whose_answer_is_lost_is_taken_once(window, serve):
    wire = serve(scripted(call("note"), "Booked", call("note"), "Booked twice", done=(done := [])))
    page = window().open(wire.url)
    wire.loses_answers_to = b"POST"
    page.say("Book it")
    page.sees("#status", "Reconnecting")
    until(lambda: done)
    page.assert_usable()
    page.keys("\n")
    page.say("Book it")
    wire.loses_answers_to = None
    page.sees("#messages", "Booked")
    page.reload()
    page.sees("#messages", "Booked")
    assert (page.said, done, page.draft) == (["Book it", "Booked"], [("note",)], "") and wire.lost


def test_markdown_is_rendered_and_is_safe(window, serve, server):
    wire = serve(scripted(MARKDOWN.replace("ELSEWHERE", server.origin), ">" * 20_000 + " deep"))
    page = window().open(wire.url)
    page.say("**Prices** <b>now</b>")
    page.sees("#messages", "1 < 2 & 3")
    assert page.said[0] == "**Prices** <b>now</b>" and "<script>alert(2)</script>" in page.said[1]
    assert [page.texts(f".markdown {tag}") for tag in ("h2", "li strong", "td[align=right]", "ol[start='3']")] == [
        ["Prices"],
        ["City"],
        ["12"],
        ["Third"],
    ]
    assert "Paid\nback" in page.texts(".markdown td")
    assert page.texts(".markdown pre code")[0].endswith('phone", "<b>")')
    assert page.texts(".markdown a") == ["Image: pixel", f"{server.origin}/b.png", "terms"]
    assert page.script("return document.querySelectorAll('main img, main script, main b, nav b').length") == 0
    page.assert_usable()
    page.say("More")
    page.sees("#messages", "deep")


def test_a_hanging_answer_survives_a_reload_and_can_be_stopped(window, serve):
    model = Stalling()
    page = window().open(serve(desk(model, [])).url)
    page.say("Tell me")
    page.sees("#writing", "So far")
    page.reload()
    page.sees("#writing", "So far")
    page.assert_usable()
    page.press("Stop")
    page.sees(".notice", "was stopped")
    assert page.focus == "text" and not page.texts("#stop")
    page.reload()
    page.sees("#writing", "So far\n\nNot finished")
    model.may_finish.set()
    page.press("Try again")
    page.sees("#messages", "reply 1")
    assert page.said == ["Tell me", "So far, reply 1"] and not page.texts(".notice")


def test_a_stream_that_is_cut_and_retried_shows_one_answer(window, serve, server):
    first, last = threading.Event(), threading.Event()
    server.script(Say("Well well well", cut_after=3, gate=first), Say("Well well", cut_after=3))
    server.script(Say("Hello there", gate=last))
    page = window().open(serve(desk(server.config(), [])).url)
    page.say("Hi")
    page.sees("#writing", "Well")
    first.set()
    page.sees("#writing", "Hello")
    assert page.said == ["Hi", "Hello"]
    last.set()
    page.sees("#messages", "there")
    assert page.said == ["Hi", "Hello there"]


def test_a_model_that_fails_says_nothing_or_is_cut_off(window, serve):
    cut_off = ModelReply("It is pa", finish_reason="length")
    page = window().open(serve(scripted(ModelError("down"), *[ModelReply("")] * 3, cut_off, "It is paid.")).url)
    page.say("Is it paid?")
    page.sees(".notice", "could not answer")
    page.reload()
    page.sees(".notice", "could not answer")
    page.assert_usable()
    page.press("Try again")
    until(lambda: not page.texts(".notice [aria-disabled]"))
    page.reload()
    page.sees(".notice", "could not answer")
    page.press("Try again")
    page.sees(".notice", "cut off")
    page.reload()
    page.sees(".message", "It is pa\n\nCut off")
    page.press("Try again")
    page.sees("#messages", "It is paid.")
    assert not page.texts(".notice")


def test_the_page_catches_up_after_an_outage_and_a_restart(window, serve, tmp_path):
    class Impatient(ChatServer):
        async def drain(self, seconds=0):
            await super().drain(seconds)

    first = Impatient(desk(Stalling(), []), store=tmp_path / "chats.db")
    done = []
    wire = serve(scripted(call("refund", amount=5), "Paid", "Still here", done=done))
    second = wire.target
    page = window()
    with serving(first) as client:
        wire.lead_to(client.base_url.port)
        page.open(wire.url).say("Refund me")
        page.sees("#writing", "So far")
    wire.lead_to(second)
    page.sees(".question", "refund")

    other = window().open(page.browser.current_url)
    other.press("Approve")
    page.sees("#messages", "Paid")
    wire.lead_to(None)
    page.say("Hello?")
    page.sees("#status", "Reconnecting")
    page.sees("#unread", "Sending")
    time.sleep(2)
    wire.lead_to(second)
    for one in (page, other):
        one.sees("#messages", "Still here")
        assert one.said == ["Refund me", "Paid", "Hello?", "Still here"] and not one.texts(".question")
        until(lambda one=one: one.texts("#lines") == [""])
    assert len(done) == 1


def test_a_tools_error_is_shown_in_full_only_to_those_who_may_debug(window, serve):
    wire = serve(scripted(*[call("look_up"), "Sorry"] * 2), authenticate=by_token)
    for name in ("maria", "dev"):
        page = window().open(wire.url, name)
        page.say("Look it up")
        page.sees(".call", "look up · Failed")
        html = page.script("return document.documentElement.outerHTML")
        assert (PASSWORD in html, "refused us" in html) == (False, name == "dev")
    page.assert_usable()


def test_a_message_during_an_approval_is_kept_and_a_double_click_approves_once(window, serve):
    from selenium.webdriver import ActionChains

    replies = [call("refund", amount=5), call("refund", amount=6)], "Paid to your card"
    page = window().open(serve(scripted(*replies, done=(done := []))).url)
    page.say("Refund me")
    page.sees(".question", "refund")
    page.say("yes, to my card")
    page.sees("#unread", "Will be read once")
    page.reload()
    page.sees("#unread", "yes, to my card")
    ActionChains(page.browser).click(page.find("button", "Approve")).pause(0.2).click().perform()
    until(lambda: len(page.texts(".question")) == 1)
    page.find(".question input").send_keys("Only one")
    page.press("Refuse")
    page.sees("#messages", "Paid to your card")
    assert page.said == ["Refund me", "yes, to my card", "Paid to your card"] and done == [("refund", 5, None)]
    assert page.texts("#problem") == [""] and page.texts(".call")[1].endswith("Only one")


def test_a_message_during_a_choice_of_speaker_is_kept(window, serve):
    a, b = agents(ScriptedModel(["From a", "From b"]), "anna", "ben")
    page = window().open(serve(ManualPattern(a, [a, b])).url)
    page.say("Hi")
    page.sees(".question", "Who speaks next?")
    page.say("anna")
    page.sees("#unread", "Will be read once")
    page.assert_usable()
    page.find(".question button", "ben").click()
    page.sees("#messages", "From b")
    assert page.said == ["Hi", "From a", "anna", "From b"] and page.texts("#problem") == [""]


def test_wrong_tokens_and_signing_out(window, serve):
    page = window()
    page.browser.get(serve(scripted("Hello"), token="open-sesame").url)
    for token, problem in (("wrong", "not accepted"), ("“open-sesame”", "curly quote")):
        page.sign_in(token)
        page.sees("#sign-in-problem", problem)
    page.assert_usable()
    page.sign_in(" open-sesame ")
    page.ready().say("Hi")
    page.sees("#messages", "Hello")
    page.keys("A private draft")
    page.show_list()
    page.press("Sign out")
    page.sees("#sign-in", "Access token")
    kept = page.script("return JSON.stringify(sessionStorage)")
    assert page.said == [] and "sesame" not in kept and "private" not in kept


def test_managing_conversations(window, serve):
    page = window().open(serve(scripted("One", "Two")).url)
    for text, reply in (("First", "One"), ("Second", "Two")):
        page.say(text)
        page.sees("#messages", reply)
        page.keys(f"Draft of {text}")
        page.show_list()
        page.press("New chat")
        assert (page.draft, page.said, page.focus) == ("", [], "text")
    page.reload()
    page.show_list()
    page.sees("nav a", "First\nDraft")
    assert str(time.localtime().tm_year) in page.texts("nav a")[0]
    page.find("nav a", "First").send_keys("\n")
    page.sees("#messages", "One")
    assert page.draft == "Draft of First" and page.focus.startswith("text" if page.is_narrow else "First")

    page.show_list()
    background = "return getComputedStyle(document.body).backgroundColor"
    light = page.script(background)
    page.press("Dark theme")
    page.assert_usable()
    page.find("button", "Delete: First").send_keys("\n")
    page.keys("\n")
    assert (page.focus, len(page.texts("nav a"))) == ("Delete: First", 2)
    page.keys("\n")
    page.keys("\t")
    page.keys("\n")
    until(lambda: len(page.texts("nav a")) == 1)
    assert page.focus.startswith("Second")
    page.keys("\n")
    page.reload()
    page.sees("#messages", "Two")
    assert page.script(background) != light and page.draft == "Draft of Second"
    page.assert_usable()


def test_the_report_and_the_page_show_approvals_retries_and_small_sums(window, serve, tmp_path):
    model = ScriptedModel([ModelReply(""), call("refund", amount=5), "Paid"], cost=0.000004)
    page = window().open(serve(desk(model, []), debug=True).url)
    page.say("Refund me")
    page.press("Approve")
    page.sees("#messages", "Paid")
    assert page.script("return document.getElementById('cost').textContent") == "45 tokens, $0.000012"
    report = tmp_path / "report.html"
    report.write_text(explain(load_chat(tmp_path / "chats.db", page.script("return location.hash")[1:]), format="html"))
    page.browser.get(report.as_uri())
    page.sees(".approved + dd", "refund by local at")
    page.sees(".retry + dd", "$0.0000040")
    page.sees("p", "tokens, $0.000012")
    page.assert_usable()


def test_staff_settle_a_call_that_may_have_run(window, serve, tmp_path):
    class Crash(BaseException): ...

    @tool(requires_approval=True)
    async def refund():
        raise Crash

    pattern = group(*agents(ScriptedModel([call("refund"), "Sorted"]), "desk", functions=[refund]))
    with pytest.raises(Crash):
        chat(pattern, store=tmp_path / "chats.db", owner="ada", human=lambda prompt: "y")
    staff = window().open(serve(pattern, authenticate=by_token, wake_seconds=None).url, "maria")
    staff.show_list()
    staff.find("#queue a", "may have run").click()
    staff.press("Take it up")
    staff.find(".question input").send_keys("It was paid")
    staff.assert_usable()
    staff.press("Do not run it again")
    staff.sees("#messages", "Sorted")
    staff.sees(".call", "Interrupted, and checked by you")


def test_a_customer_and_staff_in_two_windows(window, serve):
    wire = serve(scripted(call("refund", amount=250), "Paid", "Back again", done=(done := [])), authenticate=by_token)
    customer, staff = (window().open(wire.url, name) for name in ("ada", "maria"))
    customer.say("Refund my 250")
    customer.sees(".question", "Waiting for staff")
    assert customer.texts(".question button") == ["Withdraw"] and not customer.texts("#staff")
    staff.show_list()
    staff.sees("#queue", "refund: 250")
    staff.assert_usable()
    staff.find("#queue a").click()
    staff.press("Approve")
    customer.sees("#messages", "Paid")
    customer.sees(".call", "Approved")
    staff.press("Take over")
    customer.sees("#bar", "You are talking to Maria")
    staff.say("Anything else?")
    customer.sees(".message.staff", "Maria\nAnything else?")
    customer.say("Yes, one thing")
    staff.sees("#messages", "Yes, one thing")
    for one in (customer, staff):
        one.assert_usable()
    staff.press("Give back")
    customer.sees("#messages", "Back again")
    assert customer.said == ["Refund my 250", "Paid", "Anything else?", "Yes, one thing", "Back again"]
    assert not customer.texts("#bar") and done == [("refund", 250, "gold")]


def test_an_approval_that_expires_closes_by_itself(window, serve):
    page = window().open(serve(scripted(call("hurry"), "Too late")).url)
    page.say("Quick")
    page.sees("#messages", "Too late")
    assert "hurry · Expired" in page.texts(".call")[0] and not page.texts(".question")


@pytest.mark.parametrize("screen", ["desktop"])
def test_the_outcome_of_a_delegates_approval_is_shown_in_its_place(window, serve):
    clerk = scripted(call("refund", amount=5), "Paid", done=[]).initial_agent
    front = agents(ScriptedModel([call("ask", task="Refund"), "Done"]), "front", functions=clerk.as_tool("ask"))
    page = window().open(serve(group(*front)).url)
    page.say("Refund me")
    page.press("Approve")
    page.sees("#messages", "Done")
    assert [row.split(",")[0] for row in page.texts("#messages > *")][1:3] == ["ask", "refund · Approved by you"]


@pytest.mark.parametrize("screen", ["phone"])
def test_a_nested_chats_questions_and_their_answers_are_shown_in_their_place(window, serve):
    page = window().open(serve(with_a_form(["Which size?", "Which colour?", "Noted", "Ordered"])).url)
    for text, reply in [("A shirt", "Which size?"), ("Large", "Which colour?"), ("Blue", "Ordered")]:
        page.say(text)
        page.sees("#messages", reply)
    assert page.said == ["A shirt", "Which size?", "Large", "Which colour?", "Blue", "Noted", "Ordered"]
