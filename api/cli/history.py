"""Sessions and search, for a terminal."""

from typing import Annotated

from cyclopts import Parameter

from api.cli.terminal import JsonFlag, Limit, local_time, one_line, print_columns, print_json
from api.client.connection import connect_in, whole_session_id
from ingest.events.times import parse_time
from projections.queries.replies import Found, Sessions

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
    text = " ".join((query, *more))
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
