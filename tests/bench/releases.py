"""`python -m tests.bench.releases CHECKOUT...`: single-event ingest of several checkouts, in turns.

Each checkout needs its own `.venv`. The first is the yardstick. CPU time can be compared on a busy machine,
and the rate only on a quiet one.
"""

import argparse
import statistics
import tempfile
from contextlib import ExitStack
from pathlib import Path

import psutil
import uvloop

from sql.private.cluster import PrivateCluster
from tests.bench.bodies import KINDS, requests_of
from tests.bench.load import flood
from tests.bench.stage import family, seconds_until_views_catch_up
from tests.bench.writes import CONNECTIONS
from tests.harness.postgres import Databases
from tests.harness.processes import worker_of
from tests.harness.server import Server

FIGURES = ("events/s", "API µs", "projector µs", "Postgres µs", "µs in all")


def cpu_seconds(server, postgres):
    """Of the API process, the projector, and Postgres with its running and its ended processes."""
    groups = [
        *([psutil.Process(worker_of(server.process.pid, role))] for role in ("api", "projector")),
        family(postgres),
    ]
    return [sum(sum(process.cpu_times()[:4]) for process in group) for group in groups]


def one_turn(server, postgres, requests, seconds):
    before = cpu_seconds(server, postgres)
    count, elapsed = uvloop.run(flood(server.port, requests, seconds, CONNECTIONS))
    elapsed += seconds_until_views_catch_up(server)
    spent = [now - then for now, then in zip(cpu_seconds(server, postgres), before, strict=True)]
    return count / elapsed, *(cpu / count * 1e6 for cpu in [*spent, sum(spent)])


def report(checkouts, rounds):
    """Each figure's median, and the median of its ratio to the yardstick's in the same round."""
    for index, checkout in enumerate(checkouts):
        cells = [
            f"{statistics.median(turns[index][figure] for turns in rounds):,.0f} {name} "
            f"({statistics.median(turns[index][figure] / turns[0][figure] for turns in rounds):.2f})"
            for figure, name in enumerate(FIGURES)
        ]
        print(*cells, checkout, sep="   ")


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("checkouts", nargs="+", type=Path)
    parser.add_argument("--kind", choices=KINDS, default="code-changes")
    parser.add_argument("--rounds", type=int, default=20)
    parser.add_argument("--seconds", type=float, default=1.5)
    options = parser.parse_args()
    with tempfile.TemporaryDirectory() as folder, ExitStack() as ending:
        cluster = PrivateCluster(Path(folder))
        ending.callback(cluster.stop)
        databases, servers = Databases(cluster.start()), []
        for index, checkout in enumerate(options.checkouts):
            server = Server(Path(folder, str(index)), databases.empty())
            servers.append(server.start(checkout.absolute() / ".venv/bin/backstory"))
            ending.callback(server.stop)
        postgres = int((cluster.data / "postmaster.pid").read_text().split()[0])
        requests = requests_of(options.kind)
        rounds = [
            [one_turn(server, postgres, requests, options.seconds) for server in servers]
            for _ in range(options.rounds + 1)
        ]
        report(options.checkouts, rounds[1:])  # the first warms up


if __name__ == "__main__":
    main()
