"""The list of sessions with its filters and chart, and the list of projects."""

from collections import Counter
from datetime import date, timedelta
from typing import Self

from litestar import get

from api.web.charts import Bar, Chart, periods
from api.web.formats import Clock, agent_name
from api.web.rendering import Page, render
from api.web.visit import AnyRequest, Visit, open_visit
from ingest.events.fields import Id, Label
from ingest.events.times import EARLIEST, LATEST
from ingest.routes.requests import Fields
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
_SPACES_TRIED = 10
_SOME_PROJECTS, _MOST_PROJECTS = 4, 1000


class Filters(Fields, kw_only=True):
    project: Label | None = None
    person: Label | None = None
    agent: Id | None = None
    since: date | None = None
    until: date | None = None

    @classmethod
    def of(cls, visit: Visit) -> Self:
        filters = visit.asked(cls)
        for name, day in (("since", filters.since), ("until", filters.until)):
            if day and not EARLIEST.year <= day.year < LATEST.year:
                raise visit.bad_field(
                    name, f"It must lie between the years {EARLIEST.year} and {LATEST.year}."
                )
        return filters

    def question(self, clock: Clock) -> SessionsQuestion:
        end = self.until and clock.start_of(self.until + timedelta(days=1)) - timedelta(microseconds=1)
        return SessionsQuestion(
            hours_ago=0,
            limit=SESSIONS_A_PAGE,
            project=self.project,
            author=self.person,
            ai_tool=self.agent,
            start_date=clock.start_of(self.since).isoformat() if self.since else None,
            end_date=end.isoformat() if end else None,
        )


@get("/")
async def sessions_page(request: AnyRequest) -> Page:
    visit = await open_visit(request)
    filters, scope = Filters.of(visit), visit.scope
    facets = await session_facets(scope)
    if not facets.actors:
        return render(request, "welcome.html", busy_spaces=await _spaces_with_sessions(visit))
    question = filters.question(Clock(visit.zone))
    extent = await session_extent(scope, question)
    chart = extent and await _activity(visit, filters, question, extent, facets.ai_tools)
    question.cursor = visit.cursor()
    is_dated, is_narrowed = filters.since or filters.until, visit.query.keys() - {"space", "zone"}
    return render(
        request,
        "sessions.html",
        filters=filters,
        # A date means different hours in each zone, so an address with one names its zone.
        address=visit.url_with(zone=visit.zone.key if is_dated else None),
        projects=[] if is_narrowed else [*facets.projects.values()][:_SOME_PROJECTS],
        facets=facets,
        total=extent.sessions if extent else 0,
        chart=chart,
        listed=await list_sessions(scope, question),
    )


@get("/projects")
async def projects_page(request: AnyRequest) -> Page:
    visit = await open_visit(request)
    projects = [*(await session_facets(visit.scope)).projects.values()]
    return render(
        request, "projects.html", projects=projects[:_MOST_PROJECTS], has_more=len(projects) > _MOST_PROJECTS
    )


async def _spaces_with_sessions(visit: Visit) -> list[str]:
    """Some of the reader's other spaces. A member of a shared space may never record in their own."""
    found = []
    for space in visit.spaces[:_SPACES_TRIED]:
        scope = await visit.services.views.scope(space, visit.caller.actor)
        if (await list_sessions(scope, SessionsQuestion(hours_ago=0, limit=1))).sessions:
            found.append(space)
    return found


async def _activity(
    visit: Visit, filters: Filters, question: SessionsQuestion, extent: Extent, tools: Counter[str | None]
) -> Chart:
    clock = Clock(visit.zone)
    first = filters.since or clock.local(extent.first_start).date()
    last = filters.until or clock.local(extent.last_activity).date()
    unit, spans = periods(first, max(first, last), fewest_days=1 if filters.since else 14)
    spans = [span.within(filters.since, filters.until) for span in spans]
    days = [*(span.first for span in spans), spans[-1].last + timedelta(days=1)]
    counts = await active_sessions(visit.scope, question, [clock.start_of(day) for day in days])
    named = sorted((tool for tool, _ in tools.most_common(_MOST_SERIES)), key=lambda tool: (not tool, tool))
    bars = [
        Bar(
            span.tick,
            span.label,
            [*(count[tool] for tool in named), count.total() - sum(count[tool] for tool in named)],
            visit.url_with(since=span.first, until=span.last, zone=visit.zone.key, cursor=None),
        )
        for span, count in zip(spans, counts, strict=True)
    ]
    return Chart(f"Active sessions per {unit}", "session", bars, [*map(agent_name, named), "Others"])
