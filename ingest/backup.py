"""Exports the log, the tokens and the tiers as JSON Lines, and restores an export into an empty database.

The first line is a `Header`, and the last a `Trailer` whose checksum proves the rest whole. A restore is one
transaction. It keeps positions and keys as they were, and so every id stays the same.
"""

import re
from codecs import BOM_UTF8
from collections import Counter
from collections.abc import Callable, Iterable, Iterator, Mapping
from contextlib import suppress
from datetime import datetime
from hashlib import sha256
from importlib.metadata import version
from typing import IO, Any, Literal, NamedTuple
from uuid import UUID

import asyncpg
import msgspec
from msgspec import Raw, Struct

from ingest.events.kinds import DECODERS, JSON_DECODERS
from ingest.limits import MAX_REQUEST_BYTES
from ingest.log.reader import BATCH_BYTES, BATCH_EVENTS, read_head, read_log
from sql.connections import VALUES_REJECTED, Connection, Lock, Pool
from sql.errors import BackstoryError
from sql.statements import statements_beside

SQL = statements_beside(__file__)
FORMAT = 1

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


class Line(Struct, tag_field="type", omit_defaults=True, gc=False):
    pass


class Header(Line, tag="backstory_export"):
    format: int
    version: str  # of the Backstory that wrote it
    head: int


class Token(Line, tag="token"):
    hash: bytes
    name: str
    role: Literal["reader", "writer", "admin"]
    spaces: list[str]
    created_at: datetime
    revoked_at: datetime | None


class Tier(Line, tag="tier"):
    space: str
    tier: Literal["free", "pro"]


class Closed(Line, tag="closed"):
    """An erased part of a session, which may not be recorded again."""

    space: str
    session_hash: bytes
    marker: bytes
    until: datetime


class Entry(Line, tag="event"):
    position: int
    key: UUID
    space: str
    actor: str
    session: str | None
    happened_at: datetime
    recorded_at: datetime
    kind: str
    version: int
    body: Raw = Raw()
    msgpack: bytes | None = None  # stands in for a body that JSON cannot carry exactly


class Trailer(Line, tag="end"):
    events: int
    sha256: str  # of all earlier lines, each with a line feed


Record = Header | Token | Tier | Closed | Entry | Trailer

_json = msgspec.json.Encoder()
_pack = msgspec.msgpack.Encoder().encode


async def export_log(pool: Pool, output: Callable[[bytes], None]) -> Trailer:
    """Writes one moment's state of the database, while it goes on taking writes."""
    digest = sha256()
    events = 0

    def write(records: list[Line]) -> None:
        lines = _json.encode_lines(records)
        digest.update(lines)
        output(lines)

    async with (
        pool.acquire() as connection,
        connection.transaction(isolation="repeatable_read", readonly=True),
    ):
        write([Header(FORMAT, version("backstory"), await read_head(connection))])
        for query, kind in (("tokens", Token), ("tiers", Tier), ("closed", Closed)):
            async for row in connection.cursor(SQL[query], prefetch=1000):
                write([kind(*row)])
        async for rows in read_log(connection):
            write([_entry(row) for row in rows])
            events += len(rows)
    trailer = Trailer(events, digest.hexdigest())
    write([trailer])
    return trailer


def _entry(row: asyncpg.Record) -> Entry:
    position, key, space, actor, session, at, recorded_at, body, kind, event_version = row
    entry = Entry(position, key, space, actor, session, at, recorded_at, kind, event_version)
    with suppress(KeyError, ValueError, TypeError):
        readable = _json.encode(DECODERS[kind].decode(body))
        if _pack(JSON_DECODERS[kind].decode(readable)) == body:
            entry.body = msgspec.Raw(readable)
            return entry
    entry.msgpack = body
    return entry


_LONGEST_LINE = 8 * MAX_REQUEST_BYTES  # JSON spells a control character in six bytes
_decode = msgspec.json.Decoder(Record).decode


class DamagedExportError(BackstoryError):
    def __init__(self, cause: str) -> None:
        super().__init__(f"The export is damaged ({cause}), so nothing was restored; use another copy.")


def read_export(source: IO[bytes]) -> Iterator[Token | Tier | Closed | Entry]:
    """What it yields is unproven until it has ended."""
    lines = _lines(source)
    _, first = next(lines, (0, b""))
    first = first.removeprefix(BOM_UTF8)
    _check_header(first)
    digest = sha256(first + b"\n")
    for number, line in lines:
        try:
            record = _decode(line)
        except (ValueError, RecursionError):
            raise DamagedExportError(f"line {number:,} is cut off or garbled") from None
        if isinstance(record, Header):
            raise DamagedExportError(f"another export starts at line {number:,}")
        if isinstance(record, Trailer):
            if record.sha256 != digest.hexdigest():
                raise DamagedExportError("its lines do not match its checksum")
            if next(lines, None):
                raise DamagedExportError(f"more follows its end at line {number:,}")
            return
        digest.update(line + b"\n")
        yield record
    raise DamagedExportError("it is cut off before its last line")


def _lines(source: IO[bytes]) -> Iterator[tuple[int, bytes]]:
    for number, line in enumerate(iter(lambda: source.readline(_LONGEST_LINE), b""), 1):
        if stripped := line.strip():
            yield number, stripped


def _check_header(line: bytes) -> None:
    try:
        header = msgspec.json.decode(line, type=Header)
    except (ValueError, RecursionError):
        raise BackstoryError(
            "This is not a file that `backstory export` wrote; if it is compressed, unpack it first."
        ) from None
    # An older Backstory would silently drop the fields that it does not know.
    if header.format > FORMAT or _release(header.version) > _release(version("backstory")):
        raise BackstoryError(f"Backstory {header.version} wrote this export; upgrade this one to restore it.")


def _release(text: str) -> list[int]:
    return [int(number) for number in re.findall(r"\d{1,9}", text)[:3]]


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
                await connection.execute(SQL["close"], *closed)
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
