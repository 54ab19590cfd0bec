"""What a command reads or takes away outside the record: ignored files, and those outside every worktree."""

import os
import stat
from collections.abc import Iterator
from glob import iglob
from itertools import islice

from ingest.capture.git import fields, git
from ingest.capture.hook.shell.snapshot import ReadingBudget
from ingest.capture.ignoring import kept_private
from ingest.capture.private_files import signature, status_of
from ingest.capture.quick_json import Json
from ingest.capture.worktree import Worktree
from ingest.content.comparing import content_hash
from ingest.content.paths import folders_above
from ingest.shell.evidence import PathSet, has_wildcard
from ingest.shell.programs import CACHES
from ingest.shell.reach import Reach

_MOST_WATCHED = 5000
_MOST_INPUTS = 200
_LEFTOVERS = (".pyc", ".log", ".tmp", ".pid", ".lock", ".coverage", ".DS_Store", "-journal", "-wal", "-shm")
_DEVICES = ("/dev/", "/proc/", "/sys/")


def existing(patterns: list[str], most: int) -> list[str]:
    """What is there under these names. `**` is not followed, because that could walk a whole disk."""
    found = (
        path
        for pattern in patterns
        if "**" not in pattern and not pattern.startswith(_DEVICES)
        for path in (iglob(pattern) if has_wildcard(pattern) and not os.path.lexists(pattern) else [pattern])
    )
    return list(islice(dict.fromkeys(filter(os.path.lexists, islice(found, 4 * most))), most))


def files_within(path: str) -> Iterator[str]:
    """The file itself, or the files in a folder, without those that tools can make again."""
    if os.path.islink(path) or not os.path.isdir(path):
        yield path
        return
    for folder, folders, names in os.walk(path):
        folders[:] = [name for name in folders if name not in CACHES and name not in (".git", ".jj")]
        yield from (f"{folder}/{name}" for name in names)


def fingerprint_of(path: str, budget: ReadingBudget | None = None) -> str:
    """Text that stays the same for as long as a file holds the same, or a folder as many files."""
    if os.path.isdir(path):
        return f"{sum(1 for _ in islice(files_within(path), _MOST_WATCHED))} files"
    version = (budget or ReadingBudget()).read(os.path.realpath(path))
    return f"{version.size} bytes" if version.content is None else content_fingerprint(version.content)


def content_fingerprint(content: bytes) -> str:
    return content_hash(content)[:16]


def look_around(reach: Reach, worktrees: list[Worktree]) -> Json:
    """Notes, before a command, the unrecorded files that it may read or remove. `Surroundings` reads this."""
    if not reach.targets and not reach.is_opaque:
        return {"stamps": {}, "hidden": [], "inputs": {}}
    hidden = [path for worktree in worktrees for path in _ignored_entries(worktree)]
    named = [
        path for path in existing([*reach.inputs, *reach.removed], _MOST_WATCHED) if path not in reach.scripts
    ]
    taken = PathSet([*reach.removed, *(path for path, is_converted in reach.inputs.items() if is_converted)])
    roots = tuple(f"{worktree.root}/" for worktree in worktrees)
    stamps = dict.fromkeys(path for path in named if os.path.basename(path) not in CACHES)
    walked = [path for path in stamps if path in taken and not f"{path}/".startswith(roots)]
    walked += _outside_roots(reach, roots)
    walked += [path for path in hidden if os.path.basename(path) not in CACHES]
    for folder in walked:
        share = max(_MOST_WATCHED // len(walked), 20)
        inner = islice(files_within(folder), share if len(stamps) < 4 * _MOST_WATCHED else 0)
        stamps |= dict.fromkeys(path for path in inner if not path.endswith(_LEFTOVERS))
    return {
        "stamps": {path: _stamp(path) for path in stamps},
        "hidden": hidden,
        "inputs": _inputs(reach),
    }


def _outside_roots(reach: Reach, roots: tuple[str, ...]) -> list[str]:
    """The folders outside every worktree that a program such as `find` searches for the command."""
    starts = {path.partition("/**")[0] for path in (*reach.inputs, *reach.removed) if "/**" in path}
    return [start for start in starts if start and not f"{start}/".startswith(roots)]


def _ignored_entries(worktree: Worktree) -> list[str]:
    """A folder that is ignored as a whole stands for what is in it."""
    listing = ("ls-files", "-z", "--others", "--ignored", "--exclude-standard", "--directory")
    return [f"{worktree.root}/{name.rstrip('/')}" for name in fields(git(worktree.root, *listing))]


def _stamp(path: str) -> str:
    status = status_of(path)
    return "folder" if status and stat.S_ISDIR(status.st_mode) else signature(status)


def _inputs(reach: Reach) -> dict[str, str | None]:
    """The files that the command reads, with a fingerprint of each that it copies or converts.

    Only for those does a later change matter. A small folder is listed file by file.
    """
    converted = PathSet([path for path, is_converted in reach.inputs.items() if is_converted])
    searched = [start for path in converted.named if "/**" in path and (start := path.partition("/**")[0])]
    paths: list[str] = []
    for path in existing([*reach.inputs, *searched], _MOST_INPUTS):
        inner = (
            list(islice(files_within(path), _MOST_INPUTS + 1))
            if path in converted or path in searched
            else []
        )
        is_listed = inner and len(paths) + len(inner) <= _MOST_INPUTS
        paths += [file for file in inner if file in converted] if is_listed else [path]
    budget, private = ReadingBudget(), kept_private(paths)
    return {
        path: fingerprint_of(path, budget) if path in converted and path not in private else None
        for path in paths
        if path not in reach.scripts and path.isprintable() and (path not in private or path in reach.inputs)
    }


class Surroundings:
    """Answers, after a command, what has become of the unrecorded files that `look_around` noted."""

    def __init__(self, before: Json) -> None:
        self._stamps: dict[str, str] = before["stamps"]
        self._hidden = set(before["hidden"])
        self.inputs: dict[str, str | None] = before["inputs"]  # with their fingerprints

    def was_hidden(self, path: str) -> bool:
        """Whether git ignored this path before the command, so that a file may have been there unseen."""
        return path in self._hidden or not self._hidden.isdisjoint(folders_above(path))

    def vanished(self, recorded: set[str]) -> str | None:
        """A file or folder that is gone, although the record has no deletion of it."""
        above = {folder for path in recorded for folder in folders_above(path)}
        missing = (path for path in self._stamps if path not in recorded and not os.path.lexists(path))
        return next((path for path in missing if path not in above), None)

    def lacks_original_of(self, content: bytes) -> bool:
        """Whether the content is known to be no copy: every input was read beforehand, and none held it."""
        known = set(self.inputs.values())
        is_complete = (
            known and all(each and " " not in each for each in known) and len(self.inputs) < _MOST_INPUTS
        )
        return bool(is_complete) and content_fingerprint(content) not in known
