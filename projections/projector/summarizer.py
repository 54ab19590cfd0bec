"""Fills the `summaries` view with the timelines and drafts of quiet sessions, while the log is quiet too."""

from collections import defaultdict
from collections.abc import Sequence
from datetime import datetime
from typing import NamedTuple

import asyncpg
import structlog
from msgspec.msgpack import encode

from projections.projector.schemas import VIEWS, projectors_scope
from projections.queries.chronicles.answers import latest_chronicles
from projections.queries.chronicles.drafts import LATEST_PROMPTS, Facts, draft_from, facts_of
from projections.queries.reasons import BRIEFING_OPENING
from projections.queries.scope import END, Scope, queries_beside
from projections.queries.sessions import sessions_by_id
from projections.queries.timeline import timeline_from
from projections.queries.work import Stretch, work_of
from projections.views.commits import SHORT_HASH, link
from projections.views.summaries import commit_link
from sql.connections import DATABASE_AWAY, Pool
from sql.statements import statements_beside

SQL = statements_beside(__file__)
QUERIES = queries_beside(__file__)
log = structlog.get_logger()

QUIET_SECONDS = 10  # since the last event of a session that has not ended
SESSIONS_AT_ONCE = 10
MOST_STEPS = 20_000  # a longer session would hold up the projector


class Summary(NamedTuple):
    """A row of the view. A session that cannot have a summary gets one with only its name."""

    session: str
    until: datetime | None = None
    edits: int | None = None
    draft: bytes | None = None
    timeline: bytes | None = None
    links: list[int] | None = None
    commits: Sequence[str] = ()


async def fill_summaries(pool: Pool) -> None:
    """Goes on until none is left to fill, or a view moves."""
    most = 1  # while events trickle in, only short work is done before a view moves
    while await fill_some(pool, QUIET_SECONDS, most):
        most = min(2 * most, SESSIONS_AT_ONCE)


async def fill_some(pool: Pool, quiet_seconds: float, most: int = SESSIONS_AT_ONCE) -> bool:
    """False if there was nothing to fill, or if a view moved meanwhile and the work was dropped."""
    versions = [f"{view.name} {view.version}" for view in VIEWS.values()]
    if not (checkpoints := await pool.fetchval(SQL["checkpoints_in_step"], versions)):
        return False
    empty = await pool.fetch(SQL["empty"], quiet_seconds, most)
    for space, sessions in _by_space(empty).items():
        for summary in await _summaries_or_blanks(await _whole_space(pool, space), sessions):
            if not await pool.fetch(SQL["fill"], versions, checkpoints, space, *summary):
                return False
    return bool(empty)


async def count_wrong_summaries(pool: Pool) -> tuple[int, int]:
    """How many are stored, and how many of those differ from what the other views give now."""
    stored = wrong = 0
    after = "", ""
    while rows := await pool.fetch(SQL["filled"], *after, SESSIONS_AT_ONCE):
        made = {
            (space, summary.session): summary
            for space, sessions in _by_space(rows).items()
            for summary in await _summaries(await _whole_space(pool, space), sessions)
        }
        for space, session, filled_at, until, edits, draft, timeline in rows:
            stored += 1
            fresh = made[space, session]
            is_in_use = fresh.edits == edits  # reads check this too
            if is_in_use and (fresh.until, fresh.draft, fresh.timeline) != (until, draft, timeline):
                # An event that arrived meanwhile explains the difference only if it also emptied the row.
                wrong += await pool.fetchval(SQL["is_still_filled"], space, session, filled_at)
        after = space, session
    return stored, wrong


def _by_space(rows: list[asyncpg.Record]) -> dict[str, list[str]]:
    sessions = defaultdict(list)
    for row in rows:
        sessions[row["space"]].append(row["session"])
    return sessions


async def _whole_space(pool: Pool, space: str) -> Scope:
    """Whatever its tier. No summary holds file content, so none depends on who reads it."""
    scope = await projectors_scope(pool, space)
    scope.horizon = None
    return scope


async def _summaries_or_blanks(scope: Scope, sessions: list[str]) -> list[Summary]:
    """A session on which a query fails must not stop the others from being filled."""
    try:
        return await _summaries(scope, sessions)
    except DATABASE_AWAY:
        raise
    except Exception as error:
        log.error("summaries left out", error=type(error).__name__)
        return [Summary(session) for session in sessions]


async def _summaries(scope: Scope, names: list[str]) -> list[Summary]:
    rows = await scope.fetch(
        QUERIES["fit_to_store"], sessions=names, most=MOST_STEPS, briefing=BRIEFING_OPENING.encode()
    )
    traits = {row["session"]: row for row in rows}
    sessions = await sessions_by_id(scope, traits)
    chronicles = await latest_chronicles(scope, list(sessions))
    stretches = [
        chronicles[name].stretch_of(session) if name in chronicles else Stretch(session)
        for name, session in sessions.items()
    ]
    made = {}
    for (session, until), facts in zip(
        stretches, await facts_of(scope, stretches, LATEST_PROMPTS), strict=True
    ):
        made[session.session_id] = await _summary(scope, facts, until, traits[session.session_id])
    # A read that works its answer out also says which views lack an event of the space.
    return [Summary(name) if scope.freshness.incomplete else made.get(name, Summary(name)) for name in names]


async def _summary(scope: Scope, facts: Facts, until: datetime, traits: asyncpg.Record) -> Summary:
    """Leaves out what can change without the view noticing.

    That is a session that takes turns from its terminal, one with a hash too short to link, and the draft of
    a briefed session, whose request may lie in the session before it.
    """
    session, rests_on_terminal = facts.session, facts.conversation.rests_on_terminal
    [work] = [facts.work] if until == END else await work_of(scope, [Stretch(session)])
    commits = [made.commit for made in (*work.commits, *facts.work.commits) if not made.posted]
    if (rests_on_terminal and traits["has_terminal_turns"]) or any(len(c.hash) < SHORT_HASH for c in commits):
        return Summary(session.session_id)
    links = {commit_link(scope.space, commit) for commit in commits}
    if rests_on_terminal and session.immorterm_id:
        links.add(link(scope.space, "terminal", session.immorterm_id))
    return Summary(
        session.session_id,
        until,
        session.edit_count,
        None if traits["was_briefed"] else encode(draft_from(facts)),
        encode(await timeline_from(scope, session, work)),
        sorted(links) or None,
        [commit.hash for commit in commits],
    )
