"""The operations that are tools: how each is described to an agent, and how it is run."""

from dataclasses import dataclass
from functools import cache
from typing import Any

import msgspec

from api.access.caller import Caller
from api.http import refusal_for
from api.mcp.replies import (
    MOST_CHARS,
    Extent,
    Json,
    Result,
    UnknownToolError,
    cut_to_fit,
    failure,
    marked,
    size_of,
    success,
    without,
)
from api.mcp.shapes import shaped
from api.operation import Operation, inline_schema
from api.routes import OPERATIONS
from api.services import Services
from ingest.refusals import ForbiddenError
from ingest.routes.requests import typed_fields

TOOLS = {operation.name: operation for operation in OPERATIONS if operation.tool}

_PAGE_SIZES = ("limit", "max_chars")
# The list of tools is in an agent's context all the time, so it says only what cannot be guessed. The
# parameters that many tools share are explained once, in the server's instructions.
_EXPLAINED = ("query", "path_substring", "tags", "from_t", "dry_run")
_FOR_OUR_CLIENTS = ("commits",)  # the command line and the stdio relay fill it in from git
_IN_PIECES = ("get_code_diff", "get_timeline", "reconstruct_file", "revert_session_changes")
_MAY_BE_LONG = (
    *_IN_PIECES,
    "blame_file",
    "explain_change",
    "get_chronicle",
    "get_chronicle_chain",
    "list_terminal_logs",
    "recall_file",
)


@cache
def tool_definitions() -> list[Json]:
    return [_definition(operation) for operation in TOOLS.values()]


def _definition(operation: Operation) -> Json:
    schema = inline_schema(operation.fields_type)
    fields = without(schema["properties"], *_FOR_OUR_CLIENTS)
    properties = {name: _parameter(name, own) for name, own in fields.items()}
    for name, tools in (("max_chars", _MAY_BE_LONG), ("offset", _IN_PIECES)):
        if operation.name in tools:
            properties[name] = {"type": "integer"}
    required = {"required": schema["required"]} if schema["required"] else {}
    # The log only grows, so even a tool that writes destroys nothing.
    harmless = {"destructiveHint": False} if operation.appends else {}
    return {
        "name": operation.name,
        "description": " ".join(operation.description.split()),
        "inputSchema": {"type": "object", "properties": properties} | required,
        "annotations": {"readOnlyHint": not operation.appends} | harmless,
    }


def _parameter(name: str, schema: Json) -> Json:
    """Several models' tool APIs refuse a union, so its first choice stands for it."""
    schema = schema | next((choice for choice in schema.get("anyOf", ()) if choice.get("type") != "null"), {})
    parameter = {"type": schema.get("type", "string")}
    if "items" in schema:
        parameter["items"] = _parameter("", schema["items"])
    if "enum" in schema and name != "consistency":
        parameter["enum"] = schema["enum"]
    if name == "hours_ago":
        parameter["default"] = schema["default"]
    return parameter | ({"description": schema["description"]} if name in _EXPLAINED else {})


@dataclass(frozen=True)
class Calls:
    """The tools, as one admitted request may use them."""

    services: Services
    caller: Caller
    space: str  # for a call that names none
    pinned: bool  # the URL's path names the space, and no call may name another
    request_key: str | None

    async def call(self, name: str, arguments: Json) -> Result:
        if not (operation := TOOLS.get(name)):
            raise UnknownToolError(f"There is no tool {name[:100]!r}; the tools are {', '.join(TOOLS)}.")
        try:
            return success(await self._fitting_reply(operation, self._completed(arguments)))
        except Exception as error:
            refusal = refusal_for(error)
            return failure(refusal.error, str(refusal))

    def _completed(self, arguments: Json) -> Json:
        given = {name: value for name, value in arguments.items() if value is not None}
        space = given.get("user_id") or self.space
        if self.pinned and space != self.space:
            raise ForbiddenError(f"this connection is for the space {self.space!r}; leave `user_id` out")
        return ({"hours_ago": 0} if given.get("session_id") else {}) | given | {"user_id": space}

    async def _fitting_reply(self, operation: Operation, values: Json) -> Any:
        """A long page is asked for again as a shorter one, so that its cursor follows what it holds."""
        fields, extent = typed_fields(values, operation.fields_type), typed_fields(values, Extent)
        room = _room(operation, fields, extent, values)
        arguments = msgspec.structs.asdict(fields) | {"offset": extent.offset}
        reply = await self._reply(operation, values)
        said = shaped(operation.name, reply, arguments, room)
        knob = next((name for name in _PAGE_SIZES if hasattr(fields, name)), None)
        while knob and (size := size_of(said)) > room and (held := min(_held(reply), arguments[knob])) > 1:
            arguments[knob] = page = max(1, min(held - 1, int(held * 0.97 * room / size)))
            reply = await self._reply(operation, values | {knob: page})
            rest = (
                f"`offset` {arguments['offset'] + page}"
                if isinstance(reply, list)
                else "`next_cursor` as `cursor`"
            )
            note = f"`{knob}` was lowered to {page}; for more, give {rest}."
            said = marked(shaped(operation.name, reply, arguments, room - len(note)), note)
        if hasattr(fields, "hours_ago") and _is_empty(reply):
            said["searched"] = _window(arguments, reply)
        return cut_to_fit(said, room)

    async def _reply(self, operation: Operation, values: Json) -> Any:
        reply, incomplete = await operation.run(self.services, self.caller, values, self.request_key)
        plain = msgspec.to_builtins(reply)
        if incomplete and isinstance(plain, dict):
            plain["incomplete_views"] = sorted(incomplete)
        return plain


def _room(operation: Operation, fields: Any, extent: Extent, values: Json) -> int:
    """Whoever asks for more items than usual gets room for them."""
    defaults = {field.name: field.default for field in msgspec.structs.fields(operation.fields_type)}
    wants_more = any(
        getattr(fields, name) > defaults[name] for name in ("limit", "max_intents") if name in defaults
    )
    if "max_chars" in values:
        wants_more = "max_chars" in defaults  # then it limits a text within the reply
    return (Extent(max_chars=MOST_CHARS) if wants_more else extent).room


def _held(reply: Any) -> int:
    return len(reply) if isinstance(reply, list) else reply.get("count") or reply.get("total_chars") or 0


def _is_empty(reply: Json) -> bool:
    return reply.get("count") == 0 or reply.get("code_changes_by_terminal") == []


def _window(arguments: Json, reply: Json) -> str:
    start, end, hours = arguments.get("start_date"), arguments.get("end_date"), arguments["hours_ago"]
    if start or end:
        window = f"from {start or 'the beginning'} to {end or 'now'}"
    else:
        window = f"the last {hours:g} hours; `hours_ago` 0 searches all time" if hours else "all time"
    return (
        f"{window}, but this space shows only {kept}" if (kept := reply.get("retention_window")) else window
    )
