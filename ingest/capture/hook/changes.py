"""Turns two versions of a file into an edit and the checkpoint that it needs.

Each edit is also noted in the file's ledger, which later tells whether a checkpoint is needed again, and
which sessions contributed to a commit.
"""

import time
from binascii import crc32

from ingest.capture.hook.events import Checkpoint, Edit, Hunk
from ingest.capture.hook.outbox import Outbox, Source
from ingest.capture.hook.session import Session
from ingest.capture.hook.versions import Version
from ingest.capture.private_files import digest, load, save, spool_path
from ingest.capture.quick_json import Json
from ingest.capture.spool import Queue
from ingest.capture.worktree import Worktree
from ingest.content.comparing import HunkFields, bare_lines, content_hash, count_lines, differing_hunks
from ingest.content.paths import is_secret_file, is_utf8
from ingest.limits import MAX_REQUEST_BYTES

# Stands for a change that has no lines to show, such as a new mode or a secret file.
WHOLE_FILE = 0
_MOST_LINES = 1000
_MOST_ENTRIES = 20

_LARGEST_PATCH = MAX_REQUEST_BYTES * 2 // 3  # base64 adds a third


class Ledger:
    """What each session has done to one file.

    An entry is for one `session` in one worktree (`root`). It has the checksums of the `lines` that the
    session changed and, under `commits`, those that each commit holds.

    The other fields describe the session's last edit: its time (`at`, and the monotonic `tick`), the file's
    `stamp`, the hashes that it `found` and `left`, and the `queue` that it was sent to. `inferred` says that
    a shell command made it, and `tied` that there was evidence of that.
    """

    def __init__(self, worktree: Worktree | None, path: str) -> None:
        self.root = worktree.real_root if worktree else ""
        name = digest(worktree.common_dir, worktree.relative(path)) if worktree else digest(path)
        self._file = spool_path("files", name)
        self.entries: list[Json] = load(self._file).get("entries", [])

    def here(self) -> list[Json]:
        """The entries for this worktree, without those for its siblings."""
        return [entry for entry in self.entries if entry["root"] == self.root]

    def entry_of(self, session_id: str) -> Json:
        return next((entry for entry in self.here() if entry["session"] == session_id), {})

    def note(self, session_id: str, lines: list[int], **facts: object) -> None:
        earlier = self.entry_of(session_id)
        commits = earlier.get("commits", {})
        uncommitted = set(earlier.get("lines", ())).difference(*commits.values())
        # Taking out a line that the session put in leaves neither to be committed.
        undone = {line for line in lines if line and -line in uncommitted and -line not in lines}
        kept = [line for line in earlier.get("lines", ()) if -line not in undone]
        written = {line for line in lines if line not in undone}
        entry = {
            "session": session_id,
            "root": self.root,
            "lines": list(dict.fromkeys([*kept, *written]))[-_MOST_LINES:],
            "commits": {commit: list(set(held) - written) for commit, held in commits.items()},
            **facts,
        }
        self.entries = [*(other for other in self.entries if other is not earlier), entry][-_MOST_ENTRIES:]
        self.save()

    def save(self) -> None:
        save(self._file, {"entries": self.entries})


def line_checksums(hunks: list[HunkFields], most: int | None = _MOST_LINES) -> list[int]:
    """A checksum for each added line, and its negative for each removed one."""
    checksums = []
    for _, removed, added, _, _ in hunks:
        for sign, text in ((-1, removed), (1, added)):
            checksums += [sign * crc32(line) for line in bare_lines(text)[:most]]
    return checksums[:most] or [WHOLE_FILE]


class Change:
    """One file before and after a tool call, with the edit that is being made of the two."""

    def __init__(self, worktree: Worktree | None, path: str, before: Version, after: Version) -> None:
        self.worktree, self.path, self.before, self.after = worktree, path, before, after
        self.ledger = Ledger(worktree, path)
        self.edit = Edit(path=path, change_type=self.kind)
        self.was_clean = False  # in git's eyes, before the change
        self.is_source_of_move = False
        self._hunks: list[HunkFields] | None = None

    @property
    def kind(self) -> str:
        return "deleted" if not self.after.mode else "modified" if self.before.mode else "added"

    @property
    def hunks(self) -> list[HunkFields]:
        if self._hunks is None:
            is_known = self.before.is_known and self.after.is_known
            self._hunks = (
                differing_hunks(self.before.content or b"", self.after.content or b"") if is_known else []
            )
        return self._hunks

    @property
    def before_hash(self) -> str | None:
        return content_hash(self.before.content) if self.before.is_known else None

    def stored_bytes(self, session_id: str) -> int:
        """The size of its patch, and of the checkpoint if the session has needed one of this file before."""
        last = self.ledger.entry_of(session_id)
        is_repeated = last and self.before.content and last["left"] != self.before_hash
        return _size_of(self.hunks) + (len(self.before.content or b"") if is_repeated else 0)

    def set_before(self, before: Version) -> None:
        self.before, self._hunks = before, None
        self.edit.change_type = self.kind

    def drop_content(self) -> None:
        self.before.content = self.after.content = self._hunks = None


def record_change(session: Session, change: Change, call_id: str, tool: str, at: float | None = None) -> None:
    change.edit.prompt_lost = session.is_prompt_lost
    add_change(session.outbox, session.source(change.worktree), change, call_id, tool, at)


def add_change(
    outbox: Outbox, source: Source, change: Change, call_id: str, tool: str, at: float | None
) -> None:
    """Adds the edit to the outbox, after a checkpoint if the server cannot know what the file held.

    For an undo, `source` has no session.
    """
    before, after, path, edit = change.before, change.after, change.path, change.edit
    author = source.session_id or ""
    event_id = digest(author, call_id, path)
    edit.tool_use_id, edit.tool_name = call_id, tool
    edit.mode_before, edit.mode_after = before.mode or None, after.mode or None
    queue = Queue(source.destination).key
    hunks, left = [], None
    # An edit tool runs too often to search the whole project for new secret files each time.
    secrets = source.secrets(skip_subfolders=not (edit.inferred or is_secret_file(path)))
    holds_secret = any(map(secrets.forbids, (before.content, after.content, edit.diff)))
    if holds_secret or _is_withheld(path) or _is_withheld(edit.moved_from or ""):
        edit.withheld, edit.diff = True, None
    else:
        edit.before = change.before_hash
        edit.after = content_hash(after.content) if after.is_known else None
        edit.line_count = count_lines(after.content or b"") if after.is_known else None
        if before.is_known and after.is_known:
            hunks = change.hunks
            edit.lines_removed = sum(count_lines(hunk[1]) for hunk in hunks)
            edit.lines_added = sum(count_lines(hunk[2]) for hunk in hunks)
            if _size_of(hunks) <= _LARGEST_PATCH:
                edit.patch, left = [Hunk(*hunk) for hunk in hunks], edit.after
        last = change.ledger.entry_of(author)
        if before.content is not None and (last.get("left"), last.get("queue")) != (edit.before, queue):
            outbox.add(
                source, event_id, Checkpoint(path=path, content=before.content, tool_use_id=call_id), at
            )
    outbox.add(source, event_id, edit, at)
    is_tied = edit.evidence != "none"
    facts = {
        "found": edit.before,
        "left": left,
        "queue": queue,
        "inferred": bool(edit.inferred),
        "tied": is_tied,
    }
    # Only a session's own lines make it a contributor to a commit.
    lines = line_checksums(hunks) if author and edit.evidence not in ("none", "mixed", "discard") else []
    change.ledger.note(author, lines, at=time.time(), tick=time.monotonic(), stamp=after.stamp, **facts)


def _size_of(hunks: list[HunkFields]) -> int:
    return sum(len(text) + 8 for hunk in hunks for text in hunk[1:])


def _is_withheld(path: str) -> bool:
    """A name that is not UTF-8 cannot be stored as it is, so an undo would write to some other file."""
    return is_secret_file(path) or not is_utf8(path)
