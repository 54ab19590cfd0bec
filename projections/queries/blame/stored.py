"""Replays as the `file_versions` view holds them, and the checks that they still fit the record.

A row has two parts. `replay` is the whole state, which can answer any question. `latest` is only the last
version, its lines' earlier forms and the last few prompts. It hardly grows with the file's past, and it is
enough while exact edits lead from it to the content that is asked about.
"""

import io
import pickle
from asyncio import gather
from collections import defaultdict
from datetime import datetime, timedelta, timezone
from functools import cache
from itertools import count
from pathlib import Path
from typing import Any

import msgspec
import zstandard

from ingest.events.fields import digest
from projections.queries.blame.fragments import Claim, Claims, Piece
from projections.queries.blame.lines import Line, telling_past, written
from projections.queries.blame.moves import Passage, Passages
from projections.queries.blame.pacing import paced, pause
from projections.queries.blame.record import Record
from projections.queries.blame.replay import Replay
from projections.queries.blame.turns import Turn
from projections.queries.changes import StoredChange
from projections.queries.files import Repository
from projections.queries.replies import EarlierName
from projections.queries.scope import Scope, Tier, queries_beside
from projections.views.changes import VIEW as CHANGES
from projections.views.files import file_at

SQL = queries_beside(__file__)
CHANNEL = "backstory_file_versions"
FEWEST_EDITS = 64  # fewer are replayed about as quickly as they are loaded
_LONGEST_NOTICE = 8000  # Postgres's limit
_CLASSES = (
    *(Replay, Turn, Passages, Passage, Line, Claims, Claim, Piece, EarlierName),
    *(object, list, range, defaultdict, datetime, timedelta, timezone),
)
_decode_latest = msgspec.msgpack.Decoder(tuple[list[StoredChange], set[str], bytes]).decode


class StoreRequest(msgspec.Struct, frozen=True):
    """Names a file whose blame was slow."""

    space: str
    tier: Tier
    repository: Repository
    path: str


async def ask_to_store(scope: Scope, repository: Repository, path: str) -> None:
    request = msgspec.json.encode(StoreRequest(scope.space, scope.tier, repository, path))
    if len(request) < _LONGEST_NOTICE:
        await scope.store(SQL["ask"], channel=CHANNEL, request=request.decode())


async def stored_replay(scope: Scope, record: Record, path: str) -> Replay | None:
    """The replay of the record's first edits, if one is stored for the file at `path`."""
    changes = record.changes
    if len(changes) < FEWEST_EDITS:
        return None
    for edits, total, body in await scope.fetch(SQL["replay"], **key_of(record, path), edits=len(changes)):
        if total == sum(change.position for change in changes[:edits]):
            return await paced(_unpickled, zstandard.decompress(body), changes)
    return None


async def stored_latest(scope: Scope, record: Record, path: str) -> tuple[Replay, Record] | None:
    """A replay without its past, and the edits since. The record need not be loaded."""
    for row in await scope.fetch(SQL["latest"], **key_of(record, path)):
        last = row["last_at"], row["last_position"]
        if row["is_current"] and (not record.until or last <= record.until):
            (replay, senders), tail = await gather(paced(_latest_in, row["latest"]), record.tail(last))
            tail.senders |= senders.union(row["senders"] or ())
            return replay, tail
    return None


def _latest_in(column: bytes) -> tuple[Replay, set[str]]:
    authors, senders, body = _decode_latest(zstandard.decompress(column))
    return _unpickled(body, authors), senders


def columns_of(record: Record, replay: Replay) -> dict[str, Any]:
    """What a row holds of a replay of the whole record."""
    pack = zstandard.ZstdCompressor(level=1, write_checksum=True).compress
    changes, latest = record.changes, None
    # The check of `latest` covers one file's edits and checkpoints, and nothing else.
    if not (record.sought or record.renamed_away or record.rests_on_commands):
        authors: list[StoredChange] = []
        body = _pickled(replay.without_past(record), authors, with_past=False)
        latest = pack(msgspec.msgpack.encode((authors, {change.actor for change in changes}, body)))
    return {
        "edits": len(changes),
        "position_sum": sum(change.position for change in changes),
        "last_at": changes[-1].at,
        "last_position": changes[-1].position,
        "lacking": sorted(record.lacking),
        "latest": latest,
        "replay": pack(_pickled(replay, changes, with_past=True)),
    }


def key_of(record: Record, path: str) -> dict[str, Any]:
    """The parameters that find a row: the copies of the file at `path`, and what else its replay took in."""
    copies = [file_at(other).id for other, name in record.files.items() if name == record.files[path]]
    inputs = sorted(record.recorded.items()), sorted(record.sought)
    return {"files": copies, "inputs": digest(repr(inputs)), "rules": _rules()}


@cache
def _rules() -> int:
    """Differs after any change to blame's code, whose objects the rows hold, or to the edits' view."""
    sources = [path.read_text(encoding="utf-8") for path in sorted(Path(__file__).parent.glob("*.py"))]
    return digest(repr((sources, CHANGES.version)))


def _pickled(replay: Replay, changes: list[StoredChange], *, with_past: bool) -> bytes:
    """Edits are written as their numbers in `changes`, which grows by those that it lacks.

    A line's earlier forms can nest deeper than `pickle` may recurse, so they follow in rounds.
    """
    numbers = {change.id: number for number, change in enumerate(changes)}
    unlinked: list[Line] = []
    [newest] = written([b""], None)

    class Pickler(pickle.Pickler):
        def reducer_override(self, part: Any) -> Any:
            if type(part) is StoredChange:
                if numbers.setdefault(part.id, len(changes)) == len(changes):
                    changes.append(part)
                return StoredChange, (numbers[part.id],)
            if type(part) is not Line:
                return NotImplemented
            pause()
            if part.earlier:
                unlinked.append(part)
            # A negative serial is older than that of any line in the process that reads it.
            older = msgspec.structs.replace(part, serial=part.serial - newest.serial, earlier=())
            return Line, msgspec.structs.astuple(older)

    pickler = Pickler(file := io.BytesIO())
    pickler.dump(replay)
    for depth in count():
        lines, unlinked, pasts = unlinked, [], []
        for line in lines:
            pause()
            pasts.append(line.earlier if with_past else telling_past(line, depth))
        pickler.dump((lines, pasts))
        if not lines:
            break
    return file.getvalue()


def _unpickled(body: bytes, changes: list[StoredChange]) -> Replay:
    """It builds only blame's own classes and plain values, so a forged row cannot run code."""
    makers: dict[str, Any] = {kind.__name__: kind for kind in _CLASSES}
    makers[StoredChange.__name__] = changes.__getitem__

    class Unpickler(pickle.Unpickler):
        def find_class(self, module: str, name: str) -> Any:
            return makers[name]

    unpickler = Unpickler(io.BytesIO(body))
    replay: Replay = unpickler.load()
    while (links := unpickler.load())[0]:
        pause()
        for line, earlier in zip(*links, strict=True):
            line.earlier = earlier
    return replay
