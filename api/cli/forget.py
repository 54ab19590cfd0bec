"""`forget`: asks first, erases from the database and from this machine, and lists what is out of reach."""

import getpass
import os
import sys
from dataclasses import replace
from typing import Annotated

from cyclopts import Parameter

from api.access.tokens import list_grants
from api.cli.admin import checked_name, with_database
from api.cli.terminal import JsonFlag, Switch, plain, print_json, progress_bar
from api.settings import load_settings, local_user
from ingest.capture.preferences import local_url, read_preferences
from ingest.erasure.erasing import Tally, Target, close_sessions, count_matches, whole_session_id
from ingest.erasure.local import LocalErasure, LocalTally
from ingest.erasure.needle import Needle
from ingest.events.times import parse_time
from projections.projector import purge
from projections.projector.rebuild import OnProgress
from projections.queries.wording import counted
from sql.connections import Pool
from sql.errors import BackstoryError

OUT_OF_REACH = (
    "Earlier backups and exports, and Postgres's write-ahead log and free space",
    "Agents' own transcripts, working files and git history",
)
_ON_OTHER_MACHINES = "The spool and undo copies on other machines: run `backstory forget` on each"


def forget(
    *,
    text: Annotated[str | None, Parameter(allow_leading_hyphen=True)] = None,
    session: str | None = None,
    before: str | None = None,
    space: str | None = None,
    yes: Switch = False,
    json: JsonFlag = False,
) -> None:
    """Erase a text, a session or all before a date, from the log, the views, the spool and undo's copies.

    Example: `backstory forget --text hunter2`

    Args:
        text: Matches in any letter case. `-` reads it from standard input, out of the shell's history.
        session: A session's id, or any unique start of it.
        before: An ISO 8601 date or time, local unless it has an offset.
        space: Erase only in this space; by default, in all.
        yes: Do not ask first.
    """
    if sum(choice is not None for choice in (text, session, before)) != 1:
        raise BackstoryError("Give one of --text, --session and --before.")
    target = Target(
        text=None if text is None else Needle(_read_text() if text == "-" else text),
        session=None if session is None else checked_name(session),
        before=None if before is None else parse_time(before, "--before", zone=None),
        space=None if space is None else checked_name(space),
    )
    if target.session:
        target = with_database(lambda pool: _with_whole_id(pool, target))
    if not yes:
        _confirm(*with_database(lambda pool: _preview(pool, target)))
    try:
        with progress_bar("Purging the views") as on_progress:
            tally, local, is_team = with_database(lambda pool: _erase(pool, target, on_progress))
    except KeyboardInterrupt:
        raise BackstoryError("Interrupted, so the views may still hold it; run this again.") from None
    if session and not (tally.events or local):
        raise BackstoryError(f"Nothing was erased: no session's id starts with {session}.")
    unreached = _unreached(tally, local, is_team)
    if json:
        print_json(
            {
                "events": tally.events.total(),
                "spaces": dict(tally.events),
                "spooled_events": local.events,
                "undos": local.undos,
                "working_files": local.files,
                "kept_names": tally.names,
                "kept_files": local.kept,
                "note": f"Out of reach: {'. '.join(unreached)}.",
            }
        )
    else:
        matches = _matches(tally, local)
        print(f"Erased from {matches}." if matches else "Nothing in the log matches.")
        print("Out of reach:", *map(plain, unreached), sep="\n  ")


def _unreached(tally: Tally, local: LocalTally, is_team: bool) -> list[str]:
    unreached = [*OUT_OF_REACH, *([_ON_OTHER_MACHINES] if is_team else [])]
    if tally.names:
        names = ", ".join(tally.names)
        unreached.append(f"These names of spaces or actors, which `export` and `restore` can change: {names}")
    for url in sorted(read_preferences()["logins"].keys() - {local_url()}):
        unreached.append(f"What this machine has sent to {url}, unless that server has this database")
    return unreached + [f"A file that it could not read or may not change: {path}" for path in local.kept]


def _local(target: Target, *, erasing: bool) -> LocalErasure:
    return LocalErasure(target, local_user(load_settings()), erasing=erasing)


async def _with_whole_id(pool: Pool, target: Target) -> Target:
    waiting = _local(target, erasing=False).waiting_sessions()
    return replace(target, session=await whole_session_id(pool, target.session or "", target.space, waiting))


async def _preview(pool: Pool, target: Target) -> tuple[Tally, LocalTally]:
    async with pool.acquire() as connection:
        tally = await count_matches(connection, target)
    local = _local(target, erasing=False)
    local.clear_events()
    local.clear_copies(tally.sessions)
    return tally, local.tally


async def _erase(pool: Pool, target: Target, on_progress: OnProgress) -> tuple[Tally, LocalTally, bool]:
    """The spool comes first, so that whatever a hook delivers meanwhile is erased from the log."""
    local = _local(target, erasing=True)
    local.clear_events()
    await close_sessions(pool, target, local.tally.sessions)
    tally = await purge.forget(pool, target, on_progress)
    local.clear_copies(tally.sessions)
    return tally, local.tally, bool(await list_grants(pool))


def _read_text() -> str:
    if sys.stdin.isatty():
        return getpass.getpass("Text to forget: ")
    return os.fsdecode(sys.stdin.buffer.read()).removeprefix("\ufeff")


def _confirm(tally: Tally, local: LocalTally) -> None:
    if not (matches := _matches(tally, local)):
        return
    print(f"Erase from {matches}? This cannot be undone. [y/N] ", end="", file=sys.stderr, flush=True)
    if sys.stdin.readline().strip().lower() not in ("y", "yes"):
        raise BackstoryError("Nothing was erased; answer y, or give --yes.")


def _matches(tally: Tally, local: LocalTally) -> str:
    places = [
        (tally.events.total(), "event", f"in {plain(', '.join(sorted(tally.events)))}"),
        (local.events, "event", "in the spool"),
        (local.undos, "undo", "that can then not be redone"),
        (local.files, "working file", "of the hook"),
    ]
    return ", ".join(f"{counted(count, noun)} {place}" for count, noun, place in places if count)
