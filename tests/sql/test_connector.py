import asyncio
import time

import pytest

from sql.connections import open_pool
from sql.errors import BackstoryError
from tests.harness.postgres import with_name


def with_parameters(url, parameters):
    return f"{url}{'&' if '?' in url else '?'}{parameters}"


async def test_a_process_that_was_busy_does_not_blame_postgres(database_url):
    asyncio.get_running_loop().call_later(0.001, time.sleep, 1.1)
    async with open_pool(with_parameters(database_url, "connect_timeout=1")) as pool:
        assert await pool.fetchval("SELECT 1") == 1


async def test_a_database_that_does_not_exist_is_named(cluster_url):
    with pytest.raises(BackstoryError, match=r'"misspelt" does not exist.*BACKSTORY_DATABASE_URL'):
        async with open_pool(with_name(cluster_url, "misspelt")):
            pass
