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
from ingest.refusals import ForbiddenError, InvalidError, NotFoundError
from ingest.routes.requests import typed_fields
from projections.queries import changes, sessions
from projections.queries.chronicles import answers
from projections.queries.listing import id_starting_with

TOOLS = {operation.name: operation for operation in OPERATIONS if operation.tool}

# For each kind of id: what it names, the query that finds it by its start, and the tool that lists it.
_IDS = {
    "session_id": ("session", sessions.SQL["starting_with"], "list_sessions"),
    "change_id": ("change", changes.SQL["starting_with"], "list_code_changes"),
    "chronicle_id": ("chronicle", answers.SQL["starting_with"], "list_chronicles"),
}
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
        reply, ids = await self._reply_by_starts(operation, fields, values)
        whole = {name: found for name, found in ids.items() if found}
        values, arguments = values | whole, msgspec.structs.asdict(fields) | whole | {"offset": extent.offset}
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
        if unknown := _unknown(ids, values):
            said = (said if isinstance(said, dict) else {"items": said}) | {"unknown_id": unknown}
        return cut_to_fit(said, room)

    async def _reply_by_starts(self, operation: Operation, fields: Any, values: Json) -> tuple[Any, Json]:
        """The reply, and the ids that had to be looked up. A read looks them up only if it finds nothing."""
        if operation.appends and not getattr(fields, "dry_run", False):
            ids = await self._whole_ids(fields)
            if unknown := _unknown(ids, values):
                raise NotFoundError(unknown)
            if short := _completions(ids, fields):
                raise InvalidError(
                    f"This call writes, so it takes only a whole id: {', '.join(short.values())}"
                )
            return await self._reply(operation, values), {}
        try:
            reply = await self._reply(operation, values)
        except NotFoundError:
            if not (short := _completions(ids := await self._whole_ids(fields), fields)):
                raise
            return await self._reply(operation, values | short), ids
        # Either filter may match a commit, so beside a terminal a short id would go unnoticed.
        is_doubtful = _is_empty(reply) or getattr(fields, "immorterm_id", None)
        if short := _completions(ids := await self._whole_ids(fields) if is_doubtful else {}, fields):
            reply = await self._reply(operation, values | short)
        return reply, ids

    async def _whole_ids(self, fields: Any) -> Json:
        """For each id among the fields, the one that starts so, or None."""
        if not (starts := {name: start for name in _IDS if (start := getattr(fields, name, None))}):
            return {}
        space, is_eventual = self.caller.space(fields.user_id), fields.consistency == "eventual"
        scope = await self.services.views.scope(space, self.caller.actor, eventual=is_eventual)
        return {
            name: await id_starting_with(scope, query, starts[name], noun=noun)
            for name, (noun, query, _) in _IDS.items()
            if name in starts
        }

    async def _reply(self, operation: Operation, values: Json) -> Any:
        reply, incomplete = await operation.run(self.services, self.caller, values, self.request_key)
        plain = msgspec.to_builtins(reply)
        if incomplete and isinstance(plain, dict):
            plain["incomplete_views"] = sorted(incomplete)
        return plain


def _completions(ids: Json, fields: Any) -> Json:
    return {name: found for name, found in ids.items() if found and len(found) > len(getattr(fields, name))}


def _unknown(ids: Json, values: Json) -> str:
    return " ".join(
        f"No {noun}'s id starts with {values[name]}; `{tool}` gives the ids."
        for name, (noun, _, tool) in _IDS.items()
        if name in ids and not ids[name]
    )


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


def _is_empty(reply: Any) -> bool:
    if isinstance(reply, list):
        return not reply
    return 0 in (reply.get("count"), reply.get("turn_count")) or reply.get("code_changes_by_terminal") == []


def _window(arguments: Json, reply: Json) -> str:
    start, end, hours = arguments.get("start_date"), arguments.get("end_date"), arguments["hours_ago"]
    if start or end:
        window = f"from {start or 'the beginning'} to {end or 'now'}"
    else:
        window = f"the last {hours:g} hours; `hours_ago` 0 searches all time" if hours else "all time"
    return (
        f"{window}, but this space shows only {kept}" if (kept := reply.get("retention_window")) else window
    )
