"""What the record says about sessions, as far as a chronicle needs it."""

from collections.abc import Sequence
from datetime import datetime
from decimal import Decimal
from typing import NamedTuple

import asyncpg
import msgspec

from ingest.events.conversation import Command, TodoList, decode_said
from projections.queries.logs import decode_log
from projections.queries.replies import Session
from projections.queries.scope import Scope, queries_beside
from projections.queries.terminal_turns import terminal_turns
from projections.queries.work import Stretch, Work, decode_mark, stretch_values, work_of

SQL = queries_beside(__file__)

# How a briefing begins. It reaches the agent as a prompt, but nobody asked for anything in it.
BRIEFING_OPENING = "# Briefing from Backstory"
LATEST_PROMPTS = 5
_FIRST_PROMPTS = 2

_Bodies = dict[tuple[datetime, int], bytes]  # by time and position


class Conversation(NamedTuple):
    prompts: list[str]  # the first few and the last few, in order
    last_reply: str | None
    answered: bool  # whether a reply follows the last prompt
    rests_on_terminal: bool  # turns that name no session may add to it


async def conversations_of(
    scope: Scope, stretches: Sequence[Stretch], latest_prompts: int = LATEST_PROMPTS
) -> list[Conversation]:
    ends = {"first": _FIRST_PROMPTS, "last": latest_prompts}
    said: list[dict[str, _Bodies]] = [{"user": {}, "assistant": {}} for _ in stretches]
    for number, at, position, speaker, body in await scope.fetch(
        SQL["ends"], **stretch_values(stretches), **ends
    ):
        said[number][speaker][at, position] = body
    lacking = {
        number: (session.session_id, until)
        for number, (session, until) in enumerate(stretches)
        if session.immorterm_id and not all(said[number].values())
    }
    found = await terminal_turns(scope, lacking.values(), **ends)
    for number, span in lacking.items():
        for turn in found[span]:
            said[number][turn.speaker][turn.at, turn.position] = turn.body
    return [
        _conversation(own["user"], own["assistant"], number in lacking) for number, own in enumerate(said)
    ]


def _conversation(prompts: _Bodies, replies: _Bodies, rests_on_terminal: bool) -> Conversation:
    texts = (decode_said(body).content for _, body in sorted(prompts.items()))
    return Conversation(
        prompts=[text for text in texts if not text.startswith(BRIEFING_OPENING)],
        last_reply=decode_said(replies[max(replies)]).content if replies else None,
        answered=bool(prompts and replies) and max(replies)[0] >= max(prompts)[0],
        rests_on_terminal=rests_on_terminal,
    )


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
