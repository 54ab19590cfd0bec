"""The operations that are tools: how each is described to an agent, and how it is run."""

from dataclasses import dataclass
from functools import cache
from typing import Any

import msgspec

from api.access.caller import Caller
from api.http import refusal_for
from api.mcp.replies import (
    MAX_CHARS,
    Result,
    UnknownToolError,
    cut_to_fit,
    failure,
    marked,
    size_of,
    start_of_page,
    success,
)
from api.operation import Operation, inline_schema
from api.routes import OPERATIONS
from api.services import Services
from ingest.events.fields import WITHOUT_NUL
from ingest.log.sink import Sink
from ingest.refusals import ForbiddenError
from ingest.routes.requests import typed_fields

TOOLS = {operation.name: operation for operation in OPERATIONS if operation.tool}

_PAGE_SIZES = ("limit", "max_chars")


@cache
def tool_definitions() -> list[dict[str, Any]]:
    return [_definition(operation) for operation in TOOLS.values()]


def _definition(operation: Operation) -> dict[str, Any]:
    fields = _plain(inline_schema(operation.fields_type))
    appends = Sink in operation.needs
    return {
        "name": operation.name,
        "description": " ".join(operation.description.split()),
        "inputSchema": {name: fields[name] for name in ("type", "properties", "required")},
        # The log only grows, so even a tool that writes destroys nothing.
        "annotations": {"readOnlyHint": not appends, "destructiveHint": False, "openWorldHint": False},
    }


def _plain(schema: dict[str, Any]) -> dict[str, Any]:
    """Without nullable unions, which several models' tool APIs refuse."""
    plain = dict(schema)
    if choices := [_plain(choice) for choice in plain.pop("anyOf", ()) if choice.get("type") != "null"]:
        plain = (choices[0] if len(choices) == 1 else {"anyOf": choices}) | plain
    if "items" in schema:
        plain["items"] = _plain(schema["items"])
    if "properties" in schema:
        plain["properties"] = {name: _plain(one) for name, one in schema["properties"].items()}
    if "enum" in plain and all(isinstance(value, str) for value in plain["enum"]):
        plain["type"] = "string"
    return {
        key: value for key, value in plain.items() if value is not None and value != WITHOUT_NUL["pattern"]
    }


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
