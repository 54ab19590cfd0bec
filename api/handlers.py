"""A Litestar handler for each operation."""

import re
from typing import Any

import msgspec
from litestar import Request, Response, Router, asgi, route
from litestar.exceptions import MethodNotAllowedException
from litestar.handlers import ASGIRouteHandler, HTTPRouteHandler
from litestar.types import Receive, Send

from api.access.gate import admit
from api.http import headers_of, query_values, read_fields, request_key, stops_when_abandoned
from api.operation import Operation
from api.routes import OPERATIONS, PREFIX

PATH_PARAMETER = re.compile(r"\{(\w+)\}")
ROUTES = [(operation, path) for operation in OPERATIONS for path in operation.paths]
# Hooks post single events here. An `asgi` handler skips Litestar's `Request` and `Response`.
HOT_PATHS = ("/events", "/code-changes", "/terminal-logs", "/git-commits", "/file-checkpoints")

_encode = msgspec.json.Encoder().encode


def rest_router() -> Router:
    handlers = [handler_of(operation, path) for operation, path in ROUTES if path not in HOT_PATHS]
    return Router(PREFIX, route_handlers=[*handlers, *map(_hot_handler, HOT_PATHS)])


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
    operations = {operation.method: operation for operation in OPERATIONS if path in operation.paths}

    @asgi(path, copy_scope=False)
    async def serve(scope: Any, receive: Receive, send: Send) -> None:
        if not (operation := operations.get(scope.get("method"))):
            raise MethodNotAllowedException(headers={"allow": ", ".join(operations)})
        reply, incomplete = await _run(operation, scope, receive)
        body = _encode(reply)
        headers = [(b"content-type", b"application/json"), (b"content-length", b"%d" % len(body))]
        if incomplete:
            headers.append((b"backstory-incomplete", incomplete.encode()))
        await send({"type": "http.response.start", "status": operation.status, "headers": headers})
        await send({"type": "http.response.body", "body": body, "more_body": False})

    return serve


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
