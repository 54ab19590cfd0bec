"""`stats`: what agents did and cost, and with `--code` how much of their work stands."""

import os
from contextlib import suppress
from datetime import datetime
from typing import Annotated
from zoneinfo import ZoneInfo

from cyclopts import Parameter

from api.cli.terminal import JsonFlag, Switch, one_line, plain, print_columns, print_json
from api.client.connection import connect_in
from api.client.survival import code_stats
from ingest.events.times import parse_time
from projections.queries.replies import Grouping, Stats, StatsRow
from projections.queries.wording import counted
from sql.errors import BackstoryError


def stats(
    path: Annotated[str, Parameter(name="PATH")] | None = None,
    /,
    *,
    by: Grouping | None = None,
    since: str | None = None,
    until: str | None = None,
    person: str | None = None,
    model: str | None = None,
    project: str | None = None,
    agent: str | None = None,
    code: Switch = False,
    json: JsonFlag = False,
) -> None:
    """Count sessions, prompts, tokens, cost and lines; or, with --code, the agents' share of a clone.

    Example: `backstory stats --by model --since 2026-07-01`, or `backstory stats --code src`

    Args:
        path: With --code, a file or folder in a clone; by default the whole clone that you are in.
        by: What each row stands for; by default a day.
        since: The first date or time to count, in local time.
        until: The last date or time to count.
        person: Only this person's work.
        model: Only this model's.
        project: Only this project's.
        agent: Only this agent's, such as claude-code.
        code: Show who wrote the lines on disk, and how much of what each agent and model wrote still stands.
    """
    question = {"by": by, "person": person, "model": model, "project": project, "agent": agent}
    question |= {"since": since, "until": until}
    if code:
        if given := [name for name, value in question.items() if value is not None]:
            raise BackstoryError(f"--code counts the files as they are now, so it takes no --{given[0]}.")
        _print_code(path, json)
        return
    if path is not None:
        raise BackstoryError("A path goes with --code; to narrow the figures, use --project or --since.")
    for name, time in (("--since", since), ("--until", until)):
        if time is not None:
            parse_time(time, name)  # so that the message names the option
    with connect_in() as client:
        reply = client.get_as(Stats, "/api/v1/stats", **question, timezone=_local_zone())
    if json:
        print_json(reply)
    elif reply.rows:
        _print_stats(reply)
    elif any(value for name, value in question.items() if name != "by"):
        print("Nothing that is recorded matches.")
    else:
        print("Nothing is recorded in this space. `backstory import` loads past sessions.")
    if reply.retention_window and not json:
        print(f"This space is on the free tier, which shows the last {reply.retention_window}.")


def _local_zone() -> str:
    """This machine's zone by name, so that each day has its own offset; else the present offset."""
    setting = os.environ.get("TZ", "/etc/localtime").removeprefix(":")
    name = (os.path.realpath(setting) if os.path.isabs(setting) else setting).rpartition("zoneinfo/")[2]
    with suppress(KeyError, ValueError, OSError):
        return ZoneInfo(name).key
    return f"{datetime.now().astimezone():%z}"


def _print_stats(reply: Stats) -> None:
    heading = (reply.by.upper(), "SESSIONS", "PROMPTS", "TOKENS", "COST", "ADDED", "REMOVED")
    print_columns(heading, [_cells(row) for row in (*reply.rows, reply.total)], numbers_from=1)
    if unpriced := reply.total.unpriced_tokens:
        models = one_line(", ".join(reply.total.unpriced_models), 300)
        print(f"\n* The cost leaves out {counted(unpriced, 'token')} with no known price (model: {models}).")


def _cells(row: StatsRow) -> list[str]:
    cost = f"{'*' if row.unpriced_tokens else ''}${row.cost:,.2f}" if row.cost else "unknown"
    counts = [f"{row.sessions:,}", f"{row.prompts:,}", f"{row.tokens:,}" if row.tokens else "unknown"]
    return [one_line(row.key, 50), *counts, cost, f"{row.lines_added:,}", f"{row.lines_removed:,}"]


def _print_code(path: str | None, json: bool) -> None:
    found, searched = code_stats(path)
    if json:
        print_json(found)
        return
    if not found.lines:
        print(plain(f"{found.path} holds no text that git tracks or would add."))
        return
    print(
        f"Recorded agents wrote {found.agent_lines:,} of {counted(found.lines, 'line')} "
        f"({found.agent_share:.1%}) in {counted(found.files, 'file')} of {plain(found.path)}."
    )
    rows = [
        (
            one_line(row.agent or "unknown", 30),
            one_line(row.model or "unknown", 50),
            f"{row.lines_written:,}",
            f"{row.lines_surviving:,}",
            f"{row.survival:.0%}",
        )
        for row in found.rows
    ]
    if rows:
        print()
        print_columns(("AGENT", "MODEL", "WROTE", "STANDING", "SURVIVAL"), rows, numbers_from=2)
    else:
        print(plain(searched))
