"""The machine's own browsers, driven by Playwright, with their own calls to the network turned off."""

import shutil
from contextlib import contextmanager

from playwright.sync_api import expect, sync_playwright

from tests.harness.server import wait_until

PHONE, DESKTOP = {"width": 390, "height": 700}, {"width": 1280, "height": 720}

_PROGRAMS = {
    "chromium": ("chromium", "chromium-browser", "google-chrome"),
    "firefox": ("firefox-esr", "firefox"),
}
_CHROMIUM_FLAGS = [
    "--disable-background-networking",
    "--disable-component-update",
    "--disable-gpu",
    "--disable-quic",
    "--disable-sync",
    "--no-first-run",
]
_FIREFOX_PREFERENCES = {
    "app.normandy.enabled": False,
    "app.update.disabledForTesting": True,
    "datareporting.policy.dataSubmissionEnabled": False,
    "dom.push.connection.enabled": False,
    "network.captive-portal-service.enabled": False,
    "network.connectivity-service.enabled": False,
    "network.dns.disabled": True,  # the tests' servers are reached by number
    "network.trr.mode": 5,
    "toolkit.telemetry.enabled": False,
}


def find_browser(name):
    return next(filter(None, map(shutil.which, _PROGRAMS[name])), None)


@contextmanager
def launched(name):
    program = find_browser(name)
    with sync_playwright() as playwright:
        if name == "firefox":  # this channel is a stock Firefox, driven by WebDriver BiDi
            browser = playwright.firefox.launch(
                channel="moz-firefox", executable_path=program, firefox_user_prefs=_FIREFOX_PREFERENCES
            )
        else:
            browser = playwright.chromium.launch(executable_path=program, args=_CHROMIUM_FLAGS)
        try:
            yield browser
        finally:
            browser.close()


def expect_in_sight(locator):
    """The element's first line lies inside the window, and nothing covers it."""
    is_seen = """element => {
        const {left, top, bottom} = element.getClientRects()[0];
        const topmost = document.elementFromPoint(left + 2, Math.min(top + 8, bottom - 1));
        return top >= 0 && element.contains(topmost);
    }"""
    expect(locator).to_be_visible()
    wait_until(lambda: locator.evaluate(is_seen), 10)
