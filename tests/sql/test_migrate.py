import asyncio

import pytest

from projections.projector.schemas import prepare_database
from sql.connections import open_pool
from sql.errors import BackstoryError
from sql.migrate import MIGRATIONS


async def test_nodes_that_start_together_migrate_once(databases):
    url = databases.empty()
    async with open_pool(url) as pool:
        await asyncio.gather(*(prepare_database(pool) for _ in range(4)))
        assert await pool.fetchval("SELECT count(*) FROM state.migrations") == len(MIGRATIONS)
        assert await pool.fetchval("SELECT count(*) FROM state.identity") == 1
    databases.drop(url)


async def test_a_database_from_a_newer_version_is_left_alone(pool):
    await pool.execute("INSERT INTO state.migrations (name) VALUES ('9999_future')")
    with pytest.raises(BackstoryError, match="newer Backstory"):
        await prepare_database(pool)
