"""The figures across chats, on the page."""

import pytest

from groupchat.testing import ScriptedModel
from tests.server.shop import by_token, desk
from tests.stores.waiting import until

pytestmark = pytest.mark.slow
REPORT = "document.getElementById('figures-report').shadowRoot"


def test_staff_open_the_figures_and_a_customer_is_not_offered_them(window, serve):
    url = serve(desk(ScriptedModel(["Hello there"]), []), authenticate=by_token).url
    customer = window().open(url, "ada")
    customer.say("Hi")
    customer.sees("#messages", "Hello there")
    assert customer.script("return document.getElementById('show-figures').hidden")
    staff = window().open(url, "maria")
    staff.show_list()
    staff.press("Figures")
    until(lambda: "The commonest paths" in staff.script(f"return {REPORT}.textContent"))
    assert staff.script(f"return {REPORT}.querySelector('.columns :last-child').offsetHeight") > 50
    staff.assert_usable()
