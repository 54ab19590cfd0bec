"""How many events reached the log in each minute."""

from collections import Counter
from collections.abc import Iterator

from ingest.events.base import Event
from projections.views import Events, View, Write


def project(events: Events) -> Iterator[Write]:
    appends = Counter((recorded.space, recorded.recorded_at) for recorded in events)
    yield Write("write", ((*append, count) for append, count in appends.items()))


VIEW = View("arrivals", __file__, version=1, kinds=(Event,), project=project)
