"""One recorded version of a file, for a terminal or a pipe."""

import base64
import sys
from collections.abc import Iterator

from api.cli.connection import connect
from api.cli.file_names import VERSIONS, Name, names_of
from api.cli.terminal import JsonFlag, plain, print_json
from ingest.capture.client import Client
from ingest.capture.quick_json import Json
from sql.errors import BackstoryError


def show(
    file: str,
    /,
    *,
    at: str | None = None,
    before: str | None = None,
    diff: bool = False,
    json: JsonFlag = False,
) -> None:
    """Print a file as it was just after an edit; by default, its last recorded one.

    Example: `backstory show src/auth.ts --at 3f2a9c1e`

    Args:
        file: A file here, or the end of a recorded path.
        at: The edit's id, or its start, as `backstory log` shows it.
        before: A session's id: print the file as it was before that session.
        diff: Print what the edit changed instead.
    """
    if before and (at or diff):
        raise BackstoryError("--before names a session and --at or --diff an edit; give one of the two.")
    with connect() as client:
        version = _chosen(client, names_of(client, file), at, before)
        change = None if before else version["change_id"]
        route = "/api/v1/code-changes/diff" if diff else "/api/v1/file-checkpoints/reconstruct"
        reply = client.get(route, file_path=version["file_path"], change_id=change, session_id=before)
    if json:
        print_json(reply)
    elif diff:
        _write((reply["diff"] or "").encode())
    else:
        _write(_content(reply))


def _chosen(client: Client, names: list[Name], start: str | None, session: str | None) -> Json:
    """The version whose id has this start; else one under the session's first name; else the latest."""
    versions = _versions(client, names[::-1] if session else names, session)
    path = names[0].path
    if not start:
        if version := next(versions, None):
            return version
        raise BackstoryError(
            f"No edit of {path} is recorded{' in that session' if session else ''}; check the name."
        )
    found = {version["change_id"]: version for version in versions if version["change_id"].startswith(start)}
    if not found:
        raise BackstoryError(f"{path} has no recorded edit {start}; `backstory log` lists its edits.")
    if len(found) > 1 and start not in found:
        raise BackstoryError(f"{len(found)} edits of {path} start with {start}; give more of the id.")
    return found.get(start) or next(iter(found.values()))


def _versions(client: Client, names: list[Name], session: str | None) -> Iterator[Json]:
    """Under each name, newest first."""
    question = {"with_copies": True, "session_id": session, "hours_ago": 0}
    for name in names:
        cursor = ""
        while cursor is not None:
            page = client.get(VERSIONS, file_path=name.path, **question, cursor=cursor)
            yield from filter(name.covers, page["versions"])
            cursor = page["next_cursor"]


def _content(reply: Json) -> bytes:
    if "content_base64" in reply:
        return base64.b64decode(reply["content_base64"])
    if reply["content"] is None:
        raise BackstoryError(f"Only a git reference was recorded; run `git show {reply['git_ref']}`.")
    if not reply["exact"]:
        print("backstory: this content is a client's guess, or has credentials masked.", file=sys.stderr)
    return str(reply["content"]).encode()


def _write(content: bytes) -> None:
    """A pipe or file gets the exact bytes."""
    sys.stdout.buffer.write(
        plain(content.decode(errors="replace")).encode() if sys.stdout.isatty() else content
    )
