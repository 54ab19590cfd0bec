from functools import cache
from time import perf_counter
from typing import Any

from prometheus_client import Histogram

REQUEST_SECONDS = Histogram(
    "backstory_request_seconds",
    "Time from a request's arrival to the start of its reply.",
    ["route", "method", "status"],
    buckets=(0.001, 0.0025, 0.005, 0.01, 0.025, 0.05, 0.1, 0.25, 0.5, 1, 2.5, 5, 10),
)
_series = cache(REQUEST_SECONDS.labels)


def measured(app: Any) -> Any:
    """Wraps an ASGI app. A route is labelled by its template, which holds no id and no user's text."""

    def measure(scope: dict[str, Any], receive: Any, send: Any) -> Any:
        began = perf_counter()

        def observe_and_send(message: dict[str, Any]) -> Any:
            if status := message.get("status"):
                series = _series(scope.get("path_template", "unknown"), scope["method"], status)
                series.observe(perf_counter() - began)
            return send(message)

        return app(scope, receive, observe_and_send)

    return measure
