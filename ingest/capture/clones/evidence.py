"""Whether the work recorded in a folder is work on this clone's repository.

A session's commit settles it, if the clone holds that commit and it has the lines of an edit in the folder.
Otherwise each edited file votes, by whether the clone has the lines that were written into it. Files and
lines that any project could have do not vote.
"""

import re
from collections.abc import Collection, Iterable, Mapping, Sequence
from fnmatch import translate
from itertools import islice
from typing import NamedTuple

from ingest.capture.clones.commits import holds
from ingest.capture.clones.history import History
from ingest.capture.clones.survey import RecordedEdit
from ingest.content.paths import file_name, normal_path
from ingest.events.files import Edit

_STOCK_FILES = """
    licen[cs]e* copying* notice* code_of_conduct* contributing* security.md pull_request_template*
    .* *.lock *-lock.* go.mod go.sum package.json composer.json cargo.toml pyproject.toml setup.py setup.cfg
    requirements*.txt gemfile pom.xml *.gradle* gradlew* mvnw* *.csproj *.sln makefile dockerfile*
    *compose*.y*ml tsconfig*.json jsconfig.json *.config.* *.ini manage.py [aw]sgi.py *-env.d.ts
"""
_STOCK_FILE = re.compile("|".join(map(translate, _STOCK_FILES.split())), re.IGNORECASE)
_STOCK_LINE = re.compile(
    r"^\W*(?:import|from|package|using|use|include|require)\b|hello.{0,3}world|__name__|copyright|licen[cs]e"
    r"|<meta |<!doctype|^#!|REDACTED",
    re.IGNORECASE,
)
_SHORTEST_LINE = 12  # characters, without white space
_LEAST_TEXT = 50  # of those, in all the files that agree
_VERSIONS_TRIED = 3
_MANY_FILES = 8


class Vote(NamedTuple):
    """`weight` is positive for the link and negative against it."""

    weight: int
    text: int = 0  # how many distinctive characters agree


class Evidence:
    def __init__(
        self,
        history: History,
        files: Mapping[str, Sequence[RecordedEdit]],
        commits: Mapping[str, Collection[str]],
    ) -> None:
        """`files` has the latest edits of each file, under the name that it would have in the clone."""
        self._history, self._files, self._commits = history, files, commits
        self._votes = [self._vote(name, edits) for name, edits in files.items() if not _is_stock(name)]

    def is_for(self, kept_sessions: Collection[str]) -> bool:
        """`kept_sessions` are those whose transcripts this repository keeps, which need less proof."""
        return self._has_commit() or self._wins_vote() or self._has_kept_work(kept_sessions)

    def is_against(self) -> bool:
        weights = [vote.weight for vote in self._votes]
        return min(weights, default=0) < 0 and max(weights) <= 0 and not self._has_commit()

    def _has_commit(self) -> bool:
        for name, edits in self._files.items():
            # One session can add the same licence or settings to two projects.
            own = [each for each in edits if not _is_stock(name) or _was_made_from_inside(name, each.edit)]
            hashes = {each for edit in own for each in self._commits.get(edit.session_id or "", ())}
            changes = (
                change for commit in map(self._history.commit, hashes) if commit for change in commit.changes
            )
            if any(change.name == name and holds(self._history, change, own) for change in changes):
                return True
        return False

    def _wins_vote(self) -> bool:
        agreeing = [vote for vote in self._votes if vote.weight > 0]
        against = -sum(vote.weight for vote in self._votes if vote.weight < 0)
        # Much of a long history is scratch files and abandoned work, and no template has so many files.
        is_enough = sum(vote.weight for vote in agreeing) > 3 * against or len(agreeing) > max(
            against, _MANY_FILES
        )
        return is_enough and sum(vote.text for vote in agreeing) >= _LEAST_TEXT

    def _has_kept_work(self, sessions: Collection[str]) -> bool:
        for name, edits in self._files.items():
            own = [edit for edit in edits if edit.session_id in sessions]
            if own and not name.startswith("."):  # an agent's settings are often tried out elsewhere
                added = set(map(_bare, _lines_left(own)[0])) - {""}
                if added and 2 * len(added & self._lines_after(name, own)) > len(added):
                    return True
        return False

    def _vote(self, name: str, edits: Sequence[RecordedEdit]) -> Vote:
        """The latest edits may not be committed yet, so earlier ones can speak for the file."""
        votes = (self._vote_of(name, edits[:count]) for count in range(len(edits), 0, -1))
        of_all = next(votes)
        return of_all if of_all.weight > 0 else next((vote for vote in votes if vote.weight > 1), of_all)

    def _vote_of(self, name: str, edits: Sequence[RecordedEdit]) -> Vote:
        added, around = map(_distinctive, _lines_left(edits))
        if not added:
            return Vote(0)
        if not (held := self._lines_after(name, edits)):
            return Vote(-1)
        if 10 * len(added & held) >= 9 * len(added):
            # A template arrives whole, and usually in the first commit.
            weight = 1 if not self._was_committed(name, edits, added) else 4 if around & held else 2
            return Vote(weight, sum(map(len, (added | around) & held)))
        lines = added | around
        return Vote(-2 if 2 * len(lines & held) < len(lines) else 0)

    def _lines_after(self, name: str, edits: Sequence[RecordedEdit]) -> set[str]:
        """The lines of the file as it is now, and as it was first committed after the edits."""
        history = self._history
        soonest = islice(history.changes_since(name, edits[-1].timestamp), _VERSIONS_TRIED)
        blobs = {history.head.get(name), *(change.new for _, change in soonest)}
        return _lines_in([history.on_disk(name), *map(history.content, blobs)])

    def _was_committed(self, name: str, edits: Sequence[RecordedEdit], added: set[str]) -> bool:
        """Whether a commit made after the edits brought those lines into the repository."""
        for commit, change in islice(self._history.changes_since(name, edits[-1].timestamp), _VERSIONS_TRIED):
            old, new = (_lines_in([self._history.content(blob)]) for blob in (change.old, change.new))
            if commit.parents and added & new - old:
                return True
        return False


def _was_made_from_inside(name: str, edit: Edit) -> bool:
    cwd = normal_path((edit.place and edit.place.cwd) or "/")
    return f"{cwd}/".startswith(normal_path(edit.path).removesuffix(name))


def _is_stock(name: str) -> bool:
    return name.startswith(".") or bool(_STOCK_FILE.match(file_name(name)))


def _lines_left(edits: Sequence[RecordedEdit]) -> tuple[set[str], set[str]]:
    """The lines that the edits added and did not remove again, and the unchanged lines beside them."""
    added: set[str] = set()
    around: set[str] = set()
    for hunk in (hunk for edit in edits for hunk in edit.hunks):
        kept, removed, new = ({line[1:] for line in hunk.lines if line[0] == sign} for sign in " -+")
        added, around = added - removed | new, around - removed | kept
    return added, around - added


def _distinctive(lines: Iterable[str]) -> set[str]:
    bare = (_bare(line) for line in lines if not _STOCK_LINE.search(line))
    return {line for line in bare if len(line) >= _SHORTEST_LINE}


def _lines_in(contents: Iterable[bytes | None]) -> set[str]:
    texts = (content.decode(errors="surrogateescape") for content in contents if content)
    return {_bare(line) for text in texts for line in text.split("\n")}


def _bare(line: str) -> str:
    """Without what a formatter changes most."""
    return "".join(line.split()).replace("'", '"').rstrip(",;")
