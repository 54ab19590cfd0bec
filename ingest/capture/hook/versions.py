"""A file as it is at one moment."""

import os
import stat

from ingest.capture.private_files import signature, status_of
from ingest.content.paths import is_secret_file
from ingest.limits import MAX_FILE_BYTES


class Version:
    """A file's mode and content. A `mode` of 0 means that there is no file.

    `content` is None if there is no file, or if it was not read. `stamp` is its `signature`: the inode, the
    size, and the times of the last write and the last change.
    """

    def __init__(self, mode: int = 0, content: bytes | None = None, stamp: str = "") -> None:
        self.mode, self.content, self.stamp = mode, content, stamp

    @property
    def is_known(self) -> bool:
        return self.content is not None or not self.mode

    @property
    def size(self) -> int:
        return int(self.stamp.split("-")[1]) if self.stamp else len(self.content or b"")

    @property
    def written_at(self) -> int:
        return int(self.stamp.rsplit("-", 2)[1]) if self.stamp else 0

    @property
    def changed_at(self) -> int:
        """In nanoseconds, as `written_at` is. A rename changes it too, and no program can set it."""
        return int(self.stamp.rpartition("-")[2]) if self.stamp else 0

    def is_same(self, other: "Version") -> bool:
        both_known = self.is_known and other.is_known
        return self.mode == other.mode and (self.content == other.content if both_known else self._is(other))

    def _is(self, other: "Version") -> bool:
        return bool(self.stamp) and self.stamp == other.stamp


def stat_version(path: str) -> Version:
    status = status_of(path)
    if status and (stat.S_ISREG(status.st_mode) or stat.S_ISLNK(status.st_mode)):
        return Version(status.st_mode, None, signature(status))
    return Version()


def read_version(path: str) -> Version:
    """A symlink's content is its target. Secret, huge and unreadable files are left unread."""
    version = stat_version(path)
    try:
        if not version.mode or is_secret_file(path):
            return version
        if stat.S_ISLNK(version.mode):
            version.content = os.readlink(os.fsencode(path))
        elif os.path.getsize(path) <= MAX_FILE_BYTES:
            with open(path, "rb") as file:
                version.content = file.read()
    except (PermissionError, FileNotFoundError):
        return stat_version(path)
    return version
