from datetime import UTC, datetime
from typing import Annotated, Any

from msgspec import Meta, Struct

from ingest.events.conversation import Heartbeat, SessionDescribed, SessionEnded
from ingest.events.fields import Id, Label
from ingest.events.times import event_time
from ingest.limits import MAX_BATCH_EVENTS
from ingest.log.sink import Sink
from ingest.refusals import InvalidError
from ingest.routes.requests import InSpace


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
