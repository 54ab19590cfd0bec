"""Reading the objects and the history of a clone, which may be shallow, partial or damaged."""

import os
import subprocess
from contextlib import suppress
from datetime import UTC, datetime
from math import inf
from typing import NamedTuple, Self

import msgspec

from ingest.capture.git import GitError, git, git_environment
from ingest.capture.worktree import Worktree, find_worktree, place_fields
from ingest.events.base import Place

# A partial clone would otherwise download each object that it lacks.
_OFFLINE = {"GIT_NO_LAZY_FETCH": "1", "GIT_ALLOW_PROTOCOL": "none"}
_LOG = ("-c", "log.showSignature=false", "log", "-z", "--encoding=UTF-8", "--no-notes", "--no-color")
_FATAL = 128
_TIMEOUT = 600
_BLOB_MODES = ("100644", "100755")


class FileChange(NamedTuple):
    """`old` and `new` are blob ids, or None where there is no regular file."""

    name: str
    old: str | None
    new: str | None


class GitCommit(NamedTuple):
    hash: str
    parents: tuple[str, ...]
    authored: datetime
    committed: datetime
    author: str
    ref: str  # the one by which it was reached
    message: str
    changes: list[FileChange]


class Clone:
    """A context that keeps git running, because starting it costs more than reading an object."""

    def __init__(self, worktree: Worktree) -> None:
        self.worktree, self.root = worktree, worktree.root
        self.is_shallow = os.path.exists(f"{worktree.common_dir}/shallow")
        self._readers: dict[str, subprocess.Popen[bytes]] = {}

    @classmethod
    def at(cls, folder: str | os.PathLike[str]) -> Self | None:
        """The clone whose top folder this is. It may be bare."""
        path = os.path.abspath(folder)
        if os.path.isfile(f"{path}/HEAD") and os.path.isdir(f"{path}/objects"):
            return cls(Worktree(path, path))
        worktree = find_worktree(path)
        return cls(worktree) if worktree and worktree.real_root == os.path.realpath(path) else None

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        for option in list(self._readers):
            self._stop(option)

    def place(self) -> Place:
        return msgspec.convert(place_fields(self.root, self.worktree), Place)

    def head(self) -> str:
        """Empty before the first commit."""
        return git(self.root, "rev-parse", "--quiet", "--verify", "HEAD", accept=(0, 1)).decode().strip()

    def ask(self, *arguments: str, stdin: bytes = b"") -> bytes:
        """What git prints. If it meets an absent or damaged object, what it printed until then."""
        offline = ("-c", "protocol.allow=never")
        return git(self.root, *offline, *arguments, stdin=stdin, timeout=_TIMEOUT, accept=(0, _FATAL))

    def refs(self) -> list[str]:
        names = git(self.root, "rev-parse", "--symbolic", "--glob=refs/*", timeout=_TIMEOUT)
        return os.fsdecode(names).splitlines()

    def log(self, revisions: list[str], *options: str) -> list[GitCommit]:
        """The commits that the revisions reach, newest first. A merge lists no changes."""
        if not revisions:
            return []
        wanted = ("--format=%x00%H%x00%P%x00%at%x00%ct%x00%an%x00%S%x00%B", "--raw", "--no-abbrev", "--root")
        asked = (*_LOG, *wanted, "--no-renames", "--ignore-missing", *options, "--stdin", "--")
        output = self.ask(*asked, stdin=os.fsencode("\n".join(revisions) + "\n"))
        items = iter(output.decode(errors="replace").split("\0"))
        commits: list[GitCommit] = []
        with suppress(StopIteration):
            for item in items:
                if item.lstrip("\n").startswith(":"):
                    old_mode, new_mode, old, new, _ = item.lstrip("\n:").split()
                    sides = (
                        old if old_mode in _BLOB_MODES else None,
                        new if new_mode in _BLOB_MODES else None,
                    )
                    commits[-1].changes.append(FileChange(next(items), *sides))
                elif item.strip():
                    parents, times = next(items).split(), (_time(next(items)), _time(next(items)))
                    author, ref, message = next(items), next(items), next(items).strip()
                    commits.append(GitCommit(item, tuple(parents), *times, author, ref, message, []))
        return commits

    def size(self, name: str) -> int | None:
        """None if the clone lacks the object."""
        found = self._object("--batch-check", name)
        return found[1] if found else None

    def read(self, name: str, largest: float = inf) -> bytes | None:
        found = self._object("--batch", name, largest)
        return found[2] if found else None

    def tree(self, name: str) -> dict[str, tuple[bool, str]] | None:
        """For each entry of a tree, whether it is a tree too, and its id."""
        if not (found := self._object("--batch", name)):
            return None
        entries, start, id_bytes, content = {}, 0, len(found[0]) // 2, found[2]
        while (end := content.find(b"\0", start)) > 0:
            mode, _, entry = os.fsdecode(content[start:end]).partition(" ")
            start = end + 1 + id_bytes
            entries[entry] = mode == "40000", content[end + 1 : start].hex()
        return entries

    def _object(self, option: str, name: str, largest: float = inf) -> tuple[str, int, bytes] | None:
        reader = self._readers.get(option) or self._start(option)
        assert reader.stdin
        assert reader.stdout
        with suppress(BrokenPipeError):
            os.write(reader.stdin.fileno(), os.fsencode(name) + b"\n")
        header = reader.stdout.readline()
        if header.endswith((b" missing\n", b" ambiguous\n")):
            return None
        if header:
            object_id, _, size = header.decode().split()
            if option == "--batch-check":
                return object_id, int(size), b""
            if int(size) <= largest and len(content := reader.stdout.read(int(size))) == int(size):
                reader.stdout.read(1)
                return object_id, int(size), content
        # Git gives up on a damaged object and on one that a partial clone lacks, and we on one too large.
        self._stop(option)
        return None

    def _start(self, option: str) -> subprocess.Popen[bytes]:
        try:
            reader = self._readers[option] = subprocess.Popen(
                ["git", "-C", self.root, "cat-file", option],
                stdin=subprocess.PIPE,
                stdout=subprocess.PIPE,
                stderr=subprocess.DEVNULL,
                env=git_environment() | _OFFLINE,
            )
        except FileNotFoundError:
            raise GitError("git is not installed, or not on PATH.") from None
        return reader

    def _stop(self, option: str) -> None:
        with self._readers.pop(option) as reader:
            reader.terminate()


def _time(seconds: str) -> datetime:
    """A commit can bear any number as its date."""
    return datetime.fromtimestamp(min(int(seconds or 0), 2**35), UTC)
