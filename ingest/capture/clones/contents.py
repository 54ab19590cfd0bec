"""Working out the whole file before and after an edit that is recorded only as a fragment.

That a fragment fits a committed version proves nothing, because the working file may have held other
changes too. So a run of edits starts from a version that existed at the time, each edit must fit where it
says, and one of these must hold:

- The result is a version that git, the disk or a later edit knows.
- The next commit differs from the result only in lines that an edit still showed unchanged. That proves
  the run up to that edit, because whatever changed those lines came later.
- The edit follows a proven one, and its transcript has nothing between them that could write to the file.
"""

from collections.abc import Iterable, Iterator, Mapping, Sequence
from datetime import datetime, timedelta
from functools import cache, lru_cache
from itertools import islice, takewhile
from typing import NamedTuple

from ingest.capture.clones.clone import FileChange, GitCommit
from ingest.capture.clones.commits import holds
from ingest.capture.clones.history import CLOCK_SKEW, TICK, History
from ingest.capture.clones.survey import RecordedEdit
from ingest.content.diffs import fitted_patch, is_faithful
from ingest.content.patches import (
    PatchMismatchError,
    apply_patch,
    content_hash,
    count_lines,
    make_patch,
    split_lines,
)
from ingest.events.files import Hunk

_VERSIONS_TRIED = 16
_COMMITS_COMPARED = 4
_LONGEST_RUN = 200
_PROMPTLY = timedelta(hours=1)
_TIME_TO_COMMIT = timedelta(minutes=2)  # from a commit's author date, for its hooks and its message


class Step(NamedTuple):
    before: bytes | None  # None if the edit created the file
    after: bytes


class _Start(NamedTuple):
    """A version that the first edit of a run fits."""

    content: bytes
    existed: bool  # at the time of that edit, as far as the clone shows
    is_sure: bool  # an edit before left it, or no other version that existed fits


class _Applied(NamedTuple):
    """One edit of a run. The hunks of its patch include the unchanged lines that its diff shows."""

    number: int
    patch: list[Hunk]
    before: bytes
    after: bytes


def proven_steps(history: History, name: str, edits: Sequence[RecordedEdit]) -> Mapping[int, Step]:
    """By their index, the fragments whose content is proven. The edits are one file's, oldest first."""
    return _Proof(history, name, edits).steps()


class _Proof:
    def __init__(self, history: History, name: str, edits: Sequence[RecordedEdit]) -> None:
        self._history, self._name, self._edits = history, name, edits
        self._changes, self._content = history.changes_ever.get(name, []), history.content
        self._taken_by = cache(self._first_commit_with)
        self._applied = lru_cache(4 * _VERSIONS_TRIED)(self._apply)
        self._blob_id = lru_cache(4 * _VERSIONS_TRIED)(history.blob_id)
        self._lines = lru_cache(2 * _VERSIONS_TRIED)(split_lines)
        self._on_disk = history.on_disk(name)
        self._proven: dict[int, Step] = {}

    def steps(self) -> Mapping[int, Step]:
        edits, proven = self._edits, self._proven
        if edits[0].edit.patch is None and edits[0].content is not None and self._is_new_file():
            proven[0] = Step(None, edits[0].content)
        for index, recorded in enumerate(edits):
            if recorded.edit.patch is None and index not in proven:
                run = self._witnessed_run(index) or self._continuation(index)
                proven.update((each.number, Step(each.before, each.after)) for each in run)
        return proven

    def _is_new_file(self) -> bool:
        """Whether the repository first had the file after its first edit, and with that edit's lines."""
        first, changes = self._edits[0], self._changes
        if not changes or first.edit.before or changes[0][1].old or not changes[0][0].parents:
            return False
        written, committed = (
            set(split_lines(each or b"")) for each in (first.content, self._content(changes[0][1].new))
        )
        is_later = changes[0][0].authored + CLOCK_SKEW >= first.timestamp
        return is_later and 2 * len(written & committed) > len(written)

    def _witnessed_run(self, first: int) -> list[_Applied]:
        """The steps from an edit on that a later version of the file proves."""
        unwitnessed = []
        for start in self._starts(first):
            run: list[_Applied] = []
            for step in self._run(first, start.content):
                run.append(step)
                if self._is_witnessed(start, run):
                    return run
            unwitnessed.append((start, run))
        parts = (self._before_other_changes(start, run) for start, run in unwitnessed if start.existed)
        return next(filter(None, parts), [])

    def _continuation(self, index: int) -> list[_Applied]:
        """The edit alone, if it must have found what the one before left. Nothing checks its result."""
        follows, left = self._edits[index].edit.follows, self._left_by(index - 1)
        if left is None or not follows or follows != self._edits[index - 1].edit.tool_use_id:
            return []
        step = self._applied(index, left)
        return [step] if step and self._is_literal(step) else []

    def _starts(self, index: int) -> Iterator[_Start]:
        """The versions that an edit fits, likeliest first."""
        session = self._edits[index].session_id
        own = next((at for at in reversed(range(index)) if self._edits[at].session_id == session), -1)
        left = self._fitting(index, map(self._left_by, (own, index - 1)))
        kept = [self._left_by(at) for at in (own, index - 1) if left and not self._was_altered(at, index)]
        yield from (_Start(each, existed=each in kept, is_sure=each in kept) for each in left)
        if own >= 0 and self._was_uncommitted(own, self._edits[index]):
            return
        earlier = [each for each in self._fitting(index, self._versions_before(index)) if each not in left]
        is_sure = len(left + earlier) == 1
        yield from (_Start(content, existed=True, is_sure=is_sure) for content in earlier)
        later = self._fitting(index, (self._content(change.old) for _, change in self._commits_after(index)))
        yield from (
            _Start(each, existed=False, is_sure=False) for each in later if each not in left + earlier
        )

    def _left_by(self, index: int) -> bytes | None:
        if index in self._proven:
            return self._proven[index].after
        return self._edits[index].content if index >= 0 else None

    def _was_altered(self, index: int, later: int) -> bool:
        """Whether what an edit left was committed in another form, as by a formatter, before a later edit."""
        if (left := self._left_by(index)) is None or not (taken := self._taken_by(index)):
            return False
        return taken[0].committed < self._edits[later].timestamp and taken[1].new != self._blob_id(left)

    def _was_uncommitted(self, index: int, later: RecordedEdit) -> bool:
        """Whether an edit still awaited its commit at a later one, which then found no committed version."""
        if later.edit.follows:
            return True
        taken = self._taken_by(index) if self._edits[index].edit.branch == later.edit.branch else None
        return bool(taken and taken[0].authored > later.timestamp)

    def _versions_before(self, index: int) -> Iterator[bytes | None]:
        """The committed versions that the file can have had before an edit, newest first."""
        changes, moment = self._changes, self._edits[index].timestamp
        oldest = changes[0][1].old if changes else self._history.head.get(self._name)
        blobs = [change.new for commit, change in reversed(changes) if commit.committed <= moment]
        if not blobs and not oldest:  # the commit that added the file has since been rewritten
            blobs = [change.new for _, change in changes]
        return map(self._content, list(dict.fromkeys([*blobs, oldest]))[:_VERSIONS_TRIED])

    def _commits_after(self, index: int) -> Iterator[tuple[GitCommit, FileChange]]:
        earliest = self._edits[index].timestamp - CLOCK_SKEW
        return islice((each for each in self._changes if each[0].committed >= earliest), _VERSIONS_TRIED)

    def _first_commit_with(self, index: int) -> tuple[GitCommit, FileChange] | None:
        """Later commits can hold an edit too, after a rebase or a squash."""
        recorded = self._edits[index]
        in_order = sorted(
            self._commits_after(index), key=lambda each: max(each[0].authored, recorded.timestamp)
        )
        return next((each for each in in_order if holds(self._history, each[1], [recorded])), None)

    def _fitting(self, index: int, versions: Iterable[bytes | None]) -> list[bytes]:
        known = dict.fromkeys(content for content in versions if content is not None)
        return [content for content in known if self._applied(index, content)]

    def _run(self, first: int, content: bytes) -> Iterator[_Applied]:
        """The edits from that one on, for as long as they fit."""
        for index in range(first, min(first + _LONGEST_RUN, len(self._edits))):
            if not (step := self._applied(index, content)):
                return
            yield step
            content = step.after

    def _apply(self, index: int, before: bytes) -> _Applied | None:
        edit = self._edits[index].edit
        if edit.patch is not None or edit.withheld or edit.moved_from or edit.change_type != "modified":
            return None
        if edit.before not in (None, edit.before and content_hash(before)):
            return None
        if b"\r\n" in (edit.diff or b"") and b"\r\n" not in before:  # git converted the file's line endings
            return None
        lines = self._lines(before)
        try:
            patch = fitted_patch(self._edits[index].hunks, lines)
            apply_patch(lines := lines.copy(), patch)
        except PatchMismatchError:
            return None
        after = b"".join(lines)
        is_as_stated = edit.after in (None, edit.after and content_hash(after))
        return _Applied(index, patch, before, after) if is_as_stated else None

    def _is_literal(self, step: _Applied) -> bool:
        """Whether the diff says just what was written and where. It may hide text, or show tabs as spaces."""
        diff = self._edits[step.number].edit.diff or b""
        shown = {line[1:].rstrip(b"\r") for line in diff.split(b"\n")}
        found = {line for hunk in step.patch for line in hunk.removed.splitlines()}
        written = {line for hunk in step.patch for line in hunk.added.splitlines()}
        # A line that is changed in part keeps its indentation, however the diff shows that.
        kept = {_indentation(line) for line in found - written}
        is_as_shown = found <= shown or all(_indentation(line) in kept for line in written - found)
        is_placed = all(hunk.is_placed for hunk in self._edits[step.number].hunks)
        is_placed = is_placed or all(step.before.count(hunk.removed) == 1 for hunk in step.patch)
        return is_placed and is_as_shown and is_faithful(diff.decode(errors="replace"))

    def _is_witnessed(self, start: _Start, run: list[_Applied]) -> bool:
        """Whether the next edit found the result, git showed or committed it, or it is on disk."""
        last, result = run[-1].number, run[-1].after
        following = [each.edit for each in self._edits[last + 1 : last + 2] if not each.edit.from_git]
        if any(edit.before and edit.before == content_hash(result) for edit in following):
            return True
        if result == start.content:  # edits that cancel out would do so in any version
            return False
        blob = self._blob_id(result)
        if start.existed and blob.startswith(tuple(self._edits[last].blobs_shown)):
            return self._agrees_with_commits(run, until=self._edits[last].timestamp)
        commits = [each for each in self._commits_after(last) if each[1].new == blob]
        if not commits:
            return start.is_sure and result == self._on_disk
        return any(self._was_made_on(start, run, commit, change) for commit, change in commits)

    def _was_made_on(self, start: _Start, run: list[_Applied], commit: GitCommit, change: FileChange) -> bool:
        """Whether a commit took the run as it stood. A rebase or a squash puts it on another version."""
        began, base = self._edits[run[0].number].timestamp, self._blob_id(start.content)
        makers = [each for each, other in self._changes if other.new == base]
        if makers and base not in self._bases(change, began, start):
            return False
        if makers and not start.existed and all(each.authored > began for each in makers):
            return False
        is_prompt = commit.committed - self._edits[run[-1].number].timestamp < _PROMPTLY
        is_trusted = start.is_sure or (_is_original(commit) and (is_prompt or start.existed))
        return is_trusted and self._agrees_with_commits(run, until=commit.committed)

    def _bases(self, change: FileChange, since: datetime, start: _Start) -> Iterator[str | None]:
        """The blob that a commit changed, and those that led to it by commits written since a time.

        A rewritten commit among them may stand on another version than the work began with.
        """
        yield (blob := change.old)
        for commit, earlier in reversed(self._changes):
            if earlier.new == blob and commit.authored > since and (start.is_sure or _is_original(commit)):
                yield (blob := earlier.old)

    def _agrees_with_commits(self, run: list[_Applied], until: datetime) -> bool:
        """Whether each commit that took an edit of the run before a time holds one of the run's versions."""
        versions = {self._blob_id(step.after) for step in run}
        return all(
            change.new in versions
            for commit, change in filter(None, (self._taken_by(step.number) for step in run))
            if commit.authored < until and _is_original(commit)
        )

    def _before_other_changes(self, start: _Start, run: list[_Applied]) -> list[_Applied]:
        """The steps that came before whatever else changed the file on its way into a commit."""
        for commit, change in islice(self._commits_after(run[0].number), _COMMITS_COMPARED):
            taken = [step for step in run if self._edits[step.number].timestamp <= commit.authored + TICK]
            is_made_on_it = taken and self._was_made_on(start, taken, commit, change)
            if is_made_on_it and (committed := self._content(change.new)):
                earlier = taken[: _steps_before_changes(taken, committed)]
                proven = list(takewhile(self._is_literal, earlier))
                if holds(self._history, change, [self._edits[step.number] for step in proven]):
                    return proven
        return []


def _steps_before_changes(run: list[_Applied], committed: bytes) -> int:
    """How many steps came before every difference between the run's result and the committed file."""
    shown = [0] * count_lines(run[0].before)  # for each line, the last step that showed it, counted from 1
    for count, step in enumerate(run, 1):
        for hunk in reversed(step.patch):
            shown[hunk.line : hunk.line + count_lines(hunk.removed)] = [count] * count_lines(hunk.added)
    counts = []
    for hunk in make_patch(run[-1].after, committed):
        end = hunk.line + count_lines(hunk.removed)
        around = shown[hunk.line : end] or shown[max(hunk.line - 1, 0) : end + 1] or [0]
        # A formatter changes a block at once, and may change blocks that no edit showed.
        counts.append(max(around) if _differ_in_layout(hunk.removed, hunk.added) else min(around))
    return min(filter(None, counts) if _differ_in_layout(run[-1].after, committed) else counts, default=0)


def _differ_in_layout(one: bytes, other: bytes) -> bool:
    """Whether white space is all that tells the two apart."""
    return one.translate(None, b" \t\r\n") == other.translate(None, b" \t\r\n")


def _indentation(line: bytes) -> bytes:
    return line.removesuffix(line.lstrip())


def _is_original(commit: GitCommit) -> bool:
    return commit.committed - commit.authored < _TIME_TO_COMMIT
