"""Listing prompts, replies and commands, as entries or as the pages of a transcript."""

from collections.abc import AsyncGenerator
from contextlib import aclosing
from datetime import datetime
from typing import Annotated, Any, Literal

import asyncpg
import msgspec
from msgspec import Meta

from ingest.events.conversation import Command, Log
from ingest.events.fields import Id
from ingest.events.times import parse_time
from projections.queries.listing import (
    Cursor,
    Listing,
    Question,
    SessionId,
    TerminalId,
    Time,
    cursor_position,
)
from projections.queries.replies import Answer, LogEntry, PageOf
from projections.queries.scope import BEGINNING, Scope, queries_beside
from projections.queries.sessions import sessions_by_id, terminal_filter
from projections.views.logs import text_of
from projections.views.sessions import canonical_tool

SQL = queries_beside(__file__)

decode_log = msgspec.msgpack.Decoder[Log | Command](Log | Command).decode

EventType = Annotated[Id, Meta(description="Such as user_prompt, assistant_output, command or error.")]
Role = Annotated[Literal["user", "assistant"], Meta(description="Only prompts, or only replies.")]

TURN_CHARS = 2000
_LABELS = {"user": "User: ", "assistant": "AI: "}
_BETWEEN_TURNS = "\n\n"
_FEWEST_A_FETCH, _MOST_A_FETCH = 100, 5000


class LogsQuestion(Listing, kw_only=True):
    session_id: SessionId | None = None
    session_name: Id | None = None
    immorterm_id: TerminalId | None = None
    event_type: EventType | None = None
    ai_tool: Id | None = None
    role: Role | None = None


class Logs(PageOf, kw_only=True):
    logs: list[LogEntry]


async def list_terminal_logs(scope: Scope, question: LogsQuestion) -> Logs:
    """List prompts, replies and shell commands, newest first. Use it to read what was said in a session."""
    rows = await log_rows(scope, "list", question, **question.bounds(scope))
    page, next_cursor = question.page(rows)
    return Logs(logs=[log_entry(row) for row in page], count=len(page), next_cursor=next_cursor)


async def log_rows(
    scope: Scope, query: str, question: LogsQuestion, **values: object
) -> list[asyncpg.Record]:
    """Runs `list` or `turns`. A terminal's logs are reached through its sessions."""
    terminal = question.immorterm_id
    filters = await log_filters(scope, msgspec.structs.replace(question, immorterm_id=None))
    statement = SQL[f"{query}_in_terminal" if terminal else query]
    return await scope.fetch(statement, **filters, **values, in_terminal=terminal)


async def log_filters(scope: Scope, question: LogsQuestion) -> dict[str, Any]:
    """Values for the `log_filters` clause."""
    return {
        **await terminal_filter(scope, question.immorterm_id),
        "session": question.session_id,
        "session_name": question.session_name,
        "event_type": question.event_type,
        "speaker": question.role,
        "ai_tool": canonical_tool(question.ai_tool),
    }


def log_entry(row: asyncpg.Record) -> LogEntry:
    event = decode_log(row["body"])
    metadata = (
        event.metadata if isinstance(event, Log) else {"command": event.command, "exit_code": event.exit_code}
    )
    return LogEntry(
        id=str(row["id"]),
        session_id=row["session"],
        event_type=row["event_type"],
        content=text_of(event),
        metadata=metadata,
        timestamp=row["at"],
        immorterm_id=row["terminal"],
        session_name=row["session_name"],
        ai_tool=row["ai_tool"],
        role=row["speaker"],
    )


class DigestQuestion(Question, kw_only=True):
    session_id: SessionId | None = None
    session_name: Id | None = None
    immorterm_id: TerminalId | None = None
    ai_tool: Id | None = None
    since_timestamp: Time | None = None
    max_chars: Annotated[int, Meta(ge=1, le=10_000_000, description="The longest transcript to return.")] = (
        30_000
    )
    cursor: Cursor | None = None


class Digest(Answer, kw_only=True):
    transcript: str
    turn_count: int
    total_chars: int
    ai_tool: str | None
    first_timestamp: datetime | None
    last_timestamp: datetime | None
    source: str = "terminal_logs"
    next_cursor: str
    has_more: bool


async def get_digest_window(scope: Scope, question: DigestQuestion) -> Digest:
    """Read a conversation as a transcript, oldest first. Use it to catch up on a session or to summarise
    it; follow `next_cursor` to get every turn once."""
    position = cursor_position(question.cursor) if question.cursor else 0
    turns: list[tuple[asyncpg.Record, str]] = []
    room = question.max_chars
    has_more = False
    async with aclosing(_turns_after(scope, question, position)) as rows:
        async for row in rows:
            text = _LABELS[row["speaker"]] + text_of(decode_log(row["body"]))[:TURN_CHARS]
            if has_more := bool(turns) and len(text) > room:
                break
            turns.append((row, text[:room]))
            room -= len(text) + len(_BETWEEN_TURNS)
            position = row["position"]
    turns.sort(key=lambda turn: turn[0]["at"])
    transcript = _BETWEEN_TURNS.join(text for _, text in turns)
    return Digest(
        transcript=transcript,
        turn_count=len(turns),
        total_chars=len(transcript),
        ai_tool=await _tool_of(scope, turns[-1][0]) if turns else None,
        first_timestamp=turns[0][0]["at"] if turns else None,
        last_timestamp=turns[-1][0]["at"] if turns else None,
        next_cursor=str(position),
        has_more=has_more,
    )


async def _turns_after(
    scope: Scope, question: DigestQuestion, position: int
) -> AsyncGenerator[asyncpg.Record, None]:
    since = parse_time(question.since_timestamp, "since_timestamp") if question.since_timestamp else BEGINNING
    filters = LogsQuestion(
        session_id=question.session_id,
        session_name=question.session_name,
        immorterm_id=question.immorterm_id,
        ai_tool=question.ai_tool,
    )
    head, limit = scope.freshness.head or None, _FEWEST_A_FETCH
    while True:
        rows = await log_rows(scope, "turns", filters, since=since, after=position, head=head, limit=limit)
        for row in rows:
            yield row
        if len(rows) < limit:
            return
        position, limit = rows[-1]["position"], min(limit * 4, _MOST_A_FETCH)


async def _tool_of(scope: Scope, turn: asyncpg.Record) -> str | None:
    if turn["ai_tool"] or not turn["session"]:
        tool: str | None = turn["ai_tool"]
        return tool
    session = (await sessions_by_id(scope, [turn["session"]])).get(turn["session"])
    return session.ai_tool if session else None
