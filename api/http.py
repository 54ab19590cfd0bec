"""Reading a request, and saying why it was refused. REST, MCP and the page share these."""

import asyncio
import socket
import traceback
from collections.abc import Collection, Mapping
from typing import Any
from urllib.parse import parse_qs

import asyncpg
import structlog
from litestar.types import ASGIApp, Receive, Send

from ingest.limits import MAX_ID_CHARS, MAX_REQUEST_BYTES
from ingest.refusals import InvalidError, MalformedError, RefusedError, TooLargeError, UnavailableError
from ingest.routes.requests import decode_body
from sql import system
from sql.connections import DATABASE_AWAY

_TOO_LARGE = f"a request holds at most {MAX_REQUEST_BYTES >> 20} MB"
CORK = "cork"  # a key in the `state` of each ASGI scope
log = structlog.get_logger()


def headers_of(scope: Any) -> dict[bytes, bytes]:
    """An ASGI request's headers by lower-case name, gathered once."""
    if (headers := scope.get("headers_by_name")) is None:
        headers = scope["headers_by_name"] = dict(scope["headers"])
    return headers  # type: ignore[no-any-return]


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


def stops_when_abandoned(app: ASGIApp) -> ASGIApp:
    """Middleware that cancels a request whose client leaves before the answer has begun."""

    async def run(scope: Any, receive: Receive, send: Send) -> None:
        messages: asyncio.Queue[Any] = asyncio.Queue(1)
        is_answered = False

        async def listen() -> None:
            while (message := await receive())["type"] != "http.disconnect" or is_answered:
                await messages.put(message)
            deadline.reschedule(0)

        async def answer(message: Any) -> None:
            nonlocal is_answered
            is_answered = True
            await send(message)

        try:
            async with asyncio.timeout(None) as deadline:
                listening = asyncio.create_task(listen())
                try:
                    await app(scope, messages.get, answer)
                finally:
                    listening.cancel()
        except TimeoutError:
            if not deadline.expired():
                raise

    return run


class Cork:
    """Within this context Linux holds back what is sent, so that a reply's head and body share a packet.

    That pays only on a busy connection, so the first reply, which is a hook's only one, goes as it is.
    """

    def __init__(self, accepted: socket.socket) -> None:
        self._accepted: socket.socket | None = accepted
        self._socket: socket.socket | None = None

    def __enter__(self) -> None:
        if self._socket:
            self._socket.setsockopt(socket.IPPROTO_TCP, system.TCP_CORK, True)

    def __exit__(self, *_: object) -> None:
        if self._socket:
            self._socket.setsockopt(socket.IPPROTO_TCP, system.TCP_CORK, False)
        elif (accepted := self._accepted) and system.is_linux():
            # The event loop's stand-in for the socket would copy the descriptor for every option that is set.
            self._socket = socket.socket(accepted.family, accepted.type, accepted.proto, accepted.fileno())

    def let_go(self) -> None:
        """Call this before the event loop closes the socket."""
        if self._socket:
            self._socket.detach()
        self._accepted = self._socket = None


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


class InternalError(RefusedError):
    status, error = 500, "internal"


def refusal_for(error: Exception) -> RefusedError:
    """What to tell the caller about any failure."""
    if isinstance(error, RefusedError):
        return error
    if isinstance(error, DATABASE_AWAY):
        return UnavailableError(f"Postgres is not answering ({type(error).__name__}); ask again in a moment")
    if isinstance(error, asyncpg.UndefinedTableError | asyncpg.UndefinedColumnError):
        return UnavailableError("a view is being rebuilt for this version; ask again in a moment")
    # The message may quote what a user sent, so only the place is logged.
    places = [f"{frame.filename}:{frame.lineno}" for frame in traceback.extract_tb(error.__traceback__)]
    log.error("request failed", error=type(error).__name__, places=places)
    return InternalError("this is a fault in Backstory; the server's log says where")
