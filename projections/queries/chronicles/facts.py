"""What the record says about sessions, as far as a chronicle needs it."""

from collections.abc import Container, Sequence
from datetime import datetime
from decimal import Decimal
from itertools import chain, islice
from operator import attrgetter
from typing import NamedTuple

import asyncpg
import msgspec

from ingest.events.conversation import Command, TodoList
from projections.queries.logs import decode_log
from projections.queries.phrasing import stands_alone
from projections.queries.prompts import Prompt, prompt_of
from projections.queries.reasons import BRIEFING_OPENING, requests_behind
from projections.queries.replies import Session
from projections.queries.scope import BEGINNING, Scope, queries_beside
from projections.queries.terminal_turns import terminal_turns
from projections.queries.work import Stretch, Work, decode_mark, stretch_values, work_of

SQL = queries_beside(__file__)

LATEST_PROMPTS = 5
_FIRST_PROMPTS = 2

decode_todos = msgspec.msgpack.Decoder(TodoList).decode


class Conversation(NamedTuple):
    first_prompt: str
    requests: list[str]  # the first, and the last few that led to edits
    last_reply: str | None
    unanswered: str | None  # the last prompt, if no reply follows it
    rests_on_terminal: bool  # turns that name no session may add to it


async def _conversations(
    scope: Scope, stretches: Sequence[Stretch], latest_prompts: int
) -> list[Conversation]:
    said, lacking = await _ends(scope, stretches, latest_prompts)
    working: list[list[Prompt]] = [[] for _ in stretches]
    for number, *row in await scope.fetch(
        SQL["working_prompts"], **stretch_values(stretches), most=2 * latest_prompts
    ):
        working[number].append(prompt_of(*row))
    # A session without edits, such as a review, is told by all that was asked in it.
    later = [work or own["user"] for own, work in zip(said, working, strict=True)]
    prompts = list({*chain(*later), *chain(*(own["user"][:_FIRST_PROMPTS] for own in said))})
    requests = dict(zip(prompts, await requests_behind(scope, prompts), strict=True))
    return [
        _conversation(own["user"], own["assistant"], later[number], requests, number in lacking)
        for number, own in enumerate(said)
    ]


def _conversation(
    prompts: list[Prompt],
    replies: list[Prompt],
    later: list[Prompt],
    requests: dict[Prompt, Prompt],
    rests_on_terminal: bool,
) -> Conversation:
    prompts, later = _without_briefing(prompts), _without_briefing(later)
    opening = [requests[prompt].text for prompt in prompts[:_FIRST_PROMPTS] if prompt in requests]
    texts = [*islice(filter(stands_alone, opening), 1), *(requests[prompt].text for prompt in later)]
    return Conversation(
        first_prompt=prompts[0].text if prompts else "",
        requests=list(dict.fromkeys(filter(stands_alone, texts))) or opening[:1],
        last_reply=replies[-1].text if replies else None,
        unanswered=prompts[-1].text if prompts and replies and replies[-1].at < prompts[-1].at else None,
        rests_on_terminal=rests_on_terminal,
    )


def _without_briefing(prompts: list[Prompt]) -> list[Prompt]:
    """The parent's chronicle tells what a briefing stands for."""
    return [prompt for prompt in prompts if not prompt.text.startswith(BRIEFING_OPENING)]


async def _ends(
    scope: Scope, stretches: Sequence[Stretch], latest_prompts: int
) -> tuple[list[dict[str, list[Prompt]]], Container[int]]:
    """Each session's first and last turns by speaker, and which sessions took some from their terminal."""
    ends = {"first": _FIRST_PROMPTS, "last": latest_prompts}
    said: list[dict[str, set[Prompt]]] = [{"user": set(), "assistant": set()} for _ in stretches]
    for number, at, position, speaker, body in await scope.fetch(
        SQL["ends"], **stretch_values(stretches), **ends
    ):
        said[number][speaker].add(prompt_of(position, at, stretches[number].session.session_id, body))
    lacking = {
        number: (session.session_id, until)
        for number, (session, until) in enumerate(stretches)
        if session.immorterm_id and not all(said[number].values())
    }
    found = await terminal_turns(scope, lacking.values(), **ends)
    for number, span in lacking.items():
        for turn in found[span]:
            said[number][turn.speaker].add(prompt_of(turn.position, turn.at, None, turn.body))
    in_order = attrgetter("at", "position")
    return [{speaker: sorted(own[speaker], key=in_order) for speaker in own} for own in said], lacking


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
    rows = await scope.fetch(
        SQL["facts"],
        **stretch_values(stretches),
        too_old=[session.started_at < (scope.horizon or BEGINNING) for session, _ in stretches],
        went_on=[(session.ended_at or session.last_active_at) > until for session, until in stretches],
    )
    conversations = await _conversations(scope, stretches, latest_prompts)
    return list(map(_facts, stretches, await work_of(scope, stretches), conversations, rows))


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
        open_todos=open_todos(
            [decode_todos(body) for body in (*row["subagents_todos"], row["todos"]) if body]
        ),
        todos_at=row["todos_at"] or stretch.until,
        tokens=int(row["reported_tokens"] if reported else row["tokens"] + row["posted_tokens"]),
        cost=row["cost"] if row["reported_cost"] is None else row["reported_cost"],
        seconds=max(int(seconds), row["posted_seconds"]),
    )


def open_todos(lists: Sequence[TodoList]) -> list[str]:
    """Those of the main agent's last list, but for those that a subagent completed."""
    done = {item.text for todos in lists if todos.agent_id for item in todos.items if item.done}
    items = next((todos.items for todos in reversed(lists) if not todos.agent_id), [])
    return [item.text for item in items if not item.done and item.text not in done]


def _last_command(row: asyncpg.Record) -> Command | None:
    if row["command"]:
        event = decode_log(row["command"])
        return event if isinstance(event, Command) else None
    if row["posted_command"]:
        mark = decode_mark(row["posted_command"])
        return Command(command=mark.label, exit_code=mark.exit_code)
    return None
