"""Changes the log in one transaction, which also notes that the views are still to be purged."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass
from datetime import datetime
from typing import Literal, NamedTuple

import msgspec

from ingest.erasure.needle import Needle
from ingest.erasure.text import Rewrite, TextSearch
from ingest.events.erasures import Erased, Erasure
from ingest.log.sink import Sink
from ingest.log.writer import Writer
from sql.connections import Connection, Pool
from sql.statements import statements_beside

SQL = statements_beside(__file__)
ACTOR = "backstory forget"

_ERASED = msgspec.msgpack.encode(Erased())
_FROM_TRANSCRIPT = msgspec.msgpack.encode("source") + msgspec.msgpack.encode("transcript")


@dataclass(frozen=True)
class Target:
    """One of a text, a session and a time, in one space or in all."""

    text: Needle | None = None
    session: str | None = None
    before: datetime | None = None
    space: str | None = None

    @property
    def by(self) -> Literal["text", "session", "date"]:
        return "text" if self.text else "session" if self.session else "date"


class Tally(NamedTuple):
    events: Counter[str]  # by space
    names: list[str]  # of the spaces and actors that hold the text, and keep it


async def count_matches(connection: Connection, target: Target) -> Tally:
    return await _tally(connection, target, erasing=False)


async def erase(connection: Connection, target: Target) -> Tally:
    async with connection.transaction():
        await connection.execute(SQL["begin"])
        tally = await _tally(connection, target, erasing=True)
        await connection.executemany(
            SQL["note"], [(space, target.by, events, target.before) for space, events in tally.events.items()]
        )
        await connection.execute(SQL["end"])
    return tally


async def record_erasures(pool: Pool) -> None:
    """Appends each erasure's event, once.

    `erase` cannot: a writer that holds the append lock with a duplicate of a changed row waits for it.
    """
    async with Writer.running(pool) as writer:
        for own_id, space, by, events, before in await pool.fetch(SQL["noted"]):
            erasure = Erasure(by=by, events=events, before=before)
            await Sink(writer, space, ACTOR).record(erasure, None, own_id=(own_id,))


async def drop_old_rows(pool: Pool) -> None:
    """Postgres keeps the old versions of changed rows, and samples of dropped tables, until a vacuum."""
    await pool.execute(SQL["vacuum"])


async def _tally(connection: Connection, target: Target, *, erasing: bool) -> Tally:
    if not target.text:
        chosen = target.space, target.session, target.before
        counts = await connection.fetch(SQL["count"], *chosen)
        if erasing:
            await connection.execute(SQL["close_chosen"], *chosen)
            await connection.execute(SQL["erase_chosen"], *chosen, _ERASED)
        return Tally(Counter({row["space"]: row["count"] for row in counts}), [])
    search = TextSearch(connection, target.text, target.space)
    events: Counter[str] = Counter()
    async for rewrites in search.rewrites():
        events.update(rewrite.old["space"] for rewrite in rewrites)
        if erasing:
            await _apply(connection, rewrites)
    return Tally(events, sorted(search.names))


async def _apply(connection: Connection, rewrites: Sequence[Rewrite]) -> None:
    # An import would bring what a hook recorded again, under other keys.
    live = [old for old, _, _ in rewrites if old["session"] and _FROM_TRANSCRIPT not in old["body"]]
    await connection.executemany(
        SQL["close_session"], {(old["space"], old["session"], _FROM_TRANSCRIPT) for old in live}
    )
    await connection.executemany(
        SQL["rewrite"], [(old["position"], session, body) for old, session, body in rewrites if body]
    )
    await connection.executemany(
        SQL["erase_one"], [(old["position"], _ERASED) for old, _, body in rewrites if not body]
    )
