"""Holding an import to the rules of live capture: enrolment, pauses, ignored files and known secrets."""

import os
from datetime import datetime
from functools import cache, lru_cache

import msgspec

from ingest.capture.git import GitError
from ingest.capture.hook.aliases import recorded_id
from ingest.capture.hook.edits import files_behind
from ingest.capture.hook.session import has_unnumbered_calls
from ingest.capture.ignoring import (
    IGNORE_FILE,
    PRIVATE_OUTPUT,
    has_private_rules,
    ignored,
    kept_private,
    names_in_text,
    withheld_output,
)
from ingest.capture.preferences import Destination, capture_destination, pauses_at
from ingest.capture.private_files import status_of
from ingest.capture.secret_values import KnownSecrets, settings_files
from ingest.capture.worktree import Worktree, find_worktree
from ingest.content.paths import has_secret_folder
from ingest.events.base import Observation
from ingest.events.conversation import ERROR, PROMPT, Command, Log, SessionDescribed
from ingest.events.delivery import Delivery, Observed
from ingest.events.files import Checkpoint, Edit

_FILE_EVENTS = (Edit, Checkpoint)
_MOST_REMEMBERED_PATHS = 100_000

_encode = msgspec.msgpack.Encoder().encode


class _Folder:
    def __init__(self, path: str) -> None:
        # A Windows path would pass for one below the current folder.
        self.path, self.worktree = path, find_worktree(path) if os.path.isabs(path) else None
        self.destination = capture_destination(self.worktree)
        self.pauses = pauses_at(path, self.worktree)
        self.project = self.worktree.root if self.worktree else path


class ImportRules:
    """With `only_for`, just the work that live capture would send to that destination is kept.

    `is_shared` says that the import goes to a team's server.
    """

    def __init__(self, only_for: Destination | None = None, *, is_shared: bool = False) -> None:
        is_shared = is_shared or bool(only_for and only_for.is_shared)
        self._secrets = lru_cache(1000)(lambda project: KnownSecrets(project, is_shared=is_shared))
        self._has_private_rules = lru_cache(10_000)(has_private_rules)
        self._holds_private_rules = lru_cache(1000)(_holds_private_rules)
        self._files_behind = lru_cache(10_000)(files_behind)
        self._withheld_output = lru_cache(1000)(withheld_output)
        self._exists = lru_cache(10_000)(os.path.exists)
        self._private_script: str | None = None
        self._only_for = only_for
        self._paused_sessions: set[str | None] = set()
        self._folder = lru_cache(10_000)(_Folder)
        self._is_ignored: dict[str, bool] = {}
        self._recorded_id = cache(recorded_id)

    def select(self, deliveries: list[Delivery]) -> list[Delivery]:
        """This may also take secrets out of an event, and move it to another session."""
        allowed: list[tuple[Delivery, str]] = []
        self._find_reforged(deliveries)
        for delivery in deliveries:
            event = delivery.event
            assert isinstance(event, Observation)
            folder = cwd = self._folder((event.place and event.place.cwd) or "/")
            path = ""
            if isinstance(event, _FILE_EVENTS):
                if event.ai_tool == "gemini" and has_unnumbered_calls(self._recorded_id(delivery.session_id)):
                    continue
                path = os.path.join(cwd.path, event.path)
                if os.path.isabs(path) and (on_disk := self._written_file(path, delivery.timestamp)) != path:
                    event.path = path = on_disk
                folder = self._folder(os.path.dirname(path))
            if (cwd.pauses or folder.pauses) and self._is_paused(delivery, cwd.pauses + folder.pauses):
                continue
            if self._only_for and self._only_for != folder.destination:
                continue
            if isinstance(event, Command):
                self._withhold_output(event, cwd)
            elif (
                isinstance(event, Log)
                and event.event_type == ERROR
                and self._withheld(event.content, cwd.path, cwd) == PRIVATE_OUTPUT
            ):
                continue
            delivery.event = _without_secrets(event, self._secrets(cwd.project))
            delivery.session_id = delivery.session_id and self._recorded_id(delivery.session_id)
            allowed.append((delivery, path))
        self._learn_ignored({path for _, path in allowed if path})
        return [delivery for delivery, path in allowed if not (path and self._is_ignored[path])]

    def _written_file(self, path: str, at: datetime | None) -> str:
        """The path under which the hook records an edit, past a symlink that was there at the time."""
        own, *target = self._files_behind(path)
        link = status_of(own) if target else None
        return target[0] if link and at and link.st_mtime <= at.timestamp() else own

    def _find_reforged(self, deliveries: list[Delivery]) -> None:
        """A session that `reforge` started is known by its briefing, also where no hook saw it."""
        for delivery in deliveries:
            event, session_id, at = delivery.event, delivery.session_id, delivery.timestamp
            if isinstance(event, Log) and event.event_type == PROMPT and session_id and at:
                recorded_id(session_id, prompt=event.content, at=at.timestamp())

    def _withhold_output(self, command: Command, cwd: _Folder) -> None:
        """The commands of one script have ids like `call:0`, and the last may hold the output of all."""
        folder = os.path.join(cwd.path, command.folder or "")
        script, is_in_script, _ = (command.tool_use_id or "").rpartition(":")
        if is_in_script and script == self._private_script:
            command.output = PRIVATE_OUTPUT
        elif remark := self._withheld(command.command, folder, cwd):
            command.output, self._private_script = command.output and remark, script

    def _withheld(self, text: str, folder: str, cwd: _Folder) -> str | None:
        """`withheld_output` is slow, and is asked only where rules or a hidden folder may be involved."""
        names = names_in_text(text)
        outside = (os.path.expanduser(name) for name in names if name.startswith(("/", "~", "..")))
        folders = [folder, *(os.path.abspath(os.path.join(folder, name)) for name in outside)]
        may_apply = self._holds_private_rules(cwd.project) or any(map(self._has_private_rules, folders))
        if not may_apply and any("/." in path for path in folders):
            # Where nothing is left on disk, as of a removed worktree, only names can give a secret away.
            may_apply = any(map(self._exists, folders)) or has_secret_folder("/".join([*folders, *names]))
        return self._withheld_output(text, folder) if may_apply else None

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


def _holds_private_rules(project: str) -> bool:
    return any(path.endswith(IGNORE_FILE) for path in settings_files(project))


def _without_secrets(event: Observed, secrets: KnownSecrets) -> Observed:
    if secrets.is_empty:
        return event
    if isinstance(event, Checkpoint):
        return event.without_content() if secrets.forbids(event.content) else event
    if isinstance(event, Edit):
        sides = [[h.above + h.removed + h.below, h.above + h.added + h.below] for h in event.patch or ()]
        texts = [event.diff, *map(b"".join, zip(*sides, strict=True))]
        return event.without_content() if any(map(secrets.forbids, texts)) else event
    if secrets.is_in(_encode(event)):
        return msgspec.convert(secrets.masked(msgspec.to_builtins(event)), type(event))
    return event
