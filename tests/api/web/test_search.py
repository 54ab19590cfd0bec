import re

from playwright.sync_api import expect

from tests.harness.history import Recording


def test_a_match_is_marked_in_context_and_leads_to_its_step(tab, url, shop):
    tab.goto(url("/"))
    tab.keyboard.press("/")
    tab.keyboard.type('"Connection refused"\n')
    expect(tab.locator(".snippet")).to_have_text("$ pytest -q connection refused by the till")
    expect(tab.locator("mark")).to_have_text("connection refused")
    tab.locator(".result a").click()
    expect(tab.locator("#prompt-2 .wanted .output")).to_be_visible()


def test_results_are_narrowed_by_kind(tab, url, shop):
    tab.goto(url("/search", q="hello"))
    expect(tab.locator(".snippet")).to_have_text(["Hello there", "Say hello"])
    tab.get_by_role("link", name="Prompts").click()
    expect(tab.locator(".snippet")).to_have_text(["Say hello"])
    tab.locator(".result a").click()
    expect(tab.locator("#prompt-1 .steps")).to_contain_text("Hello there")


def test_paths_are_found_by_any_literal_part(tab, url, shop):
    tab.goto(url("/search", q="SHOP\\car"))
    expect(tab.locator(".file-row")).to_contain_text("/work/shop/cart.py")
    expect(tab.locator(".file-row")).to_contain_text("2 edits in 2 sessions")
    for pattern in ("c_rt", "c%t"):
        tab.goto(url("/files", q=pattern))
        expect(tab.get_by_text("No path matches")).to_be_visible()


def test_paths_follow_the_operators(api, url):
    work = Recording()
    for name in ("/p/a.js", "/p/b.go", "/p/c.py"):
        work.edit(name, None, b"x\n")
    work.send(api)
    for query, names in (("a.js OR b.go", {"a.js", "b.go"}), ("p/ NOT .go", {"a.js", "c.py"})):
        assert set(re.findall(r"path=/p/(\w+\.\w+)", api.http.get(url("/search", q=query)).text)) == names


def test_a_paste_past_the_limit_is_searched_by_its_start(api, url):
    work = Recording()
    work.reply(pasted := " ".join(f"frame{number}" for number in range(300)))
    work.send(api)
    page = api.http.get(url("/search", q=pasted)).text
    assert ("<mark>frame0</mark>" in page, "only its first" in page) == (True, True)
