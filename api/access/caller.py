from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any, Literal

from ingest.log.sink import Sink
from ingest.log.writer import Row, Writer
from ingest.refusals import ForbiddenError

Role = Literal["reader", "writer", "admin"]


@dataclass(frozen=True)
class Caller:
    """Who is asking: a token's owner or, in local mode, the machine's user, who is an admin."""

    actor: str
    role: Role
    spaces: tuple[str, ...]  # their own first; an admin reaches all others too
    team: bool

    def reaches(self, space: str) -> bool:
        return self.role == "admin" or space in self.spaces

    def space(self, requested: str | None) -> str:
        if requested and not self.reaches(requested):
            # The same answer whether or not the space exists.
            raise ForbiddenError(f"`user_id` must be a space of this token: {', '.join(self.spaces)}")
        return requested or self.actor

    def sink(self, writer: Writer, space: str, request_key: str | None = None) -> Sink:
        return Sink(_Refuser() if self.role == "reader" else writer, space, self.actor, request_key)

    def require_admin(self) -> None:
        if self.role != "admin":
            raise ForbiddenError("this needs a token with the admin role")


class _Refuser:
    """A reader may run an operation that can append, as long as it does not."""

    async def append(self, rows: Sequence[Row]) -> list[int]:
        if rows:
            raise ForbiddenError("this token's role is reader; recording needs a writer's token")
        return []

    async def held(self, space: str, keys: Sequence[str]) -> dict[str, Any]:
        return {}
