"""The servers and administration commands that run from one home. Each keeps a folder locked."""

import os
import shutil
import signal
import time
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

from sql.private.cluster import PrivateCluster
from sql.private.folders import is_locked, lock, private_folder


class Member:
    """The folder of one running server or command. It is locked for as long as that process lives."""

    def __init__(self, folder: Path) -> None:
        self.folder = folder
        self.metrics = folder / "metrics"
        self.pid_file = folder / "pid"
        self.ready_file = folder / "ready"

    def register(self) -> int:
        self.metrics.mkdir(parents=True)
        self.pid_file.write_text(str(os.getpid()))
        return lock(self.folder)


class Roster:
    def __init__(self, home: Path) -> None:
        self._folder = home / "servers"
        self.cluster = PrivateCluster(home)

    def join(self, name: str) -> Member | None:
        """Registers a server. None if one of this name is ready; one that starts or stops is waited for."""
        member = Member(self._folder / name)
        while True:
            with self._live_members():
                if not member.folder.exists():
                    member.register()
                    return member
                if member.ready_file.exists():
                    return None
            time.sleep(0.05)

    def leave(self, member: Member, used_cluster: bool) -> None:
        if not self._folder.exists():  # Postgres ends by itself when its data is deleted
            return
        with self._live_members() as members:
            shutil.rmtree(member.folder, ignore_errors=True)
            if used_cluster and all(other.folder == member.folder for other in members):
                self.cluster.stop()

    @contextmanager
    def borrowed_cluster(self) -> Iterator[str]:
        """The private Postgres's URL, for a command. Whoever is the last to need it stops it."""
        with self._live_members():
            member = Member(self._folder / f"command-{os.getpid()}")
            held = member.register()
        try:
            yield self.cluster.start()
        finally:
            self.leave(member, used_cluster=True)
            os.close(held)

    def stop_all(self) -> int:
        """Stops every server and the private Postgres, and returns how many servers there were."""
        with self._live_members() as members:
            for member in members:
                with suppress(ProcessLookupError):
                    os.kill(int(member.pid_file.read_text()), signal.SIGTERM)
        for member in members:
            with suppress(FileNotFoundError):
                os.close(lock(member.folder))
        with self._live_members() as newcomers:
            if not newcomers:
                self.cluster.stop()  # a killed server leaves it running
        return len(members)

    @contextmanager
    def _live_members(self) -> Iterator[list[Member]]:
        with private_folder(self._folder.parent, self._folder.name):
            for folder in self._folder.iterdir():
                if not is_locked(folder):
                    shutil.rmtree(folder, ignore_errors=True)
            yield [Member(folder) for folder in self._folder.iterdir() if folder.is_dir()]
