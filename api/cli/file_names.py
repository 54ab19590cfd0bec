"""The names under which a file's edits are recorded: its own, and those from before it was renamed."""

import os
from contextlib import suppress
from datetime import datetime
from itertools import takewhile
from typing import NamedTuple

from api.cli.folders import shell_spelling
from api.cli.working_file import BLAME, as_on_disk
from ingest.capture.client import Client, ServerRefusedError
from ingest.capture.destination import capture_destination
from ingest.capture.ignoring import ignored
from ingest.capture.pauses import is_paused
from ingest.capture.quick_json import Json
from ingest.capture.worktree import find_worktree
from ingest.content.paths import is_secret_file
from ingest.limits import MAX_FILE_BYTES
from sql.errors import BackstoryError

VERSIONS = "/api/v1/file-checkpoints/versions"


class Name(NamedTuple):
    path: str
    until: datetime | None = None  # later edits under this name are another file's

    def covers(self, entry: Json) -> bool:
        return not self.until or datetime.fromisoformat(entry["timestamp"]) <= self.until


def names_of(client: Client, file: str) -> list[Name]:
    """The present name first."""
    if not file:
        raise BackstoryError("The file's name is empty; give a path, or the end of one.")
    path = _recorded_name(client, file)
    earlier: list[Json] = []
    with suppress(ServerRefusedError):  # blame cannot follow this file, but its own edits can be listed
        question = as_on_disk(file) if _may_send(client, file) else _as_last_recorded(client, path)
        earlier = client.post(BLAME, question | {"end_line": 1})["earlier_names"]
    worktree = find_worktree(os.path.abspath(file))
    folder = worktree.root if worktree else os.getcwd()

    def is_gone(name: Json) -> bool:
        return not (name["inferred"] and os.path.lexists(os.path.join(folder, name["name"])))

    renames = takewhile(is_gone, earlier)  # a file that is still there was copied
    return [Name(path), *(Name(name["file_path"], datetime.fromisoformat(name["until"])) for name in renames)]


def _recorded_name(client: Client, file: str) -> str:
    if not os.path.lexists(file):
        return file
    path, spelled = os.path.abspath(file), os.path.join(shell_spelling(os.getcwd()), file)
    if spelled == path:
        return path
    is_recorded = client.get("/api/v1/code-changes", file_path=spelled, hours_ago=0, limit=1)["count"]
    return spelled if is_recorded else path


def _may_send(client: Client, file: str) -> bool:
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
    versions = client.get(VERSIONS, file_path=path, with_copies=True, hours_ago=0, limit=2)["versions"]
    for version in versions:
        if version["change_type"] != "deleted":
            return {"file_path": version["file_path"], "change_id": version["change_id"]}
    return {"file_path": path}
