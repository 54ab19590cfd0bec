"""Finding the recorded folders that are copies of a clone's repository, and telling the server.

A session's commit settles whether a folder is one, if the clone holds that commit and it has the lines of an
edit in the folder. Otherwise each edited file votes, by whether the clone has the lines that were written
into it. Files and lines that any project could have do not vote.
"""

import re
from collections import defaultdict
from collections.abc import Collection, Iterable, Mapping, Sequence
from fnmatch import translate
from itertools import islice
from typing import NamedTuple

from ingest.capture.client import Client
from ingest.capture.clones.clone import Clone
from ingest.capture.clones.commits import holds
from ingest.capture.clones.history import History, is_within, letters_of
from ingest.capture.clones.survey import LooseFile, RecordedEdit, Survey, recorded_work
from ingest.capture.private_files import digest
from ingest.content.paths import file_name, folders_above, is_absolute, normal_path
from ingest.events.base import Place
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

LINKS = "/api/v1/repository/links"

_SAMPLED_FILES = 40
_SAMPLED_EDITS = 5


class Vote(NamedTuple):
    """`weight` is positive for the link and negative against it."""

    weight: int
    text: int = 0  # how many distinctive characters agree


class _Text:
    """Some versions of a file."""

    def __init__(self, contents: Iterable[bytes | None]) -> None:
        joined = b"\n".join(filter(None, contents))
        self.is_empty = not joined
        distinct = set(joined.decode(errors="surrogateescape").split("\n"))  # the versions share most lines
        self._lines = set(map(_bare, distinct))
        self._letters = letters_of(joined)

    def among(self, lines: set[str]) -> set[str]:
        """Those that it has, as they are or wrapped anew."""
        return {
            line
            for line in lines
            if line in self._lines
            or is_within(letters_of(line.encode(errors="surrogateescape")), self._letters)
        }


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
                if added and 2 * len(self._text_after(name, own).among(added)) > len(added):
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
        if (text := self._text_after(name, edits)).is_empty:
            return Vote(-1)
        held = text.among(lines := added | around)
        if 10 * len(added & held) >= 9 * len(added):
            # A template arrives whole, and usually in the first commit.
            weight = 1 if not self._was_committed(name, edits, added) else 4 if around & held else 2
            return Vote(weight, sum(map(len, held)))
        return Vote(-2 if 2 * len(held) < len(lines) else 0)

    def _text_after(self, name: str, edits: Sequence[RecordedEdit]) -> _Text:
        """The file as it is now, and as it was first committed after the edits."""
        history = self._history
        soonest = islice(history.changes_since(name, edits[-1].timestamp), _VERSIONS_TRIED)
        blobs = {history.head.get(name), *(change.new for _, change in soonest)}
        return _Text([history.on_disk(name), *map(history.content, blobs)])

    def _was_committed(self, name: str, edits: Sequence[RecordedEdit], added: set[str]) -> bool:
        """Whether a commit made after the edits brought those lines into the repository."""
        for commit, change in islice(self._history.changes_since(name, edits[-1].timestamp), _VERSIONS_TRIED):
            old, new = (
                _Text([self._history.content(blob)]).among(added) for blob in (change.old, change.new)
            )
            if commit.parents and new - old:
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


def _bare(line: str) -> str:
    """Without what a formatter changes most."""
    return "".join(line.split()).replace("'", '"').rstrip(",;")


def history_for(clone: Clone, found: Survey, most: int, beyond: Collection[str] = ()) -> History | None:
    """None if no file calls for it."""
    return History(clone, min(file.since for file in found.files), most, beyond) if found.files else None


def link(
    client: Client, place: Place, found: Survey, history: History | None, kept_sessions: Collection[str] = ()
) -> list[str]:
    """Gives the folders that were linked, which may include the clone's own."""
    root = place.root or ""
    folders = _Search(client, history, place, kept_sessions).copies(found.files) if history else []
    if not found.is_known and root not in folders and (folders or found.copy):
        folders.append(root)
    for folder in folders:
        client.post(LINKS, {"folder": folder, "place": place, "by_hand": False})
    return folders


class _Search:
    """A folder is tried as a root if a recorded path is that folder and then a name that the clone has."""

    def __init__(
        self, client: Client, history: History, place: Place, kept_sessions: Collection[str]
    ) -> None:
        self._client, self._history, self._kept_sessions = client, history, kept_sessions
        self._own_roots = {history.clone.root, history.clone.worktree.real_root}
        self._knows_root_commit = bool(place.root_commit)

    def copies(self, files: list[LooseFile]) -> list[str]:
        waiting = {file.path: file for file in files if not self._is_settled(file)}
        roots = {path: self._possible_roots(file) for path, file in waiting.items()}
        within = defaultdict(list)
        for path in waiting:
            for folder in folders_above(path):
                within[folder].append(path)
        linked = []
        # Outer folders go first, so that one of their subfolders does not pass for a root.
        for root in sorted(
            {root for own in roots.values() for root in own}, key=lambda root: (len(root), root)
        ):
            matched = [waiting[path] for path in within[root] if path in waiting and root in roots[path]]
            unmatched = [path for path in within[root] if path in waiting and not roots[path]]
            if matched and self._is_copy(root, matched, unmatched):
                linked.append(root)
                for file in matched:
                    del waiting[file.path]
        return linked

    def _is_settled(self, file: LooseFile) -> bool:
        return file.is_refused or (file.is_root and file.is_ours and self._fits(file.path, file.folder or ""))

    def _possible_roots(self, file: LooseFile) -> list[str]:
        folders = [
            folder for folder in reversed(folders_above(file.path)) if folder != "/" and is_absolute(folder)
        ]
        if file.is_root:  # only a checkout that is nested in that one is left to find
            may_be_ours = not file.is_ours and not self._knows_root_commit
            folders = [each for each in folders if len(each) + may_be_ours > len(file.folder or "")]
        roots = [folder for folder in folders if self._fits(file.path, folder)]
        # In the clone itself, and where an agent named its remote, a file need not be committed yet.
        return (
            roots
            or [
                each for each in folders if each in self._own_roots or (file.is_ours and each == file.folder)
            ][:1]
        )

    def _fits(self, path: str, root: str) -> bool:
        return path[len(root) + 1 :] in self._history

    def _is_copy(self, root: str, matched: list[LooseFile], unmatched: list[str]) -> bool:
        if any(self._is_named_by_remote(root, file) for file in matched):
            return True
        evidence = self._evidence(root, [*(file.path for file in matched), *unmatched])
        # Another machine, or an earlier project, may have used the clone's own path.
        return not evidence.is_against() if root in self._own_roots else evidence.is_for(self._kept_sessions)

    def _is_named_by_remote(self, root: str, file: LooseFile) -> bool:
        """Whether an agent named this repository's remote, while it ran in `root` or a folder below."""
        if not file.is_ours or file.is_root or not file.folder:
            return False
        if root == file.folder:
            return self._fits(file.path, root)
        return file.folder.startswith(f"{root}/") and not self._fits(file.path, file.folder)

    def _evidence(self, root: str, paths: Iterable[str]) -> Evidence:
        files: dict[str, list[RecordedEdit]] = {}
        commits: dict[str, dict[str, str | None]] = {}
        for work in recorded_work(self._client, sorted(paths, key=digest)[:_SAMPLED_FILES], _SAMPLED_EDITS):
            files |= {path[len(root) + 1 :]: edits for path, edits in work.edits.items()}
            commits |= work.commits
        return Evidence(self._history, files, commits)
