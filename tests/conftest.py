import os
from pathlib import Path

import pytest
from hypothesis import HealthCheck, settings

from ingest.log.sink import Sink
from ingest.log.writer import Writer
from sql.connections import open_pool
from sql.private.cluster import PrivateCluster
from tests.harness.postgres import Databases
from tests.harness.server import Server
from tests.harness.team import Team
from tests.harness.volundr import Volundr

settings.register_profile(
    "seeded", derandomize=True, database=None, deadline=None, suppress_health_check=list(HealthCheck)
)
settings.load_profile("seeded")


@pytest.fixture(scope="session")
def cluster_url(tmp_path_factory):
    """A private Postgres, or the one that BACKSTORY_TEST_DATABASE_URL names with a superuser."""
    if url := os.environ.get("BACKSTORY_TEST_DATABASE_URL"):
        yield url
        return
    cluster = PrivateCluster(tmp_path_factory.mktemp("cluster"))
    yield cluster.start()
    cluster.stop()


@pytest.fixture(scope="session")
def databases(cluster_url):
    databases = Databases(cluster_url)
    yield databases
    databases.close()


@pytest.fixture
def database_url(databases):
    url = databases.migrated()
    yield url
    databases.drop(url)


@pytest.fixture
async def pool(database_url):
    async with open_pool(database_url, size=8) as pool:
        yield pool


@pytest.fixture
async def sink(pool):
    async with Writer.running(pool) as writer:
        yield Sink(writer, "space", "actor")


@pytest.fixture(scope="session")
def server(databases, tmp_path_factory):
    """Shared by all tests, each of which keeps to a space of its own."""
    server = Server(tmp_path_factory.mktemp("server"), databases.migrated()).start()
    yield server
    server.stop()
    databases.drop(server.database_url)


@pytest.fixture
def api(server):
    return server.new_space()


@pytest.fixture
def volundr(api):
    return Volundr(api)


@pytest.fixture(scope="session")
def team(databases, tmp_path_factory):
    server = Server(tmp_path_factory.mktemp("team"), databases.migrated(), auth="required").start()
    yield Team(server)
    server.stop()
    databases.drop(server.database_url)


@pytest.fixture
def start_server(database_url, tmp_path):
    """Starts servers on a database that only this test uses."""
    started = []

    def start(*arguments, **settings):
        started.append(
            Server(tmp_path / "user", settings.pop("database_url", database_url), *arguments, **settings)
        )
        return started[-1].start()

    yield start
    for server in started:
        if server.http:
            server.stop()


@pytest.fixture(scope="session")
def shared():
    folder = Path(__file__).parents[2] / "shared"
    if not folder.is_dir():
        pytest.skip("../shared is absent")
    return folder
