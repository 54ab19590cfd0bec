"""Finds Postgres's programs, and the account to run them under.

The machine's own programs are used when they fit, else conda-forge's. Postgres refuses to run as root, so
root borrows another account.
"""

import os
import pwd
import re
import shutil
import subprocess
import sys
from collections.abc import Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path
from typing import Self

from sql.errors import BackstoryError
from sql.private.folders import locked
from sql.system import path_through

OLDEST_MAJOR = 15
DOWNLOADED_MAJOR = 18

_PACKAGE_FOLDERS = (
    "usr/lib/postgresql/*/bin",
    "usr/pgsql-*/bin",
    "opt/homebrew/opt/postgresql@*/bin",
    "usr/local/opt/postgresql@*/bin",
)


@dataclass(frozen=True)
class Account:
    uid: int
    gid: int

    @classmethod
    def for_data(cls, data: Path) -> Self:
        if os.geteuid() != 0:
            return cls(os.geteuid(), os.getegid())
        if data.exists() and (owner := data.stat()).st_uid != 0:
            return cls(owner.st_uid, owner.st_gid)
        for name in ("postgres", "nobody"):
            with suppress(KeyError):
                entry = pwd.getpwnam(name)
                return cls(entry.pw_uid, entry.pw_gid)
        raise BackstoryError(
            "Postgres will not run as root, and there is no account named postgres or nobody; "
            "add one, or set BACKSTORY_DATABASE_URL."
        )

    @property
    def borrowed(self) -> bool:
        return self.uid != os.geteuid()

    def take(self, folder: Path) -> None:
        if folder.stat().st_uid != self.uid:
            for path in (*folder.rglob("*"), folder):
                os.chown(path, self.uid, self.gid, follow_symlinks=False)

    def run(
        self, command: Sequence[str | Path], data: tuple[Path, int] | None = None, log: int = subprocess.PIPE
    ) -> subprocess.CompletedProcess[str]:
        """Run a Postgres program; `data` is its data folder and an open descriptor of it."""
        environment = {"PATH": os.defpath, "LC_ALL": "C", "TZ": "UTC"}
        if data:
            # The descriptor lets a borrowed account into a folder whose parents, like /root, shut it out.
            environment["PGDATA"] = path_through(data[1], data[0]) if self.borrowed else str(data[0])
        return subprocess.run(
            command,
            cwd="/",
            env=environment,
            pass_fds=data[1:] if data else (),
            stdin=subprocess.DEVNULL,
            stdout=log,
            stderr=subprocess.STDOUT,
            errors="replace",
            start_new_session=True,
            user=self.uid if self.borrowed else None,
            group=self.gid if self.borrowed else None,
            extra_groups=[] if self.borrowed else None,
        )


def find_programs(account: Account, major: int | None) -> Path:
    """The folder of programs for a cluster of this major version, or for a new one."""
    installed = {_major_of(folder, account): folder for folder in _machine_folders()}
    wanted = major or max([*installed, OLDEST_MAJOR])
    return installed.get(wanted) or downloaded_programs(major or DOWNLOADED_MAJOR)


def downloaded_programs(major: int) -> Path:
    cache = _cache_folder()
    prefix = cache / f"postgres-{major}"
    complete = prefix / "complete"
    if not complete.exists():
        with locked(cache) as held:
            if not complete.exists():
                shutil.rmtree(prefix, ignore_errors=True)
                _download(major, prefix, held)
                os.sync()
                complete.touch()
    return prefix / "bin"


def _machine_folders() -> Iterator[Path]:
    for pattern in _PACKAGE_FOLDERS:
        yield from Path("/").glob(pattern)
    if on_path := shutil.which("postgres"):
        yield Path(on_path).resolve().parent


def _major_of(folder: Path, account: Account) -> int:
    """Zero for a folder that holds only client programs, or that the account cannot use."""
    try:
        found = re.search(r"\(PostgreSQL\) (\d+)", account.run([folder / "postgres", "--version"]).stdout)
    except OSError:
        return 0
    return int(found[1]) if found and (folder / "initdb").exists() else 0


def _cache_folder() -> Path:
    # Root's download cannot go under /root, where the borrowed account could not run it.
    caches = "/var/cache" if os.geteuid() == 0 else os.environ.get("XDG_CACHE_HOME") or "~/.cache"
    cache = Path(caches).expanduser() / "backstory"
    if not cache.exists():
        cache.mkdir(parents=True, exist_ok=True)
        cache.chmod(0o755)
    return cache


def _download(major: int, prefix: Path, lock: int) -> None:
    print(f"Installing Postgres {major} from conda-forge into {prefix}; this happens once.", file=sys.stderr)
    # In a process of its own, because the solver's memory would otherwise stay with the server.
    command = [sys.executable, "-P", "-m", "sql.private.download", str(major), str(prefix)]
    outcome = subprocess.run(command, stdout=subprocess.PIPE, text=True, umask=0o022, pass_fds=[lock])
    if outcome.returncode:
        raise BackstoryError(
            f"Postgres {major} could not be installed from conda-forge ({outcome.stdout.strip()}); "
            "check the network, install it with your package manager, or set BACKSTORY_DATABASE_URL."
        )
