"""Sending deliveries in batches, in order, while later ones are being read."""

from collections import deque
from concurrent.futures import Future, ThreadPoolExecutor
from pathlib import Path
from typing import Self

import msgspec

from ingest.capture.client import Client
from ingest.capture.transcripts.report import Report
from ingest.capture.transcripts.resume import Mark, Marks
from ingest.events.conversation import PROMPT, Log
from ingest.events.delivery import Delivery, Receipt
from ingest.events.files import Edit
from ingest.limits import MAX_REQUEST_BYTES

_BATCH_EVENTS = 1000
_BATCH_BYTES = 2 * 1024 * 1024
_BATCHES_AHEAD = 4  # so that neither side waits when the other pauses
_MAX_EVENT_BYTES = MAX_REQUEST_BYTES - _BATCH_BYTES - 1024
_NOTHING_STORED = Receipt(space="", stored=0, duplicates=[], skipped=[])

_encode = msgspec.msgpack.Encoder().encode


class _Batch(msgspec.Struct):
    deliveries: list[Delivery] = []
    paths: list[Path] = []
    encoded: list[msgspec.Raw] = []
    size: int = 0
    marks: dict[Path, Mark] = {}  # true once this batch is acknowledged


class Sender:
    """A context that ends when the server has acknowledged everything, or at once on an error."""

    def __init__(self, client: Client, marks: Marks, report: Report) -> None:
        self._client, self._marks, self._report = client, marks, report
        self._thread = ThreadPoolExecutor(1)
        self._batch = _Batch()
        self._under_way: deque[tuple[_Batch, Future[Receipt]]] = deque()
        self._sessions: set[str | None] = set()
        self._with_gaps: set[Path] = set()  # their marks stay put, so a later import tries again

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

    def reached(self, path: Path, mark: Mark) -> None:
        """Everything up to the mark has been added."""
        self._batch.marks[path] = mark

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
        return self._client.deliver(batch.encoded) if batch.encoded else _NOTHING_STORED

    def _acknowledged(self, batch: _Batch, receipt: Receipt) -> None:
        for skipped in receipt.skipped:
            self._skip(batch.paths[skipped.index], skipped.reason)
        not_new = {*receipt.duplicates, *(skipped.index for skipped in receipt.skipped)}
        self._count([delivery for index, delivery in enumerate(batch.deliveries) if index not in not_new])
        for path, mark in batch.marks.items():
            if path not in self._with_gaps:
                self._marks.save(path, mark)

    def _count(self, new: list[Delivery]) -> None:
        report, events = self._report, [delivery.event for delivery in new]
        self._sessions.update([delivery.session_id for delivery in new])
        report.sessions = len(self._sessions)
        report.new_events += len(events)
        report.edits += sum(1 for event in events if type(event) is Edit)
        report.prompts += sum(1 for event in events if type(event) is Log and event.event_type == PROMPT)

    def _skip(self, path: Path, reason: str) -> None:
        self._report.skipped_events += 1
        self._report.note_skip(reason)
        self._with_gaps.add(path)
