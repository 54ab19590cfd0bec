"""`sessions`, `search`, `log` and `show`: looking through the record from a terminal."""

import os
import sys
from collections.abc import Sequence
from itertools import groupby
from operator import attrgetter
from typing import Annotated

import msgspec
from cyclopts import Parameter

from api.cli.terminal import (
    NO_PROMPT,
    SHORT_ID,
    JsonFlag,
    Limit,
    local_time,
    one_line,
    plain,
    print_columns,
    print_json,
)
from api.client.connection import connect_in, whole_session_id
from api.client.file_history import chosen_version, file_histories, text_history, unlinked_hint
from ingest.events.files import UNDO_TOOLS
from ingest.events.times import parse_time
from projections.queries.replies import Change, Diff, EditGroup, Found, Reconstruction, Sessions
from projections.queries.wording import follow_up
from sql.errors import BackstoryError

_CHARS_BEFORE_MATCH = 30


def sessions(
    *, limit: Limit = 20, since: str | None = None, agent: str | None = None, json: JsonFlag = False
) -> None:
    """List sessions, the last started first.

    Example: `backstory sessions --since 2026-07-01 --agent codex`

    Args:
        limit: The most sessions to list.
        since: Only sessions that were active on or after this date.
        agent: Only this agent's, such as claude-code.
    """
    start = since and parse_time(since, "--since", zone=None).isoformat()
    with connect_in() as client:
        reply = client.get_as(
            Sessions, "/api/v1/sessions", hours_ago=0, limit=limit, start_date=start, ai_tool=agent
        )
    if json:
        print_json(reply)
    elif not reply.sessions:
        print(
            "No sessions in this space. `backstory import` loads past ones, and `backstory install` records "
            "new ones; on a team's server, its --space chooses the space."
        )
    else:
        rows = [
            (
                one_line(session.session_id, 256),
                local_time(session.started_at),
                one_line(session.ai_tool or ""),
                one_line(session.project or "", 20),
                str(session.edit_count),
                one_line(session.title or "", 60),
            )
            for session in reply.sessions
        ]
        print_columns(("SESSION", "STARTED", "AGENT", "PROJECT", "EDITS", "TITLE"), rows)
        if reply.next_cursor:
            print("There are older sessions; raise --limit to see them.")


def search(
    query: Annotated[str, Parameter(allow_leading_hyphen=True)],
    /,
    *more: Annotated[str, Parameter(show=False)],
    session: str | None = None,
    limit: Limit = 20,
    json: JsonFlag = False,
) -> None:
    """Search prompts, replies, command output, session titles and commit hashes, newest first.

    Example: `backstory search '"connection refused" OR EADDR*'`

    Args:
        query: All words must match, in any letter case. "a phrase", OR, NOT and prefix* work.
        session: Only this session.
        limit: The most results to show.
    """
    if not (text := " ".join((query, *more))).strip():
        raise BackstoryError("The search is blank; give some words, as in `backstory search timeout`.")
    with connect_in() as client:
        session = session and whole_session_id(client, session)
        reply = client.get_as(
            Found, "/api/v1/terminal-logs/search", query=text, session_id=session, hours_ago=0, limit=limit
        )
    if json:
        print_json(reply)
        return
    found = [
        *((each.started_at, each.session_id, "title", each.title) for each in reply.sessions),
        *(
            (each.timestamp, each.session_id, "commit", f"{each.id[:7]} {each.message}")
            for each in reply.commits
        ),
        *(
            (log.timestamp, log.session_id, log.role or log.event_type, _around(log.content, log.match_at))
            for log in reply.logs
        ),
    ]
    if not found:
        print("Nothing matches.")
        return
    rows = [
        (local_time(at), one_line(session_id or "", 256), one_line(kind, 20), one_line(said, 90))
        for at, session_id, kind, said in found
    ]
    print_columns(("WHEN", "SESSION", "KIND", "TEXT"), rows)


def _around(text: str, offset: int) -> str:
    start = max(offset - _CHARS_BEFORE_MATCH, 0)
    return ("…" if start else "") + text[start:]


def log(
    file: str | None = None,
    /,
    *,
    text: Annotated[str | None, Parameter(name=("-S", "--text"), allow_leading_hyphen=True)] = None,
    limit: Limit = 50,
    json: JsonFlag = False,
) -> None:
    """List a file's edits under the requests that they served, newest first and across renames.

    Example: `backstory log src/auth.ts`, or `backstory log -S retry_count`

    Args:
        file: A file here, or the end of a recorded path.
        text: Only the edits that added or removed this text: in FILE, or in any file of this repository.
        limit: The most edits to list.
    """
    if text is not None:
        _log_text(text, file, limit, json)
        return
    if file is None:
        raise BackstoryError("Give a file, or a text with -S, as in `backstory log -S retry_count`.")
    with connect_in() as client:
        present, *earlier = histories = file_histories(client, file, limit)
    if json:
        print_json(msgspec.to_builtins(present) | {"earlier_names": earlier})
        return
    if not any(history.code_changes_by_terminal for history in histories):
        print(plain(f"No edit of {file} is recorded.{unlinked_hint(present.unlinked_folders)}"))
    elif present.code_changes_by_terminal and not os.path.lexists(file):
        print(f"recorded as {one_line(present.code_changes_by_terminal[0].edits[0].file_path, 300)}")
    for history in histories:
        if history is not present and history.code_changes_by_terminal:
            print(f"renamed from {one_line(history.file_path, 300)}")
        for group in history.code_changes_by_terminal:
            _print_group(group)
        for commit in history.git_commits:
            subject = one_line(commit.message.partition("\n")[0])
            print(f"commit {plain(commit.id[:7])}  {local_time(commit.timestamp)}  {subject}")
    if histories[-1].has_more:
        print("There are older edits; raise --limit to see them.")


def _log_text(text: str, file: str | None, limit: int, json: bool) -> None:
    if not text.strip():
        raise BackstoryError("The text after -S is blank; give a name or a piece of a line.")
    with connect_in(file or ".") as client:
        history = text_history(client, text, file, limit)
    if json:
        print_json(history)
        return
    if not history.changes:
        print(plain(f"No recorded edit {f'of {file} ' if file else ''}added or removed {text!r}."))
    for (session, request), group in groupby(history.changes, attrgetter("session_id", "request")):
        edits = list(group)
        print(_who(session, edits[0].ai_tool, is_undo := _are_undos(edits)))
        if not is_undo:
            print(f"  > {one_line(request or NO_PROMPT)}")
        for edit in edits:
            what = one_line(f"{edit.action} in {edit.file_path}", 300)
            # An imported `rm` left no edit, so it has no id that `show` would take.
            name = "command" if edit.id.endswith(f"@{session}") else plain(edit.id[:SHORT_ID])
            print(f"    {name:{SHORT_ID}}  {local_time(edit.timestamp)}  {what}")
            print(f"      {'+' if edit.action == 'added' else '-'} {one_line(edit.line)}")
    if history.has_more:
        print("There are older edits; raise --limit to see them.")


def _are_undos(edits: Sequence[Change]) -> bool:
    return all(edit.tool_name in UNDO_TOOLS for edit in edits)


def _who(session: str | None, ai_tool: str | None, is_undo: bool) -> str:
    author = f"session {session or 'unknown'} ({ai_tool or 'unknown agent'})"
    return "undo and redo" if is_undo else one_line(author, 300)


def _print_group(group: EditGroup) -> None:
    print(_who(group.session_id, group.ai_tool, is_undo := _are_undos(group.edits)))
    shown = None
    for edit in group.edits:
        if not is_undo and shown != (shown := (edit.prompted_at, edit.request)):
            print(f"  > {one_line(edit.request or NO_PROMPT)}")
            if then := follow_up(edit.request, edit.prompt):
                print(f"    then: {one_line(then, 90)}")
        kind = edit.tool_name if is_undo else edit.change_type
        what = f"+{edit.lines_added} -{edit.lines_removed} {kind}"
        print(f"    {plain(edit.id[:SHORT_ID])}  {local_time(edit.timestamp)}  {one_line(what)}")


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
        before: A session's id, or its start: print the file as it was before that session.
        diff: Print what the edit changed instead.
    """
    if before and (at or diff):
        raise BackstoryError("--before names a session and --at or --diff an edit; give one of the two.")
    with connect_in() as client:
        before = before and whole_session_id(client, before)
        version = chosen_version(client, file, at, before)
        question = {"file_path": version.file_path, "change_id": None if before else version.change_id}
        reply = (
            client.get_as(Diff, "/api/v1/code-changes/diff", **question)
            if diff
            else client.get_as(
                Reconstruction, "/api/v1/file-checkpoints/reconstruct", **question, session_id=before
            )
        )
    if not os.path.lexists(file) and not json:  # the end of a path may name another project's file
        print(f"backstory: recorded as {one_line(version.file_path, 300)}", file=sys.stderr)
    if json:
        print_json(reply)
    else:
        _write((reply.diff or "").encode() if isinstance(reply, Diff) else _content(reply))


def _content(reply: Reconstruction) -> bytes:
    if reply.content_base64:
        return reply.content_base64
    if reply.content is None:
        raise BackstoryError(f"Only a git reference was recorded; run `git show {reply.git_ref}`.")
    if not reply.exact:
        print("backstory: this content is a client's guess, or has credentials masked.", file=sys.stderr)
    return reply.content.encode()


def _write(content: bytes) -> None:
    """A pipe or file gets the exact bytes."""
    sys.stdout.buffer.write(
        plain(content.decode(errors="replace")).encode() if sys.stdout.isatty() else content
    )
