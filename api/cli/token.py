import shlex
import sys
from typing import Annotated

from cyclopts import App, Parameter

from api.access.caller import Role
from api.access.tokens import create_token, list_grants, revoke_tokens
from api.cli.admin import checked_name, with_database
from api.cli.terminal import JsonFlag, local_time, plain, print_columns, print_json
from ingest.log.senders import spaces_by_actor
from projections.queries.wording import counted
from sql.connections import Pool
from sql.errors import BackstoryError

app = App(
    name="token",
    help="Make, list and revoke the tokens of a team server.\n\nExample: `backstory token create alice`",
)


@app.command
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

    token, notes = with_database(make)
    if json:
        print_json({"token": token})
    else:
        print(token)
    for note in notes:
        print(plain(note), file=sys.stderr)


@app.command(name="list")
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


@app.command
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
