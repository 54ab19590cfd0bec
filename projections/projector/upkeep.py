"""What the live views need as they grow, done beside the projector so that no reader waits for it."""

import asyncio
from contextlib import suppress
from time import monotonic

import asyncpg

from projections.projector.schemas import LIVE, VIEWS, analyze
from sql.connections import Pool

FIRST_ANALYSIS_AT = 500
# Statistics are taken whenever the log has tripled. During a load they wait for a pause, unless long overdue.
QUIET_SECONDS, OVERDUE_FACTOR = 0.6, 5
# A view's `upkeep` costs less for each event the more events it covers, so under load it waits for more.
FEWEST_EVENTS, MOST_EVENTS = 1000, 30_000
SHORTEST_PAUSE_SECONDS = 4


class Upkeep:
    def __init__(self, pool: Pool) -> None:
        self._pool = pool
        self._position = self._kept_until = 0
        self._analyze_at = FIRST_ANALYSIS_AT
        self._moved = asyncio.Event()

    def note(self, position: int) -> None:
        self._position = position
        self._moved.set()

    async def run(self) -> None:
        rested_at = 0.0
        while await self._moved.wait():
            self._moved.clear()
            with suppress(asyncpg.UndefinedTableError, asyncpg.DeadlockDetectedError):  # a rebuild's switch
                await self._analyze_if_grown()
                waiting = self._position - self._kept_until
                if waiting >= (FEWEST_EVENTS if monotonic() >= rested_at else MOST_EVENTS):
                    await self._keep_views()
                    rested_at = monotonic() + SHORTEST_PAUSE_SECONDS
                elif waiting >= FEWEST_EVENTS:
                    await asyncio.sleep(0.1)
                    self._moved.set()

    async def _analyze_if_grown(self) -> None:
        # After a first import autovacuum is a minute away, and queries need statistics now.
        if self._position < self._analyze_at:
            return
        if self._position < self._analyze_at * OVERDUE_FACTOR:
            await asyncio.sleep(QUIET_SECONDS)
            if self._moved.is_set():
                return
        self._analyze_at = self._position * 3
        async with self._pool.acquire() as connection:
            await analyze(connection, LIVE, VIEWS.values())

    async def _keep_views(self) -> None:
        self._kept_until = self._position
        for view in VIEWS.values():
            if "upkeep" in view.sql:
                await self._pool.execute(view.sql["upkeep"])
