"""Before a command runs: what it may reach, which worktrees that is in, and their state."""

import os
import shutil
import time
from collections.abc import Iterable

from ingest.capture.git import GitError, GitTooSlowError
from ingest.capture.hook.activity import RUNNING, Activity
from ingest.capture.hook.session import Session
from ingest.capture.hook.shell.history import history_before, may_discard
from ingest.capture.hook.shell.snapshot import take_snapshot
from ingest.capture.hook.shell.unrecorded import existing, look_around
from ingest.capture.hook.steps import ToolCall
from ingest.capture.preferences import is_paused
from ingest.capture.private_files import digest, load, note_problem, read_bytes, save, spool_path
from ingest.capture.quick_json import Json
from ingest.capture.worktree import Worktree, find_worktree, worktree_at, worktrees_at
from ingest.shell.evidence import has_wildcard
from ingest.shell.reach import Reach, reach_of

_MOST_WORKTREES, _MOST_NAMED = 32, 200
_LARGEST_SCRIPT = 256 * 1024
_WORKING_SECONDS = 7  # no further worktree is scanned after this
_REST_SECONDS = 600


def watch(session: Session, call: ToolCall, key: str) -> Json:
    """Notes what the command may write, and the state of each worktree that it reaches, for `Effects`."""
    deadline = time.monotonic() + _WORKING_SECONDS
    reach = reach_of(call.command or "", session.absolute(call.folder or "."), _script_at, os.path.isdir)
    named = existing([path for path, _, _ in reach.targets], _MOST_NAMED)
    _follow_links(reach, named)
    watched: dict[str, Json] = {}
    waiting, scanned, skipped = _worktrees(reach), [], []
    for worktree in waiting:
        if len(watched) >= _MOST_WORKTREES or time.monotonic() > deadline:
            skipped.append(worktree.root)
            continue
        activity = Activity(worktree, session.id)
        started = activity.announce(RUNNING, key, {"reach": vars(reach)})
        own = watched[worktree.root] = {"started": started, "history": history_before(worktree)}
        if reach.only_uses_git and not may_discard(reach.git_calls):
            continue
        if snapshot := _snapshot(worktree, named, activity):
            own["snapshot"] = snapshot
            scanned.append(worktree)
            inner = filter(None, (worktree_at(f"{worktree.root}/{name}") for name in snapshot["nested"]))
            waiting += _further(inner, waiting, beside=worktree)
        else:
            skipped.append(worktree.root)
    return {"reach": vars(reach), "worktrees": watched, "skipped": skipped, **look_around(reach, scanned)}


def _script_at(path: str) -> str | None:
    """A script's text. A bare name is looked up on PATH, but the system's own programs are passed over."""
    found = path if "/" in path else shutil.which(path) or ""
    is_system = "/" not in path and found.startswith(("/bin/", "/usr/bin/", "/sbin/", "/usr/sbin/"))
    if is_system or not (os.path.isfile(found) and os.access(found, os.R_OK)):
        return None
    content = read_bytes(found) if os.path.getsize(found) <= _LARGEST_SCRIPT else None
    return content.decode(errors="replace") if content is not None and b"\0" not in content else None


def _follow_links(reach: Reach, named: list[str]) -> None:
    """A command may name a file through a symlink, or spell the worktree's root another way."""
    for path, kinds, text in list(reach.targets):
        start = path.partition("*")[0].rpartition("/")[0] if has_wildcard(path) else path
        real = os.path.realpath(start or "/")
        if real != start and start:
            worktree = next(filter(None, map(find_worktree, reach.folders[:1])), None)
            spelled = real.replace(worktree.real_root, worktree.root, 1) if worktree else real
            reach.targets[spelled + path[len(start) :], kinds, text] = None
            named += [spelled] if start == path else []


def _worktrees(reach: Reach) -> list[Worktree]:
    """The worktrees that a command runs in or names, and those inside them."""
    folders = [os.path.dirname(path.partition("*")[0]) for path, _, _ in reach.targets]
    named = [path for path, _, _ in reach.targets if os.path.isdir(path)]
    around = map(find_worktree, filter(os.path.isdir, dict.fromkeys([*reach.folders, *named, *folders])))
    found = _further(filter(None, around), [])
    for folder in reach.folders[:3]:
        found += _further(worktrees_at(folder, find_worktree(folder)), found)
    return found


def _further(
    worktrees: Iterable[Worktree], known: list[Worktree], beside: Worktree | None = None
) -> list[Worktree]:
    """The worktrees that are neither `known` nor paused, nor siblings of the one `beside` them."""
    roots = {worktree.real_root for worktree in known}
    fresh = {
        worktree.real_root: worktree
        for worktree in reversed(list(worktrees))
        if worktree.real_root not in roots
    }
    return [
        worktree
        for worktree in reversed(fresh.values())
        if not is_paused(worktree.root, worktree)
        and not (beside and beside.common_dir == worktree.common_dir)
    ]


def _snapshot(worktree: Worktree, named: list[str], activity: Activity) -> Json | None:
    """A worktree that git cannot scan in time is left alone for a while."""
    too_slow = spool_path("worktrees", digest(worktree.real_root), "too-slow")
    if load(too_slow).get("until", 0) > time.time():
        return None
    files = [
        path
        for path in named
        if os.path.isfile(path)
        and os.path.realpath(path) == f"{worktree.real_root}/{worktree.relative(path)}"
        and (owner := find_worktree(path))
        and owner.real_root == worktree.real_root
    ]
    try:
        return take_snapshot(
            worktree, files, lambda: sum(call.kind == RUNNING for call in activity.open_calls()) <= 1
        )
    except GitError as error:
        note_problem(f"Files that shell commands change are not recorded: {error}")
        if isinstance(error, GitTooSlowError):
            save(too_slow, {"until": time.time() + _REST_SECONDS})
        return None
