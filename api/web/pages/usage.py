"""What `backstory stats` prints, as figures, a chart and a table."""

from datetime import date, timedelta
from typing import Literal

from litestar import get
from msgspec.structs import replace

from api.web.charts import CENT, Bar, Chart, periods
from api.web.pages.sessions import Filters
from api.web.rendering import Page, render
from api.web.visit import AnyRequest, Visit, open_visit
from ingest.events.fields import Id
from projections.queries.replies import Grouping, StatsRow
from projections.queries.sessions import session_facets
from projections.queries.stats import StatsQuestion, get_stats, period_of

_Measure = Literal["cost", "tokens", "prompts", "lines"]
_UNITS: dict[_Measure, str] = {"cost": CENT, "tokens": "token", "prompts": "prompt", "lines": "line"}
_GROUPINGS: tuple[Grouping, ...] = ("model", "person", "project", "agent", "day", "week", "month")


class _UsageFilters(Filters, kw_only=True):
    model: Id | None = None
    by: Grouping = "model"
    chart: _Measure | None = None


@get("/usage")
async def usage_page(request: AnyRequest) -> Page:
    visit = await open_visit(request)
    filters, scope = _UsageFilters.of(visit), visit.scope
    if filters.since and filters.until and filters.since > filters.until:
        raise visit.bad_field("until", "It comes before the first date.")
    question = StatsQuestion(
        since=filters.since.isoformat() if filters.since else None,
        until=filters.until.isoformat() if filters.until else None,
        timezone=visit.zone.key,
        person=filters.person,
        model=filters.model,
        project=filters.project,
        agent=filters.agent,
    )
    daily = await get_stats(scope, question)
    table = daily if filters.by == "day" else await get_stats(scope, replace(question, by=filters.by))
    models = await get_stats(scope, StatsQuestion(by="model"))
    measure = filters.chart or (
        "cost" if daily.total.cost >= 0.01 else "tokens" if daily.total.tokens else "prompts"
    )
    return render(
        request,
        "usage.html",
        filters=filters,
        address=visit.url_with(zone=visit.zone.key if filters.since or filters.until else None),
        facets=await session_facets(scope),
        models=[row.key for row in models.rows],
        total=daily.total,
        measures=list(_UNITS),
        measure=measure,
        chart=daily.rows and _chart(visit, filters, measure, daily.rows),
        groupings=_GROUPINGS,
        rows=[(row, _narrowed_to(visit, filters, row.key)) for row in table.rows],
    )


def _chart(visit: Visit, filters: _UsageFilters, measure: _Measure, rows: list[StatsRow]) -> Chart:
    days = {date.fromisoformat(row.key): _amounts(row, measure) for row in rows}
    unit, spans = periods(filters.since or min(days), filters.until or max(days), 1 if filters.since else 14)
    series = ("Added", "Removed") if measure == "lines" else ()
    bars = []
    for span in (span.within(filters.since, filters.until) for span in spans):
        own = [amounts for day, amounts in days.items() if span.first <= day <= span.last]
        parts = [round(sum(amounts[index] for amounts in own)) for index in range(len(series) or 1)]
        url = visit.url_with(since=span.first, until=span.last, zone=visit.zone.key)
        bars.append(Bar(span.tick, span.label, parts, url))
    return Chart(f"{measure.capitalize()} per {unit}", _UNITS[measure], bars, series)


def _amounts(row: StatsRow, measure: _Measure) -> tuple[float, ...]:
    if measure == "lines":
        return row.lines_added, row.lines_removed
    return (row.cost * 100 if measure == "cost" else getattr(row, measure),)


def _narrowed_to(visit: Visit, filters: _UsageFilters, key: str) -> str:
    """The address of this page with only what one row of its table counts."""
    if filters.by not in ("day", "week", "month"):
        return visit.url_with(**{filters.by: key})
    _, first, end = period_of(date.fromisoformat(f"{key}-01" if filters.by == "month" else key), filters.by)
    since, until = max(first, filters.since or first), min(end - timedelta(days=1), filters.until or end)
    return visit.url_with(since=since, until=until, zone=visit.zone.key)
