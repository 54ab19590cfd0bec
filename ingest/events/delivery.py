from datetime import datetime

from msgspec import Struct

from ingest.events.conversation import (
    Command,
    Heartbeat,
    Log,
    SessionDescribed,
    SessionEnded,
    TodoList,
    Usage,
)
from ingest.events.fields import Id, Label
from ingest.events.files import Checkpoint, Commit, Edit, Undo

Observed = (
    Edit
    | Checkpoint
    | Commit
    | Log
    | Command
    | Usage
    | TodoList
    | SessionDescribed
    | SessionEnded
    | Heartbeat
)
Deliverable = Observed | Undo


class Delivery(Struct, kw_only=True, omit_defaults=True):
    """One item of `POST /api/v1/events`. A space stores one event per source, kind and `id`."""

    event: Deliverable
    id: Label
    session_id: Id | None = None
    timestamp: datetime | None = None


class Skipped(Struct):
    index: int
    reason: str


class Receipt(Struct, kw_only=True):
    status: str = "stored"
    space: str
    stored: int
    duplicates: list[int]  # indexes of the items that the log already held
    skipped: list[Skipped]
    corrected: list[int] = []  # indexes of the stored items that replace what an older importer sent
