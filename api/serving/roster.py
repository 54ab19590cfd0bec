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


class Place:
    def __init__(self, folder: Path) -> None:
        self.folder = folder
        self.metrics = folder / "metrics"
        self.pid_file = folder / "pid"
        self.ready_mark = folder / "ready"

    def occupy(self) -> int:
        self.metrics.mkdir(parents=True)
        self.pid_file.write_text(str(os.getpid()))
        return lock(self.folder)


class Roster:
    def __init__(self, home: Path) -> None:
        self._folder = home / "servers"
        self.cluster = PrivateCluster(home)

    def join(self, name: str) -> Place | None:
        """None if a server of this name is ready. One that is starting or stopping is waited for."""
        place = Place(self._folder / name)
        while True:
            with self._live_places():
                if not place.folder.exists():
                    place.occupy()
                    return place
                if place.ready_mark.exists():
                    return None
            time.sleep(0.05)

    def leave(self, place: Place, used_cluster: bool) -> None:
        if not self._folder.exists():  # Postgres ends by itself when its data is deleted
            return
        with self._live_places() as places:
            shutil.rmtree(place.folder, ignore_errors=True)
            if used_cluster and all(other.folder == place.folder for other in places):
                self.cluster.stop()

    @contextmanager
    def borrowed_cluster(self) -> Iterator[str]:
        """The private Postgres's URL, for a command. Whoever is the last to need it stops it."""
        with self._live_places():
            place = Place(self._folder / f"command-{os.getpid()}")
            held = place.occupy()
        try:
            yield self.cluster.start()
        finally:
            self.leave(place, used_cluster=True)
            os.close(held)

    def stop_all(self) -> int:
        """Returns how many there were, once they and the private Postgres have ended."""
        with self._live_places() as places:
            for place in places:
                with suppress(ProcessLookupError):
                    os.kill(int(place.pid_file.read_text()), signal.SIGTERM)
        for place in places:
            with suppress(FileNotFoundError):
                os.close(lock(place.folder))
        with self._live_places() as newcomers:
            if not newcomers:
                self.cluster.stop()  # a killed server leaves it running
        return len(places)

    @contextmanager
    def _live_places(self) -> Iterator[list[Place]]:
        with private_folder(self._folder.parent, self._folder.name):
            for folder in self._folder.iterdir():
                if not is_locked(folder):
                    shutil.rmtree(folder, ignore_errors=True)
            yield [Place(folder) for folder in self._folder.iterdir() if folder.is_dir()]
