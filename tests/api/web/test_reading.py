"""A session reads like the conversation it was, and a page says only what the record knows."""

from playwright.sync_api import expect

from ingest.events.conversation import (
    ANSWER,
    REPLY,
    SUBAGENT_TASK,
    Command,
    Log,
    SessionDescribed,
    Usage,
    with_answer,
)
from ingest.events.files import Undo
from tests.harness.browser import PHONE, expect_in_sight
from tests.harness.history import Recording, long_ago

BROWSERS = ("chromium", "firefox")


def test_a_prompt_is_whole_on_a_phone_with_markdown_answers_and_subagents(tab, api, url):
    work = Recording()
    work.prompt("Please look into why the nightly export fails on the first of each month, " * 3 + "thanks")
    work.reply("## Plan\n\n- Read **both** logs\n\n|a|\n|-:|\n|1|\n\n<img src=x> [bad](javascript:alert(1))")
    work.add(Log, event_type=ANSWER, content=with_answer("Which log first?", "The older one"))
    for kind, text in ((SUBAGENT_TASK, "Read the {} log"), (REPLY, "Opened {}"), (REPLY, "Finished {}")):
        for agent in ("east", "west"):
            work.add(Log, event_type=kind, content=text.format(agent), agent_id=agent)
    work.send(api)
    tab.set_viewport_size(PHONE)
    tab.goto(url("/session", id=work.session))
    asked = tab.locator(".asked")
    asked.click()
    expect(tab.locator(".markdown li strong")).to_have_text("both")
    assert asked.evaluate(
        "text => text.scrollHeight <= text.clientHeight && text.innerText.endsWith('thanks')"
    )
    expect(tab.locator(".markdown td")).to_have_text("1")
    expect(tab.locator(".markdown :is(img, a[href], [style])")).to_have_count(0)
    expect(tab.locator(".answer")).to_contain_text("The older one")
    expect(tab.locator(".subagent > summary b")).to_have_text(["Read the east log", "Read the west log"])
    expect(tab.locator(".subagent").last.locator("li")).to_contain_text(["Opened west", "Finished west"])


def test_a_chronicles_form_saves_what_was_changed_and_can_be_cancelled(tab, api, url, shop):
    def edit(button, **fields):
        tab.get_by_text("Edit", exact=True).click()
        for label, text in fields.items():
            tab.get_by_label(label).fill(text)
        tab.get_by_role("button", name=button).click()

    tab.goto(url("/session", id=shop.first))
    edit("Cancel", Summary="Never mind")
    expect(tab.locator(".written")).to_be_visible()
    edit("Save", Tags="x" * 300, Unfinished="Kept through the refusal")
    expect_in_sight(tab.get_by_text("is too long. A tag can have 256 characters."))
    tab.get_by_label("Tags").fill("")
    tab.get_by_role("button", name="Save").click()
    expect(tab.locator(".written")).to_contain_text("Kept through the refusal")
    expect(tab.locator(".written")).not_to_contain_text("Never mind")
    tab.goto(url("/session", id=shop.first, prompt=1))
    edit("Save", Summary="", Key="")
    expect(tab.locator(".written")).to_contain_text("No summary yet")
    tab.go_back()
    expect(tab.locator(".turn[open]")).to_have_count(1)
    edit("Save", Tags="later")
    expect(tab.locator(".written .badge")).to_have_text("later")
    [chronicle] = api.get("/volundr/chronicles", session_id=shop.first)
    assert (chronicle["summary"], chronicle["key_changes"]) == ("", [])


def test_work_after_a_complete_chronicle_is_costed_reforged_and_chained_both_ways(tab, api, url):
    work = Recording(start=long_ago(minutes=5))
    work.prompt("Build the cart")
    work.add(Usage, message_id="1", output_tokens=10, cost="1.25")
    work.send(api)
    chronicle = api.post("/volundr/chronicles", session_id=work.session)
    api.request("PATCH", f"/volundr/chronicles/{chronicle['id']}", json={"status": "complete"})
    later = Recording(work.session, start=long_ago(seconds=0))
    later.prompt("Now add the coupons")
    later.add(Usage, message_id="2", output_tokens=10, cost="0.50")
    later.send(api)
    tab.goto(url("/session", id=work.session))
    expect(tab.locator(".figures")).to_contain_text("$1.75")
    expect(tab.get_by_role("button", name="Start a new draft")).to_be_visible()
    tab.get_by_role("button", name="Reforge").click()
    expect(tab.locator(".briefing")).to_contain_text("Now add the coupons")
    tab.locator(".chain a").click()
    expect(tab.get_by_role("button", name="Reforge again")).to_be_visible()
    tab.locator(".chain").get_by_role("link", name="(reforged)").click()
    expect(tab.locator(".briefing")).to_be_visible()


def test_a_prompt_says_whether_it_can_be_undone_or_was(tab, api, url):
    work = Recording()
    work.prompt("Stands")
    work.edit("/w/a.txt", None, b"a\n")
    work.prompt("Taken back")
    undone = work.edit("/w/b.txt", None, b"b\n")
    work.prompt("Secret")
    work.edit("/w/.env", b"A=1\n", b"A=2\n")
    work.prompt("Only talk")
    work.context = {}
    work.add(Undo, root="/w", change_ids=[undone])
    work.send(api)
    for number, said, commands in (
        (1, "To undo this prompt", 1),
        (2, "already undone", 0),
        (3, "cannot be undone", 0),
        (4, "Nothing is recorded", 0),
    ):
        tab.goto(url("/session", id=work.session, prompt=number))
        expect(tab.locator(".turn[open]")).to_contain_text(said)
        expect(tab.locator(".turn[open] .copyable")).to_have_count(commands)


def test_a_pasted_error_a_title_and_a_hash_each_lead_to_their_place(tab, api, url, shop):
    work = Recording()
    work.add(SessionDescribed, title="Tidy the ledger")
    work.prompt("Run it")
    work.add(Command, command="make", output="Error: NOT NULL constraint failed: users.email")
    work.send(api)
    for pasted, marked in (
        ("Error: NOT NULL constraint failed: users.email", "Error: NOT NULL"),
        ("Tidy the ledger", "Tidy"),
        ("abc1234", "abc1234"),
    ):
        tab.goto(url("/search"))
        tab.get_by_role("searchbox").fill(pasted)
        tab.get_by_role("button", name="Search").click()
        tab.locator(".result a").click()
        expect(tab.locator("#session mark").first).to_have_text(marked)
        expect_in_sight(tab.locator("#session mark").first)


def test_a_bad_address_gets_plain_words_and_a_way_on(tab, url, shop):
    tab.goto(url("/", since="31/7/2026", project="shop"))
    expect(tab.locator(".lead")).to_contain_text("like 2026-07-31")
    tab.get_by_role("link", name="Leave out the first date").click()
    expect(tab.locator(".session-row")).to_have_count(2)
    tab.goto(url("/file", path=shop.path, line="2-4"))
    expect(tab.locator(".chosen > a")).to_have_text(["2", "3", "4"])
    tab.goto(url("/file", path=shop.path, line=99))
    expect(tab.get_by_text("This version has no line 99: it has 5 lines.")).to_be_visible()
