"""Gathers the appends that are waiting into one statement and one flush."""

import asyncio
from collections import deque
from collections.abc import AsyncIterator, Mapping, Sequence
from contextlib import asynccontextmanager, suppress
from datetime import UTC, datetime
from math import inf
from time import monotonic
from typing import Any, NamedTuple

import asyncpg
import structlog
from msgspec import Struct
from prometheus_client import Counter, Summary

from ingest.refusals import InvalidError, RefusedError, UnavailableError
from sql.connections import DATABASE_AWAY, VALUES_REJECTED, Pool
from sql.statements import statements_beside

SQL = statements_beside(__file__)
log = structlog.get_logger()

PATIENCE_SECONDS = 4  # existing hooks give up at 5, and never retry
RETRY_SECONDS = 0.1
STATEMENT_SECONDS = 10
HOLD_SECONDS = 0.1  # appends that follow each other this closely share a connection from the pool
QUEUE_BYTES = 32 * 1024 * 1024
BATCH_BYTES = 4 * 1024 * 1024
SMALL_BATCH = 16  # appends; so few are not worth a second flush
ROW_OVERHEAD_BYTES = 300
BULK_ROWS = 20
BULK_BACKLOG = 5000  # two of the projector's batches, so that one can arrive while the other is applied
BACKLOG_CHECK_ROWS = 1000

_STORED = Counter("backstory_events_stored", "Events that this node added to the log.")
_DUPLICATES = Counter("backstory_events_duplicate", "Events that the log already held.")
_APPEND_SECONDS = Summary("backstory_append_seconds", "Time to commit a batch of writes.")


class Row(NamedTuple):
    space: str
    key: str
    actor: str
    kind: str
    version: int
    session: str | None
    at: datetime | None  # None for the time of the append
    body: bytes


class _Append(Struct, gc=False):
    rows: Sequence[Row]
    size: int
    deadline: float
    duplicates: asyncio.Future[list[int]]


class Writer:
    def __init__(self, pool: Pool) -> None:
        self._pool = pool
        self._loop = asyncio.get_running_loop()
        self._connection: Any = None
        self._is_holding = False
        self._queue: deque[_Append] = deque()
        self._queued_bytes = 0
        self._rows_since_check = self._last_batch = 0
        self._first_failure = self._last_failure = -inf
        self._work_arrived = asyncio.Event()
        self._room_made = asyncio.Event()

    @classmethod
    @asynccontextmanager
    async def running(cls, pool: Pool) -> AsyncIterator["Writer"]:
        writer = cls(pool)
        task = asyncio.create_task(writer._run())
        try:
            yield writer
        finally:
            task.cancel()
            await asyncio.wait([task])
            await writer._release()

    async def append(self, rows: Sequence[Row]) -> list[int]:
        if not rows:
            return []
        if len(rows) >= BULK_ROWS and self._rows_since_check >= BACKLOG_CHECK_ROWS:
            await self._let_views_catch_up()
        deadline = monotonic() + PATIENCE_SECONDS
        if self._queued_bytes >= QUEUE_BYTES:
            await self._wait_for_room()
        size = 0
        for row in rows:
            size += len(row.body) + ROW_OVERHEAD_BYTES
        duplicates: asyncio.Future[list[int]] = self._loop.create_future()
        self._queue.append(_Append(rows, size, deadline, duplicates))
        self._queued_bytes += size
        if len(self._queue) == 1:
            self._work_arrived.set()
        return await duplicates

    async def held(self, space: str, keys: Sequence[str]) -> Mapping[str, asyncpg.Record]:
        """The events that the log already has under these keys."""
        return {event["key"]: event for event in await self._pool.fetch(SQL["held"], space, keys)}

    @property
    def failing_since(self) -> float:
        """When the present run of failures began, or infinity."""
        is_recent = monotonic() - self._last_failure <= STATEMENT_SECONDS + PATIENCE_SECONDS
        return self._first_failure if is_recent else inf

    async def _let_views_catch_up(self) -> None:
        """Slows a bulk writer, so that other people's reads do not wait behind its events."""
        with suppress(*DATABASE_AWAY):
            async with asyncio.timeout(PATIENCE_SECONDS):
                while await self._pool.fetchval(SQL["backlog"]) > BULK_BACKLOG:  # noqa: ASYNC110
                    await asyncio.sleep(0.03)
        self._rows_since_check = 0

    async def _wait_for_room(self) -> None:
        try:
            async with asyncio.timeout(PATIENCE_SECONDS):
                while self._queued_bytes >= QUEUE_BYTES:
                    self._room_made.clear()
                    await self._room_made.wait()
        except TimeoutError:
            raise UnavailableError("the write queue is full; send this again in a moment") from None

    async def _run(self) -> None:
        while True:
            await self._work_arrived.wait()
            self._work_arrived.clear()
            while self._queue:
                batch = self._next_batch()
                await self._settle(batch)
                self._queued_bytes -= sum(append.size for append in batch)
                self._room_made.set()
            if not self._is_holding:
                await self._release()

    def _next_batch(self) -> list[_Append]:
        """Under load it takes half of the clients, so Postgres commits while the other half is served.

        Those that the last batch answered count too, since they are about to send again.
        """
        most = min(len(self._queue), max(SMALL_BATCH, (len(self._queue) + self._last_batch + 1) // 2))
        batch: list[_Append] = []
        size = 0
        while len(batch) < most and size < BATCH_BYTES:
            batch.append(self._queue.popleft())
            size += batch[-1].size
        self._last_batch = len(batch)
        return batch

    def _stop_holding(self) -> None:
        self._is_holding = False
        self._work_arrived.set()

    async def _release(self) -> None:
        connection, self._connection = self._connection, None
        if connection:
            with suppress(Exception):  # the pool closes a connection that it cannot take back
                await self._pool.release(connection)

    async def _settle(self, batch: list[_Append]) -> None:
        """Give every append its answer. The keys make a retry safe when the outcome is unknown."""
        while batch:
            try:
                await self._commit(batch)
                self._last_failure = -inf
                return
            except VALUES_REJECTED as error:
                if len(batch) == 1:
                    _refuse(batch[0], InvalidError(f"Postgres cannot store this: {type(error).__name__}"))
                else:
                    for append in batch:
                        await self._settle([append])
                return
            except Exception as error:
                log.warning("append failed", error=type(error).__name__)
                await self._release()
                await asyncio.sleep(RETRY_SECONDS)
                batch = self._without_overdue(batch, error)

    def _without_overdue(self, batch: list[_Append], error: Exception) -> list[_Append]:
        """Writes wait out a restart of Postgres; once it has been away longer, they get one try."""
        now = monotonic()
        self._first_failure, self._last_failure = min(self.failing_since, now), now
        cutoff = inf if now - self._first_failure > PATIENCE_SECONDS else now
        overdue = [append for append in batch if append.deadline <= cutoff]
        while self._queue and self._queue[0].deadline <= now:
            overdue.append(self._queue.popleft())
            self._queued_bytes -= overdue[-1].size
        cause = f"Postgres is not taking writes ({type(error).__name__}); send this again in a moment"
        for append in overdue:
            _refuse(append, UnavailableError(cause))
        return [append for append in batch if append.deadline > cutoff]

    async def _commit(self, batch: list[_Append]) -> None:
        rows = [row for append in batch for row in append.rows]
        began = monotonic()
        if not self._connection:
            self._connection, self._is_holding = await self._pool.acquire(), True
            self._loop.call_later(HOLD_SECONDS, self._stop_holding)
        duplicates = await self._connection.fetchval(
            SQL["append"], datetime.now(UTC), *zip(*rows, strict=True), timeout=STATEMENT_SECONDS
        )
        _answer(batch, duplicates)
        self._rows_since_check += len(rows)
        # The replies go first.
        self._loop.call_soon(_count, monotonic() - began, len(rows) - len(duplicates), len(duplicates))


def _count(seconds: float, stored: int, duplicates: int) -> None:
    _APPEND_SECONDS.observe(seconds)
    _STORED.inc(stored)
    if duplicates:
        _DUPLICATES.inc(duplicates)


def _answer(batch: list[_Append], duplicates: list[int]) -> None:
    remaining = deque(duplicates)
    start = 0
    for append in batch:
        own = []
        while remaining and remaining[0] < start + len(append.rows):
            own.append(remaining.popleft() - start)
        start += len(append.rows)
        if not append.duplicates.done():
            append.duplicates.set_result(own)


def _refuse(append: _Append, refusal: RefusedError) -> None:
    if not append.duplicates.done():
        append.duplicates.set_exception(refusal)
