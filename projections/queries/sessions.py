"""Sessions: listing them, looking them up, and counting them."""

from collections import Counter, defaultdict
from collections.abc import Iterable, Sequence
from datetime import datetime, timedelta
from itertools import accumulate, pairwise
from operator import itemgetter
from typing import Annotated, Any, NamedTuple

import asyncpg
import msgspec
from msgspec import Meta

from ingest.events.conversation import decode_said
from ingest.events.fields import Id, Label
from ingest.refusals import NotFoundError
from projections.queries.listing import (
    Hours,
    Limit,
    Listing,
    Question,
    TerminalId,
    covering_spans,
    floor_to,
    id_starting_with,
)
from projections.queries.replies import Answer, Session, Sessions, SessionStatus
from projections.queries.repositories import Home, project_filter, project_names
from projections.queries.scope import BEGINNING, END, Scope, queries_beside
from projections.queries.terminal_turns import TerminalTurn, terminal_turns
from projections.queries.wording import excerpt
from projections.views.files import repository_name
from projections.views.sessions import canonical_tool

SQL = queries_beside(__file__)
ALIVE_FOR = timedelta(minutes=5)
TITLE_CHARS = 100
_SPANS = tuple(timedelta(minutes=minutes) for minutes in (1440, 240, 60, 15))  # those of `session_bounds`


class SessionsQuestion(Listing, kw_only=True):
    hours_ago: Hours = 72
    limit: Limit = 20
    status: SessionStatus | None = None
    ai_tool: Id | None = None
    immorterm_id: TerminalId | None = None
    project: Annotated[Label, Meta(description="The name of a repository or folder.")] | None = None
    actor: Annotated[Id, Meta(description="Who recorded the session.")] | None = None
    author: Annotated[Label, Meta(description="Whose work it is.")] | None = None

    def is_about_all(self, scope: Scope) -> bool:
        """Whether it counts every session of the space, as the view's stored counts do."""
        return not scope.horizon and self == SessionsQuestion(hours_ago=0, limit=self.limit)

    async def filters(self, scope: Scope) -> dict[str, Any]:
        """Values for the `session_filters` clause."""
        return {
            **self.bounds(scope),
            "status": self.status,
            "alive_since": scope.now - ALIVE_FOR,
            "ai_tool": canonical_tool(self.ai_tool),
            "terminal": self.immorterm_id,
            **await project_filter(scope, self.project),
            "actor": self.actor,
            "author": self.author,
        }


async def list_sessions(scope: Scope, question: SessionsQuestion) -> Sessions:
    """List recent agent sessions, the last started first. Use it to find a session's id."""
    rows = await scope.fetch(SQL["list"], **await question.filters(scope))
    page, next_cursor = question.page(rows)
    sessions = list((await sessions_by_id(scope, [row["session"] for row in page])).values())
    return Sessions(sessions=sessions, count=len(sessions), next_cursor=next_cursor)


async def sessions_by_id(scope: Scope, ids: Iterable[str | None]) -> dict[str, Session]:
    """Those that exist, in the order asked for."""
    wanted = [session for session in dict.fromkeys(ids) if session]
    rows = await scope.fetch(SQL["by_id"], sessions=wanted) if wanted else ()
    untitled = (row for row in rows if row["terminal"] and not (row["visible_title"] or row["first_prompt"]))
    turns = await terminal_turns(scope, ((row["session"], END) for row in untitled), first=1)
    found = {row["session"]: row for row in rows}
    projects = await project_names(scope, set(map(_home, rows)))
    return {
        id_: _session(scope, row, turns[id_, END], projects[_home(row)])
        for id_ in wanted
        if (row := found.get(id_))
    }


async def session_by_id(scope: Scope, session_id: str) -> Session:
    if not (session := (await sessions_by_id(scope, [session_id])).get(session_id)):
        raise NotFoundError(f"there is no session {session_id}; `list_sessions` gives the ids")
    return session


async def session_starting_with(scope: Scope, start: str) -> str:
    """The id that a person means by typing its start, as lists show it."""
    if not (found := await id_starting_with(scope, SQL["starting_with"], start, noun="session")):
        raise NotFoundError(f"No session's id starts with {start}; `backstory sessions` lists them.")
    return found


class SessionStart(Question, kw_only=True):
    session_id: Annotated[Id, Meta(description="A session's id, or any start of it that no other has.")]


class SessionName(Answer, kw_only=True):
    session_id: str
    title: str | None


async def get_session_id(scope: Scope, question: SessionStart) -> SessionName:
    """Get a session's whole id from its start."""
    session = await session_by_id(scope, await session_starting_with(scope, question.session_id))
    return SessionName(session_id=session.session_id, title=session.title)


async def sessions_in_terminal(scope: Scope, terminal: str | None) -> list[str]:
    rows = await scope.fetch(SQL["in_terminal"], terminal=terminal) if terminal else ()
    return [session for (session,) in rows]


async def terminal_filter(scope: Scope, terminal: str | None) -> dict[str, str | Sequence[str] | None]:
    """Values for matching a row by its own terminal, else by its session's."""
    return {"terminal": terminal, "terminal_sessions": await sessions_in_terminal(scope, terminal)}


def _home(row: asyncpg.Record) -> Home:
    return Home(row["folder"] or "", row["project"] or "")


def _session(scope: Scope, row: asyncpg.Record, turns: list[TerminalTurn], project: str | None) -> Session:
    active_at = row["active_at"] or row["ended_at"]
    ended = row["ended_at"] is not None and row["ended_at"] >= active_at
    repo = row["repo"] or (row["remote"] and repository_name(row["remote"]))
    return Session(
        session_id=row["session"],
        status="ended" if ended else "alive" if active_at >= scope.now - ALIVE_FOR else "idle",
        title=_title(row, turns),
        ai_tool=row["ai_tool"],
        started_at=row["started_at"],
        last_active_at=active_at,
        ended_at=row["ended_at"] if ended else None,
        edit_count=row["edit_count"],
        actor=row["actor"],
        author=row["author"] or row["actor"],
        immorterm_id=row["terminal"],
        terminal_name=row["terminal_name"],
        project=project,
        folder=row["folder"],
        repo=repo,
        branch=row["branch"],
        model=row["model"],
        config=msgspec.msgpack.decode(row["config"]) if row["config"] else {},
    )


def _title(row: asyncpg.Record, turns: list[TerminalTurn]) -> str | None:
    if row["visible_title"]:
        return str(row["visible_title"], "utf-8")
    if prompt := row["first_prompt"] or next((turn.body for turn in turns if turn.speaker == "user"), None):
        return excerpt(decode_said(prompt).content, TITLE_CHARS)
    name: str | None = row["terminal_name"]
    return name


class Project(NamedTuple):
    name: str
    sessions: int
    authors: int
    last_active_at: datetime


class Facets(NamedTuple):
    """What a space's sessions can be filtered by. In a count, None stands for those that have no value."""

    projects: dict[str, Project]  # the last active first
    actors: Counter[str | None]  # by author
    ai_tools: Counter[str | None]


async def session_facets(scope: Scope) -> Facets:
    rows = await scope.fetch(SQL["groups"])
    names = await project_names(scope, {Home(*row[:2]) for row in rows})
    facets, by_name = Facets({}, Counter(), Counter()), defaultdict(list)
    for folder, project, author, ai_tool, sessions, at in sorted(rows, key=itemgetter(-1), reverse=True):
        facets.actors[author or None] += sessions
        facets.ai_tools[ai_tool or None] += sessions
        if name := names[Home(folder, project)]:
            by_name[name].append((sessions, author, at))
    for name, groups in by_name.items():
        counts, authors, times = zip(*groups, strict=True)
        facets.projects[name] = Project(name, sum(counts), len(set(authors)), times[0])
    return facets


class Extent(NamedTuple):
    sessions: int
    first_start: datetime
    last_activity: datetime


async def session_extent(scope: Scope, question: SessionsQuestion) -> Extent | None:
    query = SQL["whole_extent" if question.is_about_all(scope) else "extent"]
    [row] = await scope.fetch(query, **await question.filters(scope))
    return Extent(*row) if row["count"] else None


async def active_sessions(
    scope: Scope, question: SessionsQuestion, edges: Sequence[datetime]
) -> list[Counter[str | None]]:
    """Between each edge and the next, each agent's sessions that had started and had work still to do."""
    if question.is_about_all(scope) and all(edge == floor_to(edge, _SPANS[-1]) for edge in edges):
        pieces = [
            (period, span // timedelta(minutes=1), *stretch)
            for period, (start, end) in enumerate(pairwise([BEGINNING, *edges]))
            for span, *stretch in covering_spans(start, end, _SPANS)
        ]
        periods, spans, starts, ends = zip(*pieces, strict=True)
        rows = await scope.fetch(SQL["whole_bounds"], periods=periods, spans=spans, starts=starts, ends=ends)
    else:
        rows = await scope.fetch(SQL["bounds"], **await question.filters(scope), edges=edges)
    changes: defaultdict[int, Counter[str | None]] = defaultdict(Counter)
    for period, ai_tool, started, stopped in rows:
        changes[period][ai_tool] += started
        changes[period + 1][ai_tool] -= stopped
    return list(accumulate(changes[period] for period in range(len(edges))))[1:]
