import gzip
import json
import random
from io import BytesIO

import pytest

from api.access.tokens import create_token, list_grants, revoke_tokens
from ingest.backup import Renaming, export_log, read_export, restore_log
from ingest.erasure.erasing import Target, erase, record_erasures
from ingest.events.conversation import Log
from ingest.log.sink import Sink
from ingest.log.writer import Writer
from projections.queries.scope import set_tier
from sql.connections import open_pool
from sql.errors import BackstoryError
from tests.harness.kinds import every_kind
from tests.harness.postgres import fetch

TABLES = ("log.events", "log.closed", "state.tokens", "state.tiers")


@pytest.fixture
async def empty(databases):
    url = databases.migrated()
    async with open_pool(url) as pool:
        yield pool
    databases.drop(url)


@pytest.fixture
async def filled(pool, sink):
    awkward = Log(event_type="x", content="\0\u2028", metadata={1: b"\xff", "nan": float("nan")})
    await sink.append([sink.prepare(event, "s") for event in [*every_kind("é\n"), awkward]])
    await sink.append([sink.prepare(awkward, "erased", own_id=("twice",)) for _ in range(2)])
    await sink.append([sink.prepare(awkward, None)._replace(body=b"\xc1")])
    async with pool.acquire() as connection:
        await erase(connection, Target(session="erased"))
    await record_erasures(pool)
    for name in ("actor", "gone"):
        await create_token(pool, name, "writer", ["space"])
    await revoke_tokens(pool, "gone")
    await set_tier(pool, "space", "free")
    return pool


async def exported(pool):
    output = BytesIO()
    await export_log(pool, output.write)
    return output.getvalue()


async def restore(pool, export, spaces=None, actors=None):
    renamings = Renaming("space", spaces or {}), Renaming("actor", actors or {})
    async with pool.acquire() as connection:
        return await restore_log(connection, read_export(BytesIO(export)), *renamings)


async def contents(pool):
    return [await pool.fetch(f"SELECT * FROM {table} ORDER BY 1") for table in TABLES]


@pytest.mark.parametrize(("start", "line_end"), [(b"", b"\n"), (b"\xef\xbb\xbf", b"\r\n")])
async def test_every_kind_token_and_tier_comes_back_byte_for_byte(filled, empty, start, line_end):
    export = await exported(filled)
    await restore(empty, start + export.replace(b"\n", line_end) + line_end)
    assert await contents(empty) == await contents(filled)
    events = [line for line in map(json.loads, export.splitlines()) if line["type"] == "event"]
    assert sum("body" not in event for event in events) == 2


async def test_a_cut_or_changed_export_loads_nothing(filled, empty):
    export = await exported(filled)
    lines = export.splitlines(keepends=True)
    chance = random.Random(5)
    places = [chance.randrange(len(b"".join(lines[:-1]))) for _ in range(40)]
    damaged = [
        b"",
        gzip.compress(export),
        export + export,
        b"".join(lines[:-1]),
        b"".join(lines[:8] + lines[9:]),
        b"".join(lines[:9] + lines[8:]),
        *(export[:place] for place in places[:10]),
        *(export[:place] + bytes([export[place] ^ 1]) + export[place + 1 :] for place in places),
    ]
    for copy in damaged:
        with pytest.raises(BackstoryError, match=r"damaged|not a file that|upgrade"):
            await restore(empty, copy)
    assert await contents(empty) == [[]] * len(TABLES)


async def test_an_export_is_of_one_moment(filled, database_url):
    before, pieces = await exported(filled), []

    def write(lines):
        if not pieces:
            fetch(database_url, "INSERT INTO state.tiers VALUES ('late', 'free')")
            fetch(
                database_url,
                "INSERT INTO log.events VALUES (99, now(), now(), gen_random_uuid(), 1, '', '', '', '', '')",
            )
        pieces.append(lines)

    await export_log(filled, write)
    assert b"".join(pieces) == before


async def test_renaming_reaches_events_tokens_tiers_and_erasures(filled, empty):
    await restore(empty, await exported(filled), {"space": "team"}, {"actor": "ada"})
    for table in ("log.events", "log.closed", "state.tiers"):
        assert await empty.fetch(f"SELECT DISTINCT space FROM {table}") == [("team",)]
    assert await empty.fetch("SELECT DISTINCT actor FROM log.events WHERE kind = 'log'") == [("ada",)]
    grants = await list_grants(empty)
    assert [(grant.name, grant.spaces) for grant in grants] == [
        ("ada", ["actor", "team"]),
        ("gone", ["team"]),
    ]


@pytest.mark.parametrize(
    ("spaces", "cause"), [({"typo": "x"}, "no space 'typo'.* one, two"), ({"one": "two"}, "the same record")]
)
async def test_a_renaming_that_cannot_be_meant_loads_nothing(pool, empty, spaces, cause):
    async with Writer.running(pool) as writer:
        for space in ("one", "two"):
            await Sink(writer, space, "actor").record(Log(event_type="x"), None, own_id=("same",))
    with pytest.raises(BackstoryError, match=cause):
        await restore(empty, await exported(pool), spaces)
    assert await contents(empty) == [[]] * len(TABLES)


async def test_a_database_with_events_and_a_newer_export_are_refused(filled, empty):
    export = await exported(filled)
    with pytest.raises(BackstoryError, match="holds events already"):
        await restore(filled, export)
    with pytest.raises(BackstoryError, match="upgrade"):
        await restore(empty, export.replace(b'"version":"', b'"version":"99.', 1))
