"""Stateless Streamable HTTP at /mcp: a request is admitted and read here, and the SDK answers it."""

import asyncio
from importlib import import_module
from typing import Any

import msgspec
from litestar import Request, Response, post
from litestar.types import ASGIApp

from api.access.gate import admit
from api.http import headers_of, query_values, read_fields, request_key, stops_when_abandoned
from api.mcp.tools import Calls
from ingest.refusals import MalformedError
from ingest.routes.requests import InSpace, typed_fields

MCP_PATHS = ["/mcp", "/mcp/{client:str}/{user_id:path}"]

_PARSE_ERROR = -32700
# The SDK insists on these, and scripts often leave them out. Every reply is JSON.
_HEADERS = {b"accept": b"application/json, text/event-stream", b"content-type": b"application/json"}


def _parse_error(_: Request[Any, Any, Any], error: Exception) -> Response[Any]:
    reply = {"jsonrpc": "2.0", "id": None, "error": {"code": _PARSE_ERROR, "message": str(error)}}
    return Response(reply, status_code=400)


@post(MCP_PATHS, middleware=[stops_when_abandoned], exception_handlers={MalformedError: _parse_error})
async def serve_mcp(request: Request[Any, Any, Any]) -> ASGIApp:
    calls, headers = await _admitted(request), headers_of(request.scope)
    body = _as_json(await read_fields(request.receive, headers))
    unread = [{"type": "http.request", "body": body, "more_body": False}]
    headers = headers | _HEADERS | {b"content-length": b"%d" % len(body)}
    # The SDK takes half a second to load. It does so on first use, while the event loop goes on.
    sdk = await asyncio.to_thread(import_module, "api.mcp.server")

    async def answer(scope: Any, receive: Any, send: Any) -> None:
        async def receive_again() -> Any:
            return unread.pop() if unread else await receive()

        await sdk.serve_http(scope | {"headers": list(headers.items()), "calls": calls}, receive_again, send)

    return answer


async def _admitted(request: Request[Any, Any, Any]) -> Calls:
    services = request.app.state.services
    caller = await admit(services, request.scope)
    named = query_values(request.scope["query_string"])
    if in_path := request.path_params.get("user_id"):
        named["user_id"] = in_path.removeprefix("/")
    space = caller.space(typed_fields(named, InSpace).user_id)
    return Calls(services, caller, space, bool(in_path), request_key(headers_of(request.scope)))


def _as_json(message: dict[str, Any]) -> bytes:
    try:
        return msgspec.json.encode(message)
    except TypeError:
        raise MalformedError("the body holds a value that JSON does not have") from None
