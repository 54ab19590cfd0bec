"""What the record says about sessions, as far as a chronicle needs it."""

from collections.abc import Sequence
from datetime import datetime
from decimal import Decimal
from typing import NamedTuple

import asyncpg
import msgspec

from ingest.events.conversation import Command, TodoList
from projections.scope import Scope, queries_beside
from projections.views.chronicles.conversations import Conversation, conversations_of
from projections.views.logs.queries import decode_log
from projections.views.sessions.queries import Session
from projections.views.timelines.work import Stretch, Work, decode_mark, stretch_values, work_of

SQL = queries_beside(__file__)

_decode_todos = msgspec.msgpack.Decoder(TodoList).decode


class Facts(NamedTuple):
    session: Session
    work: Work
    conversation: Conversation
    last_command: Command | None
    open_todos: list[str]
    todos_at: datetime
    tokens: int
    cost: Decimal | None
    seconds: int


async def facts_of(scope: Scope, stretches: Sequence[Stretch], latest_prompts: int) -> list[Facts]:
    in_part = [_in_part(scope, stretch) for stretch in stretches]
    rows = await scope.fetch(SQL["facts"], **stretch_values(stretches), in_part=in_part)
    conversations = await conversations_of(scope, stretches, latest_prompts)
    return list(map(_facts, stretches, await work_of(scope, stretches), conversations, rows))


def _in_part(scope: Scope, stretch: Stretch) -> bool:
    """Whether some of the session lies outside the tier's window, or after its chronicle was completed."""
    session = stretch.session
    too_old = scope.horizon is not None and session.started_at < scope.horizon
    return too_old or (session.ended_at or session.last_active_at) > stretch.until


def _facts(stretch: Stretch, work: Work, conversation: Conversation, row: asyncpg.Record) -> Facts:
    session = stretch.session
    seconds = row["seconds"]
    if seconds is None:
        seconds = ((session.ended_at or session.last_active_at) - session.started_at).total_seconds()
    reported = row["reported_tokens"] is not None
    return Facts(
        session=session,
        work=work,
        conversation=conversation,
        last_command=_last_command(row),
        open_todos=[item.text for item in _decode_todos(row["todos"]).items if not item.done]
        if row["todos"]
        else [],
        todos_at=row["todos_at"] or stretch.until,
        tokens=int(row["reported_tokens"] if reported else row["tokens"] + row["posted_tokens"]),
        cost=row["cost"] if row["reported_cost"] is None else row["reported_cost"],
        seconds=max(int(seconds), row["posted_seconds"]),
    )


def _last_command(row: asyncpg.Record) -> Command | None:
    if row["command"]:
        event = decode_log(row["command"])
        return event if isinstance(event, Command) else None
    if row["posted_command"]:
        mark = decode_mark(row["posted_command"])
        return Command(command=mark.label, exit_code=mark.exit_code)
    return None
