"""`serve`, `stop` and `status` for the server, `mcp` for agents, and `lsp` for editors."""

import gc
import os
from contextlib import suppress
from pathlib import Path
from typing import Annotated

from cyclopts import Parameter
from msgspec.structs import asdict

from api.cli.terminal import JsonFlag, Switch, local_time, one_line, print_columns, print_json
from api.client.connection import connect
from api.serving.plan import Plan, Role, start_detached
from api.serving.roster import Roster
from ingest.capture.private_files import home_folder
from ingest.capture.spool import spooled_count
from projections.queries.replies import Status
from sql.errors import BackstoryError

_MOST_WORKERS = 64


def serve(
    *,
    role: Role = "all",
    workers: int = 1,
    host: str | None = None,
    port: int | None = None,
    detach: Switch = False,
) -> None:
    """Run the API, a projector and, without BACKSTORY_DATABASE_URL, a private Postgres.

    Example: `backstory serve --detach`

    Args:
        role: Run only the API, or only a projector.
        workers: How many processes serve the API.
        host: The address to listen on; by default BACKSTORY_HOST, else 127.0.0.1.
        port: The port to listen on; by default BACKSTORY_PORT, else 8765.
        detach: Return once the server is ready, and leave it running until `backstory stop`.
    """
    if not 1 <= workers <= _MOST_WORKERS:
        raise BackstoryError(f"--workers must be from 1 to {_MOST_WORKERS}.")
    from api.settings import load_settings  # slow to load, and the other commands here need none

    plan = Plan.of(load_settings(host=host or None, port=port), role, workers, detach=detach)
    if detach:
        print(start_detached(plan))
    else:
        # Replacing this process frees the libraries that it loaded, and keeps its pid for whoever started it.
        command = plan.command()
        os.execv(command[0], command)


def stop(*, json: JsonFlag = False) -> None:
    """Stop the servers that run from this home, and the private Postgres.

    Requests that are under way finish first. Example: `backstory stop`
    """
    home = Path(home_folder())
    stopped = Roster(home).stop_all() if home.exists() else 0
    if json:
        print_json({"stopped": stopped})
    else:
        print("Backstory has stopped." if stopped else f"No Backstory server is running from {home}.")


def status(*, json: JsonFlag = False) -> None:
    """Show the log's head, how far each view is behind it, events set aside or waiting, and disk use.

    Example: `backstory status`
    """
    with connect() as client:
        reply, spooled = client.get_as(Status, "/api/v1/status"), spooled_count()
    if json:
        print_json(asdict(reply) | {"spooled": spooled})
        return
    print(f"{client.url}: the log's head is at {reply.head:,}, in {reply.database_bytes / 2**20:,.0f} MB.")
    rows = [
        (
            one_line(view.name),
            f"{view.lag:,}",
            f"{view.set_aside:,}",
            "" if view.replay_position is None else f"at {view.replay_position:,}",
        )
        for view in reply.views
    ]
    print_columns(("VIEW", "BEHIND", "SET ASIDE", "REPLAY"), rows)
    if stopped := reply.stopped_replay:
        print(
            f"A rebuild or verify died at event {stopped.position:,}, {local_time(stopped.at)}. "
            "The views are as they were before it; run it again."
        )
    if spooled:
        print(f"Events in the spool: {spooled:,}. `backstory doctor` shows what holds them up.")
    for event in reply.set_aside:
        print(one_line(f"{event.view} set aside event {event.position} of {event.space}: {event.error}"))
    if reply.unfinished_erasure:
        print(
            "An erasure has not reached the views yet; a running projector or `backstory forget` finishes it."
        )
    if reply.set_aside:
        print("`backstory rebuild` tries these events again.")


def mcp() -> None:
    """Serve Backstory's tools to an agent over stdin and stdout (MCP).

    Example: `claude mcp add backstory -- backstory mcp`
    """
    with suppress(OSError):  # an editor with no folder open leaves its variable as it is
        os.chdir(os.environ.get("BACKSTORY_FOLDER") or ".")
    gc.disable()  # the SDK builds hundreds of classes as it loads, and none is garbage
    from api.mcp.stdio import serve_stdio

    gc.freeze()
    gc.enable()
    with suppress(KeyboardInterrupt):
        serve_stdio()


def lsp(*, stdio: Annotated[Switch, Parameter(show=False)] = True) -> None:
    """Run a language server on stdin and stdout, which shows a line's request on hover. Editors start it.

    Example: `backstory lsp`

    Args:
        stdio: Some editors add this flag to every server's command.
    """
    from api.lsp import serve_lsp

    serve_lsp()
