"""Finding the commits that hold recorded work, whoever made them and whatever the transcript shows."""

from collections import Counter, defaultdict
from collections.abc import Iterator, Mapping, Sequence
from datetime import datetime, timedelta

from ingest.capture.clones.clone import FileChange, GitCommit
from ingest.capture.clones.history import CLOCK_SKEW, TICK, ChangedLine, History, letters_of
from ingest.capture.clones.survey import RecordedEdit
from ingest.capture.git import fields
from ingest.capture.ignoring import kept_private
from ingest.content.comparing import bare_lines
from ingest.events.base import Place
from ingest.events.delivery import Delivery
from ingest.events.fields import derived_id
from ingest.events.files import Commit

_COMMITS_TRIED = 30  # to its file, after an edit
_MOST_FILES = 5000
_WHOLE_FILE: ChangedLine = (True, b"")  # stands for an edit that has no line to show


class HeldWork:
    """For each commit, the sessions whose edits it holds."""

    def __init__(self, history: History) -> None:
        self._history = history
        self._sessions: dict[str, dict[str, datetime]] = defaultdict(dict)  # with the time of the last edit
        self._branches: dict[str, str | None] = {}
        self._commits: dict[str, GitCommit] = {}

    def add_reported(self, branches: Mapping[str, str | None]) -> None:
        """Commits that a transcript knows only by the start of their hash, and their branch."""
        for start, branch in branches.items():
            if commit := self._history.commit(start):
                self._commits[commit.hash], self._branches[commit.hash] = commit, branch

    def add_file(self, name: str, edits: Sequence[RecordedEdit]) -> None:
        """The edits are oldest first, and may come from several copies of the repository."""
        waiting = [(edit, lines) for edit in edits if edit.session_id and (lines := _lines_of(edit))]
        committed: set[tuple[int, ChangedLine]] = set()  # with the number of the edit
        later_commits: Counter[int] = Counter()
        for commit, change in self._history.changes_since(name, edits[0].timestamp):
            earlier = [
                number
                for number, (recorded, lines) in enumerate(waiting)
                if later_commits[number] < _COMMITS_TRIED
                and recorded.timestamp <= commit.committed + (TICK if _WHOLE_FILE in lines else CLOCK_SKEW)
            ]
            later_commits.update(earlier)
            for number in earlier:
                recorded, lines = waiting[number]
                changed = self._history.changed_text(change).among(lines) | (lines.keys() & {_WHOLE_FILE})
                held = {(number, line) for line in changed}
                # A squash or a cherry-pick holds an edit again. One line in common may be chance.
                is_new, is_most = bool(held - committed), 2 * len(held) >= len(lines)
                if (is_most and (is_new or len(held) > 1)) or (is_new and _is_distinctive(changed)):
                    committed |= held
                    self._commits[commit.hash] = commit
                    sessions = self._sessions[commit.hash]
                    session = recorded.session_id or ""
                    sessions[session] = max(recorded.timestamp, sessions.get(session, recorded.timestamp))

    def deliveries(self, place: Place) -> Iterator[Delivery]:
        commits = list(self._commits.values())
        counts = self._line_counts(commits)
        root = self._history.clone.root
        private = kept_private(
            list({f"{root}/{change.name}" for commit in commits for change in commit.changes})
        )
        for commit in commits:
            last_edits = self._sessions[commit.hash]
            sessions = tuple(sorted(last_edits, key=lambda session: (last_edits[session], session)))
            names = [change.name for change in commit.changes if f"{root}/{change.name}" not in private]
            event = Commit(
                source="git",
                place=place,
                branch=self._branches.get(commit.hash),
                hash=commit.hash,
                message=commit.message,
                author=commit.author or None,
                files=tuple(names[:_MOST_FILES]),
                files_count=len(commit.changes),
                insertions=counts[commit.hash, "+"],
                deletions=counts[commit.hash, "-"],
                is_merge=len(commit.parents) > 1,
                parents=commit.parents,
                contributing_sessions=sessions,
            )
            # Whole seconds, or another machine's clock, could put a commit before its edits.
            at = max([commit.committed, *(each + timedelta(milliseconds=1) for each in last_edits.values())])
            yield Delivery(event=event, id=derived_id(commit.hash, *sessions), timestamp=at)

    def _line_counts(self, commits: list[GitCommit]) -> Counter[tuple[str, str]]:
        """Git stops at a blob that the clone lacks, so a commit that has one is not asked about."""
        clone = self._history.clone
        whole = [
            commit.hash
            for commit in commits
            if all(clone.size(blob) is not None for change in commit.changes for blob in change[1:] if blob)
        ]
        asked = "".join(f"{each}\n" for each in whole).encode()
        counts: Counter[tuple[str, str]] = Counter()
        current = ""
        for item in fields(
            clone.ask("diff-tree", "--stdin", "-r", "-z", "--root", "--no-renames", "--numstat", stdin=asked)
        ):
            added, removed, *name = (*item.split("\t", 2), "")
            if not name:
                current = added
            elif added.isdecimal():  # a binary file has no counts
                counts.update({(current, "+"): int(added), (current, "-"): int(removed)})
        return counts


def holds(history: History, change: FileChange, edits: Sequence[RecordedEdit]) -> bool:
    """Whether a commit's change to a file has most of the lines of one of the edits."""
    changed = history.changed_text(change)
    return any(2 * len(changed.among(lines)) >= len(lines) for lines in map(_lines_of, edits))


def _lines_of(recorded: RecordedEdit) -> dict[ChangedLine, bytes]:
    """The lines that it changed, with their letters.

    An edit that has no line to show, such as a secret file's, is held by the file's next commit.
    """
    signed = [(line[0], line[1:]) for hunk in recorded.hunks for line in hunk.lines]
    added, removed = (
        set(
            bare_lines(
                "\n".join(text for sign, text in signed if sign == wanted).encode(errors="surrogateescape")
            )
        )
        for wanted in "+-"
    )
    lines = [(line in added, line) for line in added ^ removed] or [_WHOLE_FILE]
    return {line: letters_of(line[1]) for line in lines}


def _is_distinctive(lines: set[ChangedLine]) -> bool:
    return sum(len(text) for is_added, text in lines if is_added) >= 80
