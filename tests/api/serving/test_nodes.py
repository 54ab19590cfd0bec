import os
import shutil
import signal
import subprocess
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack

import asyncpg
import httpx
import pytest

from ingest.events.conversation import Command
from ingest.log.writer import PATIENCE_SECONDS
from sql.private.programs import Account
from tests.harness.processes import worker_of
from tests.harness.replication import ReplicatedPair
from tests.harness.server import Server, free_port, wait_until
from tests.projections.projector.test_file_versions import blame, busy


@pytest.fixture
def postgres(tmp_path_factory):
    """Each test gets its own, because each kills or swaps some of it."""
    pair = ReplicatedPair(tmp_path_factory.mktemp("pair"))
    yield pair.start()
    pair.close()


@pytest.fixture
def node(postgres, tmp_path_factory):
    """Its URL names the standby first."""
    url = postgres.url(postgres.standby, postgres.primary)
    server = Server(tmp_path_factory.mktemp("node"), url, replica_url=postgres.url(postgres.standby))
    yield server.start()
    server.stop()


def write(api, name, **options):
    change = {"id": name, "file_path": "/a.py", "change_type": "added"}
    return api.request("POST", "/code-changes", json=change, **options)


def is_read_back(api, name):
    return (
        write(api, name).is_success
        and api.get("/code-changes/diff", change_id=name)["metadata"]["id"] == name
    )


def test_reads_go_to_the_replica_and_see_every_write_even_when_it_lags_or_dies(postgres, node):
    api = node.new_space()
    assert is_read_back(api, "first")
    queried = "SELECT FROM pg_stat_activity WHERE query LIKE '%views.changes%' AND pid <> pg_backend_pid()"
    wait_until(lambda: api.get("/code-changes") and postgres.standby.sql(queried))
    postgres.standby.sql("SELECT pg_wal_replay_pause()")
    assert is_read_back(api, "while paused")
    postgres.standby.kill()
    assert api.get("/code-changes")["count"] == 2


def test_summaries_and_file_versions_are_stored_on_the_primary_and_read_from_the_replica(postgres, node):
    api, project = node.new_space(), busy()
    project.session.add(Command, command="make")
    project.session.send(api)

    def answers():
        return blame(api), api.get(f"/volundr/chronicles/{project.session.session}/timeline")

    first = answers()
    stored = "SELECT FROM views.file_versions, views.summaries WHERE timeline IS NOT NULL"
    wait_until(
        lambda: blame(api) and postgres.primary.sql(stored)
    )  # the projector may miss the first request
    # Were either answer worked out again, it would fail on these.
    postgres.primary.sql("UPDATE views.changes SET body = 'unreadable' WHERE change_type = 'added'")
    postgres.primary.sql("UPDATE views.logs SET body = 'unreadable' WHERE event_type = 'command'")
    wait_until(lambda: postgres.standby.sql("SELECT FROM views.logs WHERE body = 'unreadable'"))
    assert answers() == first
    used = "SELECT relname FROM pg_stat_user_tables WHERE seq_tup_read + idx_tup_fetch > 0"

    def tables_read_on_the_replica():
        answers()
        return {name for (name,) in postgres.standby.sql(used)}

    wait_until(lambda: tables_read_on_the_replica() >= {"summaries", "file_versions"})


def test_not_even_a_duplicate_is_acknowledged_without_the_synchronous_standby(postgres, node):
    api = node.new_space()
    assert write(api, "once").is_success
    postgres.standby.kill()
    with pytest.raises(httpx.ReadTimeout):
        write(api, "once", timeout=0.5)
    postgres.standby.cluster.start()
    assert write(api, "once").is_success


def test_pgbouncer_in_session_mode_serves_every_role(postgres, tmp_path, start_server):
    if not (pgbouncer := shutil.which("pgbouncer", path=f"{os.environ['PATH']}:/usr/sbin")):
        pytest.skip("PgBouncer is not installed")
    port = free_port()
    (tmp_path / "users").write_text(f'"backstory" "{postgres.password}"\n')
    (tmp_path / "pgbouncer.ini").write_text(
        f"[databases]\npostgres = host=127.0.0.1 port={postgres.primary.proxy.port}\n"
        f"[pgbouncer]\nlisten_addr = 127.0.0.1\nlisten_port = {port}\nunix_socket_dir =\n"
        "pool_mode = session\ndefault_pool_size = 60\nauth_type = scram-sha-256\nauth_file = users\n"
    )
    account = Account.for_data(postgres.primary.cluster.data)
    account.take(tmp_path)
    with ExitStack() as ending:
        command = [pgbouncer, "--quiet", "pgbouncer.ini"]
        ending.callback(ending.enter_context(subprocess.Popen(command, cwd=tmp_path, user=account.uid)).kill)
        server = start_server(
            database_url=f"postgresql://backstory:{postgres.password}@127.0.0.1:{port}/postgres"
        )
        assert is_read_back(server.new_space(), "pooled")
        assert server.cli("rebuild").returncode == 0
        server.stop()


def test_a_long_absence_of_postgres_gets_503_at_once_and_the_server_recovers(postgres, node):
    api = node.new_space()
    assert write(api, "before").is_success  # the next write then passes the gate, and waits in the writer
    postgres.primary.kill()
    assert api.request("GET", "/code-changes").status_code == 503
    assert "backstory_database_up 0" in node.http.get("/metrics").text
    assert write(api, "waits").status_code == 503
    assert write(api, "does not wait", timeout=PATIENCE_SECONDS - 1).status_code == 503
    postgres.primary.cluster.start()
    wait_until(lambda: write(api, "after").is_success)


def test_a_silent_primary_gets_a_503_and_its_successor_is_followed(postgres, node):
    api = node.new_space()
    assert is_read_back(api, "before")
    postgres.primary.proxy.silence()
    with ThreadPoolExecutor(30) as clients:
        writing = clients.submit(write, api, "unanswered")
        replies = [*clients.map(lambda _: api.request("GET", "/code-changes"), range(29)), writing.result()]
    assert {(reply.status_code, "Retry-After" in reply.headers) for reply in replies} == {(503, True)}

    postgres.primary.kill()
    postgres.promote()
    postgres.replace_standby()
    wait_until(lambda: write(api, "after").is_success)
    listing = wait_until(lambda: api.request("GET", "/code-changes").json().get("changes"))
    assert [change["id"] for change in listing] == ["after", "before"]


@pytest.mark.parametrize("blow", [signal.SIGKILL, signal.SIGSTOP], ids=["killed", "frozen"])
async def test_a_standby_takes_over_from_a_projector_lost_in_mid_batch(start_server, database_url, blow):
    server = start_server()
    api = server.new_space()
    assert is_read_back(api, "before")
    start_server("--role", "projector")
    active = worker_of(server.process.pid, "projector")

    blocker = await asyncpg.connect(database_url)
    await blocker.execute("BEGIN; LOCK views.changes")
    assert write(api, "during").is_success
    while not await blocker.fetch(
        "SELECT FROM pg_locks WHERE relation = 'views.changes'::regclass AND NOT granted"
    ):
        pass
    with ExitStack() as ending:
        for pid, number in ((server.process.pid, signal.SIGSTOP), (active, blow)):  # so it is not restarted
            os.kill(pid, number)
            ending.callback(os.kill, pid, signal.SIGCONT)
        await blocker.close()
        assert api.get("/code-changes")["count"] == 2  # a read waits 5 s at most
