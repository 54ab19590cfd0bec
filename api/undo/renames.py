"""Finding a file that someone has renamed since, with git or without it."""

from collections import Counter, defaultdict
from contextlib import suppress
from datetime import datetime, timedelta
from functools import cached_property

from api.undo.tree import Tree, UnreadableError
from ingest.capture.git import GitError, fields, git
from ingest.capture.private_files import status_of
from ingest.content.paths import folders_above
from ingest.limits import MAX_FILE_BYTES

_ALIKE = 0.6  # the share of their lines that two files must have in common
_LEAD = 0.1  # by which the best must beat the next
_MOST_CANDIDATES = 2000
_CLOCK_TICK = timedelta(seconds=1)  # git keeps whole seconds


class Renames:
    """The candidates are the files that appeared after `since`, other than the `known` ones."""

    def __init__(self, tree: Tree, since: datetime, known: set[str]) -> None:
        self._tree, self._since, self._known = tree, since - _CLOCK_TICK, known
        self._sizes: dict[str, int] = {}

    def likeliest(self, path: str, content: bytes) -> list[str]:
        """The file that is most like `content`. There are several if none stands out."""
        lines = _lines(content)
        shared = Counter(name for line in lines for name in self._holders.get(line, ()))
        scores = {name: count / max(len(lines), self._sizes[name]) for name, count in shared.items()}
        least = max(_ALIKE, max(scores.values(), default=0) - _LEAD)
        best = sorted(name for name, score in scores.items() if score >= least)
        return [name for name in best if name.rpartition("/")[2] == path.rpartition("/")[2]] or best

    @cached_property
    def _holders(self) -> dict[bytes, list[str]]:
        holders = defaultdict(list)
        for name in self._new_files()[:_MOST_CANDIDATES]:
            with suppress(UnreadableError):
                lines = _lines(state.content) if (state := self._tree.read(name)) else set()
                self._sizes[name] = len(lines)
                for line in lines:
                    holders[line].append(name)
        return holders

    def _new_files(self) -> list[str]:
        additions = ("-z", "--name-only", "--no-renames", "--diff-filter=A")
        questions = (
            ("diff", "--cached", *additions),
            ("log", f"--since={self._since.isoformat(timespec='seconds')}", "--format=", *additions),
            ("ls-files", "-z", "--others", "--exclude-standard"),
        )
        names: list[str] = []
        for question in questions:
            with suppress(GitError):  # there is no repository, or no commit yet
                names += fields(git(self._tree.root, *question, timeout=60))
        return [name for name in dict.fromkeys(names) if name not in self._known and self._is_new(name)]

    def _is_new(self, name: str) -> bool:
        """An old copy is no rename. Moving a folder changes its own time, and not its files'."""
        status = status_of(self._tree.absolute(name))
        if not status or status.st_size > MAX_FILE_BYTES or not name.isprintable():
            return False
        folders = [status_of(self._tree.absolute(folder)) for folder in folders_above(name)]
        moved = [folder for folder in folders if folder and folder.st_ctime_ns != folder.st_mtime_ns]
        return any(changed.st_ctime >= self._since.timestamp() for changed in (status, *moved))


def _lines(content: bytes) -> set[bytes]:
    return {line.strip() for line in content.split(b"\n")} - {b""}
