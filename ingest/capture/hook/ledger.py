"""Per file of a repository: what each session left there, and which lines of it no commit holds yet."""

from binascii import crc32

from ingest.capture.private_files import digest, load, save, spool_path
from ingest.capture.quick_json import Json
from ingest.capture.worktree import Worktree
from ingest.content.comparing import HunkFields

# Stands for a change that has no lines to show, such as a new mode or a secret file.
WHOLE_FILE = 0
_MOST_LINES = 1000
_MOST_ENTRIES = 20
_LAYOUT = b" \t\r\"',;"  # what a formatter may change on the way into a commit


class Ledger:
    """An entry is one `session` in one `root`: its changed `lines`, and those that `commits` hold.

    Of its last edit it has the time (`at`, and the monotonic `tick`), the file's `stamp`, whether it was
    `inferred` and `tied` to its call, the hash that it `found`, and the one that it `left` in a `queue`.
    """

    def __init__(self, worktree: Worktree | None, path: str) -> None:
        self.root = worktree.real_root if worktree else ""
        name = digest(worktree.common_dir, worktree.relative(path)) if worktree else digest(path)
        self._file = spool_path("files", name)
        self.entries: list[Json] = load(self._file).get("entries", [])

    def here(self) -> list[Json]:
        return [entry for entry in self.entries if entry["root"] == self.root]

    def entry_of(self, session_id: str) -> Json:
        return next((entry for entry in self.here() if entry["session"] == session_id), {})

    def note(self, session_id: str, lines: list[int], **facts: object) -> None:
        earlier = self.entry_of(session_id)
        commits = earlier.get("commits", {})
        uncommitted = set(earlier.get("lines", ())).difference(*commits.values())
        # Taking out a line that the session put in leaves neither to be committed.
        undone = {line for line in lines if line and -line in uncommitted and -line not in lines}
        kept = [line for line in earlier.get("lines", ()) if -line not in undone]
        written = {line for line in lines if line not in undone}
        entry = {
            "session": session_id,
            "root": self.root,
            "lines": list(dict.fromkeys([*kept, *written]))[-_MOST_LINES:],
            "commits": {commit: list(set(held) - written) for commit, held in commits.items()},
            **facts,
        }
        self.entries = [*(other for other in self.entries if other is not earlier), entry][-_MOST_ENTRIES:]
        self.save()

    def save(self) -> None:
        save(self._file, {"entries": self.entries})


def line_checksums(hunks: list[HunkFields], most: int | None = _MOST_LINES) -> list[int]:
    """A checksum for each added line, and its negative for each removed one."""
    checksums = []
    for _, removed, added, _, _ in hunks:
        for sign, text in ((-1, removed), (1, added)):
            lines = text.translate(None, _LAYOUT).split(b"\n")[:most]
            checksums += [sign * crc32(line) for line in lines if line.strip(b"{}[]()")]
    return checksums[:most] or [WHOLE_FILE]
