"""The Postgres that Backstory runs for itself when it is given no other.

Every Postgres process inherits a lock on the data folder, so the lock tells whether any is alive.
A pid file cannot: after a kill or a reboot it may name a zombie or a stranger.
"""

import hashlib
import os
import shutil
import signal
import socket
import stat
import struct
import time
from collections.abc import Iterator
from contextlib import suppress
from importlib.resources import files
from pathlib import Path
from urllib.parse import quote

from sql.errors import BackstoryError
from sql.private.folders import is_locked, locked, private_folder
from sql.private.programs import Account, find_programs
from sql.system import flush, in_background

_PATIENCE = 600  # seconds; recovery may have gigabytes of WAL to replay
_DURABLE = ("--fsync=on", "--synchronous_commit=on", "--full_page_writes=on")
_WHERE_SUPPORTED = (
    ("--default_toast_compression=lz4", "--wal_compression=lz4"),
    ("--wal_sync_method=fsync_writethrough",),  # macOS flushes the drive's cache only when told to
)

SUPERUSER = "backstory"
SOCKET_NAME = ".s.PGSQL.5432"

_DATABASE = "postgres"
_LONGEST_SOCKET_PATH = 103
_PROTOCOL_VERSION = 3 << 16


class PrivateCluster:
    def __init__(self, home: Path) -> None:
        self._home = home.resolve()
        self._folder = self._home / "postgres"
        self.data = self._folder / "data"
        self.log = self._folder / "postgres.log"

    def start(self) -> str:
        """Install, initialise and start as needed, or adopt the running server; returns its URL."""
        with private_folder(self._home, "postgres"):
            if not self._settled():
                account = Account.for_data(self.data)
                programs = find_programs(account, self._major())
                if not self.data.exists():
                    self._initialise(account, programs)
                self._launch(account, programs)
                if not self._settled():
                    cause = _cause(self.log.read_text(errors="replace"))
                    raise BackstoryError(f"The private Postgres did not start ({cause}); see {self.log}.")
        return url_of(self.data)

    def alive(self) -> bool:
        return is_locked(self.data)

    def postmaster_pid(self) -> int | None:
        with suppress(FileNotFoundError, ValueError):
            if self.alive():
                return int((self.data / "postmaster.pid").read_bytes().partition(b"\n")[0])
        return None

    def stop(self) -> None:
        if not self._folder.exists():
            return
        with private_folder(self._home, "postgres"):
            if pid := self.postmaster_pid():
                with suppress(ProcessLookupError):
                    os.kill(pid, signal.SIGINT)  # fast shutdown
            for _ in self._waiting("stop"):
                if not self.alive():
                    return

    def _settled(self) -> bool:
        """Wait until Postgres answers (true) or the last of its processes has ended (false)."""
        for _ in self._waiting("answer"):
            answer = greeting(self.data)
            if answer == b"R" or not (answer or self.alive()):
                break
        return answer == b"R"

    def _waiting(self, goal: str) -> Iterator[None]:
        began = time.monotonic()
        while (waited := time.monotonic() - began) < _PATIENCE:
            yield
            time.sleep(min(0.01 + waited / 10, 0.5))
        raise BackstoryError(f"The private Postgres did not {goal} in {_PATIENCE} s; see {self.log}.")

    def _major(self) -> int | None:
        return int((self.data / "PG_VERSION").read_text()) if self.data.exists() else None

    def _initialise(self, account: Account, programs: Path) -> None:
        """Build aside and rename, so that an interrupted attempt never passes for a cluster."""
        draft = self._folder / "draft"
        if draft.exists():
            with locked(draft):  # an initdb that outlived its parent may still be writing
                shutil.rmtree(draft)
        draft.mkdir(mode=0o700)
        account.take(draft)
        options = [f"--username={SUPERUSER}", "--auth=trust", "--encoding=UTF8", "--locale=C"]
        with locked(draft) as descriptor:
            outcome = account.run([programs / "initdb", *options], (draft, descriptor))
        if outcome.returncode:
            raise BackstoryError(
                f"The private Postgres could not be created in {self._folder} ({_cause(outcome.stdout)})."
            )
        draft.rename(self.data)
        with locked(self.data) as descriptor:
            flush(descriptor)

    def _launch(self, account: Account, programs: Path) -> None:
        account.take(self.data)
        with locked(self.data) as descriptor, self.log.open("ab") as log:
            data = (self.data, descriptor)
            for stale in ("postmaster.pid", f"{SOCKET_NAME}.lock"):
                (self.data / stale).unlink(missing_ok=True)
            (self.data / "postgresql.conf").write_bytes((files(__package__) / "postgresql.conf").read_bytes())
            command: list[str | Path] = [programs / "postgres", *_DURABLE]
            for options in _WHERE_SUPPORTED:
                if account.run([*command, *options, "-C", "port"], data).returncode == 0:
                    command += options
            account.run(in_background(command), data, log.fileno())


def _cause(output: str) -> str:
    lines = output.strip().splitlines() or ["no output"]
    errors = [line for line in lines[-10:] if any(word in line for word in ("FATAL", "PANIC", "error"))]
    return " ".join((errors or lines)[-1].split())


def url_of(data: Path) -> str:
    host = quote(os.fsencode(socket_folder(data)))
    return f"postgresql://{SUPERUSER}@/{_DATABASE}?host={host}&port=5432"


def greeting(data: Path) -> bytes:
    """The first byte of Postgres's answer to a new session: R for yes, E for not now, none if it is down."""
    parameters = f"user\0{SUPERUSER}\0database\0{_DATABASE}\0\0".encode()
    with suppress(OSError), socket.socket(socket.AF_UNIX) as connection:
        connection.settimeout(10)
        connection.connect(str(socket_folder(data) / SOCKET_NAME))
        connection.sendall(struct.pack("!ii", 8 + len(parameters), _PROTOCOL_VERSION) + parameters)
        answer = connection.recv(1)
        with suppress(OSError):  # leave politely, or Postgres logs a broken connection
            connection.sendall(b"X" + struct.pack("!i", 4))
            while connection.recv(4096):
                pass
        return answer
    return b""


def socket_folder(data: Path) -> Path:
    """The data folder, or a short link to it when its path is too long for a socket or unfit for a URL."""
    path = os.fsencode(data / SOCKET_NAME)
    if len(path) <= _LONGEST_SOCKET_PATH and path.isascii() and b"," not in path:
        return data
    links = Path(f"/tmp/backstory-{os.geteuid()}")
    links.mkdir(mode=0o700, exist_ok=True)
    found = links.lstat()
    if found.st_uid != os.geteuid() or found.st_mode != stat.S_IFDIR | 0o700:
        raise BackstoryError(f"{links} is not your private folder; remove it, or shorten BACKSTORY_HOME.")
    link = links / hashlib.sha256(path).hexdigest()[:16]
    with suppress(FileExistsError):
        link.symlink_to(data)
    return link
