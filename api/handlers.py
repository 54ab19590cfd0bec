"""A Litestar handler for each operation, and the OpenAPI document that describes them.

Litestar writes the document. What a handler's signature does not tell is added here.
"""

import re
from dataclasses import dataclass
from functools import cache
from importlib.metadata import version
from time import perf_counter
from typing import Any

import msgspec
from litestar import Litestar, Request, Response, Router, asgi, get, route
from litestar.exceptions import MethodNotAllowedException
from litestar.handlers import ASGIRouteHandler, HTTPRouteHandler
from litestar.openapi import OpenAPIConfig, ResponseSpec, spec
from litestar.types import ASGIApp, Receive, Send
from msgspec import Struct

from api.access.gate import admit
from api.http import (
    CORK,
    headers_of,
    query_values,
    read_fields,
    refusal_for,
    request_key,
    stops_when_abandoned,
)
from api.metrics import note_reply
from api.operation import Operation, inline_schema
from api.routes import OPERATIONS, PREFIX
from ingest.events.delivery import Delivery

PATH_PARAMETER = re.compile(r"\{(\w+)\}")
ROUTES = [(operation, path) for operation in OPERATIONS for path in operation.paths]
# Hooks post single events here. An `asgi` handler skips Litestar's `Request`, `Response` and middleware.
HOT_PATHS = ("/events", "/code-changes", "/terminal-logs", "/git-commits", "/file-checkpoints")

_encode = msgspec.json.Encoder().encode

VERSION = version("backstory")


def rest_router() -> Router:
    handlers = [handler_of(operation, path) for operation, path in ROUTES if path not in HOT_PATHS]
    return Router(PREFIX, route_handlers=handlers)


def hot_handlers() -> list[ASGIRouteHandler]:
    return [_hot_handler(path) for path in HOT_PATHS]


def handler_of(operation: Operation, path: str, **documentation: Any) -> HTTPRouteHandler:
    async def handle(request: Request[Any, Any, Any]) -> Response[Any]:
        reply, incomplete = await _run(operation, request.scope, request.receive)
        return Response(reply, headers={"Backstory-Incomplete": incomplete} if incomplete else None)

    handle.__annotations__["return"] = Response[operation.reply_type]  # type: ignore[name-defined]
    return route(
        PATH_PARAMETER.sub(r"{\1:str}", path),
        http_method=operation.method,
        status_code=operation.status,
        middleware=[] if operation.appends else [stops_when_abandoned],
        **documentation,
    )(handle)


def _hot_handler(path: str) -> ASGIRouteHandler:
    """Litestar gives an `asgi` handler every method of its path."""
    apps = {operation.method: _hot_app(operation) for operation in OPERATIONS if path in operation.paths}

    @asgi(PREFIX + path, copy_scope=False)
    async def serve(scope: Any, receive: Receive, send: Send) -> None:
        if not (app := apps.get(scope.get("method"))):
            raise MethodNotAllowedException(headers={"allow": ", ".join(apps)})
        await app(scope, receive, send)

    return serve


def _hot_app(operation: Operation) -> ASGIApp:
    async def answer(scope: Any, receive: Receive, send: Send) -> None:
        began = perf_counter()
        try:
            reply, incomplete = await _run(operation, scope, receive)
        except Exception as error:
            refusal = refusal_for(error)
            note_reply(scope, refusal.status, began)
            raise refusal from None
        note_reply(scope, operation.status, began)
        body = _encode(reply)
        headers = [(b"content-type", b"application/json"), (b"content-length", b"%d" % len(body))]
        if incomplete:
            headers.append((b"backstory-incomplete", incomplete.encode()))
        with scope["state"][CORK]:
            await send({"type": "http.response.start", "status": operation.status, "headers": headers})
            await send({"type": "http.response.body", "body": body, "more_body": False})

    return answer if operation.appends else stops_when_abandoned(answer)


async def _run(operation: Operation, scope: Any, receive: Receive) -> tuple[Any, str]:
    """Returns the reply, and the value of its `Backstory-Incomplete` header.

    The operation checks its own fields, so that REST, MCP and the page refuse the same input.
    """
    services = scope["litestar_app"].state["services"]
    caller = await admit(services, scope)
    headers = headers_of(scope)
    values = query_values(scope["query_string"], operation.list_fields)
    if operation.has_body:
        space, values = values.get("user_id"), await read_fields(receive, headers)
        if space and not values.get("user_id"):
            values["user_id"] = space
    values.update(scope["path_params"])
    reply, incomplete = await operation.run(services, caller, values, request_key(headers))
    return reply, ", ".join(sorted(incomplete)) if incomplete else ""


class Refusal(Struct):
    error: str
    detail: str


@get(["/schema", "/schema/openapi.json"])
async def schema(request: Request[Any, Any, Any]) -> dict[str, Any]:
    await admit(request.app.state.services, request.scope)
    return _document()


@cache
def _document() -> dict[str, Any]:
    """Litestar describes no `asgi` handler, so it is shown an app in which every handler is ordinary."""
    handlers = [handler_of(operation, path, **_documentation(operation, path)) for operation, path in ROUTES]
    config = OpenAPIConfig(
        "Backstory",
        VERSION,
        components=spec.Components(security_schemes={"token": spec.SecurityScheme("http", scheme="bearer")}),
        security=[{}, {"token": []}],
    )
    app = Litestar([Router(PREFIX, route_handlers=handlers)], openapi_config=config, logging_config=None)
    document = app.openapi_schema.to_schema()
    # No signature names `Delivery`, because a batch takes any items and skips those that are not valid.
    document["components"]["schemas"]["Delivery"] = inline_schema(Delivery)
    return document


def _documentation(operation: Operation, path: str) -> dict[str, Any]:
    """The arguments of the handler for one of the operation's paths."""

    @dataclass
    class WithFields(spec.Operation):
        def __post_init__(self) -> None:
            self.parameters, self.request_body = _fields(operation, PATH_PARAMETER.findall(path))

    refusal = ResponseSpec(Refusal, generate_examples=False, description="Refused, with the cause.")
    responses: dict[int | str, ResponseSpec] = {400: refusal, "default": refusal}
    reply = None if operation.reply_type is type(None) else operation.reply_type
    responses[operation.status] = ResponseSpec(reply, generate_examples=False, description="Done.")
    alias = operation.paths.index(path)
    return {
        "operation_id": f"{operation.name}_{alias + 1}" if alias else operation.name,
        "summary": operation.name.replace("_", " ").capitalize(),
        "description": operation.description,
        "operation_class": WithFields,
        "responses": responses,
    }


def _fields(operation: Operation, in_path: list[str]) -> tuple[list[Any], spec.RequestBody | None]:
    fields = inline_schema(operation.fields_type)
    required, may_be_empty = fields["required"], operation.fields_type.may_be_empty
    schemas: dict[str, Any] = {
        name: _as_sent(schema, name in required, name in may_be_empty)
        for name, schema in fields["properties"].items()
    }
    parameters = [
        spec.Parameter(
            name, "path" if name in in_path else "query", schemas.pop(name), required=name in required
        )
        for name in (in_path if operation.has_body else list(schemas))
    ]
    if not operation.has_body:
        return parameters, None
    required = [name for name in required if name in schemas]
    body: Any = {"type": "object", "properties": schemas, "required": required}
    content = {"application/json": spec.OpenAPIMediaType(schema=body)}
    return parameters, spec.RequestBody(content, required=bool(required))


def _as_sent(schema: dict[str, Any], required: bool, may_be_empty: bool) -> dict[str, Any]:
    """Null and the empty string mean absent, so an optional field takes them and a required one does not."""
    if required:
        return {"minLength": 1} | schema if schema.get("type") == "string" and not may_be_empty else schema
    said = {key: schema[key] for key in ("description", "default") if key in schema}
    choices = schema.get("anyOf") or [{key: schema[key] for key in schema if key not in said}]
    if any(choice.get("format") == "decimal" for choice in choices):  # msgspec names only the string form
        choices = [*choices, {"type": "number"}]
    others = [choice for choice in choices if choice != {"type": "null"}]
    return said | {"anyOf": [*others, {"type": "null"}, {"const": ""}]}
