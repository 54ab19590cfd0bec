"""The text that Prometheus scrapes: this node's counters, and the state of the shared database."""

import os
from collections.abc import Iterator
from contextlib import suppress

from prometheus_client import Metric, generate_latest
from prometheus_client.core import GaugeMetricFamily
from prometheus_client.multiprocess import MultiProcessCollector

from projections.projector.status import read_status
from projections.queries.replies import Status
from projections.queries.scope import Views
from sql.connections import DATABASE_AWAY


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
