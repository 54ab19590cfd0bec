import math
from datetime import timedelta
from typing import Any

from litestar import get

from api.web.charts import Bar, Chart
from api.web.code import shown_edit
from api.web.formats import Clock, duration
from api.web.highlighting import Highlighter
from api.web.pages.chronicle import chronicle_values
from api.web.rendering import Page, render
from api.web.visit import AnyRequest, PageNumber, Visit, open_visit
from ingest.events.fields import Count, Id
from ingest.refusals import NotFoundError
from ingest.routes.requests import Fields
from projections.queries.changes import StoredChange
from projections.queries.replies import Session
from projections.queries.sessions import sessions_by_id
from projections.queries.timeline import BURN_SECONDS, TimelineQuestion, timeline_of
from projections.queries.turns import Turn, locate, turns_of, with_logs
from projections.queries.work import Stretch, Work, work_of

PROMPTS_A_PAGE = 100
STEPS_A_PAGE = 100
_DIFF_LINES = 120
_COLOUR_SECONDS = 0.15
_MOST_BURN_BARS = 48
_BURN_MINUTES = (5, 10, 15, 30, 60, 120, 180, 360, 720)


class SessionAddress(Fields, kw_only=True):
    id: Id
    page: PageNumber = 1
    prompt: Count | None = None  # the one that is open
    part: PageNumber = 1  # of that prompt's steps
    event: Id | None = None  # stands in for the three above


@get("/session")
async def session_page(request: AnyRequest) -> Page:
    visit = await open_visit(request)
    address = visit.asked(SessionAddress)
    session, work, turns = await _record(visit, address)
    if address.event and (found := await locate(visit.scope, address.id, turns, address.event)):
        address.prompt, address.part = found[0].number, found[1] // STEPS_A_PAGE + 1
    opened = {} if address.prompt is None else await _steps(visit, address, turns)
    page_count = max(math.ceil((len(turns) - 1) / PROMPTS_A_PAGE), 1)
    page = _page_of(address.prompt) if address.prompt else min(address.page, page_count)
    timeline = await timeline_of(
        visit.scope, session, work, TimelineQuestion(session_id=address.id, type="session")
    )
    return render(
        request,
        "session.html",
        session=session,
        prompt_count=len(turns) - 1,
        turns=[turn for turn in turns if _page_of(turn.number) == page and (turn.prompt or turn.steps)],
        page=page,
        page_count=page_count,
        opened=opened,
        timeline=timeline,
        burn=_burn_chart(session, timeline.token_burn, Clock(visit.zone)),
        **await chronicle_values(visit, session, is_blank=len(turns) == 1 and not turns[0].steps),
    )


@get("/session/steps")
async def steps_part(request: AnyRequest) -> Page:
    visit = await open_visit(request)
    address = visit.asked(SessionAddress)
    session, _, turns = await _record(visit, address)
    return render(request, "steps.html", session=session, opened=await _steps(visit, address, turns))


async def _record(visit: Visit, address: SessionAddress) -> tuple[Session, Work, list[Turn]]:
    if not (session := (await sessions_by_id(visit.scope, [address.id])).get(address.id)):
        raise NotFoundError(f"no session has the id `{address.id}`")
    [work] = await work_of(visit.scope, [Stretch(session)])
    return session, work, await turns_of(visit.scope, session, work)


def _page_of(prompt: int) -> int:
    return max(math.ceil(prompt / PROMPTS_A_PAGE), 1)


async def _steps(visit: Visit, address: SessionAddress, turns: list[Turn]) -> dict[str, Any]:
    if (number := address.prompt or 0) >= len(turns):
        raise NotFoundError(f"this session has no prompt {number}: it has {len(turns) - 1}")
    turn, end = turns[number], address.part * STEPS_A_PAGE
    steps = await with_logs(visit.scope, address.id, turn.steps[end - STEPS_A_PAGE : end])
    highlighter = Highlighter(_COLOUR_SECONDS)
    diffs = {
        step.id: await shown_edit(visit.scope, highlighter, change, _DIFF_LINES)
        for step in steps
        if isinstance(change := step.event, StoredChange)
    }
    return {
        "turn": turn,
        "steps": [(type(step.event).__name__, step) for step in steps],
        "diffs": diffs,
        "part": address.part,
        "later": max(len(turn.steps) - end, 0),
        "wanted": address.event,
    }


def _burn_chart(session: Session, burn: list[int], clock: Clock) -> Chart | None:
    if not any(burn):
        return None
    needed = len(burn) * BURN_SECONDS / 60 / _MOST_BURN_BARS
    minutes = next((size for size in _BURN_MINUTES if size >= needed), math.ceil(needed / 1440) * 1440)
    merged = minutes * 60 // BURN_SECONDS
    tick = clock.time if len(burn) * BURN_SECONDS < 86_400 else lambda at: clock.day(at).rpartition(" ")[0]
    bars = []
    for index in range(0, max(len(burn), 6), merged):
        start = session.started_at + timedelta(seconds=index * BURN_SECONDS)
        bars.append(Bar(tick(start), clock.both(start), [sum(burn[index : index + merged])]))
    return Chart(f"Tokens per {duration(timedelta(minutes=minutes))}", "token", bars)
