"""Loads an export in one transaction. Positions and keys stay as they were, and so every id does."""

from collections import Counter
from collections.abc import Iterable, Mapping
from typing import Any, NamedTuple

import asyncpg
import msgspec

from ingest.backup.export import Closed, DamagedExportError, Entry, Tier, Token
from ingest.events.kinds import JSON_DECODERS
from ingest.log.reader import BATCH_BYTES, BATCH_EVENTS, read_head
from sql.connections import VALUES_REJECTED, Connection, Lock
from sql.errors import BackstoryError
from sql.statements import statements_beside

SQL = statements_beside(__file__)

_COLUMNS = (
    "position",
    "key",
    "space",
    "actor",
    "session",
    "happened_at",
    "recorded_at",
    "kind",
    "version",
    "body",
)
_pack = msgspec.msgpack.Encoder().encode


class Renaming:
    def __init__(self, what: str, names: Mapping[str, str]) -> None:
        self._what, self._names = what, names
        self._seen: set[str] = set()

    def __call__(self, name: str) -> str:
        self._seen.add(name)
        return self._names.get(name, name)

    def require_all_used(self) -> None:
        if unused := sorted(self._names.keys() - self._seen):
            known = ", ".join(sorted(self._seen - {""})[:20])
            raise BackstoryError(
                f"The export has no {self._what} {unused[0]!r}, so nothing was restored; it has {known}."
            )


class Restored(NamedTuple):
    events: Counter[str]  # by space
    tokens: int


async def restore_log(
    connection: Connection, records: Iterable[Token | Tier | Closed | Entry], space: Renaming, actor: Renaming
) -> Restored:
    try:
        async with connection.transaction():
            await connection.execute(SQL["hold_writers"], Lock.APPEND)
            if await read_head(connection):
                raise BackstoryError(
                    "This database holds events already; restore into an empty one, "
                    "named by BACKSTORY_DATABASE_URL or a new BACKSTORY_HOME."
                )
            restored = await _load(connection, records, space, actor)
            space.require_all_used()
            actor.require_all_used()
            return restored
    except asyncpg.UniqueViolationError as error:
        if error.constraint_name == "events_pkey":
            raise DamagedExportError("an event is in it twice") from None
        raise BackstoryError(
            "Two spaces with one new name hold the same record, so nothing was restored; keep them apart."
        ) from None
    except (*VALUES_REJECTED, OverflowError) as error:
        raise DamagedExportError(f"Postgres cannot store it: {type(error).__name__}") from None


async def _load(
    connection: Connection, records: Iterable[Token | Tier | Closed | Entry], space: Renaming, actor: Renaming
) -> Restored:
    events: Counter[str] = Counter()
    rows: list[tuple[Any, ...]] = []
    size = tokens = 0
    for record in records:
        match record:
            case Entry():
                rows.append(_row(record, space, actor))
                events[rows[-1][2]] += 1
                size += len(rows[-1][-1])
            case Token():
                await connection.execute(SQL["token"], *_renamed_token(record, space, actor))
                tokens += 1
            case Tier():
                await connection.execute(SQL["tier"], space(record.space), record.tier)
            case Closed():
                closed = space(record.space), record.session_hash, record.marker, record.until
                await connection.execute(SQL["closed"], *closed)
        if len(rows) >= BATCH_EVENTS or size >= BATCH_BYTES:
            await _copy(connection, rows)
            rows, size = [], 0
    await _copy(connection, rows)
    return Restored(events, tokens)


async def _copy(connection: Connection, rows: list[tuple[Any, ...]]) -> None:
    await connection.copy_records_to_table("events", schema_name="log", columns=_COLUMNS, records=rows)


def _row(entry: Entry, space: Renaming, actor: Renaming) -> tuple[Any, ...]:
    try:
        body = _pack(JSON_DECODERS[entry.kind].decode(entry.body)) if entry.msgpack is None else entry.msgpack
    except (KeyError, ValueError, OverflowError, RecursionError):
        raise DamagedExportError(f"event {entry.position:,} is garbled") from None
    return (
        entry.position,
        entry.key,
        space(entry.space),
        actor(entry.actor),
        entry.session,
        entry.happened_at,
        entry.recorded_at,
        entry.kind,
        entry.version,
        body,
    )


def _renamed_token(token: Token, space: Renaming, actor: Renaming) -> tuple[Any, ...]:
    """A token goes on reaching the history that it reached, whatever that is now called."""
    name = actor(token.name)
    spaces = [other for other in dict.fromkeys(map(space, (token.name, *token.spaces))) if other != name]
    return token.hash, name, token.role, spaces, token.created_at, token.revoked_at
