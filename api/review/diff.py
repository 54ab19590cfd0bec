"""The change that a range names, as git shows it."""

import os
import re
import shutil
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass, field
from datetime import datetime
from tempfile import TemporaryDirectory
from typing import NamedTuple

from api.client.revisions import Revision, revision_named
from api.client.working_file import read_file
from ingest.capture.git import fields, git, nul_ended, read_blobs
from ingest.capture.worktree import Worktree
from ingest.content.diffs import parse_hunks
from ingest.content.paths import unquote_name
from ingest.limits import MAX_FILE_BYTES
from sql.errors import BackstoryError

_USUAL_DEFAULTS = ("main", "master", "trunk", "develop")
_DIFF = (
    *("diff", "-U0", "--inter-hunk-context=0", "-M", "--full-index", "--no-color", "--no-ext-diff"),
    *("--no-textconv", "--no-relative", "--ignore-submodules", "--src-prefix=a/", "--dst-prefix=b/"),
)
_INTEND_TO_ADD = (
    *("-c", "core.splitIndex=false", "--literal-pathspecs", "add", "--intent-to-add"),
    *("--pathspec-from-file=-", "--pathspec-file-nul"),
)
_SECONDS = 120
_SECTION = re.compile(rb"^diff --git ", re.MULTILINE)
_RENAME = re.compile(rb"^rename from (.*)\nrename to (.*)$", re.MULTILINE)
_MODES = re.compile(rb"^old mode (\d+)\nnew mode (\d+)$", re.MULTILINE)
_NO_FILE = b"/dev/null"
_NAMES = re.compile(rb"^--- (.*?)\t?\n\+\+\+ (.*?)\t?$|^Binary files (.*) and (.*) differ$", re.MULTILINE)
_NEW_BLOB = re.compile(rb"^index \w+\.\.(\w+)", re.MULTILINE)


class Span(NamedTuple):
    base: Revision | None  # None is the empty tree
    head: Revision | None  # None is the working tree

    @property
    def began_at(self) -> datetime | None:
        """When work on it could begin. A rebase makes the base anew, later than the work that follows it."""
        if not self.base:
            return None
        is_rebased = self.head and self.head.authored_at < self.base.made_at
        return min(self.base.made_at, self.base.authored_at) if is_rebased else self.base.made_at


class Passage(NamedTuple):
    start: int
    lines: list[str]


@dataclass
class FileDiff:
    name: str
    added: list[Passage] = field(default_factory=list)
    removed: list[Passage] = field(default_factory=list)  # numbered as in the base
    content: bytes | None = b""  # after the change; None if it is too large or a link
    is_binary: bool = False
    is_deleted: bool = False
    old_name: str | None = None  # if it was renamed
    modes: tuple[str, str] | None = None  # the old and the new, if they differ


def span_named(worktree: Worktree, typed: str | None) -> Span:
    """As a pull request does, a range starts where its two ends parted."""
    if typed is None:
        head = current_commit(worktree)
        return Span(head and (_fork_from_default(worktree, head, worktree.branch()) or head), None)
    left, dots, right = re.split(r"(\.\.\.?)", typed, maxsplit=1) if ".." in typed else ("", "", typed)
    head = revision_named(worktree, (right or "HEAD").removesuffix("^!"))
    if dots:
        base = revision_named(worktree, left or "HEAD")
        if not (fork := _merge_base(worktree, head, [base.hash])):
            _refuse_if_shallow(worktree)
        return Span(fork or base, head)
    if _is_topic_branch(worktree, typed) and (fork := _fork_from_default(worktree, head, typed)):
        return Span(fork, head)
    if not head.parents:
        _refuse_if_shallow(worktree)
    return Span(revision_named(worktree, head.parents[0]) if head.parents else None, head)


def current_commit(worktree: Worktree) -> Revision | None:
    with suppress(BackstoryError):
        return revision_named(worktree, "HEAD")
    return None


def _refuse_if_shallow(worktree: Worktree) -> None:
    if os.path.exists(f"{worktree.common_dir}/shallow"):
        raise BackstoryError("This clone is too shallow to hold the base; run `git fetch --unshallow`.")


def _default_branches(worktree: Worktree) -> list[str]:
    """The default branch, here and on each remote."""
    listing = git(
        worktree.root, "for-each-ref", "--format=%(refname) %(symref)", "refs/heads", "refs/remotes"
    )
    refs = dict(line.partition(" ")[::2] for line in os.fsdecode(listing).splitlines())
    stated = refs.get("refs/remotes/origin/HEAD", "").removeprefix("refs/remotes/origin/")
    # A clone of a local folder states whichever branch was checked out there.
    for name in (stated, *_USUAL_DEFAULTS) if stated != worktree.branch() else (*_USUAL_DEFAULTS, stated):
        if found := [
            ref for ref in refs if re.fullmatch(f"refs/(heads|remotes/[^/]+)/{re.escape(name)}", ref)
        ]:
            return found
    return []


def _is_topic_branch(worktree: Worktree, name: str) -> bool:
    ref = os.fsdecode(
        git(worktree.root, "rev-parse", "--symbolic-full-name", name.removesuffix("^!"))
    ).strip()
    is_branch = ref.startswith(("refs/heads/", "refs/remotes/")) and ref.endswith(f"/{name}")
    return is_branch and ref not in _default_branches(worktree)


def _fork_from_default(worktree: Worktree, head: Revision, branch: str | None) -> Revision | None:
    others = [ref for ref in _default_branches(worktree) if ref != f"refs/heads/{branch}"]
    return _merge_base(worktree, head, others) if others else None


def _merge_base(worktree: Worktree, head: Revision, others: list[str]) -> Revision | None:
    found = git(worktree.root, "merge-base", head.hash, *others, accept=(0, 1)).decode().strip()
    return revision_named(worktree, found) if found else None


def file_diffs(worktree: Worktree, span: Span) -> list[FileDiff]:
    root = worktree.root
    base = span.base.hash if span.base else git(root, "hash-object", "-t", "tree", "--stdin").decode().strip()
    if span.head:
        output = git(root, *_DIFF, base, span.head.hash, "--", timeout=_SECONDS)
    else:
        with _index_with_new_files(worktree) as index:
            output = git(root, *_DIFF, base, "--", index=index, timeout=_SECONDS)
    parsed = list(_parsed(output))
    blobs = read_blobs(root, [blob for _, blob in parsed if blob], MAX_FILE_BYTES) if span.head else {}
    for file, blob in parsed:
        if blob is not None:
            file.content = blobs.get(blob) if span.head else _on_disk(root, file.name)
    return sorted((file for file, _ in parsed), key=lambda file: file.name)


@contextmanager
def _index_with_new_files(worktree: Worktree) -> Iterator[str]:
    """A copy of the index that names the untracked files too, so that git shows them as added or renamed."""
    root = worktree.root
    untracked = fields(git(root, "ls-files", "-z", "--others", "--exclude-standard"))
    names = [name for name in untracked if not name.endswith("/") and _on_disk(root, name)]
    with TemporaryDirectory() as folder:
        index = f"{folder}/index"
        with suppress(FileNotFoundError):
            shutil.copy2(f"{worktree.git_dir}/index", index)
        if names:
            git(root, *_INTEND_TO_ADD, stdin=nul_ended(names), index=index, timeout=_SECONDS)
        yield index


def _parsed(output: bytes) -> Iterator[tuple[FileDiff, str | None]]:
    """Each file that changed or was renamed, with its new blob if it has one."""
    for section in _SECTION.split(output)[1:]:
        header, marker, body = section.partition(b"\n@@")
        names, renamed = _NAMES.search(header), _RENAME.search(header)
        modes = _MODES.search(header)
        if renamed:
            file = FileDiff(_name(renamed[2]), old_name=_name(renamed[1]))
        elif names:
            old, new = (names[3], names[4]) if names[3] else (names[1], names[2])
            file = FileDiff(_name(old if new == _NO_FILE else new)[2:], is_deleted=new == _NO_FILE)
        elif modes:  # only the first line names the file, and does so twice
            twice = header.partition(b"\n")[0]
            file = FileDiff(_name(twice[: len(twice) // 2])[2:])
        else:
            continue
        file.modes = (modes[1].decode(), modes[2].decode()) if modes else None
        file.is_binary = bool(names and names[3])
        for hunk in parse_hunks((marker + body).decode(errors="replace")):
            for sign, start, passages in (
                ("-", hunk.old_start, file.removed),
                ("+", hunk.new_start, file.added),
            ):
                if lines := [line.removesuffix("\r") for line in hunk.side(sign)]:
                    passages.append(Passage(start, lines))
        blob = _NEW_BLOB.search(header)
        yield file, blob[1].decode() if blob and not file.is_deleted else None


def _name(quoted: bytes) -> str:
    return unquote_name(os.fsdecode(quoted))


def _on_disk(root: str, name: str) -> bytes | None:
    path = os.path.join(root, name)
    with suppress(BackstoryError):
        return None if os.path.islink(path) else read_file(path)
    return None
