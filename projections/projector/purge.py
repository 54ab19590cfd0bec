"""Erasure as the views see it: every copy of every view is replaced by one made from the changed log."""

import asyncio

import structlog

from ingest.erasure.erasing import Tally, Target, drop_old_rows, erase, record_erasures
from projections.projector.rebuild import OnProgress, rebuild_holding, sole_replay, unwatched
from projections.projector.schemas import VIEWS, live_versions
from sql.connections import Connection, Pool
from sql.errors import BackstoryError
from sql.statements import statements_beside

SQL = statements_beside(__file__)
log = structlog.get_logger()

WATCH_SECONDS = 3


async def forget(pool: Pool, target: Target, on_progress: OnProgress = unwatched) -> Tally:
    """Also finishes an earlier erasure that was interrupted."""
    async with sole_replay(pool) as connection:
        await _require_known_views(connection)
        tally = await erase(connection, target)
        await _purge(pool, connection, on_progress)
    return tally


async def is_unpurged(source: Pool | Connection) -> bool:
    """Whether the views may still hold something that was erased from the log."""
    return bool(await source.fetchval(SQL["unpurged"]))


async def finish_interrupted_erasures(pool: Pool) -> None:
    while True:
        try:
            if await is_unpurged(pool):
                async with sole_replay(pool) as connection:
                    await _require_known_views(connection)
                    log.warning("finishing an interrupted erasure")
                    await _purge(pool, connection, unwatched)
        except Exception as error:  # most often, `forget` itself is still at work
            log.info("purge put off", error=type(error).__name__)
        await asyncio.sleep(WATCH_SECONDS)


async def _purge(pool: Pool, connection: Connection, on_progress: OnProgress) -> None:
    if await is_unpurged(connection):
        # The new views then start past any batch that a projector read before the log changed.
        await record_erasures(pool)
        await rebuild_holding(pool, connection, list(VIEWS.values()), on_progress)
        await drop_old_rows(pool)
        await connection.execute(SQL["purged"])


async def _require_known_views(connection: Connection) -> None:
    for name, version in (await live_versions(connection)).items():
        if name not in VIEWS or version > VIEWS[name].version:
            raise BackstoryError(f"A newer Backstory made the view {name}; upgrade this one to purge it.")
