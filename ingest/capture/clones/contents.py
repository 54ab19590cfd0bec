"""Working out the whole file before and after an edit that is recorded only as a fragment.

That a fragment fits a committed version proves nothing, because the working file may have held other
changes too. So a run of edits is accepted only if both of its ends are witnessed. It starts from a version
that existed at the time, each edit fits where it says, and the result is a version that git, the disk or
a later edit knows.
"""

from collections.abc import Iterable, Iterator, Mapping, Sequence
from datetime import timedelta
from functools import cache, lru_cache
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


class _Start(NamedTuple):
    """A version that the first edit of a run fits."""

    content: bytes
    existed: bool  # at the time of that edit, as far as the clone shows
    is_sure: bool  # the edit before left it, or no other version that existed fits


def proven_steps(history: History, name: str, edits: Sequence[RecordedEdit]) -> Mapping[int, Step | Creation]:
    """By their index, the fragments whose content is proven. The edits are one file's, oldest first."""
    return _Proof(history, name, edits).steps()


class _Proof:
    def __init__(self, history: History, name: str, edits: Sequence[RecordedEdit]) -> None:
        self._history, self._name, self._edits = history, name, edits
        self._hunks = cache(lambda index: edits[index].hunks())
        self._content = history.content
        self._bare_content = lru_cache(_VERSIONS_TRIED)(
            lambda blob: _without_spaces(self._content(blob) or b"")
        )
        self._lines = lru_cache(2 * _VERSIONS_TRIED)(split_lines)
        self._on_disk = history.on_disk(name)
        self._proven: dict[int, Step | Creation] = {}

    def steps(self) -> Mapping[int, Step | Creation]:
        edits, proven = self._edits, self._proven
        if edits[0].edit.patch is None and edits[0].content is not None and self._is_new_file():
            proven[0] = Creation(None, edits[0].content)
        for index, recorded in enumerate(edits):
            if recorded.edit.patch is None and index not in proven:
                proven.update(enumerate(self._proven_run(index), index))
        return proven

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
        unwitnessed = []
        for start in self._starts(first, left):
            steps: list[Step] = []
            for last, step in enumerate(self._run(first, start.content), first):
                steps.append(step)
                if self._is_witnessed(start, last, step.after):
                    return steps
            unwitnessed.append((start, steps))
        formatted = (
            self._before_formatting(start, first, steps) for start, steps in unwitnessed if start.existed
        )
        return next(filter(None, formatted), [])

    def _starts(self, index: int, left: bytes | None) -> Iterator[_Start]:
        """The versions that an edit fits, likeliest first."""
        continued = self._fitting(index, [left])
        yield from (_Start(content, existed=True, is_sure=True) for content in continued)
        earlier = [
            content for content in self._fitting(index, self._versions_before(index)) if content != left
        ]
        is_sure = len(continued + earlier) == 1
        yield from (_Start(content, existed=True, is_sure=is_sure) for content in earlier)
        later = self._fitting(index, (self._content(change.old) for _, change in self._commits_after(index)))
        yield from (
            _Start(each, existed=False, is_sure=False) for each in later if each not in continued + earlier
        )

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
            if (after := self._applied(index, content)) is None:
                return
            yield Step(content, after)
            content = after

    def _applied(self, index: int, before: bytes) -> bytes | None:
        edit = self._edits[index].edit
        if edit.patch is not None or edit.withheld or edit.moved_from or edit.change_type != "modified":
            return None
        if edit.before not in (None, edit.before and content_hash(before)):
            return None
        lines = self._lines(before)
        try:
            patch = fitted_patch(self._hunks(index), lines)
            apply_patch(lines := lines.copy(), patch)
        except PatchMismatchError:
            return None
        after = b"".join(lines)
        return after if edit.after in (None, edit.after and content_hash(after)) else None

    def _is_witnessed(self, start: _Start, last: int, result: bytes) -> bool:
        """Whether the next edit found the result, a commit holds it, or it is on disk."""
        following = [each.edit for each in self._edits[last + 1 : last + 2] if not each.edit.from_git]
        if any(edit.before and edit.before == content_hash(result) for edit in following):
            return True
        if result == start.content:  # edits that cancel out would do so in any version
            return False
        commits = [each for each in self._commits_after(last) if self._content(each[1].new) == result]
        if not commits:
            return start.is_sure and result == self._on_disk
        return any(self._was_made_on(start, last, commit, change) for commit, change in commits)

    def _was_made_on(self, start: _Start, last: int, commit: GitCommit, change: FileChange) -> bool:
        """A commit that was made much later may have been rebased or squashed onto another version."""
        if self._content(change.old) != start.content and any(
            self._content(other.new) == start.content for _, other in self._history.changes[self._name]
        ):
            return False
        is_prompt = commit.committed - self._edits[last].timestamp < _PROMPTLY
        is_original = commit.committed - commit.authored < _TIME_TO_COMMIT
        return start.is_sure or is_prompt + is_original + start.existed >= 2

    def _before_formatting(self, start: _Start, first: int, steps: list[Step]) -> list[Step]:
        """Where a commit differs from a run only in white space, the steps that no formatter came before.

        Nothing says when the formatter ran, but it was idle until an edit wrote a line that it changed.
        """
        for last, step in enumerate(steps, first):
            result = _without_spaces(step.after)
            for commit, change in self._commits_after(last):
                is_tidied = (
                    self._content(change.old) == start.content and self._bare_content(change.new) == result
                )
                if is_tidied and self._was_made_on(start, last, commit, change):
                    changed = set(split_lines(step.after)) - set(
                        split_lines(self._content(change.new) or b"")
                    )
                    is_clean = [
                        bool(changed) and changed.isdisjoint(split_lines(each.before)) for each in steps
                    ]
                    return steps[: min([*is_clean[1:], False].index(False), last - first) + 1]
        return []

    def _commits_after(self, index: int) -> Iterator[tuple[GitCommit, FileChange]]:
        return islice(self._history.changes_since(self._name, self._edits[index].timestamp), _VERSIONS_TRIED)


def _without_spaces(content: bytes) -> bytes:
    return content.translate(None, b" \t\r\n")
