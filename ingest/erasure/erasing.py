"""Changes the log in one transaction, which also notes that the views are still to be purged."""

from collections import Counter, defaultdict
from collections.abc import AsyncIterator, Sequence
from dataclasses import dataclass
from datetime import datetime
from typing import Literal, NamedTuple

import asyncpg
import msgspec

from ingest.content.paths import file_name
from ingest.erasure.needle import Needle, dependent_events
from ingest.events.base import Erased, Erasure, Event
from ingest.events.files import Checkpoint, Edit
from ingest.events.kinds import DECODERS
from ingest.log.reader import Recorded, decode_all, read_log, read_positions
from ingest.log.sink import Sink
from ingest.log.writer import Writer
from sql.connections import Connection, Pool
from sql.errors import BackstoryError
from sql.statements import statements_beside

SQL = statements_beside(__file__)
ACTOR = "backstory forget"

_ERASED = msgspec.msgpack.encode(Erased())
_FROM_TRANSCRIPT = msgspec.msgpack.encode("source") + msgspec.msgpack.encode("transcript")
_FILE_KINDS = ("edit", "checkpoint")
_POSITIONS_AT_ONCE = 32  # an event may hold 32 MB


class Rewrite(NamedTuple):
    old: asyncpg.Record
    session: str | None
    body: bytes | None  # None when no valid event is left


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
    sessions: set[str]  # that lose whole events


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


async def close_sessions(pool: Pool, target: Target, sessions: set[tuple[str, str]]) -> None:
    """Closes sessions whose events were erased from the spool, so that no import brings those back."""
    marker = _FROM_TRANSCRIPT if target.text else b""
    await pool.executemany(SQL["close_session"], [(*session, marker, target.before) for session in sessions])


async def whole_session_id(pool: Pool, start: str, space: str | None, waiting: set[str]) -> str:
    """The session that a user means by the start of its id. Those `waiting` are only in the spool."""
    if await pool.fetchval(SQL["was_closed"], start):  # once it is erased, its id must not name another
        return start
    found = {row[0] for row in await pool.fetch(SQL["sessions_from"], space, start)}
    found |= {session for session in waiting if session.startswith(start)}
    if len(found) > 1 and start not in found:
        listed = ", ".join(sorted(found))
        raise BackstoryError(f"Several sessions start with {start}; give more of the id: {listed}")
    return min(found, default=start)


async def record_erasures(pool: Pool) -> None:
    """Appends an event for each erasure that has none yet.

    `erase` cannot do this in its own transaction. A writer may hold the append lock while it waits for a row
    that `erase` has changed, and the two would deadlock.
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
        sessions = {session for row in counts for session in row["sessions"] if session}
        return Tally(Counter({row["space"]: row["count"] for row in counts}), [], sessions)
    search = TextSearch(connection, target.text, target.space)
    events: Counter[str] = Counter()
    async for rewrites in search.rewrites():
        events.update(rewrite.old["space"] for rewrite in rewrites)
        if erasing:
            await _apply(connection, rewrites)
    return Tally(events, sorted(search.names), set())


async def _apply(connection: Connection, rewrites: Sequence[Rewrite]) -> None:
    # An import would bring what a hook recorded again, under other keys.
    live = [old for old, _, _ in rewrites if old["session"] and _FROM_TRANSCRIPT not in old["body"]]
    await connection.executemany(
        SQL["close_session"], {(old["space"], old["session"], _FROM_TRANSCRIPT, None) for old in live}
    )
    await connection.executemany(
        SQL["rewrite"], [(old["position"], session, body) for old, session, body in rewrites if body]
    )
    await connection.executemany(
        SQL["erase_one"], [(old["position"], _ERASED) for old, _, body in rewrites if not body]
    )


class TextSearch:
    """Finds the events that hold a text, and what each becomes. The text itself never goes to Postgres."""

    def __init__(self, connection: Connection, needle: Needle, space: str | None) -> None:
        self._connection, self._needle, self._space = connection, needle, space
        self.names: set[str] = set()  # spaces and actors that hold the text

    async def rewrites(self) -> AsyncIterator[list[Rewrite]]:
        suspects, files = await self._find_clues()
        dependent: set[int] = set()
        for positions in await self._histories(files):
            history = decode_all(await read_positions(self._connection, positions))
            dependent |= dependent_events(self._needle, {r.position: r.event for r in history})
        chosen = sorted(suspects | dependent)
        for start in range(0, len(chosen), _POSITIONS_AT_ONCE):
            rows = await read_positions(self._connection, chosen[start : start + _POSITIONS_AT_ONCE])
            events = {recorded.position: recorded.event for recorded in decode_all(rows)}
            rewrites = (self._rewrite(row, events.get(row[0]), row[0] in dependent) for row in rows)
            yield [rewrite for rewrite in rewrites if rewrite]

    async def _find_clues(self) -> tuple[set[int], set[tuple[str, str]]]:
        suspects: set[int] = set()
        files: set[tuple[str, str]] = set()
        names: set[str] = set()
        has_clue = self._needle.has_clue_in
        async for rows in self._batches():
            names.update(row[column] for row in rows for column in ("space", "actor"))
            found = [
                row for row in rows if has_clue(row["body"]) or has_clue((row["session"] or "").encode())
            ]
            files.update(map(_file_of, self._file_events(found)))
            suspects.update(row["position"] for row in found)
        self.names = set(filter(self._needle.is_in, names))
        return suspects, files

    async def _histories(self, files: set[tuple[str, str]]) -> list[list[int]]:
        """Files are told apart by name alone, so that clones and worktrees count as one."""
        positions = defaultdict(list)
        if files:
            async for rows in self._batches():
                for recorded in self._file_events(rows):
                    if (file := _file_of(recorded)) in files:
                        positions[file].append(recorded.position)
        return list(positions.values())

    async def _batches(self) -> AsyncIterator[list[asyncpg.Record]]:
        async for rows in read_log(self._connection):
            yield [row for row in rows if self._space in (None, row["space"])]

    @staticmethod
    def _file_events(rows: Sequence[asyncpg.Record]) -> list[Recorded[Edit | Checkpoint]]:
        return decode_all([row for row in rows if row["kind"] in _FILE_KINDS])

    def _rewrite(self, row: asyncpg.Record, event: Event | None, dependent: bool) -> Rewrite | None:
        session = self._needle.scrubbed(row["session"])
        if event is None:
            return Rewrite(row, None, None) if self._needle.is_in(row["body"]) else None
        body = msgspec.msgpack.encode(self._needle.scrubbed(self._needle.without_content(event, dependent)))
        if body == msgspec.msgpack.encode(event) and session == row["session"]:
            return None
        try:
            DECODERS[row["kind"]].decode(body)
        except msgspec.ValidationError:
            return Rewrite(row, None, None)
        return Rewrite(row, session, body)


def _file_of(recorded: Recorded[Edit | Checkpoint]) -> tuple[str, str]:
    return recorded.space, file_name(recorded.event.path)
