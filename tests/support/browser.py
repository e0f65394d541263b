"""Chromium, and the page as a person uses it."""

import os
import shutil
from contextlib import contextmanager
from pathlib import Path

from tests.stores.waiting import until

SCREENS = {"desktop": (1280, 760), "phone": (375, 700)}
_QUIET = "disable-quic no-first-run disable-background-networking disable-component-update disable-sync"
_VISIBLE = "[...document.querySelectorAll(arguments[0])].filter(one => one.checkVisibility())"
_AXE = """const done = arguments[0];
axe.run({ resultTypes: ["violations"] }).then(({ violations }) => done(violations
  .filter(one => ["serious", "critical"].includes(one.impact))
  .map(one => `${one.id}: ${one.nodes.map(node => node.html)}`)), error => done([String(error)]))"""


@contextmanager
def chromium():
    from selenium import webdriver

    options = webdriver.ChromeOptions()
    options.binary_location = shutil.which("chromium")
    options.set_capability("goog:loggingPrefs", {"browser": "SEVERE"})
    for flag in ["headless", "disable-gpu", *_QUIET.split(), *["no-sandbox"] * (os.getuid() == 0)]:
        options.add_argument(f"--{flag}")
    with webdriver.Chrome(options, webdriver.ChromeService(shutil.which("chromedriver"))) as browser:
        yield browser


class Window:
    def __init__(self, browser, screen):
        browser.switch_to.new_window("window")
        browser.in_front = self
        self._browser = browser
        self._handle = browser.current_window_handle
        self.is_narrow = screen == "phone"
        self._size = SCREENS[screen]
        self.resize()
        browser.execute_cdp_cmd("Emulation.setFocusEmulationEnabled", {"enabled": True})

    @property
    def browser(self):
        if self._browser.in_front is not self:
            self._browser.switch_to.window(self._handle)
            self._browser.in_front = self
        return self._browser

    def resize(self, height=None):
        metrics = {"width": self._size[0], "height": height or self._size[1], "deviceScaleFactor": 1}
        self.browser.execute_cdp_cmd("Emulation.setDeviceMetricsOverride", {**metrics, "mobile": self.is_narrow})

    def open(self, url, token=None):
        self.browser.get(url)
        if token:
            self.sign_in(token)
        return self.ready()

    def ready(self):
        until(lambda: self.script("return !!document.querySelector('#graph svg')"))
        return self

    def reload(self):
        self.browser.refresh()
        self.ready()

    def sign_in(self, token):
        self.sees("#sign-in", "Access token")
        self.keys(token, "\n")

    def script(self, source, *arguments):
        return self.browser.execute_script(source, *arguments)

    def texts(self, selector):
        return self.script(f"return {_VISIBLE}.map(one => one.innerText.trim())", selector)

    def sees(self, selector, text):
        try:
            until(lambda: any(text in one for one in self.texts(selector)))
        except AssertionError:
            raise AssertionError(f"No {selector} has {text!r}. The page shows: {self.texts('body')}") from None

    def find(self, selector, text=""):
        source = f"return {_VISIBLE}.find(one => (one.ariaLabel ?? one.innerText).includes(arguments[1]))"
        return until(lambda: self.script(source, selector, text))

    def press(self, label):
        self.find("button, a", label).click()

    def keys(self, *keys):
        """To whatever has the focus."""
        self.browser.switch_to.active_element.send_keys(*keys)

    def say(self, text):
        self.find("#text").send_keys(text, "\n")

    def attach(self, *paths):
        self.browser.find_element("id", "picker").send_keys("\n".join(map(str, paths)))

    @property
    def thread(self):
        return self.script("return location.hash")[1:]

    def show_list(self):
        if self.is_narrow and not self.texts("nav"):
            self.press("Chats")

    @property
    def said(self):
        return self.texts(".message :is(.plain, .markdown)")

    @property
    def draft(self):
        return self.script("return document.getElementById('text').value")

    @property
    def focus(self):
        return self.script("const one = document.activeElement; return one.id || one.ariaLabel || one.innerText")

    def assert_usable(self):
        """axe-core finds nothing serious, the page fits the screen, and it has fetched nothing from elsewhere."""
        if not self.script("return !!window.axe"):
            self.script(Path(os.environ["GROUPCHAT_TEST_NODE_FOLDER"], "node_modules/axe-core/axe.min.js").read_text())
        assert self.browser.execute_async_script(_AXE) == []
        width = SCREENS["phone" if self.is_narrow else "desktop"][0]
        assert self.script("return document.documentElement.scrollWidth") <= width
        assert self.script(f"return {_VISIBLE}.every(one => one.scrollWidth <= one.clientWidth)", "#scroller")
        fetched = self.script("return performance.getEntriesByType('resource').map(one => new URL(one.name).origin)")
        assert set(fetched) <= {self.script("return location.origin")}

    def close(self):
        if self._handle not in self._browser.window_handles:
            return
        self.browser.close()
        self._browser.switch_to.window(self._browser.window_handles[0])
        self._browser.in_front = None
