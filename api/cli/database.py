"""Administration goes straight to the database, so it needs the server's settings and no token."""

from collections.abc import Awaitable, Callable, Iterator
from contextlib import contextmanager
from typing import TypeVar

import uvloop

from api.logs import configure_logging
from api.serving.roster import Roster
from api.settings import Settings, load_settings
from projections.projector.schemas import prepare_database
from sql.connections import DATABASE_AWAY, Pool, open_pool
from sql.errors import BackstoryError

T = TypeVar("T")


def with_database(job: Callable[[Pool], Awaitable[T]]) -> T:
    async def run(url: str) -> T:
        async with open_pool(url, size=6) as pool:
            await prepare_database(pool)
            return await job(pool)

    configure_logging()
    with _database_url(load_settings()) as url:
        try:
            return uvloop.run(run(url))
        except DATABASE_AWAY as error:
            raise BackstoryError(
                f"Postgres failed ({error or type(error).__name__}); run this again."
            ) from error


@contextmanager
def _database_url(settings: Settings) -> Iterator[str]:
    if settings.database_url:
        yield settings.database_url
    else:
        with Roster(settings.home).borrowed_cluster() as url:
            yield url
