"""A limit on how much of a file, or of one command's files, is stored again and again between two commits."""

from ingest.capture.hook.changes import Change
from ingest.capture.hook.session import Session
from ingest.capture.private_files import digest, load, save, spool_path
from ingest.capture.worktree import Worktree

FILE_BYTES = 4 * 1024 * 1024
COMMAND_BYTES = 8 * 1024 * 1024
_LIGHT_BYTES = 8 * 1024  # a change this small costs no more than the record of the command itself
_AUTHORLESS_BYTES = 256 * 1024
_EVENT_BYTES = 600
_MOST_AUTHORLESS, _MOST_WHEN_SPENT = 1000, 100
_SPENT = "rewrites large files on every run, and their content is no longer recorded"


class Ration:
    """The change that uses up a ration is still stored whole, so a first run always is."""

    def __init__(self, session: Session, worktree: Worktree, command: str, head: str) -> None:
        self._session, self._head = session, head
        self._file = spool_path("worktrees", digest(worktree.real_root), "ration")
        self._spent: dict[str, tuple[int, str]] = load(self._file)  # bytes, and the commit since which
        self._command = digest(command)
        spent, since = self._spent.get(self._command, (0, head))
        self._earlier = spent if since == head else 0
        self._cost = self._count = 0

    def admits(self, change: Change) -> bool:
        """Whether to record the change. Its content is taken out if there is no room for it."""
        is_authorless, is_spent = change.edit.evidence == "none", self._earlier >= COMMAND_BYTES
        self._count += 1
        if self._count > (
            _MOST_WHEN_SPENT if is_spent else _MOST_AUTHORLESS if is_authorless else self._count
        ):
            return False
        if (cost := change.stored_bytes(self._session.id)) > _LIGHT_BYTES:
            spent, since = self._spent.get(change.path, (0, self._head))
            # A file that was clean, and is under another commit, has been committed since.
            spent = 0 if since != self._head and change.was_clean else spent
            is_bulky = is_authorless and (cost > _AUTHORLESS_BYTES or b"\0" in (change.after.content or b""))
            if is_spent or is_bulky or spent >= FILE_BYTES:
                change.drop_content()
                change.edit.unseen = change.edit.unseen or (None if is_authorless else _SPENT)
                cost = 0
            else:
                self._spent[change.path] = spent + cost, self._head
        self._cost += cost + _EVENT_BYTES
        return True

    def save(self) -> None:
        if self._cost > _LIGHT_BYTES:
            self._spent[self._command] = self._earlier + self._cost, self._head
            save(self._file, self._spent)
