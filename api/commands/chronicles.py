"""Starts, edits and deletes chronicles, and reforges one into a new session."""

from typing import Annotated, Any, ClassVar
from uuid import UUID, uuid4

from msgspec import Meta, Struct
from msgspec.structs import asdict

from api.access.caller import Caller
from ingest.events.base import Place
from ingest.events.chronicles import (
    ChronicleDeleted,
    ChronicleEdited,
    ChronicleReported,
    ChronicleStarted,
    ChronicleStatus,
)
from ingest.events.conversation import SessionDescribed
from ingest.events.fields import FilePath, Id, Seconds, derived_id
from ingest.log.sink import Sink
from ingest.refusals import ForbiddenError, InvalidError
from projections.queries.chronicles.answers import (
    OneChronicle,
    OneSession,
    StoredChronicle,
    get_chronicle,
    stored_chronicle,
    stored_chronicles,
)
from projections.queries.chronicles.briefing import briefing_for
from projections.queries.replies import Chronicle
from projections.queries.scope import Scope
from projections.queries.sessions import session_by_id, sessions_by_id
from projections.views.chronicles import chronicle_id

MOST_TEXT_CHARS, MOST_KEY_CHANGES, MOST_KEY_CHANGE_CHARS, MOST_TAGS = 100_000, 1000, 4096, 100

Text = Annotated[str, Meta(max_length=MOST_TEXT_CHARS)]
KeyChanges = Annotated[
    list[Annotated[str, Meta(max_length=MOST_KEY_CHANGE_CHARS)]], Meta(max_length=MOST_KEY_CHANGES)
]

_REFORGED = " (reforged)"


class ChronicleEdit(OneChronicle, kw_only=True):
    may_be_empty: ClassVar[frozenset[str]] = frozenset({"summary", "unfinished_work"})

    summary: Text | None = None
    key_changes: KeyChanges | None = None
    unfinished_work: Text | None = None
    tags: Annotated[list[Id], Meta(max_length=MOST_TAGS)] | None = None
    status: ChronicleStatus | None = None


class ChronicleReport(OneSession, kw_only=True):
    summary: Text | None = None
    key_changes: KeyChanges | None = None
    unfinished_work: Text | None = None
    duration_seconds: Seconds | None = None


async def create_chronicle(scope: Scope, sink: Sink, request: OneSession) -> Chronicle:
    """Get a session's draft as it now stands, starting one if it has none."""
    await session_by_id(scope, request.session_id)
    return await _as_it_stands(scope, await _draft(scope, sink, request.session_id))


async def report_chronicle(scope: Scope, sink: Sink, report: ChronicleReport) -> Chronicle:
    """Put a program's account of a session into its draft. What a person wrote there stays."""
    if not await sessions_by_id(scope, [report.session_id]):
        await sink.record(SessionDescribed(), report.session_id)
    draft = await _draft(scope, sink, report.session_id)
    reported = ChronicleReported(
        number=draft.number,
        summary=report.summary,
        key_changes=report.key_changes,
        unfinished_work=report.unfinished_work,
        duration_seconds=None if report.duration_seconds is None else round(report.duration_seconds),
    )
    await sink.record(reported, draft.session)
    return await _as_it_stands(scope, draft)


async def update_chronicle(scope: Scope, sink: Sink, edit: ChronicleEdit) -> Chronicle:
    """Write some fields of a chronicle. A complete one takes in no more of its session's work."""
    if edit.tags and any("," in tag for tag in edit.tags):
        raise InvalidError("a tag in `tags` holds a comma, which separates tags in a filter")
    stored = await stored_chronicle(scope, edit.chronicle_id)
    edited = ChronicleEdited(
        number=stored.number,
        summary=edit.summary,
        key_changes=edit.key_changes,
        unfinished_work=edit.unfinished_work,
        tags=edit.tags and list(dict.fromkeys(tag.strip() for tag in edit.tags if tag.strip())),
        # Completing it again would take in the work done since.
        status=None if edit.status == "complete" and stored.completed_at else edit.status,
    )
    await sink.record(edited, stored.session)
    return await _as_it_stands(scope, stored)


async def delete_chronicle(scope: Scope, sink: Sink, caller: Caller, request: OneChronicle) -> None:
    """Delete a chronicle of your own. Its session's record stays, and so do the chains through it."""
    stored = await stored_chronicle(scope, request.chronicle_id)
    owner = (await session_by_id(scope, stored.session)).actor
    if caller.actor != owner and caller.role != "admin":
        raise ForbiddenError(f"this chronicle is {owner}'s; only its owner or an admin may delete it")
    await sink.record(ChronicleDeleted(number=stored.number), stored.session, own_id=(stored.id,))


async def _draft(scope: Scope, sink: Sink, session: str) -> StoredChronicle:
    """Requests that race choose the same number, and so start one chronicle between them."""
    while True:
        known = await stored_chronicles(scope, "of_sessions", sessions=[session])
        if draft := next((one for one in known if not one.deleted and not one.completed_at), None):
            return draft
        started = ChronicleStarted(number=known[0].number + 1, parent=known[0].parent) if known else None
        await sink.record(started or ChronicleStarted(), session)
        scope = await scope.renewed()


async def _as_it_stands(scope: Scope, stored: StoredChronicle) -> Chronicle:
    return await get_chronicle(await scope.renewed(), OneChronicle(chronicle_id=stored.id))


class GitSource(Struct, tag="git"):
    repo: str | None
    branch: str | None


class ReforgePlan(Struct, kw_only=True):
    parent_chronicle_id: str
    name: str
    model: str | None
    ai_tool: str | None
    folder: str | None
    source: GitSource
    config: dict[str, Any]
    briefing: str


class Reforged(ReforgePlan, kw_only=True):
    id: str
    status: str = "created"
    chronicle_id: str


class ReforgeRequest(OneChronicle, kw_only=True):
    ai_tool: Annotated[Id, Meta(description="The agent that goes on, if not the same.")] | None = None
    model: Annotated[Id, Meta(description="The model to use, if not the same.")] | None = None
    folder: Annotated[FilePath, Meta(description="Where the work goes on, if elsewhere.")] | None = None


async def preview_reforge(scope: Scope, question: OneChronicle) -> ReforgePlan:
    """Get the briefing and the settings that a reforge would give, and record nothing."""
    parent, briefing = await briefing_for(scope, question)
    return ReforgePlan(
        parent_chronicle_id=parent.id,
        name=(parent.title or parent.project or "Session").removesuffix(_REFORGED) + _REFORGED,
        model=parent.model,
        ai_tool=parent.ai_tool,
        folder=parent.folder,
        source=GitSource(parent.repo, parent.branch),
        config=parent.config_snapshot,
        briefing=briefing,
    )


async def reforge_chronicle(scope: Scope, sink: Sink, request: ReforgeRequest) -> Reforged:
    """Start a new session that continues a chronicle's work, and get a briefing on all that came before.
    Use it when asked to take over an earlier session; to only read one, call `get_chronicle`."""
    plan = await preview_reforge(scope, request)
    plan.folder = request.folder or plan.folder
    if request.ai_tool and request.ai_tool != plan.ai_tool:
        # One agent's model means nothing to another.
        plan.ai_tool, plan.model = request.ai_tool, None if plan.ai_tool else plan.model
    plan.model = request.model or plan.model
    session = new_session_id(plan.parent_chronicle_id, sink.actor, sink.request_key)
    described = SessionDescribed(
        title=plan.name,
        repo=plan.source.repo,
        branch=plan.source.branch,
        model=plan.model,
        ai_tool=plan.ai_tool,
        config=plan.config or None,
        place=Place(cwd=plan.folder) if plan.folder else None,
    )
    started = ChronicleStarted(parent=plan.parent_chronicle_id)
    await sink.append(
        [sink.prepare(event, session, own_id=("reforge", session)) for event in (described, started)]
    )
    return Reforged(id=session, chronicle_id=chronicle_id(session, 0), **asdict(plan))


def new_session_id(parent: str, actor: str, request_key: str | None) -> str:
    """A version 4 UUID, which every agent takes as a session's id. A repeated request gets the same."""
    if not request_key:
        return str(uuid4())
    return str(UUID(derived_id("reforge", parent, actor, request_key), version=4))
