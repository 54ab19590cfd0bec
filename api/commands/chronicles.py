from typing import Annotated, ClassVar

from msgspec import Meta

from api.access.caller import Caller
from ingest.events.chronicles import (
    ChronicleDeleted,
    ChronicleEdited,
    ChronicleReported,
    ChronicleStarted,
    ChronicleStatus,
)
from ingest.events.fields import Id, Seconds
from ingest.events.sessions import SessionDescribed
from ingest.log.sink import Sink
from ingest.refusals import ForbiddenError, InvalidError
from projections.queries.chronicles.answers import OneChronicle, OneSession, get_chronicle
from projections.queries.chronicles.stored import StoredChronicle, stored_chronicle, stored_chronicles
from projections.queries.replies import Chronicle
from projections.queries.scope import Scope
from projections.queries.sessions import session_by_id, sessions_by_id

MOST_TEXT_CHARS, MOST_KEY_CHANGES, MOST_KEY_CHANGE_CHARS, MOST_TAGS = 100_000, 1000, 4096, 100

Text = Annotated[str, Meta(max_length=MOST_TEXT_CHARS)]
KeyChanges = Annotated[
    list[Annotated[str, Meta(max_length=MOST_KEY_CHANGE_CHARS)]], Meta(max_length=MOST_KEY_CHANGES)
]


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
