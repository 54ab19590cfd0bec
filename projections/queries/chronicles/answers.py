"""Whole chronicles: what was written in each, and for the rest a draft from the record."""

from collections.abc import Sequence
from datetime import datetime
from typing import Annotated, NamedTuple

from msgspec import Meta

from ingest.events.chronicles import ChronicleStatus
from ingest.events.fields import Count, Id, Label
from ingest.refusals import NotFoundError
from projections.queries.chronicles import drafts
from projections.queries.chronicles.draft_cache import Kept, revisions
from projections.queries.chronicles.facts import LATEST_PROMPTS, Facts, conversations_of, facts_of
from projections.queries.chronicles.stored import (
    SQL,
    StoredChronicle,
    chain_ids,
    chronicles_by_id,
    latest_chronicles,
    stored_chronicle,
    stored_chronicles,
)
from projections.queries.listing import Question, SessionId
from projections.queries.replies import Chronicle, Session
from projections.queries.repositories import project_filter
from projections.queries.scope import Scope
from projections.queries.sessions import sessions_by_id
from projections.queries.wording import dollars
from projections.views.files import repository_name

_KEPT = Kept[Chronicle]()


async def latest_chronicle(scope: Scope, session: str) -> Chronicle | None:
    stored = await latest_chronicles(scope, [session])
    return next(iter(await chronicles_from(scope, list(stored.values()))), None)


async def chronicles_from(scope: Scope, stored: Sequence[StoredChronicle]) -> list[Chronicle]:
    revised = await revisions(scope, stored) if stored else {}
    found = {one.id: _KEPT.get(scope, one.id, revised.get(one.id)) for one in stored}
    for chronicle, facts in await chronicles_with_facts(scope, [one for one in stored if not found[one.id]]):
        found[chronicle.id] = chronicle
        if chronicle.id in revised and not (
            scope.freshness.incomplete or facts.conversation.rests_on_terminal
        ):
            _KEPT.keep(scope, chronicle.id, revised[chronicle.id], chronicle)
    return [chronicle for chronicle in found.values() if chronicle]


async def chronicles_with_facts(
    scope: Scope, stored: Sequence[StoredChronicle], latest_prompts: int = LATEST_PROMPTS
) -> list[tuple[Chronicle, Facts]]:
    if not stored:
        return []
    sessions = await sessions_by_id(scope, (one.session for one in stored))
    stored = [one for one in stored if one.session in sessions]
    stretches = [one.stretch_of(sessions[one.session]) for one in stored]
    found = await facts_of(scope, stretches, latest_prompts)
    return [(_chronicle(one, facts), facts) for one, facts in zip(stored, found, strict=True)]


def _chronicle(stored: StoredChronicle, facts: Facts) -> Chronicle:
    session, written = facts.session, stored.written()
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
        summary=written["summary"]
        if "summary" in written
        else drafts.summary(session.title, facts.conversation),
        key_changes=written["key_changes"] if "key_changes" in written else drafts.key_changes(facts),
        unfinished_work=written["unfinished_work"]
        if "unfinished_work" in written
        else drafts.unfinished_work(facts),
        token_usage=facts.tokens,
        cost=None if facts.cost is None else dollars(facts.cost),
        duration_seconds=written.get("duration_seconds", facts.seconds),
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


class Gist(NamedTuple):
    chronicle_id: str
    session: Session
    text: str  # the summary, else the key changes
    updated_at: datetime


async def gists_of(scope: Scope, sessions: Sequence[Session]) -> list[Gist]:
    """From the latest chronicle of each session that has one."""
    latest = await latest_chronicles(scope, [session.session_id for session in sessions])
    found = [(latest[session.session_id], session) for session in sessions if session.session_id in latest]
    if not found:
        return []
    conversations = await conversations_of(scope, [stored.stretch_of(session) for stored, session in found])
    texts = {
        stored.id: stored.written().get("summary", drafts.summary(session.title, said))
        for (stored, session), said in zip(found, conversations, strict=True)
    }
    for chronicle in await chronicles_from(scope, [stored for stored, _ in found if not texts[stored.id]]):
        texts[chronicle.id] = "\n".join(chronicle.key_changes)
    return [
        Gist(stored.id, session, texts[stored.id] or "", stored.last_change(session))
        for stored, session in found
    ]
