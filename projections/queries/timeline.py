"""A session's prompts, replies, edits, commands and commits, in order."""

from collections.abc import Iterable
from datetime import datetime
from operator import itemgetter
from typing import Annotated, Literal

import msgspec
from msgspec import Meta, Struct, field

from ingest.events.chronicles import MomentType
from ingest.events.conversation import ERROR, Said, decode_said
from ingest.limits import MAX_TIMELINE_SECONDS
from ingest.routes.chronicles import Moment
from projections.queries.listing import Question, SessionId
from projections.queries.replies import Session
from projections.queries.scope import Scope, queries_beside
from projections.queries.sessions import session_by_id
from projections.queries.terminal_turns import terminal_turns_of
from projections.queries.wording import excerpt
from projections.queries.work import Stretch, Work, action_of, decode_mark, work_of
from projections.views.commits import SHORT_HASH
from projections.views.logs import COMMAND

SQL = queries_beside(__file__)
BURN_SECONDS = 300
LABEL_CHARS = 200
_TYPES_WITH_TEXTS = (None, "message", "terminal", "error")

# Seconds since the session's start and the position in the log, by which events are ordered.
Placed = tuple[float, int, Moment]


class TimelineQuestion(Question, kw_only=True):
    session_id: SessionId
    type: Annotated[MomentType, Meta(description="List only events of this type.")] | None = None
    from_t: Annotated[int, Meta(ge=0, description="List only events from this second on.")] = 0
    until_t: Annotated[int, Meta(ge=0, description="And up to this one.")] | None = None


class TimelineFile(Struct, gc=False):
    path: str
    status: Literal["new", "mod", "del"]
    ins: int
    removed: int = field(name="del")


class TimelineCommit(Struct):
    hash: str
    msg: str
    time: str


class Timeline(Struct, kw_only=True):
    events: list[Moment]
    files: list[TimelineFile]
    commits: list[TimelineCommit]
    token_burn: list[int]


_decode_timeline = msgspec.msgpack.Decoder(Timeline).decode


async def get_timeline(scope: Scope, question: TimelineQuestion) -> Timeline:
    """Get a session's prompts, replies, edits, commands and commits in order. Use it to see how work went."""
    if not (timeline := await stored_timeline(scope, question.session_id)):
        session = await session_by_id(scope, question.session_id)
        [work] = await work_of(scope, [Stretch(session)])
        timeline = await timeline_from(scope, session, work, with_texts=question.type in _TYPES_WITH_TEXTS)
    since, until = question.from_t, MAX_TIMELINE_SECONDS if question.until_t is None else question.until_t
    timeline.events = [
        e for e in timeline.events if since <= e.t <= until and question.type in (None, e.type)
    ]
    return timeline


async def stored_timeline(scope: Scope, session: str) -> Timeline | None:
    rows = await scope.fetch(SQL["stored"], session=session)
    return _decode_timeline(rows[0]["timeline"]) if rows else None


async def timeline_from(scope: Scope, session: Session, work: Work, *, with_texts: bool = True) -> Timeline:
    """Works a whole timeline out from the other views."""
    events = await _events(scope, session, work, with_texts=with_texts)
    burn = [0] * (events[-1].t // BURN_SECONDS + 1 if events else 0)
    for event in events:
        if event.tokens and event.type == "message":
            burn[event.t // BURN_SECONDS] += event.tokens
    return Timeline(
        events=events,
        files=[
            TimelineFile(file.path, file.status, file.ins, file.removed)
            for file in sorted(work.files.values(), key=lambda file: (file.first_at, file.path))
        ],
        commits=[
            TimelineCommit(made.commit.hash[:SHORT_HASH], made.subject, f"{made.at:%H:%M}")
            for made in reversed(work.commits)
        ],
        token_burn=burn,
    )


async def _events(scope: Scope, session: Session, work: Work, *, with_texts: bool) -> list[Moment]:
    values = {"session": session.session_id, "start": session.started_at}
    logs = await scope.fetch(SQL["logs"], **values, with_texts=with_texts)
    placed = [(at, position, _said(*log)) for at, position, *log in logs]
    if session.immorterm_id and not {"user", "assistant"} <= {log["speaker"] for log in logs}:
        placed += [
            (_seconds(session, turn.at), turn.position, _said("turn", turn.speaker, turn.body))
            for turn in await terminal_turns_of(scope, session.session_id)
        ]
    placed += [
        (at, position, Moment(0, "file", path, None, action_of(kind), added, removed, change_id=change_id))
        for at, position, path, kind, added, removed, change_id in await scope.fetch(SQL["edits"], **values)
    ]
    placed += [
        (_seconds(session, made.at), made.position, Moment(0, "git", made.subject, hash=made.commit.hash))
        for made in work.commits
        if not made.posted
    ]
    posted = [
        (t, position, Moment.of(decode_mark(body)))
        for t, position, body in await scope.fetch(SQL["marks"], **values)
    ]
    usage = await scope.fetch(SQL["usage"], **values)
    # A client that posts usage reports may have put the same tokens on the timeline already.
    counted = any(row["reported"] is False for row in usage) or any(
        event.tokens and event.type == "message" for _, _, event in posted
    )
    spent = [
        (at, position, Moment(0, "message", f"Call to {model or 'the model'}", tokens))
        for at, position, tokens, model, reported in usage
        if not (reported and counted)
    ]
    events = [*_with_tokens(placed, spent), *posted]
    if not posted and (events or session.ended_at):
        events += _bounds(scope, session)
    events.sort(key=itemgetter(0, 1))
    for at, _, event in events:
        event.t = 0 if at < 0 else int(at) if at < MAX_TIMELINE_SECONDS else MAX_TIMELINE_SECONDS
    return [event for _, _, event in events]


def _said(event_type: str, speaker: str | None, body: bytes | None) -> Moment:
    said = decode_said(body) if body else Said()
    label = excerpt(said.content or said.command, LABEL_CHARS) or event_type
    if speaker:
        return Moment(0, "message", label, role=speaker)
    if event_type == COMMAND:
        return Moment(0, "terminal", label, exit=said.exit_code)
    return Moment(0, "error" if event_type == ERROR else "terminal", label)


def _with_tokens(placed: list[Placed], spent: list[Placed]) -> Iterable[Placed]:
    """A call's tokens go to the reply that it wrote. A call that only used tools is an event of its own."""
    reply = None
    # A reply and its usage can bear the same time, and then the reply goes first.
    for item in sorted([*placed, *spent], key=itemgetter(0)):
        event = item[2]
        if event.role:
            reply = event if event.role == "assistant" else None
        elif reply and event.type == "message":
            reply.tokens, reply = event.tokens, None
            continue
        yield item


def _bounds(scope: Scope, session: Session) -> Iterable[Placed]:
    if not scope.horizon or session.started_at >= scope.horizon:
        yield float("-inf"), 0, Moment(0, "session", "Session started")
    if session.ended_at:
        yield _seconds(session, session.ended_at), 2**63, Moment(0, "session", "Session ended")


def _seconds(session: Session, at: datetime) -> float:
    return (at - session.started_at).total_seconds()
