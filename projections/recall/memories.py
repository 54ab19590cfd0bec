"""What was written down about some files: notes, and the chronicles of the sessions that edited them."""

from collections.abc import Sequence
from datetime import datetime
from typing import Literal

import asyncpg
import msgspec
from msgspec import Struct

from ingest.events.notes import Note
from ingest.ids import digest
from ingest.paths import file_name, normal_path
from projections.recall.intents import snippet
from projections.recall.stored import SQL, PathSearch
from projections.scope import Scope
from projections.views.chronicles.gists import gists_of
from projections.views.sessions.queries import Session

MOST_NOTES = 20
MOST_CHRONICLES = 5

_decode_note = msgspec.msgpack.Decoder(Note).decode


class Memory(Struct, kw_only=True, omit_defaults=True):
    id: str
    kind: Literal["note", "chronicle"]
    entity: str
    preview: str
    timestamp: datetime
    actor: str | None = None
    content: str | None = None  # a note that is longer than its preview, where one file was asked about
    session_id: str | None = None


async def memories_matching(
    scope: Scope, search: PathSearch, files: Sequence[int], sessions: Sequence[Session]
) -> list[Memory]:
    rows = await scope.fetch(SQL["notes_by_substring"], **search._asdict(), files=files, most=MOST_NOTES)
    return [*(_note(row, whole=False) for row in rows), *await _chronicles(scope, sessions)]


async def memories_of_file(
    scope: Scope, wanted: str, files: Sequence[int], sessions: Sequence[Session], since: datetime
) -> list[Memory]:
    path = normal_path(wanted)
    rows = await scope.fetch(
        SQL["notes_by_path"],
        name=digest(file_name(path)),
        path=path,
        files=files,
        since=since,
        most=MOST_NOTES,
    )
    return [*(_note(row, whole=True) for row in rows), *await _chronicles(scope, sessions)]


def _note(row: asyncpg.Record, *, whole: bool) -> Memory:
    note = _decode_note(row["body"])
    preview = snippet(note.content)
    return Memory(
        id=str(row["id"]),
        kind="note",
        entity=note.entity,
        preview=preview,
        timestamp=row["at"],
        actor=row["actor"],
        content=note.content if whole and preview != note.content else None,
    )


async def _chronicles(scope: Scope, sessions: Sequence[Session]) -> list[Memory]:
    return [
        Memory(
            id=chronicle_id,
            kind="chronicle",
            entity=session.title or session.project or session.session_id,
            preview=snippet(text),
            timestamp=updated_at,
            session_id=session.session_id,
        )
        for chronicle_id, session, text, updated_at in await gists_of(scope, sessions[:MOST_CHRONICLES])
    ]
