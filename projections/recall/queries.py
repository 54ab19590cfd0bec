from datetime import date, datetime
from typing import Annotated

from msgspec import Meta, Struct

from ingest.fields import FilePath
from projections.listing import Answer, Question
from projections.recall.intents import IntentSource, recent_intents
from projections.recall.memories import MOST_CHRONICLES, Memory, memories_matching
from projections.recall.stored import SQL, PathSearch
from projections.scope import Scope
from projections.views.sessions.queries import sessions_by_id

MOST_PATHS = 200

Substring = Annotated[
    FilePath, Meta(description="Any part of a path, such as auth.ts or src/db/. Letter case is ignored.")
]
Roots = Annotated[
    list[FilePath],
    Meta(max_length=100, description="Folders for `scope_to_roots`, in place of the MCP client's own."),
]


class RecallQuestion(Question, kw_only=True):
    path_substring: Substring
    max_intents: Annotated[int, Meta(ge=0, le=1000, description="The most requests to return.")] = 10
    scope_to_roots: Annotated[bool, Meta(description="Count only files inside the client's roots.")] = False
    roots: Roots = []  # noqa: RUF012


class DailyEdits(Struct):
    day: date
    operation: str
    edits: int


class Recall(Answer, kw_only=True):
    paths_matched: list[str]  # the last edited first
    path_count: int
    total_edits: int
    first_edit: date | None
    last_edit: date | None
    first_edit_at: datetime | None
    last_edit_at: datetime | None
    sessions_involved: int
    user_intents: list[str]
    intent_sources: list[IntentSource]
    more_intents: bool  # older edits may have others
    linked_memories: list[Memory]
    daily_breakdown: list[DailyEdits]


async def recall_file(scope: Scope, question: RecallQuestion) -> Recall:
    """Get the history of a file or folder across all sessions: how often it was edited, what users asked
    for, and notes about it. Use it before you change code that you do not know."""
    search = PathSearch.of(question.path_substring, question.roots if question.scope_to_roots else [])
    [(files, paths)] = await scope.fetch(SQL["edited_files"], **search._asdict(), most=MOST_PATHS)
    files = files or []
    days = await scope.fetch(SQL["totals"], files=files, most=MOST_CHRONICLES) if files else []
    intents = await recent_intents(scope, files, question.max_intents)
    latest = await sessions_by_id(scope, days[0]["sessions"] if days else ())
    memories = await memories_matching(scope, search, files, list(latest.values()))
    first = min((day["first"] for day in days), default=None)
    last = max((day["last"] for day in days), default=None)
    return Recall(
        paths_matched=paths or [],
        path_count=len(files),
        total_edits=sum(day["edits"] for day in days),
        first_edit=first.date() if first else None,
        last_edit=last.date() if last else None,
        first_edit_at=first,
        last_edit_at=last,
        sessions_involved=days[0]["session_count"] if days else 0,
        user_intents=intents.texts,
        intent_sources=intents.sources,
        more_intents=intents.has_more,
        linked_memories=memories,
        daily_breakdown=[DailyEdits(day["day"].date(), day["operation"], day["edits"]) for day in days],
    )
