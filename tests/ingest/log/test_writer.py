import asyncio
import subprocess
import sys
from collections import Counter

import asyncpg
import pytest

from ingest.events.conversation import Log
from ingest.log import writer as writer_module
from ingest.log.reader import read_rows
from ingest.refusals import InvalidError, UnavailableError
from sql.connections import Lock

WRITER_PROCESS = """
import asyncio, sys
from ingest.events.conversation import Log
from ingest.log.sink import Sink
from ingest.log.writer import Writer
from sql.connections import open_pool

async def main(url, name):
    async with open_pool(url) as pool, Writer.running(pool) as writer:
        sink = Sink(writer, "space", name)
        print(flush=True)
        input()
        for number in range(200):
            ids = [f"{name}-{number}", f"shared-{number}"]
            await sink.append([sink.prepare(Log(event_type="x"), None, own_id=(id,)) for id in ids])

asyncio.run(main(*sys.argv[1:]))
"""


def rows(sink, *ids):
    return [sink.prepare(Log(event_type="x"), None, own_id=(own,)) for own in ids]


async def stored(pool):
    return await pool.fetchval("SELECT count(*) FROM log.events")


async def test_a_reader_that_follows_positions_skips_nothing_from_several_writers(pool, database_url):
    commands = [
        [sys.executable, "-c", WRITER_PROCESS, database_url, f"writer{number}"] for number in range(3)
    ]
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE}
    writers = [await asyncio.create_subprocess_exec(*command, **pipes) for command in commands]
    for process in writers:
        await process.stdout.readline()
    finished = asyncio.gather(*(process.communicate(b"\n") for process in writers))
    followed = [0]
    while True:
        done = finished.done()
        batch = await read_rows(pool, followed[-1])
        followed += [row["position"] for row in batch]
        if done and not batch:
            break
    assert [process.returncode for process in writers] == [0, 0, 0]
    assert len(followed) - 1 == await stored(pool) == 4 * 200


async def test_each_request_in_a_batch_learns_its_own_duplicates(pool, sink):
    answers = await asyncio.gather(*(sink.append(rows(sink, *ids)) for ids in ("ab", "bcc", "d", "a")))
    assert answers == [[], [0, 2], [], [0]]
    assert await pool.fetchval("SELECT count(DISTINCT recorded_at) FROM log.events") == 1


async def test_a_crowd_is_committed_in_halves_and_in_order(pool, sink):
    sent = [rows(sink, str(number)) for number in range(64)]
    assert await asyncio.gather(*map(sink.append, sent)) == [[]] * 64
    stored = await pool.fetch("SELECT key::text, xmin::text FROM log.events ORDER BY position")
    assert [key for key, _ in stored] == [row.key for [row] in sent]
    assert list(Counter(transaction for _, transaction in stored).values()) == [32, 32]


async def test_a_row_that_postgres_rejects_does_not_harm_its_batch(pool, sink):
    bad = [rows(sink, "b")[0]._replace(session="\0")]
    appends = (sink.append(batch) for batch in (rows(sink, "a"), bad, rows(sink, "c")))
    first, refusal, last = await asyncio.gather(*appends, return_exceptions=True)
    assert (first, type(refusal), last, await stored(pool)) == ([], InvalidError, [], 2)


async def test_an_append_is_retried_when_its_connection_is_cut(pool, sink, database_url):
    blocker = await asyncpg.connect(database_url)
    await blocker.execute("SELECT pg_advisory_lock($1, 0)", Lock.APPEND)
    append = asyncio.create_task(sink.record(Log(event_type="x"), None))
    cut = """SELECT pg_terminate_backend(pid) FROM pg_stat_activity
             WHERE wait_event = 'advisory' AND datname = current_database()"""
    while not await blocker.fetch(cut):
        assert not append.done()
    await blocker.close()
    assert await append
    assert await stored(pool) == 1


async def test_a_full_queue_makes_writes_wait_and_then_refuses_them(pool, sink, monkeypatch):
    monkeypatch.setattr(writer_module, "QUEUE_BYTES", 1)
    async with pool.acquire() as blocker, blocker.transaction():
        await blocker.execute("SELECT pg_advisory_xact_lock($1, 0)", Lock.APPEND)
        accepted = [asyncio.create_task(sink.append(rows(sink, own))) for own in "ab"]
        await asyncio.sleep(0)
        monkeypatch.setattr(writer_module, "PATIENCE_SECONDS", 0.05)
        with pytest.raises(UnavailableError, match="queue is full"):
            await sink.append(rows(sink, "c"))
    assert await asyncio.gather(*accepted) == [[], []]
    assert await stored(pool) == 2


async def test_only_bulk_writers_wait_for_the_views(pool, sink, monkeypatch):
    monkeypatch.setattr(writer_module, "BULK_BACKLOG", 10)
    monkeypatch.setattr(writer_module, "BACKLOG_CHECK_ROWS", 10)
    await pool.execute("UPDATE state.progress SET advanced_at = now() + interval '1 hour'")
    await sink.append(rows(sink, *map(str, range(50))))
    bulk = asyncio.create_task(sink.append(rows(sink, *map(str, range(50, 100)))))
    await sink.append(rows(sink, "single"))
    assert not bulk.done()
    await pool.execute("UPDATE state.progress SET position = 51")
    assert await bulk == []


@pytest.mark.parametrize(
    "change", ["UPDATE log.events SET actor = ''", "DELETE FROM log.events", "TRUNCATE log.events"]
)
async def test_the_log_cannot_be_changed(pool, sink, change):
    await sink.append(rows(sink, "a"))
    with pytest.raises(asyncpg.RaiseError, match="append-only"):
        await pool.execute(change)


async def test_events_without_a_time_get_rising_ones(pool, sink):
    await sink.append(rows(sink, *"abc"))
    await sink.append(rows(sink, *"de"))
    times = [at for (at,) in await pool.fetch("SELECT happened_at FROM log.events ORDER BY position")]
    assert times == sorted(set(times))
