from playwright.sync_api import expect

from tests.harness.postgres import fetch


def test_status_shows_rate_lag_events_set_aside_a_dead_replay_and_a_stopped_server(open_tab, start_server):
    server = start_server()
    api = server.new_space()
    idle = server.http.get("/pulse").text
    assert server.http.get("/pulse").text == idle
    api.post("/terminal-logs/batch", logs=[{"event_type": "note", "content": str(n)} for n in range(40)])
    api.get("/terminal-logs/list")
    assert server.http.get("/pulse").text != idle
    for statement in (
        "INSERT INTO state.set_aside VALUES ('somewhere', 'views', 'logs', 7, 'KeyError')",
        "INSERT INTO state.progress VALUES ('replay', 'logs', 1, '{}', 10)",
        "UPDATE state.progress SET position = 15, version = 1000000 WHERE view = 'commits'",
    ):
        fetch(server.database_url, statement)
    tab = open_tab(server)
    tab.goto("/status")
    expect(tab.get_by_role("img", name="with 40 events")).to_be_visible()
    expect(tab.locator("#stopped")).to_contain_text("stopped at 25%")
    expect(tab.get_by_text("Replaying")).to_have_count(0)
    expect(tab.get_by_role("row", name="commits behind 25")).to_be_visible()
    expect(tab.get_by_role("row", name="7 logs somewhere KeyError")).to_be_visible()
    assert "could not be read" in server.http.get("/search?space=somewhere&q=x").text
    expect(tab.get_by_role("row", name="logs up to date")).to_be_visible()
    server.stop()
    expect(tab.get_by_role("alert")).to_contain_text("cannot be reached")
    expect(tab.get_by_role("row", name="logs unknown")).to_be_visible()
    expect(tab.locator(".badge.good:visible")).to_have_count(0)
