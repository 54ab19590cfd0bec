"""A stored timeline or draft is always what a read would have worked out."""

import random
from datetime import UTC, datetime, timedelta

import pytest
from msgspec.structs import replace

from ingest.erasure.erasing import Target
from ingest.events.conversation import PROMPT, REPLY, Command, Log, SessionDescribed, SessionEnded
from ingest.events.files import Commit, Edit
from ingest.log.reader import read_head
from ingest.log.sink import Sink
from ingest.log.writer import Writer
from ingest.refusals import NotFoundError
from projections.projector import summarizer
from projections.projector.purge import forget
from projections.projector.rebuild import rebuild
from projections.projector.replay import Replay
from projections.projector.schemas import LIVE, VIEWS, positions
from projections.projector.verify import verify
from projections.queries.chronicles.answers import ChroniclesQuestion, list_chronicles
from projections.queries.reasons import BRIEFING_OPENING
from projections.queries.scope import Databases, Views
from projections.queries.timeline import TimelineQuestion, get_timeline
from tests.harness.postgres import fetch
from tests.harness.server import wait_until
from tests.projections.projector.test_determinism import colliding_event

ALL = list(VIEWS.values())
NOW = datetime.now(UTC)
HASH = "abcdef1" + "0" * 33


def said(text, event_type=PROMPT, **fields):
    return Log(event_type=event_type, content=text, source="transcript", **fields)


async def catch_up(pool):
    async for _ in Replay(pool, LIVE, ALL).run(
        min((await positions(pool, LIVE)).values()), await read_head(pool)
    ):
        pass


async def settle(pool):
    await catch_up(pool)
    while await summarizer.fill_some(pool, quiet_seconds=0):
        pass


async def stored_sessions(pool):
    return {
        name for (name,) in await pool.fetch("SELECT session FROM views.summaries WHERE timeline IS NOT NULL")
    }


async def answers(pool, sessions, tier="pro"):
    scope = await Views(Databases(pool, pool), ALL, tier).scope("space", "actor")
    found = {"chronicles": await list_chronicles(scope, ChroniclesQuestion())}
    for session in sessions:
        try:
            found[session] = await get_timeline(scope, TimelineQuestion(session_id=session))
        except NotFoundError:
            found[session] = None
    return found


async def checked_answers(pool, sessions, tier="pro"):
    """Asks again with the summaries hidden, and expects the same."""
    found = await answers(pool, sessions, tier)
    await pool.execute("UPDATE views.summaries SET edits = -1 - edits")
    assert await answers(pool, sessions, tier) == found
    await pool.execute("UPDATE views.summaries SET edits = -1 - edits")
    return found


@pytest.mark.parametrize("seed", range(2))
async def test_any_history_reads_the_same_with_summaries_and_without(pool, sink, seed):
    chance, sessions, ever_stored = random.Random(seed), "stuv", set()
    for _ in range(25):
        for _ in range(chance.randint(1, 5)):
            event, session = colliding_event(chance.choice), chance.choice([*sessions, None])
            if isinstance(event, Commit):
                event = replace(
                    event, contributing_sessions=tuple(chance.sample(sessions, chance.randrange(3)))
                )
            hours = 80 if session == "v" and chance.random() < 0.3 else 1
            await sink.append(
                [sink.prepare(event, session, NOW - timedelta(hours=hours, seconds=chance.randrange(40)))]
            )
        await catch_up(pool)
        await checked_answers(pool, sessions, chance.choice(["pro", "free"]))
        await settle(pool)
        ever_stored |= await stored_sessions(pool)
    assert ever_stored == set(sessions)
    assert await verify(pool, ALL) == []


_EDIT = {"path": "/a/x.py", "change_type": "modified", "tool_use_id": "call"}
_BRIEFING = f"{BRIEFING_OPENING}\n## The last session (2026-01-01, id other)"


@pytest.mark.parametrize(
    ("own", "later", "session"),
    [
        ([], Commit(hash=HASH, message="Named", contributing_sessions=("s",)), None),
        ([Commit(hash=HASH[:7], source="transcript")], Commit(hash=HASH, message="In full"), None),
        ([Commit(hash=HASH[:5], source="transcript")], Commit(hash=HASH, message="In full"), None),
        ([], Log(event_type=PROMPT, content="Typed into the terminal", terminal="t"), None),
        ([Edit(**_EDIT, diff=b"+x\n", source="transcript")], Edit(**_EDIT, patch=[], source="hook"), "fork"),
        ([said(_BRIEFING), said("Shall I?", REPLY), said("yes")], said("Add retries to the client"), "other"),
    ],
    ids=["named", "full hash", "very short hash", "terminal", "moved edit", "briefing"],
)
async def test_an_event_outside_a_session_can_change_its_summary(pool, sink, own, later, session):
    events = [SessionDescribed(terminal="t"), *own, SessionEnded()]
    times = [NOW - timedelta(seconds=60 - number) for number in range(len(events))]
    await sink.append([sink.prepare(event, "s", at) for event, at in zip(events, times, strict=True)])
    await settle(pool)
    before = await answers(pool, "s")
    await sink.append([sink.prepare(later, session, times[0])])
    await catch_up(pool)
    after = await checked_answers(pool, "s")
    after["chronicles"] = [one for one in after["chronicles"] if one.session_id == "s"]
    assert after != before


@pytest.mark.parametrize(("actor", "session"), [("actor", "fork"), ("teammate", "s")])
async def test_a_transcript_outside_a_session_takes_no_command_from_it(pool, sink, actor, session):
    command = {"command": "make", "tool_use_id": "call"}
    await sink.record(Command(**command, source="hook"), "s")
    await settle(pool)
    async with Writer.running(pool) as writer:
        await Sink(writer, "space", actor).record(
            Command(**command, exit_code=1, source="transcript"), session
        )
    await catch_up(pool)
    assert "make" in [event.label for event in (await checked_answers(pool, "s"))["s"].events]


async def test_the_window_hides_a_commit_that_stands_in_for_a_sessions_own(pool, sink):
    await sink.append([sink.prepare(Commit(hash=HASH, message="Old"), None, NOW - timedelta(days=9))])
    await sink.record(Commit(hash=HASH[:7], message="New", source="transcript"), "s")
    await settle(pool)
    assert await stored_sessions(pool) == {"s"}
    found = [(await answers(pool, "s", tier))["s"].commits[0].msg for tier in ("pro", "free")]
    assert found == ["Old", "New"]


@pytest.mark.parametrize("meanwhile", ["an event", "an erasure"])
async def test_a_summary_is_dropped_if_the_views_moved_while_it_was_made(pool, sink, monkeypatch, meanwhile):
    await sink.record(said("Add retries"), "s")
    await catch_up(pool)
    work_out = summarizer._summaries

    async def overtaken(*arguments):
        rows = await work_out(*arguments)
        if meanwhile == "an erasure":
            await forget(pool, Target(session="s"))
        else:
            await sink.record(said("Add more"), "s")
            await catch_up(pool)
        return rows

    monkeypatch.setattr(summarizer, "_summaries", overtaken)
    assert not await summarizer.fill_some(pool, quiet_seconds=0)
    assert await stored_sessions(pool) == set()


async def test_verify_finds_a_wrong_summary_and_any_rebuild_drops_it(pool, sink):
    await sink.append([sink.prepare(said(f"Write the {name}"), name) for name in ("parser", "lexer")])
    await settle(pool)
    await pool.execute(
        "UPDATE views.summaries SET draft = (SELECT draft FROM views.summaries WHERE session = 'lexer')"
    )
    assert [chronicle.summary for chronicle in (await answers(pool, []))["chronicles"]] == [
        "Write the lexer"
    ] * 2
    assert [(each.view, each.live_rows, each.replayed_rows) for each in await verify(pool, ALL)] == [
        ("summaries", 2, 1)
    ]
    await rebuild(pool, [VIEWS["logs"]])
    assert await stored_sessions(pool) == set()


def test_a_server_stores_the_summary_of_a_session_that_has_ended(start_server):
    server = start_server()
    server.api().post("/sessions", session_id="s")
    server.api().post("/sessions/end", session_id="s")
    wait_until(lambda: fetch(server.database_url, "SELECT FROM views.summaries WHERE draft IS NOT NULL"))
