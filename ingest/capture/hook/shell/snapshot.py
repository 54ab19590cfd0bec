"""A worktree just before a shell command, and what differs after it.

Git already holds every file that matches its index, so only the others are copied.
"""

import os
import time
from collections import Counter
from collections.abc import Callable
from contextlib import suppress

from ingest.capture.hook.changes import Change
from ingest.capture.hook.shell.history import History
from ingest.capture.hook.shell.index import (
    current_index,
    indexed_versions,
    likely_mode,
    restaged_files,
    status_codes,
)
from ingest.capture.hook.versions import Version, read_version, stat_version
from ingest.capture.ignoring import ignored, kept_private
from ingest.capture.private_files import (
    digest,
    make_folder,
    names_in,
    random_id,
    read_bytes,
    remove,
    spool_path,
    write_private,
)
from ingest.capture.quick_json import Json
from ingest.capture.worktree import Worktree
from ingest.content.paths import folders_above

MOST_CHANGES = 10_000
# Past either limit, a file is recorded as changed, without its content.
READING_SECONDS = 4
READING_BYTES = 128 * 1024 * 1024
_SMALL_BYTES = 64 * 1024


class ReadingBudget:
    """Reads files until its time or its bytes are spent, and from then on only their sizes and modes."""

    def __init__(self) -> None:
        self._deadline, self._bytes = time.monotonic() + READING_SECONDS, READING_BYTES

    @property
    def is_spent(self) -> bool:
        return self._bytes < 0 or time.monotonic() > self._deadline

    def read(self, path: str) -> Version:
        version = stat_version(path) if self.is_spent else read_version(path)
        self._bytes -= len(version.content or b"")
        return version


def take_snapshot(worktree: Worktree, named: list[str], is_alone: Callable[[], bool]) -> Json:
    """The `named` files are always copied, which keeps what git drops: permissions and mixed line ends."""
    index, frozen = current_index(worktree), spool_path("calls", random_id())
    codes, nested = status_codes(worktree, index)
    make_folder(os.path.dirname(frozen))
    # Git replaces an index, and never writes into one. A link fails if another hook's git does so just then.
    while os.path.exists(index) and not os.path.exists(frozen):
        with suppress(FileNotFoundError):
            os.link(index, frozen)
    has_index = os.path.exists(frozen)
    if not has_index and os.path.exists(f"{worktree.git_dir}/index"):  # another command has staged something
        return take_snapshot(worktree, named, is_alone)
    dirty = [name for name, code in codes.items() if code[1] != " "]
    names = [*map(worktree.relative, named), *dirty]
    versions = {name: stat_version(f"{worktree.root}/{name}") for name in names}
    _update_copies(worktree, {f"{worktree.root}/{name}": now for name, now in versions.items()}, is_alone)
    files = {name: (version.mode, version.stamp) for name, version in versions.items()}
    found = {"files": files, "codes": codes, "nested": nested}
    return found | {"index": index, "frozen": frozen, "has_index": has_index}


def _update_copies(worktree: Worktree, files: dict[str, Version], is_alone: Callable[[], bool]) -> None:
    """A copy is named by the file's stamp. Small files go first, so that data cannot crowd out the source."""
    folder = _copies_folder(worktree)
    copied = set(names_in(folder))
    new = [path for path, version in files.items() if version.mode and version.stamp not in copied]
    private = kept_private(new)
    kept = {version.stamp: version.size for version in files.values() if version.stamp in copied}
    budget, total = ReadingBudget(), sum(kept.values())
    for path in sorted(_least_crowded_first(new), key=lambda path: max(files[path].size, _SMALL_BYTES)):
        has_room = total < READING_BYTES or files[path].size < _SMALL_BYTES
        if has_room and path not in private and (read := budget.read(path)).content is not None:
            write_private(f"{folder}/{read.stamp}", read.content)
            total += read.size
    for stamp in copied - kept.keys() if is_alone() else ():  # another command may still need its copies
        remove(f"{folder}/{stamp}")


def _copies_folder(worktree: Worktree) -> str:
    return spool_path("worktrees", digest(worktree.real_root), "copies")


def differences(worktree: Worktree, snapshot: Json, history: History) -> tuple[list[Change], list[str]]:
    """What changed other than through git, and the paths past the limit. This uses the snapshot up."""
    if snapshot["has_index"] and not os.path.exists(snapshot["frozen"]):
        return [], []  # swept away as stale; without it, every file would seem new
    try:
        every_name, bases, discarded = _changed_names(worktree, snapshot, history)
        names = every_name[:MOST_CHANGES]
        unsaved = [name for name in names if name not in snapshot["files"]]
        from_git = indexed_versions(worktree, snapshot["frozen"], unsaved) | bases
    finally:
        remove(snapshot["frozen"])
    changes, copies, budget = [], _copies_folder(worktree), ReadingBudget()
    for name in names:
        path = f"{worktree.root}/{name}"
        after = budget.read(path) if _is_reachable(worktree, name) else Version()
        if before := from_git.get(name):
            before.mode = likely_mode(before.mode, after, worktree)
        else:
            mode, stamp = snapshot["files"].get(name, (0, ""))
            before = Version(
                mode, read_bytes(f"{copies}/{stamp}") if mode and not budget.is_spent else None, stamp
            )
        if not before.is_same(after):
            changes.append(Change(worktree, path, before, after))
            changes[-1].was_clean = name not in snapshot["codes"]
            changes[-1].edit.evidence = "discard" if name in discarded else None
    return changes, [f"{worktree.root}/{name}" for name in every_name[MOST_CHANGES:]]


def _changed_names(
    worktree: Worktree, snapshot: Json, history: History
) -> tuple[list[str], dict[str, Version], set[str]]:
    """The command's files, git's version of those that git changed first, and those that git discarded."""
    index, saved = current_index(worktree), snapshot["files"]
    codes, _ = status_codes(worktree, index)
    restaged = restaged_files(worktree, snapshot["frozen"], index) if index != snapshot["index"] else set()
    suspects = {
        name
        for name in {*saved, *restaged, *(name for name, code in codes.items() if code[1] != " ")}
        if name not in saved or saved[name][1] != stat_version(f"{worktree.root}/{name}").stamp
    }
    dirty = {name: code for name, code in snapshot["codes"].items() if code[1] != " "}
    own, bases = history.own_work(suspects, dirty, codes)
    own |= (discarded := history.discarded(suspects, snapshot["codes"], codes))
    left_out = ignored([f"{worktree.root}/{name}" for name in own if _is_reachable(worktree, name)], worktree)
    names = [name for name in own if f"{worktree.root}/{name}" not in left_out]
    return _least_crowded_first(names), {name: bases[name] for name in bases.keys() - discarded}, discarded


def _least_crowded_first(paths: list[str]) -> list[str]:
    """Sorts paths by how many of them share their folders, so that a generated tree comes last."""
    folders = {path: folders_above(f"/{path}") for path in paths}
    crowds = Counter(folder for above in folders.values() for folder in above)
    return sorted(paths, key=lambda path: ([crowds[folder] for folder in folders[path]], path))


def _is_reachable(worktree: Worktree, name: str) -> bool:
    """False for a path whose folder has become a symlink."""
    folder = os.path.dirname(f"{worktree.real_root}/{name}")
    return os.path.realpath(folder) == folder
