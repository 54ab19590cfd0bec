"""What people and other programs write about the work: chronicles, notes and entries on a timeline."""

from typing import Literal

from ingest.events.base import Event, Observation
from ingest.events.fields import Count, Dollars, ExitCode, FilePath, Id, Label

ChronicleStatus = Literal["draft", "complete"]

MomentType = Literal["session", "message", "file", "git", "terminal", "error"]
FileAction = Literal["created", "modified", "deleted"]


class ChronicleEvent(Event, kw_only=True):
    """A chronicle is named by its session and its number there. Number 0 may need no event to exist."""

    number: Count = 0


class ChronicleStarted(ChronicleEvent, tag="chronicle_started", kw_only=True):
    parent: Id | None = None


class ChronicleText(ChronicleEvent, kw_only=True):
    summary: str | None = None
    key_changes: list[str] | None = None
    unfinished_work: str | None = None


class ChronicleEdited(ChronicleText, tag="chronicle_edited", kw_only=True):
    """What a person wrote. None leaves a field as it is."""

    tags: list[Id] | None = None
    status: ChronicleStatus | None = None


class ChronicleReported(ChronicleText, tag="chronicle_reported", kw_only=True):
    """What the program that ran the session says of it."""

    duration_seconds: Count | None = None


class ChronicleDeleted(ChronicleEvent, tag="chronicle_deleted", kw_only=True):
    pass


class Note(Event, tag="note", kw_only=True):
    """Something that a person or an agent chose to remember."""

    entity: Label
    content: str
    file_paths: tuple[FilePath, ...] = ()


class TimelineMark(Observation, tag="timeline_mark", kw_only=True):
    """An event that a client put on a session's timeline, `t` seconds after its start."""

    t: Count
    type: MomentType
    label: str
    tokens: Count | None = None
    action: FileAction | None = None
    lines_added: Count | None = None
    lines_removed: Count | None = None
    hash: Id | None = None
    exit_code: ExitCode | None = None


class UsageReport(Observation, tag="usage_report", kw_only=True):
    """Tokens spent since the client's last report."""

    tokens: Count
    cost: Dollars | None = None
    provider: Label | None = None
    message_count: Count | None = None
