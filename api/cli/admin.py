"""`rebuild`, `verify`, `tier` and `token`, and what all administration shares.

These commands go straight to the database, so they need the server's settings and no token.
"""

import shlex
import sys
from collections.abc import Awaitable, Callable, Iterator, Sequence
from contextlib import contextmanager
from typing import Annotated, TypeVar

import uvloop
from cyclopts import App, Parameter

from api.access.caller import Role
from api.access.tokens import create_token, list_grants, revoke_tokens
from api.cli.terminal import JsonFlag, local_time, plain, print_columns, print_json, progress_bar
from api.logs import configure_logging
from api.serving.roster import Roster
from api.settings import Settings, load_settings
from ingest.limits import MAX_ID_CHARS
from ingest.log.senders import spaces_by_actor
from projections.projector.rebuild import rebuild as rebuild_views
from projections.projector.schemas import VIEWS, prepare_database
from projections.projector.verify import verify as verify_views
from projections.queries.scope import FREE_HOURS, Tier, set_tier
from projections.queries.wording import counted
from projections.views import View
from sql.connections import DATABASE_AWAY, Pool, open_pool
from sql.errors import BackstoryError

T = TypeVar("T")

token = App(
    name="token",
    help="Make, list and revoke the tokens of a team server.\n\nExample: `backstory token create alice`",
)


def rebuild(*views: str, json: JsonFlag = False) -> None:
    """Replay the log into new views, then switch to them. Reads and writes go on meanwhile.

    Example: `backstory rebuild logs`

    Args:
        views: The views to rebuild; all of them if none is named.
    """
    chosen = _named(views)
    with progress_bar("Rebuilding") as on_progress:
        position = _with_database_and_url(lambda pool, url: rebuild_views(pool, chosen, on_progress, url))
    if json:
        print_json({"views": [view.name for view in chosen], "position": position})
    else:
        print(f"Rebuilt {', '.join(view.name for view in chosen)} up to position {position:,}.")


def verify(*views: str, json: JsonFlag = False) -> None:
    """Replay the log aside and compare it with the live views. Exits 1 on any difference.

    Example: `backstory verify`

    Args:
        views: The views to check; all of them if none is named.
    """
    chosen = _named(views)
    with progress_bar("Verifying") as on_progress:
        differences = with_database(lambda pool: verify_views(pool, chosen, on_progress))
    if json:
        print_json({"ok": not differences, "differences": differences})
    if differences:
        tables = ", ".join(
            f"{d.table} ({d.live_rows:,} rows live, {d.replayed_rows:,} replayed)" for d in differences
        )
        names = " ".join(dict.fromkeys(difference.view for difference in differences))
        raise BackstoryError(f"These tables differ from the log: {tables}; run `backstory rebuild {names}`.")
    if not json:
        print(f"All {len(chosen)} views agree with the log.")


def _named(names: Sequence[str]) -> list[View]:
    if unknown := [name for name in names if name not in VIEWS]:
        raise BackstoryError(f"There is no view called {unknown[0]!r}; the views are {', '.join(VIEWS)}.")
    return [view for name, view in VIEWS.items() if name in names or not names]


def tier(space: str, tier: Tier, /, *, json: JsonFlag = False) -> None:
    """Set how far back a space can be read. Everything is recorded on either tier.

    Example: `backstory tier interns free`

    Args:
        space: The space, which need not hold anything yet.
        tier: `free` shows the last 72 hours, and `pro` shows all.
    """
    checked_name(space)
    with_database(lambda pool: set_tier(pool, space, tier))
    if json:
        print_json({"space": space, "tier": tier})
    else:
        shown = f"the last {FREE_HOURS} hours" if tier == "free" else "its whole history"
        print(f"{space} is on the {tier} tier: reads show {shown}.")


def with_database(job: Callable[[Pool], Awaitable[T]]) -> T:
    return _with_database_and_url(lambda pool, _: job(pool))


def _with_database_and_url(job: Callable[[Pool, str], Awaitable[T]]) -> T:
    async def run(url: str) -> T:
        async with open_pool(url, size=6) as pool:
            await prepare_database(pool)
            return await job(pool, url)

    configure_logging()
    with _database_url(load_settings()) as url:
        try:
            return uvloop.run(run(url))
        except DATABASE_AWAY as error:
            raise BackstoryError(
                f"Postgres failed ({error or type(error).__name__}); run this again."
            ) from error


@contextmanager
def _database_url(settings: Settings) -> Iterator[str]:
    if settings.database_url:
        yield settings.database_url
    else:
        with Roster(settings.home).borrowed_cluster() as url:
            yield url


def checked_name(name: str) -> str:
    """The name of a space or an actor, as an admin typed it."""
    if not 0 < len(name) <= MAX_ID_CHARS or not name.isprintable() or name != name.strip():
        raise BackstoryError(
            f"{name[:40]!r} cannot be a name; give 1 to {MAX_ID_CHARS} printable characters "
            "with no space at either end."
        )
    return name


@token.command
def create(
    name: str,
    /,
    *,
    space: Annotated[tuple[str, ...], Parameter(negative="")] = (),
    role: Role = "writer",
    json: JsonFlag = False,
) -> None:
    """Make a token and print it, once. From the first token on, every request needs one.

    Example: `backstory token create alice --space payments`

    Args:
        name: Its owner: the actor of what it records, and the space that it uses by default.
        space: Another space that it reaches; repeat it for more.
        role: A reader only reads, a writer also records, and an admin does both in every space.
    """
    for typed in (name, *space):
        checked_name(typed)

    async def make(pool: Pool) -> tuple[str, list[str]]:
        earlier = await list_grants(pool)
        notes = [] if earlier else _first_token_notes(name, space, role, await spaces_by_actor(pool))
        if any(grant.name == name and not grant.revoked_at for grant in earlier):
            notes.append(f"The earlier tokens of {name} stay valid; `backstory token revoke` ends them all.")
        return await create_token(pool, name, role, space), notes

    made, notes = with_database(make)
    if json:
        print_json({"token": made})
    else:
        print(made)
    for note in notes:
        print(plain(note), file=sys.stderr)


@token.command(name="list")
def list_tokens(*, json: JsonFlag = False) -> None:
    """Show who holds a token, with its role and spaces. The tokens themselves are not stored.

    Example: `backstory token list`
    """
    grants = with_database(list_grants)
    if json:
        print_json({"tokens": grants})
    elif not grants:
        print("There are no tokens; `backstory token create NAME` makes one.")
    else:
        rows = [
            (
                plain(grant.name),
                grant.role,
                local_time(grant.created_at),
                local_time(grant.revoked_at),
                "all" if grant.role == "admin" else plain(", ".join([grant.name, *grant.spaces])),
            )
            for grant in grants
        ]
        print_columns(("NAME", "ROLE", "CREATED", "REVOKED", "SPACES"), rows)


@token.command
def revoke(name: str, /, *, json: JsonFlag = False) -> None:
    """End every token of one owner, on every node within a second. What they recorded stays.

    Example: `backstory token revoke alice`
    """
    checked_name(name)
    if not (count := with_database(lambda pool: revoke_tokens(pool, name))):
        raise BackstoryError(f"{name!r} has no valid token; `backstory token list` shows who does.")
    if json:
        print_json({"name": name, "revoked": count})
    else:
        print(f"Revoked {counted(count, 'token')} of {name}.")


def _first_token_notes(
    name: str, granted: tuple[str, ...], role: Role, history: dict[str, list[str]]
) -> list[str]:
    """What was recorded without a token stays its sender's, who now needs a token of that name."""
    notes = ["Team mode is on: every request needs a token now, from this machine too (`backstory login`)."]
    for actor, spaces in history.items():
        if actor != name or (role != "admin" and not {name, *granted}.issuperset(spaces)):
            options = [word for space in spaces if space != actor for word in ("--space", space)]
            command = shlex.join(["backstory", "token", "create", actor, *options])
            notes.append(f"What was recorded so far belongs to {actor}. To go on with it, run: {command}")
    return notes
