"""Times the web page on a session of 10,000 events and a file of 10,000 lines."""

import random
import statistics
from contextlib import nullcontext
from urllib.parse import urlencode

from ingest.events.conversation import Command, Usage
from tests.bench import text
from tests.bench.stage import median_ms
from tests.harness.browser import find_browser, launched
from tests.harness.history import Recording, long_ago

SIZE = 10_000
LONG_FILE = "/work/shop/src/everything.py"
# From the start of the navigation to the end of the first frame after the whole page has loaded.
_STOPWATCH = """window.painted = new Promise(done => addEventListener("load", () =>
    requestAnimationFrame(() => setTimeout(() => done(performance.now())))))"""


def pages(stage):
    with stage.server() as server:
        for work, milliseconds in time_pages(server).items():
            stage.at_most(work, milliseconds, 500, "ms")


def time_pages(server, size=SIZE, runs=5):
    """The median milliseconds for each page: to serve it and, where there is a Chromium, to paint it."""
    # In one space, blame would follow the file's lines into the session's files, cut from the same text.
    talk, code, chance = server.new_space(), server.new_space(), random.Random(6)
    session = {"space": talk.space, "id": _long_session(talk, chance, size)}
    file = {"space": code.space, "path": _long_file(code, chance, size)}
    addresses = {
        f"a session of {size:,} events": ("/session", session),
        "the same with a prompt open": ("/session", session | {"prompt": 7}),
        f"a file of {size:,} lines": ("/file", file),
        "the same with a line chosen": ("/file", file | {"line": size // 2}),
    }
    figures = {}
    with launched("chromium") if find_browser("chromium") else nullcontext() as browser:
        tab = browser and browser.new_page()
        if tab:
            tab.add_init_script(_STOPWATCH)
        for name, (path, values) in addresses.items():
            url = f"{server.url}{path}?{urlencode(values)}"
            server.http.get(url).raise_for_status()
            figures[f"serve {name}"] = median_ms([lambda url=url: server.http.get(url)] * runs)
            if tab:
                figures[f"paint {name}"] = statistics.median(_painted_ms(tab, url) for _ in range(runs))
    return figures


def _painted_ms(tab, url):
    tab.goto(url)
    painted = tab.evaluate("window.painted")
    tab.wait_for_selector("[data-colours]", state="detached")  # or it would slow the next run
    tab.get_by_role("link", name="Search", exact=True).click()  # a light page to come from
    return painted


def _long_session(api, chance, events):
    work, files = Recording(ai_tool="claude-code"), {}
    while len(work.deliveries) < events:
        work.prompt(text.turn(chance))
        for step in chance.choices(["reply", "command", "edit", "usage"], [18, 25, 9, 38], k=40):
            if step == "reply":
                work.reply(text.turn(chance))
            elif step == "command":
                work.add(Command, command="pytest -q", output=text.output(chance), exit_code=0)
            elif step == "usage":
                work.add(Usage, message_id=str(len(work.deliveries)), output_tokens=chance.randrange(2000))
            else:
                path = f"/work/shop/src/module_{chance.randrange(60)}.py"
                _edit(work, chance, path, files.setdefault(path, text.lines(chance, 110)))
    _send(work, api)
    return work.session


def _long_file(api, chance, count):
    """Twenty sessions of five prompts, each of which rewrites a stretch of real Python."""
    lines = (text.code_lines() * 2)[:count]
    for number in range(20):
        work = Recording(start=long_ago(days=30 - number))
        for _ in range(5):
            work.prompt(text.turn(chance))
            _edit(work, chance, LONG_FILE, lines)
        _send(work, api)
    return LONG_FILE


def _edit(work, chance, path, lines):
    before, start = b"".join(lines), chance.randrange(len(lines))
    stretch = slice(start, start + chance.randint(1, 40))
    lines[stretch] = [line.rstrip() + b"  # %d\n" % chance.randrange(10**6) for line in lines[stretch]]
    work.edit(path, before, b"".join(lines))


def _send(work, api):
    for start in range(0, len(work.deliveries), 2000):
        api.deliver(*work.deliveries[start : start + 2000])
