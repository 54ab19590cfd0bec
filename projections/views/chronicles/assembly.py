"""A whole chronicle: what was written in it, and for the rest a draft from the record."""

from collections.abc import Sequence
from datetime import datetime
from decimal import Decimal
from typing import Any

from msgspec import Struct

from ingest.events.chronicles import ChronicleStatus
from projections.scope import Scope
from projections.views.chronicles import drafts
from projections.views.chronicles.conversations import LATEST_PROMPTS
from projections.views.chronicles.facts import Facts, facts_of
from projections.views.chronicles.kept import Kept, revisions
from projections.views.chronicles.stored import StoredChronicle, latest_chronicles
from projections.views.sessions.queries import sessions_by_id


class Chronicle(Struct, kw_only=True, frozen=True):
    id: str
    session_id: str
    status: ChronicleStatus
    title: str | None
    project: str | None
    repo: str | None
    branch: str | None
    model: str | None
    ai_tool: str | None
    folder: str | None
    config_snapshot: dict[str, Any]
    summary: str | None
    key_changes: list[str]
    unfinished_work: str | None
    token_usage: int
    cost: str | None
    duration_seconds: int
    tags: list[str]
    parent_chronicle_id: str | None
    created_at: datetime
    updated_at: datetime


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
        cost=None if facts.cost is None else _dollars(facts.cost),
        duration_seconds=written.get("duration_seconds", facts.seconds),
        tags=written.get("tags", []),
        parent_chronicle_id=stored.parent,
        created_at=stored.created_at,
        updated_at=stored.last_change(session),
    )


def _dollars(cost: Decimal) -> str:
    text = f"{cost:.6f}"
    return text[:-4] + text[-4:].rstrip("0")
