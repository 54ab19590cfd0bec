"""Operations over HTTP, as plain ASGI: a Litestar handler's argument parsing costs more than an append."""

from collections.abc import Collection, Mapping
from typing import Any
from urllib.parse import parse_qs

import msgspec
from litestar.enums import ScopeType
from litestar.types import ASGIApp, Receive, Scope, Send

from api.access.gate import admit
from api.failures import refusal_for
from api.headers import headers_of
from api.operation import Operation
from api.services import Services
from ingest.limits import MAX_ID_CHARS, MAX_REQUEST_BYTES
from ingest.refusals import InvalidError, MalformedError, MethodNotAllowedError, RefusedError, TooLargeError
from ingest.routes.requests import decode_body

Headers = list[tuple[bytes, bytes]]

_encode = msgspec.json.Encoder().encode
_TOO_LARGE = f"a request holds at most {MAX_REQUEST_BYTES >> 20} MB"


def endpoint(operations: Mapping[str, Operation]) -> ASGIApp:
    """Serves one path, with an operation for each of its methods."""
    allow = ", ".join(operations)

    async def serve(scope: Scope, receive: Receive, send: Send) -> None:
        if scope["type"] != ScopeType.HTTP:
            return
        services: Services = scope["litestar_app"].state["services"]
        headers = headers_of(scope)
        try:
            caller = await admit(services, scope)
            if not (operation := operations.get(scope["method"])):
                raise MethodNotAllowedError(f"this path takes {allow}", {"Allow": allow})
            values = query_values(scope["query_string"], operation.list_fields)
            if operation.method in ("POST", "PATCH"):
                in_body = await read_fields(receive, headers)
                values = (
                    in_body
                    if in_body.get("user_id") or not values
                    else in_body | {"user_id": values.get("user_id")}
                )
            values.update(scope["path_params"])
            reply, incomplete = await operation.run(services, caller, values, request_key(headers))
        except Exception as error:
            await send_refusal(send, refusal_for(error))
            return
        extra = [(b"backstory-incomplete", ", ".join(sorted(incomplete)).encode())] if incomplete else []
        await send_json(send, operation.status, reply, extra)

    return serve


async def read_fields(receive: Receive, headers: Mapping[bytes, bytes]) -> dict[str, Any]:
    body = await read_body(receive, headers)
    return decode_body(body, msgpack=headers.get(b"content-type") == b"application/msgpack")


async def read_body(receive: Receive, headers: Mapping[bytes, bytes]) -> bytes:
    if int(headers.get(b"content-length", 0)) > MAX_REQUEST_BYTES:
        raise TooLargeError(_TOO_LARGE)
    chunks = []
    size = 0
    while True:
        message = await receive()
        if message["type"] != "http.request":
            raise MalformedError("the request was cut off")
        chunks.append(message["body"])
        size += len(message["body"])
        if size > MAX_REQUEST_BYTES:
            raise TooLargeError(_TOO_LARGE)
        if not message["more_body"]:
            return b"".join(chunks)


async def send_json(send: Send, status: int, reply: object, extra: Headers) -> None:
    body = b"" if reply is None else _encode(reply)
    if body:
        extra += [(b"content-type", b"application/json"), (b"content-length", b"%d" % len(body))]
    await send({"type": "http.response.start", "status": status, "headers": extra})
    await send({"type": "http.response.body", "body": body, "more_body": False})


async def send_refusal(send: Send, refusal: RefusedError) -> None:
    headers = [(name.encode(), value.encode()) for name, value in refusal.headers.items()]
    await send_json(send, refusal.status, {"error": refusal.error, "detail": str(refusal)}, headers)


def query_values(query: bytes, lists: Collection[str] = ()) -> dict[str, Any]:
    """A name in `lists` may be repeated; of any other, the last value counts."""
    if not query:
        return {}
    try:
        given = parse_qs(query.decode(), errors="strict")
    except UnicodeDecodeError:
        raise MalformedError("the query string is not valid UTF-8") from None
    return {name: values if name in lists else values[-1] for name, values in given.items()}


def request_key(headers: Mapping[bytes, bytes]) -> str | None:
    if not (key := headers.get(b"idempotency-key")):
        return None
    if len(key) > MAX_ID_CHARS:
        raise InvalidError(f"`Idempotency-Key` holds at most {MAX_ID_CHARS} characters")
    return key.decode("latin-1")
