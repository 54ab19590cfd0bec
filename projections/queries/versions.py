"""A file's checkpoints and versions, and the content of one of them."""

from datetime import datetime

from msgspec import Struct

from ingest.content.paths import normal_path, path_matches
from ingest.events.files import ABSENT
from ingest.refusals import NotFoundError
from projections.queries.changes import ChangeId, StoredChange, change_by_id, change_of, change_rows
from projections.queries.contents import contents_by_hash, find_checkpoints
from projections.queries.files import files_named, matching_ids, one_file
from projections.queries.listing import (
    MAX_LIMIT,
    Hours,
    Limit,
    Listing,
    Question,
    SessionId,
    TerminalId,
    WantedPath,
    WithCopies,
)
from projections.queries.originals import (
    Known,
    known_by_hash,
    known_from,
    originals,
    text_fields,
    touched_files,
)
from projections.queries.replies import Answer, FileVersion, Reconstruction, Versions
from projections.queries.scope import Scope


class CheckpointsQuestion(Question, kw_only=True):
    file_path: WantedPath
    session_id: SessionId | None = None


class CheckpointEntry(Struct):
    file_path: str
    session_id: str | None
    checkpoint_type: str
    git_ref: str | None
    created_at: datetime


class Checkpoints(Answer, kw_only=True):
    checkpoints: list[CheckpointEntry]
    count: int


async def list_checkpoints(scope: Scope, question: CheckpointsQuestion) -> Checkpoints:
    """List the checkpoints of a file, newest first."""
    files = await matching_ids(scope, question.file_path)
    found = await find_checkpoints(scope, files=files, session=question.session_id)
    entries = [
        CheckpointEntry(c.path, c.session, c.checkpoint_type, c.git_ref, c.at) for c in reversed(found)
    ]
    return Checkpoints(checkpoints=entries, count=len(entries))


class VersionsQuestion(Listing, kw_only=True):
    file_path: WantedPath
    with_copies: WithCopies = False
    hours_ago: Hours = 168
    limit: Limit = MAX_LIMIT
    session_id: SessionId | None = None
    immorterm_id: TerminalId | None = None


async def list_file_versions(scope: Scope, question: VersionsQuestion) -> Versions:
    """List the versions of one file, newest first. Use it to choose the `change_id` for which
    `reconstruct_file` gives the content."""
    copies = await files_named(scope, question.file_path, question.with_copies)
    files, bounds = [file.id for file in copies], question.bounds(scope)
    session, terminal = question.session_id, question.immorterm_id
    rows = await change_rows(
        scope, "newest_first", files=files, session=session, terminal=terminal, outlines=True, **bounds
    )
    page, next_cursor = question.page(rows)
    checkpoints = await find_checkpoints(scope, files=files, session=session, terminal=terminal)
    with_checkpoint = {checkpoint.session for checkpoint in checkpoints}
    versions = [
        FileVersion(
            change_id=change.id,
            file_path=change.file_path,
            session_id=change.session_id,
            change_type=change.change_type,
            line_count=change.line_count,
            tool_name=change.tool_name,
            timestamp=change.timestamp,
            has_checkpoint=change.session_id in with_checkpoint,
        )
        for change in (change_of(StoredChange.of(row)) for row in page)
    ]
    return Versions(
        file_path=question.file_path,
        versions=versions,
        checkpoint_count=sum(checkpoint.at >= bounds["since"] for checkpoint in checkpoints),
        count=len(versions),
        next_cursor=next_cursor,
    )


class ReconstructQuestion(Question, kw_only=True):
    file_path: WantedPath
    session_id: SessionId | None = None
    immorterm_id: TerminalId | None = None
    change_id: ChangeId | None = None


async def reconstruct_file(scope: Scope, question: ReconstructQuestion) -> Reconstruction:
    """Get a file as it was before a session's first edit or, with `change_id`, just after that edit.
    Use it to recover an earlier version; only content that is `exact` is safe to write back."""
    if question.change_id:
        path, session, known = await _after_change(scope, question.change_id, question.file_path)
    elif question.session_id or question.immorterm_id:
        path, session, known = await _before_session(scope, question)
    else:
        path, session, known = await _latest_checkpoint(scope, question.file_path)
    checkpoint = known.checkpoint
    if known.content is None and not (checkpoint and checkpoint.git_ref):
        raise NotFoundError(
            f"the record does not determine the content of {path} at that point; if the work was imported, "
            "`backstory import` in a clone may complete it from git"
        )
    content, content_base64 = text_fields(known.content)
    return Reconstruction(
        file_path=path,
        content=content,
        content_base64=content_base64,
        exact=known.exact,
        checkpoint_type=checkpoint.checkpoint_type if checkpoint else None,
        checkpoint_at=checkpoint.at if checkpoint else None,
        session_id=session,
        git_ref=checkpoint.git_ref if checkpoint else None,
    )


async def _after_change(scope: Scope, change_id: str, wanted: str) -> tuple[str, str | None, Known]:
    change = await change_by_id(scope, change_id)
    edit = change.edit
    if not path_matches(change.file.path, normal_path(wanted)):
        raise NotFoundError(f"that change is to {edit.path}, not to {wanted}")
    if edit.after == ABSENT:
        raise NotFoundError(f"that change deleted {edit.path}")
    [known] = await known_by_hash(scope, [(change, edit.after)])
    return edit.path, change.session, known


async def _before_session(scope: Scope, question: ReconstructQuestion) -> tuple[str, str | None, Known]:
    files = await matching_ids(scope, question.file_path)
    matches = await touched_files(scope, question.session_id, question.immorterm_id, files)
    copies = await one_file(scope, question.file_path, (entry.file for entry in matches))
    if not copies:
        raise NotFoundError(f"that session has no edit or checkpoint of {question.file_path}")
    touched = min((entry for entry in matches if entry.file in copies), key=lambda entry: entry.first.at)
    if touched.created:
        raise NotFoundError(f"{touched.path} did not exist before that session, which created it")
    return touched.path, touched.first.session, (await originals(scope, [touched]))[touched.file]


async def _latest_checkpoint(scope: Scope, wanted: str) -> tuple[str, str | None, Known]:
    checkpoints = await find_checkpoints(scope, files=await matching_ids(scope, wanted))
    copies = await one_file(scope, wanted, (checkpoint.file for checkpoint in checkpoints))
    if not copies:
        raise NotFoundError(f"there is no checkpoint of {wanted}")
    latest = next(checkpoint for checkpoint in reversed(checkpoints) if checkpoint.file in copies)
    return latest.path, latest.session, known_from(scope, latest, await contents_by_hash(scope, [latest]))
