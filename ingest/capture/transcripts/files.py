"""Turning what a transcript says about a file into an edit, claiming no content that it leaves open."""

import posixpath

from msgspec import Struct

from ingest.capture.transcripts.recorder import Recorder
from ingest.content.diffs import diff_without_positions, is_faithful
from ingest.content.patches import content_hash, count_lines, lines_changed, make_patch, unified_diff
from ingest.events.conversation import Command
from ingest.events.files import ABSENT, Checkpoint, Edit, change_id_of
from ingest.limits import MAX_FILE_BYTES
from ingest.shell.programs import only_reads
from ingest.shell.writes import Write, plain_writes

_SCRATCH_FOLDERS = ("/tmp/", "/var/", "/private/", "/dev/", "/proc/")
_MAX_CARRIED_CHARS = 8 * 1024 * 1024
_MAX_REMEMBERED_FILES = 10_000


class Change(Struct, kw_only=True):
    """`before` and `after` are whole files: None if unknown, and empty for a file that is absent."""

    path: str
    change_type: str = "modified"
    before: str | None = None
    after: str | None = None
    diff: str | None = None  # the agent's own account, used when either side is unknown
    moved_from: str | None = None


class Files:
    """The files that one agent has edited."""

    def __init__(self, recorder: Recorder) -> None:
        self._recorder = recorder
        self._patched_to: dict[str, str] = {}  # hashes of content that the server can rebuild
        self._carried: dict[str, str] = {}
        self._carried_chars = 0
        self._last_calls: dict[str, str] = {}  # by path, while nothing else could have changed the file

    def carried(self, path: str) -> str | None:
        """What the last edit left in the file, if nothing since could have changed it."""
        return self._carried.get(path)

    def forget_contents(self) -> None:
        """A person or a program had the chance to change any file."""
        self._carried.clear()
        self._last_calls.clear()
        self._carried_chars = 0

    def ran(self, command: str) -> None:
        if self._last_calls and not only_reads(command):
            self.forget_contents()

    def finished(self, call_id: str, command: Command) -> None:
        """Records the files that a shell command wrote from its own text, such as a here-document.

        `call_id` must be the id that the hook gives the call, or its record of the same write is doubled.
        """
        cwd = (self._recorder.place and self._recorder.place.cwd) or ""
        folder = posixpath.join(cwd, command.folder) if command.folder else cwd
        changes: dict[str, Change] = {}
        if folder.startswith("/") and not command.background:
            for write in plain_writes(command.command, folder, command.output, command.exit_code):
                if write.path.startswith(f"{cwd}/") or not write.path.startswith(_SCRATCH_FOLDERS):
                    changes[write.path] = self._written(write, changes.get(write.path))
        for change in changes.values():
            self._last_calls.pop(change.path, None)  # an earlier part of the command may have changed it
            self.record(call_id, "shell", change)
        self.ran(command.command)

    def _written(self, write: Write, earlier: Change | None) -> Change:
        """`earlier` is what the same command has done to the file so far."""
        carried = self.carried(write.path) if write.is_undisturbed else None
        change = earlier or Change(path=write.path, before=carried, after=carried)
        if not write.appends:
            change.after, change.diff = write.text, None
        elif change.after is not None and write.is_undisturbed:
            change.after += write.text
        else:
            change.after, change.diff = (
                None,
                (change.diff or "") + diff_without_positions("", write.text.removesuffix("\n")),
            )
        return change

    def record(self, call_id: str, tool_name: str, change: Change) -> None:
        path, delivery_id = change.path, change_id_of(call_id, change.path)
        before, after = _exact(change.before), _exact(change.after)
        edit = Edit(
            path=path,
            change_type=change.change_type,
            tool_use_id=call_id,
            tool_name=tool_name,
            moved_from=change.moved_from,
        )
        patched_to = self._patched_to.pop(path, None)
        if before is not None:
            edit.before = ABSENT if change.change_type == "added" else content_hash(before)
            if edit.before not in (ABSENT, patched_to):
                checkpoint = Checkpoint(path=path, content=before, tool_use_id=call_id)
                self._recorder.add(delivery_id, checkpoint.admitted())
        if after is not None:
            edit.after = ABSENT if change.change_type == "deleted" else content_hash(after)
            edit.line_count = count_lines(after)
        if before is None and after is not None and edit.after != ABSENT:  # no patch will lead to it
            whole = Checkpoint(
                path=path, content=after, tool_use_id=f"{call_id}:after", checkpoint_type="post_edit"
            )
            self._recorder.add(f"{delivery_id}:after", whole.admitted())
        if before is not None and after is not None:
            edit.patch = make_patch(before, after)
            edit.lines_added, edit.lines_removed = lines_changed(edit.patch)
        else:
            _describe_by_fragment(edit, change)
            edit.follows = self._last_calls.get(path)
        self._remember(call_id, edit, change.after)
        self._recorder.add(delivery_id, edit.admitted())

    def _remember(self, call_id: str, edit: Edit, text: str | None) -> None:
        if len(self._patched_to) > _MAX_REMEMBERED_FILES:
            self._patched_to.clear()
        if self._carried_chars > _MAX_CARRIED_CHARS or len(self._last_calls) > _MAX_REMEMBERED_FILES:
            self.forget_contents()
        if edit.after:
            self._patched_to[edit.path] = edit.after
        for path in (edit.path, edit.moved_from or edit.path):
            self._carried_chars -= len(self._carried.pop(path, ""))
            self._last_calls.pop(path, None)
        self._last_calls[edit.path] = call_id
        if text is not None and edit.after not in (None, ABSENT):
            self._carried[edit.path] = text
            self._carried_chars += len(text)


def replaced(text: str | None, old: str, new: str, *, everywhere: bool) -> str | None:
    """The text after an edit tool's replacement, or None unless that fits in just one way."""
    if text is None or (text and not old):
        return None
    count = text.count(old)
    fits = count == 1 or (count and everywhere)
    is_too_long = len(text) + count * (len(new) - len(old)) > MAX_FILE_BYTES
    return text.replace(old, new) if fits and not is_too_long else None


def _exact(text: str | None) -> bytes | None:
    if text is None or not is_faithful(text):
        return None
    content = text.encode()
    return content if len(content) <= MAX_FILE_BYTES else None


def _describe_by_fragment(edit: Edit, change: Change) -> None:
    if change.diff is not None:
        diff = change.diff.encode()
    else:
        diff = unified_diff(make_patch((change.before or "").encode(), (change.after or "").encode()))
    edit.lines_added, edit.lines_removed = ((b"\n" + diff).count(mark) for mark in (b"\n+", b"\n-"))
    edit.diff = diff if 0 < len(diff) <= MAX_FILE_BYTES else None
