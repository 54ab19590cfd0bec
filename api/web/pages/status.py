from litestar import MediaType, Response, get

from api.web.charts import Bar, Chart
from api.web.formats import Clock
from api.web.rendering import HEADERS, Page, render
from api.web.visit import AnyRequest, PageError, admit_browser, open_visit
from projections.projector.status import read_pulse, read_status, recent_arrivals

_MINUTES = 60


@get("/status")
async def status_page(request: AnyRequest) -> Page:
    visit = await open_visit(request)
    if visit.caller.role != "admin":
        ways_on = {"Sign in with another token": "/sign-in"}
        raise PageError(403, "Status covers the whole server, so only an admin sees it.", ways_on)
    views, clock = visit.services.views, Clock(visit.zone)
    arrivals = await recent_arrivals(views, _MINUTES)
    *_, (since, before), (_, current) = arrivals.items()
    bars = [Bar(clock.time(minute), clock.time(minute), [events]) for minute, events in arrivals.items()]
    return render(
        request,
        "status.html",
        status=await read_status(views),
        rate=(before + current) / max((visit.scope.now - since).total_seconds(), 60),
        last_hour=sum(arrivals.values()),
        chart=Chart("Events recorded per minute", "event", bars),
    )


@get("/pulse")
async def pulse(request: AnyRequest) -> Page:
    """An open page asks for this, and loads itself again only when it has changed."""
    await admit_browser(request)
    beat = await read_pulse(request.app.state.services.views)
    return Response(beat, media_type=MediaType.TEXT, headers=HEADERS)
