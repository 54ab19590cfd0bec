"""Stateless Streamable HTTP at /mcp."""

import asyncio
import importlib
import sys
from collections.abc import Mapping
from typing import Any

import msgspec
from litestar.enums import ScopeType
from litestar.types import Receive, Scope, Send
from msgspec import Struct

from api.access.gate import admit
from api.endpoint import query_values, read_fields, request_key, send_json, send_refusal
from api.failures import refusal_for
from api.headers import headers_of
from api.mcp.calls import Calls
from api.mcp.results import INVALID_PARAMS, UnknownToolError
from api.services import Services
from ingest.events.fields import Id
from ingest.refusals import MalformedError, MethodNotAllowedError
from ingest.routes.requests import InSpace, typed_fields

MCP_PATHS = ["/mcp", "/mcp/{client}/{user_id:path}"]

_PARSE_ERROR = -32700
_HANDSHAKE_VERSIONS = (None, b"2024-11-05", b"2025-03-26", b"2025-06-18", b"2025-11-25")
_SDK_TRANSPORT = "api.mcp.sdk_http"


class _Params(Struct):
    name: str
    arguments: dict[str, Any] | None = None


class _ToolCall(Struct, tag_field="method", tag="tools/call"):
    jsonrpc: str
    id: int | Id
    params: _Params


async def serve_mcp(scope: Scope, receive: Receive, send: Send) -> None:
    if scope["type"] != ScopeType.HTTP:
        return
    headers = headers_of(scope)
    try:
        calls = await _admitted(scope, headers)
        if scope["method"] != "POST":
            raise MethodNotAllowedError("this path takes JSON-RPC by POST", {"Allow": "POST"})
        message = await read_fields(receive, headers)
        # A plain call needs nothing of the SDK, whose transport costs more than most queries do.
        if call := _plain_call(message, headers):
            await send_json(send, 200, await _answer(calls, call), [])
            return
        body = _as_json(message)
    except MalformedError as error:
        await send_json(send, 400, _error(None, _PARSE_ERROR, str(error)), [])
    except Exception as error:
        await send_refusal(send, refusal_for(error))
    else:
        await (await _sdk_transport()).serve(calls, body, scope, receive, send)


async def _admitted(scope: Scope, headers: Mapping[bytes, bytes]) -> Calls:
    services: Services = scope["litestar_app"].state.services
    caller = await admit(services, scope)
    named = query_values(scope["query_string"])
    if in_path := scope["path_params"].get("user_id"):
        named["user_id"] = in_path.removeprefix("/")
    space = caller.space(typed_fields(named, InSpace).user_id)
    return Calls(services, caller, space, bool(in_path), request_key(headers))


def _plain_call(message: dict[str, Any], headers: Mapping[bytes, bytes]) -> _ToolCall | None:
    if "method" not in message or headers.get(b"mcp-protocol-version") not in _HANDSHAKE_VERSIONS:
        return None
    try:
        call = msgspec.convert(message, _ToolCall)
    except msgspec.ValidationError:
        return None
    return call if call.jsonrpc == "2.0" else None


async def _answer(calls: Calls, call: _ToolCall) -> dict[str, Any]:
    try:
        result = await calls.call(call.params.name, call.params.arguments or {})
    except UnknownToolError as error:
        return _error(call.id, INVALID_PARAMS, str(error))
    return {"jsonrpc": "2.0", "id": call.id, "result": result}


def _error(request_id: int | str | None, code: int, message: str) -> dict[str, Any]:
    return {"jsonrpc": "2.0", "id": request_id, "error": {"code": code, "message": message}}


def _as_json(message: dict[str, Any]) -> bytes:
    try:
        return msgspec.json.encode(message)
    except TypeError:
        raise MalformedError("the body holds a value that JSON does not have") from None


async def _sdk_transport() -> Any:
    """Loaded on first use, and beside the event loop, which keeps taking events meanwhile."""
    if hasattr(module := sys.modules.get(_SDK_TRANSPORT), "serve"):
        return module
    return await asyncio.to_thread(importlib.import_module, _SDK_TRANSPORT)
