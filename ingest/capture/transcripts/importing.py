"""Importing transcripts: find them, read each session's files, and send what the log lacks."""

import os
import zlib
from collections.abc import Callable, Iterable
from pathlib import Path

from ingest.capture.client import Client
from ingest.capture.transcripts.adapter import Adapter, UnknownRecordError
from ingest.capture.transcripts.discovery import Transcript, find_sessions, unreadable
from ingest.capture.transcripts.lines import FILE_ERRORS, LINE_ERRORS, read_lines
from ingest.capture.transcripts.sending import Bookmark, Bookmarks, Report, Sender
from ingest.events.delivery import Delivery

_STRETCH_BYTES = 1024 * 1024

Select = Callable[[list[Delivery]], list[Delivery]]


def import_transcripts(
    paths: Iterable[str | os.PathLike[str]],
    client: Client,
    select: Select = list,
    on_progress: Callable[[int, int], object] = lambda done, total: None,
) -> Report:
    """Import files, each with its subagents, and folders. Progress is in bytes.

    Only deliveries that `select` returns are sent; the others are offered again by the next import.
    Each has a `timestamp` and, where the transcript names a folder, `event.place.cwd`.
    """
    report = Report()
    sessions = find_sessions(map(Path, paths), report.passed_over)
    report.transcripts = sum(map(len, sessions))
    bookmarks = Bookmarks(client.destination())
    with Sender(client, bookmarks, report) as sender:
        _Reading(sender, bookmarks, report, select, on_progress).read_all(sessions)
    return report


class _Reading:
    """A file that has grown is parsed from its start, for context, but only its new lines are sent."""

    def __init__(
        self,
        sender: Sender,
        bookmarks: Bookmarks,
        report: Report,
        select: Select,
        on_progress: Callable[[int, int], object],
    ) -> None:
        self._sender, self._bookmarks, self._report = sender, bookmarks, report
        self._select, self._on_progress = select, on_progress
        self._out: list[Delivery] = []
        self._done = self._total = 0

    def read_all(self, sessions: list[list[Transcript]]) -> None:
        self._total = sum(transcript.size for files in sessions for transcript in files)
        for files in sessions:
            adapter = files[0].adapter(self._out, [transcript.header for transcript in files])
            changed = {transcript.path for transcript in files if not self._bookmarks.is_finished(transcript)}
            for transcript in files:
                # Subagents take their prompts from the session's own file.
                if transcript.path in changed or (changed and not transcript.header.agent_id):
                    try:
                        self._read_file(adapter, transcript)
                    except FILE_ERRORS as error:
                        self._send(transcript.path)
                        self._report.passed_over.append(unreadable(transcript.path, error))
                self._done += transcript.size
                self._on_progress(self._done, self._total)

    def _read_file(self, adapter: Adapter, transcript: Transcript) -> None:
        path, out = transcript.path, self._out
        sent = self._bookmarks.lines_sent(transcript)
        lines = checksum = position = marked = 0
        adapter.begin_file(transcript.header)
        for line in read_lines(path):
            is_new, is_whole = lines >= sent, line.endswith(b"\n")
            try:
                adapter.read(line)
            except (*LINE_ERRORS, UnknownRecordError) as error:
                if is_new and is_whole:
                    self._skip_line(error)
            if not is_new:
                out.clear()
            if not is_whole:  # still being written, so its rest must not pass for a line
                break
            lines, checksum, position = lines + 1, zlib.crc32(line, checksum), position + len(line)
            if position - marked > _STRETCH_BYTES:
                marked = position
                if is_new:
                    self._send(path)
                    self._sender.reached(path, Bookmark(lines, checksum))
                self._on_progress(self._done + min(position, transcript.size), self._total)
        adapter.end_file()
        self._send(path)
        self._sender.reached(path, Bookmark(lines, checksum, (transcript.size, transcript.modified)))

    def _send(self, path: Path) -> None:
        selected = self._select(self._out)
        self._sender.add(path, selected, left_out=len(self._out) - len(selected))
        self._out.clear()

    def _skip_line(self, error: Exception) -> None:
        self._report.skipped_lines += 1
        unknown = isinstance(error, UnknownRecordError)
        self._report.note_skip(f"unknown record: {str(error)[:60]}" if unknown else "unreadable line")
