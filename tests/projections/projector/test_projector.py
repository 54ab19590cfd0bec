import asyncio
import copy
import os

import asyncpg
import pytest

from ingest.events.conversation import Log
from ingest.events.files import Checkpoint, Edit
from ingest.log.reader import BATCH_BYTES
from ingest.refusals import UnavailableError
from projections.projector import rebuild as rebuilding
from projections.projector import worker
from projections.projector.rebuild import drop_abandoned_tables, rebuild, rebuild_outdated
from projections.projector.replay import Replay
from projections.projector.schemas import ASIDE, LIVE, VIEWS, clear_aside, create_tables, positions
from projections.projector.status import read_status
from projections.projector.verify import verify
from projections.queries.changes import ChangesQuestion, list_code_changes
from projections.queries.logs import LogsQuestion, list_terminal_logs
from projections.queries.scope import Databases, Views
from projections.views import logs as logs_view
from sql.connections import Lock
from tests.harness.processes import children_of


def views_of(pool):
    return Views(Databases(pool, pool), list(VIEWS.values()))


async def say(sink, *texts):
    await sink.append([sink.prepare(Log(event_type="x", content=text), "s") for text in texts])


async def read(pool, space="space", **options):
    scope = await views_of(pool).scope(space, "actor", **options)
    logs = (await list_terminal_logs(scope, LogsQuestion(limit=1000))).logs
    return [log.content for log in reversed(logs)], scope.freshness.incomplete


async def test_a_read_is_refused_rather_than_stale_unless_it_asks_for_that(pool, sink, monkeypatch):
    monkeypatch.setattr("projections.queries.scope.PATIENCE_SECONDS", 0.05)
    await say(sink, "a")
    with pytest.raises(UnavailableError, match="behind the log: logs"):
        await read(pool)
    assert await read(pool, eventual=True) == ([], set())


@pytest.mark.parametrize("fault", [lambda: 1 / 0, lambda: {b"\xff"}], ids=["in Python", "in Postgres"])
async def test_an_event_that_always_fails_is_set_aside_until_a_rebuild(pool, sink, start_projector, fault):
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(logs_view, "index_words", lambda text: fault() if text == "poison" else {text.encode()})
        await say(sink, "a", "b", "poison", "c")
        start_projector()
        assert await read(pool) == (["a", "b", "c"], {"logs"})
    assert await read(pool, "another space") == ([], set())
    scope = await views_of(pool).scope("space", "actor")
    await list_code_changes(scope, ChangesQuestion())
    assert scope.freshness.incomplete == set()
    assert [(event.view, event.position) for event in (await read_status(views_of(pool))).set_aside] == [
        ("logs", 3)
    ]

    await rebuild(pool, [VIEWS["logs"]])
    assert await read(pool) == (["a", "b", "poison", "c"], set())


async def test_an_undecodable_event_stops_neither_the_projector_nor_a_rebuild(pool, sink, start_projector):
    await sink.append([sink.prepare(Log(event_type="x"), "s")._replace(body=b"\xc1")])
    await say(sink, "after")
    start_projector()
    assert (await read(pool))[0] == ["after"]
    assert await rebuild(pool, list(VIEWS.values())) == 2


async def test_a_replay_goes_on_while_a_few_large_events_fill_its_batches(pool, sink):
    large = Checkpoint(path="/a.py", content=b"x" * (BATCH_BYTES // 4))
    await sink.append([sink.prepare(large, "s") for _ in range(9)])
    assert [position async for position in Replay(pool, LIVE, [VIEWS["checkpoints"]]).run(0)] == [4, 8, 9]


async def test_a_newer_event_pauses_the_worker_before_it(pool, sink, start_projector):
    await say(sink, "before")
    await sink.append([sink.prepare(Log(event_type="x"), "s")._replace(version=99)])
    await say(sink, "after")
    start_projector()
    while (await positions(pool, LIVE))["logs"] < 1:  # noqa: ASYNC110
        await asyncio.sleep(0.01)
    await asyncio.sleep(0.3)
    assert await read(pool, eventual=True) == (["before"], set())
    assert (await read_status(views_of(pool))).set_aside == []


async def test_a_database_error_is_retried_and_sets_nothing_aside(pool, sink, start_projector):
    await pool.execute("ALTER TABLE views.logs RENAME TO away")
    await say(sink, "a")
    start_projector()
    await asyncio.sleep(0.2)
    await pool.execute("ALTER TABLE views.away RENAME TO logs")
    assert await read(pool) == (["a"], set())


async def test_two_workers_apply_each_event_once_and_one_outlives_the_other(pool, sink, start_projector):
    first = start_projector()
    await say(sink, "a")
    await read(pool)
    start_projector()
    await say(sink, "b")
    first.cancel()
    await say(sink, "c")
    assert await read(pool) == (["a", "b", "c"], set())


async def test_a_read_that_deadlocks_with_a_switch_is_answered_after_it(pool, sink, start_projector):
    start_projector()
    await say(sink, "hello")
    await read(pool)
    scope = await views_of(pool).scope("space", "actor")
    both = "SELECT (SELECT count(*) FROM views.notes), (SELECT count(*) FROM views.undos)"
    async with pool.acquire() as switch, switch.transaction():
        await switch.execute("SET LOCAL deadlock_timeout = '1min'; LOCK views.undos")
        reading = asyncio.create_task(scope.freshness.fetch(frozenset(), both))
        while not await switch.fetch(
            "SELECT FROM pg_locks WHERE relation = 'views.undos'::regclass AND NOT granted"
        ):
            pass
        await switch.execute("LOCK views.notes")
    assert await reading == [(0, 0)]


async def test_reads_see_every_write_while_views_are_rebuilt(pool, sink, start_projector):
    assert await rebuild(pool, list(VIEWS.values())) == 0
    start_projector()

    async def rebuild_again_and_again():
        for views in (list(VIEWS.values()), [VIEWS["logs"]], [VIEWS["sessions"]]):
            await rebuild(pool, views)

    rebuilding = asyncio.create_task(rebuild_again_and_again())
    said = []
    while not rebuilding.done() and len(said) < 1000:
        said.append(str(len(said)))
        await say(sink, said[-1])
        assert (await read(pool))[0] == said
    await rebuilding
    assert await verify(pool, list(VIEWS.values())) == []


@pytest.mark.parametrize("is_reachable", [True, False])
async def test_a_rebuild_shares_its_work_with_a_second_process(
    pool, database_url, sink, monkeypatch, is_reachable
):
    await say(sink, "a", "b")
    split_here = []
    monkeypatch.setattr(rebuilding, "SECOND_PROCESS_EVENTS", 2)
    with monkeypatch.context() as patch:
        patch.setattr(logs_view, "index_words", lambda text: split_here.append(text) or {text.encode()})
        await rebuild(pool, list(VIEWS.values()), url=database_url if is_reachable else "no such thing")
    assert split_here == ([] if is_reachable else ["a", "b"])
    assert await read(pool) == (["a", "b"], set())
    assert await pool.fetchval("SELECT to_regclass('views.logs_by_word')")
    assert await verify(pool, list(VIEWS.values())) == []


async def test_the_second_process_ends_with_its_rebuild(pool, database_url, sink, monkeypatch):
    def second_processes():
        return children_of(os.getpid(), f"-m {rebuilding.__name__}")

    await say(sink, "a")
    monkeypatch.setattr(rebuilding, "SECOND_PROCESS_EVENTS", 1)
    async with pool.acquire() as blocker, blocker.transaction(), asyncio.timeout(20):
        await blocker.execute("LOCK state.session_owners")  # no replay can go on
        job = asyncio.create_task(rebuild(pool, list(VIEWS.values()), url=database_url))
        while not second_processes():  # noqa: ASYNC110
            await asyncio.sleep(0.05)
        job.cancel()
        await asyncio.wait([job])
        assert second_processes() == []


async def test_a_view_whose_version_rose_rebuilds_itself(pool, sink, start_projector, monkeypatch):
    old_worker = start_projector()
    await say(sink, "a")
    await read(pool)
    old_worker.cancel()
    await pool.execute("DELETE FROM views.logs")
    newer = copy.copy(VIEWS["logs"])
    newer.version += 1
    monkeypatch.setitem(VIEWS, "logs", newer)
    start_projector()
    await rebuild_outdated(pool)
    await say(sink, "b")
    assert (await read(pool))[0] == ["a", "b"]


async def test_verify_names_the_table_that_differs(pool, sink, start_projector):
    await sink.record(Edit(path="a.py", change_type="added"), "s")
    start_projector()
    await read(pool)
    await pool.execute("UPDATE views.changes SET lines_added = 7")
    assert [difference.table for difference in await verify(pool, list(VIEWS.values()))] == ["changes"]


async def test_upkeep_merges_the_text_index_and_changes_no_row(pool, sink, start_projector):
    await pool.execute("CREATE EXTENSION pgstattuple")
    await say(sink, *(f"word{number} and more of them" for number in range(worker.FEWEST_EVENTS)))
    start_projector()
    said, _ = await read(pool)
    async with asyncio.timeout(20):
        while await pool.fetchval("SELECT pending_pages FROM pgstatginindex('views.logs_by_word')"):  # noqa: ASYNC110
            await asyncio.sleep(0.05)
    assert await pool.fetchval("SELECT count(*) FROM views.logs") == len(said) == worker.FEWEST_EVENTS


async def test_statistics_follow_a_load_without_waiting_for_autovacuum(pool, sink, start_projector):
    await say(sink, *["word"] * worker.FIRST_ANALYSIS_AT)
    start_projector()
    async with asyncio.timeout(20):
        while not await pool.fetch("SELECT FROM pg_stats WHERE tablename = 'logs'"):  # noqa: ASYNC110
            await asyncio.sleep(0.05)
    estimate = await pool.fetchval("SELECT reltuples FROM pg_class WHERE oid = 'views.logs'::regclass")
    assert estimate == worker.FIRST_ANALYSIS_AT


async def test_a_replay_that_died_is_reported_and_its_tables_are_dropped(pool, database_url):
    async def tables_aside():
        return await pool.fetchval("SELECT count(*) FROM pg_tables WHERE schemaname = 'replay'")

    replayer = await asyncpg.connect(database_url)
    await replayer.execute("SELECT pg_advisory_lock($1, 0)", Lock.REPLAY_ASIDE)
    async with replayer.transaction():
        await clear_aside(replayer)
        await create_tables(replayer, ASIDE, VIEWS.values())
    sweeper = asyncio.create_task(drop_abandoned_tables(pool))
    await asyncio.sleep(0.2)
    status = await read_status(views_of(pool))
    assert (status.stopped_replay, status.views[0].replay_position) == (None, 0)
    assert await tables_aside()
    await replayer.close()
    async with asyncio.timeout(30):
        while await tables_aside():  # noqa: ASYNC110
            await asyncio.sleep(0.1)
    sweeper.cancel()
    status = await read_status(views_of(pool))
    assert (status.stopped_replay.position, status.views[0].replay_position) == (0, None)
    await rebuild(pool, [VIEWS["notes"]])
    assert (await read_status(views_of(pool))).stopped_replay is None
