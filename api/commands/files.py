"""Operations on files: linking a checkpoint to git or a folder to a repository, and planning a revert."""

from typing import Annotated, Literal

from msgspec import UNSET, Meta, Struct, UnsetType

from ingest.content.paths import is_absolute, normal_path
from ingest.events.base import Place
from ingest.events.fields import FilePath, Label
from ingest.events.files import CheckpointLinked, FolderLinked, RevertPlanned
from ingest.log.sink import Sink
from ingest.refusals import InvalidError, NotFoundError
from projections.queries.contents import find_checkpoints
from projections.queries.files import matching_ids, one_file
from projections.queries.listing import Question, SessionId, TerminalId, WantedPath
from projections.queries.replies import Answer, Link
from projections.queries.revert import FileRevert, plan_revert
from projections.queries.scope import Scope
from projections.queries.survey import count_within
from projections.views.files import repository_ids


class DedupRequest(Question, kw_only=True):
    file_path: WantedPath
    session_id: SessionId | None = None
    git_ref: Label | None = None


class Dedup(Struct):
    exists: bool
    should_store: bool
    action: Literal["deduped"] | UnsetType = UNSET


async def dedup_checkpoint(scope: Scope, sink: Sink, request: DedupRequest) -> Dedup:
    """Say whether a checkpoint exists. A session and a `git_ref` link it to git; its content stays."""
    files = await matching_ids(scope, request.file_path)
    found = await find_checkpoints(scope, files=files, session=request.session_id)
    unlinked = [
        checkpoint for checkpoint in found if checkpoint.hash and checkpoint.checkpoint_type != "git_ref"
    ]
    if not (request.session_id and request.git_ref and unlinked):
        return Dedup(exists=bool(found), should_store=not found)
    for file in await one_file(scope, request.file_path, (checkpoint.file for checkpoint in unlinked)):
        link = CheckpointLinked(path=file.path, git_ref=request.git_ref)
        await sink.record(link, request.session_id, own_id=(request.session_id, file.path))
    return Dedup(exists=True, should_store=False, action="deduped")


class RevertRequest(Question, kw_only=True):
    session_id: SessionId | None = None
    immorterm_id: TerminalId | None = None
    dry_run: Annotated[bool, Meta(description="False also records that you are applying the plan.")] = True


class Revert(Answer, kw_only=True):
    dry_run: bool
    files: list[FileRevert]
    count: int
    message: str


async def revert_session_changes(scope: Scope, sink: Sink, request: RevertRequest) -> Revert:
    """Get each file as it was before a session. Use it to take that session's work back, after checking
    `later_changes`. The server writes no files: you do."""
    if not request.session_id and not request.immorterm_id:
        raise InvalidError("`session_id` or `immorterm_id` is required")
    files = await plan_revert(scope, request.session_id, request.immorterm_id)
    possible = [file.file_path for file in files if file.action != "unavailable"]
    if not request.dry_run:
        await sink.record(RevertPlanned(paths=possible), request.session_id)
    ending = "Nothing was recorded." if request.dry_run else "The revert is recorded; apply it to the files."
    message = f"{len(possible)} of {len(files)} files can be reverted. {ending}"
    return Revert(dry_run=request.dry_run, files=files, count=len(files), message=message)


class LinkRequest(Question, kw_only=True):
    folder: Annotated[FilePath, Meta(description="The top of the copy, as it was recorded.")]
    place: Annotated[Place, Meta(description="A clone of the repository.")]
    linked: bool = True
    by_hand: Annotated[bool, Meta(description="A person's word, which no evidence overrules.")] = True


async def link_folder(scope: Scope, sink: Sink, request: LinkRequest) -> Link:
    """Tie the work that is recorded in a folder to a repository or, with `linked` false, part them."""
    folder = normal_path(request.folder)
    if not is_absolute(folder) or folder == "/":
        raise InvalidError("`folder` must be the absolute path of a project's folder")
    if not repository_ids(request.place):
        raise InvalidError("That clone has no commit and no remote to be known by; commit something first.")
    files, sessions = await count_within(scope, folder)
    if request.by_hand and not (files or sessions):
        raise NotFoundError(
            f"Nothing is recorded in {folder}; `backstory sessions --json` shows the folders."
        )
    by_hand = request.by_hand or not request.linked
    await sink.record(
        FolderLinked(folder=folder, clone=request.place, linked=request.linked, by_hand=by_hand), None
    )
    return Link(folder=folder, linked=request.linked, files=files, sessions=sessions)
