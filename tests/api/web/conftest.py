import os
from types import SimpleNamespace
from urllib.parse import urlencode

import pytest
from playwright.sync_api import expect

from ingest.events.base import Place
from ingest.events.conversation import Command, SessionEnded, Usage
from ingest.events.files import Commit
from tests.harness.browser import find_browser, launched
from tests.harness.history import Recording, long_ago

expect.set_options(timeout=15_000)

PATH = "/work/shop/cart.py"
TYPED = b"import math\n"
ADDED = TYPED + b"def total(items):\n    return sum(item.price for item in items)\n"
TAXED = ADDED + b"def with_tax(amount):\n    return math.ceil(amount * 1.2)\n"


def pytest_generate_tests(metafunc):
    """A module that sets BROWSERS runs in each of them."""
    if "browser" in metafunc.fixturenames and (names := getattr(metafunc.module, "BROWSERS", None)):
        metafunc.parametrize("browser", names, indirect=True, scope="module")


# Playwright keeps an event loop running, which must end before any asynchronous test begins.
@pytest.fixture(scope="module")
def browser(request):
    name = getattr(request, "param", "chromium")
    if not find_browser(name):
        if os.environ.get("BACKSTORY_TEST_REQUIRE_BROWSER"):
            pytest.fail(f"there is no {name} on the PATH")
        pytest.skip(f"this test of the web page needs {name} on the PATH")
    with launched(name) as browser:
        yield browser


@pytest.fixture
def open_tab(browser):
    """The test fails if a script fails, the policy blocks something or another host is asked."""
    contexts, faults = [], []

    def open_tab(server, **options):
        contexts.append(browser.new_context(base_url=server.url, **{"timezone_id": "UTC"} | options))
        tab = contexts[-1].new_page()
        tab.set_default_timeout(15_000)
        tab.on("pageerror", lambda error: faults.append(error))
        tab.on("console", lambda message: "Content Security" in message.text and faults.append(message.text))
        tab.on("request", lambda request: request.url.startswith(server.url) or faults.append(request.url))
        return tab

    yield open_tab
    for context in contexts:
        context.close()
    assert faults == []


@pytest.fixture
def tab(open_tab, server):
    return open_tab(server)


@pytest.fixture
def url(api):
    return lambda page, /, **values: f"{page}?{urlencode({'space': api.space, **values})}"


@pytest.fixture
def shop(api):
    """Two sessions of long ago, by two agents, that each added a function to one file."""
    first = Recording(start=long_ago(days=400), ai_tool="claude-code", place=Place(root="/work/shop"))
    first.prompt("Say hello")
    first.reply("Hello there")
    first.prompt("Add up the cart")
    first.add(Usage, message_id="m", output_tokens=1200)
    added = first.edit(PATH, TYPED, ADDED)
    first.add(
        Command, command="pytest -q", output="\x1b[31mconnection refused\x1b[0m by the till", exit_code=1
    )
    first.add(Commit, hash="abc1234" + "0" * 33, message="Total the cart", files=("cart.py",))
    first.add(SessionEnded)
    second = Recording(start=long_ago(days=398), ai_tool="codex", place=Place(root="/work/shop"))
    second.prompt("Charge tax")
    taxed = second.edit(PATH, ADDED, TAXED)
    api.deliver(*first.deliveries, *second.deliveries)
    return SimpleNamespace(first=first.session, second=second.session, path=PATH, added=added, taxed=taxed)
