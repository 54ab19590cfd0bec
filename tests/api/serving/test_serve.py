import json
import os
import shutil
import signal
import socket
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import httpx
import pytest

from api.serving.roster import Roster
from sql.private.cluster import PrivateCluster
from tests.harness.postgres import fetch
from tests.harness.processes import children_of, is_running, worker_of
from tests.harness.server import Server, wait_until


@pytest.fixture(scope="module")
def laptop(tmp_path_factory):
    """A user with no database and no server, working in a project whose packages are named like ours."""
    user = Server(tmp_path_factory.mktemp("a user"), None, url=None)
    for package in ("api", "sql"):
        (user.folder / package).mkdir()
        (user.folder / package / "__init__.py").write_text("raise SystemExit('imported from the project')")
    user.cluster = PrivateCluster(user.folder / "backstory")
    yield user
    user.cli("stop")


def supervisor_of(user):
    [pid_file] = (user.folder / "backstory/servers").glob("*/pid")
    return int(pid_file.read_text())


def store_and_list(user, name):
    """Stores one change, and returns the ids of all."""
    url = f"{user.url}/api/v1/code-changes"
    with httpx.Client(trust_env=False, timeout=30) as http:
        change = {"id": name, "file_path": "/a.py", "change_type": "added"}
        wait_until(lambda: http.post(url, json=change).is_success)
        return {change["id"] for change in http.get(url).json()["changes"]}


def test_starts_at_the_same_time_share_one_server_and_stop_leaves_no_process(laptop):
    with ThreadPoolExecutor() as hooks:
        starts = list(hooks.map(lambda _: laptop.cli("serve", "--detach"), range(3)))
    assert [(start.returncode, start.stderr) for start in starts] == [(0, "")] * 3
    assert sorted("already" in start.stdout for start in starts) == [False, True, True]
    assert "first" in store_and_list(laptop, "first")
    assert "already serving" in laptop.cli("serve").stderr

    processes = [supervisor_of(laptop), *children_of(supervisor_of(laptop)), laptop.cluster.postmaster_pid()]
    assert laptop.cli_json("stop") == {"stopped": 1}
    wait_until(lambda: not any(map(is_running, processes)), 1)
    assert laptop.cli_json("stop") == {"stopped": 0}


def test_whatever_is_killed_comes_back_with_its_data(laptop):
    laptop.start()
    store_and_list(laptop, "before")
    supervisor = laptop.process.pid
    for victim in (worker_of(supervisor, "api"), worker_of(supervisor, "projector")):
        os.kill(victim, signal.SIGKILL)
    os.kill(laptop.cluster.postmaster_pid(), signal.SIGKILL)
    assert store_and_list(laptop, "after") >= {"before", "after"}

    workers = children_of(supervisor)
    laptop.process.kill()
    laptop.process.wait()
    wait_until(lambda: not any(map(is_running, workers)), 5)
    laptop.start()
    assert store_and_list(laptop, "again") >= {"before", "after", "again"}

    laptop.process.send_signal(signal.SIGINT)
    assert laptop.process.wait(30) == 0
    laptop.stop()
    assert not laptop.cluster.alive()
    events = [
        json.loads(line)["event"] for line in laptop.log.read_text().splitlines() if "serving" not in line
    ]
    assert "restarting the private Postgres" in events


def test_a_command_starts_the_local_server_once_and_loads_nothing_slow_when_it_is_up(laptop):
    script = (
        "import sys; from api.client.connection import connect; print(connect().get('/ready')['status'],"
        "*{'pydantic', 'asyncpg', 'litestar', 'structlog'} & sys.modules.keys())"
    )
    first, second = (
        subprocess.run([sys.executable, "-P", "-c", script], env=laptop.env, capture_output=True, text=True)
        for _ in range(2)
    )
    assert first.stdout.startswith("ready")
    assert first.stderr.startswith("Starting Backstory")
    assert (second.stdout, second.stderr) == ("ready\n", "")


def test_the_last_to_need_the_private_postgres_stops_it(laptop):
    laptop.cli("stop")
    with Roster(laptop.folder / "backstory").borrowed_cluster():
        assert laptop.cli("verify").returncode == 0
        assert laptop.cluster.alive()
    assert not laptop.cluster.alive()


def test_a_request_under_way_is_finished_before_a_stop(start_server):
    server = start_server()
    body = b'{"file_path": "/a.py", "change_type": "added"}'
    head = b"POST /api/v1/code-changes HTTP/1.1\r\nHost: localhost\r\nExpect: 100-continue\r\n"
    with socket.create_connection(("127.0.0.1", server.port)) as client:
        client.sendall(head + b"Content-Length: %d\r\n\r\n" % len(body))
        assert b"100 Continue" in client.recv(1000)
        server.process.terminate()
        wait_until(lambda: not accepts(server.port))
        client.sendall(body)
        assert client.recv(1000).startswith(b"HTTP/1.1 200")
    assert server.process.wait(30) == 0


@pytest.mark.parametrize("path", [b"/code-changes", b"/code-changes/list"])
async def test_a_read_ends_when_its_client_leaves(start_server, pool, path):
    def waiting_reads():
        return fetch(server.database_url, "SELECT FROM pg_locks WHERE relation = $1 AND NOT granted", table)

    server, table = (
        start_server("--role", "api"),
        await pool.fetchval("SELECT 'views.changes'::regclass::oid"),
    )
    async with pool.acquire() as blocker, blocker.transaction():
        await blocker.execute("LOCK views.changes")
        with socket.create_connection(("127.0.0.1", server.port)) as client:
            client.sendall(b"GET /api/v1%b HTTP/1.1\r\nHost: localhost\r\n\r\n" % path)
            wait_until(waiting_reads)
        wait_until(lambda: not waiting_reads())


def test_a_server_ends_when_its_home_is_deleted(start_server):
    server = start_server("--role", "projector")
    shutil.rmtree(server.env["BACKSTORY_HOME"])
    assert server.process.wait(30) == 0
    assert not os.path.exists(server.env["BACKSTORY_HOME"])


def accepts(port):
    with socket.socket() as probe:
        return probe.connect_ex(("127.0.0.1", port)) == 0


@pytest.mark.parametrize(
    ("arguments", "settings", "cause"),
    [
        (
            ["--role", "projector"],
            {"database_url": "postgresql://me:hunter2/x@127.0.0.1/db"},
            "URL is not like",
        ),
        (["--role", "api", "--detach"], {"replica_url": "replica"}, "BACKSTORY_REPLICA_URL"),
        ([], {"default_tier": "gold"}, "BACKSTORY_DEFAULT_TIER"),
        (["--workers", "0"], {}, "--workers"),
        (["--detach"], {"home": Path(__file__)}, "BACKSTORY_HOME"),
    ],
)
def test_a_start_that_cannot_work_gets_one_sentence(server, tmp_path, arguments, settings, cause):
    user = Server(tmp_path, **{"database_url": server.database_url, **settings})
    outcome = user.cli("serve", *arguments)
    [sentence] = outcome.stderr.splitlines()
    assert outcome.returncode == 1
    assert cause in sentence
    assert "hunter2" not in sentence


@pytest.mark.parametrize("saved", [b"", b"\xff", b"a\0b", b"x" * 300], ids=["empty", "bytes", "nul", "long"])
def test_a_broken_file_of_the_default_space_is_named(server, tmp_path, saved):
    user = Server(tmp_path, server.database_url, user=None)
    (tmp_path / "backstory").mkdir()
    (tmp_path / "backstory/user").write_bytes(saved)
    [sentence] = user.cli("serve", "--role", "api").stderr.splitlines()
    assert f"{tmp_path}/backstory/user" in sentence


@pytest.mark.parametrize("port", ["abc", "99999"])
def test_a_command_names_a_port_that_is_none(tmp_path, port):
    outcome = Server(tmp_path, None, url=None).cli("sessions", env={"BACKSTORY_PORT": port})
    assert outcome.stderr.startswith(f"backstory: 'http://127.0.0.1:{port}' is not a server address")


def test_a_port_in_use_is_named(server, tmp_path):
    outcome = Server(tmp_path, None, port=server.port).cli("serve", "--detach")
    assert outcome.returncode == 1
    assert outcome.stderr.startswith(f"backstory: Port {server.port} is in use")
