from datetime import UTC, datetime

import pytest
from playwright.sync_api import expect

from ingest.events.conversation import Usage
from tests.harness.history import Recording


@pytest.fixture
def spent(api):
    for day, agent, model, cost in [
        (1, "codex", "large", "2.5"),
        (3, "codex", "small", "0.25"),
        (3, "gemini", "new", None),
    ]:
        work = Recording(start=datetime(2026, 7, day, 23, 30, tzinfo=UTC), ai_tool=agent, model=model)
        work.prompt("Add a cache")
        work.add(Usage, message_id="m", output_tokens=1500, cost=cost)
        work.edit("/a.py", None, b"a\nb\n")
        work.send(api)


@pytest.mark.usefixtures("spent")
def test_the_page_draws_the_figures_and_narrows_them(tab, url):
    tab.goto(url("/usage", zone="Asia/Tokyo"))
    figures, names = tab.locator(".figures dd"), tab.locator("tbody th")
    expect(figures).to_contain_text(["$2.75*", "4,500", "3", "3", "+6"])
    expect(tab.locator(".usage .notice")).to_contain_text("1,500 tokens with no known price (model: new)")
    expect(tab.get_by_role("img", name="The highest is 2 Jul 2026, with $2.50")).to_be_visible()
    expect(names).to_have_text(["large", "small", "new"])
    tab.get_by_role("link", name="Day", exact=True).click()
    tab.get_by_role("link", name="Lines", exact=True).click()
    tab.get_by_label("Agent").select_option("codex")
    tab.get_by_role("button", name="Filter").click()
    expect(names).to_have_text(["2026-07-04", "2026-07-02"])
    expect(tab.get_by_role("img", name="Lines per day")).to_be_visible()
    tab.get_by_role("link", name="2026-07-04").click()
    expect(figures.first).to_have_text("$0.25")


@pytest.mark.parametrize(
    ("query", "words"),
    [
        ({}, "No usage is recorded yet"),
        ({"model": "none"}, "Nothing matches"),
        ({"by": "year"}, "will not do as the grouping"),
        ({"since": "2026-02-01", "until": "2026-01-01"}, "comes before the first date"),
    ],
)
def test_an_empty_page_or_a_bad_address_says_so(server, url, query, words):
    assert words in server.http.get(url("/usage", **query)).text
