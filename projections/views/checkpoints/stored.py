"""Checkpoints as the view holds them. Their content is fetched only when it is needed."""

from collections.abc import Sequence
from datetime import datetime
from typing import NamedTuple

import msgspec

from ingest.events.files import Checkpoint
from projections.scope import Scope, queries_beside
from projections.views.files.view import File, file_at
from projections.views.sessions.queries import terminal_filter

SQL = queries_beside(__file__)
_decode = msgspec.msgpack.Decoder(Checkpoint).decode


class StoredCheckpoint(NamedTuple):
    position: int
    at: datetime
    actor: str
    session: str | None
    change_id: str | None
    path: str
    checkpoint_type: str
    git_ref: str | None
    hash: str | None  # None when it has no content

    @property
    def file(self) -> File:
        return file_at(self.path)

    async def content(self, scope: Scope) -> bytes | None:
        return (await contents_by_hash(scope, [self])).get(self.hash or "")


async def contents_by_hash(scope: Scope, checkpoints: Sequence[StoredCheckpoint]) -> dict[str, bytes]:
    if not checkpoints:
        return {}
    files, times, positions = zip(*((c.file.id, c.at, c.position) for c in checkpoints), strict=True)
    rows = await scope.fetch(SQL["contents"], files=files, times=times, positions=positions)
    return {digest: content for digest, body in rows if (content := content_in(body)) is not None}


def content_in(body: bytes) -> bytes | None:
    return _decode(body).content


async def find_checkpoints(
    scope: Scope,
    *,
    files: Sequence[int] | None = None,
    session: str | None = None,
    terminal: str | None = None,
) -> list[StoredCheckpoint]:
    """Oldest first."""
    filters = await terminal_filter(scope, terminal)
    rows = await scope.fetch(SQL["find"], **filters, files=files, session=session)
    return [StoredCheckpoint(*row) for row in rows]
