"""Telling a fork's own work from the history that it copied.

A fork's file begins with its parent's records, with their ids and times but under the fork's session id.
They are older than the fork's own beginning, and the parent's file in the same folder has them too.
"""

from collections.abc import Iterator
from contextlib import closing, suppress
from datetime import UTC, datetime
from functools import lru_cache
from pathlib import Path

from msgspec import Struct
from msgspec.json import Decoder

from ingest.capture.transcripts.adapter import FILE_ERRORS, LINE_ERRORS, decode_line, read_lines
from ingest.events.times import in_utc

_NEVER = datetime.min.replace(tzinfo=UTC)


class _Record(Struct, rename="camel"):
    type: str = ""
    operation: str | None = None
    uuid: str | None = None
    session_id: str | None = None
    timestamp: datetime = _NEVER


_RECORD = Decoder(_Record)


class _History:
    def __init__(self, path: Path) -> None:
        records = list(_records(path))
        self.times = {each.uuid: each.timestamp for each in records if each.uuid}
        # A fork copies none of these.
        own = (each.timestamp for each in records if each.type in ("queue-operation", "api-request"))
        self.began = min(own, default=None)

    def precedes(self, other: "_History") -> bool:
        """If neither says when it began, the original is the one that went on first, or not at all."""
        if self.began and other.began and self.began != other.began:
            return self.began < other.began
        return self._parts_from(other) < other._parts_from(self)

    def _parts_from(self, other: "_History") -> datetime:
        return min((time for uuid, time in self.times.items() if uuid not in other.times), default=_NEVER)


def copied_records(path: Path) -> set[str]:
    """The ids of the records in a transcript that another session made."""
    first, began = _opening(path)
    if first is None:
        return set()
    openings = _openings(path.parent, path.parent.stat().st_mtime_ns) if path.stem == first.session_id else {}
    relatives = [other for other, uuid in openings.items() if uuid == first.uuid and other != path]
    if not relatives and first.timestamp >= began:
        return set()
    own = _History(path)
    copied = {uuid for uuid, time in own.times.items() if time < began}
    return copied.union(*(other.times for other in map(_History, relatives) if other.precedes(own)))


def _opening(path: Path) -> tuple[_Record | None, datetime]:
    """The first turn's record, and the time of a prompt that the session took up before it wrote that."""
    queued = began = _NEVER
    for record in _records(path):
        if record.uuid:
            return record, began
        if record.operation == "enqueue" and queued is _NEVER:
            queued = record.timestamp
        elif record.operation == "dequeue":
            began = queued
    return None, began


@lru_cache(maxsize=64)
def _openings(folder: Path, stamp: int) -> dict[Path, str | None]:
    """The id of each session's first turn. A folder is read again when its `stamp` has changed."""
    firsts = {path: _opening(path)[0] for path in folder.glob("*.jsonl")}
    return {path: first.uuid for path, first in firsts.items() if first and first.session_id == path.stem}


def _records(path: Path) -> Iterator[_Record]:
    with suppress(*FILE_ERRORS), closing(read_lines(path)) as lines:
        for line in lines:
            with suppress(*LINE_ERRORS):
                for record in decode_line(_RECORD, line):
                    record.timestamp = in_utc(record.timestamp)
                    yield record
