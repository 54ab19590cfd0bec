import os
import socket

import pytest

from tests.agents.drivers import DRIVERS
from tests.agents.scenario import Shop
from tests.harness.server import Server

PROGRAMS = os.environ.get("BACKSTORY_TEST_AGENTS")
collect_ignore_glob = [] if PROGRAMS else ["*"]  # only `make test-agents` runs these


@pytest.fixture(scope="session")
def second_server(databases, tmp_path_factory):
    """One that no hook reports to."""
    server = Server(tmp_path_factory.mktemp("second"), databases.migrated()).start()
    yield server
    server.stop()


def _in_one_worker(driver):
    return pytest.param(driver, id=driver.__name__, marks=pytest.mark.xdist_group(driver.__name__))


@pytest.fixture(scope="module", params=map(_in_one_worker, DRIVERS))
def shop(request, server, tmp_path_factory):
    """A repository in which one real agent has played the whole scenario."""
    assert [name for _, name in socket.if_nameindex()] == ["lo"], "run these with `make test-agents`"
    with Shop(request.param, PROGRAMS, server, tmp_path_factory.mktemp("agent")) as shop:
        shop.play()
        yield shop
