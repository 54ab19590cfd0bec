"""A few words on each of some sessions, which take far less of the record than their whole chronicles."""

from collections.abc import Sequence
from datetime import datetime
from typing import NamedTuple

from projections.scope import Scope
from projections.views.chronicles import drafts
from projections.views.chronicles.assembly import chronicles_from
from projections.views.chronicles.conversations import conversations_of
from projections.views.chronicles.stored import latest_chronicles
from projections.views.sessions.queries import Session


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
