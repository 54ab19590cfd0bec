"""The account that Postgres runs under. It refuses to run as root, so root borrows another."""

import os
import pwd
import subprocess
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path
from typing import Self

from sql.errors import BackstoryError
from sql.system import path_through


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
