"""What each undo and redo is about to change, saved on this machine before the first file is touched."""

import fcntl
import os
from collections.abc import Iterator
from contextlib import contextmanager
from datetime import UTC, datetime
from typing import Literal
from zipfile import BadZipFile, ZipFile

import msgspec
from msgspec import Struct

from api.undo.planning import Write
from ingest.capture.hook.clock import Clock
from ingest.capture.private_files import digest, names_in, open_private, spool_path
from projections.queries.undo.work import FileState, Subject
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
