"""Blaming a file as it is on disk, with what only this machine knows: its clone, and git's own history."""

import os
import re
from functools import cache
from itertools import groupby
from operator import attrgetter

from msgspec import UNSET, UnsetType

from ingest.capture.client import Client
from ingest.capture.git import GitError, git
from ingest.capture.quick_json import Json
from ingest.capture.worktree import Worktree, find_worktree, place_fields
from ingest.content.paths import is_secret_file
from ingest.limits import MAX_FILE_BYTES
from projections.queries.replies import Blame, BlamedLine, Cause
from sql.errors import BackstoryError

BLAME = "/api/v1/files/blame"

_CLOCK_SKEW = 60
_ENTRY = re.compile(rb"^([0-9a-f]{40,64}) \d+ (\d+).*\n((?:[^\t].*\n)*)\t", re.MULTILINE)
_WORDS = re.compile(r"\w+")


class LineOnDisk(BlamedLine, kw_only=True):
    commit_subject: str | UnsetType = UNSET


class BlameOnDisk(Blame, kw_only=True):
    lines: list[LineOnDisk]  # type: ignore[assignment]


def blame_on_disk(client: Client, file: str, fields: Json) -> BlameOnDisk:
    """`fields` are those of `blame_file`."""
    question = as_on_disk(file)
    path, content, place = question["file_path"], question["content_base64"], question["place"]
    blame = client.post_as(BlameOnDisk, BLAME, fields | question)
    worktree = find_worktree(path)
    lines = [line for line in blame.lines if line.evidence != "none"]
    commits = _git_blame(worktree, path, lines[0].line, lines[-1].line) if worktree and lines else {}
    for line in lines:
        if commit := commits.get(line.line):
            _take_commit(line, commit)
    _disown_copies(blame.lines, worktree.root if worktree else place["cwd"], content)
    return blame


def as_on_disk(file: str) -> Json:
    """The fields that tell `blame_file` what the file holds, and in which clone."""
    path = os.path.abspath(file)
    path = os.path.realpath(path) if os.path.islink(path) else path
    if is_secret_file(path):
        raise BackstoryError(f"{file} is a secret file, whose content Backstory never records.")
    place = place_fields(os.getcwd(), find_worktree(path))
    return {"file_path": path, "content_base64": _read(path), "place": place}


def _read(path: str) -> bytes:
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


def _git_blame(worktree: Worktree, path: str, first: int, last: int) -> dict[int, Json]:
    """For each line, the headers of its commit. Empty for a file that git does not track."""
    options = ("--porcelain", "-w", "--no-textconv", "--encoding=UTF-8", f"-L{first},{last}")
    try:
        output = git(os.path.dirname(path), "blame", *options, "--", os.path.basename(path))
    except GitError:
        return {}
    is_shallow = os.path.exists(f"{worktree.common_dir}/shallow")
    commits: dict[bytes, Json] = {}
    found = {}
    for commit, number, headers in _ENTRY.findall(output):
        if commit not in commits:
            pairs = (header.partition(" ")[::2] for header in headers.decode(errors="replace").split("\n"))
            commits[commit] = dict(pairs, hash=commit.decode() if commit.strip(b"0") else None)
        if not (is_shallow and "boundary" in commits[commit]):
            found[int(number)] = commits[commit]
    return found


def _take_commit(line: LineOnDisk, commit: Json) -> None:
    """A commit cannot hold an edit that was made after it."""
    written_at = line.timestamp.timestamp() if line.timestamp else 0
    if commit["hash"] is None:
        line.commit = None
    elif int(commit["committer-time"]) + _CLOCK_SKEW >= written_at:
        line.commit, line.commit_subject = commit["hash"], commit["summary"]
    elif line.seen_in:
        _disown(line)


def _disown_copies(lines: list[LineOnDisk], root: str, content: bytes) -> None:
    """Text that is still in the file where it was written did not move: someone copied or retyped it."""
    texts = content.decode(errors="replace").split("\n")
    words_in = cache(lambda path: _words(_read(path).decode(errors="replace")))
    for source, group in groupby((line for line in lines if line.text.strip()), attrgetter("seen_in")):
        run = list(group)
        if source and os.path.isfile(path := os.path.join(root, source)):
            # One line alone may well be in both files by chance, so it is judged with its neighbours.
            first, last = run[0].line - 1, run[-1].line
            spans = [(first, last)] if len(lines) > 1 else [(max(first - 2, 0), last), (first, last + 2)]
            if any(_words("\n".join(texts[start:end])) in words_in(path) for start, end in spans):
                for line in lines[run[0].line - lines[0].line : last - lines[0].line + 1]:
                    _disown(line)


def _words(text: str) -> str:
    return " ".join(_WORDS.findall(text))


def _disown(line: LineOnDisk) -> None:
    for name in Cause.__struct_fields__:
        setattr(line, name, None)
    line.evidence, line.commit_subject, line.seen_in = "none", UNSET, UNSET
    if line.history:
        line.history = line.history[:1]
        line.history[0].action = "written"


def shell_spelling(folder: str) -> str:
    """The current folder's real path as the shell spells it, which is how an agent there records it."""
    spelled = os.environ.get("PWD", "")
    return spelled if os.path.isabs(spelled) and os.path.realpath(spelled) == folder else folder


def sync_folder(folder: str | os.PathLike[str]) -> None:
    """Makes a rename within the folder survive a crash."""
    descriptor = os.open(folder, os.O_RDONLY)
    try:
        os.fsync(descriptor)
    finally:
        os.close(descriptor)
