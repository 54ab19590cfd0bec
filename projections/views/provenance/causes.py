"""The prompt, agent and commit behind each edit."""

from collections.abc import Iterable, Mapping
from datetime import datetime
from typing import NamedTuple

from projections.excerpts import shortened
from projections.scope import Scope
from projections.views.changes.stored import StoredChange
from projections.views.logs.prompts import prompts_behind
from projections.views.provenance.commits import commits_holding
from projections.views.sessions.queries import sessions_by_id
from projections.views.sessions.view import canonical_tool


class Cause(NamedTuple):
    session_id: str | None = None
    change_id: str | None = None
    prompt: str | None = None
    actor: str | None = None
    ai_tool: str | None = None
    model: str | None = None
    commit: str | None = None
    timestamp: datetime | None = None


async def causes_of(
    scope: Scope, edits: Iterable[StoredChange | None], files: Mapping[str, str], cut: int | None
) -> dict[int, Cause]:
    """By the `id()` of each edit, and of None. Prompts are cut at `cut` characters."""
    changes = list({id(change): change for change in edits if change}.values())
    prompts = await prompts_behind(scope, changes)
    vague = {change.session for change in changes if not (change.edit.ai_tool and change.edit.model)}
    sessions = await sessions_by_id(scope, vague) if vague else {}
    commits = await commits_holding(scope, changes, files)
    causes = {id(None): Cause()}
    for change, prompt in zip(changes, prompts, strict=True):
        session, text = sessions.get(change.session or ""), prompt.text if prompt else None
        causes[id(change)] = Cause(
            change.session,
            change.id,
            shortened(text, cut) if text and cut else text,
            change.actor,
            canonical_tool(change.edit.ai_tool) or (session.ai_tool if session else None),
            change.edit.model or (session.model if session else None),
            commits.get(change.id),
            change.at,
        )
    return causes
