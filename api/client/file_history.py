"""A file's recorded edits and versions, under its present name and those from before it was renamed."""

import os
import shlex
from collections.abc import Iterator
from contextlib import suppress
from datetime import datetime
from itertools import takewhile
from typing import NamedTuple

from api.client.working_file import BLAME, as_on_disk, shell_spelling
from ingest.capture.client import Client, ServerRefusedError
from ingest.capture.clones.arrival import known_spelling
from ingest.capture.ignoring import ignored
from ingest.capture.preferences import capture_destination, is_paused
from ingest.capture.quick_json import Json
from ingest.capture.worktree import find_worktree, place_fields
from ingest.content.paths import is_secret_file
from ingest.limits import MAX_FILE_BYTES
from projections.queries.replies import Blame, EarlierName, Explanation, FileVersion, TextHistory, Versions
from sql.errors import BackstoryError
from sql.system import spelled_on_disk

_EXPLAIN = "/api/v1/code-changes/explain"
_VERSIONS = "/api/v1/file-checkpoints/versions"

_LARGEST_PAGE = 1000


class Name(NamedTuple):
    path: str
    until: datetime | None = None  # later edits under this name are another file's

    def covers(self, moment: datetime) -> bool:
        return not self.until or moment <= self.until


def where_searched(client: Client, space: str, unlinked_folders: list[str]) -> str:
    """What to say when no line has an author."""
    return f"Searched the space {space} at {client.url}.{unlinked_hint(unlinked_folders)}"


def unlinked_hint(folders: list[str]) -> str:
    """A sentence to add to an empty answer, or nothing."""
    if not folders:
        return ""
    which = "that is" if len(folders) == 1 else "one is"
    return (
        f" Edits of the same path are recorded in {', '.join(folders)}, not linked to this repository; "
        f"if {which} a copy of it, run `backstory link {shlex.quote(folders[0])}`."
    )


def _names_of(client: Client, file: str) -> list[Name]:
    """The present name first."""
    if not file:
        raise BackstoryError("The file's name is empty; give a path, or the end of one.")
    if os.path.isdir(file) and not os.path.islink(file):
        raise BackstoryError(f"{file} is a folder; name one of its files.")
    path = _recorded_name(client, file)
    earlier: list[EarlierName] = []
    with suppress(ServerRefusedError):  # blame cannot follow this file, but its own edits can be listed
        question = as_on_disk(file) if may_send(client, file) else _as_last_recorded(client, path)
        earlier = client.post_as(Blame, BLAME, question | {"end_line": 1}).earlier_names
    worktree = find_worktree(os.path.abspath(file))
    folder = worktree.root if worktree else os.getcwd()

    def is_gone(name: EarlierName) -> bool:
        return not (name.inferred and os.path.lexists(os.path.join(folder, name.name)))

    renames = takewhile(is_gone, earlier)  # a file that is still there was copied
    return [Name(path), *(Name(name.file_path, name.until) for name in renames)]


def _recorded_name(client: Client, file: str) -> str:
    if not os.path.lexists(file):
        return file
    path, spelled = spelled_on_disk(os.path.abspath(file)), os.path.join(shell_spelling(os.getcwd()), file)
    if spelled == path:
        return known_spelling(client, path)
    is_recorded = client.get("/api/v1/code-changes", file_path=spelled, hours_ago=0, limit=1)["count"]
    return spelled if is_recorded else known_spelling(client, path)


def may_send(client: Client, file: str) -> bool:
    """Asking for a file's history sends a server no content that capture would not."""
    path = os.path.abspath(file)
    if os.path.islink(path) or not os.path.isfile(path) or not os.access(path, os.R_OK):
        return False
    worktree = find_worktree(path)
    return (
        os.path.getsize(path) <= MAX_FILE_BYTES
        and capture_destination(worktree).url == client.url
        and not (
            is_secret_file(path) or is_paused(os.path.dirname(path), worktree) or ignored([path], worktree)
        )
    )


def _as_last_recorded(client: Client, path: str) -> Json:
    page = client.get_as(Versions, _VERSIONS, file_path=path, with_copies=True, hours_ago=0, limit=2)
    for version in page.versions:
        if version.change_type != "deleted":
            return {"file_path": version.file_path, "change_id": version.change_id}
    return {"file_path": path}


def file_histories(client: Client, file: str, limit: int) -> list[Explanation]:
    """What `explain_change` says of each name, newest first, with `limit` edits in all and none twice."""
    histories: list[Explanation] = []
    edits_listed: set[str] = set()
    commits_listed: set[str] = set()
    for name in _names_of(client, file):
        asked = _LARGEST_PAGE if name.until else limit
        history = client.get_as(Explanation, _EXPLAIN, file_path=name.path, limit=asked)
        groups = history.code_changes_by_terminal
        edits = [edit for group in groups for edit in group.edits if name.covers(edit.timestamp)]
        edits.sort(key=lambda edit: edit.timestamp, reverse=True)
        unlisted = [edit.id for edit in edits if edit.id not in edits_listed]
        shown = set(unlisted[: limit - len(edits_listed)])
        for group in groups:
            group.edits = [edit for edit in group.edits if edit.id in shown]
        history.code_changes_by_terminal = [group for group in groups if group.edits]
        history.git_commits = [
            each
            for each in history.git_commits
            if each.id not in commits_listed and name.covers(each.timestamp)
        ]
        history.has_more |= len(shown) < len(unlisted)
        edits_listed |= shown
        commits_listed.update(commit.id for commit in history.git_commits)
        histories.append(history)
        if history.has_more:
            break
    return histories


def text_history(client: Client, text: str, file: str | None, limit: int) -> TextHistory:
    """In a clone, only that repository's edits. A file counts under its earlier names too."""
    paths = [] if file is None else [spelled_on_disk(os.path.abspath(file))]
    if file is not None and not os.path.isdir(file):
        paths += [name.path for name in _names_of(client, file)] if os.path.lexists(file) else [file]
    worktree = find_worktree(paths[0] if paths else os.getcwd())
    place = place_fields(os.getcwd(), worktree) if worktree else None
    question = {"text": text, "file_paths": paths, "place": place, "limit": limit}
    return client.post_as(TextHistory, "/api/v1/code-changes/search", question)


def chosen_version(client: Client, file: str, start: str | None, session: str | None) -> FileVersion:
    """The version whose id has this start; else one under the session's first name; else the latest."""
    names = _names_of(client, file)
    versions = _versions(client, names[::-1] if session else names, session)
    path = names[0].path
    if not start:
        if version := next(versions, None):
            return version
        hint = unlinked_hint(client.get_as(Explanation, _EXPLAIN, file_path=path, limit=1).unlinked_folders)
        raise BackstoryError(
            f"No edit of {path} is recorded{' in that session' if session else ''}; check the name.{hint}"
        )
    found = {version.change_id: version for version in versions if version.change_id.startswith(start)}
    if not found:
        raise BackstoryError(f"{path} has no recorded edit {start}; `backstory log` lists its edits.")
    if len(found) > 1 and start not in found:
        raise BackstoryError(f"{len(found)} edits of {path} start with {start}; give more of the id.")
    return found.get(start) or next(iter(found.values()))


def _versions(client: Client, names: list[Name], session: str | None) -> Iterator[FileVersion]:
    """Under each name, newest first."""
    question = {"with_copies": True, "session_id": session, "hours_ago": 0}
    for name in names:
        cursor: str | None = ""
        while cursor is not None:
            page = client.get_as(Versions, _VERSIONS, file_path=name.path, **question, cursor=cursor)
            yield from (version for version in page.versions if name.covers(version.timestamp))
            cursor = page.next_cursor
