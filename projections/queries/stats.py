"""Sessions, prompts, tokens, cost and lines, by period, person, model, project or agent."""

from collections.abc import Callable, Iterable
from datetime import UTC, date, datetime, time, timedelta, tzinfo
from functools import partial
from typing import Annotated, Any

from msgspec import Meta

from ingest.events.fields import Id, Label
from ingest.events.times import EARLIEST, LATEST, parse_time, parse_zone
from ingest.refusals import InvalidError
from projections.queries.listing import Question, ceiling_to, covering_spans, floor_to
from projections.queries.replies import Grouping, Stats, StatsRow
from projections.queries.repositories import session_projects
from projections.queries.scope import Scope, queries_beside
from projections.views.sessions import canonical_tool

SQL = queries_beside(__file__)
PERIODS = ("day", "week", "month")

_MINUTE, _HOUR, _DAY = timedelta(minutes=1), timedelta(hours=1), timedelta(days=1)
# The spans of the totals view. Its minutes are those of single sessions.
_SPANS_OF_SESSIONS = _DAY, 4 * _HOUR, _HOUR, _MINUTE
_SPANS_TOGETHER = _DAY, _HOUR, 15 * _MINUTE, _MINUTE
_Stretch = tuple[datetime, datetime]
_Piece = tuple[timedelta, datetime, datetime]  # a stretch, and the span whose rows cover it


class StatsQuestion(Question, kw_only=True):
    by: Grouping = "day"
    since: Annotated[str, Meta(description="The first date or time to count.")] | None = None
    until: Annotated[str, Meta(description="The last date or time to count.")] | None = None
    timezone: Annotated[
        Id, Meta(description="Such as Europe/Paris or +05:30. Days, and times with no offset, are in it.")
    ] = "UTC"
    person: Label | None = None
    model: Id | None = None
    project: Label | None = None
    agent: Id | None = None


async def get_stats(scope: Scope, question: StatsQuestion) -> Stats:
    """Count sessions, prompts, tokens, cost and lines. Each counts when it happened, to the minute."""
    zone = parse_zone(question.timezone)
    window = _window(scope, question, zone)
    periods = await _periods(scope, question.by, window, zone) if question.by in PERIODS else {"": window}
    together = await _may_sum_together(scope, question)
    projects = await session_projects(scope) if question.by == "project" or question.project else {}
    found = await scope.fetch(
        SQL["stats"],
        **_pieces(
            periods, partial(covering_spans, spans=_SPANS_TOGETHER if together else _SPANS_OF_SESSIONS)
        ),
        folders=[home.folder for home in projects],
        projects=[home.project for home in projects],
        names=list(projects.values()),
        together=together,
        by=question.by,
        person=question.person,
        model=question.model,
        project=question.project,
        agent=canonical_tool(question.agent),
    )
    [total] = [StatsRow("total", *row[1:]) for row in found if row["key"] is None]
    rows = [StatsRow(*row) for row in found if row["key"] is not None]
    if together:
        counted = await scope.fetch(SQL["session_counts"], **_pieces(periods, _spans_showing_sessions))
        counts = {row["key"]: row["count"] for row in counted}
        total.sessions = counts[None]
        for row in rows:
            row.sessions = counts.get(row.key, 0)
    if question.by in PERIODS:
        rows.sort(key=lambda row: row.key, reverse=True)
    else:
        rows.sort(key=lambda row: (-row.cost, -row.tokens, row.key))
    return Stats(by=question.by, timezone=question.timezone, rows=rows, total=total)


async def _may_sum_together(scope: Scope, question: StatsQuestion) -> bool:
    """Whether the totals of all sessions together answer it. They know nothing of any one session."""
    filters = {question.person, question.model, question.project, question.agent} - {None}
    if question.by not in PERIODS or filters or scope.horizon:
        return False
    return not await scope.fetch(SQL["any_overruled"])


def period_of(day: date, by: Grouping) -> tuple[str, date, date]:
    """The key of the period that holds this day, its first day, and the first day of the next."""
    if by == "month":
        first = day.replace(day=1)
        return f"{first:%Y-%m}", first, (first + 31 * _DAY).replace(day=1)
    first = day - day.weekday() * _DAY if by == "week" else day
    return first.isoformat(), first, first + (7 if by == "week" else 1) * _DAY


def _window(scope: Scope, question: StatsQuestion, zone: tzinfo) -> _Stretch:
    """Whole minutes, from the start up to but not including the end."""
    since = parse_time(question.since, "since", zone=zone) if question.since else EARLIEST
    until = parse_time(question.until, "until", zone=zone, whole_day=True) if question.until else LATEST
    if question.since and until < since:
        raise InvalidError("`until` comes before `since`")
    start = floor_to(max(since, EARLIEST), _MINUTE)
    if scope.horizon:
        start = max(start, ceiling_to(scope.horizon, _MINUTE))
    return start, floor_to(min(until, LATEST), _MINUTE) + _MINUTE


async def _periods(scope: Scope, by: Grouping, window: _Stretch, zone: tzinfo) -> dict[str, _Stretch]:
    """The periods that may hold something, each cut to the window."""
    since, until = window
    days = [since, *(day for (day,) in await scope.fetch(SQL["days"], since=since, until=until))]
    local_days = {moment.astimezone(zone).date() for day in days for moment in (day, day + _DAY - _MINUTE)}

    def midnight(day: date) -> datetime:
        return floor_to(datetime.combine(day, time.min, zone).astimezone(UTC), _MINUTE)

    periods = (period_of(day, by) for day in local_days)
    return {key: (max(midnight(first), since), min(midnight(end), until)) for key, first, end in periods}


def _pieces(
    periods: dict[str, _Stretch], cover: Callable[[datetime, datetime], Iterable[_Piece]]
) -> dict[str, Any]:
    """Values for `pieces` in the SQL."""
    pieces = [
        (key, span // _MINUTE, start, end)
        for key, stretch in periods.items()
        for span, start, end in cover(*stretch)
    ]
    names = "keys", "spans", "starts", "ends"
    return {name: [piece[index] for piece in pieces] for index, name in enumerate(names)}


def _spans_showing_sessions(start: datetime, end: datetime) -> Iterable[_Piece]:
    """A day's first and last minute tell whether a stretch that reaches a midnight holds any of it."""
    if start < end and ceiling_to(start, _DAY) <= end:
        return [(_DAY, start, end)]
    return covering_spans(start, end, _SPANS_OF_SESSIONS)
