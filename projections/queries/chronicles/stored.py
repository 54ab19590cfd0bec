"""Chronicles as the view holds them: where they stand, and what was written in them."""

from collections.abc import Sequence
from datetime import datetime
from typing import Any, NamedTuple

import msgspec

from ingest.refusals import NotFoundError
from projections.queries.replies import Session
from projections.queries.scope import END, Scope, queries_beside
from projections.queries.work import Stretch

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
