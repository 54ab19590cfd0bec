"""Writes a plan so that, wherever it stops, the files can be put back. Then it records what it wrote."""

import os
from collections import defaultdict
from collections.abc import Mapping
from functools import cache

from api.undo.journal import Entry, Journal
from api.undo.planning import Plan, Write, make_plan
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
from projections.queries.undo.work import FileState, FileWork, Step
from sql.errors import BackstoryError


def apply(tree: Tree, journal: Journal, entry: Entry, folders: Mapping[str, int]) -> None:
    """`folders` are those to keep, or to make again, with their modes."""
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
    """An entry is taken back as a session is, so work done after it stays."""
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
    """Puts back the files of an entry that was cut short. Nothing of it was recorded, so this is not."""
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
