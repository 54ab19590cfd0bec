import random
from datetime import UTC, datetime, timedelta

import pytest

from ingest.events.base import Place
from ingest.events.conversation import SessionDescribed
from projections.projector.replay import Replay
from projections.projector.schemas import LIVE, VIEWS
from projections.projector.verify import verify
from projections.queries.repositories import session_projects
from projections.queries.scope import Databases, Views
from projections.queries.sessions import SessionsQuestion, active_sessions, session_extent, session_facets
from tests.harness.history import Recording, ago
from tests.harness.server import LOCAL_USER
from tests.projections.projector.test_determinism import colliding_event


def sessions(api, **params):
    return {session["session_id"]: session for session in api.get("/sessions", **params)["sessions"]}


def test_registrations_merge(api):
    start = "2026-07-07T12:00:00Z"
    api.post("/sessions", session_id="s", ai_tool="claude", repo="github.com/team/app", start_time=start)
    reply = api.post(
        "/sessions/register", session_id="s", immorterm_id="t", ai_tool="", config={"plan": True}
    )
    assert reply == {"status": "registered", "session_id": "s"}
    expected = {"ai_tool": "claude-code", "project": "app", "started_at": start, "config": {"plan": True}}
    assert sessions(api, immorterm_id="t", ai_tool="claude")["s"].items() >= expected.items()


def test_any_event_makes_a_session_and_its_first_prompt_the_title(api):
    api.post("/code-changes", file_path="a.py", change_type="edit", session_id="s")
    for text in ("fix\nthe build", "and the tests"):
        api.post("/terminal-logs", event_type="user_prompt", content=text, session_id="s")
    assert (
        sessions(api)["s"].items() >= {"title": "fix the build", "edit_count": 1, "status": "alive"}.items()
    )


def test_later_activity_revives_a_session_but_a_late_old_event_does_not(api):
    ended = api.post("/sessions/end", session_id="s", exit_reason="clear")
    api.post("/terminal-logs", event_type="note", session_id="s", timestamp=ago(minutes=1))
    assert sessions(api, status="ended")["s"]["ended_at"] == ended["ended_at"]
    assert api.post("/sessions/heartbeat", sessions=["s", {"session_id": "other"}]) == {"status": "ok"}
    assert {name: session["ended_at"] for name, session in sessions(api, status="alive").items()} == {
        "s": None,
        "other": None,
    }


def test_quiet_sessions_are_idle_and_then_leave_the_default_list(api):
    api.post("/sessions", session_id="idle", start_time=ago(hours=1))
    api.post("/sessions", session_id="old", start_time=ago(hours=80))
    assert list(sessions(api)) == list(sessions(api, status="idle")) == ["idle"]
    assert list(sessions(api, hours_ago=100)) == ["idle", "old"]


def test_sessions_are_filtered_by_project_and_person(api):
    for session, place in (("here", Place(cwd="/work/shop")), ("there", Place(cwd="/work/blog"))):
        recording = Recording(session, place=place)
        recording.prompt("hello")
        recording.send(api)
    assert list(sessions(api, project="shop")) == ["here"]
    assert set(sessions(api, actor=LOCAL_USER)) == {"here", "there"}
    assert sessions(api, actor="someone else") == {}

    recording.add(SessionDescribed, place=Place(cwd="/tmp", remotes=("git@example.com:team/shop.git",)))
    recording.send(api)
    assert set(sessions(api, project="shop")) == {"here", "there"}


@pytest.mark.parametrize("seed", range(2))
async def test_stored_counts_of_sessions_agree_with_counting_them(pool, sink, seed):
    chance, start = random.Random(seed), datetime(2026, 3, 27, tzinfo=UTC)
    times = [start + timedelta(minutes=chance.randrange(4 * 1440)) for _ in range(150)]
    await sink.append(
        [sink.prepare(colliding_event(chance.choice), str(chance.randrange(40)), at) for at in times]
    )
    views = [VIEWS["sessions"], VIEWS["files"]]
    async for _ in Replay(pool, LIVE, views, batch_events=7).run(0, len(times)):
        pass
    assert await verify(pool, views) == []
    edges = sorted(start + timedelta(minutes=15 * quarter) for quarter in chance.sample(range(400), 12))
    question, counts = SessionsQuestion(hours_ago=0), []
    for horizon in (None, start):  # inside a window, sessions are counted one by one
        scope = await Views(Databases(pool, pool), views).scope("space", "actor")
        scope.horizon = horizon
        extent, active = await session_extent(scope, question), await active_sessions(scope, question, edges)
        counts.append((await session_facets(scope), extent, active, await session_projects(scope)))
    assert counts[0] == counts[1]
    assert max(period.total() for period in active) > 10
