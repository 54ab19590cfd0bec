"""The part of a clone's history in which recorded work may lie."""

import hashlib
import os
import string
from collections import defaultdict
from collections.abc import Collection, Iterator, Mapping
from datetime import datetime, timedelta
from functools import cached_property, lru_cache

from cachetools import LRUCache, cached

from ingest.capture.clones.clone import Clone, FileChange, GitCommit
from ingest.capture.clones.entire import is_entire_ref
from ingest.capture.git import fields
from ingest.content.comparing import bare_lines, differing_hunks
from ingest.limits import MAX_FILE_BYTES

# Git keeps whole seconds, and two machines' clocks differ.
TICK = timedelta(seconds=1)
CLOCK_SKEW = timedelta(seconds=60)
SHORTEST_HASH = 7
_CACHED_BYTES = 2 * MAX_FILE_BYTES
_CACHED_CHANGES = 300  # a file's proofs ask about the same commits as its edits do
_LEAD = timedelta(days=2)
_NOT_CODE = ("refs/stash", "refs/notes/", "refs/entire/", "refs/jj/", "refs/replace/")
_SIGNS = (string.punctuation + string.whitespace).encode()
_FEWEST_LETTERS = 16  # from which a line is unlikely to be part of another by chance

Changes = dict[str, list[tuple[GitCommit, FileChange]]]  # by file, oldest first
ChangedLine = tuple[bool, bytes]  # a line that was added (True) or removed (False), without its layout


def letters_of(text: bytes) -> bytes:
    """What is left of code, a comment or prose, however a formatter wraps and marks it."""
    return text.translate(None, _SIGNS)


def is_within(letters: bytes, others: bytes) -> bool:
    return len(letters) >= _FEWEST_LETTERS and letters in others


class ChangedText:
    """What a commit added to a file, and what it removed."""

    def __init__(self, old: bytes, new: bytes) -> None:
        hunks = differing_hunks(old, new)
        removed, added = b"".join(hunk[1] for hunk in hunks), b"".join(hunk[2] for hunk in hunks)
        self._lines = {(False, line) for line in bare_lines(removed)}
        self._lines |= {(True, line) for line in bare_lines(added)}
        self._removed, self._added = letters_of(removed), letters_of(added)

    def among(self, lines: Mapping[ChangedLine, bytes]) -> set[ChangedLine]:
        """Those that the commit changed too. Each comes with its letters, in case it was wrapped anew."""
        return {
            line
            for line, letters in lines.items()
            if line in self._lines
            or (line[0] and is_within(letters, self._added) and letters not in self._removed)
        }


class History:
    """The commits of every branch since some time, and the files of the commit that is checked out."""

    def __init__(self, clone: Clone, since: datetime, most: int, beyond: Collection[str] = ()) -> None:
        """What the commits in `beyond` reach is left out."""
        self.clone = clone
        self.content = cached(LRUCache(_CACHED_BYTES, lambda content: len(content or b"") + 1))(self._read)
        self.changed_text = lru_cache(_CACHED_CHANGES)(self._compare)
        refs = [ref for ref in clone.refs() if not (is_entire_ref(ref) or ref.startswith(_NOT_CODE))]
        start = max(int(since.timestamp() - _LEAD.total_seconds()), 0)
        self._revisions = ["HEAD", *refs, *(f"^{commit}" for commit in beyond)]
        self._limits = ("--date-order", f"--max-age={start}", f"--max-count={most}")
        self.commits = self._log(self._revisions)
        self.changes = _by_file(self.commits)
        entries = (entry.partition("\t") for entry in fields(clone.ask("ls-tree", "-r", "-z", "HEAD")))
        self.head = {name: details.split()[2] for details, _, name in entries if details.startswith("100")}

    def __contains__(self, name: str) -> bool:
        """Whether the repository has, or had, a file of this name."""
        return name in self.head or name in self.changes

    def commit(self, start: str) -> GitCommit | None:
        """The one whose hash has this start."""
        found = self._by_short_hash.get(start[:SHORTEST_HASH], [])
        matches = [commit for commit in found if commit.hash.startswith(start)]
        return matches[0] if len(matches) == 1 else None

    def changes_since(self, name: str, moment: datetime) -> Iterator[tuple[GitCommit, FileChange]]:
        """The commits to a file that could hold an edit made at that moment, oldest first."""
        return (each for each in self.changes.get(name, ()) if each[0].committed + CLOCK_SKEW >= moment)

    @cached_property
    def changes_ever(self) -> Changes:
        """With those of commits that were amended, rebased or dropped here, which the reflog remembers."""
        visited = self.clone.ask("rev-list", "--walk-reflogs", "HEAD", "--").decode().split()
        return _by_file(self._log([*self._revisions, *visited])) if len(visited) > 1 else self.changes

    def _log(self, revisions: list[str]) -> list[GitCommit]:
        """Oldest first. The commit at which a shallow clone is cut seems to add every file."""
        found = self.clone.log(revisions, *self._limits)
        return [commit for commit in reversed(found) if commit.parents or not self.clone.is_shallow]

    def _read(self, blob: str | None) -> bytes | None:
        """None if the blob is absent, or larger than Backstory records."""
        return self.clone.read(blob, MAX_FILE_BYTES) if blob else None

    def _compare(self, change: FileChange) -> ChangedText:
        return ChangedText(self.content(change.old) or b"", self.content(change.new) or b"")

    def blob_id(self, content: bytes) -> str:
        """Git's name for the content, by which it can be compared with versions that are not read."""
        return hashlib.new(self._hash_name, b"blob %d\0%b" % (len(content), content)).hexdigest()

    @cached_property
    def _hash_name(self) -> str:
        return "sha256" if b"sha256" in self.clone.ask("rev-parse", "--show-object-format") else "sha1"

    def on_disk(self, name: str) -> bytes | None:
        path = os.path.join(self.clone.root, name)
        if not os.path.isfile(path) or os.path.islink(path) or not os.access(path, os.R_OK):
            return None
        with open(path, "rb") as file:
            content = file.read(MAX_FILE_BYTES + 1)
        return content if len(content) <= MAX_FILE_BYTES else None

    @cached_property
    def _by_short_hash(self) -> dict[str, list[GitCommit]]:
        commits = defaultdict(list)
        for commit in self.commits:
            commits[commit.hash[:SHORTEST_HASH]].append(commit)
        return commits


def _by_file(commits: list[GitCommit]) -> Changes:
    changes: Changes = defaultdict(list)
    for commit in commits:
        for change in commit.changes:
            changes[change.name].append((commit, change))
    return changes
