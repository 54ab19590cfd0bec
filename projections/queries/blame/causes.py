"""The prompt, agent and commit behind each edit."""

from collections.abc import Iterable, Mapping
from typing import Any

from msgspec.structs import asdict

from projections.queries.blame.commits import commits_holding
from projections.queries.changes import StoredChange
from projections.queries.prompts import prompts_behind
from projections.queries.replies import Cause
from projections.queries.scope import Scope
from projections.queries.sessions import sessions_by_id
from projections.queries.wording import shortened
from projections.views.sessions import canonical_tool


async def causes_of(
    scope: Scope, edits: Iterable[StoredChange | None], files: Mapping[str, str], cut: int | None
) -> dict[int, dict[str, Any]]:
    """The fields of a `Cause`, by the `id()` of each edit and of None. Prompts stop at `cut` characters."""
    changes = list({id(change): change for change in edits if change}.values())
    prompts = await prompts_behind(scope, changes)
    vague = {change.session for change in changes if not (change.edit.ai_tool and change.edit.model)}
    sessions = await sessions_by_id(scope, vague) if vague else {}
    commits = await commits_holding(scope, changes, files)
    causes: dict[int, dict[str, Any]] = {id(None): dict.fromkeys(Cause.__struct_fields__)}
    for change, prompt in zip(changes, prompts, strict=True):
        session, text = sessions.get(change.session or ""), prompt.text if prompt else None
        cause = Cause(
            session_id=change.session,
            change_id=change.id,
            prompt=shortened(text, cut) if text and cut else text,
            actor=change.actor,
            ai_tool=canonical_tool(change.edit.ai_tool) or (session.ai_tool if session else None),
            model=change.edit.model or (session.model if session else None),
            commit=commits.get(change.id),
            timestamp=change.at,
        )
        causes[id(change)] = asdict(cause)
    return causes
