"""Replays as the `file_versions` view holds them, and the checks that they still fit the record.

A row has two parts. `replay` is the whole state, which can answer any question. `latest` is only the last
version, its lines' earlier forms and the last few prompts. It hardly grows with the file's past, and it is
enough while exact edits lead from it to the content that is asked about.
"""

import io
import pickle
from asyncio import gather
from collections import defaultdict
from collections.abc import Callable
from datetime import datetime, timedelta, timezone
from itertools import count
from pathlib import Path
from typing import Any, BinaryIO, TypeVar

import msgspec
import structlog
import zstandard
from msgspec.structs import astuple, replace

from ingest import content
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
from projections.views.provenance import VIEW as PROVENANCE

T = TypeVar("T")

SQL = queries_beside(__file__)
log = structlog.get_logger()
STORE_CHANNEL = "backstory_file_versions"
FEWEST_EDITS = 64  # fewer are replayed about as quickly as they are loaded
_MOST_EDITS = 5000  # for more only `latest` is stored, because writing the whole would take too much memory
_LONGEST_NOTICE = 8000  # Postgres's limit
_OWN_CLASSES = Replay, Turn, Passages, Passage, Line, Claims, Claim, Piece, EarlierName
_PLAIN_CLASSES = object, list, range, defaultdict, datetime, timedelta, timezone
_CLASSES = {kind.__name__: kind for kind in (*_OWN_CLASSES, *_PLAIN_CLASSES)}
# A row holds blame's own objects, and conclusions that its code drew, so it serves only that very code.
_SOURCES = *sorted(Path(__file__).parent.glob("*.py")), *sorted(Path(content.__file__).parent.glob("*.py"))
_RULES = digest(repr(([path.read_bytes() for path in _SOURCES], CHANGES.version, PROVENANCE.version)))
_decode_latest = msgspec.msgpack.Decoder(tuple[list[StoredChange], set[str], bytes]).decode


class StoreRequest(msgspec.Struct, frozen=True):
    """Names a file whose blame was slow."""

    space: str
    tier: Tier
    repository: Repository
    path: str


class DamagedRows:
    """How many rows a request passed over because they could not be read."""

    count = 0


async def ask_to_store(scope: Scope, repository: Repository, path: str) -> None:
    request = msgspec.json.encode(StoreRequest(scope.space, scope.tier, repository, path))
    if len(request) < _LONGEST_NOTICE:
        await scope.store(SQL["ask"], channel=STORE_CHANNEL, request=request.decode())


async def stored_replay(scope: Scope, record: Record, path: str) -> Replay | None:
    """The replay of the record's first edits, if one is stored for the file at `path`."""
    changes = record.changes
    if not FEWEST_EDITS <= len(changes) <= _MOST_EDITS:
        return None
    for edits, total, body in await scope.fetch(SQL["replay"], **key_of(record, path), edits=len(changes)):
        if total == sum(change.position for change in changes[:edits]):
            return await _loaded(scope, _unpickled, body, changes)
    return None


async def stored_latest(scope: Scope, record: Record, path: str) -> tuple[Replay, Record] | None:
    """A replay without its past, and the edits since. The record need not be loaded."""
    for row in await scope.fetch(SQL["latest"], **key_of(record, path)):
        last = row["last_at"], row["last_position"]
        if row["is_current"] and (not record.until or last <= record.until):
            latest, tail = await gather(_loaded(scope, _latest_in, row["latest"]), record.tail(last))
            if latest:
                replay, senders = latest
                tail.senders |= senders.union(row["senders"] or ())
                return replay, tail
    return None


async def _loaded(scope: Scope, load: Callable[..., T], *columns: Any) -> T | None:
    """None for a damaged row. The blame then replays the edits, as if none were stored."""
    try:
        return await paced(load, *columns)
    except Exception as error:  # unpickling can raise anything
        log.warning("unreadable file version", error=type(error).__name__)
        scope.memo(DamagedRows).count += 1
        return None


def _latest_in(column: bytes) -> tuple[Replay, set[str]]:
    authors, senders, body = _decode_latest(zstandard.decompress(column))
    return _unpickled(body, authors), senders


def is_storable(record: Record) -> bool:
    edits = len(record.changes)
    return edits >= FEWEST_EDITS and (edits <= _MOST_EDITS or _is_self_contained(record))


def _is_self_contained(record: Record) -> bool:
    """The check of `latest` covers one file's edits and checkpoints, and nothing else."""
    return not (record.sought or record.renamed_away or record.rests_on_commands)


def columns_of(record: Record, replay: Replay) -> dict[str, Any]:
    """What a row holds of a replay of the whole record."""
    changes, latest = record.changes, None
    if _is_self_contained(record):
        authors: list[StoredChange] = []
        body = _pickled(replay.without_past(record), authors, with_past=False)
        senders = {change.actor for change in changes}
        latest = _compressor().compress(msgspec.msgpack.encode((authors, senders, body)))
    return {
        "edits": len(changes),
        "position_sum": sum(change.position for change in changes),
        "last_at": changes[-1].at,
        "last_position": changes[-1].position,
        "lacking": sorted(record.lacking),
        "latest": latest,
        "replay": _pickled(replay, changes, with_past=True) if len(changes) <= _MOST_EDITS else b"",
    }


def _compressor() -> zstandard.ZstdCompressor:
    return zstandard.ZstdCompressor(write_checksum=True)


def key_of(record: Record, path: str) -> dict[str, Any]:
    """The parameters that find a row: the copies of the file at `path`, and what else its replay took in."""
    copies = [file_at(other).id for other, name in record.files.items() if name == record.files[path]]
    inputs = sorted(record.recorded.items()), sorted(record.sought)
    return {"files": copies, "inputs": digest(repr(inputs)), "rules": _RULES}


class _Pickler(pickle.Pickler):
    """Writes an edit as its number in `changes`, which grows by those that it lacks.

    It writes a line without its earlier forms, which can nest deeper than `pickle` may recurse.
    """

    def __init__(self, file: BinaryIO, changes: list[StoredChange]) -> None:
        super().__init__(file)
        self._changes, self._numbers = changes, {change.id: number for number, change in enumerate(changes)}
        self._next_serial = written([b""], None)[0].serial
        self.unlinked: list[Line] = []

    def reducer_override(self, part: Any) -> Any:
        if type(part) is StoredChange:
            if self._numbers.setdefault(part.id, len(self._changes)) == len(self._changes):
                self._changes.append(part)
            return StoredChange, (self._numbers[part.id],)
        if type(part) is not Line:
            return NotImplemented
        pause()
        if part.earlier:
            self.unlinked.append(part)
        # A negative serial is older than that of any line in the process that reads it.
        return Line, astuple(replace(part, serial=part.serial - self._next_serial, earlier=()))


def _pickled(replay: Replay, changes: list[StoredChange], *, with_past: bool) -> bytes:
    """The replay, then its lines' earlier forms, then those of these forms, and so on."""
    with io.BytesIO() as packed:
        with _compressor().stream_writer(packed, closefd=False) as file:
            pickler = _Pickler(file, changes)
            pickler.dump(replay)
            for depth in count():
                lines, pickler.unlinked, pasts = pickler.unlinked, [], []
                for line in lines:
                    pause()
                    pasts.append(line.earlier if with_past else telling_past(line, depth))
                pickler.dump((lines, pasts))
                if not lines:
                    break
        return packed.getvalue()


class _Unpickler(pickle.Unpickler):
    """Builds only blame's own classes and plain values, so a forged row cannot run code.

    Such a row can still set attributes of those classes, or fill the memory. So no request may supply one.
    """

    def __init__(self, file: BinaryIO, changes: list[StoredChange]) -> None:
        super().__init__(file)
        self._changes = changes

    def find_class(self, module: str, name: str) -> Any:
        return self._changes.__getitem__ if name == StoredChange.__name__ else _CLASSES[name]


def _unpickled(body: bytes, changes: list[StoredChange]) -> Replay:
    unpickler = _Unpickler(file := zstandard.open(io.BytesIO(body)), changes)
    replay = unpickler.load()
    while (links := unpickler.load())[0]:
        pause()
        for line, earlier in zip(*links, strict=True):
            line.earlier = earlier
    if file.read(1) or not isinstance(replay, Replay):  # the checksum is tested at the end
        raise pickle.UnpicklingError("the row holds no replay")
    return replay
