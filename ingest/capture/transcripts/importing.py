"""Importing transcripts: find them, read each session's files, and send what the log lacks."""

import os
import zlib
from collections.abc import Callable, Iterable
from pathlib import Path
from tempfile import TemporaryDirectory

from msgspec.structs import replace

from ingest.capture.client import Client
from ingest.capture.clones.clone import Clone
from ingest.capture.clones.completing import Tying
from ingest.capture.clones.entire import Checkpoints
from ingest.capture.git import GitError
from ingest.capture.transcripts.adapter import FILE_ERRORS, LINE_ERRORS, Adapter, UnknownRecordError
from ingest.capture.transcripts.discovery import (
    NoTranscriptError,
    Transcript,
    find_sessions,
    identify,
    unreadable,
)
from ingest.capture.transcripts.sending import Bookmark, Bookmarks, Report, Sender
from ingest.capture.worktree import find_worktree
from ingest.events.base import Observation
from ingest.events.conversation import SessionDescribed
from ingest.events.delivery import Delivery
from ingest.events.fields import derived_id
from ingest.events.files import Edit

_STRETCH_BYTES = 1024 * 1024

Select = Callable[[list[Delivery]], list[Delivery]]


def import_transcripts(
    paths: Iterable[str | os.PathLike[str]],
    client: Client,
    select: Select = list,
    on_progress: Callable[[int, int], object] = lambda done, total: None,
    author: str | None = None,
    here: str | None = None,
) -> Report:
    """Import files, each with its subagents, folders, and the checkpoints of clones. Progress is in bytes.

    Only deliveries that `select` returns are sent; the others are offered again by the next import.
    Each has a `timestamp` and, where the transcript names a folder, `event.place.cwd`.

    The work is then linked to the clones at hand, and completed from them. Those are the clones that are
    named, the one that holds `here`, and the ones in which the sessions ran.
    """
    report, sources = Report(), list(map(Path, paths))
    clones = list(filter(None, map(Clone.at, sources)))
    bookmarks = Bookmarks(client.destination(), author)
    with (
        TemporaryDirectory(prefix="backstory-import-") as scratch,
        Sender(client, bookmarks, report) as sender,
    ):
        saved: list[Transcript] = []
        for clone in clones:
            with clone:
                saved += _saved_in(clone, Path(scratch), bookmarks, report)
        sessions = find_sessions(sources, report.passed_over, saved)
        report.transcripts += sum(map(len, sessions))
        if author:
            sessions = [[replace(transcript, author=author) for transcript in files] for files in sessions]
        reading = _Reading(sender, bookmarks, report, select, on_progress)
        reading.read_all(sessions)
    chosen = [clone.worktree for clone in clones] + [find_worktree(here) if here else None]
    visited = {each.root: each for each in map(find_worktree, sorted(reading.folders)) if each}
    kept_sessions = {transcript.header.session_id for transcript in saved}
    with Sender(client, bookmarks, report, is_from_git=True) as sender:
        for worktree in (visited | {each.root: each for each in chosen if each}).values():
            try:
                with Clone(worktree) as clone, client.another() as reader:
                    tying = Tying(reader, clone, only_own_folder=worktree not in chosen)
                    if not bookmarks.is_finished(name := Path(worktree.git_dir), tying.stamp):
                        report.linked_folders += tying.link(kept_sessions)
                        stamp = tying.stamp
                        for deliveries in tying.completions():
                            sender.add(name, select(deliveries), left_out=0)
                        sender.reached(name, Bookmark(finished=stamp))
            except (GitError, UnicodeEncodeError) as error:
                if worktree in chosen:
                    report.passed_over.append(f"The clone at {worktree.root} was not read: {error}")
    return report


def _saved_in(clone: Clone, scratch: Path, bookmarks: Bookmarks, report: Report) -> list[Transcript]:
    """Copies into `scratch` the transcripts in a clone's checkpoints that the log may lack a part of."""
    checkpoints, transcripts = Checkpoints(clone), []
    saved = {
        Path(clone.worktree.common_dir, derived_id(each.name)): each for each in checkpoints.transcripts()
    }
    changed = {name: each for name, each in saved.items() if not bookmarks.is_finished(name, each.stamp)}
    if any(each.is_subagent for each in changed.values()):  # it takes its prompts from its session
        changed = saved
    report.transcripts += len(saved) - len(changed)
    for name, each in changed.items():
        for number, (suffix, content) in enumerate(checkpoints.contents(each)):
            own_name = name / str(number) if number else name
            path = scratch / f"{derived_id(own_name.as_uri())}{suffix}"
            path.write_bytes(content)
            try:
                if found := identify(path):
                    author = checkpoints.author(each)
                    transcripts.append(replace(found, name=own_name, stamp=each.stamp, author=author))
            except NoTranscriptError:
                checkpoints.problems.append("checkpoint that holds no transcript of a known agent")
    for problem in checkpoints.problems:
        report.skipped_checkpoints += 1
        report.note_skip(problem)
    return transcripts


def _authorship(author: str, first: Delivery) -> Delivery:
    assert isinstance(first.event, Observation)
    event = SessionDescribed(source="transcript", place=first.event.place, author=author)
    return replace(first, event=event, id=derived_id(first.session_id or "", "author", author))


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
        self.folders: set[str] = set()  # in which the work that was sent was done

    def read_all(self, sessions: list[list[Transcript]]) -> None:
        self._total = sum(transcript.size for files in sessions for transcript in files)
        for files in sessions:
            adapter = files[0].adapter(self._out, [transcript.header for transcript in files])
            changed = {each.path for each in files if not self._bookmarks.is_finished(each.name, each.stamp)}
            for transcript in files:
                # Subagents take their prompts from the session's own file.
                if transcript.path in changed or (changed and not transcript.header.agent_id):
                    # The first file is the session's own, or a subagent's if no other was kept.
                    author = transcript.author if transcript is files[0] else None
                    try:
                        self._read_file(adapter, transcript, author)
                    except FILE_ERRORS as error:
                        self._send(transcript.name)
                        self._report.passed_over.append(unreadable(transcript.path, error))
                self._done += transcript.size
                self._on_progress(self._done, self._total)

    def _read_file(self, adapter: Adapter, transcript: Transcript, author: str | None) -> None:
        name, out = transcript.name, self._out
        sent = self._bookmarks.lines_sent(transcript)
        lines = checksum = position = marked = 0
        adapter.begin_file(transcript.header)
        for line in transcript.adapter.lines(transcript.path):
            is_new, is_whole = lines >= sent, line.endswith(b"\n")
            try:
                adapter.read(line)
            except (*LINE_ERRORS, UnknownRecordError) as error:
                if is_new and is_whole:
                    self._skip_line(error)
            if not is_new:
                out.clear()
            elif author and out and out[-1].session_id == transcript.header.session_id:
                out.append(_authorship(author, out[-1]))
                author = None
            if not is_whole:  # still being written, so its rest must not pass for a line
                break
            lines, checksum, position = lines + 1, zlib.crc32(line, checksum), position + len(line)
            if position - marked > _STRETCH_BYTES:
                marked = position
                if is_new:
                    self._send(name)
                    self._sender.reached(name, Bookmark(lines, checksum))
                self._on_progress(self._done + min(position, transcript.size), self._total)
        adapter.end_file()
        self._send(name)
        self._sender.reached(name, Bookmark(lines, checksum, transcript.stamp))

    def _send(self, name: Path) -> None:
        selected = self._select(self._out)
        places = {each.event.place for each in selected if isinstance(each.event, Edit | SessionDescribed)}
        self.folders.update(place.cwd for place in places if place and place.cwd and os.path.isdir(place.cwd))
        self._sender.add(name, selected, left_out=len(self._out) - len(selected))
        self._out.clear()

    def _skip_line(self, error: Exception) -> None:
        self._report.skipped_lines += 1
        unknown = isinstance(error, UnknownRecordError)
        self._report.note_skip(f"unknown record: {str(error)[:60]}" if unknown else "unreadable line")
