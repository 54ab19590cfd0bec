"""Finds the events that hold a text, and what each becomes. The text itself never goes to Postgres."""

from collections import defaultdict
from collections.abc import AsyncIterator, Sequence
from typing import NamedTuple

import asyncpg
import msgspec

from ingest.content.paths import file_name
from ingest.erasure.needle import Needle
from ingest.erasure.versions import dependent_events
from ingest.events.base import Event
from ingest.events.files import Checkpoint, Edit
from ingest.events.kinds import DECODERS
from ingest.log.reader import Recorded, decode_all, read_log, read_positions
from sql.connections import Connection

_FILE_KINDS = ("edit", "checkpoint")
_POSITIONS_AT_ONCE = 32  # an event may hold 32 MB


class Rewrite(NamedTuple):
    old: asyncpg.Record
    session: str | None
    body: bytes | None  # None when no valid event is left


class TextSearch:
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
        clean = event
        if hasattr(event, "without_content") and (dependent or self._needle.is_in_content(event)):
            clean = event.without_content()
        body = msgspec.msgpack.encode(self._needle.scrubbed(clean))
        if body == msgspec.msgpack.encode(event) and session == row["session"]:
            return None
        try:
            DECODERS[row["kind"]].decode(body)
        except msgspec.ValidationError:
            return Rewrite(row, None, None)
        return Rewrite(row, session, body)


def _file_of(recorded: Recorded[Edit | Checkpoint]) -> tuple[str, str]:
    return recorded.space, file_name(recorded.event.path)
