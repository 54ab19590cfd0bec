"""File recall: how often some files were edited, what users asked for, and what was written about them."""

import re
from collections.abc import AsyncGenerator, Sequence
from contextlib import aclosing
from datetime import date, datetime
from typing import Annotated, NamedTuple
from urllib.parse import unquote, urlsplit

import asyncpg
import msgspec
from msgspec import Meta, Struct

from ingest.content.paths import file_name, is_absolute, normal_path
from ingest.events.chronicles import Note
from ingest.events.fields import FilePath, digest
from ingest.refusals import InvalidError
from projections.queries.changes import StoredChange, change_rows
from projections.queries.chronicles.answers import latest_chronicles_of
from projections.queries.listing import Question
from projections.queries.prompts import Prompt, prompts_behind
from projections.queries.reasons import requests_served
from projections.queries.replies import Answer, Memory, Session
from projections.queries.repositories import spellings_of
from projections.queries.scope import END, Scope, queries_beside
from projections.queries.sessions import sessions_by_id
from projections.queries.wording import excerpt, without_middle
from projections.views.files import folded

SQL = queries_beside(__file__)
_SLASH_BEFORE_DRIVE = re.compile(r"^/(?=[A-Za-z]:)")


class PathSearch(NamedTuple):
    """A substring and the folders to look in, spelled as the statements compare them."""

    texts: list[str]
    roots: list[str] | None

    @classmethod
    async def of(cls, scope: Scope, substring: str, roots: list[str]) -> "PathSearch":
        """A root, or a substring that is an absolute path, also stands for its other clones and worktrees."""
        text = substring.replace("\\", "/")
        texts = await spellings_of(scope, text) if is_absolute(text) else [text.removeprefix("./") or text]
        folders = [folder for root in roots for folder in await spellings_of(scope, _folder(root))]
        # A Windows path has no letter case.
        prefixes = [(each if each.startswith("/") else folded(each)).rstrip("/") + "/" for each in folders]
        return cls(list(map(folded, texts)), prefixes or None)


def _folder(root: str) -> str:
    path = normal_path(_path_in(root) if root.lower().startswith("file:") else root)
    if not is_absolute(f"{path}/") or "\0" in path:
        raise InvalidError(f"`roots` must hold absolute paths or file: URIs, not {root[:100]!r}")
    return path


def _path_in(uri: str) -> str:
    try:
        address = urlsplit(uri)
    except ValueError:
        return uri
    share = "" if address.netloc in ("", "localhost") else f"//{address.netloc}"
    return _SLASH_BEFORE_DRIVE.sub("", share + unquote(address.path))


SNIPPET_CHARS = 500
MOST_EDITS_READ = 20_000


class IntentSource(Struct, kw_only=True):
    """The latest edit that an intent led to."""

    change_id: str
    session_id: str | None
    timestamp: datetime


class Intents(Struct):
    texts: list[str]
    sources: list[IntentSource]
    has_more: bool


def snippet(text: str) -> str:
    """Both ends, because a request often follows the log that was pasted for it."""
    return without_middle(text, SNIPPET_CHARS)


async def recent_intents(scope: Scope, files: Sequence[int], most: int) -> Intents:
    found = Intents([], [], has_more=False)
    requests: set[str] = set()
    async with aclosing(_last_edits_of_prompts(scope, files, most + 2)) as pages:
        async for edits, found.has_more in pages:
            for reason, change in zip(await requests_served(scope, edits), edits, strict=True):
                request = snippet(reason.request.text) if reason.request else ""
                if not request or (words := " ".join(request.split())) in requests:
                    continue
                if len(requests) == most:
                    return Intents(found.texts, found.sources, has_more=True)
                requests.add(words)
                found.texts.append(
                    f"{request} (then: {excerpt(then, 100)})" if (then := reason.follow_up) else request
                )
                found.sources.append(
                    IntentSource(change_id=change.id, session_id=change.session, timestamp=change.at)
                )
            if len(requests) == most:
                break
    return found


async def _last_edits_of_prompts(
    scope: Scope, files: Sequence[int], few: int
) -> AsyncGenerator[tuple[list[StoredChange], bool], None]:
    """Newest first, a few at first and then ever more, each time with whether there may be others."""
    before, position, size, left = END, 0, 3 * few, MOST_EDITS_READ
    while files and (size := min(size, left)):
        rows = await change_rows(
            scope,
            "newest_first",
            files=files,
            before=before,
            before_position=position,
            limit=size + 1,
            outlines=True,
        )
        changes, has_older = [StoredChange.of(row) for row in rows[:size]], len(rows) > size
        latest: dict[Prompt, StoredChange] = {}
        for change, prompt in zip(changes, await prompts_behind(scope, changes), strict=True):
            if prompt:
                latest.setdefault(prompt, change)
        edits = list(latest.values())
        yield edits[:few], has_older or len(edits) > few
        if edits[few:]:
            yield edits[few:], has_older
        if not has_older:
            return
        before, position, left = changes[-1].at, changes[-1].position, left - size
        size, few = size * 4, few * 2


MOST_NOTES = 20
MOST_CHRONICLES = 5

_decode_note = msgspec.msgpack.Decoder(Note).decode


async def memories_matching(
    scope: Scope, search: PathSearch, files: Sequence[int], sessions: Sequence[Session]
) -> list[Memory]:
    rows = await scope.fetch(SQL["notes_by_substring"], **search._asdict(), files=files, most=MOST_NOTES)
    return [*(_note(row, whole=False) for row in rows), *await _chronicles(scope, sessions)]


async def memories_of_file(
    scope: Scope, wanted: str, files: Sequence[int], sessions: Sequence[Session], since: datetime
) -> list[Memory]:
    path = normal_path(wanted)
    rows = await scope.fetch(
        SQL["notes_by_path"],
        name=digest(file_name(path)),
        path=path,
        files=files,
        since=since,
        most=MOST_NOTES,
    )
    return [*(_note(row, whole=True) for row in rows), *await _chronicles(scope, sessions)]


def _note(row: asyncpg.Record, *, whole: bool) -> Memory:
    note = _decode_note(row["body"])
    preview = snippet(note.content)
    return Memory(
        id=str(row["id"]),
        kind="note",
        entity=note.entity,
        preview=preview,
        timestamp=row["at"],
        actor=row["actor"],
        content=note.content if whole and preview != note.content else None,
    )


async def _chronicles(scope: Scope, sessions: Sequence[Session]) -> list[Memory]:
    return [
        Memory(
            id=chronicle.id,
            kind="chronicle",
            entity=chronicle.title or chronicle.project or chronicle.session_id,
            preview=snippet(chronicle.summary or "\n".join(chronicle.key_changes)),
            timestamp=chronicle.updated_at,
            session_id=chronicle.session_id,
        )
        for chronicle in await latest_chronicles_of(scope, sessions[:MOST_CHRONICLES])
    ]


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
    search = await PathSearch.of(
        scope, question.path_substring, question.roots if question.scope_to_roots else []
    )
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
