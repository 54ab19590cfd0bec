"""From two versions of a file to an edit, and the checkpoint that it needs."""

import time

from ingest.capture.hook.events import Checkpoint, Edit, Hunk
from ingest.capture.hook.ledger import Ledger, line_marks
from ingest.capture.hook.outbox import Outbox, Source
from ingest.capture.hook.session import Session
from ingest.capture.hook.versions import Version
from ingest.capture.private_files import digest
from ingest.capture.spool import Queue
from ingest.capture.worktree import Worktree
from ingest.content.comparing import content_hash, count_lines, differing_hunks
from ingest.content.paths import is_secret_file
from ingest.limits import MAX_REQUEST_BYTES

_LARGEST_PATCH = MAX_REQUEST_BYTES * 2 // 3  # base64 adds a third


class Change:
    def __init__(self, worktree: Worktree | None, path: str, before: Version, after: Version) -> None:
        self.worktree, self.path, self.before, self.after = worktree, path, before, after
        self.ledger = Ledger(worktree, path)
        self.edit = Edit(path=path, change_type=self.kind)
        self.is_named = True  # by the call that made it

    @property
    def kind(self) -> str:
        return "deleted" if not self.after.mode else "modified" if self.before.mode else "added"


def record_change(session: Session, change: Change, call_id: str, tool: str, at: float | None = None) -> None:
    add_change(session.outbox, session.source(change.worktree), change, call_id, tool, at)


def add_change(
    outbox: Outbox, source: Source, change: Change, call_id: str, tool: str, at: float | None
) -> None:
    """An undo's source has no session."""
    before, after, path, edit = change.before, change.after, change.path, change.edit
    author = source.session_id or ""
    event_id = digest(author, call_id, path)
    edit.tool_use_id, edit.tool_name = call_id, tool
    edit.mode_before, edit.mode_after = before.mode or None, after.mode or None
    queue = Queue(source.destination).key
    hunks, left = [], None
    if _is_withheld(path) or _is_withheld(edit.moved_from or ""):
        edit.withheld, edit.diff = True, None
    else:
        edit.before = content_hash(before.content) if before.is_known else None
        edit.after = content_hash(after.content) if after.is_known else None
        edit.line_count = count_lines(after.content or b"") if after.is_known else None
        if before.is_known and after.is_known:
            hunks = differing_hunks(before.content or b"", after.content or b"")
            edit.lines_removed = sum(count_lines(hunk[1]) for hunk in hunks)
            edit.lines_added = sum(count_lines(hunk[2]) for hunk in hunks)
            if sum(len(text) + 8 for hunk in hunks for text in hunk[1:]) <= _LARGEST_PATCH:
                edit.patch, left = [Hunk(*hunk) for hunk in hunks], edit.after
        last = change.ledger.entry_of(author)
        if before.content is not None and (last.get("left"), last.get("queue")) != (edit.before, queue):
            outbox.add(
                source, event_id, Checkpoint(path=path, content=before.content, tool_use_id=call_id), at
            )
    outbox.add(source, event_id, edit, at)
    facts = {"left": left, "queue": queue, "inferred": bool(edit.inferred), "named": change.is_named}
    lines = line_marks(hunks) if author else []  # only a session contributes to a commit
    change.ledger.note(author, lines, at=time.time(), stamp=after.stamp, **facts)


def _is_withheld(path: str) -> bool:
    """A name that is not UTF-8 cannot be stored as it is, so an undo would write to some other file."""
    return is_secret_file(path) or path != path.encode(errors="replace").decode()
