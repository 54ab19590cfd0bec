import asyncio
import hashlib
from datetime import UTC, datetime, timedelta

import asyncpg
import pytest

from ingest.erasure.erasing import Target, erase, record_erasures
from ingest.erasure.needle import Needle
from ingest.events.base import Erased, Erasure
from ingest.events.conversation import PROMPT, Log
from ingest.log.reader import NewerEventError, decode_all, read_log
from ingest.log.sink import Sink
from ingest.log.writer import Writer
from ingest.masking.judging import RULES_EDITION
from projections.projector import purge
from projections.projector.rebuild import rebuild, sole_replay
from projections.projector.schemas import LIVE, VIEWS, positions
from projections.projector.verify import verify
from sql.errors import BackstoryError
from tests.harness.kinds import every_kind

SECRET = "zq9xwalrus"
ALL = list(VIEWS.values())
NOW = datetime.now(UTC)


def prompt(text, **fields):
    return Log(event_type=PROMPT, content=text, **fields)


async def recorded(pool):
    async with pool.acquire() as connection:
        return [event async for rows in read_log(connection) for event in decode_all(rows)]


async def tables_with(pool, text):
    tables = await pool.fetch(
        "SELECT format('%I.%I', schemaname, tablename) FROM pg_tables "
        "WHERE schemaname NOT IN ('pg_catalog', 'information_schema') OR tablename = 'pg_statistic'"
    )
    spellings = [f"%{text}%", f"%{text.encode().hex()}%"]
    return [
        table
        for (table,) in tables
        if await pool.fetchval(f"SELECT count(*) FROM {table} t WHERE t::text ILIKE ANY ($1)", spellings)
    ]


async def test_a_text_leaves_every_field_of_every_kind_and_every_table(pool, sink):
    events = [*every_kind(SECRET), prompt(SECRET)]  # the other log only corrects one that is not there
    await sink.append([sink.prepare(event, f"s-{SECRET}") for event in events * 2])
    await sink.record(prompt("unrelated"), "other")
    before = await recorded(pool)
    await rebuild(pool, ALL)
    await pool.execute("ANALYZE")
    await pool.execute("CREATE TABLE replay.left_by_a_crash AS SELECT body FROM log.events")
    assert {"log.events", "views.logs", "pg_catalog.pg_statistic"} <= set(await tables_with(pool, SECRET))

    tally = await purge.forget(pool, Target(text=Needle(SECRET)))

    assert tally.events == {"space": 2 * len(events)}
    assert await tables_with(pool, SECRET) == []
    assert await tables_with(pool, hashlib.sha256(SECRET.encode()).hexdigest()) == []
    *after, record = await recorded(pool)
    assert [(r.position, r.key, type(r.event)) for r in after] == [
        (r.position, r.key, type(r.event)) for r in before
    ]
    assert after[-1] == before[-1]
    assert record.event == Erasure(by="text", events=2 * len(events), masked_by=RULES_EDITION)
    assert await verify(pool, ALL) == []


async def test_the_formats_own_words_are_no_match_and_numbers_in_metadata_are(pool, sink):
    await sink.record(prompt("pay", source="transcript", metadata={"card": 4111111111111111}), "s")
    for own_word in ("transcript", "content"):
        assert (await purge.forget(pool, Target(text=Needle(own_word)))).events == {}
    await purge.forget(pool, Target(text=Needle("4111111111111111")))
    assert (await recorded(pool))[0].event.metadata == {"card": "[erased]"}


async def test_an_event_that_cannot_be_scrubbed_keeps_only_its_key(pool, sink):
    full = sink.prepare(prompt("", terminal="zq9x".ljust(256, "-")), "s")
    await sink.append([full, sink.prepare(prompt(""), "s")._replace(body=b"\xc1 zq9x")])
    await purge.forget(pool, Target(text=Needle("zq9x")))
    assert [r.event for r in await recorded(pool)][:2] == [Erased(), Erased()]


async def test_a_newer_event_with_the_text_stops_the_erasure_whole(pool, sink):
    row = sink.prepare(prompt(SECRET), "s")
    await sink.append([row, sink.prepare(prompt(SECRET), "s")._replace(version=99)])
    with pytest.raises(NewerEventError):
        await purge.forget(pool, Target(text=Needle(SECRET)))
    assert await pool.fetchval("SELECT body FROM log.events WHERE position = 1") == row.body


@pytest.mark.parametrize("target", [Target(session=SECRET), Target(before=NOW - timedelta(hours=1))])
async def test_an_erased_session_or_period_keeps_only_keys_and_no_source_brings_it_back(pool, sink, target):
    async def deliver(source, own_id, at=NOW - timedelta(days=1)):
        return await sink.record(prompt(SECRET, source=source), SECRET, at, (own_id,))

    await deliver("hook", "1")
    await sink.record(prompt("stays"), "other")
    await purge.forget(pool, target)

    gone, kept, _ = await recorded(pool)
    assert (gone.event, gone.session, gone.actor, gone.at.year) == (Erased(), None, "", 1970)
    assert kept.event.content == "stays"
    assert [await deliver("hook", "1"), await deliver("transcript", "1")] == [False, False]
    assert await tables_with(pool, SECRET) == []
    assert await deliver("hook", "2", at=None)


async def test_an_import_does_not_bring_back_a_text_that_a_hook_recorded(pool, sink):
    await sink.record(prompt(SECRET, source="hook"), "s", NOW)
    await purge.forget(pool, Target(text=Needle(SECRET)))
    assert not await sink.record(prompt(SECRET, source="transcript"), "s", NOW)
    assert await sink.record(prompt("late from the spool", source="hook"), "s", NOW)
    assert await sink.record(prompt("another session", source="transcript"), "t", NOW)


@pytest.mark.parametrize("choice", [{"text": Needle(SECRET)}, {"session": "s"}])
async def test_an_erasure_in_one_space_leaves_the_others(pool, choice):
    async with Writer.running(pool) as writer:
        for space in ("one", "two"):
            await Sink(writer, space, "actor").record(prompt(SECRET), "s")
        await purge.forget(pool, Target(**choice, space="one"))
        assert await Sink(writer, "two", "actor").record(prompt("late", source="transcript"), "s", NOW)
    assert [r.space for r in await recorded(pool) if SECRET in repr(r.event)] == ["two"]


async def test_writers_and_a_projector_go_on_during_an_erasure(pool, sink, start_projector):
    start_projector()
    rows = [sink.prepare(prompt(f"{SECRET} {number}"), "s") for number in range(2500)]
    await sink.append(rows)
    forgetting = asyncio.create_task(purge.forget(pool, Target(text=Needle(SECRET))))
    written = 0
    while not forgetting.done():
        written += await sink.record(prompt("meanwhile"), "t")
        assert await sink.append(rows[:1]) == [0]
        await asyncio.sleep(0.01)
    await forgetting
    head = await pool.fetchval("SELECT log.head()")
    while min((await positions(pool, LIVE)).values()) < head:  # noqa: ASYNC110
        await asyncio.sleep(0.05)
    assert await pool.fetchval("SELECT count(*) FROM views.logs WHERE session = 't'") == written
    assert await tables_with(pool, SECRET) == []


async def test_a_projector_finishes_an_erasure_whose_command_died(pool, sink):
    await sink.record(prompt(SECRET), "s")
    await rebuild(pool, ALL)
    async with pool.acquire() as connection:
        await erase(connection, Target(text=Needle(SECRET)))
    await record_erasures(pool)
    assert await purge.is_unpurged(pool)
    finishing = asyncio.create_task(purge.finish_interrupted_erasures(pool))
    async with asyncio.timeout(30):
        while await purge.is_unpurged(pool):  # noqa: ASYNC110
            await asyncio.sleep(0.05)
    finishing.cancel()
    await asyncio.wait([finishing])
    assert [type(r.event) for r in await recorded(pool)] == [Log, Erasure]
    assert await tables_with(pool, SECRET) == []


async def test_nothing_is_erased_while_a_rebuild_runs(pool, sink):
    await sink.record(prompt(SECRET), "s")
    async with sole_replay(pool):
        with pytest.raises(BackstoryError, match="is running"):
            await purge.forget(pool, Target(session="s"))
    assert await tables_with(pool, SECRET) == ["log.events"]


async def test_the_log_refuses_everyone_else_during_and_after_an_erasure(pool, sink):
    await sink.record(prompt(SECRET), "s")
    async with pool.acquire() as connection:
        async with connection.transaction():
            await connection.execute("INSERT INTO state.erasures DEFAULT VALUES")
            with pytest.raises(asyncpg.RaiseError, match="append-only"):
                await pool.execute("UPDATE log.events SET actor = ''")
            await connection.execute("DELETE FROM state.erasures")
        await erase(connection, Target(session="s"))
        with pytest.raises(asyncpg.RaiseError, match="append-only"):
            await connection.execute("UPDATE log.events SET actor = ''")
