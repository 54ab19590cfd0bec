"""Holding an import to the rules of live capture: enrolment, pauses and ignored files."""

import os
from functools import cache, lru_cache

from ingest.capture.destination import Destination, capture_destination
from ingest.capture.git import GitError
from ingest.capture.hook.session import recorded_id
from ingest.capture.hook.shell.commands import PRIVATE_OUTPUT, names_private_file
from ingest.capture.ignoring import has_private_rules, ignored, kept_private
from ingest.capture.preferences import pauses_at
from ingest.capture.worktree import Worktree, find_worktree
from ingest.events.base import Observation
from ingest.events.conversation import ERROR, Command, Log
from ingest.events.delivery import Delivery
from ingest.events.files import Checkpoint, Edit
from ingest.events.sessions import SessionDescribed

_FILE_EVENTS = (Edit, Checkpoint)
_MOST_REMEMBERED_PATHS = 100_000


class _Folder:
    def __init__(self, path: str) -> None:
        self.path, self.worktree = path, find_worktree(path)
        self.destination = capture_destination(self.worktree)
        self.pauses = pauses_at(path, self.worktree)
        self.has_private_rules = has_private_rules(path)


class ImportRules:
    """With `only_for`, just the work that live capture would send to that destination is kept."""

    def __init__(self, only_for: Destination | None = None) -> None:
        self._only_for = only_for
        self._paused_sessions: set[str | None] = set()
        self._folder = lru_cache(10_000)(_Folder)
        self._is_ignored: dict[str, bool] = {}
        self._recorded_id = cache(recorded_id)

    def select(self, deliveries: list[Delivery]) -> list[Delivery]:
        """This may also take the output out of a command, and move a delivery to another session."""
        allowed: list[tuple[Delivery, str]] = []
        for delivery in deliveries:
            event = delivery.event
            assert isinstance(event, Observation)
            folder = cwd = self._folder((event.place and event.place.cwd) or "/")
            path = ""
            if isinstance(event, _FILE_EVENTS):
                path = os.path.join(cwd.path, event.path)
                folder = self._folder(os.path.dirname(path))
            if (cwd.pauses or folder.pauses) and self._is_paused(delivery, cwd.pauses + folder.pauses):
                continue
            if self._only_for and self._only_for != folder.destination:
                continue
            if cwd.has_private_rules and not _clear_of_private_files(event, cwd.path):
                continue
            delivery.session_id = delivery.session_id and self._recorded_id(delivery.session_id)
            allowed.append((delivery, path))
        self._learn_ignored({path for _, path in allowed if path})
        return [delivery for delivery, path in allowed if not (path and self._is_ignored[path])]

    def _is_paused(self, delivery: Delivery, pauses: list[tuple[float, float]]) -> bool:
        at = delivery.timestamp.timestamp() if delivery.timestamp else None
        if at is None or any(start <= at <= end for start, end in pauses):
            self._paused_sessions.add(delivery.session_id)
            return True
        # A title sums up the whole session, paused part included.
        is_title = isinstance(delivery.event, SessionDescribed) and bool(delivery.event.title)
        return is_title and delivery.session_id in self._paused_sessions

    def _learn_ignored(self, paths: set[str]) -> None:
        """Git is asked about many paths at once, because starting it takes as long as reading 300 kB."""
        if len(self._is_ignored) > _MOST_REMEMBERED_PATHS:
            self._is_ignored.clear()
        by_root: dict[str | None, tuple[Worktree | None, list[str]]] = {}
        for path in paths.difference(self._is_ignored):
            worktree = self._folder(os.path.dirname(path)).worktree
            by_root.setdefault(worktree.root if worktree else None, (worktree, []))[1].append(path)
        for worktree, asked in by_root.values():
            matched = _ignored_among(asked, worktree)
            self._is_ignored.update((path, path in matched) for path in asked)


def _ignored_among(paths: list[str], worktree: Worktree | None) -> set[str]:
    try:
        return ignored(paths, worktree)
    except GitError:  # git refuses a path through a symlink, and all others with it
        if len(paths) == 1:
            return kept_private(paths)
        return {matched for path in paths for matched in _ignored_among([path], worktree)}


def _clear_of_private_files(event: Observation, cwd: str) -> bool:
    """Takes out the output of a command that names a private file. An error that names one cannot stay."""
    if isinstance(event, Command) and names_private_file(event.command, cwd):
        event.output = PRIVATE_OUTPUT
    error = event.content if isinstance(event, Log) and event.event_type == ERROR else None
    return not (error and names_private_file(error, cwd))
