"""Prompts and replies that a terminal's daemon reported without naming their session.

One belongs to the only session of its terminal that was under way at its time. A session that has
prompts of its own takes none of these, which would repeat them; so too with replies.
"""

from collections import defaultdict
from collections.abc import Iterable
from datetime import datetime
from typing import NamedTuple

from projections.queries.scope import END, Scope, queries_beside

SQL = queries_beside(__file__)

Span = tuple[str, datetime]  # a session, up to a time


class TerminalTurn(NamedTuple):
    at: datetime
    position: int
    id: str
    speaker: str
    body: bytes


async def terminal_turns(
    scope: Scope, spans: Iterable[Span], *, first: int | None = None, last: int = 0
) -> defaultdict[Span, list[TerminalTurn]]:
    """Oldest first. With `first`, only each speaker's first and last few."""
    turns = defaultdict(list)
    if asked := list(set(spans)):
        sessions, untils = zip(*asked, strict=True)
        for number, *turn in await scope.fetch(
            SQL["of_sessions"], sessions=sessions, untils=untils, first=first, last=last
        ):
            turns[asked[number]].append(TerminalTurn(*turn))
    return turns


async def terminal_turns_of(scope: Scope, session: str) -> list[TerminalTurn]:
    return (await terminal_turns(scope, [(session, END)]))[session, END]
