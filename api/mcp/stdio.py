"""MCP over stdin and stdout. Each tool call is passed on to a server's /mcp.

The server never reads working files, so this relay adds what a file holds now to a question about its lines.
"""

import asyncio
import os
import uuid
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager, suppress
from typing import Any

import anyio
import msgspec
from mcp.server.stdio import stdio_server
from mcp.types import JSONRPCError, JSONRPCRequest, JSONRPCResponse

from api.client.connection import connect_in
from api.client.working_file import blame_on_disk
from api.mcp.reason_shapes import SHORT_CHARS, line_story
from api.mcp.replies import Extent, Result, UnknownToolError, cut_to_fit, failure, size_of, success
from api.mcp.server import Context, create_server
from api.mcp.shapes import shaped
from ingest.capture.client import Client, ServerRefusedError, UnreachableError
from ingest.capture.ignoring import ignored
from ingest.capture.preferences import capture_destination
from ingest.capture.worktree import find_worktree
from ingest.content.paths import is_secret_file
from ingest.routes.requests import typed_fields
from sql.errors import BackstoryError

_VERSIONS = ("content", "content_base64", "change_id")
_PATIENCE_SECONDS = 10


def serve_stdio() -> None:
    asyncio.run(_serve())


async def _serve() -> None:
    """Each call connects afresh, so it follows a restart or a `login` and sees what the hooks spooled."""

    def answer(name: str, arguments: dict[str, Any]) -> Result:
        with connect_in() as client:
            try:
                return _answer(client, name, arguments)
            except UnreachableError:
                raise
            except BackstoryError as error:  # calling again would not help
                return failure("refused", str(error))

    async def call(_: Context, name: str, arguments: dict[str, Any]) -> Result:
        try:
            return await asyncio.to_thread(answer, name, arguments)
        except ServerRefusedError as error:
            return failure("refused", str(error))
        except BackstoryError as error:
            return failure("unavailable", f"{error} Then call this tool again.")
        except OverflowError:
            return failure("invalid", "a number does not fit in 64 bits")

    server = create_server(call)
    async with stdio_server() as streams, _answering_to_the_end(*streams) as (incoming, outgoing):
        await server.run(incoming, outgoing, server.create_initialization_options())


def _answer(client: Client, name: str, arguments: dict[str, Any]) -> Result:
    if name == "explain_change":
        return _explain(client, arguments)
    return (name == "blame_file" and _blame_here(client, arguments)) or _forward(client, name, arguments)


def _forward(client: Client, name: str, arguments: dict[str, Any]) -> Result:
    params = {"name": name, "arguments": arguments}
    message = {"jsonrpc": "2.0", "id": 1, "method": "tools/call", "params": params}
    # The client repeats a request that got 503, and the key keeps a write from doubling.
    answer = client.request("POST", "/mcp", body=message, headers={"Idempotency-Key": str(uuid.uuid4())})
    if "error" in answer:
        raise UnknownToolError(answer["error"]["message"])
    result: Result = answer["result"]
    return result


def _blame_here(client: Client, arguments: dict[str, Any]) -> Result | None:
    """None if the call is for the server alone to answer."""
    fields = {name: value for name, value in arguments.items() if value is not None}
    file = fields.pop("file_path", None)
    if any(fields.pop(name, None) for name in _VERSIONS) or not _may_read(client, file):
        return None
    room = typed_fields(fields, Extent).room
    blame = msgspec.to_builtins(blame_on_disk(client, file, fields))
    return success(cut_to_fit(shaped("blame_file", blame, fields, room), room))


def _explain(client: Client, arguments: dict[str, Any]) -> Result:
    """The server's explanation, with the line that the file now has at `line_number`."""
    file, number = arguments.get("file_path", ""), arguments.get("line_number")
    if not _may_read(client, file):
        return _forward(client, "explain_change", arguments)
    line, room = None, typed_fields(arguments, Extent).room
    if number:
        with suppress(ServerRefusedError):  # the file is shorter
            blame = blame_on_disk(client, file, {"line_number": number, "user_id": arguments.get("user_id")})
            line = line_story(msgspec.to_builtins(blame.lines[0]), SHORT_CHARS)
            arguments = arguments | {"line_number": None, "max_chars": max(room - size_of(line), 1)}
    result = _forward(client, "explain_change", arguments)
    if result["isError"]:  # several files end in that relative path, and the one that is here is meant
        result = _forward(client, "explain_change", arguments | {"file_path": os.path.abspath(file)})
    if result["isError"] or not number:
        return result
    return success(cut_to_fit(msgspec.json.decode(result["content"][0]["text"]) | {"line": line}, room))


def _may_read(client: Client, file: object) -> bool:
    """An agent gets no more than capture would record: no file outside its repository, none ignored."""
    if not isinstance(file, str) or not os.path.isfile(file):
        return False
    path = os.path.realpath(file)
    here, there = find_worktree(os.getcwd()), find_worktree(path)
    if not here or not there or here.common_dir != there.common_dir or ".git" in path.split("/"):
        return False
    is_private = is_secret_file(path) or bool(ignored([path], there))
    return not is_private and capture_destination(there).url == client.url


@asynccontextmanager
async def _answering_to_the_end(incoming: Any, outgoing: Any) -> AsyncIterator[tuple[Any, Any]]:
    """The same two streams, but the first ends only once its requests are answered.

    The SDK drops the calls under way when its input ends, which a script's pipe does at once.
    """
    to_server, server_reads = anyio.create_memory_object_stream[Any]()
    server_writes, from_server = anyio.create_memory_object_stream[Any]()
    unanswered: dict[object, anyio.Event] = {}

    async def pass_requests() -> None:
        async with to_server, incoming:
            async for item in incoming:
                if isinstance(message := getattr(item, "message", None), JSONRPCRequest):
                    unanswered[message.id] = anyio.Event()
                await to_server.send(item)
            with anyio.move_on_after(_PATIENCE_SECONDS):  # a cancelled request gets no answer
                for answered in list(unanswered.values()):
                    await answered.wait()

    async def pass_answers() -> None:
        async with from_server, outgoing:
            async for item in from_server:
                await outgoing.send(item)
                if isinstance(item.message, JSONRPCResponse | JSONRPCError) and item.message.id in unanswered:
                    unanswered.pop(item.message.id).set()

    async with anyio.create_task_group() as tasks:
        tasks.start_soon(pass_requests)
        tasks.start_soon(pass_answers)
        async with server_writes:
            yield server_reads, server_writes
