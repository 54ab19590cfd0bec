"""Blaming a file as it is on disk, with what only this machine knows: its clone, and git's own history."""

import os
import re
from collections import defaultdict
from collections.abc import Callable, Sequence
from contextlib import suppress
from functools import cache
from itertools import groupby
from operator import attrgetter
from typing import NamedTuple

from msgspec import UNSET, UnsetType

from api.client.revisions import required_worktree, revision_named
from ingest.capture.client import Client
from ingest.capture.git import GitError, git
from ingest.capture.preferences import destination_of
from ingest.capture.quick_json import Json
from ingest.capture.secret_values import KnownSecrets
from ingest.capture.worktree import find_worktree, place_fields
from ingest.content.paths import is_secret_file, unquote_name
from ingest.limits import MAX_FILE_BYTES
from projections.queries.replies import Blame, BlamedLine, Cause, CommittedLines
from projections.queries.review.replies import WrittenLine
from sql.errors import BackstoryError
from sql.system import spelled_on_disk

BLAME = "/api/v1/files/blame"

_CLOCK_SKEW = 60
_ENTRY = re.compile(rb"^([0-9a-f]{40,64}) \d+ (\d+).*\n((?:[^\t].*\n)*)\t", re.MULTILINE)
_WORDS = re.compile(r"\w+")


class LineOnDisk(BlamedLine, kw_only=True):
    commit_subject: str | UnsetType = UNSET
    commit_is_older: bool | UnsetType = UNSET  # git had this text here before the edit wrote it again


class Commit(NamedTuple):
    hash: str | None  # None for a line that is not committed
    subject: str
    time: int
    is_cut_off: bool  # a shallow clone's oldest commit, which stands for all before it
    file_name: str  # what the file was called then, within the repository


class BlameOnDisk(Blame, kw_only=True):
    lines: list[LineOnDisk]  # type: ignore[assignment]


def blame_on_disk(
    client: Client, file: str, fields: Json, *, rev: str | None = None, unsaved: bytes | None = None
) -> BlameOnDisk:
    """`fields` are those of `blame_file`. With `rev` it is the file at that commit, and with `unsaved` the
    file as an editor holds it."""
    path = _checked_path(file)
    worktree = find_worktree(path)
    revision = None if rev is None else revision_named(required_worktree(path), rev)
    read = revision.read if revision else read_file
    content = read(path) if unsaved is None else unsaved
    if is_binary(content):
        raise BackstoryError(f"{file} is a binary file, which has no lines to trace.")
    question = _question(path, content) | {"as_of": revision.made_by if revision else None}
    only = fields.get("line_number")
    first, last = only or fields.get("start_line"), only or fields.get("end_line")
    commits = commits_of(path, first, last, rev=rev, unsaved=unsaved)
    blame = client.post_as(BlameOnDisk, BLAME, fields | question | {"commits": _by_commit(commits)})
    for line in blame.lines:
        if line.evidence != "none" and (commit := commits.get(line.line)):
            _take_commit(line, commit)
    copies = copied_lines(blame.lines, content, worktree.root if worktree else os.getcwd(), read)
    for line in blame.lines:
        if line.line in copies:
            _disown(line)
    return blame


def as_on_disk(file: str) -> Json:
    """The fields that tell `blame_file` what the file holds, and in which clone."""
    path = _checked_path(file)
    return _question(path, read_file(path))


def _question(path: str, content: bytes) -> Json:
    worktree = find_worktree(path)
    content = masking_in(worktree.root if worktree else os.path.dirname(path))(content)
    return {"file_path": path, "content_base64": content, "place": place_fields(os.getcwd(), worktree)}


def masking_in(project: str) -> Callable[[bytes], bytes]:
    """Makes a project's content fit to send: a team's server gets no secret that this machine knows."""
    if not destination_of(project).is_shared:
        return lambda content: content
    secrets = KnownSecrets(project, is_shared=True)
    return lambda content: os.fsencode(secrets.masked(os.fsdecode(content)))


def _checked_path(file: str) -> str:
    path = spelled_on_disk(os.path.abspath(file))
    path = os.path.realpath(path) if os.path.islink(path) else path
    if is_secret_file(path):
        raise BackstoryError(f"{file} is a secret file, whose content Backstory never records.")
    return path


def is_binary(content: bytes) -> bool:
    """By git's rule."""
    return b"\0" in content[:8000]


def read_file(path: str) -> bytes:
    if not os.path.isfile(path):
        raise BackstoryError(f"{path} is not a file; `backstory log` shows the history of one that is gone.")
    try:
        with open(path, "rb") as file:
            content = file.read(MAX_FILE_BYTES + 1)
    except OSError as error:
        raise BackstoryError(f"Cannot read {path}: {error.strerror}.") from None
    if len(content) > MAX_FILE_BYTES:
        raise BackstoryError(f"{path} is larger than the {MAX_FILE_BYTES >> 20} MB that Backstory records.")
    return content


def commits_of(
    file: str, first: int | None, last: int | None, *, rev: str | None = None, unsaved: bytes | None = None
) -> dict[int, Commit]:
    """By number, the commit that `git blame -w` gives each line. Empty for a file that git does not track."""
    path = _checked_path(file)
    if not (worktree := find_worktree(path)):
        return {}
    version = [revision_named(worktree, rev).hash] if rev else [] if unsaved is None else ["--contents", "-"]
    # Git stops at a setting that names a missing list of revisions, which global settings often do.
    options = ["--porcelain", "-w", "--no-textconv", "--encoding=UTF-8", "--no-ignore-revs-file", *version]
    options.append(f"-L{first or 1},{last or ''}")
    try:
        output = git(worktree.root, "blame", *options, "--", worktree.relative(path), stdin=unsaved or b"")
    except GitError:
        return {}
    is_shallow = os.path.exists(f"{worktree.common_dir}/shallow")
    commits: dict[bytes, Commit] = {}
    found = {}
    for commit, number, headers in _ENTRY.findall(output):
        if commit not in commits:
            facts = dict(
                header.partition(" ")[::2] for header in headers.decode(errors="replace").split("\n")
            )
            name = commit.decode() if commit.strip(b"0") else None
            is_cut_off = is_shallow and "boundary" in facts
            commits[commit] = Commit(
                name,
                facts["summary"],
                int(facts["committer-time"]),
                is_cut_off,
                unquote_name(facts["filename"]),
            )
        found[int(number)] = commits[commit]
    return found


def _by_commit(commits: dict[int, Commit]) -> list[CommittedLines]:
    numbers = defaultdict(list)
    for number, commit in commits.items():
        numbers[commit].append(number)
    return [
        CommittedLines(commit.hash, commit.file_name, lines)
        for commit, lines in numbers.items()
        if commit.hash and not commit.is_cut_off
    ]


def _take_commit(line: LineOnDisk, commit: Commit) -> None:
    is_older = line.timestamp is not None and commit.time + _CLOCK_SKEW < line.timestamp.timestamp()
    if commit.hash is None:
        line.commit = None
    elif is_older and line.seen_in:  # so it was here first, and did not come from that file
        _disown(line)
    elif not (commit.is_cut_off and line.commit):
        line.commit, line.commit_subject, line.commit_is_older = (
            commit.hash,
            commit.subject,
            is_older or UNSET,
        )


def copied_lines(
    lines: Sequence[BlamedLine | WrittenLine], content: bytes, root: str, read: Callable[[str], bytes]
) -> set[int]:
    """Text that is still in the file where it was written did not move: someone copied or retyped it.

    The lines follow each other in `content`. `read` gives another file of the same version.
    """
    if not any(line.seen_in for line in lines):
        return set()
    texts = content.decode(errors="replace").split("\n")

    @cache
    def words_in(source: str) -> str | None:
        with suppress(BackstoryError):
            return _words(read(os.path.join(root, source)).decode(errors="replace"))
        return None

    copies: set[int] = set()
    for source, group in groupby(
        (line for line in lines if texts[line.line - 1].strip()), attrgetter("seen_in")
    ):
        run = list(group)
        if source and (original := words_in(source)) is not None:
            # One line alone may well be in both files by chance, so it is judged with its neighbours.
            first, last = run[0].line - 1, run[-1].line
            spans = [(first, last)] if len(lines) > 1 else [(max(first - 2, 0), last), (first, last + 2)]
            if any(_words("\n".join(texts[start:end])) in original for start, end in spans):
                copies.update(range(first + 1, last + 1))
    return copies


def _words(text: str) -> str:
    return " ".join(_WORDS.findall(text))


def _disown(line: LineOnDisk) -> None:
    for name in Cause.__struct_fields__:
        setattr(line, name, None)
    line.evidence = "none"
    line.commit_subject = line.commit_is_older = line.seen_in = line.earlier_request = UNSET
    if line.history:
        line.history = line.history[:1]
        line.history[0].action = "written"


def shell_spelling(folder: str) -> str:
    """The current folder's real path as the shell spells it, which is how an agent there records it."""
    spelled = os.environ.get("PWD", "")
    return spelled if os.path.isabs(spelled) and os.path.realpath(spelled) == folder else folder
