"""Erases from what this machine keeps beside the log: waiting events, undo's copies and the hook's files."""

from collections import defaultdict
from collections.abc import Collection, Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass, field
from pathlib import Path
from zipfile import BadZipFile, ZipFile

import msgspec

from ingest.capture.private_files import load, read_bytes, spool_path, write_private
from ingest.content.json_text import decode_json
from ingest.content.paths import file_name
from ingest.erasure.erasing import Target
from ingest.erasure.needle import Needle, dependent_events
from ingest.events.delivery import Delivery
from ingest.events.files import Checkpoint, Edit
from ingest.events.times import in_utc

_DELIVERIES = msgspec.json.Decoder(list[Delivery])


@dataclass
class LocalTally:
    events: int = 0  # that waited in the spool
    undos: int = 0
    files: int = 0  # the hook's working copies
    sessions: set[tuple[str, str]] = field(default_factory=set)  # of those events, each with its space
    kept: list[str] = field(default_factory=list)  # files that hold it, or may, and that stay

    def __bool__(self) -> bool:
        return bool(self.events or self.undos or self.files)


class LocalErasure:
    """Erases the target from the spool or, without `erasing`, only counts what it would erase.

    Events that name no space are taken to be `default_space`'s.
    """

    def __init__(self, target: Target, default_space: str, *, erasing: bool) -> None:
        self._target, self._default_space, self._erasing = target, default_space, erasing
        self._spool = Path(spool_path())
        self.tally = LocalTally()

    def waiting_sessions(self) -> set[str]:
        waiting = (one for path in self._uploads() for one in _deliveries_in(path) or ())
        return {delivery.session_id for delivery in waiting if delivery.session_id}

    def clear_events(self) -> None:
        uploads = {path: _deliveries_in(path) for path in self._uploads()}
        waiting = [one for deliveries in uploads.values() for one in deliveries or ()]
        dependent = _dependent(self._target.text, waiting) if self._target.text else ()
        for path, old in uploads.items():
            with self._noting_failure(path):
                if old is None:
                    self._clear_unreadable(path)
                else:
                    self._rewrite(path, old, [self._erased(one, id(one) in dependent) for one in old])

    def clear_copies(self, sessions: Collection[str]) -> None:
        """Deletes the undos and working files that hold the target.

        That includes the undos of the `sessions` that lost events, since a redo would record their work
        again.
        """
        for path in list(self._spool.glob("undo/*/*.zip")):
            with self._noting_failure(path):
                if path.stat().st_size and self._is_in_undo(path, sessions):
                    self.tally.undos += 1
                    self._remove(path)
                    self._mark_erased(path)
        if self._target.text:
            self._clear_working_files(self._target.text)

    def _clear_working_files(self, needle: Needle) -> None:
        """Deletes the hook's files that hold the text, but only lists logins and the queues' addresses."""
        needed = [self._spool.with_name("capture.json"), *self._spool.glob("queues/*/destination")]
        handled = {
            *self._spool.glob("undo/*/*.zip"),
            *self._spool.glob("queues/**/*"),
            *self._spool.glob("refused/*"),
        }
        for path in [*needed, *set(self._spool.rglob("*")) - handled]:
            with self._noting_failure(path):
                if not (path.is_file() and needle.is_in(path.read_bytes())):
                    continue
                if path in needed:
                    self.tally.kept.append(str(path))
                else:
                    self.tally.files += 1
                    self._remove(path)

    def _uploads(self) -> list[Path]:
        found = [*self._spool.glob("queues/*/events/*"), *self._spool.glob("refused/*")]
        return [path for path in found if self._target.space in (None, self._space_of(path))]

    def _space_of(self, upload: Path) -> str:
        queue = upload.parents[1]
        named = load(f"{queue}/destination").get("space") or (read_bytes(f"{queue}/space") or b"").decode()
        return named or (upload.parent.name == "refused" and self._target.space) or self._default_space

    def _erased(self, delivery: Delivery, is_dependent: bool) -> Delivery | None:
        needle, before = self._target.text, self._target.before
        if needle:
            event = needle.without_content(delivery.event, is_dependent)
            clean: Delivery = needle.scrubbed(msgspec.structs.replace(delivery, event=event))
            return clean
        if before:
            return None if delivery.timestamp and in_utc(delivery.timestamp) < before else delivery
        return None if delivery.session_id == self._target.session else delivery

    def _rewrite(self, path: Path, old: list[Delivery], new: list[Delivery | None]) -> None:
        if not (changed := [one for one, clean in zip(old, new, strict=True) if one != clean]):
            return
        self.tally.events += len(changed)
        self.tally.sessions.update(
            (self._space_of(path), one.session_id) for one in changed if one.session_id
        )
        kept = list(filter(None, new))
        successor = path.with_name(f"{path.name.rpartition('-')[0]}-{len(kept)}")  # a name ends in its count
        if kept and self._erasing:
            write_private(str(successor), b",".join(map(msgspec.json.encode, kept)))
        if successor != path:
            self._remove(path)

    def _clear_unreadable(self, path: Path) -> None:
        """Deletes a damaged upload that holds the target.

        File content is in base64 there, where a text cannot be found, so any other is listed as kept.
        """
        content, needle, session = path.read_bytes(), self._target.text, self._target.session
        if (needle and needle.is_in(content)) or (session and session.encode() in content):
            self.tally.files += 1
            self._remove(path)
        elif not session:
            self.tally.kept.append(str(path))

    def _is_in_undo(self, path: Path, sessions: Collection[str]) -> bool:
        needle, before = self._target.text, self._target.before
        with ZipFile(path) as archive:
            if needle:
                return any(needle.is_in(archive.read(name)) for name in archive.namelist())
            session = msgspec.json.decode(archive.read("manifest.json"))["subject"]["session_id"]
        is_older = before and not self._target.space and path.stat().st_mtime < before.timestamp()
        return bool(is_older) or session in sessions or session == self._target.session

    def _mark_erased(self, undo: Path) -> None:
        """So that `redo` says what became of this undo, and does not take an earlier one for it."""
        if self._erasing and undo.name.endswith(".undone.zip"):
            write_private(str(undo).replace(".undone.zip", ".erased.zip"), b"")

    def _remove(self, path: Path) -> None:
        if self._erasing:
            path.unlink()

    @contextmanager
    def _noting_failure(self, path: Path) -> Iterator[None]:
        try:
            with suppress(FileNotFoundError):  # a hook has sent or swept it meanwhile
                yield
        except (OSError, BadZipFile, KeyError, ValueError):
            self.tally.kept.append(str(path))


def _deliveries_in(upload: Path) -> list[Delivery] | None:
    try:
        return decode_json(_DELIVERIES, b"[%b]" % upload.read_bytes())
    except (OSError, ValueError):
        return None


def _dependent(needle: Needle, deliveries: list[Delivery]) -> set[int]:
    """The `id()` of each delivery whose edit leads to or from a version that held the text."""
    files: dict[str, dict[int, Edit | Checkpoint]] = defaultdict(dict)
    for delivery in deliveries:
        if isinstance(delivery.event, Edit | Checkpoint):
            files[file_name(delivery.event.path)][id(delivery)] = delivery.event
    return {found for events in files.values() for found in dependent_events(needle, events)}
