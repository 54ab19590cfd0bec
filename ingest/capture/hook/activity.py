"""The tool calls that are under way, so that a command can tell whose a changed file may be."""

import marshal
import time

from ingest.capture.private_files import (
    digest,
    names_in,
    read_bytes,
    remove,
    spool_path,
    status_of,
    write_private,
)
from ingest.capture.quick_json import Json
from ingest.capture.worktree import Worktree

EDITING, RUNNING, BACKGROUND = "editing", "running", "background"

# No agent reports a denied call or the end of a background command, so their notes have to lapse.
_LIFETIMES = {EDITING: 10, RUNNING: 15 * 60, BACKGROUND: 8 * 3600}


class OtherCall:
    """A tool call that is under way.

    `claim` says what it may write: the `path` of an edit, or the `reach` of a command. `started` is in
    nanoseconds, by the clock that gives files their times.
    """

    def __init__(self, key: str, kind: str, is_own: bool, started: int, claim: Json) -> None:
        self.key = key
        self.kind, self.is_own, self.started, self.claim = kind, is_own, started, claim


class Activity:
    """The notes of open calls in one worktree. Each is a file, since every hook is a process of its own."""

    def __init__(self, worktree: Worktree, session_id: str) -> None:
        self._worktree, self._session = digest(worktree.real_root), digest(session_id)

    def announce(self, kind: str, call: str, claim: Json) -> int:
        """Notes that a call has begun, and returns the time as `OtherCall.started` gives it."""
        write_private(file := self._file(kind, call), marshal.dumps(claim))
        return status.st_mtime_ns if (status := status_of(file)) else time.time_ns()

    def withdraw(self, kind: str, call: str) -> None:
        remove(self._file(kind, call))

    def open_calls(self) -> list[OtherCall]:
        now, found = time.time_ns(), []
        for path, (worktree, session, kind, key) in _notes():
            status = status_of(path) if worktree == self._worktree else None
            is_live = status and status.st_mtime_ns + _LIFETIMES[kind] * 10**9 > now
            if status and is_live and (claim := read_bytes(path)):
                found.append(
                    OtherCall(key, kind, session == self._session, status.st_mtime_ns, marshal.loads(claim))
                )
        return found

    def _file(self, kind: str, call: str) -> str:
        return spool_path("open", f"{self._worktree}.{self._session}.{kind}.{call}")


def withdraw_all(session_id: str, *kinds: str) -> None:
    wanted = digest(session_id)
    for path, (_, session, kind, _) in _notes():
        if session == wanted and kind in kinds:
            remove(path)


def _notes() -> list[tuple[str, list[str]]]:
    folder = spool_path("open")
    return [(f"{folder}/{name}", name.split(".")) for name in names_in(folder) if name.count(".") == 3]
