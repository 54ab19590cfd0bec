"""An agent's edit tools: the files are read just before the call and just after it."""

import os
import stat

from ingest.capture.hook.activity import EDITING, WORKED, Activity
from ingest.capture.hook.session import OpenCall, Session
from ingest.capture.hook.steps import ToolCall
from ingest.capture.hook.versions import Version, read_version, stat_version
from ingest.capture.ignoring import ignored
from ingest.capture.pauses import is_paused
from ingest.capture.private_files import digest
from ingest.capture.worktree import Worktree, find_worktree
from ingest.content.paths import is_secret_file


def before_edit(session: Session, call: ToolCall) -> None:
    files = {path: vars(_version(path, named)) for path, named in _wanted_files(session, call).items()}
    OpenCall(session, call).open({"files": files})
    for path in files:
        if worktree := find_worktree(path):
            Activity(worktree, session.id).mark(EDITING, digest(path), [worktree.relative(path)])


def after_edit(session: Session, call: ToolCall) -> None:
    from ingest.capture.hook.changes import Change, record_change
    from ingest.capture.hook.replacements import best_before, fragment

    seen = OpenCall(session, call).close()
    if seen is None or call.failed:
        return
    names = {path: named for named in call.paths for path in _files_behind(session.absolute(named))}
    for path in seen["files"] if "files" in seen else _wanted_files(session, call):
        worktree, named = find_worktree(path), names.get(path, path)
        after = _version(path, named)
        snapshot = Version(**seen["files"][path]) if "files" in seen else None
        before = snapshot or Version(after.mode or stat.S_IFREG)
        if not stat.S_ISLNK(after.mode):
            before = best_before(call, snapshot, after) or before
        change = Change(worktree, path, before, after)
        is_repeat = not snapshot and change.ledger.entry_of(session.id).get("stamp") == after.stamp
        if before.is_same(after) or is_repeat or (not snapshot and stat.S_ISLNK(after.mode)):
            continue
        if not before.is_known and after.is_known:
            change.details["diff"] = fragment(call)
        if named in call.moved_from and not before.mode:
            change.details["moved_from"] = _canonical(session.absolute(call.moved_from[named]))
        record_change(session, change, {"tool_use_id": seen["id"], "tool_name": call.name})
        if worktree:
            activity = Activity(worktree, session.id)
            activity.mark(WORKED)
            activity.unmark(EDITING, digest(path))


def _wanted_files(session: Session, call: ToolCall) -> dict[str, str]:
    """Each file that the call may change and that may be recorded, with the name that the agent used."""
    wanted: dict[str, str] = {}
    for named in call.paths:
        files = _files_behind(session.absolute(named))
        if not any(_is_left_out(path, find_worktree(path)) for path in files):
            wanted |= dict.fromkeys(files, named)
    return wanted


def _is_left_out(path: str, worktree: Worktree | None) -> bool:
    return is_paused(os.path.dirname(path), worktree) or bool(ignored([path], worktree))


def _files_behind(path: str) -> list[str]:
    """A tool may write through a symlink, or replace or delete the link itself."""
    own = _canonical(path)
    return [own, os.path.realpath(path)] if os.path.islink(own) else [own]


def _canonical(path: str) -> str:
    """The path as the agent spelled it, unless it passes through a linked folder inside the worktree."""
    folder, name = os.path.split(path)
    real, worktree = os.path.realpath(folder), find_worktree(folder)
    if worktree is None or real == folder:
        return path
    return os.path.normpath(os.path.join(worktree.root, os.path.relpath(real, worktree.real_root), name))


def _version(path: str, named: str) -> Version:
    return stat_version(path) if is_secret_file(named) else read_version(path)
