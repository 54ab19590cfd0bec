"""Carries a stretch of the log into one copy of some views.

In two cases the views see an event otherwise than it is stored. Text that was stored under older masking
rules is masked by today's. And a session belongs to the actor of its first event, so what another actor
sends under its id is kept out of it.
"""

import asyncio
import gc
import sys
from collections.abc import AsyncGenerator, AsyncIterator, Sequence
from contextlib import asynccontextmanager
from datetime import datetime
from typing import Any, NamedTuple

import asyncpg
import msgspec
import structlog

from ingest.events.base import Observation
from ingest.events.files import Checkpoint, Edit
from ingest.events.kinds import KINDS
from ingest.limits import MAX_ID_CHARS
from ingest.log.reader import BATCH_BYTES, Recorded, Undecodable, decode_rows, read_rows
from ingest.masking.credentials import mask_event
from ingest.masking.judging import RULES_EDITION
from projections.projector.schemas import enter_schema
from projections.views import Events, View
from sql.connections import VALUES_REJECTED, Connection, Pool
from sql.statements import statements_beside

SQL = statements_beside(__file__)

Owners = dict[tuple[str, str], str]  # the actor, by space and session
Amendment = tuple[int, str | None, bytes]  # position, session and body

_OBSERVED = frozenset(name for name, kind in KINDS.items() if issubclass(kind, Observation))
_encode = msgspec.msgpack.Encoder().encode
log = structlog.get_logger()

# For so few, a thread and fresh plans cost more than the work, and a reader is likely to be waiting.
FEW_EVENTS = 10
BULK_EVENTS = 5000  # the batch of a replay for which no reader waits
YOUNG_OBJECTS = 20_000  # a batch makes thousands of objects and no cycles, so collecting often finds nothing

Statements = list[tuple[str, list[tuple[Any, ...]]]]


async def owners_of(pool: Pool, rows: Sequence[asyncpg.Record]) -> Owners:
    """The owners of the sessions in a batch of the log. It notes those of sessions that begin there."""
    firsts = {
        (space, session): (position, actor)
        for position, _, space, actor, session, _, _, _, kind, _ in reversed(rows)
        if session and kind in _OBSERVED
    }
    known = await pool.fetch(SQL["owners"], *zip(*firsts, strict=True)) if firsts else ()
    owners = {
        (space, session): actor
        for space, session, start, actor in known
        if start <= firsts[space, session][0]
    }
    if new := [(*session, *first) for session, first in firsts.items() if session not in owners]:
        await pool.execute(SQL["claim"], *zip(*new, strict=True))
    return {session: owners.get(session, actor) for session, (_, actor) in firsts.items()}


def amend(events: Events, owners: Owners) -> list[Amendment]:
    """Changes the events in place, and returns what `log.recorded` must show for those that changed."""
    amendments = []
    for recorded in events:
        event, session = recorded.event, recorded.session
        if event.masked_by < RULES_EDITION:
            admitted = event.admitted() if isinstance(event, Edit | Checkpoint) else event
            recorded.event = mask_event(admitted, _encode(admitted))
        if session and isinstance(event, Observation) and owners[recorded.space, session] != recorded.actor:
            recorded.session = _session_of_guest(recorded)
        if recorded.event is not event or recorded.session != session:
            amendments.append((recorded.position, recorded.session, _encode(recorded.event)))
    return amendments


def _session_of_guest(recorded: Recorded[Any]) -> str | None:
    """Someone whose agent resumed a teammate's session gets one of their own. A mere report gets none."""
    return f"{recorded.actor}:{recorded.session}"[:MAX_ID_CHARS] if recorded.event.source == "hook" else None


@asynccontextmanager
async def shown(connection: Connection, amendments: list[Amendment]) -> AsyncIterator[None]:
    """Within a transaction, `log.recorded` has these amendments, for this connection alone."""
    if amendments:
        await connection.execute(SQL["show"], *zip(*amendments, strict=True))
    yield
    if amendments:
        await connection.execute(SQL["withdraw"])


class OvertakenError(Exception):
    """A rebuild or another worker moved a view's checkpoint."""


class _Batch(NamedTuple):
    start: int
    end: int
    end_recorded_at: datetime
    is_half_full: bool  # by its events or by their bytes
    events: Events
    amendments: list[Amendment]
    undecodable: list[Undecodable]
    statements: Statements | None  # None when a view failed on one of the events


class Replay:
    def __init__(
        self, pool: Pool, schema: str, views: Sequence[View], batch_events: int = BULK_EVENTS
    ) -> None:
        self._pool, self._schema, self._views, self._batch_events = pool, schema, views, batch_events
        # Batches are prepared in a thread; the loop must get the GIL back quickly between statements.
        sys.setswitchinterval(0.0002)
        gc.set_threshold(YOUNG_OBJECTS)

    async def run(self, start: int, end: int | None = None) -> AsyncGenerator[int, None]:
        """Yields each checkpoint once it is committed. Python works a batch ahead of Postgres.

        Without an `end`, it goes on for as long as its batches are at least half full.
        """
        upcoming = asyncio.create_task(self._prepare(start, end)) if start != end else None
        try:
            while upcoming and (batch := await upcoming):
                more = batch.is_half_full if end is None else batch.end < end
                upcoming = asyncio.create_task(self._prepare(batch.end, end)) if more else None
                await self._commit(batch)
                yield batch.end
            if upcoming and end is not None:
                raise OvertakenError  # a failover brought back a shorter log
        finally:
            if upcoming:
                upcoming.cancel()
                await asyncio.gather(upcoming, return_exceptions=True)

    async def _prepare(self, start: int, end: int | None) -> _Batch | None:
        rows = await read_rows(self._pool, start, end, self._batch_events)
        if not rows:
            return None
        owners = await owners_of(self._pool, rows)
        if len(rows) <= FEW_EVENTS:
            return self._project(start, rows, owners)
        return await asyncio.to_thread(self._project, start, rows, owners)

    def _project(self, start: int, rows: Sequence[asyncpg.Record], owners: Owners) -> _Batch:
        events, undecodable = decode_rows(rows)
        last = rows[len(events) + len(undecodable) - 1]
        size = sum([len(row["body"]) for row in rows])
        batch = _Batch(
            start,
            last["position"],
            last["recorded_at"],
            2 * len(rows) >= self._batch_events or 2 * size >= BATCH_BYTES,
            events,
            amend(events, owners),
            undecodable,
            None,
        )
        try:
            statements = [statement for view in self._views for statement in view.statements_for(events)]
        except Exception:
            return batch
        return batch._replace(statements=statements)

    async def _commit(self, batch: _Batch) -> None:
        try:
            async with self._pool.acquire() as connection, connection.transaction():
                await enter_schema(connection, self._schema, reuse_plans=len(batch.events) <= FEW_EVENTS)
                await self._move_checkpoints(connection, batch)
                async with shown(connection, batch.amendments):
                    await self._apply(connection, batch)
        except VALUES_REJECTED:
            if batch.statements is None:
                raise
            await self._commit(batch._replace(statements=None))

    async def _apply(self, connection: Connection, batch: _Batch) -> None:
        await _execute(connection, batch.statements or [])
        for view in self._views:
            for event in batch.undecodable:
                await self._set_aside(connection, view, event.space, event.position, "undecodable")
            if batch.statements is None:
                await self._apply_around_failures(connection, view, batch.events)

    async def _move_checkpoints(self, connection: Connection, batch: _Batch) -> None:
        names, versions = zip(*((view.name, view.version) for view in self._views), strict=True)
        moved = await connection.fetch(
            SQL["move"], self._schema, names, versions, batch.start, batch.end, batch.end_recorded_at
        )
        if len(moved) != len(names):
            raise OvertakenError

    async def _apply_around_failures(self, connection: Connection, view: View, events: Events) -> None:
        """Halves the events until each one that fails stands alone."""
        failure = await _attempt(connection, view, events)
        if failure and len(events) == 1:
            await self._set_aside(
                connection, view, events[0].space, events[0].position, type(failure).__name__
            )
        elif failure:
            await self._apply_around_failures(connection, view, events[: len(events) // 2])
            await self._apply_around_failures(connection, view, events[len(events) // 2 :])

    async def _set_aside(
        self, connection: Connection, view: View, space: str, position: int, error: str
    ) -> None:
        # Only the error's name is kept: its message may quote the event.
        log.error("event set aside", view=view.name, position=position, error=error)
        await connection.execute(SQL["set_aside"], space, self._schema, view.name, position, error)


async def _attempt(connection: Connection, view: View, events: Events) -> Exception | None:
    """Applies the events, or returns the failure that they will cause every time."""
    try:
        statements = view.statements_for(events)
    except MemoryError:
        raise
    except Exception as failure:
        return failure
    try:
        async with connection.transaction():
            await _execute(connection, statements)
    except VALUES_REJECTED as failure:
        return failure
    return None


async def _execute(connection: Connection, statements: Statements) -> None:
    for statement, columns in statements:
        await connection.execute(statement, *columns)
