"""One thing that the server can be asked to do, whichever way the request came in."""

import inspect
from collections.abc import Awaitable, Callable, Collection
from typing import Any, Literal, get_origin, get_type_hints

import msgspec

from api.access.caller import Caller
from api.services import Services
from ingest.log.sink import Sink
from ingest.routes.requests import InSpace, typed_fields
from projections.queries.blame.pacing import give_way_to_write
from projections.queries.listing import Question
from projections.queries.replies import Answer
from projections.queries.scope import FREE_HOURS, Scope, Views

Method = Literal["GET", "POST", "PATCH", "DELETE"]


# The reply, and the views that answered although they set an event of this space aside.
Outcome = tuple[Any, Collection[str]]


class Operation:
    """A function and its routes.

    The function's annotations say what it is given: a `Scope` to read, a `Sink` to append, the `Caller`,
    the `Views` of every space, and one `InSpace` struct of the request's fields. Its docstring describes it
    to people and agents, and with `tool` its name is that of an MCP tool.
    """

    def __init__(
        self,
        method: Method,
        function: Callable[..., Awaitable[Any]],
        *paths: str,
        status: int = 200,
        tool: bool = False,
    ) -> None:
        self.method, self.function, self.paths, self.status, self.tool = method, function, paths, status, tool
        self.name = function.__name__
        self.description = inspect.getdoc(function) or ""
        hints = get_type_hints(function)
        self.reply_type = hints.pop("return")
        self.needs: list[type] = list(hints.values())
        self.fields_type = next((need for need in self.needs if issubclass(need, InSpace)), InSpace)
        fields = get_type_hints(self.fields_type)
        self.list_fields = {name for name, kind in fields.items() if get_origin(kind) is list}
        self.has_body = method in ("POST", "PATCH")
        self.reads, self.appends = Scope in self.needs, Sink in self.needs

    async def run(
        self, services: Services, caller: Caller, values: dict[str, Any], request_key: str | None = None
    ) -> Outcome:
        fields = typed_fields(values, self.fields_type)
        space = caller.space(fields.user_id)
        given: dict[type, Any] = {self.fields_type: fields, Caller: caller, Views: services.views}
        if self.appends:
            give_way_to_write()
            given[Sink] = caller.sink(services.writer, space, request_key)
        if not self.reads:
            return await self.function(*map(given.get, self.needs)), ()
        eventual = isinstance(fields, Question) and fields.consistency == "eventual"
        scope = given[Scope] = await services.views.scope(space, caller.actor, eventual=eventual)
        reply = await self.function(*map(given.get, self.needs))
        if isinstance(reply, Answer) and scope.tier == "free":
            reply.tier, reply.retention_window = "free", f"{FREE_HOURS}h"
        return reply, scope.freshness.incomplete


def inline_schema(kind: type) -> dict[str, Any]:
    """The type's JSON Schema, with each reference replaced by what it names."""
    [schema], components = msgspec.json.schema_components([kind], ref_template="{name}")

    def inlined(part: Any) -> Any:
        if isinstance(part, list):
            return [inlined(item) for item in part]
        if not isinstance(part, dict):
            return part
        whole = components.get(part.get("$ref", ""), {}) | part
        return {key: inlined(value) for key, value in whole.items() if key not in ("$ref", "discriminator")}

    return dict(inlined(schema))
