"""Edits as the view holds them, for the queries that build on them."""

from collections.abc import Sequence
from datetime import datetime

import asyncpg
import msgspec

from ingest.events.files import Edit
from ingest.patches import unified_diff
from projections.scope import BEGINNING, END, Scope, queries_beside
from projections.views.files.view import File, file_at
from projections.views.sessions.queries import terminal_filter

SQL = queries_beside(__file__)
_decode = msgspec.msgpack.Decoder(Edit).decode


class StoredChange(msgspec.Struct, gc=False):
    id: str
    position: int
    at: datetime
    until: datetime
    actor: str
    session: str | None
    edit: Edit

    @classmethod
    def of(cls, row: asyncpg.Record) -> "StoredChange":
        """From the columns of `change_columns`, in their order."""
        return cls(row[0], row[1], row[2], row[3], row[4], row[5], _decode(row[6]))

    @property
    def file(self) -> File:
        return file_at(self.edit.path)

    def diff(self, scope: Scope) -> str | None:
        diff = self.edit.diff if self.edit.patch is None else unified_diff(self.edit.patch)
        return None if diff is None else scope.reveal(diff, self.actor).decode(errors="replace")


async def changes_by_id(scope: Scope, ids: Sequence[str]) -> dict[str, StoredChange]:
    rows = await scope.fetch(SQL["by_id"], ids=ids) if ids else ()
    return {row["id"]: StoredChange.of(row) for row in rows}


async def change_rows(
    scope: Scope,
    query: str,
    *,
    files: Sequence[int] | None = None,
    session: str | None = None,
    terminal: str | None = None,
    since: datetime = BEGINNING,
    before: datetime = END,
    before_position: int = 2**63 - 1,
    limit: int | None = None,
) -> list[asyncpg.Record]:
    """Runs `newest_first`, `oldest_first`, `first_of_each_file` or `last_of_each_file`."""
    return await scope.fetch(
        SQL[query],
        **await terminal_filter(scope, terminal),
        files=files,
        session=session,
        since=since,
        before=before,
        before_position=before_position,
        limit=limit,
    )
