"""The page with real parts: the demo's command, a real model, and an OpenID provider's tokens."""

import re
import sqlite3
import sys
from contextlib import closing
from datetime import date, timedelta

import httpx
import pytest

from groupchat import Caller, ConversableAgent, tool
from groupchat.testing import ScriptedModel, call
from tests.server.shop import desk
from tests.stores.waiting import until
from tests.support.chats import ROOT, group
from tests.support.processes import free_port, running

pytestmark = pytest.mark.slow
on_a_desktop = pytest.mark.parametrize("screen", ["desktop"])


@pytest.mark.parametrize("screen", ["phone"])
def test_the_demo_books_what_its_card_shows(window, tmp_path):
    port = free_port()
    command = ["-m", "groupchat", "demo", "--web", "--port", port, "--database", "bike_rental.db"]
    with running(sys.executable, *command, port=port, cwd=tmp_path):
        page = window().open(f"http://127.0.0.1:{port}/")
        page.assert_usable()
        page.find("#suggestions button", "Book a bike")
        page.say("Blah")
        tomorrow = date.today() + timedelta(1)
        for choice in ("Book a bike", "Cargo", "3 days", f"{tomorrow:%A}"):
            page.find("#messages .message:last-child button", choice).click()
        page.sees(".question", f"one cargo bike for 3 days from {tomorrow:%A}")
        page.press("Approve")
        page.sees("#messages", "1235 is confirmed")
        page.press("Agents")
        assert page.script("return document.querySelector('#graph .active').dataset.agent") == "Reservations"
        page.assert_usable()
    with closing(sqlite3.connect(tmp_path / "bike_rental.db")) as shop:
        booked = shop.execute("SELECT bike, days, first_day FROM reservations WHERE id > 1234").fetchall()
    assert booked == [("cargo", 3, str(tomorrow))]


@on_a_desktop
def test_a_real_model_answers_is_stopped_and_asks_for_approval(window, serve, local_model_url):
    opened = []

    @tool(requires_approval=True)
    def opening_hours():
        """When do you open?"""
        opened.append(True)
        return "We open at nine."

    def page_of(functions=(), **settings):
        config = {"model": "smol", "base_url": local_model_url, "api_key": "made-up", "temperature": 0, **settings}
        return window().open(serve(group(ConversableAgent("a", "", llm_config=config, functions=functions))).url)

    page = page_of(max_tokens=48)
    page.say("What is the capital of France?")
    page.sees("#messages", "Paris")

    page = page_of(max_tokens=1500, extra_body={"ignore_eos": True})
    page.say("Tell me a long story.")
    until(lambda: len(page.said) == 2)
    page.press("Stop")
    page.sees("#writing", "Not finished")
    so_far = page.said
    page.reload()
    until(lambda: page.said == so_far)

    page = page_of([opening_hours], max_tokens=48)
    page.say("When do you open?")
    page.sees(".question", "opening hours")
    assert not opened
    page.press("Approve")
    page.sees(".call", "Approved")
    until(lambda: opened)


@pytest.fixture
def provider(stack, monkeypatch):
    """Gives a function that starts an issuer, and gives its discovery document."""
    from oidc_provider_mock import User, run_server_in_thread

    monkeypatch.setenv("AUTHLIB_INSECURE_TRANSPORT", "1")  # loopback has no TLS
    users = [User(sub="ada"), User(sub="staff-1", claims={"name": "Maria", "groups": ["staff"]})]

    def start(**options):
        server = stack.enter_context(run_server_in_thread(user_claims=users, **options))
        return httpx.get(f"http://127.0.0.1:{server.server_port}/.well-known/openid-configuration").json()

    return start


def token_of(issuer, user, client="desk"):
    """By the authorization code flow."""
    back = {"redirect_uri": "http://127.0.0.1/back"}
    asked = {"client_id": client, "response_type": "code", "scope": "openid profile", **back}
    granted = httpx.post(issuer["authorization_endpoint"], params=asked, data={"sub": user})
    code = {"grant_type": "authorization_code", "code": httpx.URL(granted.headers["location"]).params["code"], **back}
    return httpx.post(issuer["token_endpoint"], data=code, auth=(client, "made-up")).json()["id_token"]


def sign_in_of_the_docs(issuer):
    page = (ROOT / "docs/serving.md").read_text(encoding="utf-8")
    (block,) = re.findall(r"^```python\n(import jwt\n.*?)^```", page, re.MULTILINE | re.DOTALL)
    names = {"Caller": Caller}
    exec(block, names)  # noqa: S102
    return names["oidc_sign_in"](issuer["issuer"], issuer["jwks_uri"], "desk")


@on_a_desktop
def test_signing_in_with_an_openid_providers_tokens_as_the_docs_do(window, serve, provider):
    issuer = provider()
    pattern = desk(ScriptedModel([call("refund", amount=5), "Paid"]), done := [])
    wire = serve(pattern, authenticate=sign_in_of_the_docs(issuer))
    customers, staffs = token_of(issuer, "ada"), token_of(issuer, "staff-1")
    head, _, signature = customers.split(".")
    refused = [token_of(issuer, "ada", "another-app"), token_of(provider(), "ada"), "none"]
    refused.append(".".join([head, staffs.split(".")[1], signature]))
    for token in refused:
        assert httpx.get(f"{wire.url}about", headers={"Authorization": f"Bearer {token}"}).status_code == 401
    assert httpx.get(f"{wire.url}approvals", headers={"Cookie": f"id_token={customers}"}).status_code == 403

    customer, staff = (window().open(wire.url, token) for token in (customers, staffs))
    customer.say("Refund me")
    staff.sees("#who", "Maria (staff)")
    staff.press("refund: 5")
    staff.press("Approve")
    customer.sees("#messages", "Paid")
    assert len(done) == 1


def test_a_token_that_has_expired_is_refused(serve, provider):
    issuer = provider(access_token_max_age=timedelta(seconds=2))
    wire = serve(desk(ScriptedModel([]), []), authenticate=sign_in_of_the_docs(issuer))
    headers = {"Authorization": f"Bearer {token_of(issuer, 'ada')}"}
    until(lambda: httpx.get(f"{wire.url}about", headers=headers).status_code == 401)
