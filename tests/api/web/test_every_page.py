import re

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from playwright.sync_api import expect

from ingest.events.base import Place
from ingest.events.conversation import Command, Log, SessionEnded
from ingest.events.files import Commit
from tests.harness.history import Recording

MARKUP = """'"><img class=planted src=x>&amp;</textarea></title>{{7*7}}""" + "w" * 150


@pytest.fixture
def addresses(api, url):
    """Every view of a session in which each text, name and path looks like markup."""
    path, line = f"/work/{MARKUP}.html", f"{MARKUP}\n".encode()
    work = Recording(MARKUP, ai_tool=MARKUP, model=MARKUP, branch=MARKUP, place=Place(cwd=f"/{MARKUP}"))
    work.prompt(f"{MARKUP}\n{MARKUP}")
    work.reply(MARKUP)
    work.edit(path, b"old\n", line)
    work.add(Command, command=MARKUP, output=MARKUP)
    work.add(Log, event_type=MARKUP, content=MARKUP)
    work.add(Commit, hash="f" * 40, message=MARKUP, files=(path[6:],))
    work.add(SessionEnded)
    work.send(api)
    return [
        url("/", project=MARKUP),
        url("/"),
        url("/session", id=MARKUP, prompt=1),
        url("/file", path=path, line=1),
        url("/file/compare", path=path, old="original"),
        url("/usage", by="project", model=MARKUP),
        url("/files", q="planted"),
        url("/search", q="planted"),
        url("/search", q=MARKUP),
        url("/session", id=MARKUP[:-1]),
    ]


def test_recorded_text_stays_text_and_fits_a_narrow_screen(open_tab, server, addresses):
    tab = open_tab(server, viewport={"width": 340, "height": 700})
    for address in addresses:
        policy = tab.goto(address).headers["content-security-policy"]
        assert "default-src 'none'" in policy
        assert "unsafe" not in policy
        assert "<img class=planted" in tab.locator("main").text_content(), address
        assert tab.locator(".planted, [style]").count() == 0, address
        assert tab.evaluate("document.documentElement.scrollWidth") == 340, address


def test_the_page_follows_light_and_dark_mode(tab, url):
    tab.goto(url("/"))
    for scheme, is_light in (("light", True), ("dark", False)):
        tab.emulate_media(color_scheme=scheme)
        colour = tab.evaluate("getComputedStyle(document.body).backgroundColor")
        assert (int(re.search(r"\d+", colour)[0]) > 128) == is_light


def test_an_unknown_id_gets_a_page_that_helps(tab, url, shop):
    for address, said in (
        (url("/session", id="nobody"), "No session has the id nobody"),
        (url("/session", id=shop.first, prompt=3), "no prompt 3: it has 2"),
        (url("/file", path="nothing.py"), "No edit to nothing.py is recorded"),
        (url("/file", path=shop.path, version="v"), "has no version v"),
        ("/nowhere", "no page at this address"),
    ):
        assert tab.goto(address).status == 404
        expect(tab.locator("main")).to_contain_text(said)
        expect(tab.get_by_role("link", name="Go to sessions")).to_be_visible()


@pytest.mark.parametrize("headers", [{"Host": "example.com"}, {"Origin": "http://example.com"}])
def test_local_mode_refuses_other_sites(api, url, shop, headers):
    for address in (url("/"), url("/session", id=shop.first), "/pulse", "/sign-in", "/static/page.js"):
        reply = api.http.get(address, headers=headers)
        assert (reply.status_code, "Say hello" in reply.text) == (403, False)


def test_no_address_yields_a_server_error(api, url, shop):
    odd = [
        "",
        "0",
        "-1",
        "2",
        "999999",
        "9" * 30,
        "\0",
        "%",
        "é",
        "0001-01-01",
        "1970-01-01",
        "2199-12-31",
        "1_1",
    ]
    names = [
        "since",
        "until",
        "cursor",
        "page",
        "prompt",
        "part",
        "event",
        "line",
        "version",
        "old",
        "new",
        "q",
    ]
    pages = ["/", "/session", "/session/steps", "/file", "/file/line", "/file/compare", "/files", "/search"]

    @settings(max_examples=80)
    @given(st.sampled_from(pages), st.dictionaries(st.sampled_from(names), st.sampled_from(odd), max_size=4))
    def ask(page, values):
        address = url(page, **{"id": shop.first, "path": shop.path, "q": "cart"} | values)
        assert api.http.get(address).status_code in (200, 404, 422)

    ask()


def test_every_link_on_the_real_transcripts_leads_to_a_page(start_server, shared):
    server = start_server()
    server.cli_json("import", shared / "transcripts" / "claude-code" / "cli")
    seen, waiting = set(), ["/", "/files"]
    while waiting:
        reply = server.http.get(waiting.pop())
        assert reply.status_code == 200, reply.url
        links = re.findall(r'href="(/(?:session|file)[^"#]*)', reply.text)
        links = {
            link.replace("&amp;", "&") for link in links if not re.search(r"line=|version=|event=", link)
        }
        waiting += links - seen
        seen |= links
    assert len(seen) > 30
