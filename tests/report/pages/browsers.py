"""Chromium and Firefox behind one small interface. They open only local files, and are kept off the network."""

import os
import shutil
from itertools import count

from selenium import webdriver
from selenium.webdriver.common.actions.action_builder import ActionBuilder
from selenium.webdriver.common.actions.pointer_input import PointerInput
from selenium.webdriver.common.by import By
from selenium.webdriver.support.wait import WebDriverWait

PHONE_PX = 360
DESKTOP_PX = 1100
_HEIGHT_PX = 740

_CHROMIUM_FLAGS = (
    "--headless",
    "--disable-gpu",
    "--disable-quic",
    "--no-first-run",
    "--disable-background-networking",
    "--disable-component-update",
    "--disable-sync",
    "--disable-dev-shm-usage",
    "--hide-scrollbars",
    "--host-resolver-rules=MAP * ~NOTFOUND",
    # Back then loads the page anew and restores its controls, which is the harder case. Firefox keeps its cache.
    "--disable-back-forward-cache",
)
_FIREFOX_PREFERENCES = {
    "network.dns.disabled": True,
    "network.proxy.type": 0,
    "network.captive-portal-service.enabled": False,
    "network.connectivity-service.enabled": False,
    "app.update.disabledForTesting": True,
    "app.normandy.enabled": False,
    "extensions.update.enabled": False,
    "datareporting.policy.dataSubmissionEnabled": False,
    "datareporting.healthreport.uploadEnabled": False,
    "toolkit.telemetry.enabled": False,
    "dom.w3c_touch_events.enabled": 1,
    "ui.useOverlayScrollbars": 1,
}
# The page's policy forbids every request, so an attempt at one shows as a violation.
_NOTE_TROUBLE = """() => {
    window.trouble = [];
    addEventListener("error", event => trouble.push(event.message));
    addEventListener("securitypolicyviolation", event => trouble.push(event.violatedDirective));
}"""
_FIND = """
    const [selector, text] = arguments;
    const shown = [...document.querySelectorAll(selector)].filter(element => element.checkVisibility());
    const element = shown.find(element => element.textContent.trim().startsWith(text));
    element.scrollIntoView({block: "center"});
    return element;
"""
_TEXTS = """
    return [...document.querySelectorAll(arguments[0])]
        .filter(element => element.getClientRects().length && element.checkVisibility())
        .map(element => (element.innerText ?? element.textContent).replace(/\\s+/g, " ").trim());
"""


def start_chromium():
    """Return a driver, or None if the browser or its driver is not on the PATH."""
    browser = shutil.which("chromium")
    driver = shutil.which("chromedriver")
    if not browser or not driver:
        return None
    options = webdriver.ChromeOptions()
    options.binary_location = browser
    options.enable_bidi = True
    for flag in _CHROMIUM_FLAGS:
        options.add_argument(flag)
    if hasattr(os, "geteuid") and os.geteuid() == 0:
        options.add_argument("--no-sandbox")
    return webdriver.Chrome(options=options, service=webdriver.ChromeService(driver))


def start_firefox():
    """Return a driver, or None if the browser or its driver is not on the PATH."""
    browser = shutil.which("firefox-esr") or shutil.which("firefox")
    driver = shutil.which("geckodriver")
    if not browser or not driver:
        return None
    options = webdriver.FirefoxOptions()
    options.binary_location = browser
    options.enable_bidi = True
    options.add_argument("-headless")
    for name, value in _FIREFOX_PREFERENCES.items():
        options.set_preference(name, value)
    return webdriver.Firefox(options=options, service=webdriver.FirefoxService(driver))


class Tab:
    """What a reader can see and do."""

    def __init__(self, driver, folder):
        self.driver = driver
        self._folder = folder
        self._numbers = count()
        self._width_px = None
        driver.script.pin(_NOTE_TROUBLE)

    def open(self, html, width_px=PHONE_PX):
        file = self._folder / f"{next(self._numbers)}.html"
        file.write_text(html, encoding="utf-8")
        if width_px != self._width_px:
            size = {"width": width_px, "height": _HEIGHT_PX}
            self.driver.browsing_context.set_viewport(
                context=self.driver.current_window_handle, viewport=size
            )
            self._width_px = width_px
        self.driver.get(file.as_uri())
        return self

    def run(self, script, *arguments):
        return self.driver.execute_script(script, *arguments)

    def texts(self, selector):
        """Return the text of each matching element that is on show."""
        return self.run(_TEXTS, selector)

    def text(self, selector):
        [text] = self.texts(selector)
        return text

    def row(self, table, start):
        """Return the one row of a table that starts with these words."""
        [row] = [text for text in self.texts(f"{table} tr") if f"{text} ".startswith(f"{start} ")]
        return row

    def tiles(self, within="[data-slot=answer] >"):
        return dict(zip(self.texts(f"{within} .tiles dt"), self.texts(f"{within} .tiles dd"), strict=True))

    def boxes(self, selector):
        """Return where each matching element lies on the screen."""
        script = (
            "return [...document.querySelectorAll(arguments[0])].map(e => e.getBoundingClientRect().toJSON())"
        )
        return self.run(script, selector)

    def styles(self, selector, name):
        script = (
            "return [...document.querySelectorAll(arguments[0])].map(e => getComputedStyle(e)[arguments[1]])"
        )
        return self.run(script, selector, name)

    def find(self, selector, text=""):
        """Scroll to the first matching element whose text starts so, and return it."""
        return self.run(_FIND, selector, text)

    def click(self, selector, text=""):
        self.find(selector, text).click()

    def tap(self, selector, text=""):
        """Touch an element with a finger, and wait for the click that the browser makes of that."""
        element = self.find(selector, text)
        self.run("window.tapped = false; addEventListener('click', () => window.tapped = true, {once: true})")
        finger = ActionBuilder(self.driver, mouse=PointerInput("touch", "finger"), duration=0)
        finger.pointer_action.move_to(element).pointer_down().pointer_up()
        finger.perform()
        WebDriverWait(self.driver, 20, poll_frequency=0.02).until(lambda _: self.run("return window.tapped"))

    def leave_and_come_back(self):
        self.open("<!doctype html><title>Elsewhere</title>", self._width_px)
        self.driver.back()

    def count(self, selector):
        return len(self.driver.find_elements(By.CSS_SELECTOR, selector))

    def trouble(self):
        """Return the page's errors, what its policy refused, and whatever it loaded besides itself."""
        return self.run("return [...trouble, ...performance.getEntriesByType('resource').map(e => e.name)]")
