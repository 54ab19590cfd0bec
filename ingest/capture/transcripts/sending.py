"""Sending an import's events in order, counting them, and remembering how far each transcript has got."""

import zlib
from collections import Counter, deque
from concurrent.futures import Future, ThreadPoolExecutor
from contextlib import closing, suppress
from itertools import islice
from pathlib import Path
from typing import Self

import msgspec

from ingest.capture.client import Client
from ingest.capture.private_files import home_folder, write_private
from ingest.capture.transcripts.discovery import Transcript
from ingest.events.base import Observation
from ingest.events.conversation import PROMPT, Log
from ingest.events.delivery import Delivery, Receipt
from ingest.events.fields import derived_id
from ingest.events.files import Commit, Edit
from ingest.limits import MAX_REQUEST_BYTES

# Raise this when the adapters learn to find more in a transcript, so that every file is read again
# and what an older edition got wrong is corrected.
EDITION = 5

_BATCH_EVENTS = 1000
_BATCH_BYTES = 2 * 1024 * 1024
_BATCHES_AHEAD = 4  # so that neither side waits when the other pauses
_MAX_EVENT_BYTES = MAX_REQUEST_BYTES - _BATCH_BYTES - 1024
_NOTHING_STORED = Receipt(space="", stored=0, duplicates=[], skipped=[])

_encode = msgspec.msgpack.Encoder().encode


class Report(msgspec.Struct):
    """What an import added to the log, and what it could not."""

    transcripts: int = 0  # files found, whether or not they held anything new
    sessions: int = 0
    prompts: int = 0
    edits: int = 0
    new_events: int = 0
    corrected_events: int = 0  # that an older importer had read otherwise
    completed_edits: int = 0  # fragments that a clone made exact
    commits: int = 0  # that a clone added or completed
    skipped_lines: int = 0
    skipped_events: int = 0  # turned down by the server
    skipped_checkpoints: int = 0  # Entire's, that are damaged or not in the clone
    left_out_events: int = 0  # by the caller's choice
    skip_reasons: Counter[str] = msgspec.field(default_factory=Counter)
    linked_folders: list[str] = []  # found to be copies of a clone at hand
    passed_over: list[str] = []  # a sentence for each file that was not imported

    def note_skip(self, reason: str) -> None:
        known = reason in self.skip_reasons or len(self.skip_reasons) < 20
        self.skip_reasons[reason if known else "other reasons"] += 1


class Bookmark(msgspec.Struct, frozen=True):
    """The server has acknowledged everything in the first `lines` lines, whose CRC is `checksum`."""

    lines: int = 0
    checksum: int = 0
    finished: tuple[int, int] | None = None  # the stamp of a file that was read to its end


class Bookmarks:
    """How much of each transcript a log already holds. Losing this costs time and nothing else.

    There is one small file for each transcript, so that imports can run side by side.
    """

    def __init__(self, destination: str, author: str | None) -> None:
        self._folder = Path(home_folder(), "imports", derived_id(str(EDITION), destination, author or ""))

    def is_finished(self, name: Path, stamp: tuple[int, int]) -> bool:
        return self._load(name).finished == stamp

    def lines_sent(self, transcript: Transcript) -> int:
        """How many lines need not be sent again: none, if the file no longer begins as it did."""
        bookmark, checksum = self._load(transcript.name), 0
        with closing(transcript.adapter.lines(transcript.path)) as lines:
            for line in islice(lines, max(bookmark.lines, 0)):
                checksum = zlib.crc32(line, checksum)
        return bookmark.lines if checksum == bookmark.checksum else 0

    def save(self, path: Path, bookmark: Bookmark) -> None:
        with suppress(OSError):
            write_private(str(self._file(path)), msgspec.json.encode(bookmark))

    def _load(self, path: Path) -> Bookmark:
        try:
            return msgspec.json.decode(self._file(path).read_bytes(), type=Bookmark)
        except (OSError, ValueError):
            return Bookmark()

    def _file(self, path: Path) -> Path:
        return self._folder / derived_id(path.as_uri())


class _Batch(msgspec.Struct):
    deliveries: list[Delivery] = []
    paths: list[Path] = []
    encoded: list[msgspec.Raw] = []
    size: int = 0
    bookmarks: dict[Path, Bookmark] = {}  # true once this batch is acknowledged


class Sender:
    """A context that ends when the server has acknowledged everything, or at once on an error."""

    def __init__(
        self, client: Client, bookmarks: Bookmarks, report: Report, *, is_from_git: bool = False
    ) -> None:
        self._is_from_git = is_from_git
        self._client, self._bookmarks, self._report = client, bookmarks, report
        self._thread = ThreadPoolExecutor(1)
        self._batch = _Batch()
        self._under_way: deque[tuple[_Batch, Future[Receipt]]] = deque()
        self._sessions: set[str | None] = set()
        self._with_gaps: set[Path] = set()  # their bookmarks stay put, so a later import tries again

    def __enter__(self) -> Self:
        return self

    def __exit__(self, failure: object, *_: object) -> None:
        try:
            if failure is None:
                self._send(leaving=0)
        finally:
            self._thread.shutdown(cancel_futures=True)

    def add(self, path: Path, deliveries: list[Delivery], left_out: int) -> None:
        if left_out:
            self._report.left_out_events += left_out
            self._with_gaps.add(path)
        for delivery in deliveries:
            assert isinstance(delivery.event, Observation)
            delivery.event.edition = EDITION
            encoded = _encode(delivery)
            if len(encoded) > _MAX_EVENT_BYTES:
                self._skip(path, "an event larger than a request may be")
                continue
            batch = self._batch
            batch.deliveries.append(delivery)
            batch.paths.append(path)
            batch.encoded.append(msgspec.Raw(encoded))
            batch.size += len(encoded)
            if batch.size >= _BATCH_BYTES or len(batch.encoded) >= _BATCH_EVENTS:
                self._send(leaving=_BATCHES_AHEAD if batch.size < 2 * _BATCH_BYTES else 1)

    def reached(self, path: Path, bookmark: Bookmark) -> None:
        """Everything up to the bookmark has been added."""
        self._batch.bookmarks[path] = bookmark

    def _send(self, leaving: int) -> None:
        """Returns when no more than `leaving` batches are under way."""
        batch, self._batch = self._batch, _Batch()
        under_way = self._under_way
        previous = under_way[-1][1] if under_way else None
        under_way.append((batch, self._thread.submit(self._deliver, batch, previous)))
        while under_way and (len(under_way) > leaving or under_way[0][1].done()):
            batch, answer = under_way.popleft()
            self._acknowledged(batch, answer.result())

    def _deliver(self, batch: _Batch, previous: Future[Receipt] | None) -> Receipt:
        if previous:
            previous.result()  # after a failure, nothing more is tried
        return self._client.deliver(batch.encoded, may_correct=True) if batch.encoded else _NOTHING_STORED

    def _acknowledged(self, batch: _Batch, receipt: Receipt) -> None:
        for skipped in receipt.skipped:
            self._skip(batch.paths[skipped.index], skipped.reason)
        not_new = {*receipt.duplicates, *(skipped.index for skipped in receipt.skipped)}
        self._report.new_events += receipt.stored
        self._report.corrected_events += len(receipt.corrected)
        not_new.update(receipt.corrected)
        self._count([delivery for index, delivery in enumerate(batch.deliveries) if index not in not_new])
        for path, bookmark in batch.bookmarks.items():
            if path not in self._with_gaps:
                self._bookmarks.save(path, bookmark)

    def _count(self, new: list[Delivery]) -> None:
        report, events = self._report, [delivery.event for delivery in new]
        edits = sum(1 for event in events if type(event) is Edit)
        if self._is_from_git:
            report.completed_edits += edits
            report.commits += sum(1 for event in events if type(event) is Commit)
            return
        self._sessions.update([delivery.session_id for delivery in new])
        report.sessions = len(self._sessions)
        report.edits += edits
        report.prompts += sum(1 for event in events if type(event) is Log and event.event_type == PROMPT)

    def _skip(self, path: Path, reason: str) -> None:
        self._report.skipped_events += 1
        self._report.note_skip(reason)
        self._with_gaps.add(path)
