from typing import Annotated, Any
from uuid import UUID, uuid4

from msgspec import Meta, Struct
from msgspec.structs import asdict

from ingest.events.base import Place
from ingest.events.chronicles import ChronicleStarted
from ingest.events.fields import FilePath, Id
from ingest.events.ids import derived_id
from ingest.events.sessions import SessionDescribed
from ingest.log.sink import Sink
from projections.queries.chronicles.answers import OneChronicle
from projections.queries.chronicles.briefing import briefing_for
from projections.queries.scope import Scope
from projections.views.chronicles import chronicle_id

_REFORGED = " (reforged)"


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
