"""Makes a read wait until the views that it needs hold every write acknowledged before it began."""

import asyncio
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass
from time import monotonic

import asyncpg
import structlog

from ingest.refusals import UnavailableError
from projections.views import View
from sql.connections import DATABASE_AWAY, Connection, Pool, fetch_planned
from sql.statements import statements_beside

SQL = statements_beside(__file__)
log = structlog.get_logger()

WAKE_CHANNEL = "backstory_wake"
PATIENCE_SECONDS = 5
REPLICA_PATIENCE_SECONDS = 0.5
_REPLICA_REST_SECONDS = 5
_SHORTEST_PAUSE, _LONGEST_PAUSE = 0.001, 0.05

# Of each view: its name, version and checkpoint, and whether it set an event of the space aside.
Progress = list[tuple[str, int, int, bool]] | None


@dataclass
class Databases:
    primary: Pool
    reads: Pool  # a replica, or the primary again
    replica_rests_until: float = 0


async def read_opening(primary: Pool, space: str) -> asyncpg.Record:
    """All that a read needs to begin, in one round trip: the log's head, the space's tier, and `Progress`."""
    [opening] = await primary.fetch(SQL["opening"], space)
    return opening


class Freshness:
    """What one read knows about the views."""

    def __init__(
        self, databases: Databases, views: Sequence[View], space: str, head: int, progress: Progress
    ) -> None:
        self._databases, self._space, self.head = databases, space, head
        self._views = views
        self._use_replica = databases.reads is not databases.primary
        self._fresh: set[str] = set()
        self._damaged: set[str] = set()
        self.incomplete: set[str] = set()  # the views that were read, and lack an event of this space
        self._note(progress)

    async def fetch(self, tables: frozenset[str], statement: str, *arguments: object) -> list[asyncpg.Record]:
        """Runs a query on these tables: on the replica if it keeps up, else on the primary."""
        needed = {view.name for view in self._views if not tables.isdisjoint(view.tables)}
        databases = self._databases
        if self._use_replica and monotonic() >= databases.replica_rests_until:
            try:
                # Another connection might lead to a replica that is further behind.
                async with databases.reads.acquire() as replica:
                    self._fresh.clear()
                    await self._look(replica)
                    if await self._catches_up(replica, needed, REPLICA_PATIENCE_SECONDS):
                        return await fetch_planned(replica, statement, *arguments)
            except (*DATABASE_AWAY, asyncpg.UndefinedTableError) as error:
                log.warning("reading from the primary instead of the replica", error=type(error).__name__)
                databases.replica_rests_until = monotonic() + _REPLICA_REST_SECONDS
        self._use_replica = False
        if not await self._catches_up(databases.primary, needed, PATIENCE_SECONDS):
            raise UnavailableError(
                f"these views are behind the log: {', '.join(sorted(needed - self._fresh))}; "
                "ask again in a moment, or add consistency=eventual"
            )
        async with databases.primary.acquire() as primary:
            while True:
                # A rebuild's switch locks tables in another order. Once this read gives way, it goes ahead.
                with suppress(asyncpg.DeadlockDetectedError):
                    return await fetch_planned(primary, statement, *arguments)

    async def _catches_up(self, source: Connection | Pool, needed: set[str], patience: float) -> bool:
        started = monotonic()
        if not needed <= self._fresh:
            await self._databases.primary.execute(SQL["wake_projector"], WAKE_CHANNEL)
        while not needed <= self._fresh:
            if (waited := monotonic() - started) > patience:
                return False
            await asyncio.sleep(min(max(waited / 5, _SHORTEST_PAUSE), _LONGEST_PAUSE))
            await self._look(source)
        self.incomplete |= needed & self._damaged
        return True

    async def _look(self, source: Connection | Pool) -> None:
        self._note(await source.fetchval(SQL["progress"], self._space))

    def _note(self, progress: Progress) -> None:
        versions = {view.name: view.version for view in self._views}
        for name, version, position, damaged in progress or ():
            if not self.head or (position >= self.head and version == versions.get(name)):
                self._fresh.add(name)
            if damaged:
                self._damaged.add(name)
