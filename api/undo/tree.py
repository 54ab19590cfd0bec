"""Reads and writes the working tree, and finds the files that have been renamed in it.

Every folder on a path is opened without following links, so nothing leads out of the tree.
"""

import errno
import os
import stat
import unicodedata
from collections import Counter, defaultdict
from collections.abc import Iterator, Mapping
from contextlib import contextmanager, suppress
from datetime import datetime, timedelta
from functools import cached_property

from ingest.capture.git import GitError, fields, git
from ingest.capture.private_files import status_of
from ingest.capture.worktree import earlier_roots, find_worktree
from ingest.content.paths import folders_above
from ingest.limits import MAX_FILE_BYTES
from projections.queries.undo.work import FileState
from sql.errors import BackstoryError
from sql.system import flush

LINK_MODE = stat.S_IFLNK | 0o777
_FOLDER = os.O_RDONLY | os.O_DIRECTORY | os.O_NOFOLLOW
_NO_FILE = (errno.ENOENT, errno.ENOTDIR, errno.ELOOP)
_LARGEST = 4 * MAX_FILE_BYTES

_ALIKE = 0.6  # the share of their lines that two files must have in common
_LEAD = 0.1  # by which the best must beat the next
_MOST_CANDIDATES = 2000
_CLOCK_TICK = timedelta(seconds=1)  # git keeps whole seconds


class UnreadableError(BackstoryError):
    pass


class ChangedMeanwhileError(BackstoryError):
    pass


def is_link(state: FileState) -> bool:
    return stat.S_ISLNK(state.mode or 0)


class Tree:
    """The worktree around a folder or, outside git, the folder itself. Paths are relative to `root`."""

    def __init__(self, folder: str) -> None:
        self.folder = os.path.realpath(folder)
        self.worktree = find_worktree(self.folder)
        self.root = self.worktree.real_root if self.worktree else self.folder
        self.earlier_roots = earlier_roots(self.root, self.worktree)
        own = (self.worktree.git_dir, self.worktree.common_dir) if self.worktree else ()
        self._git_folders = tuple(f"{os.path.realpath(path)}/" for path in own)

    def absolute(self, path: str) -> str:
        return f"{self.root}/{path}"

    def may_hold(self, path: str) -> bool:
        """Whether undo may touch the path: it stays inside the tree, and outside `.git`."""
        if "\0" in path or f"{self.absolute(path)}/".startswith(self._git_folders):
            return False
        return not any(name in ("", ".", "..") or _is_git_name(name) for name in path.split("/"))

    def read(self, path: str) -> FileState | None:
        """None if no file is there. A folder is not one, nor is anything behind a symlink."""
        try:
            with self._folder_of(path) as (folder, name):
                return _read(folder, name)
        except OSError as error:
            if error.errno in _NO_FILE:
                return None
            raise UnreadableError(f"{path} cannot be read ({error.strerror})") from None

    def lacks(self, path: str) -> bool:
        return not os.path.lexists(os.path.join(self.root, path))

    def with_other_names(self, paths: list[str]) -> list[str]:
        """Those of the files that have a hard link which is not among them."""
        statuses = {path: status for path in paths if (status := status_of(self.absolute(path)))}
        names = Counter(status.st_ino for status in statuses.values())
        return [path for path, status in statuses.items() if status.st_nlink > names[status.st_ino]]

    def folder_modes(self, paths: list[str]) -> dict[str, int]:
        """Of the folders above these paths, those that exist."""
        above = {folder for path in paths for folder in folders_above(path)}
        statuses = ((folder, status_of(self.absolute(folder))) for folder in above)
        return {name: stat.S_IMODE(s.st_mode) for name, s in statuses if s and stat.S_ISDIR(s.st_mode)}

    def write(
        self, path: str, old: FileState | None, new: FileState | None, draft: str, modes: Mapping[str, int]
    ) -> None:
        """Replace `old` by `new` in one step. `draft` is a free name, and `modes` are for missing folders."""
        with self._folder_of(path, modes if new else None) as (folder, name):
            try:
                if new:
                    _write_draft(folder, draft, new, owner=os.lstat(name, dir_fd=folder) if old else None)
                if _read(folder, name) != old:
                    raise ChangedMeanwhileError(f"{path} changed while the files were being written")
                if not new:
                    os.unlink(name, dir_fd=folder)
                    return
                if not old:
                    _remove_empty_tree(folder, name)
                os.replace(draft, name, src_dir_fd=folder, dst_dir_fd=folder)
            finally:
                with suppress(FileNotFoundError):
                    os.unlink(draft, dir_fd=folder)

    def remove_beside(self, path: str, draft: str) -> None:
        with suppress(OSError), self._folder_of(path) as (folder, _):
            os.unlink(draft, dir_fd=folder)

    def remove_empty_folders(self, path: str, kept: Mapping[str, int]) -> None:
        """Those above a path, unless they are `kept` or the shell stands in one."""
        for empty in reversed(folders_above(path)):
            if empty not in kept and self.absolute(empty) != self.folder:
                with suppress(OSError), self._folder_of(empty) as (folder, name):
                    os.rmdir(name, dir_fd=folder)

    @contextmanager
    def _folder_of(self, path: str, create: Mapping[str, int] | None = None) -> Iterator[tuple[int, str]]:
        if not self.may_hold(path):
            raise UnreadableError(f"{path} is outside the working tree, or inside .git")
        folder = os.open(self.root, _FOLDER)
        try:
            for parent in folders_above(path):
                name = os.path.basename(parent)
                if create is not None:
                    with suppress(FileExistsError):
                        os.mkdir(name, create.get(parent, 0o777), dir_fd=folder)
                outer, folder = folder, os.open(name, _FOLDER, dir_fd=folder)
                os.close(outer)
            yield folder, os.path.basename(path)
        finally:
            os.close(folder)


def _is_git_name(name: str) -> bool:
    """Some file systems ignore case, invisible characters and trailing dots, and some keep short names."""
    visible = "".join(letter for letter in name if unicodedata.category(letter) != "Cf")
    return visible.casefold().rstrip(". ") in (".git", "git~1")


def _read(folder: int, name: str) -> FileState | None:
    try:
        status = os.lstat(name, dir_fd=folder)
    except FileNotFoundError:
        return None
    if stat.S_ISDIR(status.st_mode):
        return None
    if stat.S_ISLNK(status.st_mode):
        return FileState(os.readlink(os.fsencode(name), dir_fd=folder), LINK_MODE)
    if not stat.S_ISREG(status.st_mode) or status.st_size > _LARGEST:
        raise OSError(errno.EINVAL, f"it is not a plain file of at most {_LARGEST >> 20} MB")
    with open(os.open(name, os.O_RDONLY | os.O_NOFOLLOW | os.O_NONBLOCK, dir_fd=folder), "rb") as file:
        return FileState(file.read(), status.st_mode)


def _write_draft(folder: int, draft: str, state: FileState, owner: os.stat_result | None) -> None:
    if is_link(state):
        os.symlink(state.content, os.fsencode(draft), dir_fd=folder)
        return
    with open(os.open(draft, os.O_WRONLY | os.O_CREAT | os.O_EXCL, 0o600, dir_fd=folder), "wb") as file:
        file.write(state.content)
        file.flush()
        if owner:
            with suppress(PermissionError):
                os.fchown(file.fileno(), owner.st_uid, owner.st_gid)
        os.fchmod(file.fileno(), stat.S_IMODE(state.mode or 0))
        flush(file.fileno())


def _remove_empty_tree(folder: int, name: str) -> None:
    """Makes way for a file where there was a folder. `rmdir` refuses any that still holds something."""
    with suppress(FileNotFoundError):
        for _, inner, _, descriptor in os.fwalk(name, topdown=False, dir_fd=folder):
            for empty in inner:
                os.rmdir(empty, dir_fd=descriptor)
        os.rmdir(name, dir_fd=folder)


class Renames:
    """Looks for a missing file among those that appeared after `since`, other than the `known` ones."""

    def __init__(self, tree: Tree, since: datetime, known: set[str]) -> None:
        self._tree, self._since, self._known = tree, since - _CLOCK_TICK, known
        self._sizes: dict[str, int] = {}

    def likeliest(self, path: str, content: bytes) -> list[str]:
        """The file that is most like `content`. There are several if none stands out."""
        lines = _lines(content)
        shared = Counter(name for line in lines for name in self._holders.get(line, ()))
        scores = {name: count / max(len(lines), self._sizes[name]) for name, count in shared.items()}
        least = max(_ALIKE, max(scores.values(), default=0) - _LEAD)
        best = sorted(name for name, score in scores.items() if score >= least)
        return [name for name in best if name.rpartition("/")[2] == path.rpartition("/")[2]] or best

    @cached_property
    def _holders(self) -> dict[bytes, list[str]]:
        holders = defaultdict(list)
        for name in self._new_files()[:_MOST_CANDIDATES]:
            with suppress(UnreadableError):
                lines = _lines(state.content) if (state := self._tree.read(name)) else set()
                self._sizes[name] = len(lines)
                for line in lines:
                    holders[line].append(name)
        return holders

    def _new_files(self) -> list[str]:
        additions = ("-z", "--name-only", "--no-renames", "--diff-filter=A")
        questions = (
            ("diff", "--cached", *additions),
            ("log", f"--since={self._since.isoformat(timespec='seconds')}", "--format=", *additions),
            ("ls-files", "-z", "--others", "--exclude-standard"),
        )
        names: list[str] = []
        for question in questions:
            with suppress(GitError):  # there is no repository, or no commit yet
                names += fields(git(self._tree.root, *question, timeout=60))
        return [name for name in dict.fromkeys(names) if name not in self._known and self._is_new(name)]

    def _is_new(self, name: str) -> bool:
        """An old copy is no rename. Moving a folder changes its own time, and not its files'."""
        status = status_of(self._tree.absolute(name))
        if not status or status.st_size > MAX_FILE_BYTES or not name.isprintable():
            return False
        folders = [status_of(self._tree.absolute(folder)) for folder in folders_above(name)]
        moved = [folder for folder in folders if folder and folder.st_ctime_ns != folder.st_mtime_ns]
        return any(changed.st_ctime >= self._since.timestamp() for changed in (status, *moved))


def _lines(content: bytes) -> set[bytes]:
    return {line.strip() for line in content.split(b"\n")} - {b""}
