import pytest
from playwright.sync_api import expect

from ingest.events.conversation import PROMPT, Log
from tests.harness.history import Recording


@pytest.mark.parametrize("scripts", [True, False])
def test_a_prompt_opens_by_keyboard_onto_its_steps(open_tab, server, url, shop, scripts):
    tab = open_tab(server, java_script_enabled=scripts)
    tab.goto(url("/session", id=shop.first))
    expect(tab.get_by_role("img", name="1,200 tokens")).to_be_visible()
    expect(tab.locator(".touched")).to_contain_text("cart.py")
    tab.locator("#prompt-2 summary").press("Enter")
    if not scripts:
        tab.get_by_role("link", name="Show what happened").click()
    steps = tab.locator("#prompt-2 .steps > li")
    expect(steps).to_contain_text(["def total(items):", "exit 1", "abc1234 Total the cart"])
    expect(steps.locator(".add .k")).to_contain_text(["def", "return"])
    expect(steps.locator(".output")).to_have_text("$ pytest -q\nconnection refused by the till")
    assert "prompt=2" in tab.url


def test_a_prompts_undo_command_is_copied(open_tab, server, url, shop):
    tab = open_tab(server, permissions=["clipboard-read", "clipboard-write"])
    tab.goto(url("/session", id=shop.first, prompt=2))
    tab.get_by_role("button", name="undoes prompt 2").click()
    expect(tab.get_by_text("Copied")).to_be_visible()
    assert tab.evaluate("navigator.clipboard.readText()") == f"backstory undo {shop.first} --prompt 2"


def test_an_edit_stands_under_the_prompt_that_it_names(tab, api, url):
    work = Recording()
    work.edit("/early.txt", None, b"unasked\n")
    work.prompt("The slow one", prompt_id="slow")
    work.add(Log, event_type=PROMPT, content="Typed meanwhile", prompt_id="queued")
    change = work.edit("/late.txt", None, b"asked for\n")
    work.send(api)
    tab.goto(url("/session", id=work.session, event=change))
    expect(tab.locator("#prompt-1 .wanted")).to_contain_text("asked for")
    expect(tab.locator(".asked")).to_have_text(["Outside any prompt", "The slow one", "Typed meanwhile"])


def test_long_sessions_and_long_turns_come_in_parts(tab, api, url):
    work = Recording()
    for number in range(101):
        work.prompt(f"Prompt {number}")
    for number in range(101):
        work.reply(f"Reply {number}")
    work.send(api)
    tab.goto(url("/session", id=work.session))
    tab.get_by_role("link", name="Later prompts").click()
    tab.get_by_text("Prompt 100").click()
    tab.get_by_role("link", name="1 more step").click()
    expect(tab.locator(".steps .prose")).to_have_text([f"Reply {number}" for number in range(101)])


def test_posted_timeline_events_are_steps_too(tab, api, url):
    api.post("/volundr/chronicles/s/timeline", t=5, type="terminal", label="npm test", exit=1)
    tab.goto(url("/session", id="s", prompt=0))
    expect(tab.locator(".steps")).to_contain_text("npm test")


def test_editing_a_chronicle_writes_only_the_fields_that_changed(tab, api, url, shop):
    [chronicle] = api.get("/volundr/chronicles", session_id=shop.first)
    path = f"/volundr/chronicles/{chronicle['id']}"
    tab.goto(url("/session", id=shop.first))
    api.request("PATCH", path, json={"unfinished_work": "A teammate's note"}).raise_for_status()
    tab.get_by_text("Edit", exact=True).click()
    tab.get_by_label("Summary").fill("Carts add up.\nTax is next.")
    tab.get_by_label("Tags").fill("cart, money,")
    tab.get_by_role("button", name="Save").click()
    expect(tab.locator(".written")).to_contain_text("Tax is next.")
    expected = {"summary": "Carts add up.\nTax is next.", "unfinished_work": "A teammate's note"}
    assert api.get(path).items() >= (expected | {"tags": ["cart", "money"]}).items()


def test_reforging_leads_to_one_new_session_with_a_briefing_and_its_chain(tab, api, url, shop):
    tab.goto(url("/session", id=shop.first))
    with tab.expect_request("**/chronicle/reforge*") as sent:
        tab.get_by_role("button", name="Reforge").click()
    expect(tab.locator(".briefing")).to_contain_text("Add up the cart")
    expect(tab.locator(".chain li")).to_contain_text(["Say hello", "This session"])
    assert tab.request.post(sent.value.url, data=sent.value.post_data).url == tab.url
    assert api.get("/sessions", hours_ago=0)["count"] == 3


def test_a_session_with_no_chronicle_can_start_one(tab, url, shop):
    tab.goto(url("/session", id=shop.second))
    tab.get_by_role("button", name="Start a chronicle").click()
    expect(tab.get_by_role("button", name="Reforge")).to_be_visible()


def test_offline_the_page_says_so_and_a_form_keeps_what_was_typed(tab, api, url, shop):
    [chronicle] = api.get("/volundr/chronicles", session_id=shop.first)
    tab.goto(url("/session", id=chronicle["id"][:8]))
    tab.get_by_text("Edit", exact=True).click()
    tab.get_by_label("Summary").fill("Typed on a train")
    tab.context.set_offline(True)
    expect(tab.get_by_role("alert")).to_contain_text("cannot be reached")
    tab.get_by_role("button", name="Save").click()
    tab.context.set_offline(False)
    expect(tab.get_by_role("alert")).to_have_count(0)
    tab.get_by_role("button", name="Save").click()
    expect(tab.locator(".written")).to_contain_text("Typed on a train")
