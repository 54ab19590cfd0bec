from datetime import UTC, datetime

from playwright.sync_api import expect

from ingest.events.base import Place
from tests.harness.history import Recording


def record(api, title, **context):
    recording = Recording(**context)
    recording.prompt(title)
    recording.send(api)


def test_an_empty_page_says_how_to_begin_and_then_shows_what_arrives(tab, api, url):
    tab.clock.install()
    tab.goto(url("/"))
    expect(tab.locator(".copyable code")).to_have_text(["backstory install", "backstory import"])
    record(api, "The first")
    tab.clock.run_for(2000)
    expect(tab.locator(".title")).to_have_text(["The first"])


def test_an_open_list_takes_in_new_sessions_and_keeps_the_focus(tab, api, url):
    record(api, "The first")
    tab.clock.install()
    tab.goto(url("/"))
    tab.get_by_role("link", name="The first").focus()
    record(api, "The second")
    tab.clock.run_for(2000)
    expect(tab.locator(".title")).to_have_text(["The second", "The first"])
    expect(tab.get_by_role("link", name="The first")).to_be_focused()


def test_old_sessions_are_listed_newest_first_and_filtered(tab, api, url, shop):
    record(api, "Write a post", ai_tool="codex", place=Place(cwd="/work/blog"))
    tab.goto(url("/"))
    expect(tab.locator(".title")).to_have_text(["Write a post", "Charge tax", "Say hello"])
    expect(tab.get_by_role("img", name="Active sessions per week")).to_be_visible()
    tab.get_by_label("Project").select_option("shop")
    tab.get_by_label("Agent").select_option("Codex")
    tab.get_by_role("button", name="Filter").click()
    expect(tab.locator(".title")).to_have_text(["Charge tax"])
    tab.goto(url("/", person="someone else"))
    expect(tab.get_by_text("No session matches")).to_be_visible()


def test_a_bar_leads_to_its_day_in_the_readers_zone(open_tab, server, api, url):
    record(api, "Late", start=datetime(2026, 3, 1, 20, tzinfo=UTC))
    record(api, "Early", start=datetime(2026, 3, 1, 2, tzinfo=UTC))
    tab = open_tab(server, timezone_id="Asia/Tokyo")
    tab.goto(url("/"))
    tab.reload()
    tab.locator("svg a", has_text="2 Mar 2026: 1 session").click()
    expect(tab.locator(".title")).to_have_text(["Late"])
    expect(tab.locator(".session-row")).to_contain_text("05:00")


def test_older_sessions_are_on_later_pages(tab, api, url):
    for number in range(51):
        record(api, f"Task {number}")
    tab.goto(url("/"))
    tab.get_by_role("link", name="Older").click()
    expect(tab.locator(".title")).to_have_text(["Task 0"])


def test_local_mode_switches_between_all_spaces(tab, server, api, url, shop):
    other = server.new_space()
    other.post("/terminal-logs", event_type="note", content="no session")
    other.get("/terminal-logs/list")
    tab.goto(f"/?space={other.space}")
    tab.get_by_label("Space:").click()
    tab.locator(".menu").get_by_role("link", name=api.space).click()
    expect(tab.locator(".title")).to_have_count(2)
    expect(tab.locator(".menu a", has_text=other.space)).to_have_count(1)


def test_a_first_bar_counts_what_its_link_lists(tab, api, url):
    for title, day in (("Before the filter", 3), ("Inside it", 5)):
        record(api, title, start=datetime(2026, 3, day, 12, tzinfo=UTC))
    tab.goto(url("/", since="2026-03-04", until="2026-09-01"))
    tab.locator("svg a", has_text="4 Mar 2026 to 8 Mar 2026: 1 session").click()
    expect(tab.locator(".title")).to_have_text(["Inside it"])


def test_a_project_leads_to_its_sessions_and_files(tab, api, url, shop):
    blog = Recording(place=Place(cwd="/work/blog"))
    blog.edit("/work/blog/post.md", None, b"Hello\n")
    blog.send(api)
    tab.goto(url("/projects"))
    expect(tab.locator(".projects li")).to_contain_text(["blog", "2 sessions"])
    tab.get_by_role("link", name="shop").click()
    expect(tab.locator(".title")).to_have_text(["Charge tax", "Say hello"])
    tab.get_by_role("link", name="Files of shop").click()
    expect(tab.locator(".path b")).to_have_text(["cart.py"])
