from typing import Annotated

from msgspec import Meta

from ingest.events.chronicles import ChronicleStatus
from ingest.fields import Count, Id, Label
from ingest.refusals import NotFoundError
from projections.listing import Question, SessionId
from projections.scope import Scope
from projections.views.chronicles.assembly import Chronicle, chronicles_from, latest_chronicle
from projections.views.chronicles.stored import (
    SQL,
    chain_ids,
    chronicles_by_id,
    stored_chronicle,
    stored_chronicles,
)
from projections.views.files.view import repository_name


class ChroniclesQuestion(Question, kw_only=True):
    project: Annotated[Label, Meta(description="The name of a repository or folder.")] | None = None
    repo: Annotated[Label, Meta(description="A remote, such as github.com/org/repo.")] | None = None
    model_name: Id | None = None
    tags: Annotated[Label, Meta(description="Comma-separated; all must match.")] | None = None
    status: ChronicleStatus | None = None
    session_id: SessionId | None = None
    id_prefix: Annotated[Id, Meta(description="The start of a chronicle's id.")] | None = None
    limit: Annotated[int, Meta(ge=1, le=200, description="The most chronicles to return.")] = 50
    offset: Count = 0


class OneChronicle(Question, kw_only=True):
    chronicle_id: Annotated[Id, Meta(description="A chronicle's id, from `list_chronicles`.")]


class OneSession(Question, kw_only=True):
    session_id: SessionId


async def list_chronicles(scope: Scope, question: ChroniclesQuestion) -> list[Chronicle]:
    """List what past sessions did and left unfinished, newest first. Use it to take up earlier work."""
    stored = await stored_chronicles(
        scope,
        "page",
        complete=question.status and question.status == "complete",
        model=question.model_name,
        project=question.project,
        remotes=await _spellings(scope, question.repo) if question.repo else None,
        session=question.session_id,
        id_prefix=question.id_prefix and question.id_prefix.lower(),
        tags=[tag.strip() for tag in (question.tags or "").lower().split(",") if tag.strip()] or None,
        limit=question.limit,
        offset=question.offset,
    )
    return await chronicles_from(scope, stored)


async def get_chronicle(scope: Scope, question: OneChronicle) -> Chronicle:
    """Get one session's summary, key changes and unfinished work. Use it to resume that session's work."""
    [chronicle] = await chronicles_from(scope, [await stored_chronicle(scope, question.chronicle_id)])
    return chronicle


async def get_chronicle_chain(scope: Scope, question: OneChronicle) -> list[Chronicle]:
    """Get a chronicle and those it was reforged from, oldest first. Use it to follow work across sessions."""
    ids = await chain_ids(scope, question.chronicle_id)
    return await chronicles_from(scope, await chronicles_by_id(scope, ids))


async def get_session_chronicle(scope: Scope, question: OneSession) -> Chronicle:
    """Get a session's latest chronicle."""
    if not (found := await latest_chronicle(scope, question.session_id)):
        raise NotFoundError(f"session {question.session_id} has no chronicle; POST /chronicles starts one")
    return found


async def _spellings(scope: Scope, repo: str) -> list[str]:
    wanted = repository_name(repo).lower()
    return [
        remote for (remote,) in await scope.fetch(SQL["remotes"]) if repository_name(remote).lower() == wanted
    ]
