"""The SDK's own client, over both transports and both generations of the protocol."""

import json
import subprocess

import pytest
from mcp import Client, MCPError, StdioServerParameters, types

from api.mcp.tools import TOOLS
from ingest.capture.agents import setup_of
from tests.harness.history import Recording
from tests.harness.project import RETRY, START, Project
from tests.harness.server import BACKSTORY, environment, free_port

pytestmark = pytest.mark.filterwarnings("ignore::mcp.MCPDeprecationWarning")  # roots


async def give_roots(_):
    return types.ListRootsResult(roots=[types.Root(uri="file:///in")])


async def answer(client, tool, **arguments):
    result = await client.call_tool(tool, arguments)
    assert not result.is_error, result
    return json.loads(result.content[0].text)


@pytest.mark.parametrize(
    ("transport", "mode", "scoped_edits"),
    [("stdio", "legacy", 1), ("stdio", "auto", 1), ("http", "auto", 1), ("http", "legacy", 2)],
)
async def test_tools_answer_as_their_routes_do(server, api, transport, mode, scoped_edits):
    recording = Recording()
    recording.prompt("Add a cache")
    for path in ("/in/a.py", "/out/a.py"):
        recording.edit(path, b"a\n", b"b\n")
    recording.send(api)
    stdio = StdioServerParameters(command=BACKSTORY, args=["mcp"], env=server.env, cwd=server.folder)
    target = stdio if transport == "stdio" else f"{server.url}/mcp"
    async with Client(target, mode=mode, list_roots_callback=give_roots) as client:
        assert [tool.name for tool in (await client.list_tools()).tools] == list(TOOLS)
        await answer(client, "remember", entity="e", content="c", file_paths=["a.py"], user_id=api.space)
        question = {"path_substring": "a.py", "user_id": api.space}
        found = await answer(client, "recall_file", **question)
        assert found == api.get("/files/recall", **question)
        assert (found["total_edits"], found["linked_memories"][0]["preview"]) == (2, "c")
        scoped = await answer(client, "recall_file", scope_to_roots=True, **question)
        assert scoped["total_edits"] == scoped_edits
        failed = await client.call_tool("get_code_diff", {"change_id": "nothing"})
        assert (failed.is_error, json.loads(failed.content[0].text)["error"]) == (True, "not_found")
        with pytest.raises(MCPError, match="recall_file"):
            await client.call_tool("recall", {})


def test_stdio_lists_tools_and_explains_itself_while_the_server_is_away(tmp_path):
    env = environment(tmp_path, url=f"http://127.0.0.1:{free_port()}")
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "text": True}
    with subprocess.Popen([BACKSTORY, "mcp"], env=env, cwd=tmp_path, **pipes) as process:

        def send(**message):
            print(json.dumps({"jsonrpc": "2.0", **message}), file=process.stdin, flush=True)
            return json.loads(process.stdout.readline())["result"] if "id" in message else None

        hello = {"capabilities": {}, "clientInfo": {"name": "plain", "version": "1"}}
        greeted = send(id=1, method="initialize", params=hello | {"protocolVersion": "2025-06-18"})
        assert greeted["protocolVersion"] == "2025-06-18"
        send(method="notifications/initialized")
        assert len(send(id=2, method="tools/list")["tools"]) == len(TOOLS)
        call = {"name": "recall_file", "arguments": {"path_substring": "a", "scope_to_roots": True}}
        failed = send(id=3, method="tools/call", params=call)
        assert failed["isError"]
        assert env["BACKSTORY_URL"] in failed["content"][0]["text"]
        assert (process.communicate(timeout=30)[0], process.returncode) == ("", 0)


async def test_a_server_that_cursor_starts_in_the_home_folder_answers_for_the_workspace(server, tmp_path):
    project = Project(server, tmp_path / "shop")
    (project.folder / "net.py").write_text(f"# by hand\n{START}{RETRY}")
    variables = {
        name: text.replace("${workspaceFolder}", str(project.folder))
        for name, text in setup_of("cursor").server["env"].items()
    }
    stdio = StdioServerParameters(
        command=BACKSTORY, args=["mcp"], env=server.env | variables, cwd=server.folder
    )
    (project.folder / "logo.png").write_bytes(b"\0")
    async with Client(stdio) as client:
        binary = json.loads((await client.call_tool("blame_file", {"file_path": "logo.png"})).content[0].text)
        assert binary == {
            "error": "refused",
            "detail": "logo.png is a binary file, which has no lines to trace.",
        }
        [line] = (await answer(client, "blame_file", file_path="net.py", line_number=6))["lines"]
    assert (line["text"].strip(), line["prompt"]) == ("def with_retries(action):", "Retry failed requests")
