"""MCP over stdin and stdout. Each tool call is passed on to a server's /mcp."""

import asyncio
import uuid
from typing import Any

from mcp.server.stdio import stdio_server

from api.client.connection import connect
from api.mcp.last_answers import answering_to_the_end
from api.mcp.results import Result, UnknownToolError, failure
from api.mcp.server import Context, create_server
from api.mcp.working_files import blame_here, with_present_line
from ingest.capture.client import Client, ServerRefusedError
from sql.errors import BackstoryError


def serve_stdio() -> None:
    asyncio.run(_serve())


async def _serve() -> None:
    """Each call connects afresh, so it follows a restart or a `login` and sees what the hooks spooled."""

    def answer(name: str, arguments: dict[str, Any]) -> Result:
        with connect() as client:
            if name == "blame_file" and (blame := blame_here(client, arguments)):
                return blame
            result = _forward(client, name, arguments)
            return with_present_line(client, arguments, result) if name == "explain_change" else result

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
    async with stdio_server() as streams, answering_to_the_end(*streams) as (incoming, outgoing):
        await server.run(incoming, outgoing, server.create_initialization_options())


def _forward(client: Client, name: str, arguments: dict[str, Any]) -> Result:
    params = {"name": name, "arguments": arguments}
    message = {"jsonrpc": "2.0", "id": 1, "method": "tools/call", "params": params}
    # The client repeats a request that got 503, and the key keeps a write from doubling.
    answer = client.request("POST", "/mcp", body=message, headers={"Idempotency-Key": str(uuid.uuid4())})
    if "error" in answer:
        raise UnknownToolError(answer["error"]["message"])
    result: Result = answer["result"]
    return result
