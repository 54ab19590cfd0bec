"""What every measurement shares: one Postgres, servers on it, and the table of results."""

import itertools
import os
import statistics
import threading
import time
from contextlib import contextmanager, suppress
from dataclasses import dataclass, field
from pathlib import Path

import psutil

from tests.harness.postgres import Databases, fetch
from tests.harness.server import Server


@dataclass
class Stage:
    folder: Path
    databases: Databases
    quick: bool
    events: int  # the size of the large history
    transcripts: Path | None  # real ones, laid out like ~/.claude/projects
    misses: int = 0
    _homes: itertools.count = field(default_factory=itertools.count)

    @contextmanager
    def database(self):
        url = self.databases.empty()
        try:
            fetch(url, "CHECKPOINT")  # so that no measurement pays for the one before it
            yield url
        finally:
            self.databases.drop(url)

    @contextmanager
    def server(self, **settings):
        with self.database() as url:
            server = Server(self.folder / f"home{next(self._homes)}", url, **settings).start()
            try:
                yield server
            finally:
                server.stop()

    def report(self, work, result, yardstick="", target="", met=True):
        self.misses += not met
        verdict = "" if not target else "met" if met else "MISSED"
        print(f"| {work:<58} | {result:>24} | {yardstick:>18} | {target:>16} | {verdict:<6} |", flush=True)

    def compare(self, work, rate, yardstick, times):
        result = f"{rate:,.0f}/s = {rate / yardstick:.1f}x"
        self.report(work, result, f"{yardstick:,.0f}/s", f"{times}x", rate >= times * yardstick)

    def at_most(self, work, value, limit, unit):
        self.report(
            work, f"{value:,.{2 if value < 10 else 0}f} {unit}", "", f"under {limit} {unit}", value < limit
        )


def timed(action):
    began = time.perf_counter()
    action()
    return time.perf_counter() - began


def median_ms(actions):
    return statistics.median(map(timed, actions)) * 1000


def family(pid):
    parent = psutil.Process(pid)
    return [parent, *parent.children(recursive=True)]


def resident_mb(processes):
    total = 0
    for process in processes:
        with suppress(psutil.NoSuchProcess):
            total += process.memory_info().rss
    return total / 2**20


@contextmanager
def memory_samples(*pids):
    """The resident memory of these processes and their children together, ten times a second."""
    samples, finished = [], threading.Event()

    def sample():
        processes = []
        while not finished.wait(0.1):
            if len(samples) % 10 == 0:  # a process may have started another
                with suppress(psutil.NoSuchProcess):
                    processes = [process for pid in pids for process in family(pid)]
            samples.append(resident_mb(processes))

    thread = threading.Thread(target=sample)
    thread.start()
    try:
        yield samples
    finally:
        finished.set()
        thread.join()


def seconds_until_views_catch_up(server, token=None):
    began = time.monotonic()
    headers = {"Authorization": f"Bearer {token}"} if token else {}
    # A read wakes the projector and waits for it; the status then shows every view.
    while server.http.get("/api/v1/sessions?limit=1", headers=headers).status_code == 503 or fetch(
        server.database_url,
        "SELECT FROM state.progress WHERE schema_name = 'views' AND position < log.head()",
    ):
        time.sleep(0.01)
    return time.monotonic() - began


def machine(cluster_url):
    [(version, fsync)] = fetch(
        cluster_url, "SELECT current_setting('server_version'), current_setting('fsync')"
    )
    memory = psutil.virtual_memory().total / 2**30
    return f"{os.cpu_count()} cores, {memory:.0f} GB, Postgres {version.split()[0]} with fsync {fsync}"
