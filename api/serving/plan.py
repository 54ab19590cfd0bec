"""What `serve` tells the supervisor, and the supervisor its workers.

Other settings, passwords among them, travel in the environment.
"""

import json
import subprocess
import sys
from typing import TYPE_CHECKING, Literal, NamedTuple, Self

from sql.errors import BackstoryError
from sql.system import in_background

if TYPE_CHECKING:
    from api.settings import Settings

READY, FAILED = "+", "-"  # how a detached supervisor's report to its starter begins

Role = Literal["all", "api", "projector"]

DRAIN_SECONDS = 10
BACKLOG = 2048


class Plan(NamedTuple):
    home: str
    role: Role
    workers: int
    host: str
    port: int
    detach: bool

    @classmethod
    def of(cls, settings: "Settings", role: Role = "all", workers: int = 1, *, detach: bool) -> Self:
        return cls(str(settings.home), role, workers, settings.host.strip("[]"), settings.port, detach)

    @property
    def url(self) -> str | None:
        if self.role == "projector":
            return None
        return f"http://[{self.host}]:{self.port}" if ":" in self.host else f"http://{self.host}:{self.port}"

    def command(self) -> list[str]:
        return module_command("api.serving.supervisor", json.dumps(self._asdict()))


def module_command(module: str, *arguments: str) -> list[str]:
    # Without -P, an `api` or `sql` in the user's current folder would be imported instead of ours.
    return [sys.executable, "-P", "-m", module, *arguments]


class Orders(NamedTuple):
    """What the supervisor tells a worker."""

    database_url: str
    restarted: bool


def start_detached(plan: Plan) -> str:
    """Returns the supervisor's news once it is ready. Until then it can show progress on our stderr."""
    report = subprocess.run(
        in_background(plan.command()), stdout=subprocess.PIPE, cwd="/", text=True, start_new_session=True
    ).stdout
    if not report.startswith(READY):
        raise BackstoryError(report.removeprefix(FAILED) or "The server was stopped before it was ready.")
    return report.removeprefix(READY)
