"""The requests behind a file's lines, for a terminal."""

import os
import re
import textwrap
from collections.abc import Iterable
from typing import Annotated

import msgspec
from cyclopts import Parameter

from api.cli.terminal import (
    BOLD,
    CYAN,
    DIM,
    NO_PROMPT,
    SHORT_ID,
    WIDTH,
    JsonFlag,
    Switch,
    labelled,
    local_time,
    one_line,
    plain,
    print_json,
    quoted,
    styled,
)
from api.client.connection import connect_in
from api.client.file_history import where_searched
from api.client.working_file import BlameOnDisk, LineOnDisk, blame_on_disk, commits_of
from ingest.capture.client import Client
from ingest.capture.quick_json import Json
from projections.queries.replies import Exchange, Form, LogEntry
from projections.queries.wording import agent_of, counted, said_after_request, shortened
from sql.errors import BackstoryError

_PLACE = re.compile(r"(.+?):([1-9][0-9]{0,8})(?:[-,\u2013]([1-9][0-9]{0,8})|:[0-9]+)?:?", re.DOTALL)
_EXCHANGE = "/api/v1/code-changes/conversation"
_SPEAKERS = {
    "assistant": "agent",
    "user_answer": "asked",
    "plan_approved": "approved",
    "plan_rejected": "rejected",
}

Rev = Annotated[str | None, Parameter(help="Ask about the file at this commit, such as HEAD~1.")]


def why(
    place: str,
    /,
    *,
    rev: Rev = None,
    conversation: Annotated[Switch, Parameter(name=("--conversation", "-c"))] = False,
    json: JsonFlag = False,
) -> None:
    """Show the request, session, agent and commit behind a line, and what the line said before.

    Example: `backstory why src/auth.ts:42`

    Args:
        place: FILE:LINE or FILE:FIRST-LAST, in the file as it is on disk.
        conversation: Also print what the user and the agent said around the edit.
    """
    if not (found := _PLACE.fullmatch(place)):
        raise BackstoryError("Give a file and a line from 1, as in `backstory why src/auth.ts:42`.")
    file, fields = found[1], _range(found) if found[3] else {"line_number": int(found[2])}
    with connect_in(file) as client:
        reply = blame_on_disk(client, file, fields, rev=rev)
        groups = _by_prompt(reply.lines)
        edits = [lines[0].change_id for lines in groups if lines[0].change_id and conversation]
        exchanges = {edit: client.get_as(Exchange, _EXCHANGE, change_id=edit) for edit in edits}
    if json:
        print_json(msgspec.to_builtins(reply) | ({"conversations": exchanges} if conversation else {}))
        return
    for index, lines in enumerate(groups):
        print(end="\n" * bool(index))
        print(*_source(file, lines), "", sep="\n")
        if lines[0].evidence == "none":
            these = "this line" if len(lines) == 1 else "these lines"
            print(f"  No recorded agent wrote {these}.")
            if len(groups) == 1:
                print(f"  {_where_searched(reply, client)}")
            commits = commits_of(file, lines[0].line, lines[-1].line, rev=rev)
            own = (commits[line.line] for line in lines if line.line in commits)
            if rows := _facts(("commit", f"{each.hash[:7]} {each.subject}") for each in own if each.hash):
                print("", *rows, sep="\n")
        else:
            print(*_story(lines), sep="\n")
        if exchange := exchanges.get(lines[0].change_id or ""):
            print(f"\n{styled('Conversation', BOLD)}", *_conversation(exchange), sep="\n")
    history = reply.lines[0].history if reply.lines else None
    if history and len(history) > 1 and any(form.change_id for form in history):
        print(f"\n{styled('History', BOLD)}")
        for form in history:
            print(*_form(form), sep="\n")


def blame(file: str, /, *, rev: Rev = None, json: JsonFlag = False) -> None:
    """Show each line of a file beside the request that it was written for.

    Example: `backstory blame src/auth.ts`

    Args:
        file: A file, as it is on disk. FILE:FIRST-LAST gives only those lines.
    """
    found = None if os.path.lexists(file) else _PLACE.fullmatch(file)
    file = found[1] if found else file
    with connect_in(file) as client:
        reply = blame_on_disk(client, file, _range(found) if found else {}, rev=rev)
    if json:
        print_json(reply)
        return
    lines = reply.lines
    requests = _print_lines(lines)
    print()
    for number, line in enumerate(requests, 1):
        print(styled(f"{f'[{number}]':>6}", CYAN), one_line(line.request or NO_PROMPT, WIDTH - 7))
        facts = (
            agent_of(line.ai_tool, line.model),
            local_time(line.timestamp),
            f"session {line.session_id or 'unknown'}",
        )
        print(" " * 6, styled(one_line(" · ".join(facts), 300), DIM))
    if traced := [line.evidence for line in lines if line.evidence != "none"]:
        inferred = f"; {traced.count('inferred'):,} inferred (~)" if "inferred" in traced else ""
        print(f"\nRecorded agents wrote {len(traced):,} of {counted(len(lines), 'line')}{inferred}.")
    else:
        what = "one of these lines" if found else "a line of this file"
        print(f"No recorded agent wrote {what}.", _where_searched(reply, client), sep="\n")


def _range(place: re.Match[str]) -> Json:
    first, last = int(place[2]), int(place[3] or place[2])
    if last < first:
        raise BackstoryError(f"The range {first}-{last} is empty; give its first line first.")
    return {"start_line": first, "end_line": last}


def _where_searched(reply: BlameOnDisk, client: Client) -> str:
    searched = plain(where_searched(client, reply.space, reply.unlinked_folders))
    return styled(searched, None if reply.unlinked_folders else DIM)


def _by_prompt(lines: list[LineOnDisk]) -> list[list[LineOnDisk]]:
    groups: dict[tuple[object, ...], list[LineOnDisk]] = {}
    for line in lines:
        groups.setdefault((line.evidence == "none", line.session_id, line.request, line.prompt), []).append(
            line
        )
    return list(groups.values())


def _print_lines(lines: list[LineOnDisk]) -> list[LineOnDisk]:
    """Gives the first line of each request, in the order of their numbers."""
    requests: dict[tuple[str | None, str | None], tuple[int, LineOnDisk]] = {}
    for line in lines:
        label = ""
        if line.evidence != "none":
            number, _ = requests.setdefault((line.session_id, line.request), (len(requests) + 1, line))
            label = f"{'~' * (line.evidence == 'inferred')}[{number}]"
        position = f"{line.line:>{len(str(lines[-1].line))}} │"
        print(styled(f"{label:>6}", CYAN), styled(position, DIM), plain(line.text))
    return [line for _, line in requests.values()]


def _source(file: str, lines: list[LineOnDisk]) -> list[str]:
    """The lines, without the indentation that they share."""
    places = [plain(f"{file}:{line.line}") for line in lines]
    texts = textwrap.dedent("\n".join(plain(line.text.expandtabs(4).rstrip()) for line in lines)).split("\n")
    return [
        f"{styled(place.ljust(len(places[-1])), BOLD)}  {shortened(text, 3 * WIDTH)}"
        for place, text in zip(places, texts, strict=True)
    ]


def _story(lines: list[LineOnDisk]) -> list[str]:
    """The lines share a prompt, but may come from several edits and commits."""
    line = lines[0]
    facts = [
        ("agent", agent_of(line.ai_tool, line.model)),
        ("when", f"{local_time(line.timestamp)}, for {line.author}"),
        ("session", line.session_id or "unknown"),
        *(("edit", f"{(each.change_id or '')[:SHORT_ID]} ({each.evidence})") for each in lines),
        *(("commit", _commit(each)) for each in lines),
    ]
    said = [row for label, text in said_after_request(line) for row in labelled(label, text, 8)]
    if line.earlier_request:
        said[:0] = labelled("earlier", line.earlier_request, 8)
    return [*quoted(line.request or NO_PROMPT), *(["", *said] if said else []), "", *_facts(facts)]


def _commit(line: LineOnDisk) -> str:
    if not line.commit:
        return "not committed"
    remark = " (older than this edit, which wrote the line again)" if line.commit_is_older else ""
    return f"{line.commit[:7]} {line.commit_subject or ''}{remark}"


def _facts(facts: Iterable[tuple[str, str]]) -> list[str]:
    """Each label and text once."""
    return [row for label, text in dict.fromkeys(facts) for row in labelled(label, one_line(text, 300), 4)]


def _conversation(exchange: Exchange) -> list[str]:
    def rows(logs: list[LogEntry]) -> list[str]:
        return [
            row
            for log in logs
            for row in labelled(_SPEAKERS.get(log.role or log.event_type, "user"), log.content, 40)
        ]

    left_out = f", after {counted(exchange.left_out, 'more message')} from the agent" * bool(
        exchange.left_out
    )
    return [*rows(exchange.before), styled(f"  [the edit{left_out}]", CYAN), *rows(exchange.after)]


def _form(form: Form) -> list[str]:
    if form.change_id:
        cause = (
            f"{local_time(form.timestamp)}  {form.action} by {form.ai_tool or form.tool_name or 'an agent'}"
        )
        cause += f": {form.request}" if form.request else ""
    else:
        cause = f"{form.action}, with no agent recorded"
    return [f"  {one_line(form.text, WIDTH - 2)}", styled(f"      {one_line(cause, WIDTH - 6)}", DIM)]
