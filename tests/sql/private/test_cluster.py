import os
import signal
import stat
from concurrent.futures import ThreadPoolExecutor

import asyncpg
import pytest

from sql.errors import BackstoryError
from sql.private.cluster import PrivateCluster


async def ask(url, statement):
    connection = await asyncpg.connect(url)
    try:
        return await connection.fetchval(statement)
    finally:
        await connection.close()


@pytest.fixture(scope="module")
def closed_folder(tmp_path_factory):
    folder = tmp_path_factory.mktemp("closed")
    folder.chmod(0o700)
    return folder


@pytest.fixture(scope="module")
def private(closed_folder):
    """Under an awkward name too long for a socket, with what an interrupted initdb leaves behind."""
    home = closed_folder / f"""my "home", $USER's é {"x" * 110}"""
    (home / "postgres/draft").mkdir(parents=True)
    (home / "postgres/draft/PG_VERSION").write_text("15\n")
    cluster = PrivateCluster(home)
    assert not cluster.alive()
    with ThreadPoolExecutor() as starters:
        assert len(set(starters.map(lambda _: PrivateCluster(home).start(), range(3)))) == 1
    yield cluster
    cluster.stop()


async def test_it_is_durable_and_reachable_only_by_its_owner(private, closed_folder):
    url = private.start()
    expected = {"fsync": "on", "synchronous_commit": "on", "listen_addresses": "", "server_encoding": "UTF8"}
    assert {name: await ask(url, f"SHOW {name}") for name in expected} == expected
    assert {stat.S_IMODE(folder.stat().st_mode) for folder in (closed_folder, private.data)} == {0o700}


async def test_committed_rows_survive_a_kill_and_a_pid_file_that_names_a_stranger(private):
    url = private.start()
    await ask(url, "CREATE TABLE kept AS SELECT 7 AS number")
    os.kill(private.postmaster_pid(), signal.SIGKILL)
    pid_file = private.data / "postmaster.pid"
    pid_file.write_text(f"{os.getpid()}\n" + pid_file.read_text().partition("\n")[2])
    assert await ask(private.start(), "SELECT number FROM kept") == 7


async def test_its_log_quotes_no_text(private):
    with pytest.raises(asyncpg.InvalidTextRepresentationError):
        await ask(private.start(), "SELECT 'my private prompt'::int")
    assert "private prompt" not in private.log.read_text()


def test_a_stop_leaves_no_process_and_can_be_repeated(private):
    private.start()
    assert private.alive()
    private.stop()
    private.stop()
    assert not private.alive()


def test_a_failed_start_names_the_cause(private):
    private.stop()
    overrides = private.data / "postgresql.auto.conf"
    overrides.write_text("shared_buffers = 'plenty'\n")
    with pytest.raises(BackstoryError, match=r"did not start.*contains errors"):
        private.start()
    overrides.write_text("")


def test_a_home_that_is_a_file_is_refused_plainly(tmp_path):
    (tmp_path / "home").touch()
    with pytest.raises(BackstoryError, match="BACKSTORY_HOME"):
        PrivateCluster(tmp_path / "home").start()
