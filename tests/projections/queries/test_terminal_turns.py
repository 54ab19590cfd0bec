from datetime import timedelta

import pytest

from tests.harness.history import long_ago

START = long_ago(hours=2)


def at(minute):
    return (START + timedelta(minutes=minute)).isoformat()


def daemon_reports(api, *turns):
    common = {"session_name": "shop-ai-t1", "event_type": "turn"}
    events = [
        common | {"timestamp": at(minute), "role": role, "content": text} for minute, role, text in turns
    ]
    api.post("/terminal-logs/batch", events=events)


def session_edits(api, session, start, *minutes):
    api.post("/sessions", session_id=session, immorterm_id="t1", start_time=at(start))
    for minute in minutes:
        api.post(
            "/code-changes", session_id=session, file_path="/p/a.py", change_type="edit", timestamp=at(minute)
        )


def messages(volundr, session):
    return [
        event["label"] for event in volundr.get(f"/chronicles/{session}/timeline", type="message")["events"]
    ]


@pytest.fixture
def two_sessions(api):
    session_edits(api, "early", 10, 12, 20)
    session_edits(api, "late", 30, 40)
    daemon_reports(
        api,
        (5, "user", "Before any session"),
        (11, "user", "Add a cache"),
        (13, "assistant", "Cached."),
        (25, "user", "Between the two"),
        (31, "user", "Rename it"),
    )


@pytest.mark.usefixtures("two_sessions")
def test_a_turn_belongs_to_the_session_that_was_under_way_in_its_terminal(api, volundr):
    assert [session["title"] for session in api.get("/sessions")["sessions"]] == ["Rename it", "Add a cache"]
    assert messages(volundr, "early") == ["Add a cache", "Cached."]
    page = api.http.get("/session", params={"space": api.space, "id": "early", "prompt": 1}).text
    assert 'id="undo-1"' in page
    assert "Cached." in page


@pytest.mark.usefixtures("two_sessions")
def test_a_chronicle_keeps_up_with_the_terminal(api, volundr):
    api.post("/volundr/chronicles", session_id="early")
    assert volundr.chronicle("early")["summary"] == "Add a cache\nLast reply: Cached."
    daemon_reports(api, (19, "assistant", "Tested too."))
    assert volundr.chronicle("early")["summary"] == "Add a cache\nLast reply: Tested too."


@pytest.mark.usefixtures("two_sessions")
def test_a_turn_that_could_be_of_two_sessions_is_of_neither(api, volundr):
    session_edits(api, "beside", 12.5, 14)
    assert messages(volundr, "early") == ["Add a cache"]
    assert messages(volundr, "beside") == []


@pytest.mark.usefixtures("two_sessions")
def test_a_sessions_own_prompts_are_not_repeated(api, volundr):
    api.post(
        "/terminal-logs",
        session_id="early",
        event_type="user_prompt",
        content="Add a cache!",
        timestamp=at(11),
    )
    assert messages(volundr, "early") == ["Add a cache!", "Cached."]


def test_an_edit_gets_the_terminals_latest_prompt_whichever_session_holds_it(api):
    for session, start, minute in (("long", 0, 8), ("short", 2, 3)):
        session_edits(api, session, start)
        api.post(
            "/terminal-logs",
            session_id=session,
            event_type="user_prompt",
            content=session,
            timestamp=at(minute),
        )
    daemon_reports(api, (1, "user", "first"), (11, "user", "last"))
    session_edits(api, "silent", 1.5, 1.5, 4, 9, 12)
    [group] = api.get("/code-changes/explain", file_path="/p/a.py")["code_changes_by_terminal"]
    assert [edit["prompt"] for edit in group["edits"]] == ["last", "long", "short", "first"]
