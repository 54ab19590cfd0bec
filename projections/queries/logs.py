"""Listing prompts, replies and commands."""

from typing import Annotated, Any, Literal

import asyncpg
import msgspec
from msgspec import Meta

from ingest.events.conversation import Command, Log
from ingest.events.fields import Id
from projections.queries.listing import Listing, SessionId, TerminalId
from projections.queries.replies import LogEntry, PageOf
from projections.queries.scope import Scope, queries_beside
from projections.queries.sessions import terminal_filter
from projections.views.logs import text_of
from projections.views.sessions import canonical_tool

SQL = queries_beside(__file__)

decode_log = msgspec.msgpack.Decoder[Log | Command](Log | Command).decode

EventType = Annotated[Id, Meta(description="Such as user_prompt, assistant_output, command or error.")]
Role = Annotated[Literal["user", "assistant"], Meta(description="Only prompts, or only replies.")]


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
