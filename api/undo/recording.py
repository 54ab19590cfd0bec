"""An undo's own events. They go through the spool, so a server that is away gets them later."""

import os
from collections import defaultdict
from functools import cache

from api.undo.journal import Entry
from api.undo.plan import Write
from api.undo.tree import Tree
from ingest.capture.destination import destination_of
from ingest.capture.hook.changes import Change, add_change
from ingest.capture.hook.events import Observation, Undo
from ingest.capture.hook.outbox import Outbox, Source
from ingest.capture.hook.versions import Version
from ingest.capture.ignoring import ignored, kept_private
from ingest.capture.preferences import is_paused
from ingest.capture.private_files import digest, signature, status_of
from ingest.capture.spool import deliver_spool
from ingest.capture.worktree import find_worktree
from ingest.content.paths import folders_above
from ingest.events.files import REDO_TOOL, UNDO_TOOL
from ingest.limits import MAX_FILE_BYTES
from projections.queries.undo.work import FileState


def record(tree: Tree, entry: Entry) -> None:
    """The ids come from the entry, so recording it again after a crash adds nothing."""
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
