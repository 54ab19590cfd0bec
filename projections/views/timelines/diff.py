import asyncio
from typing import Literal

from msgspec import Struct

from ingest.patches import make_patch, unified_diff
from ingest.refusals import NotFoundError
from projections.listing import Question, SessionId, WantedPath
from projections.scope import Scope
from projections.views.changes.stored import StoredChange, change_rows
from projections.views.checkpoints.originals import known_by_hash
from projections.views.files.queries import matching_ids, one_file
from projections.views.sessions.queries import Session, session_by_id, sessions_by_id
from projections.views.timelines.hunks import DiffHunk, hunks_of
from projections.views.timelines.work import Stretch, work_of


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
    rows = await change_rows(scope, "oldest_first", files=files, session=session.session_id)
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
        scope, "oldest_first", files=files, before=last.at if last else session.last_active_at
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
    if not (hunks := [hunk for change in changes for hunk in hunks_of(change.diff(scope) or "")]):
        raise NotFoundError(f"the record says that {path} changed, but holds neither its content nor a diff")
    return FileDiff(path, hunks, exact=False)
