"""Postgres as hosting services offer it: behind a pooler, with TLS, by a URL with libpq's parameters."""

import pytest

from sql.connections import open_pool
from sql.errors import BackstoryError
from sql.private.programs import Account
from tests.harness.replication import Host
from tests.harness.server import free_port
from tests.harness.tls import installed, make_certificate, running


@pytest.fixture(scope="module")
def hosted(tmp_path_factory):
    """A URL that lacks its database, whose name is the pooler's mode, and the certificate."""
    pgbouncer, folder, port = installed("pgbouncer"), tmp_path_factory.mktemp("hosted"), free_port()
    certificate = make_certificate(folder)
    host = Host(tmp_path_factory.mktemp("postgres"), "word")
    host.sql("ALTER ROLE backstory PASSWORD 'word'")
    (host.cluster.data / "pg_hba.conf").write_text("local all all password\n")
    host.sql("SELECT pg_reload_conf()")
    (folder / "users").write_text('"backstory" "word"\n')
    behind = f"host=127.0.0.1 port={host.proxy.port} dbname=postgres"
    (folder / "pgbouncer.ini").write_text(
        f"[databases]\nsession = {behind} pool_mode=session\ntransaction = {behind} pool_mode=transaction\n"
        f"[pgbouncer]\nlisten_addr = 127.0.0.1\nlisten_port = {port}\nunix_socket_dir =\n"
        "auth_type = scram-sha-256\nauth_file = users\nserver_round_robin = 1\n"
        "client_tls_sslmode = require\nclient_tls_key_file = tls.key\nclient_tls_cert_file = tls.crt\n"
    )
    account = Account.for_data(host.cluster.data)
    for path in (folder, folder / "tls.key"):
        account.take(path)
    with running([pgbouncer, "--quiet", "pgbouncer.ini"], port, cwd=folder, user=account.uid):
        yield f"postgresql://backstory:word@localhost:{port}", certificate
    host.cluster.stop()
    host.proxy.close()


@pytest.mark.parametrize(
    "parameters",
    [
        "sslmode=require&channel_binding=require",
        "sslmode=verify-full&sslrootcert=system",
        "sslmode=require&channel_binding=prefer&gssencmode=disable&connect_timeout=10&application_name=a+b",
        "keepalives=1&keepalives_idle=30&keepalives_interval=10&keepalives_count=3",
    ],
)
async def test_a_providers_url_connects(hosted, monkeypatch, parameters):
    url, certificate = hosted
    monkeypatch.setenv("SSL_CERT_FILE", str(certificate))
    async with open_pool(f"{url}/session?{parameters}") as pool:
        assert await pool.fetchval("SELECT 1") == 1


@pytest.mark.parametrize(
    ("ending", "cause"),
    [
        ("transaction", "transaction mode"),
        ("session?sslrootcert=system", "certificate is not trusted"),
        ("session?channel_binding=require", "cannot honour channel_binding"),
        ("session?sslmode=verify-full&sslrootcert=/absent.pem", "sslrootcert"),
        ("session?sslmode=sometimes", "sslmode"),
        ("session?gssencmode=require", "gssencmode"),
        ("session?connect_timeout=soon", "connect_timeout"),
        ("session?sslmode=require&colour=red", "colour"),
    ],
)
async def test_what_cannot_be_honoured_is_named(hosted, ending, cause):
    with pytest.raises(BackstoryError, match=cause):
        async with open_pool(f"{hosted[0]}/{ending}"):
            pass
