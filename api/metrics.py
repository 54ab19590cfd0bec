"""What Prometheus scrapes: this node's counters, and the state of the shared database."""

import asyncio
import os
from bisect import bisect_left
from collections import defaultdict
from collections.abc import Iterator
from contextlib import suppress
from functools import cache
from itertools import accumulate
from math import inf
from operator import itemgetter
from time import perf_counter
from typing import Any

from prometheus_client import Counter, Metric, generate_latest
from prometheus_client.core import GaugeMetricFamily, HistogramMetricFamily
from prometheus_client.multiprocess import MultiProcessCollector
from prometheus_client.utils import floatToGoString

from projections.projector.status import read_status
from projections.queries.replies import Status
from projections.queries.scope import Views
from sql.connections import DATABASE_AWAY

_LABELS = ("route", "method", "status")
_BUCKETS = (0.001, 0.0025, 0.005, 0.01, 0.025, 0.05, 0.1, 0.25, 0.5, 1, 2.5, 5, 10, inf)

# A `Histogram` takes one request at a time, which costs a twentieth of a write. These two counters take all
# the replies of one turn of the event loop together, and `_histogram` makes a histogram of them.
_REQUESTS = Counter("backstory_timed_requests", "", [*_LABELS, "bucket"])
_SECONDS = Counter("backstory_timed_seconds", "", _LABELS)
_requests_of, _seconds_of = cache(_REQUESTS.labels), cache(_SECONDS.labels)
_labels_of = itemgetter(*_LABELS)
_unrecorded: dict[tuple[str, str, int, int], list[float]] = defaultdict(list)


def measured(app: Any) -> Any:
    """Middleware that notes each reply."""

    def measure(scope: dict[str, Any], receive: Any, send: Any) -> Any:
        began = perf_counter()

        def note_and_send(message: dict[str, Any]) -> Any:
            if status := message.get("status"):
                note_reply(scope, status, began)
            return send(message)

        return app(scope, receive, note_and_send)

    return measure


def note_reply(scope: dict[str, Any], status: int, began: float) -> None:
    """A route is labelled by its template, which holds no id and no user's text."""
    if not _unrecorded:
        asyncio.get_running_loop().call_soon(_record)
    seconds = perf_counter() - began
    bucket = bisect_left(_BUCKETS, seconds)
    _unrecorded[scope["path_template"], scope["method"], status, bucket].append(seconds)


def _record() -> None:
    while _unrecorded:
        labels, times = _unrecorded.popitem()
        _requests_of(*labels).inc(len(times))
        _seconds_of(*labels[:3]).inc(sum(times))


def _histogram(requests: Metric, seconds: Metric) -> Metric:
    counts: dict[tuple[str, ...], list[float]] = defaultdict(lambda: [0] * len(_BUCKETS))
    for sample in requests.samples:
        counts[_labels_of(sample.labels)][int(sample.labels["bucket"])] = sample.value
    said = "Time from a request's arrival to the start of its reply."
    histogram = HistogramMetricFamily("backstory_request_seconds", said, labels=_LABELS)
    for sample in seconds.samples:
        labels = _labels_of(sample.labels)
        buckets = zip(map(floatToGoString, _BUCKETS), accumulate(counts[labels]), strict=True)
        histogram.add_metric(labels, list(buckets), sample.value)
    return histogram


class _Report:
    def __init__(self, status: Status | None) -> None:
        self._status = status

    def collect(self) -> Iterator[Metric]:
        # Under the supervisor, each worker keeps its counters in a file that any of them can add up.
        if "PROMETHEUS_MULTIPROC_DIR" in os.environ:
            own = {metric.name: metric for metric in MultiProcessCollector(None).collect()}  # type: ignore[no-untyped-call]
            requests, seconds = (own.pop(f"backstory_timed_{name}", None) for name in ("requests", "seconds"))
            yield from own.values()
            if requests and seconds:
                yield _histogram(requests, seconds)
        status = self._status
        yield GaugeMetricFamily("backstory_database_up", "Whether Postgres answered.", int(bool(status)))
        if not status:
            return
        yield GaugeMetricFamily("backstory_log_head", "The highest committed position.", status.head)
        yield GaugeMetricFamily("backstory_database_bytes", "The database's size.", status.database_bytes)
        lag = GaugeMetricFamily("backstory_view_lag_events", "How far a view is behind.", labels=["view"])
        set_aside = GaugeMetricFamily(
            "backstory_view_set_aside_events", "Events that a view could not apply.", labels=["view"]
        )
        for view in status.views:
            lag.add_metric([view.name], view.lag)
            set_aside.add_metric([view.name], view.set_aside)
        yield from (lag, set_aside)


async def metrics_text(views: Views) -> bytes:
    status = None
    with suppress(*DATABASE_AWAY):
        status = await read_status(views)
    return generate_latest(_Report(status))
