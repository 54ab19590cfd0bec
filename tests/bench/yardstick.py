"""The `eventsourcing` library on the same Postgres, through its recorders: its fastest public layer."""

import uuid
from contextlib import contextmanager
from urllib.parse import parse_qs, urlsplit

import msgspec
from eventsourcing.persistence import StoredEvent, Tracking
from eventsourcing.postgres import PostgresApplicationRecorder, PostgresDatastore, PostgresProcessRecorder

from tests.bench.stage import timed

BATCH = 100


@contextmanager
def eventsourcing(stage):
    with stage.database() as url:
        address = urlsplit(url)
        options = {name: values[0] for name, values in parse_qs(address.query).items()}
        host, port = options.get("host", address.hostname), options.get("port", address.port or 5432)
        with PostgresDatastore(
            address.path[1:], host, port, address.username, address.password or ""
        ) as datastore:
            yield Recorders(datastore)


class Recorders:
    def __init__(self, datastore):
        self._log = PostgresApplicationRecorder(datastore, events_table_name="upstream")
        self._view = PostgresProcessRecorder(datastore, events_table_name="downstream")
        self._log.create_table()
        self._view.create_table()
        self._processed = 0

    def seconds_to_append(self, events):
        return timed(lambda: [self._append(events[at : at + BATCH]) for at in range(0, len(events), BATCH)])

    def seconds_to_process(self, count):
        """The next events are read, and processed one by one with tracking."""
        seconds = timed(lambda: [self._process_batch() for _ in range(count // BATCH)])
        assert self._view.max_tracking_id("upstream") == self._processed
        return seconds

    def _append(self, events):
        stream = uuid.uuid4()
        self._log.insert_events(
            [
                StoredEvent(stream, number, "log", msgspec.json.encode(one))
                for number, one in enumerate(events)
            ]
        )

    def _process_batch(self):
        for notification in self._log.select_notifications(self._processed + 1, BATCH):
            conclusion = msgspec.json.encode(
                {"length": len(msgspec.json.decode(notification.state)["content"])}
            )
            row = StoredEvent(notification.originator_id, notification.originator_version, "view", conclusion)
            self._view.insert_events([row], tracking=Tracking("upstream", notification.id))
        self._processed += BATCH
