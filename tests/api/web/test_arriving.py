"""An address names what it shows, a link lands on it, and what arrives meanwhile disturbs nothing."""

from datetime import UTC, datetime

from playwright.sync_api import expect

from ingest.events.conversation import Command
from tests.harness.browser import DESKTOP, PHONE, expect_in_sight
from tests.harness.history import Recording

BROWSERS = ("chromium", "firefox")


def line(tab, number):
    return tab.locator(".line").nth(number - 1)


def test_a_line_keeps_its_answer_when_an_edit_arrives(open_tab, server, tab, api, url):
    work = Recording()
    work.prompt("Write the first")
    work.edit("/a.txt", None, b"first\nsecond\n")
    work.send(api)
    tab.goto(url("/file", path="/a.txt"))
    work.prompt("Put one on top")
    work.edit("/a.txt", b"first\nsecond\n", b"top\nfirst\nsecond\n")
    work.send(api)
    expect(tab.locator("#news")).to_contain_text("1 newer version of this file arrived")
    line(tab, 1).click()
    expect(tab.locator("#story blockquote")).to_have_text("Write the first")

    recipient = open_tab(server)
    recipient.goto(tab.url)
    expect(recipient.locator(".chosen code")).to_have_text("first")
    expect(recipient.locator("#story blockquote")).to_have_text("Write the first")

    tab.reload()
    tab.get_by_role("link", name="Newer").click()
    expect(tab.locator("main > .facts")).to_contain_text("from Put one on top")
    expect(tab.locator(".chosen")).to_have_text("Write the first2first")
    line(tab, 1).click()
    expect(tab.locator("#story blockquote")).to_have_text("Put one on top")
    tab.get_by_role("link", name="Older").click()
    expect(tab.get_by_text("Line 1 of version 2 is not in this version")).to_be_visible()


def test_a_dated_link_shows_the_senders_list_in_any_zone(open_tab, server, api, url):
    for title, hour in (("Late", 20), ("Early", 2)):
        work = Recording(start=datetime(2026, 3, 1, hour, tzinfo=UTC))
        work.prompt(title)
        work.send(api)
    sender = open_tab(server, timezone_id="Asia/Tokyo")
    sender.goto(url("/"))
    expect(sender.locator(".zone")).to_have_text("Times are in Asia/Tokyo.")
    sender.get_by_label("From", exact=True).fill("2026-03-02")
    sender.get_by_role("button", name="Filter").click()
    expect(sender.locator(".title")).to_have_text(["Late"])
    recipient = open_tab(server, timezone_id="America/Chicago")
    recipient.goto(sender.url)
    expect(recipient.locator(".session-row")).to_contain_text(["05:00"])

    sender.go_back()
    expect(sender.locator(".title")).to_have_text(["Late", "Early"])
    expect(sender.get_by_label("From", exact=True)).to_have_value("")


def test_a_line_is_in_sight_by_link_after_back_and_after_reload(tab, api, url):
    work = Recording()
    work.prompt("Write it")
    work.edit("/long.txt", None, b"".join(b"%d %s\n" % (n, b"word " * (n % 50)) for n in range(900)))
    work.send(api)
    for viewport in (DESKTOP, PHONE):
        tab.set_viewport_size(viewport)
        tab.goto(url("/file", path="/long.txt", line=700 + viewport["width"] % 7))
        expect_in_sight(tab.locator(".chosen"))
        tab.locator(".chosen + .line").click()
        tab.get_by_role("link", name="Open in").click()
        expect_in_sight(tab.locator(".wanted"))
        tab.go_back()
        expect(tab.locator(".chosen > a")).to_have_text(str(701 + viewport["width"] % 7))
        expect_in_sight(tab.locator(".chosen"))
        tab.reload()
        expect_in_sight(tab.locator(".chosen"))


def test_a_result_opens_with_its_words_marked_and_in_sight(tab, api, url):
    hay, work = "Nothing to see here.\n\n" * 1200, Recording()
    work.prompt(f"{hay}Why is the operation not permitted?")
    for number in range(130):
        work.reply(f"Reply {number}")
    work.reply(f"{hay[:6000]}The **operation** not permitted")
    work.add(Command, command="ls", output=f"{hay}ls: Operation not permitted\n{hay}", agent_id="helper")
    work.send(api)
    for index, viewport in enumerate((PHONE, DESKTOP, PHONE)):
        tab.set_viewport_size(viewport)
        tab.goto(url("/search", q="“operation not permitted”"))
        tab.locator(".result a").nth(index).click()
        expect(tab.locator("main mark").last).to_contain_text("not permitted")
        expect_in_sight(tab.locator("main mark").first)


def test_back_returns_to_a_step_that_was_loaded_on_demand(tab, api, url):
    work = Recording()
    work.prompt("A short one")
    work.reply("Done")
    work.prompt("A long one")
    for number in range(150):
        work.reply(f"Reply {number}\n\n" + "and so on " * (number % 40))
    work.edit("/late.txt", None, b"late\n")
    work.reply("The end\n\n" * 40)
    work.send(api)
    tab.goto(url("/session", id=work.session[:8]))
    tab.locator("#prompt-1 summary").click()
    tab.get_by_text("A long one").click()
    tab.get_by_role("link", name="52 more steps").click()
    tab.get_by_role("link", name="File at this version").click()
    expect(tab.locator(".line")).to_have_count(1)
    tab.go_back()
    expect_in_sight(tab.get_by_role("link", name="File at this version"))
    expect(tab.locator("#prompt-1 .steps")).to_contain_text("Done")


def test_an_active_session_takes_in_steps_and_keeps_a_selection_and_a_form(tab, api, url):
    work = Recording()
    work.prompt("Keep going")
    work.reply("Select me")
    work.send(api)
    api.post("/volundr/chronicles", session_id=work.session)
    tab.goto(url("/session", id=work.session, prompt=1))
    tab.get_by_text("Edit", exact=True).click()
    tab.get_by_label("Tags").fill("half typed")
    tab.locator(".steps p").select_text()
    work.reply("A later step")
    work.prompt("A later prompt")
    work.send(api)
    expect(tab.locator(".asked")).to_have_text(["Keep going", "A later prompt"])
    expect(tab.locator(".steps p")).to_have_text(["Select me", "A later step"])
    assert tab.evaluate("getSelection().toString()").strip() == "Select me"
    expect(tab.get_by_label("Tags")).to_have_value("half typed")


def test_an_update_waits_for_a_click_that_has_begun(tab, api, url, shop):
    tab.goto(url("/"))
    tab.get_by_role("link", name="Charge tax").hover()
    tab.mouse.down()
    work = Recording()
    work.prompt("Newer than both")
    with tab.expect_response(lambda reply: "/?space=" in reply.url):
        work.send(api)
    tab.wait_for_timeout(300)
    tab.mouse.up()
    expect(tab.locator("h1")).to_have_text("Charge tax")
