"""The server never reads working files, so the stdio relay answers for a file as it is now."""

import os
from typing import Any

import msgspec

from api.client.working_file import blame_on_disk
from api.mcp.cutting import MAX_CHARS, cut_to_fit, size_of
from api.mcp.results import Result, success
from ingest.capture.client import Client, ServerRefusedError
from ingest.capture.destination import capture_destination
from ingest.capture.ignoring import ignored
from ingest.capture.worktree import find_worktree
from ingest.content.paths import is_secret_file

_VERSIONS = ("content", "content_base64", "change_id")


def blame_here(client: Client, arguments: dict[str, Any]) -> Result | None:
    """None if the call is for the server alone to answer."""
    fields = {name: value for name, value in arguments.items() if value is not None}
    file = fields.pop("file_path", None)
    if any(fields.pop(name, None) for name in _VERSIONS) or not _may_read(client, file):
        return None
    return _fitted(blame_on_disk(client, file, fields))


def with_present_line(client: Client, arguments: dict[str, Any], explanation: Result) -> Result:
    file, number = arguments.get("file_path", ""), arguments.get("line_number")
    if explanation["isError"] or not number or not _may_read(client, file):
        return explanation
    try:
        fields = {"line_number": number, "user_id": arguments.get("user_id")}
        line = blame_on_disk(client, file, fields).lines[0]
    except ServerRefusedError:  # the file is shorter
        line = None
    return _fitted(msgspec.json.decode(explanation["content"][0]["text"]) | {"line": line})


def _may_read(client: Client, file: object) -> bool:
    """An agent gets no more than capture would record: no file outside its repository, none ignored."""
    if not isinstance(file, str) or not os.path.isfile(file):
        return False
    path = os.path.realpath(file)
    here, there = find_worktree(os.getcwd()), find_worktree(path)
    if not here or not there or here.common_dir != there.common_dir or ".git" in path.split("/"):
        return False
    is_private = is_secret_file(path) or bool(ignored([path], there))
    return not is_private and capture_destination(there).url == client.url


def _fitted(reply: object) -> Result:
    reply = msgspec.to_builtins(reply)
    return success(reply if size_of(reply) <= MAX_CHARS else cut_to_fit(reply, []))
