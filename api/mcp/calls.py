"""Running a tool on the server."""

from dataclasses import dataclass
from typing import Any

import msgspec

from api.access.caller import Caller
from api.failures import refusal_for
from api.mcp.cutting import MAX_CHARS, cut_to_fit, marked, size_of, start_of_page
from api.mcp.results import Result, UnknownToolError, failure, success
from api.mcp.tools import TOOLS
from api.operation import Operation
from api.services import Services
from ingest.log.sink import Sink
from ingest.refusals import ForbiddenError
from ingest.routes.requests import typed_fields

_PAGE_SIZES = ("limit", "max_chars")


@dataclass(frozen=True)
class Calls:
    """The tools, as one admitted request may use them."""

    services: Services
    caller: Caller
    space: str  # for a call that names none
    pinned: bool  # the URL's path names the space, and no call may name another
    request_key: str | None

    async def call(self, name: str, arguments: dict[str, Any]) -> Result:
        if not (operation := TOOLS.get(name)):
            raise UnknownToolError(f"There is no tool {name[:100]!r}; the tools are {', '.join(TOOLS)}.")
        try:
            return success(await self._fitting_reply(operation, self._in_space(arguments)))
        except Exception as error:
            refusal = refusal_for(error)
            return failure(refusal.error, str(refusal))

    def _in_space(self, arguments: dict[str, Any]) -> dict[str, Any]:
        space = arguments.get("user_id") or self.space
        if self.pinned and space != self.space:
            raise ForbiddenError(f"this connection is for the space {self.space!r}; leave `user_id` out")
        return arguments | {"user_id": space}

    async def _fitting_reply(self, operation: Operation, values: dict[str, Any]) -> Any:
        """A long page gives way to a shorter one, so that its cursor follows what it holds."""
        reply = await self._reply(operation, values)
        if (size := size_of(reply)) <= MAX_CHARS:
            return reply
        fields = typed_fields(values, operation.fields_type)
        knob = next((name for name in _PAGE_SIZES if hasattr(fields, name)), None)
        page = getattr(fields, knob) if knob and Sink not in operation.needs else None
        if not (knob and page and page > 1):
            return cut_to_fit(reply, [])
        while size > MAX_CHARS and page > 1:
            page = max(1, int(min(page, _page_held(reply) or page) * 0.9 * MAX_CHARS / size))
            reply = start_of_page(reply, page) or await self._reply(operation, values | {knob: page})
            size = size_of(reply)
        notes = [f"`{knob}` was lowered to {page}; ask for the next page, or narrow the question."]
        return marked(reply, notes) if size <= MAX_CHARS else cut_to_fit(reply, notes)

    async def _reply(self, operation: Operation, values: dict[str, Any]) -> Any:
        reply, incomplete = await operation.run(self.services, self.caller, values, self.request_key)
        plain = msgspec.to_builtins(reply)
        if incomplete and isinstance(plain, dict):
            plain["incomplete_views"] = sorted(incomplete)
        return plain


def _page_held(reply: Any) -> int | None:
    return len(reply) if isinstance(reply, list) else reply.get("count") or reply.get("total_chars")
