"""Which chronicles exist, and what was written in them. The rest of a chronicle is its draft."""

from collections.abc import Iterator
from datetime import datetime
from typing import Any

import msgspec

from ingest.events.base import Observation
from ingest.events.chronicles import (
    ChronicleDeleted,
    ChronicleEdited,
    ChronicleEvent,
    ChronicleStarted,
    ChronicleText,
)
from ingest.events.conversation import SessionEnded
from ingest.events.fields import derived_id
from ingest.log.reader import Recorded
from projections.views import Events, View, Write

_WRITTEN_FIELDS = ("summary", "key_changes", "unfinished_work", "tags", "status", "duration_seconds")


def chronicle_id(session: str, number: int) -> str:
    """Events name a parent by this id, so it must outlast a renaming of the space."""
    return derived_id("chronicle", session, str(number))


class _Row(msgspec.Struct):
    space: str
    session: str
    number: int
    id: str
    created_at: datetime
    dated: datetime
    parent: str | None = None
    deleted: bool = False
    status_position: int = 0
    completed_at: datetime | None = None

    def take(self, recorded: Recorded[Any]) -> None:
        event = recorded.event
        if recorded.dated > self.dated:
            self.dated = recorded.dated
        elif recorded.dated < self.created_at:
            self.created_at = recorded.dated
        if isinstance(event, ChronicleStarted):
            self.parent = self.parent or event.parent
        elif isinstance(event, ChronicleDeleted):
            self.deleted = True
        elif isinstance(event, ChronicleEdited) and event.status:
            self.status_position = recorded.position
            self.completed_at = recorded.at if event.status == "complete" else None


def project(events: Events) -> Iterator[Write]:
    rows: dict[tuple[str, str, int], _Row] = {}
    written: dict[tuple[Any, ...], tuple[Any, ...]] = {}
    for recorded in events:
        event = recorded.event
        if isinstance(event, ChronicleEvent):
            number = event.number
        elif event.source == "transcript" or isinstance(event, SessionEnded):
            number = 0
        else:
            continue
        if recorded.session:
            key = recorded.space, recorded.session, number
            if not (row := rows.get(key)):
                row = rows[key] = _Row(*key, chronicle_id(*key[1:]), recorded.dated, recorded.dated)
            row.take(recorded)
            if isinstance(event, ChronicleText):
                written.update((field[:4], field) for field in _fields(row.id, recorded))
    yield Write("write", map(msgspec.structs.astuple, rows.values()))
    yield Write("write_fields", written.values())


def _fields(chronicle: str, recorded: Recorded[ChronicleText]) -> Iterator[tuple[Any, ...]]:
    by_person = isinstance(recorded.event, ChronicleEdited)
    for name in _WRITTEN_FIELDS:
        if (value := getattr(recorded.event, name, None)) is not None:
            tags = ",".join(value).lower() if name == "tags" else None
            yield (
                recorded.space,
                chronicle,
                name,
                by_person,
                recorded.actor,
                recorded.dated,
                msgspec.msgpack.encode(value),
                tags,
            )


VIEW = View("chronicles", __file__, version=3, kinds=(ChronicleEvent, Observation), project=project)
