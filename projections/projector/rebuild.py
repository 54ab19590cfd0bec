"""Replays the log beside the live views, and then replaces them."""

import asyncio
from collections.abc import AsyncIterator, Callable, Sequence
from contextlib import asynccontextmanager, suppress

import asyncpg
import structlog

from ingest.log.reader import read_head
from projections.projector import schemas
from projections.projector.replay import Replay
from projections.projector.schemas import ASIDE, VIEWS
from projections.views import View
from sql.connections import DATABASE_AWAY, Connection, Lock, Pool, lone_connection
from sql.errors import BackstoryError
from sql.statements import statements_beside

SQL = statements_beside(__file__)
log = structlog.get_logger()

NEARLY_CAUGHT_UP = 2000
_SWEEP_SECONDS = 3

OnProgress = Callable[[int, int], None]


def unwatched(position: int, head: int) -> None:
    pass


@asynccontextmanager
async def sole_replay(pool: Pool) -> AsyncIterator[Connection]:
    """Holds the right to replay aside, and clears what an interrupted replay left there."""
    async with lone_connection(pool) as connection:
        if not await _lock_soon(connection):
            raise BackstoryError(
                "A rebuild, verify, forget or restore is running; `backstory status` shows how far it is."
            )
        await schemas.clear_aside(connection)
        try:
            yield connection
        finally:
            with suppress(*DATABASE_AWAY):
                await schemas.clear_aside(connection)
                await connection.execute(SQL["unlock"], Lock.REPLAY_ASIDE)


async def _lock_soon(connection: Connection) -> bool:
    """Waits for the moment in which `drop_abandoned_tables` may hold the lock, but not for a replay."""
    for _ in range(10):
        if await connection.fetchval(SQL["try_lock"], Lock.REPLAY_ASIDE):
            return True
        await asyncio.sleep(0.1)
    return False


async def drop_abandoned_tables(pool: Pool) -> None:
    """Frees the disk that a replay held when it died. Its rows of progress stay, for `status` to report."""
    while True:
        with suppress(*DATABASE_AWAY, asyncpg.PostgresError):
            if await pool.fetchval(SQL["has_tables_aside"]):
                async with pool.acquire() as connection, connection.transaction():
                    if await connection.fetchval(SQL["try_lock_until_commit"], Lock.REPLAY_ASIDE):
                        await connection.execute(SQL["drop_tables_aside"])
        await asyncio.sleep(_SWEEP_SECONDS)


async def rebuild(pool: Pool, views: Sequence[View], on_progress: OnProgress = unwatched) -> int:
    """Returns the position at which the new tables took over. Results made from the old ones go too."""
    views = [*views, *(view for view in VIEWS.values() if view.filled_later and view not in views)]
    async with sole_replay(pool) as connection:
        return await rebuild_holding(pool, connection, views, on_progress)


async def rebuild_holding(
    pool: Pool, connection: Connection, views: Sequence[View], on_progress: OnProgress = unwatched
) -> int:
    """A rebuild, for a caller that is inside `sole_replay` already."""
    async with connection.transaction():
        await schemas.create_tables(connection, ASIDE, views)
    await _catch_up(pool, views, on_progress)
    await _index(pool, connection, views)
    while True:
        await _catch_up(pool, views, on_progress)
        with suppress(asyncpg.LockNotAvailableError, asyncpg.DeadlockDetectedError):
            return await _switch(pool, connection, views, on_progress)
        await asyncio.sleep(0.2)


async def rebuild_outdated(pool: Pool) -> None:
    """Rebuilds the views whose version rose. If another worker is at it, watches until it is done."""
    while True:
        try:
            if not (views := await outdated_views(pool)):
                return
            log.info("rebuilding", views=[view.name for view in views])
            await rebuild(pool, views)
        except Exception as error:
            log.warning("rebuild put off", error=type(error).__name__)
            await asyncio.sleep(5)


async def outdated_views(pool: Pool) -> list[View]:
    stored = (await schemas.live_versions(pool)).items()
    return [VIEWS[name] for name, version in stored if name in VIEWS and version < VIEWS[name].version]


async def _index(pool: Pool, connection: Connection, views: Sequence[View]) -> None:
    """An inverted index takes as long as all the others, so a second connection builds those beside it."""
    indexes = [index for view in views for index in view.indexes]

    async def create(connection: Connection, *, inverted: bool) -> None:
        async with connection.transaction():
            chosen = [index for index in indexes if ("USING gin" in index) == inverted]
            await schemas.create_indexes(connection, ASIDE, chosen)

    async with pool.acquire() as second:
        jobs = create(connection, inverted=False), create(second, inverted=True)
        for failure in await asyncio.gather(*jobs, return_exceptions=True):
            if failure:
                raise failure
    await schemas.analyze(connection, ASIDE, views)


async def _catch_up(pool: Pool, views: Sequence[View], on_progress: OnProgress) -> None:
    while True:
        head = await read_head(pool)
        start = min((await schemas.positions(pool, ASIDE)).values())
        await replay_to(pool, views, {view.name: head for view in views}, on_progress)
        if head - start <= NEARLY_CAUGHT_UP:
            return


async def replay_to(
    pool: Pool, views: Sequence[View], goals: dict[str, int], on_progress: OnProgress
) -> None:
    """Brings each view to its goal. Views that are at the same position read the log together."""
    while True:
        reached = await schemas.positions(pool, ASIDE)
        behind = [view for view in views if reached[view.name] < goals[view.name]]
        if not behind:
            return
        start = min(reached[view.name] for view in behind)
        together = [view for view in behind if reached[view.name] == start]
        async for position in Replay(pool, ASIDE, together).run(
            start, min(goals[view.name] for view in together)
        ):
            on_progress(position, max(goals.values()))


async def _switch(pool: Pool, connection: Connection, views: Sequence[View], on_progress: OnProgress) -> int:
    async with connection.transaction():
        # With the projector held, the new copy can pass the old one: no read may step back in time.
        await connection.execute(SQL["hold_projector"], [view.name for view in views])
        head = await read_head(pool)
        await replay_to(pool, views, {view.name: head for view in views}, on_progress)
        await connection.execute(SQL["yield_to_readers"])
        await schemas.make_live(connection, views)
    return head
