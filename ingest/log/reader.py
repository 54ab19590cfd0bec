"""Reads the log in order, for projectors, erasure and export."""

from collections.abc import AsyncIterator, Sequence
from datetime import datetime, timedelta
from typing import Any, Generic, TypeVar
from uuid import UUID

import asyncpg
import msgspec

from ingest.events.base import Event
from ingest.events.kinds import DECODERS, KINDS
from sql.connections import Connection, Pool
from sql.errors import BackstoryError
from sql.statements import statements_beside

SQL = statements_beside(__file__)
BATCH_EVENTS = 2000
BATCH_BYTES = 4 * 1024 * 1024

_REST_OF_SECOND = timedelta(microseconds=999_999)

E = TypeVar("E", bound=Event, covariant=True)


class NewerEventError(BackstoryError):
    pass


class Recorded(msgspec.Struct, Generic[E], gc=False):
    position: int
    key: UUID
    space: str
    actor: str
    session: str | None
    at: datetime
    recorded_at: datetime
    dated: datetime  # the earlier of the two times, from which retention counts
    event: E

    @property
    def until(self) -> datetime:
        """The latest moment at which it can have happened: some hooks cut times to whole seconds."""
        if self.at.microsecond:
            return self.at
        return max(self.at, min(self.at + _REST_OF_SECOND, self.recorded_at))


class Undecodable(msgspec.Struct):
    position: int
    space: str


async def read_head(source: Connection | Pool) -> int:
    head: int = await source.fetchval(SQL["head"])
    return head


async def read_rows(
    pool: Pool, after: int, until: int | None = None, most: int = BATCH_EVENTS
) -> list[asyncpg.Record]:
    return await pool.fetch(SQL["batch"], after, until, most, BATCH_BYTES)


async def read_log(connection: Connection) -> AsyncIterator[list[asyncpg.Record]]:
    """All that the log holds now, in batches."""
    after, head = 0, await read_head(connection)
    while rows := await connection.fetch(SQL["batch"], after, head, BATCH_EVENTS, BATCH_BYTES):
        after = rows[-1]["position"]
        yield rows


async def read_positions(connection: Connection, positions: Sequence[int]) -> list[asyncpg.Record]:
    return await connection.fetch(SQL["at_positions"], positions)


def decode_all(rows: Sequence[asyncpg.Record]) -> list[Recorded[Any]]:
    """Leaves out what is undecodable, and raises if an event is newer than this Backstory."""
    events, undecodable = decode_rows(rows)
    return events + decode_all(rest) if (rest := rows[len(events) + len(undecodable) :]) else events


def decode_rows(rows: Sequence[asyncpg.Record]) -> tuple[list[Recorded[Event]], list[Undecodable]]:
    """Decodes up to the first event that only a newer Backstory understands."""
    events: list[Recorded[Event]] = []
    undecodable: list[Undecodable] = []
    for position, key, space, actor, session, at, recorded_at, body, kind, version in rows:
        if kind not in KINDS or version > KINDS[kind].version:
            if events or undecodable:
                break
            raise NewerEventError(f"Event {position} was written by a newer Backstory; upgrade this one.")
        try:
            event = DECODERS[kind].decode(body)
        except ValueError:
            undecodable.append(Undecodable(position, space))
        else:
            dated = at if at < recorded_at else recorded_at
            events.append(Recorded(position, key, space, actor, session, at, recorded_at, dated, event))
    return events, undecodable
