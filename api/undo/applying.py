"""Writes a plan so that, wherever it stops, the files can be put back. Then it records what it wrote.

What an undo or redo is about to change is saved in a journal on this machine before any file is touched.
"""

import fcntl
import os
from collections import defaultdict
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from datetime import UTC, datetime
from functools import cache
from typing import Literal
from zipfile import BadZipFile, ZipFile

import msgspec
from msgspec import Struct

from api.undo.planning import Plan, Write, make_plan
from api.undo.tree import Tree
from ingest.capture.hook.changes import Change, add_change
from ingest.capture.hook.events import Observation, Undo
from ingest.capture.hook.outbox import Clock, Outbox, Source
from ingest.capture.hook.versions import Version
from ingest.capture.ignoring import ignored, kept_private
from ingest.capture.preferences import destination_of, is_paused
from ingest.capture.private_files import digest, names_in, open_private, signature, spool_path, status_of
from ingest.capture.spool import deliver_spool
from ingest.capture.worktree import find_worktree
from ingest.content.paths import folders_above
from ingest.events.files import REDO_TOOL, UNDO_TOOL
from ingest.limits import MAX_FILE_BYTES
from projections.queries.undo.work import FileState, FileWork, Step, Subject
from sql.errors import BackstoryError
from sql.system import flush, sync_folder

# The ending of an entry's file name. An entry is `writing` until every file is in place, then `written`
# until its events are spooled. An undo is then `undone`; it is `kept` if redo could not restore all of it.
# `backstory forget` leaves an empty file that is `erased` in place of an undo that held what it erased.
Stage = Literal["writing", "written", "undone", "kept", "erased"]

_MANIFEST = "manifest.json"


class Entry(Struct, kw_only=True):
    subject: Subject
    writes: list[Write]
    change_ids: list[str]
    folders: dict[str, int]  # the modes of those that were there above the files
    redoes: str | None = None  # the id of the undo that this reverses
    is_whole: bool = True  # whether a redo has restored all that the undo saved
    id: str

    @property
    def at(self) -> datetime:
        return datetime.fromtimestamp(int(self.id) / 1e9, UTC)


class Journal:
    """An entry is a zip file with `before/` and `after/`, so that it can be read without Backstory."""

    def __init__(self, root: str, earlier_roots: list[str]) -> None:
        self._folder, *self._earlier = (spool_path("undo", digest(each)) for each in (root, *earlier_roots))

    @contextmanager
    def locked(self) -> Iterator[None]:
        with open(f"{self._folder}/lock", "wb", opener=open_private) as lock:
            fcntl.flock(lock, fcntl.LOCK_EX)
            for folder in self._earlier:  # the project's folder has been renamed
                for name in names_in(folder):
                    if name.endswith(".zip"):
                        self._rename(f"{folder}/{name}", f"{self._folder}/{name}")
            yield

    def next_id(self, session_id: str) -> str:
        """The time in nanoseconds, but after every earlier entry and after the session's work."""
        earlier = (int(name.split(".")[0]) for name in names_in(self._folder) if name[:20].isdecimal())
        return f"{max(Clock().peek(session_id) * 1000, max(earlier, default=0) + 1000):020}"

    def path(self, entry_id: str, stage: Stage) -> str:
        return f"{self._folder}/{entry_id}.{stage}.zip"

    def ids(self, stage: Stage) -> list[str]:
        """Oldest first."""
        return sorted(name.split(".")[0] for name in names_in(self._folder) if name.endswith(f".{stage}.zip"))

    def begin(self, entry: Entry) -> None:
        manifest = msgspec.structs.replace(entry, writes=[_emptied(write) for write in entry.writes])
        draft = f"{self._folder}/entry.draft"
        with open(draft, "wb", opener=open_private) as file:
            with ZipFile(file, "w") as archive:
                archive.writestr(_MANIFEST, msgspec.json.encode(manifest))
                for write in entry.writes:
                    for side, state in (("before", write.old), ("after", write.new)):
                        if state:
                            archive.writestr(f"{side}/{write.path}", state.content)
            file.flush()
            flush(file.fileno())
        self._rename(draft, self.path(entry.id, "writing"))

    def advance(self, entry_id: str, stage: Stage, to: Stage | None) -> None:
        """With None, the entry is dropped."""
        if to:
            self._rename(self.path(entry_id, stage), self.path(entry_id, to))
        else:
            os.unlink(self.path(entry_id, stage))

    def load(self, entry_id: str, stage: Stage) -> Entry:
        path = self.path(entry_id, stage)
        try:
            with ZipFile(path) as archive:
                entry = msgspec.json.decode(archive.read(_MANIFEST), type=Entry)
                for write in entry.writes:
                    write.old = write.old and FileState(archive.read(f"before/{write.path}"), write.old.mode)
                    write.new = write.new and FileState(archive.read(f"after/{write.path}"), write.new.mode)
        except (BadZipFile, KeyError, msgspec.DecodeError) as error:
            raise BackstoryError(f"{path} is damaged ({error}); move it away to go on.") from None
        return entry

    def _rename(self, source: str, target: str) -> None:
        os.replace(source, target)
        sync_folder(self._folder)


def _emptied(write: Write) -> Write:
    old, new = (state and FileState(b"", state.mode) for state in (write.old, write.new))
    return Write(write.path, old, new, write.moved_from)


def apply(tree: Tree, journal: Journal, entry: Entry, folders: Mapping[str, int]) -> None:
    """Writes the entry's files, and records that. `folders` has the modes of those to keep or make again."""
    journal.begin(entry)
    done: list[Write] = []
    try:
        _write(tree, entry.id, entry.writes, folders, done)
    except (BackstoryError, KeyboardInterrupt) as error:
        if isinstance(error, BackstoryError):  # an interrupt may fall between a write and its note
            entry.writes = done
        roll_back(tree, journal, entry, reversal(tree, entry))
        raise BackstoryError(f"{str(error) or 'Interrupted'}. Every file is as it was; try again.") from None
    journal.advance(entry.id, "writing", "written")
    _conclude(tree, journal, entry)


def conclude_written(tree: Tree, journal: Journal) -> None:
    """Finishes what a crash cut short after the last file was in place."""
    for entry_id in journal.ids("written"):
        _conclude(tree, journal, journal.load(entry_id, "written"))


def reversal(tree: Tree, entry: Entry) -> Plan:
    """The plan that takes an entry back. As with a session, work that was done after it stays."""
    writes = {write.path: write for write in entry.writes}
    sources = {write.moved_from for write in entry.writes}
    files = []
    for write in entry.writes:
        origin = writes.get(write.moved_from or "", write)
        if write.path not in sources:
            step = Step(
                old_path=origin.path, path=write.path, before=origin.old, after=write.new, at=entry.at
            )
            files.append(FileWork(steps=[step]))
    return make_plan(tree, files)


def roll_back(tree: Tree, journal: Journal, entry: Entry, plan: Plan, markers: bool = False) -> None:
    """Puts back the files of an entry that was cut short. It was never recorded, so neither is this."""
    if plan.conflicts and not markers:
        raise BackstoryError(
            f"{plan.conflicts[0].path} has changed since an undo or redo was cut short; "
            "`backstory redo` shows where."
        )
    for write in entry.writes:
        tree.remove_beside(write.path, _draft_name(entry.id))
    _write(tree, entry.id, plan.writes, entry.folders, [])
    for write in entry.writes:
        tree.remove_empty_folders(write.path, entry.folders)
    journal.advance(entry.id, "writing", None if plan.is_whole else "kept")


def _write(
    tree: Tree, entry_id: str, writes: list[Write], folders: Mapping[str, int], done: list[Write]
) -> None:
    arrivals = {write.path for write in writes if write.new}
    needed = {folder for path in arrivals for folder in folders_above(path)}

    def turn(write: Write) -> int:
        """Removals come last, so that a moved file is always somewhere, unless they make room."""
        return 1 if write.new else 0 if write.path in needed or arrivals & {*folders_above(write.path)} else 2

    for write in sorted(writes, key=turn):
        try:
            tree.write(write.path, write.old, write.new, _draft_name(entry_id), folders)
        except (OSError, ValueError) as error:
            cause = error.strerror if isinstance(error, OSError) else error
            raise BackstoryError(f"{write.path} cannot be written ({cause})") from None
        done.append(write)
    for write in writes:
        if not write.new:
            tree.remove_empty_folders(write.path, folders)


def _conclude(tree: Tree, journal: Journal, entry: Entry) -> None:
    record(tree, entry)
    if entry.redoes in journal.ids("undone"):
        journal.advance(entry.redoes, "undone", None if entry.is_whole else "kept")
    journal.advance(entry.id, "written", None if entry.redoes else "undone")


def _draft_name(entry_id: str) -> str:
    return f".backstory-{entry_id}"


def record(tree: Tree, entry: Entry) -> None:
    """Sends the events of an undo or redo. Their ids come from the entry, so a repeat adds nothing."""
    outbox, call, at = Outbox(), digest(tree.root, entry.id), entry.at.timestamp()
    tool = REDO_TOOL if entry.redoes else UNDO_TOOL
    # The note of what is taken back holds no content, and goes to the server that holds the session.
    asked = Source(tree.root, tree.worktree, entry.subject.session_id)
    asked.destination, asked.shared = destination_of(tree.root), Observation()
    note = Undo(root=tree.root, change_ids=entry.change_ids, redone=bool(entry.redoes))
    outbox.add(asked, call, note, at)
    urls = {asked.destination.url}
    for root, writes in _by_worktree(tree, entry.writes).items():
        worktree = find_worktree(root)
        if is_paused(root, worktree):
            continue
        source = Source(root, worktree, None)
        urls.add(source.destination.url)
        paths = [tree.absolute(write.path) for write in writes]
        # Git refuses to judge a path whose folder has become a symlink.
        linked = {path for path in paths if os.path.realpath(os.path.dirname(path)) != os.path.dirname(path)}
        left_out = ignored([path for path in paths if path not in linked], worktree) | kept_private([*linked])
        for path, write in zip(paths, writes, strict=True):
            # By the stamp, the hook knows not to credit an agent that ran this command with its effects.
            change = Change(
                worktree, path, _version(write.old), _version(write.new, signature(status_of(path)))
            )
            if write.moved_from:
                change.edit.moved_from = tree.absolute(write.moved_from)
            if path not in left_out:
                add_change(outbox, source, change, call, tool, at)
    outbox.spool()
    for url in urls:
        deliver_spool(url)


def _by_worktree(tree: Tree, writes: list[Write]) -> dict[str, list[Write]]:
    """A repository inside this one has its own server, pauses and ignored files. Removals come first."""
    is_root = cache(lambda folder: not os.path.islink(folder) and os.path.exists(f"{folder}/.git"))
    found = defaultdict(list)
    for write in sorted(writes, key=lambda write: write.new is not None):
        folders = map(tree.absolute, reversed(folders_above(write.path)))
        found[next(filter(is_root, folders), tree.root)].append(write)
    return found


def _version(state: FileState | None, stamp: str = "") -> Version:
    if state is None:
        return Version()
    return Version(state.mode or 0, state.content if len(state.content) <= MAX_FILE_BYTES else None, stamp)
