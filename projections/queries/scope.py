"""The one place that every query passes through.

A query names a view's table as `visible.<table>`, and so sees only its space and its retention window.
It waits until those views hold every write that was acknowledged before the read began.
"""

import asyncio
import re
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass
from datetime import UTC, datetime, timedelta
from time import monotonic
from typing import Any, Literal, NamedTuple, TypeVar, cast

import asyncpg
import structlog

from ingest.masking.credentials import mask_content
from ingest.refusals import UnavailableError
from projections.views import View
from sql.connections import DATABASE_AWAY, Connection, Pool, fetch_planned
from sql.statements import NamedStatement, statements_beside

SQL = statements_beside(__file__)
log = structlog.get_logger()

WAKE_CHANNEL = "backstory_wake"
PATIENCE_SECONDS = 5
REPLICA_PATIENCE_SECONDS = 0.5
_REPLICA_REST_SECONDS = 5
_SHORTEST_PAUSE, _LONGEST_PAUSE = 0.001, 0.05

# Of each view: its name, version and checkpoint, and whether it set an event of the space aside.
Progress = list[tuple[str, int, int, bool]] | None

T = TypeVar("T")
Tier = Literal["free", "pro"]

FREE_HOURS = 72
BEGINNING = datetime.min.replace(tzinfo=UTC) + timedelta(days=2)
END = datetime.max.replace(tzinfo=UTC) - timedelta(days=2)

_VISIBLE = re.compile(r"\bvisible\.(\w+)")
_NARROWED = r"""(
    SELECT * FROM views.\1 WHERE space = :space AND (:horizon::timestamptz IS NULL OR dated >= :horizon)
)"""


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


class Query(NamedTuple):
    statement: NamedStatement
    tables: frozenset[str]


def queries_beside(module_file: str) -> dict[str, Query]:
    return {name: _query(source) for name, source in statements_beside(module_file).items()}


def _query(source: str) -> Query:
    return Query(NamedStatement(_VISIBLE.sub(_NARROWED, source)), frozenset(_VISIBLE.findall(source)))


@dataclass(frozen=True)
class Views:
    """The live views of a database, from which each request opens its scope."""

    databases: Databases
    views: list[View]
    default_tier: Tier = "pro"

    async def scope(self, space: str, reader: str, *, eventual: bool = False) -> "Scope":
        head, tier, progress = await read_opening(self.databases.primary, space)
        freshness = Freshness(self.databases, self.views, space, 0 if eventual else head, progress)
        return Scope(self, freshness, space, reader, tier or self.default_tier)


class Scope:
    """One space, as one reader may see it now."""

    def __init__(self, views: Views, freshness: Freshness, space: str, reader: str, tier: Tier) -> None:
        self._views, self.freshness = views, freshness
        self.space, self.reader, self.tier = space, reader, tier
        self.now = datetime.now(UTC)
        self.horizon = self.now - timedelta(hours=FREE_HOURS) if tier == "free" else None
        self._memos: dict[type[Any], Any] = {}

    def memo(self, kind: type[T]) -> T:
        """This request's one instance of a class, in which queries keep what they would else read twice."""
        if kind not in self._memos:
            self._memos[kind] = kind()
        return cast(T, self._memos[kind])

    async def fetch(self, query: Query, /, **values: object) -> list[asyncpg.Record]:
        values.update(space=self.space, horizon=self.horizon)
        return await self.freshness.fetch(query.tables, *query.statement.bound(values))

    async def store(self, query: Query, /, **values: object) -> list[asyncpg.Record]:
        """Runs a statement that writes to one of the tables that a view has `filled_later`."""
        values.update(space=self.space, horizon=self.horizon)
        return await self._views.databases.primary.fetch(*query.statement.bound(values))

    async def renewed(self) -> "Scope":
        """A scope that also sees what this request has appended."""
        return await self._views.scope(self.space, self.reader)

    def reveal(self, content: bytes, *senders: str) -> bytes:
        """File content, with its credentials masked unless the reader sent all of it."""
        return content if all(sender == self.reader for sender in senders) else mask_content(content)


async def set_tier(pool: Pool, space: str, tier: Tier) -> None:
    await pool.execute(SQL["set_tier"], space, tier)
