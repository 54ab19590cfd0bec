"""Replays the log beside the live views, and then replaces them."""

import asyncio
import os
import sys
from asyncio.subprocess import DEVNULL, PIPE
from collections.abc import AsyncIterator, Callable, Coroutine, Sequence
from contextlib import asynccontextmanager, suppress

import asyncpg
import structlog
import uvloop

from ingest.log.reader import read_head
from projections.projector import schemas
from projections.projector.replay import Replay
from projections.projector.schemas import ASIDE, VIEWS
from projections.views import View
from sql.connections import DATABASE_AWAY, Connection, Lock, Pool, lone_connection, open_pool
from sql.errors import BackstoryError
from sql.statements import statements_beside

SQL = statements_beside(__file__)
log = structlog.get_logger()

NEARLY_CAUGHT_UP = 2000
_SWEEP_SECONDS = 3
_HEAVIEST = VIEWS["logs"]  # with its words and their index, it is nearly half of the work
SECOND_PROCESS_EVENTS = 20_000  # for fewer, starting it takes longer than it saves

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


async def rebuild(
    pool: Pool, views: Sequence[View], on_progress: OnProgress = unwatched, url: str | None = None
) -> int:
    """Returns the position at which the new tables took over. Results made from the old ones go too.

    Given the database's `url`, it may share the work with a second process.
    """
    views = [*views, *(view for view in VIEWS.values() if view.filled_later and view not in views)]
    async with sole_replay(pool) as connection:
        return await rebuild_holding(pool, connection, views, on_progress, url)


async def rebuild_holding(
    pool: Pool,
    connection: Connection,
    views: Sequence[View],
    on_progress: OnProgress = unwatched,
    url: str | None = None,
) -> int:
    """A rebuild, for a caller that is inside `sole_replay` already."""
    async with connection.transaction():
        await schemas.create_tables(connection, ASIDE, views)
    await _fill(pool, views, on_progress, url)
    await schemas.analyze(connection, ASIDE, views)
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


async def _fill(pool: Pool, views: Sequence[View], on_progress: OnProgress, url: str | None) -> None:
    """Replays the log into the new tables, and then makes their `indexes`."""

    async def fill(views: Sequence[View], on_progress: OnProgress) -> None:
        await _catch_up(pool, views, on_progress)
        # An inverted index takes as long as all the others, so it gets a connection of its own.
        indexes = [index for view in views for index in view.indexes]
        await _side_by_side(
            _index(pool, [index for index in indexes if "USING gin" in index]),
            _index(pool, [index for index in indexes if "USING gin" not in index]),
        )

    async def fill_heaviest(url: str) -> None:
        await _replay_in_second_process(url)
        await fill([_HEAVIEST], unwatched)  # whatever stopped that process, this one gets past or reports

    others = [view for view in views if view is not _HEAVIEST]
    if url and others and _HEAVIEST in views and await read_head(pool) >= SECOND_PROCESS_EVENTS:
        await _side_by_side(fill_heaviest(url), fill(others, on_progress))
    else:
        await fill(views, on_progress)


async def _side_by_side(*jobs: Coroutine[None, None, None]) -> None:
    """The first failure ends the other jobs, and is raised as it is."""
    try:
        async with asyncio.TaskGroup() as tasks:
            for job in jobs:
                tasks.create_task(job)
    except ExceptionGroup as failures:
        raise failures.exceptions[0] from None


async def _index(pool: Pool, statements: list[str]) -> None:
    async with pool.acquire() as connection, connection.transaction():
        await schemas.create_indexes(connection, ASIDE, statements)


async def _catch_up(pool: Pool, views: Sequence[View], on_progress: OnProgress) -> None:
    while True:
        head, reached = await read_head(pool), await schemas.positions(pool, ASIDE)
        await replay_to(pool, views, {view.name: head for view in views}, on_progress)
        if all(head - reached[view.name] <= NEARLY_CAUGHT_UP for view in views):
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


async def _replay_in_second_process(url: str) -> None:
    process = await asyncio.create_subprocess_exec(
        sys.executable, "-P", "-m", __name__, stdin=PIPE, stdout=DEVNULL, stderr=DEVNULL
    )
    assert process.stdin
    try:
        process.stdin.write(f"{url}\n".encode())  # arguments would show its password to other users
        await process.wait()
    finally:
        process.stdin.close()
        await process.wait()


async def _be_second_process() -> None:
    """Ends when its input closes, so that it never outlives the rebuild that holds the lock."""
    url = sys.stdin.readline().removesuffix("\n")
    asyncio.get_running_loop().add_reader(sys.stdin, os._exit, 1)
    async with open_pool(url) as pool:
        await _catch_up(pool, [_HEAVIEST], unwatched)


if __name__ == "__main__":
    uvloop.run(_be_second_process())
