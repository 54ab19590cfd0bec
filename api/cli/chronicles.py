"""`chronicles`: lists them, or shows one."""

from typing import Annotated, Literal

from cyclopts import Parameter, validators

from api.cli.terminal import SHORT_ID, JsonFlag, local_time, one_line, plain, print_columns, print_json
from api.client.connection import connect_in, whole_session_id
from ingest.capture.client import Client
from projections.queries.replies import Chronicle
from sql.errors import BackstoryError

CHRONICLES = "/api/v1/volundr/chronicles"

ChronicleName = Annotated[str, Parameter(name="ID")]


def chronicles(
    name: ChronicleName | None = None,
    /,
    *,
    project: str | None = None,
    tag: Annotated[list[str] | None, Parameter(negative="")] = None,
    status: Literal["draft", "complete"] | None = None,
    limit: Annotated[int, Parameter(validator=validators.Number(gte=1, lte=200))] = 20,
    json: JsonFlag = False,
) -> None:
    """List what sessions did and left unfinished, newest first, or show one chronicle.

    Example: `backstory chronicles --project shop`, then `backstory chronicles 9d7bb3a8`

    Args:
        name: A chronicle's or a session's id, or the start of one.
        project: Only this repository's or folder's.
        tag: Only those with this tag. Repeat it to ask for several.
        status: Only drafts, or only complete chronicles.
        limit: The most chronicles to list, up to 200.
    """
    if name is not None:
        _show(name, json)
        return
    with connect_in() as client:
        found = client.get_as(
            list[Chronicle], CHRONICLES, project=project, tags=",".join(tag or ()), status=status, limit=limit
        )
    if json:
        print_json(found)
    elif found:
        print_columns(
            ("ID", "DATE", "PROJECT", "BRANCH", "COST", "UNFINISHED", "SUMMARY"), list(map(_row, found))
        )
    elif project or tag or status:
        print("No chronicle matches.")
    else:
        print("No chronicles. A session gets one when it ends, or when `backstory import` loads it.")


def _show(name: str, json: bool) -> None:
    with connect_in() as client:
        chronicle = find_chronicle(client, name)
    if json:
        print_json(chronicle)
    else:
        print(plain(_in_full(chronicle)))


def find_chronicle(client: Client, name: str) -> Chronicle:
    if not (name := name.strip()):
        raise BackstoryError("The id is empty; `backstory chronicles` lists the ids.")
    found = client.get_as(list[Chronicle], CHRONICLES, session_id=name, limit=1)
    if not found:
        found = client.get_as(list[Chronicle], CHRONICLES, id_prefix=name, limit=2)
        own = client.get_as(list[Chronicle], CHRONICLES, session_id=whole_session_id(client, name), limit=1)
        found += [chronicle for chronicle in own if chronicle not in found]
    if len(found) > 1:
        raise BackstoryError(f"Several chronicles begin with {name}; give more of the id.")
    if not found:
        raise BackstoryError(
            f"No chronicle has the id or the session {name}; "
            "a session gets one when it ends, and `backstory chronicles` lists them."
        )
    return found[0]


def _row(chronicle: Chronicle) -> tuple[str, ...]:
    return (
        chronicle.id[:SHORT_ID],
        local_time(chronicle.created_at),
        one_line(chronicle.project or "", 20),
        one_line(chronicle.branch or "", 20),
        _cost(chronicle),
        "yes" if chronicle.unfinished_work else "",
        one_line((chronicle.summary or "").partition("\n")[0], 50),
    )


def _in_full(chronicle: Chronicle) -> str:
    hours, minutes = divmod(round(chronicle.duration_seconds / 60), 60)
    spent = (
        f"{hours} h {minutes} min".removeprefix("0 h "),
        f"{chronicle.token_usage:,} tokens" if chronicle.token_usage else "tokens unknown",
        _cost(chronicle),
    )
    facts = {
        "Chronicle": f"{chronicle.id} ({chronicle.status})",
        "Session": chronicle.session_id,
        "Continues": chronicle.parent_chronicle_id,
        "Project": chronicle.project,
        "Branch": chronicle.branch,
        "Model": chronicle.model,
        "Spent": ", ".join(filter(None, spent)),
        "Tags": ", ".join(chronicle.tags),
    }
    sections = {
        "Summary": (chronicle.summary or "").splitlines(),
        "Key changes": chronicle.key_changes,
        "Unfinished work": (chronicle.unfinished_work or "").splitlines(),
    }
    lines = [f"{name:10} {one_line(value, 256)}" for name, value in facts.items() if value]
    for name, items in sections.items():
        lines += ["", name, *(f"  {item}" for item in items)] if items else []
    return "\n".join(lines)


def _cost(chronicle: Chronicle) -> str:
    return f"${float(chronicle.cost):,.2f}" if chronicle.cost else ""
