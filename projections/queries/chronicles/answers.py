"""Whole chronicles: what was written in each, and for the rest a draft from the record."""

from collections.abc import Iterable, Sequence
from datetime import datetime
from typing import Annotated, Any, NamedTuple

import msgspec
from msgspec import Meta

from ingest.events.chronicles import ChronicleStatus
from ingest.events.fields import Count, Id, Label
from ingest.refusals import NotFoundError
from projections.queries.chronicles.drafts import Draft, drafts_of
from projections.queries.listing import Question, SessionId
from projections.queries.replies import Chronicle, Session
from projections.queries.repositories import project_filter
from projections.queries.scope import END, Scope, queries_beside
from projections.queries.sessions import sessions_by_id
from projections.queries.work import Stretch
from projections.views.files import repository_name

SQL = queries_beside(__file__)


class StoredChronicle(NamedTuple):
    id: str
    session: str
    number: int
    created_at: datetime
    updated_at: datetime
    completed_at: datetime | None
    deleted: bool
    parent: str | None  # its nearest ancestor that was not deleted
    fields: list[str]
    values: list[bytes]
    writers: list[str]

    def written(self) -> dict[str, Any]:
        """A person's value comes after a program's, and so takes its place."""
        return dict(zip(self.fields, map(msgspec.msgpack.decode, self.values), strict=True))

    def stretch_of(self, session: Session) -> Stretch:
        return Stretch(session, self.completed_at or END)

    def last_change(self, session: Session) -> datetime:
        return self.updated_at if self.completed_at else max(self.updated_at, session.last_active_at)


async def stored_chronicles(scope: Scope, query: str, **values: object) -> list[StoredChronicle]:
    """Runs `page`, `by_id` or `of_sessions`."""
    return [StoredChronicle(*row) for row in await scope.fetch(SQL[query], **values)]


async def chronicles_by_id(scope: Scope, ids: Sequence[str]) -> list[StoredChronicle]:
    return await stored_chronicles(scope, "by_id", ids=ids) if ids else []


async def latest_chronicles(scope: Scope, sessions: Sequence[str]) -> dict[str, StoredChronicle]:
    """Of each of these sessions that has one."""
    stored = await stored_chronicles(scope, "of_sessions", sessions=sessions) if sessions else []
    return {one.session: one for one in reversed(stored) if not one.deleted}


async def stored_chronicle(scope: Scope, chronicle_id: str) -> StoredChronicle:
    if not (found := await chronicles_by_id(scope, [chronicle_id.lower()])):
        raise _unknown(chronicle_id)
    return found[0]


async def chain_ids(scope: Scope, chronicle_id: str) -> list[str]:
    """From the root to this one."""
    ids = [found for (found,) in await scope.fetch(SQL["chain"], id=chronicle_id.lower())]
    if chronicle_id.lower() not in ids:
        raise _unknown(chronicle_id)
    return ids


async def continuing_sessions(scope: Scope, session: str) -> list[str]:
    """The sessions that were reforged from this one, oldest first."""
    return [found for (found,) in await scope.fetch(SQL["continuing"], session=session)]


def _unknown(chronicle_id: str) -> NotFoundError:
    return NotFoundError(f"there is no chronicle {chronicle_id}; `list_chronicles` gives the ids")


async def latest_chronicle(scope: Scope, session: str) -> Chronicle | None:
    stored = await latest_chronicles(scope, [session])
    return next(iter(await chronicles_from(scope, list(stored.values()))), None)


async def chronicles_from(
    scope: Scope, stored: Sequence[StoredChronicle], known: Iterable[Session] = ()
) -> list[Chronicle]:
    """`known` are sessions that need not be looked up again."""
    sessions = {session.session_id: session for session in known}
    sessions |= await sessions_by_id(scope, (one.session for one in stored if one.session not in sessions))
    stored = [one for one in stored if one.session in sessions]
    drafts = await drafts_of(scope, [one.stretch_of(sessions[one.session]) for one in stored])
    return [
        chronicle_of(one, sessions[one.session], draft) for one, draft in zip(stored, drafts, strict=True)
    ]


def chronicle_of(stored: StoredChronicle, session: Session, draft: Draft) -> Chronicle:
    written = stored.written()
    return Chronicle(
        id=stored.id,
        session_id=stored.session,
        status="complete" if stored.completed_at else "draft",
        title=session.title,
        project=session.project,
        repo=session.repo,
        branch=session.branch,
        model=session.model,
        ai_tool=session.ai_tool,
        folder=session.folder,
        config_snapshot=session.config,
        summary=written.get("summary", draft.summary),
        key_changes=written.get("key_changes", draft.key_changes),
        unfinished_work=written.get("unfinished_work", draft.unfinished_work),
        token_usage=draft.token_usage,
        cost=draft.cost,
        duration_seconds=written.get("duration_seconds", draft.duration_seconds),
        tags=written.get("tags", []),
        actor=session.actor,
        written_by=dict(zip(stored.fields, stored.writers, strict=True)),
        parent_chronicle_id=stored.parent,
        created_at=stored.created_at,
        updated_at=stored.last_change(session),
    )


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
        **await project_filter(scope, question.project),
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


async def latest_chronicles_of(scope: Scope, sessions: Sequence[Session]) -> list[Chronicle]:
    """Of each of these sessions that has one, in their order."""
    ids = [session.session_id for session in sessions]
    latest = await latest_chronicles(scope, ids)
    return await chronicles_from(scope, [latest[session] for session in ids if session in latest], sessions)
