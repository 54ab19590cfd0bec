"""A Litestar handler for each operation."""

from collections.abc import Awaitable, Callable, Iterator
from typing import Any

import msgspec
from litestar import Request, Response, route
from litestar.handlers import HTTPRouteHandler
from litestar.types import ASGIApp, Receive, Send

from api.access.gate import admit
from api.http import headers_of, query_values, read_fields, request_key, stops_when_abandoned
from api.openapi import PATH_PARAMETER, documentation
from api.operation import Operation, Outcome

_encode = msgspec.json.Encoder().encode


async def admit_caller(request: Request[Any, Any, Any]) -> None:
    scope = request.scope
    scope["user"] = await admit(scope["litestar_app"].state["services"], scope)


def handlers_of(operation: Operation) -> Iterator[HTTPRouteHandler]:
    for path in operation.paths:
        yield route(
            PATH_PARAMETER.sub(r"{\1:str}", path),
            http_method=operation.method,
            status_code=operation.status,
            middleware=[] if operation.appends else [stops_when_abandoned],
            **documentation(operation, path),
        )(_write_handler(operation) if operation.appends and not operation.reads else _handler(operation))


def _handler(operation: Operation) -> Callable[..., Awaitable[Any]]:
    async def handle(request: Request[Any, Any, Any]) -> Response[Any]:
        reply, incomplete = await _run(operation, request.scope, request.receive)
        headers = {"Backstory-Incomplete": ", ".join(sorted(incomplete))} if incomplete else None
        return Response(reply, headers=headers)

    handle.__annotations__["return"] = Response[operation.reply_type]  # type: ignore[name-defined]
    return handle


def _write_handler(operation: Operation) -> Callable[..., Awaitable[Any]]:
    """A plain write returns an ASGI app, which spares Litestar's work on arguments and on a `Response`.

    That work adds 9% to the CPU time of a single event. Unlike an `asgi` handler, this one can share its path
    with a GET, and stands in the OpenAPI document.
    """

    async def write(scope: Any, receive: Receive, send: Send) -> None:
        body = _encode((await _run(operation, scope, receive))[0])
        headers = [(b"content-type", b"application/json"), (b"content-length", b"%d" % len(body))]
        await send({"type": "http.response.start", "status": operation.status, "headers": headers})
        await send({"type": "http.response.body", "body": body, "more_body": False})

    async def handle() -> ASGIApp:
        return write

    return handle


async def _run(operation: Operation, scope: Any, receive: Receive) -> Outcome:
    """The operation checks its own fields, so that REST, MCP and the page refuse the same input."""
    headers = headers_of(scope)
    values = query_values(scope["query_string"], operation.list_fields)
    if operation.has_body:
        space, values = values.get("user_id"), await read_fields(receive, headers)
        if space and not values.get("user_id"):
            values["user_id"] = space
    values.update(scope["path_params"])
    services = scope["litestar_app"].state["services"]
    return await operation.run(services, scope["user"], values, request_key(headers))
