"""The routes that record what a client says about the work: timeline events, usage and notes."""

from decimal import Decimal
from typing import Annotated

from msgspec import Meta, Struct, field

from ingest.events.chronicles import FileAction, MomentType, Note, TimelineMark, UsageReport
from ingest.events.fields import Count, ExitCode, FilePath, Id, Label
from ingest.limits import MAX_TIMELINE_SECONDS
from ingest.log.sink import Sink
from ingest.masking.credentials import mask_text
from ingest.refusals import InvalidError
from ingest.routes.files import Stored
from ingest.routes.requests import InSpace

_MOST_DOLLARS = 1_000_000

MAX_NOTE_CHARS = 20_000
MAX_NOTE_PATHS = 100

Entity = Annotated[Label, Meta(description="What the note is about, such as a feature. Required.")]
NotePaths = Annotated[
    list[FilePath],
    Meta(max_length=MAX_NOTE_PATHS, description="The files that it concerns, by absolute path if you can."),
]


class NewMoment(InSpace, kw_only=True):
    session_id: Id
    t: Annotated[int, Meta(ge=0, le=MAX_TIMELINE_SECONDS, description="Seconds since the session's start.")]
    type: MomentType
    label: str
    tokens: Count | None = None
    action: FileAction | None = None
    ins: Count | None = None
    removed: Count | None = field(default=None, name="del")
    hash: Id | None = None
    exit: ExitCode | None = None


class Moment(Struct, gc=False):
    """One event of a timeline."""

    t: int
    type: MomentType
    label: str
    tokens: int | None = None
    action: FileAction | None = None
    ins: int | None = None
    removed: int | None = field(default=None, name="del")
    hash: str | None = None
    exit: int | None = None
    role: str | None = None  # of a recorded prompt or reply
    change_id: str | None = None  # of a recorded edit

    @classmethod
    def of(cls, mark: TimelineMark) -> "Moment":
        return cls(
            mark.t,
            mark.type,
            mark.label,
            mark.tokens,
            mark.action,
            mark.lines_added,
            mark.lines_removed,
            mark.hash,
            mark.exit_code,
        )


class NewUsage(InSpace, kw_only=True):
    session_id: Id
    tokens: Count
    model: Id
    cost: Decimal | None = None
    provider: Label | None = None
    message_count: Count | None = None


class ReportedUsage(Struct, kw_only=True):
    id: str
    session_id: str
    tokens: int
    model: str
    cost: Decimal | None
    provider: str | None


async def add_timeline_event(sink: Sink, new: NewMoment) -> Moment:
    """Put an event on a session's timeline, beside what was recorded by other routes."""
    mark = TimelineMark(
        t=new.t,
        type=new.type,
        label=mask_text(new.label),
        tokens=new.tokens,
        action=new.action,
        lines_added=new.ins,
        lines_removed=new.removed,
        hash=new.hash,
        exit_code=new.exit,
    )
    await sink.record(mark, new.session_id)
    return Moment.of(mark)


async def report_usage(sink: Sink, new: NewUsage) -> ReportedUsage:
    """Add tokens, and their cost in dollars, to a session. Its reports alone then make its totals."""
    if new.cost is not None and not (new.cost.is_finite() and 0 <= new.cost <= _MOST_DOLLARS):
        raise InvalidError(f"`cost` must be a number of dollars from 0 to {_MOST_DOLLARS:,}")
    report = UsageReport(
        tokens=new.tokens,
        model=new.model,
        cost=None if new.cost is None else f"{abs(new.cost):.9f}",
        provider=new.provider,
        message_count=new.message_count,
    )
    row = sink.prepare(report, new.session_id)
    await sink.append([row])
    return ReportedUsage(
        id=row.key,
        session_id=new.session_id,
        tokens=new.tokens,
        model=new.model,
        cost=new.cost,
        provider=new.provider,
    )


class NewNote(InSpace, kw_only=True):
    entity: Entity | None = None
    entity_name: Annotated[Label, Meta(description="Another name for `entity`.")] | None = None
    content: Annotated[str, Meta(min_length=1, max_length=MAX_NOTE_CHARS, description="What to remember.")]
    file_paths: NotePaths = []  # noqa: RUF012


async def remember(sink: Sink, new: NewNote) -> Stored:
    """Save a note about some files. Use it for a decision or a caveat that whoever edits them next should
    know: `recall_file` and `explain_change` show it."""
    if not (entity := new.entity or new.entity_name):
        raise InvalidError("`entity` (or `entity_name`) is required")
    row = sink.prepare(Note(entity=entity, content=new.content, file_paths=tuple(new.file_paths)), None)
    await sink.append([row])
    return Stored(id=row.key)
