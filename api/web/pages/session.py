"""A session's page: its prompts with what the agents did under each, and its chronicle with its forms."""

import math
from contextlib import suppress
from datetime import timedelta
from hashlib import sha256
from itertools import groupby
from typing import Annotated, Any, Literal
from uuid import uuid4

from litestar import get, post
from msgspec import Meta

from api.commands.chronicles import (
    MOST_KEY_CHANGE_CHARS,
    MOST_KEY_CHANGES,
    MOST_TAGS,
    MOST_TEXT_CHARS,
    create_chronicle,
    preview_reforge,
    reforge_chronicle,
    update_chronicle,
)
from api.web.charts import Bar, Chart
from api.web.code import Highlighter, shown_edit
from api.web.formats import Clock, duration
from api.web.rendering import Page, render, see_other
from api.web.visit import AnyRequest, PageError, PageNumber, Visit, open_visit, read_form
from ingest.content.paths import normal_path
from ingest.events.fields import Count, Id
from ingest.limits import MAX_ID_CHARS
from ingest.refusals import InvalidError, NotFoundError
from ingest.routes.requests import Fields, typed_fields
from projections.queries.changes import StoredChange
from projections.queries.chronicles.answers import (
    ChroniclesQuestion,
    OneChronicle,
    StoredChronicle,
    chain_ids,
    chronicles_by_id,
    chronicles_from,
    continuing_sessions,
    latest_chronicles,
    list_chronicles,
    stored_chronicle,
)
from projections.queries.chronicles.drafts import drafts_of
from projections.queries.replies import Chronicle, Session
from projections.queries.scope import Scope
from projections.queries.search import MOST_QUERY_CHARS
from projections.queries.search_query import SearchQuery
from projections.queries.sessions import session_by_id, session_starting_with, sessions_by_id
from projections.queries.timeline import BURN_SECONDS, stored_timeline, timeline_from
from projections.queries.turns import Turn, locate, subagent_tasks, turns_of, with_logs
from projections.queries.undo.obstacles import undo_prospects
from projections.queries.wording import excerpt
from projections.queries.work import Stretch, Work, work_of

PROMPTS_A_PAGE = 100
STEPS_A_PAGE = 100
_DIFF_LINES = 120
_COLOUR_SECONDS = 0.15
_MOST_BURN_BARS = 48
_BURN_MINUTES = (5, 10, 15, 30, 60, 120, 180, 360, 720)

_SHOWN_OF_CHAIN = 20
_EDITABLE = ("summary", "key_changes", "unfinished_work", "tags", "status")
_SEPARATORS = {"key_changes": "\n", "tags": ","}


class SessionAddress(Fields, kw_only=True):
    id: Id
    page: PageNumber = 1
    prompt: Count | None = None  # the one that is open
    part: PageNumber = 1  # of that prompt's steps
    event: Id | None = None  # the step to mark; it stands in for the three above
    q: Annotated[str, Meta(max_length=MOST_QUERY_CHARS)] = ""  # the words to mark in that step
    joins: Literal["above", "below"] | None = None  # where these steps go, beside others that are shown


@get("/session")
async def session_page(request: AnyRequest) -> Page:
    visit = await open_visit(request)
    return await _session_page(request, visit, visit.asked(SessionAddress))


@post("/chronicle/edit", status_code=200)
async def edit_chronicle(request: AnyRequest) -> Page:
    """A form that cannot be saved comes back in its session's page, with what was typed."""
    visit = await open_visit(request)
    form = await read_form(request)
    changed = changed_fields(form)
    if not (problem := problem_with(changed)):
        return await save(visit, form, changed)
    page = await _session_page(request, visit, visit.asked(SessionAddress), form=form, problem=problem)
    page.status_code = InvalidError.status
    return page


@get("/session/steps")
async def steps_part(request: AnyRequest) -> Page:
    visit = await open_visit(request)
    address = visit.asked(SessionAddress)
    session, _, turns = await _record(visit, address)
    opened = await _steps(visit, address, turns)
    undo = await undo_prospects(visit.scope, opened["turn"].changes)
    return render(request, "steps.html", session=session, opened=opened, undo=undo)


async def _session_page(request: AnyRequest, visit: Visit, address: SessionAddress, **refused: Any) -> Page:
    scope = visit.scope
    session, work, turns = await _record(visit, address)
    found = address.event and await locate(scope, address.id, turns, address.event)
    if found:
        address.prompt, address.part = found[0].number, found[1] // STEPS_A_PAGE + 1
    opened = {} if address.prompt is None else await _steps(visit, address, turns)
    page_count = max(math.ceil((len(turns) - 1) / PROMPTS_A_PAGE), 1)
    page = _page_of(address.prompt) if address.prompt else min(address.page, page_count)
    timeline = await stored_timeline(scope, address.id) or await timeline_from(
        scope, session, work, with_texts=False
    )
    values = await chronicle_values(visit, session, is_blank=len(turns) == 1 and not turns[0].steps)
    changes = [change for turn in turns for change in turn.changes]
    chronicle = values["chronicle"]
    is_current = chronicle and chronicle.status == "draft"
    cost = chronicle.cost if is_current else (await drafts_of(scope, [Stretch(session)]))[0].cost
    return render(
        request,
        "session.html",
        session=session,
        prompt_count=len(turns) - 1,
        turns=[turn for turn in turns if _page_of(turn.number) == page and (turn.prompt or turn.steps)],
        page=page,
        prompts_a_page=PROMPTS_A_PAGE,
        title_query=SearchQuery.of(address.q) if address.q and not opened else None,
        opened=opened,
        is_event_missing=bool(address.event and not found),
        undo=await undo_prospects(scope, changes),
        changes=changes,
        timeline=timeline,
        renamed={source: target for (_, source), target in _moves(changes).items()},
        cost=cost,
        burn=_burn_chart(session, timeline.token_burn, Clock(visit.zone)),
        **values | refused,
    )


async def _record(visit: Visit, address: SessionAddress) -> tuple[Session, Work, list[Turn]]:
    address.id = await _session_meant(visit.scope, address.id)
    session = await session_by_id(visit.scope, address.id)
    [work] = await work_of(visit.scope, [Stretch(session)])
    return session, work, await turns_of(visit.scope, session, work)


async def _session_meant(scope: Scope, start: str) -> str:
    """Commands print the starts of sessions' ids and of chronicles', and either will do."""
    with suppress(NotFoundError):
        return await session_starting_with(scope, start)
    if len(found := await list_chronicles(scope, ChroniclesQuestion(id_prefix=start, limit=2))) == 1:
        return found[0].session_id
    raise NotFoundError(f"no session has the id `{start}`")


def _page_of(prompt: int) -> int:
    return max(math.ceil(prompt / PROMPTS_A_PAGE), 1)


async def _steps(visit: Visit, address: SessionAddress, turns: list[Turn]) -> dict[str, Any]:
    if (number := address.prompt or 0) >= len(turns):
        whole = {"Show the session": visit.url("/session", id=address.id)}
        raise PageError(404, f"This session has no prompt {number}: it has {len(turns) - 1}.", whole)
    turn = turns[number]
    part = min(address.part, math.ceil(len(turn.steps) / STEPS_A_PAGE) or 1)
    start = (part - 1) * STEPS_A_PAGE
    steps = await with_logs(visit.scope, address.id, turn.steps[start : start + STEPS_A_PAGE])
    highlighter = Highlighter(_COLOUR_SECONDS)
    diffs = {
        step.id: await shown_edit(visit.scope, highlighter, change, _DIFF_LINES)
        for step in steps
        if isinstance(change := step.event, StoredChange)
    }
    wanted = next((step for step in steps if step.is_named(address.event)), None)
    return {
        "turn": turn,
        "runs": [(agent, list(run)) for agent, run in groupby(steps, key=lambda step: step.agent)],
        "tasks": await subagent_tasks(visit.scope, address.id, {step.agent for step in steps if step.agent}),
        "continued": turn.steps[start - 1].agent if start else None,  # the subagent of the step before these
        "diffs": diffs,
        "moves": _moves(turn.changes),
        "part": part,
        "joins": address.joins,
        "earlier": start,
        "later": len(turn.steps) - start - len(steps),
        "wanted": wanted and wanted.id,
        "query": SearchQuery.of(address.q) if address.q else None,
        "url": visit.url(
            "/session/steps", id=address.id, prompt=number, part=part, event=address.event, q=address.q
        ),
    }


def _moves(changes: list[StoredChange]) -> dict[tuple[str | None, str], str]:
    """Where each call took the files that it seems to have deleted."""
    edits = (change.edit for change in changes)
    return {(edit.tool_use_id, normal_path(edit.moved_from)): edit.path for edit in edits if edit.moved_from}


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


async def chronicle_values(visit: Visit, session: Session, *, is_blank: bool) -> dict[str, Any]:
    scope = visit.scope
    if not (stored := (await latest_chronicles(scope, [session.session_id])).get(session.session_id)):
        return {"chronicle": None, "briefing": None}
    [chronicle] = await chronicles_from(scope, [stored], [session])
    above = await chain_ids(scope, stored.parent) if stored.parent else []
    earlier = await chronicles_by_id(scope, above[-_SHOWN_OF_CHAIN:])
    plan = None
    if stored.parent and is_blank:
        plan = await preview_reforge(scope, OneChronicle(chronicle_id=stored.parent))
    texts = _as_texts(chronicle)
    return {
        "chronicle": chronicle,
        "is_overtaken": _is_overtaken(stored, session),
        "form": texts | {f"{name}_was": _fingerprint(text) for name, text in texts.items()},
        "earlier": (await sessions_by_id(scope, [one.session for one in earlier])).values(),
        "earlier_left_out": len(above) - len(earlier),
        "later": (await sessions_by_id(scope, await continuing_sessions(scope, session.session_id))).values(),
        "briefing": plan and plan.briefing,
        "request_key": uuid4(),
    }


@post("/chronicle/start")
async def start_chronicle(request: AnyRequest) -> Page:
    visit = await open_visit(request)
    form = await read_form(request)
    return _back_to(visit, await visit.run(create_chronicle, session_id=form.get("session")))


@post("/chronicle/reforge")
async def reforge(request: AnyRequest) -> Page:
    """The form's key makes one session of a double click. Work after a completion gets a new draft first."""
    visit = await open_visit(request)
    form = await read_form(request)
    stored = await stored_chronicle(visit.scope, _chronicle_id(form))
    chronicle_id = stored.id
    if _is_overtaken(stored, await session_by_id(visit.scope, stored.session)):
        chronicle_id = (await visit.run(create_chronicle, session_id=stored.session)).id
    reforged = await visit.run(reforge_chronicle, form.get("key"), chronicle_id=chronicle_id)
    return see_other(visit.url("/session", id=reforged.id))


def changed_fields(form: dict[str, str]) -> dict[str, Any]:
    """Only what the person changed is written: the rest stays derived, or as a teammate just wrote it."""
    changed: dict[str, Any] = {
        name: _tidy(form[name])
        for name in _EDITABLE
        if name in form and _fingerprint(form[name]) != form.get(f"{name}_was")
    }
    for name in _SEPARATORS.keys() & changed.keys():
        changed[name] = [item.strip() for item in changed[name].split(_SEPARATORS[name]) if item.strip()]
    return changed


def problem_with(changed: dict[str, Any]) -> str | None:
    """Why these fields cannot be saved."""
    for name, label in (("summary", "The summary"), ("unfinished_work", "The unfinished work")):
        if len(changed.get(name, "")) > MOST_TEXT_CHARS:
            return f"{label} is too long. It can have {MOST_TEXT_CHARS:,} characters."
    for name, noun, most, longest in (
        ("tags", "tag", MOST_TAGS, MAX_ID_CHARS),
        ("key_changes", "key change", MOST_KEY_CHANGES, MOST_KEY_CHANGE_CHARS),
    ):
        if len(items := changed.get(name, ())) > most:
            return f"There are {len(items):,} {noun}s, and a chronicle can have {most:,}."
        if long := next((item for item in items if len(item) > longest), None):
            return f"The {noun} “{excerpt(long, 30)}” is too long. A {noun} can have {longest:,} characters."
    return None


async def save(visit: Visit, form: dict[str, str], changed: dict[str, Any]) -> Page:
    return _back_to(visit, await visit.run(update_chronicle, chronicle_id=_chronicle_id(form), **changed))


def _chronicle_id(form: dict[str, str]) -> str:
    return typed_fields({"chronicle_id": form.get("chronicle")}, OneChronicle).chronicle_id


def _is_overtaken(stored: StoredChronicle, session: Session) -> bool:
    """Whether the session went on after its chronicle was completed."""
    return stored.completed_at is not None and session.last_active_at > stored.completed_at


def _back_to(visit: Visit, chronicle: Chronicle) -> Page:
    return see_other(visit.url("/session", id=chronicle.session_id) + "#chronicle")


def _as_texts(chronicle: Chronicle) -> dict[str, str]:
    return {
        "summary": chronicle.summary or "",
        "key_changes": "\n".join(chronicle.key_changes),
        "unfinished_work": chronicle.unfinished_work or "",
        "tags": ", ".join(chronicle.tags),
        "status": chronicle.status,
    }


def _tidy(text: str) -> str:
    """The text as it comes back from a form, with its line ends put right."""
    return text.replace("\r\n", "\n").replace("\r", "\n").replace("\0", "\ufffd").strip()


def _fingerprint(text: str) -> str:
    return sha256(_tidy(text).encode()).hexdigest()[:16]
