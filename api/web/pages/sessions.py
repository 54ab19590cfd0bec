from collections import Counter
from datetime import date, timedelta

from litestar import get

from api.web.charts import Bar, Chart, periods
from api.web.formats import Clock, agent_name
from api.web.rendering import Page, render
from api.web.visit import AnyRequest, Visit, open_visit
from ingest.events.fields import Id, Label
from ingest.events.times import EARLIEST, LATEST
from ingest.refusals import InvalidError
from ingest.routes.requests import Fields
from projections.projector.status import read_pulse
from projections.queries.sessions import (
    Extent,
    SessionsQuestion,
    active_sessions,
    list_sessions,
    session_extent,
    session_facets,
)

SESSIONS_A_PAGE = 50
_MOST_SERIES = 5


class Filters(Fields, kw_only=True):
    project: Label | None = None
    person: Id | None = None
    agent: Id | None = None
    since: date | None = None
    until: date | None = None
    cursor: str | None = None

    def question(self, clock: Clock) -> SessionsQuestion:
        if any(day and not EARLIEST.year <= day.year < LATEST.year for day in (self.since, self.until)):
            raise InvalidError(f"a date must lie between the years {EARLIEST.year} and {LATEST.year}")
        end = self.until and clock.start_of(self.until + timedelta(days=1)) - timedelta(microseconds=1)
        return SessionsQuestion(
            hours_ago=0,
            limit=SESSIONS_A_PAGE,
            project=self.project,
            actor=self.person,
            ai_tool=self.agent,
            start_date=clock.start_of(self.since).isoformat() if self.since else None,
            end_date=end.isoformat() if end else None,
        )


@get("/")
async def sessions_page(request: AnyRequest) -> Page:
    visit = await open_visit(request)
    pulse = await read_pulse(visit.services.views)
    filters, scope = visit.asked(Filters), visit.scope
    facets = await session_facets(scope)
    if not facets.actors:
        return render(request, "welcome.html", pulse=pulse)
    question = filters.question(Clock(visit.zone))
    extent = await session_extent(scope, question)
    chart = extent and await _activity(visit, filters, question, extent, facets.ai_tools)
    question.cursor = filters.cursor
    return render(
        request,
        "sessions.html",
        pulse=pulse,
        filters=filters,
        facets=facets,
        total=extent.sessions if extent else 0,
        chart=chart,
        listed=await list_sessions(scope, question),
    )


async def _activity(
    visit: Visit, filters: Filters, question: SessionsQuestion, extent: Extent, tools: Counter[str | None]
) -> Chart:
    clock = Clock(visit.zone)
    first = filters.since or clock.local(extent.first_start).date()
    last = filters.until or clock.local(extent.last_activity).date()
    unit, spans = periods(first, max(first, last), fewest_days=1 if filters.since else 14)
    days = [*(span.first for span in spans), spans[-1].last + timedelta(days=1)]
    counts = await active_sessions(visit.scope, question, [clock.start_of(day) for day in days])
    named = sorted((tool for tool, _ in tools.most_common(_MOST_SERIES)), key=lambda tool: (not tool, tool))
    bars = [
        Bar(
            span.tick,
            span.label,
            [*(count[tool] for tool in named), count.total() - sum(count[tool] for tool in named)],
            visit.url_with(since=span.first, until=span.last, cursor=None),
        )
        for span, count in zip(spans, counts, strict=True)
    ]
    return Chart(f"Active sessions per {unit}", "session", bars, [*map(agent_name, named), "Others"])
