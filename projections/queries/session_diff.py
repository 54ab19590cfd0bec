"""What a session changed in a file, as numbered lines."""

import asyncio
from itertools import count, repeat
from typing import Literal

from msgspec import Struct

from ingest.content.diffs import ReportedHunk, parse_hunks
from ingest.content.patches import make_patch, unified_diff
from ingest.refusals import NotFoundError
from projections.queries.changes import StoredChange, change_rows, with_patch
from projections.queries.files import matching_ids, one_file
from projections.queries.listing import Question, SessionId, WantedPath
from projections.queries.originals import known_by_hash
from projections.queries.replies import Session
from projections.queries.scope import Scope
from projections.queries.sessions import session_by_id, sessions_by_id
from projections.queries.work import Stretch, work_of

LineType = Literal["context", "add", "remove"]
_TYPES: dict[str, LineType] = {" ": "context", "+": "add", "-": "remove"}
_MOST_HUNKS = 5000


class DiffLine(Struct, rename="camel", gc=False):
    type: LineType
    content: str
    old_line: int | None
    new_line: int | None


class DiffHunk(Struct, rename="camel"):
    old_start: int
    old_count: int
    new_start: int
    new_count: int
    lines: list[DiffLine]


def hunks_of(diff: str) -> list[DiffHunk]:
    """A fragment does not say where it lies: its hunk starts at 0, and its lines have no numbers."""
    return [_numbered(hunk) for hunk in parse_hunks(diff)]


def _numbered(hunk: ReportedHunk) -> DiffHunk:
    olds, news = (count(start) if start else repeat(None) for start in (hunk.old_start, hunk.new_start))
    lines = [
        DiffLine(
            kind,
            line[1:].removesuffix("\r"),
            None if kind == "add" else next(olds),
            None if kind == "remove" else next(news),
        )
        for line in hunk.lines
        if (kind := _TYPES.get(line[0]))
    ]
    return DiffHunk(hunk.old_start, hunk.old_lines, hunk.new_start, hunk.new_lines, lines)


class DiffQuestion(Question, kw_only=True):
    session_id: SessionId
    file: WantedPath
    base: Literal["last-commit", "default-branch"] = "last-commit"


class FileDiff(Struct, rename="camel"):
    file_path: str
    hunks: list[DiffHunk]
    exact: bool  # false when it is masked, or is each edit's own diff in turn


async def get_session_diff(scope: Scope, question: DiffQuestion) -> FileDiff:
    """Get what a session changed in a file since its last commit, or since work on its branch began."""
    session = await session_by_id(scope, question.session_id)
    files = await matching_ids(scope, question.file)
    rows = await change_rows(scope, "oldest_first", files=files, session=session.session_id, outlines=True)
    changes = [StoredChange.of(row) for row in rows]
    if question.base == "default-branch":
        files = [change.file.id for change in changes] or files
        changes = await _on_branch(scope, session, files, changes[-1] if changes else None)
    if not await one_file(scope, question.file, (change.file for change in changes)):
        raise NotFoundError(f"that session has no recorded edit of {question.file}")
    if question.base == "last-commit":
        [work] = await work_of(scope, [Stretch(session)])
        if work.commits:
            changes = [
                change for change in changes if not work.commits[-1].follows(change.at, change.position)
            ]
    return await _diff(scope, question.file, changes) if changes else FileDiff(question.file, [], exact=True)


async def _on_branch(
    scope: Scope, session: Session, files: list[int] | None, last: StoredChange | None
) -> list[StoredChange]:
    """The session's edits, and those that others made on its branch before it was done."""
    rows = await change_rows(
        scope, "oldest_first", files=files, before=last.at if last else session.last_active_at, outlines=True
    )
    changes = [StoredChange.of(row) for row in rows]
    sessions = await sessions_by_id(scope, (change.session for change in changes if not change.edit.branch))

    def belongs(change: StoredChange) -> bool:
        other = sessions.get(change.session or "")
        branch = change.edit.branch or (other and other.branch)
        return change.session == session.session_id or (branch is not None and branch == session.branch)

    return [change for change in changes if belongs(change)]


async def _diff(scope: Scope, path: str, changes: list[StoredChange]) -> FileDiff:
    first, last = changes[0], changes[-1]
    before, after = await known_by_hash(scope, [(first, first.edit.before), (last, last.edit.after)])
    if before.content is not None and after.content is not None:
        patch = await asyncio.to_thread(make_patch, before.content, after.content)
        hunks = hunks_of(unified_diff(patch).decode(errors="replace"))
        return FileDiff(path, hunks, exact=before.exact and after.exact)
    hunks = []
    for change in changes:
        if len(hunks) < _MOST_HUNKS:
            hunks += hunks_of((await with_patch(scope, change)).diff(scope) or "")
    if not hunks:
        raise NotFoundError(f"the record says that {path} changed, but holds neither its content nor a diff")
    return FileDiff(path, hunks, exact=False)
