"""The routes that record sessions, and the prompts, replies and output in them."""

from datetime import UTC, datetime
from typing import Annotated, Any

from msgspec import Meta, Struct

from ingest.events.conversation import Heartbeat, Log, SessionDescribed, SessionEnded
from ingest.events.delivery import Skipped
from ingest.events.fields import Id, Label
from ingest.events.times import event_time
from ingest.limits import MAX_BATCH_EVENTS, MAX_ID_CHARS
from ingest.log.sink import Sink
from ingest.log.writer import Row
from ingest.refusals import InvalidError
from ingest.routes.batches import store_each
from ingest.routes.files import Stored
from ingest.routes.requests import InSpace, typed_fields


class Registration(InSpace, kw_only=True):
    session_id: Id
    immorterm_id: Id | None = None
    terminal_name: Label | None = None
    title: str | None = None
    ai_tool: Id | None = None
    repo: Label | None = None
    branch: Label | None = None
    model: Id | None = None
    config: dict[str, Any] | None = None
    start_time: str | None = None


class Registered(Struct, kw_only=True):
    status: str = "registered"
    session_id: str


class Ending(InSpace, kw_only=True):
    session_id: Id
    exit_reason: Label | None = None
    timestamp: str | None = None


class Ended(Struct, kw_only=True):
    status: str = "ended"
    session_id: str
    ended_at: datetime


class LiveSession(Struct):
    session_id: Id


class Heartbeats(InSpace, kw_only=True):
    session_id: Id | None = None
    sessions: Annotated[list[Id | LiveSession], Meta(max_length=MAX_BATCH_EVENTS)] | None = None


class Ok(Struct):
    status: str = "ok"


async def register_session(sink: Sink, new: Registration) -> Registered:
    """Describe a session. It may be repeated with some of the fields, which merge."""
    described = SessionDescribed(
        title=new.title,
        terminal_name=new.terminal_name,
        repo=new.repo,
        config=new.config,
        terminal=new.immorterm_id,
        ai_tool=new.ai_tool,
        branch=new.branch,
        model=new.model,
    )
    await sink.record(described, new.session_id, event_time(new.start_time, "start_time"))
    return Registered(session_id=new.session_id)


async def end_session(sink: Sink, ending: Ending) -> Ended:
    """Mark a session as ended. Later activity revives it."""
    at = event_time(ending.timestamp) or datetime.now(UTC)
    await sink.record(SessionEnded(reason=ending.exit_reason), ending.session_id, at)
    return Ended(session_id=ending.session_id, ended_at=at)


async def beat(sink: Sink, beats: Heartbeats) -> Ok:
    """Say that one session, or each of several, is still alive."""
    if beats.session_id is None and beats.sessions is None:
        raise InvalidError("`session_id` or `sessions` is required")
    named = [item if isinstance(item, str) else item.session_id for item in beats.sessions or ()]
    await sink.append(
        [sink.prepare(Heartbeat(), session) for session in (beats.session_id, *named) if session]
    )
    return Ok()


class NewLog(InSpace, kw_only=True):
    event_type: Id
    content: str = ""
    session_id: Id | None = None
    immorterm_id: Id | None = None
    session_name: Id | None = None
    role: Id | None = None
    ai_tool: Id | None = None
    metadata: Any = None
    timestamp: str | None = None


class NewLogs(InSpace, kw_only=True):
    logs: list[Any] | None = None
    events: list[Any] | None = None


class LogsStored(Struct, kw_only=True):
    status: str = "stored"
    count: int
    skipped: list[Skipped]


_OUTSIDE_METADATA = frozenset(NewLog.__struct_fields__) - {"role", "ai_tool", "session_name"}


async def store_log(sink: Sink, new: NewLog) -> Stored:
    """Record one prompt, reply or other terminal event."""
    row = _row(sink, new, {name: value for name in ("role", "ai_tool") if (value := getattr(new, name))})
    await sink.append([row])
    return Stored(id=row.key)


async def store_logs(sink: Sink, batch: NewLogs) -> LogsStored:
    """Record up to 10,000 terminal events. A row that is not valid is skipped and listed."""
    if batch.logs is None and batch.events is None:
        raise InvalidError("`logs` (or `events`) is required")
    receipt = await store_each(sink, [*(batch.logs or ()), *(batch.events or ())], _prepare_item)
    return LogsStored(count=receipt.stored + len(receipt.duplicates), skipped=receipt.skipped)


def _prepare_item(sink: Sink, item: Any) -> Row:
    new = typed_fields(item, NewLog)
    return _row(
        sink,
        new,
        {name: item[name] for name in item if name not in _OUTSIDE_METADATA and item[name] is not None},
    )


def _row(sink: Sink, new: NewLog, extra: dict[str, Any]) -> Row:
    metadata = new.metadata
    if extra:
        metadata = extra | (
            metadata if isinstance(metadata, dict) else {"metadata": metadata} if metadata else {}
        )
    details = metadata if isinstance(metadata, dict) else {}
    log = Log(
        event_type=new.event_type,
        content=new.content,
        role=new.role or _id_in(details, "role"),
        session_name=new.session_name or _id_in(details, "session_name"),
        metadata=metadata,
        terminal=new.immorterm_id or _id_in(details, "immorterm_id"),
        ai_tool=new.ai_tool or _id_in(details, "ai_tool"),
    )
    return sink.prepare(log, new.session_id, event_time(new.timestamp))


def _id_in(metadata: dict[str, Any], name: str) -> str | None:
    """Metadata may hold anything, so a value that is no id is passed over."""
    value = metadata.get(name)
    return value if isinstance(value, str) and 0 < len(value) <= MAX_ID_CHARS and "\0" not in value else None
