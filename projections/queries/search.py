"""Searching logs, sessions' titles, commits' hashes and files' paths."""

import itertools
from collections import defaultdict
from collections.abc import AsyncGenerator, AsyncIterator
from contextlib import aclosing
from datetime import UTC, datetime, time, timedelta
from typing import Annotated, Any, NamedTuple

import asyncpg
import msgspec
from msgspec import Meta
from msgspec.structs import asdict, replace

from ingest.content.paths import normal_path
from ingest.events.files import Commit
from ingest.refusals import InvalidError
from projections.queries import logs
from projections.queries.files import Identity, copies_of, identities
from projections.queries.logs import LogsQuestion, decode_log, log_entry, log_filters
from projections.queries.replies import Found, FoundCommit, FoundLog, FoundSession
from projections.queries.repositories import Home, checkouts_of, project_filter, project_names
from projections.queries.scope import BEGINNING, Scope, queries_beside
from projections.queries.search_query import SearchQuery
from projections.views.files import File, folded
from projections.views.logs import day_word, text_of

SQL = logs.SQL | queries_beside(__file__)

MOST_QUERY_CHARS = 1000
_MOST_TITLES = 20
_decode_commit = msgspec.msgpack.Decoder(Commit).decode

# A common word fills a page from this many of the newest logs; a rarer one is cheap to look up.
RECENT_LOGS = 1000
_MANY_LOGS = 500
_DAYS_AT_A_TIME = (2, 6, 20)
_MOST_CANDIDATES = 5000

_SYNTAX = 'All words must match, in any letter case. "a phrase", OR, NOT and prefix* work.'


class SearchQuestion(LogsQuestion, kw_only=True):
    query: Annotated[str, Meta(max_length=MOST_QUERY_CHARS, description=_SYNTAX)]


async def search_terminal_logs(scope: Scope, question: SearchQuestion) -> Found:
    """Search prompts, replies, command output, session titles and commit hashes. Use it to find when an
    error, path or topic came up."""
    query = SearchQuery.of(question.query)
    if not query.alternatives:
        raise InvalidError("`query` holds nothing to search for")
    # The cursor is left out, so that every page reads the query in the same way.
    any_one = replace(question, cursor=None, limit=0)
    is_pasted = query.may_be_pasted and bool(await _matching_logs(scope, any_one, query.as_pasted()))
    if is_pasted:
        query = query.as_pasted()
    page, next_cursor = question.page(await _matching_logs(scope, question, query))
    entries = [
        FoundLog(**asdict(entry), match_at=next(query.spans(entry.content), (0, 0))[0])
        for entry in map(log_entry, page)
    ]
    found = Found(
        logs=entries, count=len(entries), next_cursor=next_cursor, query=question.query, as_written=is_pasted
    )
    if not (question.cursor or question.event_type or question.role or question.session_name):
        values = await log_filters(scope, question) | question.bounds(scope)
        found.sessions = await _titled_sessions(scope, query, values)
        found.commits = await _commits(scope, query, values)
    return found


class FoundFile(NamedTuple):
    path: str
    edits: int
    sessions: int
    last_edit_at: datetime
    copies: int  # the clones and worktrees in which it was edited


async def search_paths(
    scope: Scope, query: SearchQuery, limit: int, offset: int = 0, project: str | None = None
) -> list[FoundFile]:
    """The edited files whose paths match, the last touched first. A term may be any part of a path.

    A file stands once, however many clones it was edited in.
    """
    terms = [
        (number, folded(term.typed), term.negated)
        for number, terms in enumerate(query.alternatives)
        for term in terms
    ]
    values: dict[str, Any] = dict(
        zip(("alternatives", "texts", "negated"), zip(*terms, strict=True), strict=False)
    )
    values["needed"] = [
        max((folded(term.typed) for term in terms if not term.negated), key=len, default="")
        for terms in query.alternatives
    ]
    values["roots"] = await _roots_of(scope, project) if project else None
    found: list[File] = []
    namesakes: dict[str, list[Identity]] = defaultdict(list)
    size = 2 * (offset + limit)
    for start in itertools.count(0, size):
        rows = await scope.fetch(
            SQL["matching_paths" if terms else "latest_paths"], **values, limit=size, offset=start
        )
        files = [File(*row[:2]) for row in rows]
        for file, identity in zip(files, await identities(scope, [file.path for file in files]), strict=True):
            if not any(map(identity.agrees_with, namesakes[identity.path])):
                found.append(file)
            namesakes[identity.path].append(identity)
        if len(files) < size or len(found) >= offset + limit:
            break
    return await _with_counts(scope, found[offset : offset + limit])


async def _roots_of(scope: Scope, project: str) -> list[str]:
    """The folders that hold a project's files: the checkout around each of its sessions, else its folder."""
    folders = {
        normal_path(folder) for folder in (await project_filter(scope, project))["folders"] or () if folder
    }
    checkouts = await checkouts_of(scope, folders)
    return [f"{checkouts[folder].folder if folder in checkouts else folder}/" for folder in folders]


async def _with_counts(scope: Scope, files: list[File]) -> list[FoundFile]:
    ids = [(index, copy.id) for index, own in enumerate(await copies_of(scope, files)) for copy in own]
    indexes, copies = zip(*ids, strict=True) if ids else ((), ())
    rows = await scope.fetch(SQL["edit_counts"], indexes=indexes, files=copies)
    return [FoundFile(files[index].path, *counts) for index, *counts in rows]


async def _titled_sessions(scope: Scope, query: SearchQuery, values: dict[str, Any]) -> list[FoundSession]:
    """Postgres looks for one plain word of each alternative, and the query then decides."""
    plain_words = (
        [word for term in terms if not term.negated and term.typed.isascii() for word in term.words]
        for terms in query.alternatives
    )
    needed = [folded(max(words, key=len, default="")) for words in plain_words]
    found = []
    for session, title, started_at, *home, _ in await scope.fetch(SQL["titles"], **values, needed=needed):
        if query.matches(text := title.decode()):
            found.append((session, text, Home(*home), started_at))
            if len(found) == _MOST_TITLES:
                break
    projects = await project_names(scope, {home for _, _, home, _ in found})
    return [FoundSession(session, text, projects[home], at) for session, text, home, at in found]


async def _commits(scope: Scope, query: SearchQuery, values: dict[str, Any]) -> list[FoundCommit]:
    """Those whose hash the query names. One commit may be known by a short hash and by the full."""
    hashes = [term.text for term in query.wanted if term.is_hash]
    if not hashes or values["terminal"] or values["ai_tool"]:
        return []
    found: dict[str, FoundCommit] = {}
    for at, session, body in await scope.fetch(SQL["commits"], **values, hashes=hashes):
        commit = _decode_commit(body)
        spellings = [typed for typed in hashes if typed.startswith(commit.hash)]
        if query.matches(" ".join([commit.hash, *spellings, commit.message])):
            known = found.setdefault(commit.hash[:7], FoundCommit(commit.hash, commit.message, None, at))
            known.session_id = known.session_id or session or next(iter(commit.contributing_sessions), None)
    return [commit for commit in found.values() if values["session"] in (None, commit.session_id)]


async def _matching_logs(scope: Scope, question: SearchQuestion, query: SearchQuery) -> list[asyncpg.Record]:
    """One more than the limit, if there are so many."""
    values = (
        await log_filters(scope, question) | question.bounds(scope) | {"words": query.tsquery(scope.space)}
    )
    rows = []
    async with aclosing(_candidates(scope, values)) as candidates:
        async for row in candidates:
            if query.matches(text_of(decode_log(row["body"]))):
                rows.append(row)
                if len(rows) > question.limit:
                    break
    return rows


async def _candidates(scope: Scope, values: dict[str, Any]) -> AsyncGenerator[asyncpg.Record, None]:
    """Newest first: the recent logs by scanning, then ever more days by the index."""
    edges = await scope.fetch(SQL["edge_of_recent"], **values, recent=RECENT_LOGS)
    edge, edge_position = edges[0] if edges else (BEGINNING, 0)
    found = 0
    async for row in _pages(scope, "scan_for_words", values | {"edge": edge, "edge_position": edge_position}):
        found += 1
        yield row
    if not edges:
        return
    values = values | {"before": edge, "before_position": edge_position}
    # The index gives all matches in no order, so those of a word that is not rare are taken in stretches.
    is_rare = not found and not await scope.fetch(SQL["has_many_words"], **values, many=_MANY_LOGS)
    for count in () if is_rare else _DAYS_AT_A_TIME:
        days = [values["before"].date() - timedelta(days=back) for back in range(count)]
        start = max(datetime.combine(days[-1], time.min, UTC), values["since"])
        words = f"{values['words']} & ({' | '.join(map(repr, map(day_word, days)))})"
        async for row in _pages(scope, "look_up_words", values | {"words": words, "since": start}):
            yield row
        if start == values["since"]:
            return
        values |= {"before": start, "before_position": 0}
    async for row in _pages(scope, "look_up_words", values):
        yield row


async def _pages(scope: Scope, query: str, values: dict[str, Any]) -> AsyncIterator[asyncpg.Record]:
    while True:
        rows = await scope.fetch(SQL[query], **values)
        for row in rows:
            yield row
        if len(rows) < values["limit"]:
            return
        limit = min(values["limit"] * 4, _MOST_CANDIDATES)
        values = values | {"before": rows[-1]["at"], "before_position": rows[-1]["position"], "limit": limit}
