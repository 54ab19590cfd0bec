"""A private copy of git's index. Git keeps its caches there, and the user's own is never locked."""

import os
import stat
from contextlib import suppress

from ingest.capture.git import GitError, fields, git, nul_ended, read_blobs
from ingest.capture.hook.versions import Version
from ingest.capture.private_files import (
    digest,
    make_folder,
    names_in,
    read_bytes,
    remove,
    signature,
    spool_path,
    status_of,
    write_private,
)
from ingest.capture.worktree import Worktree
from ingest.content.paths import is_secret_file
from ingest.limits import MAX_FILE_BYTES

_SETTINGS = (
    *("-c", "core.untrackedCache=true", "-c", "status.showUntrackedFiles=all"),
    *("-c", "core.splitIndex=false", "-c", "core.ignoreStat=false"),
)
_STATUS = ("status", "--porcelain", "-z", "--no-renames", "--ignore-submodules=all")
SCAN_SECONDS = 8
_MOST_PATHSPECS = 50
_MOST_FILTERED = 100
_NO_FILTER = ("unspecified", "unset")


def current_index(worktree: Worktree) -> str:
    """The path of the copy. It changes when the repository's index does."""
    folder = spool_path("worktrees", digest(worktree.real_root), "indexes")
    status = status_of(f"{worktree.git_dir}/index")
    copy = f"{folder}/{digest(signature(status))}"
    make_folder(folder)
    if status and not os.path.exists(copy):
        # Other hooks may be making the same copy, so it appears whole, and only older ones are removed.
        for name in names_in(folder):
            if not f"{folder}/{name}".startswith(copy):
                remove(f"{folder}/{name}")
        draft = f"{copy}.{os.getpid()}"
        # Git distrusts the files that are as new as its index, so the copy must not seem newer.
        write_private(draft, read_bytes(f"{worktree.git_dir}/index") or b"", status.st_mtime_ns)
        _unhide_files(worktree, draft)
        with suppress(FileExistsError):
            os.link(draft, copy)
        remove(draft)
    return copy


def _unhide_files(worktree: Worktree, index: str) -> None:
    """Git does not look at files marked assume-unchanged or skip-worktree. In the copy they lose the mark."""
    entries = fields(git(worktree.root, "ls-files", "-v", "-z", index=index))
    marked = [entry[2:] for entry in entries if entry[0] == "S" or entry[0].islower()]
    if present := [name for name in marked if os.path.lexists(f"{worktree.root}/{name}")]:
        for option in ("--no-assume-unchanged", "--no-skip-worktree"):
            change = (*_SETTINGS, "update-index", option, "-z", "--stdin")
            git(worktree.root, *change, stdin=nul_ended(present), index=index)


def status_codes(worktree: Worktree, index: str) -> tuple[dict[str, str], list[str]]:
    """Git's two letters for each file that is not clean, and the folders that hold other repositories.

    The first letter compares the index with HEAD, and the second the disk with the index.
    """
    lines = fields(git(worktree.root, *_SETTINGS, *_STATUS, index=index, timeout=SCAN_SECONDS))
    codes = {
        line[3:]: line[:2] for line in lines if not line.endswith("/") and not line.startswith(".jj/", 3)
    }
    return codes, [line[3:-1] for line in lines if line.endswith("/")]


def restaged_files(worktree: Worktree, old_index: str, new_index: str) -> set[str]:
    old, new = (
        set(git(worktree.root, "ls-files", "--stage", "-z", index=index).split(b"\0"))
        for index in (old_index, new_index)
    )
    return {os.fsdecode(entry.partition(b"\t")[2]) for entry in old ^ new}


def indexed_versions(worktree: Worktree, index: str, names: list[str]) -> dict[str, Version]:
    """What files held on disk while they matched the index.

    Git may store other bytes than the file had, through a filter or by changing line ends. The index has the
    file's size, so a content of any other size counts as unknown.
    """
    entries = _entries(worktree, index, names) if names else {}
    readable = [blob for name, (_, blob, _) in entries.items() if not is_secret_file(name)]
    blobs = read_blobs(worktree.root, readable, MAX_FILE_BYTES)
    versions, filtered, converted = {}, 0, _with_filters(worktree, list(entries))
    for name, (mode, blob, size) in entries.items():
        content = None if is_secret_file(name) or size > MAX_FILE_BYTES else blobs.get(blob)
        if content is not None and name in converted:
            # A filter that gives back what git stores may have dropped something on the way in.
            smudged = (
                _checked_out(worktree, name, blob) if (filtered := filtered + 1) <= _MOST_FILTERED else None
            )
            content = smudged if smudged != content else None
        elif content is not None and len(content) + content.count(b"\n") == size:
            content = content.replace(b"\n", b"\r\n")
        elif content is not None and len(content) != size and (filtered := filtered + 1) <= _MOST_FILTERED:
            content = _checked_out(worktree, name, blob)
        versions[name] = Version(mode, content if content is not None and len(content) == size else None)
    return versions


def _with_filters(worktree: Worktree, names: list[str]) -> set[str]:
    question = ("check-attr", "-z", "--stdin", "filter")
    answer = fields(git(worktree.root, *question, stdin=nul_ended(names))) if names else []
    return {name for name, value in zip(answer[::3], answer[2::3], strict=True) if value not in _NO_FILTER}


def _checked_out(worktree: Worktree, name: str, blob: str) -> bytes | None:
    try:
        return git(worktree.root, "cat-file", "--filters", f"--path={name}", blob, timeout=2)
    except GitError:
        return None


def _entries(worktree: Worktree, index: str, names: list[str]) -> dict[str, tuple[int, str, int]]:
    listing = ("--literal-pathspecs", "ls-files", "--stage", "--debug", "-z", "--")
    output = git(worktree.root, *listing, *(names if len(names) <= _MOST_PATHSPECS else ()), index=index)
    heading, *chunks = os.fsdecode(output).split("\0")
    entries, wanted = {}, set(names)
    for chunk in chunks:  # five lines about the last entry, then the next entry's heading
        *_, size_line, following = chunk.split("\n", 5)
        details, _, name = heading.partition("\t")
        if name in wanted:
            mode, blob, _ = details.split()
            if stat.S_ISREG(int(mode, 8)) or stat.S_ISLNK(int(mode, 8)):
                entries[name] = (int(mode, 8), blob, int(size_line.split()[1]))
        heading = following
    return entries


def likely_mode(indexed: int, after: Version, worktree: Worktree) -> int:
    """Git keeps one permission bit. The others come from the file as it is now, else from the umask."""
    if stat.S_ISLNK(indexed):
        return stat.S_IFLNK | 0o777
    if not stat.S_ISREG(after.mode):
        os.umask(umask := os.umask(0))
        return (indexed | 0o022) & ~umask
    if (indexed ^ after.mode) & stat.S_IXUSR == 0:
        return after.mode
    if git(worktree.root, "config", "--bool", "core.fileMode", accept=(0, 1)).strip() == b"false":
        return after.mode
    return after.mode | (after.mode & 0o444) >> 2 if indexed & stat.S_IXUSR else after.mode & ~0o111
