"""What the live views need as they grow, done beside the projector so that no reader waits for it."""

import asyncio
from contextlib import suppress

import asyncpg

from projections.copies import LIVE, analyze
from projections.registry import VIEWS
from sql.connections import Pool
from sql.statements import statements_beside

SQL = statements_beside(__file__)

FIRST_ANALYSIS_AT = 500
EVENTS_BETWEEN_MERGES = 5000


class Upkeep:
    def __init__(self, pool: Pool) -> None:
        self._pool = pool
        self._position = self._merge_at = 0
        self._analyze_at = FIRST_ANALYSIS_AT
        self._moved = asyncio.Event()

    def note(self, position: int) -> None:
        self._position = position
        self._moved.set()

    async def run(self) -> None:
        while await self._moved.wait():
            self._moved.clear()
            # A rebuild may replace the tables meanwhile.
            with suppress(
                asyncpg.UndefinedTableError, asyncpg.InternalServerError, asyncpg.DeadlockDetectedError
            ):
                await self._do_what_is_due(self._position)

    async def _do_what_is_due(self, position: int) -> None:
        # After a first import autovacuum is a minute away, and queries need statistics now.
        if position >= self._analyze_at:
            self._analyze_at = position * 3
            async with self._pool.acquire() as connection:
                await analyze(connection, LIVE, VIEWS.values())
        if position >= self._merge_at:
            self._merge_at = position + EVENTS_BETWEEN_MERGES
            await self._pool.execute(SQL["merge_pending_entries"])
