"""What a shell command does to one worktree."""

import time

from ingest.capture.git import GitError, GitTooSlowError
from ingest.capture.hook.activity import Activity
from ingest.capture.hook.changes import Change, record_change
from ingest.capture.hook.session import Session
from ingest.capture.hook.shell.history import History, history_marks
from ingest.capture.hook.shell.script import Script
from ingest.capture.hook.shell.snapshot import differences, take_snapshot
from ingest.capture.hook.steps import ToolCall
from ingest.capture.hook.versions import Version
from ingest.capture.private_files import digest, load, note_problem, save, spool_path, status_of
from ingest.capture.quick_json import Json
from ingest.capture.worktree import Worktree

_REPORTING_DELAY = 5  # seconds that may pass between a command's end and this hook
_REST_SECONDS = 600
_CLOCK_TICK = 0.02  # file times lag behind the clock


def watch(worktree: Worktree, script: Script, named: list[str], alone: bool) -> Json:
    """What `record_effects` needs. A worktree that git cannot scan in time is left alone for a while."""
    too_slow = spool_path("worktrees", digest(worktree.real_root), "too-slow")
    watched = {"history": history_marks(worktree)}
    if script.only_moves_through_history or load(too_slow).get("until", 0) > time.time():
        return watched
    try:
        watched["snapshot"] = take_snapshot(worktree, named, alone)
    except GitError as error:
        note_problem(f"Files that shell commands change are not recorded: {error}")
        if isinstance(error, GitTooSlowError):
            save(too_slow, {"until": time.time() + _REST_SECONDS})
    return watched


def record_effects(session: Session, call: ToolCall, activity: Activity, seen: Json) -> None:
    """`seen` is what `watch` gave, with the call's `id` and `names`, when it `started`, and `shared`."""
    worktree, started = activity.worktree, seen["started"]
    # The user may have edited files while the agent waited for permission to run the command.
    earliest = max(started, time.time() - call.duration - _REPORTING_DELAY if call.duration else 0)
    history = History(worktree, seen["history"], Script(call.command or ""))
    found = differences(worktree, seen["snapshot"], history) if "snapshot" in seen else {}
    # Of two calls at once, a file belongs to the one that names it.
    theirs = activity.names_of_open_calls().difference(seen["names"])
    changes = [
        Change(worktree, path, *found[path]) for path in found if worktree.relative(path) not in theirs
    ]
    _pair_moves(changes)
    for change in sorted(changes, key=lambda change: change.kind != "deleted"):
        change.is_named = worktree.relative(change.path) in seen["names"]
        meanwhile = [entry for entry in change.ledger.here() if entry["at"] > started]
        if _is_older(change, earliest) or any(_accounts_for(entry, change, session) for entry in meanwhile):
            continue
        change.edit.inferred, change.edit.overlapped = True, seen["shared"] or bool(meanwhile)
        at = started if history.commits else None  # an edit comes before the commit that holds it
        record_change(session, change, seen["id"], call.name, at)
    if history.commits:
        from ingest.capture.hook.commits import record_commit

        for move in history.commits:
            record_commit(session.outbox, worktree, move.new, move.amended)


def _pair_moves(changes: list[Change]) -> None:
    gone: dict[object, list[str]] = {}
    for change in changes:
        if change.kind == "deleted":
            for mark in _marks(change.before):
                gone.setdefault(mark, []).append(change.path)
    for change in changes:
        if change.kind == "added":
            origins = next((gone[mark] for mark in _marks(change.after) if gone.get(mark)), [])
            name = change.path.rpartition("/")[2]
            if origin := next(
                (path for path in origins if path.endswith(f"/{name}")), origins and origins[0]
            ):
                change.edit.moved_from = origin


def _marks(version: Version) -> list[object]:
    """What a move keeps: the inode with its size and time of writing, and the content."""
    return [mark for mark in (version.stamp.rpartition("-")[0], version.content) if mark not in ("", None)]


def _is_older(change: Change, earliest: float) -> bool:
    """True for a file that only came into git's view. Moving a folder leaves its files' times alone."""
    status = status_of(change.path)
    return bool(status and status.st_ctime < earliest - _CLOCK_TICK and not change.edit.moved_from)


def _accounts_for(entry: Json, change: Change, session: Session) -> bool:
    """Whether the file is as another call left it, and that call has the better claim."""
    is_better = not entry["inferred"] or entry["session"] == session.id or entry["named"] > change.is_named
    return bool(is_better and entry["stamp"] == change.after.stamp)
