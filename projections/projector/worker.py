"""The worker that keeps the live views up with the log, and looks after their tables as they grow."""

import asyncio
from collections import defaultdict
from collections.abc import Awaitable, Callable
from contextlib import aclosing, suppress
from math import inf
from time import monotonic

import asyncpg
import structlog

from ingest.log.reader import NewerEventError, read_head
from projections.projector.file_versions import StoreRequests, store_imported_clone
from projections.projector.purge import finish_interrupted_erasures
from projections.projector.rebuild import drop_abandoned_tables, rebuild_outdated
from projections.projector.replay import OvertakenError, Replay
from projections.projector.schemas import LIVE, VIEWS, analyze
from projections.projector.summarizer import fill_summaries
from projections.queries.blame.stored import STORE_CHANNEL
from projections.queries.scope import WAKE_CHANNEL
from projections.views import View
from sql.connections import DATABASE_AWAY, Connection, Lock, Pool, lone_connection, standing_pool
from sql.statements import statements_beside

FIRST_ANALYSIS_AT = 500
# Statistics are taken whenever the log has tripled. During a load they wait for a pause, unless long overdue.
QUIET_SECONDS, OVERDUE_FACTOR = 0.6, 5
# A view's `upkeep` costs less for each event the more events it covers, so under load it waits for more.
FEWEST_EVENTS, MOST_EVENTS = 1000, 30_000
SHORTEST_PAUSE_SECONDS = 4

SQL = statements_beside(__file__)
log = structlog.get_logger()

# Waiting lets events gather into larger, cheaper batches. A reader that needs them ends the wait.
GATHER_SECONDS = 0.5
BATCH_EVENTS = 2500
IDLE_SECONDS = 0.5
TURN_SECONDS = 1  # how long views that are far behind may keep the others waiting
EVICTION_INTERVAL_SECONDS = 60
# Results are stored only in a lull. With more events in one, the writers have better use for the processor.
LULL_SECONDS, BUSY_EVENTS = 1, 100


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


async def run_projector(database_url: str, stop: asyncio.Event) -> None:
    async with (
        standing_pool(database_url, size=8, patient=True) as pool,
        standing_pool(database_url, size=2) as for_queries,  # they set their own way of planning
        asyncio.TaskGroup() as tasks,
    ):
        projector = Projector(pool)
        jobs = (
            projector.run(),
            projector.store_requests.serve(for_queries),
            _whenever_quiet(fill_summaries, for_queries),
            _whenever_quiet(store_imported_clone, for_queries),
            rebuild_outdated(pool),
            drop_abandoned_tables(pool),
            finish_interrupted_erasures(pool),
        )
        running = [tasks.create_task(job) for job in jobs]
        await stop.wait()
        for task in running:
            task.cancel()


async def _whenever_quiet(job: Callable[[Pool], Awaitable[None]], pool: Pool) -> None:
    head = 0
    while True:
        await asyncio.sleep(LULL_SECONDS)
        try:
            before, head = head, await read_head(pool)
            if head - before <= BUSY_EVENTS:
                await job(pool)
        except Exception as error:
            log.info("put off", job=job.__name__, error=type(error).__name__)


class Projector:
    def __init__(self, pool: Pool) -> None:
        self._pool = pool
        self._woken = asyncio.Event()
        self._upkeep = Upkeep(pool)
        self._may_evict_at = 0.0
        self.store_requests = StoreRequests()

    async def run(self) -> None:
        while True:
            try:
                async with lone_connection(self._pool) as holder, asyncio.TaskGroup() as tasks:
                    held: set[str] = set()
                    tasks.create_task(self._hold(holder, held))
                    tasks.create_task(self._upkeep.run())
                    await self._follow(held)
            except* NewerEventError as errors:
                log.error("paused", cause=str(errors.exceptions[0]))
                await asyncio.sleep(5)
            except* DATABASE_AWAY as errors:
                log.warning("waiting for Postgres", error=type(errors.exceptions[0]).__name__)
                await asyncio.sleep(IDLE_SECONDS)
            except* Exception as errors:
                log.error("projection failed", error=type(errors.exceptions[0]).__name__)
                await asyncio.sleep(1)

    async def _hold(self, holder: Connection, held: set[str]) -> None:
        """Takes every view that is free. Asking is also the sign of life that keeps those it has."""
        await holder.add_listener(WAKE_CHANNEL, lambda *_: self._woken.set())
        await holder.add_listener(STORE_CHANNEL, self.store_requests.note)
        await holder.execute(SQL["give_up_locks_when_silent"])
        while True:
            if taken := await holder.fetch(SQL["take"], Lock.VIEW, sorted(VIEWS.keys() - held), timeout=5):
                # Seldom, or two workers that both stall on one batch would stop each other for ever.
                if monotonic() >= self._may_evict_at and await holder.fetch(SQL["evict"]):
                    self._may_evict_at = monotonic() + EVICTION_INTERVAL_SECONDS
                held.update(name for (name,) in taken)
                self._woken.set()
            await asyncio.sleep(IDLE_SECONDS)

    async def _follow(self, held: set[str]) -> None:
        gathering_until = 0.0
        while True:
            awaited = self._woken.is_set()
            self._woken.clear()
            views_at: dict[int, list[View]] = defaultdict(list)
            head = 0
            for name, version, position, head in await self._pool.fetch(SQL["checkpoints"]):
                if name in held and version == VIEWS[name].version and position < head:
                    views_at[position].append(VIEWS[name])
            gathering = monotonic() < gathering_until
            if views_at and (awaited or not gathering or head - min(views_at) >= BATCH_EVENTS):
                gathering_until = monotonic() + GATHER_SECONDS
                with suppress(OvertakenError):
                    for position in sorted(views_at, reverse=True):
                        await self._take_turn(views_at[position], position, head)
            else:
                await self._rest(GATHER_SECONDS / 5 if gathering else IDLE_SECONDS)

    async def _take_turn(self, views: list[View], start: int, head: int) -> None:
        # Views that are apart must stop at the same head, to go on together.
        alone = len(views) == len(VIEWS)
        deadline = inf if alone else monotonic() + TURN_SECONDS
        replay = Replay(self._pool, LIVE, views, BATCH_EVENTS)
        async with aclosing(replay.run(start, None if alone else head)) as checkpoints:
            async for position in checkpoints:
                self._upkeep.note(position)
                if monotonic() > deadline:
                    return

    async def _rest(self, seconds: float) -> None:
        with suppress(TimeoutError):
            async with asyncio.timeout(seconds):
                await self._woken.wait()
