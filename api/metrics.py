"""What Prometheus scrapes: this node's counters, and the state of the shared database."""

import os
from collections.abc import Iterator
from contextlib import suppress
from functools import cache
from time import perf_counter
from typing import Any

from prometheus_client import Histogram, Metric, generate_latest
from prometheus_client.core import GaugeMetricFamily
from prometheus_client.multiprocess import MultiProcessCollector

from projections.projector.status import read_status
from projections.queries.replies import Status
from projections.queries.scope import Views
from sql.connections import DATABASE_AWAY

REQUEST_SECONDS = Histogram(
    "backstory_request_seconds",
    "Time from a request's arrival to the start of its reply.",
    ["route", "method", "status"],
    buckets=(0.001, 0.0025, 0.005, 0.01, 0.025, 0.05, 0.1, 0.25, 0.5, 1, 2.5, 5, 10),
)
_series = cache(REQUEST_SECONDS.labels)


def measured(app: Any) -> Any:
    """Middleware. A route is labelled by its template, which holds no id and no user's text."""

    def measure(scope: dict[str, Any], receive: Any, send: Any) -> Any:
        began = perf_counter()

        def observe_and_send(message: dict[str, Any]) -> Any:
            if status := message.get("status"):
                series = _series(scope["path_template"], scope["method"], status)
                series.observe(perf_counter() - began)
            return send(message)

        return app(scope, receive, observe_and_send)

    return measure


class _Report:
    def __init__(self, status: Status | None) -> None:
        self._status = status

    def collect(self) -> Iterator[Metric]:
        # Under the supervisor, each worker keeps its counters in a file that any of them can add up.
        if "PROMETHEUS_MULTIPROC_DIR" in os.environ:
            yield from MultiProcessCollector(None).collect()  # type: ignore[no-untyped-call]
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
