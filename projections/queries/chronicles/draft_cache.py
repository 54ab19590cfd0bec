"""Chronicles that this process has put together, kept for as long as nothing behind them changes."""

from collections.abc import Sequence
from typing import Generic, TypeVar

import msgspec
from cachetools import LRUCache

from projections.queries.chronicles.stored import SQL, StoredChronicle
from projections.queries.scope import END, Scope
from projections.queries.work import commit_rows

_MOST_BYTES = 16 * 1024 * 1024

T = TypeVar("T")
Revision = tuple[object, ...]


class Kept(Generic[T]):
    def __init__(self) -> None:
        self._entries = LRUCache[tuple[str, str], tuple[Revision, T, int]](
            _MOST_BYTES, lambda entry: entry[2]
        )

    def get(self, scope: Scope, chronicle: str, revision: Revision | None) -> T | None:
        entry = self._entries.get((scope.space, chronicle))
        return entry[1] if entry and entry[0] == revision else None

    def keep(self, scope: Scope, chronicle: str, revision: Revision, value: T) -> None:
        if (size := len(msgspec.msgpack.encode((revision, value)))) < _MOST_BYTES // 100:
            self._entries[scope.space, chronicle] = revision, value, size


async def revisions(scope: Scope, stored: Sequence[StoredChronicle]) -> dict[str, Revision]:
    """All that each chronicle depends on. One that may not be kept has no revision."""
    if scope.horizon:  # the window moves by itself
        return {}
    sessions = [one.session for one in stored]
    # Past the head, some views may hold an event that others still lack.
    rows = await scope.fetch(SQL["revisions"], sessions=sessions, head=scope.freshness.head)
    of_session = {session: tuple(revision) for session, *revision in rows}
    # Other sessions, and git hooks with none, report commits too.
    commits: list[list[int]] = [[] for _ in stored]
    for number, _, position, body in await commit_rows(scope, sessions, [END] * len(stored)):
        commits[number] += position, hash(body)
    return {
        one.id: (one, of_session[one.session], made)
        for one, made in zip(stored, commits, strict=True)
        if one.session in of_session
    }
