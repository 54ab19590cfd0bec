"""Writing: single events, batches, and appends in process.

A machine's speed drifts, so each row takes turns with its yardstick, or runs between two halves of it.
"""

import time

import uvloop

from ingest.log.sink import Sink
from ingest.log.writer import Writer
from projections.projector.schemas import prepare_database
from sql.connections import open_pool
from tests.bench.baseline import baseline_server
from tests.bench.bodies import KINDS, hook_requests, log_batch_requests, requests_of, turns
from tests.bench.load import flood, one_by_one
from tests.bench.stage import memory_samples, seconds_until_views_catch_up
from tests.bench.yardstick import BATCH, eventsourcing
from tests.harness.postgres import fetch

CONNECTIONS = 64


def _rows(server, table):
    return fetch(server.database_url, f"SELECT count(*) FROM views.{table}")[0][0]


def single_events(stage):
    peaks = []
    for kind, with_token in [*((kind, False) for kind in KINDS), ("code-changes", True)]:
        peaks += _single_events_of(stage, kind, with_token)
    stage.at_most("Memory of server and projector in those runs", max(peaks), 300, "MB")


def _single_events_of(stage, kind, with_token):
    seconds = 1.5 if stage.quick else 30
    with (
        stage.database() as url,
        baseline_server(url) as port,
        stage.server(auth="required" if with_token else None) as server,
    ):
        token = server.cli_json("token", "create", "person")["token"] if with_token else None
        requests = requests_of(kind, token)

        def baseline_rate():
            count, elapsed = uvloop.run(flood(port, requests, seconds / 3, CONNECTIONS))
            return count / elapsed

        before = baseline_rate()
        with memory_samples(server.process.pid) as samples:
            count, elapsed = uvloop.run(flood(server.port, requests, seconds, CONNECTIONS))
            lag = seconds_until_views_catch_up(server, token)
        assert _rows(server, KINDS[kind][1]) == count
        fetch(url, "CHECKPOINT")  # so that the baseline does not pay for that run
        baseline = (before + baseline_rate()) / 2
    work = f"POST /{kind}{' with a token' if with_token else ''}, {CONNECTIONS} connections"
    stage.compare(work, count / elapsed, baseline, 2)
    stage.at_most("  views behind at the end", lag, 1, "s")
    return samples


def new_connections(stage):
    _new_connections(stage, "/code-changes", requests_of("code-changes"))
    _new_connections(stage, "/events", hook_requests())


def _new_connections(stage, route, requests):
    count, rounds = 1000, 1 if stage.quick else 10
    ours = theirs = 0
    with stage.database() as url, baseline_server(url) as port, stage.server() as server:
        for _ in range(rounds):
            theirs += one_by_one(port, requests, count)
            ours += one_by_one(server.port, requests, count)
            seconds_until_views_catch_up(server)
        total = count * rounds
        assert _rows(server, "changes") == total
    stage.compare(f"One client, a new connection for each POST {route}", total / ours, total / theirs, 1)


def appends(stage):
    events, rounds = turns(10_000), 3 if stage.quick else 30

    async def take_turns(url, recorders):
        ours = theirs = 0
        async with open_pool(url) as pool, Writer.running(pool) as writer:
            await prepare_database(pool)
            await pool.execute("DELETE FROM state.progress")  # no views, so none to wait for
            sink = Sink(writer, "space", "actor")
            for _ in range(rounds):
                theirs += recorders.seconds_to_append(events)
                began = time.perf_counter()
                for start in range(0, len(events), BATCH):
                    await sink.append([sink.prepare(one, "session") for one in events[start : start + BATCH]])
                ours += time.perf_counter() - began
            assert await pool.fetchval("SELECT count(*) FROM log.events") == total
        return total / ours, total / theirs

    total = len(events) * rounds
    with stage.database() as url, eventsourcing(stage) as recorders:
        stage.compare(f"Appends in process, {BATCH} a batch", *uvloop.run(take_turns(url, recorders)), 4)


def log_batches(stage):
    requests, events = log_batch_requests(BATCH), turns(10_000 if stage.quick else 100_000)
    with stage.server() as server, eventsourcing(stage) as recorders:
        theirs = recorders.seconds_to_append(events)
        batches, elapsed = uvloop.run(flood(server.port, requests, 2 if stage.quick else 15, connections=4))
        elapsed += seconds_until_views_catch_up(server)
        assert _rows(server, "logs") == batches * BATCH
        fetch(server.database_url, "CHECKPOINT")
        theirs += recorders.seconds_to_append(events)
    work = f"Log batches of {BATCH} over HTTP, until searchable"
    stage.compare(work, batches * BATCH / elapsed, 2 * len(events) / theirs, 1)
