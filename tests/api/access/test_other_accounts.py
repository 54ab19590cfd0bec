import os
import socket
import struct
import subprocess
import sys
from contextlib import contextmanager

import pytest

from api.access import gate
from tests.harness.agent import Agent
from tests.harness.postgres import run

needs_root = pytest.mark.skipif(sys.platform != "linux" or os.geteuid() != 0, reason="needs root on Linux")

NOBODY = 65534


@pytest.fixture(autouse=True)
def _close_socket_table():
    yield
    if table := gate.socket_table():
        table.close()
    gate.socket_table.cache_clear()


def is_own_account(accepted):
    return run(gate.Peer(accepted).is_own())


def socket_of(uid, family=socket.AF_INET):
    os.seteuid(uid)
    try:
        return socket.socket(family)
    finally:
        os.seteuid(0)


@contextmanager
def connection(uid, host="127.0.0.1", dialled=None):
    def family(address):
        return socket.AF_INET6 if ":" in address else socket.AF_INET

    with (
        socket.create_server((host, 0), family=family(host)) as listener,
        socket_of(uid, family(dialled or host)) as client,
    ):
        client.connect((dialled or host, listener.getsockname()[1]))
        with listener.accept()[0] as accepted:
            yield client, accepted


def status_for_nobody(server, header="Accept: */*"):
    request = f"GET /api/v1/whoami HTTP/1.1\r\nHost: localhost\r\n{header}\r\n\r\n"
    script = 'exec 3<>"/dev/tcp/127.0.0.1/$1"; printf %s "$2" >&3; head -1 <&3'
    command = ["bash", "-c", script, "-", str(server.port), request]
    return int(subprocess.check_output(command, user=NOBODY, cwd="/", env={"PATH": os.defpath}).split()[1])


@needs_root
def test_local_mode_refuses_another_account(server):
    assert status_for_nobody(server) == 403


@needs_root
def test_another_account_gets_in_with_a_token(team):
    assert status_for_nobody(team.server, f"Authorization: Bearer {team.member().token}") == 200


@pytest.mark.parametrize("ends", [("127.0.0.1",), ("::1",), ("127.0.0.1", "::ffff:127.0.0.1")])
@pytest.mark.parametrize(("uid", "own"), [(0, True), (1234, True), (NOBODY, False)])
@needs_root
def test_only_root_and_the_servers_account_are_its_own(monkeypatch, ends, uid, own):
    assert gate.socket_table()
    monkeypatch.setattr(os, "geteuid", lambda: 1234)
    with connection(uid, *ends) as (client, accepted):
        assert is_own_account(accepted) is own
        client.shutdown(socket.SHUT_WR)
        assert is_own_account(accepted) is own


@needs_root
def test_a_peer_that_has_closed_does_not_pass_for_root():
    with connection(NOBODY) as (client, accepted):
        client.close()
        assert not is_own_account(accepted)


@needs_root
def test_a_port_that_root_took_over_does_not_vouch_for_the_peer_that_left_it():
    with connection(NOBODY) as (client, accepted):
        address = client.getsockname()
        client.setsockopt(socket.SOL_SOCKET, socket.SO_LINGER, struct.pack("ii", 1, 0))
        client.close()
        with socket.create_connection(accepted.getsockname(), source_address=address):
            assert not is_own_account(accepted)


def test_where_the_kernel_names_no_owner_only_the_servers_own_account_gets_in(start_server, tmp_path):
    server = start_server(platform="darwin")
    Agent(tmp_path, server.env).prompt("from our hook")
    server.api().post("/terminal-logs", event_type="user_prompt", content="from another hook")
    assert server.cli_json("search", "hook")["count"] == 2
    assert server.http.get("/").status_code == 200
    if os.geteuid() == 0:
        assert status_for_nobody(server) == 403
