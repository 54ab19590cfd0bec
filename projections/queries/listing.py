"""What list queries share: time windows, newest-first pages, and the spans in which counts are kept."""

from collections.abc import Iterator, Sequence
from datetime import datetime, timedelta
from typing import Annotated, Any, Literal

import asyncpg
from msgspec import Meta

from ingest.events.fields import FilePath, Id
from ingest.events.times import EARLIEST, parse_time
from ingest.refusals import InvalidError
from ingest.routes.requests import InSpace
from projections.queries.scope import BEGINNING, END, Query, Scope

MAX_LIMIT = 1000
_MICROSECOND = timedelta(microseconds=1)
_LAST_POSITION = 2**63 - 1

Hours = Annotated[float, Meta(ge=0, le=10_000_000, description="How far back to look; 0 is all time.")]
Limit = Annotated[int, Meta(ge=1, le=MAX_LIMIT, description="The most items to return.")]
Time = Annotated[str, Meta(description="An ISO 8601 time or date; without an offset, UTC.")]
Cursor = Annotated[str, Meta(description="The `next_cursor` of the page before.")]
WantedPath = Annotated[FilePath, Meta(description="An absolute path, or the end of one such as src/auth.ts.")]
WithCopies = Annotated[bool, Meta(description="Also the same file in other clones and worktrees.")]
SessionId = Annotated[Id, Meta(description="A session's id.")]
TerminalId = Annotated[Id, Meta(description="A terminal's id.")]


class Question(InSpace, kw_only=True):
    consistency: Annotated[
        Literal["strong", "eventual"],
        Meta(description="`eventual` answers at once, and may miss recent writes."),
    ] = "strong"


class Listing(Question, kw_only=True):
    hours_ago: Hours = 24
    start_date: Time | None = None
    end_date: Time | None = None
    limit: Limit = 50
    cursor: Cursor | None = None

    def bounds(self, scope: Scope) -> dict[str, Any]:
        """Values for `at >= :since AND (at, position) < (:before, :before_position) LIMIT :limit`."""
        since = parse_time(self.start_date, "start_date") if self.start_date else BEGINNING
        until = parse_time(self.end_date, "end_date", whole_day=True) if self.end_date else END
        if not self.start_date and not self.end_date:
            since = hours_back(scope, self.hours_ago)
        before = min(
            (until, _LAST_POSITION), _place_of(self.cursor) if self.cursor else (END, _LAST_POSITION)
        )
        since = max(since, scope.horizon or BEGINNING)
        # The extra row tells whether there is another page.
        return {"since": since, "before": before[0], "before_position": before[1], "limit": self.limit + 1}

    def page(self, rows: Sequence[asyncpg.Record]) -> tuple[Sequence[asyncpg.Record], str | None]:
        if len(rows) <= self.limit:
            return rows, None
        last = rows[self.limit - 1]
        return rows[: self.limit], cursor_at(last["at"], last["position"])


async def id_starting_with(scope: Scope, starting_with: Query, start: str, *, noun: str) -> str | None:
    """The id that is meant by its start, if there is one. The query gives the first such ids in order."""
    found: list[str] = [each for (each,) in await scope.fetch(starting_with, start=start)]
    if len(found) > 1 and found[0] != start:
        raise InvalidError(f"Several {noun}s start with {start}; give more of the id: {', '.join(found)}")
    return found[0] if found else None


def hours_back(scope: Scope, hours: float) -> datetime:
    return scope.now - timedelta(hours=hours) if hours else BEGINNING


def cursor_at(at: datetime, position: int) -> str:
    """Asks for what is older than that."""
    return f"{(at - EARLIEST) // _MICROSECOND}_{position}"


def cursor_position(text: str) -> int:
    if not (text.isascii() and text.isdecimal() and len(text) <= 18):
        raise InvalidError("`cursor` must be the `next_cursor` of an earlier reply")
    return int(text)


def _place_of(cursor: str) -> tuple[datetime, int]:
    microseconds, _, position = cursor.partition("_")
    age = min(cursor_position(microseconds) * _MICROSECOND, END - EARLIEST)
    return EARLIEST + age, cursor_position(position)


def covering_spans(
    start: datetime, end: datetime, spans: tuple[timedelta, ...]
) -> Iterator[tuple[timedelta, datetime, datetime]]:
    """Covers a stretch with as many of the longest span as fit, and its ends with the shorter ones."""
    if start >= end:
        return
    first, last = ceiling_to(start, spans[0]), floor_to(end, spans[0])
    if first < last:
        yield spans[0], first, last
        yield from covering_spans(start, first, spans[1:])
        yield from covering_spans(last, end, spans[1:])
    else:
        yield from covering_spans(start, end, spans[1:])


def floor_to(moment: datetime, span: timedelta) -> datetime:
    return moment - (moment - EARLIEST) % span


def ceiling_to(moment: datetime, span: timedelta) -> datetime:
    return moment + (EARLIEST - moment) % span
