from collections.abc import Callable
from contextlib import suppress
from hashlib import sha256
from importlib.metadata import version

import asyncpg
import msgspec

from ingest.backup.records import FORMAT, Closed, Entry, Header, Line, Tier, Token, Trailer
from ingest.events.kinds import DECODERS, JSON_DECODERS
from ingest.log.reader import read_head, read_log
from sql.connections import Pool
from sql.statements import statements_beside

SQL = statements_beside(__file__)

_json = msgspec.json.Encoder()
_pack = msgspec.msgpack.Encoder().encode


async def export_log(pool: Pool, output: Callable[[bytes], None]) -> Trailer:
    """Writes one moment's state of the database, while it goes on taking writes."""
    digest = sha256()
    events = 0

    def write(records: list[Line]) -> None:
        lines = _json.encode_lines(records)
        digest.update(lines)
        output(lines)

    async with (
        pool.acquire() as connection,
        connection.transaction(isolation="repeatable_read", readonly=True),
    ):
        write([Header(FORMAT, version("backstory"), await read_head(connection))])
        for query, kind in (("tokens", Token), ("tiers", Tier), ("closed", Closed)):
            async for row in connection.cursor(SQL[query], prefetch=1000):
                write([kind(*row)])
        async for rows in read_log(connection):
            write([_entry(row) for row in rows])
            events += len(rows)
    trailer = Trailer(events, digest.hexdigest())
    write([trailer])
    return trailer


def _entry(row: asyncpg.Record) -> Entry:
    position, key, space, actor, session, at, recorded_at, body, kind, event_version = row
    entry = Entry(position, key, space, actor, session, at, recorded_at, kind, event_version)
    with suppress(KeyError, ValueError, TypeError):
        readable = _json.encode(DECODERS[kind].decode(body))
        if _pack(JSON_DECODERS[kind].decode(readable)) == body:
            entry.body = msgspec.Raw(readable)
            return entry
    entry.msgpack = body
    return entry
