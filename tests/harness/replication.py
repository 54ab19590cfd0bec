"""A primary and a synchronous standby, each reached over TCP through a proxy."""

import os
import secrets
import shutil
import signal
import subprocess
from contextlib import suppress

from sql.private.cluster import SOCKET_NAME, SUPERUSER, PrivateCluster, socket_folder
from sql.private.programs import Account, find_programs
from tests.harness.postgres import fetch
from tests.harness.processes import children_of
from tests.harness.proxy import Proxy
from tests.harness.server import wait_until

_SETTINGS = {
    "max_wal_size": "256MB",
    "wal_keep_size": "256MB",
    "wal_retrieve_retry_interval": "200ms",
    "synchronous_standby_names": "*",
}


class Host:
    def __init__(self, folder, password):
        self.cluster = PrivateCluster(folder)
        self.proxy = Proxy(socket_folder(self.cluster.data) / SOCKET_NAME)
        self._password = password

    def url(self):
        """Past the proxy. Starts Postgres if it is down."""
        return f"{self.cluster.start()}&password={self._password}"

    def sql(self, statement, *arguments):
        return fetch(self.url(), statement, *arguments)

    def kill(self):
        """Every process, as when the machine goes down."""
        if postmaster := self.cluster.postmaster_pid():
            for pid in (postmaster, *children_of(postmaster)):
                with suppress(ProcessLookupError):
                    os.kill(pid, signal.SIGKILL)
        wait_until(lambda: not self.cluster.alive())


class ReplicatedPair:
    def __init__(self, folder):
        self.password = secrets.token_hex()
        self.primary, self.standby = self.hosts = [Host(folder / name, self.password) for name in "ab"]

    def start(self):
        # The proxies are open to this machine's other accounts, so what they lead to takes a password.
        self.primary.sql(f"ALTER ROLE {SUPERUSER} PASSWORD '{self.password}'")
        (self.primary.cluster.data / "pg_hba.conf").write_text("local all,replication all password\n")
        for name, value in _SETTINGS.items():
            self.primary.sql(f"ALTER SYSTEM SET {name} = '{value}'")
        self.primary.sql("SELECT pg_reload_conf()")
        self.replace_standby()
        return self

    def close(self):
        for host in self.hosts:
            host.cluster.stop()
            host.proxy.close()

    def url(self, *hosts):
        addresses = ",".join(f"127.0.0.1:{host.proxy.port}" for host in hosts or self.hosts)
        return f"postgresql://{SUPERUSER}:{self.password}@{addresses}/postgres"

    def promote(self):
        """The old primary must be dead. Writes then wait for `replace_standby`."""
        self.primary, self.standby = self.standby, self.primary
        self.primary.sql("SELECT pg_promote()")

    def replace_standby(self):
        data = self.standby.cluster.data
        shutil.rmtree(data, ignore_errors=True)
        data.mkdir(mode=0o700, parents=True)
        source = self.primary.cluster.data
        programs = find_programs(Account.for_data(source), int((source / "PG_VERSION").read_text()))
        options = ["--checkpoint=fast", "--no-sync", "--no-manifest", f"--pgdata={data}"]
        command = [programs / "pg_basebackup", *options, f"--dbname={self.primary.url()}"]
        copied = subprocess.run(command, capture_output=True, text=True)
        assert copied.returncode == 0, copied.stderr
        (data / "standby.signal").touch()
        with (data / "postgresql.auto.conf").open("a") as settings:
            settings.write(f"primary_conninfo = '{self.url(self.primary)}'\n")
        self.standby.cluster.start()
        wait_until(lambda: self.primary.sql("SELECT FROM pg_stat_replication WHERE sync_state = 'sync'"), 120)
