from datetime import datetime

from msgspec import UNSET, UnsetType

from ingest.events.files import ABSENT
from ingest.paths import normal_path, path_matches
from ingest.refusals import NotFoundError
from projections.listing import Answer, Question, SessionId, TerminalId, WantedPath
from projections.scope import Scope
from projections.views.changes.queries import ChangeId, change_by_id
from projections.views.checkpoints.originals import (
    Known,
    known_by_hash,
    known_from,
    originals,
    text_fields,
    touched_files,
)
from projections.views.checkpoints.stored import contents_by_hash, find_checkpoints
from projections.views.files.queries import matching_ids, one_file


class ReconstructQuestion(Question, kw_only=True):
    file_path: WantedPath
    session_id: SessionId | None = None
    immorterm_id: TerminalId | None = None
    change_id: ChangeId | None = None


class Reconstruction(Answer, kw_only=True):
    file_path: str
    content: str | None
    content_base64: bytes | UnsetType = UNSET  # stands in for content that is not UTF-8
    exact: bool
    checkpoint_type: str | None
    checkpoint_at: datetime | None
    session_id: str | None
    git_ref: str | None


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
        raise NotFoundError(f"the record does not determine the content of {path} at that point")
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
