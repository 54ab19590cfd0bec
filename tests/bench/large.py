"""A server with a large history, beside one that holds its first tenth."""

import itertools
import multiprocessing
import random
import statistics
import subprocess
import time
from collections import defaultdict
from concurrent.futures import ProcessPoolExecutor

from ingest.capture.client import Client
from tests.bench import reads
from tests.bench.bodies import turns
from tests.bench.history import History
from tests.bench.stage import family, memory_samples, seconds_until_views_catch_up, timed
from tests.bench.yardstick import eventsourcing
from tests.harness.postgres import fetch
from tests.harness.server import BACKSTORY

BATCH = 1000


def load(url, count, expected):
    history = History(seed=1, expected_events=expected)
    with Client(url) as client:
        for _ in range(count // BATCH):
            assert client.deliver(history.take(BATCH)).stored == BATCH


def large_history(stage):
    tenth, rounds = stage.events // 10, 3 if stage.quick else 25
    with stage.server() as server, ProcessPoolExecutor(1, multiprocessing.get_context("spawn")) as loader:
        with memory_samples(server.process.pid) as memory:
            loading = loader.submit(load, server.url, stage.events, stage.events)
            waits = _write_then_read(server, lambda _: loading.done())
            loading.result()
        stage.at_most(
            "Write then read during a bulk load, p99", statistics.quantiles(waits, n=100)[98], 1000, "ms"
        )
        _report_memory(stage, "Memory of server and projector during the load", memory)
        _report_summaries(stage, server)
        with stage.server() as smaller:
            load(smaller.url, tenth, stage.events)
            _report_reads(stage, *_read_times([smaller, server], rounds))
        _report_commands(stage, server, rounds)
        stage.at_most(
            "Write then read when idle, median",
            statistics.median(_write_then_read(server, lambda done: done == 100)),
            10,
            "ms",
        )
        _report_size(stage, server)
        _report_rebuild(stage, server)
        _report_idle(stage, server)


def _seconds_until_summaries_are_filled(server):
    began = time.monotonic()
    seconds_until_views_catch_up(server)
    while fetch(server.database_url, "SELECT FROM views.summaries WHERE filled_at IS NULL LIMIT 1"):
        time.sleep(0.5)
    return time.monotonic() - began


def _report_summaries(stage, server):
    seconds = _seconds_until_summaries_are_filled(server)
    [(sessions,)] = fetch(server.database_url, "SELECT count(timeline) FROM views.summaries")
    stage.report("Timelines and drafts stored after the load", f"{seconds:.0f} s", f"{sessions:,} sessions")


def _read_times(servers, rounds):
    """For each server, the times of each case. They take turns, so that they share any drift."""
    times = {server: defaultdict(list) for server in servers}
    for server in servers:
        _seconds_until_summaries_are_filled(server)
    samples = {server: reads.draw_samples(server, 3000) for server in servers}
    chance = random.Random(3)
    for _ in range(rounds):
        for server in servers:
            chance.shuffle(samples[server])
            assert reads.unmeasured(samples[server][0]) == []
            for case, milliseconds in reads.first_request_times(server, samples[server]).items():
                times[server][case].append(milliseconds)
    return times.values()


def _report_reads(stage, small, large):
    for (case, way), times in large.items():
        before, after = statistics.median(small[case, way]), statistics.median(times)
        limit = 30 if "search" in case else 10
        result = f"{after:.1f} ms, p95 {statistics.quantiles(times, n=20, method='inclusive')[18]:.1f}"
        target, met = f"1.5x, {limit} ms", after <= min(1.5 * before, limit)
        if "stats" in case or case == "/usage":  # these sum up the whole history, so they grow with it
            limit = 50 if "stats" in case else 500
            target, met = f"{limit} ms", after <= limit
        stage.report(f"{case} ({way})", result, f"{before:.1f} ms at 1/10", target, met)


def _report_commands(stage, server, count):
    times = defaultdict(list)
    with Client(server.url) as client:
        for sample in {sample.session: sample for sample in reads.draw_samples(server, count)}.values():
            for case in reads.ways_to_ask(reads.commands(sample)):
                times[case].append(reads.milliseconds_to_ask(server, client, sample, *case))
    for (case, way), milliseconds in times.items():
        stage.report(f"{case} ({way})", f"{statistics.median(milliseconds):.1f} ms")


def _write_then_read(server, is_over):
    def round_trip(session):
        client.post(
            "/api/v1/code-changes", {"file_path": "a.py", "change_type": "edit", "session_id": session}
        )
        assert client.get("/api/v1/code-changes", session_id=session)["count"] == 1

    waits = []
    with Client(server.url, space="another person", patience=10) as client:
        for number in itertools.takewhile(lambda number: not is_over(number), itertools.count()):
            waits.append(timed(lambda number=number: round_trip(f"{time.time()}-{number}")) * 1000)
            time.sleep(0.03)
    return waits


def _report_memory(stage, work, samples, limit=300):
    halfway, peak = max(samples[: len(samples) // 2]), max(samples)
    stage.report(work, f"{peak:.0f} MB", f"{halfway:.0f} MB half-way", f"under {limit} MB", peak < limit)


def _report_size(stage, server):
    [(log, everything)] = fetch(
        server.database_url,
        "SELECT pg_total_relation_size('log.events'), pg_database_size(current_database())",
    )
    stage.report(
        "Bytes stored per event", f"{everything / stage.events:,.0f}", f"{log / stage.events:,.0f} in the log"
    )


def _report_rebuild(stage, server):
    count = 500 if stage.quick else 5000
    with eventsourcing(stage) as recorders:
        recorders.seconds_to_append(turns(2 * count))
        theirs = recorders.seconds_to_process(count)
        began = time.monotonic()
        process = subprocess.Popen([BACKSTORY, "rebuild"], env=server.env, stdout=subprocess.DEVNULL)
        with memory_samples(server.process.pid, process.pid) as memory:
            assert process.wait() == 0
        ours = time.monotonic() - began
        _seconds_until_summaries_are_filled(server)  # or that work would slow the yardstick down
        fetch(server.database_url, "CHECKPOINT")
        theirs += recorders.seconds_to_process(count)
    stage.compare("Rebuild of every view", stage.events / ours, 2 * count / theirs, 20)
    _report_memory(stage, "Memory of server, projector and rebuild", memory, limit=500)


def _report_idle(stage, server):
    def cpu_seconds():
        return sum(sum(process.cpu_times()[:2]) for process in family(server.process.pid))

    seconds, before = 4 if stage.quick else 30, cpu_seconds()
    time.sleep(seconds)
    stage.at_most("An idle server", 100 * (cpu_seconds() - before) / seconds, 1, "% core")
