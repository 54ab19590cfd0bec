import os

from api.cli.terminal import Switch
from api.serving.detach import start_detached
from api.serving.plan import Plan, Role
from api.settings import load_settings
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
    plan = Plan.of(load_settings(host=host or None, port=port), role, workers, detach=detach)
    if detach:
        print(start_detached(plan))
    else:
        # Replacing this process frees the libraries that it loaded, and keeps its pid for whoever started it.
        command = plan.command()
        os.execv(command[0], command)
