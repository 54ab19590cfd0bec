"""Saying that a recorded folder is, or is not, a copy of a repository."""

from typing import Annotated

from msgspec import Meta

from ingest.content.paths import is_absolute, normal_path
from ingest.events.base import Place
from ingest.events.fields import FilePath
from ingest.events.files import FolderLinked
from ingest.log.sink import Sink
from ingest.refusals import InvalidError, NotFoundError
from projections.queries.listing import Question
from projections.queries.replies import Link
from projections.queries.scope import Scope
from projections.queries.survey import count_within
from projections.views.files import repository_ids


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
