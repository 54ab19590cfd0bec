import getpass
import os
import sys
from typing import Annotated

from cyclopts import Parameter

from api.cli.admin import checked_name, replay_bar, with_database
from api.cli.terminal import JsonFlag, Switch, plain, print_json
from ingest.erasure.erasing import Tally, Target, count_matches
from ingest.erasure.needle import Needle
from ingest.events.times import parse_time
from projections.projector import purge
from projections.queries.wording import counted
from sql.connections import Pool
from sql.errors import BackstoryError

OUT_OF_REACH = (
    "Earlier backups and exports, Postgres's write-ahead log, and agents' own transcripts still hold it."
)


def forget(
    *,
    text: Annotated[str | None, Parameter(allow_leading_hyphen=True)] = None,
    session: str | None = None,
    before: str | None = None,
    space: str | None = None,
    yes: Switch = False,
    json: JsonFlag = False,
) -> None:
    """Erase a text, a session or everything before a date, from the log and every view, for good.

    Example: `backstory forget --text hunter2`

    Args:
        text: Matches in any letter case. `-` reads it from standard input, out of the shell's history.
        session: A session's whole id.
        before: An ISO 8601 date or time, in UTC unless it has an offset.
        space: Erase only in this space; by default, in all.
        yes: Do not ask first.
    """
    if sum(choice is not None for choice in (text, session, before)) != 1:
        raise BackstoryError("Give one of --text, --session and --before.")
    target = Target(
        text=None if text is None else Needle(_read_text() if text == "-" else text),
        session=None if session is None else checked_name(session),
        before=None if before is None else parse_time(before, "--before"),
        space=None if space is None else checked_name(space),
    )
    if not yes:
        _confirm(with_database(lambda pool: _preview(pool, target)))
    try:
        with replay_bar("Purging the views") as on_progress:
            tally = with_database(lambda pool: purge.forget(pool, target, on_progress))
    except KeyboardInterrupt:
        raise BackstoryError("Interrupted, so the views may still hold it; run this again.") from None
    if session and not tally.events:
        raise BackstoryError(f"Nothing was erased: no event has the session {session}; give its whole id.")
    if json:
        counts = {"events": tally.events.total(), "spaces": dict(tally.events)}
        print_json({**counts, "kept_names": tally.names, "note": OUT_OF_REACH})
        return
    print(
        f"Erased from {_matches(tally)}.\n{OUT_OF_REACH}" if tally.events else "Nothing in the log matches."
    )
    if tally.names:
        print(
            f"The text stays in these names of spaces or actors: {plain(', '.join(tally.names))}. "
            "`backstory export` and `restore` can rename them."
        )


async def _preview(pool: Pool, target: Target) -> Tally:
    async with pool.acquire() as connection:
        return await count_matches(connection, target)


def _read_text() -> str:
    if sys.stdin.isatty():
        return getpass.getpass("Text to forget: ")
    return os.fsdecode(sys.stdin.buffer.read()).removeprefix("\ufeff")


def _confirm(tally: Tally) -> None:
    if not tally.events:
        return
    print(f"Erase from {_matches(tally)}? This cannot be undone. [y/N] ", end="", file=sys.stderr, flush=True)
    if sys.stdin.readline().strip().lower() not in ("y", "yes"):
        raise BackstoryError("Nothing was erased; answer y, or give --yes.")


def _matches(tally: Tally) -> str:
    return f"{counted(tally.events.total(), 'event')} in {plain(', '.join(sorted(tally.events)))}"
