from collections.abc import AsyncGenerator, AsyncIterator
from contextlib import aclosing
from datetime import UTC, datetime, time, timedelta
from typing import Annotated, Any

import asyncpg
from msgspec import Meta
from msgspec.structs import asdict

from ingest.refusals import InvalidError
from projections.listing import PageOf
from projections.scope import BEGINNING, Scope
from projections.views.logs.queries import SQL, LogEntry, LogsQuestion, decode_log, log_entry, log_filters
from projections.views.logs.search_query import SearchQuery
from projections.views.logs.view import day_word, text_of

# A common word fills a page from this many of the newest logs; a rarer one is cheap to look up.
RECENT_LOGS = 1000
_MANY_LOGS = 500
_DAYS_AT_A_TIME = (2, 6, 20)
_MOST_CANDIDATES = 5000

_SYNTAX = 'All words must match, in any letter case. "a phrase", OR, NOT and prefix* work.'


class SearchQuestion(LogsQuestion, kw_only=True):
    query: Annotated[str, Meta(max_length=1000, description=_SYNTAX)]


class FoundLog(LogEntry, kw_only=True):
    match_at: int  # the offset of the first match in `content`, in characters


class Found(PageOf, kw_only=True):
    logs: list[FoundLog]
    query: str


async def search_terminal_logs(scope: Scope, question: SearchQuestion) -> Found:
    """Search prompts, replies and command output. Use it to find when an error, path or topic came up."""
    query = SearchQuery(question.query)
    if not query.alternatives:
        raise InvalidError("`query` holds nothing to search for")
    values = {
        **await log_filters(scope, question),
        **question.bounds(scope),
        "words": query.tsquery(scope.space),
    }
    rows = []
    async with aclosing(_candidates(scope, values)) as candidates:
        async for row in candidates:
            if query.matches(text_of(decode_log(row["body"]))):
                rows.append(row)
                if len(rows) > question.limit:
                    break
    page, next_cursor = question.page(rows)
    logs = [
        FoundLog(**asdict(entry), match_at=next(query.spans(entry.content), (0, 0))[0])
        for entry in map(log_entry, page)
    ]
    return Found(logs=logs, count=len(logs), next_cursor=next_cursor, query=question.query)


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
