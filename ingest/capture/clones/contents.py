"""Working out the whole file before and after an edit that is recorded only as a fragment.

That a fragment fits a committed version proves nothing, because the working file may have held other
changes too. So a run of edits is accepted only if both of its ends are witnessed. It starts from a version
that existed at the time, each edit fits where it says, and the result is a version that git, the disk or
a later edit knows.
"""

from collections.abc import Iterable, Iterator, Mapping, Sequence
from datetime import timedelta
from functools import cache
from itertools import islice
from typing import NamedTuple

from ingest.capture.clones.clone import FileChange, GitCommit
from ingest.capture.clones.history import CLOCK_SKEW, History
from ingest.capture.clones.survey import RecordedEdit
from ingest.content.diffs import fitted_patch
from ingest.content.patches import PatchMismatchError, apply_patch, content_hash, split_lines

_VERSIONS_TRIED = 16
_LONGEST_RUN = 200
_PROMPTLY = timedelta(hours=1)
_TIME_TO_COMMIT = timedelta(minutes=2)  # from a commit's author date, for its hooks and its message


class Step(NamedTuple):
    before: bytes
    after: bytes


class Creation(NamedTuple):
    before: None
    after: bytes


def proven_steps(history: History, name: str, edits: Sequence[RecordedEdit]) -> Mapping[int, Step | Creation]:
    """By their index, the fragments whose content is proven. The edits are one file's, oldest first."""
    return _Proof(history, name, edits).steps()


class _Proof:
    def __init__(self, history: History, name: str, edits: Sequence[RecordedEdit]) -> None:
        self._history, self._name, self._edits = history, name, edits
        self._hunks = cache(lambda index: edits[index].hunks())
        self._content = cache(history.content)
        self._bare_content = cache(lambda blob: _without_spaces(self._content(blob) or b""))
        self._on_disk = history.on_disk(name)
        self._proven: dict[int, Step | Creation] = {}

    def steps(self) -> Mapping[int, Step | Creation]:
        edits, proven = self._edits, self._proven
        if edits[0].edit.patch is None and edits[0].content is not None and self._is_new_file():
            proven[0] = Creation(None, edits[0].content)
        count = -1
        while count < (count := len(proven)):  # the start of one run can witness the end of the one before
            for index, recorded in enumerate(edits):
                if recorded.edit.patch is None and index not in proven:
                    proven.update(enumerate(self._proven_run(index), index))
        return dict(sorted(proven.items()))

    def _is_new_file(self) -> bool:
        """Whether the repository first had the file after its first edit, and with that edit's lines."""
        first, changes = self._edits[0], self._history.changes.get(self._name)
        if not changes or first.edit.before or changes[0][1].old or not changes[0][0].parents:
            return False
        written, committed = (
            set(split_lines(each or b"")) for each in (first.content, self._content(changes[0][1].new))
        )
        return changes[0][0].authored + CLOCK_SKEW >= first.timestamp and 2 * len(written & committed) > len(
            written
        )

    def _proven_run(self, first: int) -> list[Step]:
        """The proven steps that begin with an edit."""
        previous = self._proven.get(first - 1)
        left = previous.after if previous else self._edits[first - 1].content if first else None
        earlier = self._fitting(first, [left, *self._versions_before(first)])
        later = self._fitting(first, (self._content(change.old) for _, change in self._commits_after(first)))
        runs = {start: list(self._run(first, start)) for start in dict.fromkeys(earlier + later)}
        for start, steps in runs.items():
            # A commit made much later may have been rebased or squashed onto another version.
            is_sure = start == left or earlier == [start]
            for count, step in enumerate(steps, 1):
                if self._is_witnessed(first + count - 1, Step(start, step.after), is_sure, start in earlier):
                    return steps[:count]
        return next(filter(None, (self._before_formatting(first, runs[start]) for start in earlier)), [])

    def _fitting(self, index: int, versions: Iterable[bytes | None]) -> list[bytes]:
        known = dict.fromkeys(content for content in versions if content is not None)
        return [content for content in known if self._applied(index, content) is not None]

    def _versions_before(self, index: int) -> Iterator[bytes | None]:
        """The committed versions that the file can have had before an edit, newest first."""
        changes, moment = self._history.changes.get(self._name, []), self._edits[index].timestamp
        oldest = changes[0][1].old if changes else self._history.head.get(self._name)
        blobs = [change.new for commit, change in reversed(changes) if commit.committed <= moment]
        if not blobs and not oldest:  # the commit that added the file has since been rewritten
            blobs = [change.new for _, change in changes]
        return map(self._content, list(dict.fromkeys([*blobs, oldest]))[:_VERSIONS_TRIED])

    def _run(self, first: int, content: bytes) -> Iterator[Step]:
        """The edits from that one on, for as long as they fit."""
        for index in range(first, min(first + _LONGEST_RUN, len(self._edits))):
            if index in self._proven or (after := self._applied(index, content)) is None:
                return
            yield Step(content, after)
            content = after

    def _applied(self, index: int, before: bytes) -> bytes | None:
        edit = self._edits[index].edit
        if edit.patch is not None or edit.withheld or edit.moved_from or edit.change_type != "modified":
            return None
        if edit.before not in (None, edit.before and content_hash(before)):
            return None
        lines = split_lines(before)
        try:
            apply_patch(lines, fitted_patch(self._hunks(index), lines))
        except PatchMismatchError:
            return None
        after = b"".join(lines)
        return after if edit.after in (None, edit.after and content_hash(after)) else None

    def _is_witnessed(self, last: int, run: Step, is_sure: bool, existed: bool) -> bool:
        """`is_sure` says that the run can have had no other start, and `existed` that this one was there."""
        found = [each.edit.before for each in self._edits[last + 1 : last + 2] if each.edit.before]
        following = self._proven.get(last + 1)
        if (found and found == [content_hash(run.after)]) or (following and following.before == run.after):
            return True
        if run.before == run.after:  # edits that cancel out would do so in any version
            return False
        commits = [each for each in self._commits_after(last) if self._content(each[1].new) == run.after]
        for commit, change in commits:
            is_prompt = commit.committed - self._edits[last].timestamp < _PROMPTLY
            is_original = commit.committed - commit.authored < _TIME_TO_COMMIT
            if self._follows(change, run.before) and (is_sure or (is_prompt + is_original + existed >= 2)):
                return True
        return is_sure and not commits and run.after == self._on_disk

    def _follows(self, change: FileChange, start: bytes) -> bool:
        """Whether a commit was made on the run's start, if that start was ever committed."""
        committed = (self._content(other.new) for _, other in self._history.changes[self._name])
        return self._content(change.old) == start or start not in committed

    def _before_formatting(self, first: int, steps: list[Step]) -> list[Step]:
        """Where a commit differs from a run only in white space, the steps that no formatter came before.

        Nothing says when the formatter ran, but it was idle until an edit wrote a line that it changed.
        """
        for last, step in enumerate(steps, first):
            result = _without_spaces(step.after)
            for _, change in self._commits_after(last):
                if self._content(change.old) == steps[0].before and self._bare_content(change.new) == result:
                    changed = set(split_lines(step.after)) - set(
                        split_lines(self._content(change.new) or b"")
                    )
                    is_clean = [changed.isdisjoint(split_lines(each.before)) for each in steps]
                    return steps[: min([*is_clean, False].index(False), last - first + 1)] if changed else []
        return []

    def _commits_after(self, index: int) -> Iterator[tuple[GitCommit, FileChange]]:
        return islice(self._history.changes_since(self._name, self._edits[index].timestamp), _VERSIONS_TRIED)


def _without_spaces(content: bytes) -> bytes:
    return content.translate(None, b" \t\r\n")
