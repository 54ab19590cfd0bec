import html
import re

import pytest
from playwright.sync_api import expect

from ingest.events.base import Place
from tests.harness.history import Recording


def test_the_gutter_has_a_colour_for_each_session(tab, url, shop):
    tab.goto(url("/file", path="cart.py"))
    typed, *written = tab.locator(".line > a").evaluate_all(
        "links => links.map(link => getComputedStyle(link).borderLeftColor)"
    )
    assert written[0] == written[1] != written[2] == written[3]
    assert typed not in written
    expect(tab.locator(".intents a")).to_have_text(["Charge tax", "Add up the cart"])
    expect(tab.get_by_role("img", name="Edits per day")).to_be_visible()


@pytest.mark.parametrize("scripts", [True, False])
def test_a_line_shows_its_prompt_edit_commit_and_evidence(open_tab, server, url, shop, scripts):
    tab = open_tab(server, java_script_enabled=scripts)
    tab.goto(url("/file", path=shop.path))
    tab.get_by_role("link", name="3", exact=True).click()
    for text in ("exact", "Add up the cart", "item.price", "abc1234 Total the cart"):
        expect(tab.locator("#story")).to_contain_text(text)
    assert tab.url.endswith("line=3")
    tab.get_by_role("link", name="1", exact=True).click()
    expect(tab.locator("#story")).to_contain_text("No recorded agent wrote this line")


def test_the_keyboard_moves_between_lines(tab, url, shop):
    tab.goto(url("/file", path=shop.path, line=3))
    expect(tab.locator(".chosen > a")).to_be_focused()
    tab.keyboard.press("ArrowDown")
    tab.keyboard.press("Enter")
    expect(tab.locator("#story blockquote")).to_have_text("Charge tax")


def test_versions_are_stepped_through_and_compared(tab, url, shop):
    tab.goto(url("/file", path=shop.path))
    tab.get_by_role("link", name="Older").click()
    expect(tab.locator(".line")).to_have_count(3)
    tab.get_by_role("link", name="Compare").click()
    expect(tab.locator(".add")).to_have_count(2)
    tab.get_by_label("To version").select_option(shop.taxed)
    tab.get_by_role("button", name="Compare").click()
    expect(tab.locator(".add")).to_have_count(4)
    tab.goto(url("/file/compare", path=shop.path, old=shop.taxed, new=shop.added))
    expect(tab.locator(".remove")).to_contain_text(["def with_tax", "math.ceil"])


def test_versions_known_by_fragments_are_compared_edit_by_edit(tab, api, url):
    for diff in ("-one\n+two", "-two\n+three"):
        api.post("/code-changes", file_path="/a.txt", change_type="modified", diff_content=diff)
    tab.goto(url("/file/compare", path="/a.txt", old="original"))
    expect(tab.locator(".add")).to_have_text(["two", "three"])


@pytest.mark.parametrize(
    ("name", "after", "said"),
    [
        ("/a.png", b"\x89PNG\0\0", "not text"),
        ("/a.txt", b"", "is empty"),
        ("/a.txt", None, "deleted the file"),
        ("/.env", b"KEY=1\n", "is not recorded"),
    ],
)
def test_a_file_with_no_source_to_show_says_why(api, url, name, after, said):
    work = Recording()
    work.edit(name, b"before\n", after)
    work.send(api)
    assert said in api.http.get(url("/file", path=name)).text


def test_a_long_file_is_coloured_to_its_end_after_it_opens(tab, api, url):
    work = Recording()
    work.edit("/long.py", None, b"".join(b"x%d = [f(a, b), 'text']\n" % number for number in range(3000)))
    work.send(api)
    tab.goto(url("/file", path="/long.py", line=3000))
    expect(tab.locator(".chosen .s")).to_contain_text(["text"], timeout=30_000)
    expect(tab.locator(".chosen")).to_be_in_viewport()
    tab.keyboard.press("ArrowUp")
    tab.keyboard.press("Enter")
    expect(tab.locator("#story h2")).to_contain_text("Line 2,999")


def text_at(api, address):
    reply = api.http.get(address)
    assert reply.status_code == 200
    return " ".join(html.unescape(re.sub("<[^>]*>", "", reply.text)).split())


@pytest.mark.parametrize(
    ("after", "modes", "said"),
    [
        (b"a\r\nb\r\n", {}, "Only the line ends changed, from LF to CRLF, on 2 lines."),
        (b"a\nb", {}, "Only the newline at the end of the file was removed."),
        (b"a\nb\n", {"mode_before": 0o100644, "mode_after": 0o100755}, "from -rw-r--r-- to -rwxr-xr-x."),
        (b"a\r\nc\r\n", {}, "The line ends changed, from LF to CRLF, on 1 line."),
    ],
)
def test_a_change_that_lines_cannot_show_is_named(api, url, after, modes, said):
    work = Recording()
    work.edit("/a.txt", b"a\nb\n", after, **modes)
    work.send(api)
    for old in ("", "original"):
        assert said in text_at(api, url("/file/compare", path="/a.txt", old=old))


def test_a_comparison_says_whether_it_holds_a_change_by_hand(api, url):
    work = Recording()
    first = work.edit("/a.txt", None, b"one\n" + b"\n" * 9)
    work.edit("/a.txt", b"typed\n" + b"\n" * 9, b"typed\n" + b"\n" * 9 + b"two\n")
    work.send(api)
    alone, both = (text_at(api, url("/file/compare", path="/a.txt", old=old)) for old in ("", first))
    assert "The edit that made version 2" in alone
    assert "typed" not in alone
    assert "Version 1 → version 2" in both
    assert "typed" in both
    assert "This comparison includes those changes" in both


def test_fragments_are_compared_backwards_and_leave_a_line_undecided(tab, api, url):
    for number, diff in enumerate(("@@ -1,2 +1,2 @@\n kept\n-one\n+two", "@@ -2 +2 @@\n-two\n+three"), 1):
        api.post(
            "/code-changes", id=f"v{number}", file_path="/a.txt", change_type="modified", diff_content=diff
        )
    tab.goto(url("/file/compare", path="/a.txt", old="v2", new="v1"))
    expect(tab.locator(".hunk code")).to_have_text(["three", "two"])
    expect(tab.locator(".add code")).to_have_text("two")
    tab.goto(url("/file", path="/a.txt", line=1))
    expect(tab.locator("#story")).to_contain_text("The record cannot decide who wrote this line")


def test_a_long_or_deleted_file_is_shown_whole_or_says_what_is_on_other_pages(api, url):
    content, work = b"".join(b"row%d\n" % number for number in range(1, 20_501)), Recording()
    written = work.edit("/a.txt", None, content)
    work.edit("/a.txt", content, None)
    work.send(api)
    assert "Version 1 is recorded whole" in text_at(api, url("/file", path="/a.txt", page=2))
    for version in (written, ""):
        page = text_at(api, url("/file", path="/a.txt", version=version, page=2))
        assert "Lines 20,001 to 20,500 of 20,500" in page
        assert ("row20001" in page, "row20500" in page, "row20000" in page) == (True, True, False)
    assert "Untitled session 20,500" in text_at(api, url("/file", path="/a.txt", version=written, page=2))


def test_a_file_has_one_history_across_a_worktree_and_a_rename(api, url):
    body, remotes = b"".join(b"line number %d of the file\n" % n for n in range(9)), ("https://git.test/o/r",)
    work = Recording(place=Place(root="/clone", remotes=remotes))
    first = work.edit("/clone/old.txt", None, body)
    work.context["place"] = Place(root="/tree", remotes=remotes)
    work.edit("/tree/old.txt", body, body := body + b"more\n")
    left = work.edit("/tree/old.txt", body, None, tool_use_id="move")
    work.edit("/tree/new.txt", None, body, tool_use_id="move", moved_from="/tree/old.txt")
    work.edit("/tree/new.txt", body, body + b"last\n")
    other = b"".join(b"another text, row %d\n" % n for n in range(30))
    work.edit("/tree/draft.txt", None, other)
    work.prompt("Go on with the file that I renamed")
    work.edit("/tree/by_hand.txt", other, other + b"more\n")
    work.send(api)
    for path, version, number in (
        ("/clone/old.txt", "", 4),
        ("new.txt", first, 1),
        ("/tree/old.txt", left, 3),
    ):
        page = text_at(api, url("/file", path=path, version=version))
        assert f"Version {number} of 4" in page
        assert "Renamed from old.txt to new.txt in version 3" in page
        assert "deleted" not in page
    page = text_at(api, url("/file", path="by_hand.txt"))
    assert "Version 2 of 2" in page
    assert "Renamed, or copied, from draft.txt to by_hand.txt" in page
    assert "renamed to new.txt" in text_at(api, url("/session", id=work.session, prompt=0))
    assert text_at(api, url("/files", q="old.txt")).count("3 edits in 1 session, in 2 clones") == 1
