"""Plain JSON-RPC, as a script sends it."""

import json
import subprocess
import sys

import jsonschema
import pytest

from api.mcp.tools import tool_definitions
from ingest.limits import MAX_REQUEST_BYTES


def message(method, **params):
    return {"jsonrpc": "2.0", "id": 7, "method": method, "params": params}


def call(api, tool, **arguments):
    reply = api.http.post(
        f"/mcp/test/{api.space}", json=message("tools/call", name=tool, arguments=arguments)
    )
    return json.loads(reply.json()["result"]["content"][0]["text"])


@pytest.mark.parametrize("path", ["/mcp", "/mcp/", "/mcp/claude-code/a%40b.c"])
@pytest.mark.parametrize("accept", [None, "*/*", "application/json", "text/event-stream"])
def test_a_post_needs_no_handshake_and_no_headers(server, path, accept):
    for body in (message("tools/list"), message("tools/call", name="list_sessions")):
        request = server.http.build_request("POST", path, content=b"\xef\xbb\xbf" + json.dumps(body).encode())
        del request.headers["accept"]
        request.headers.update({"accept": accept} if accept else {})
        reply = server.http.send(request).json()
        assert (reply["id"], "result" in reply, reply["result"].get("isError", False)) == (7, True, False)


def test_the_url_names_the_space(server, api):
    project = server.api(f"{api.space}/shop")
    call(project, "remember", entity="e", content="c", file_paths=["a.py"])
    assert len(project.get("/files/recall", path_substring="a.py")["linked_memories"]) == 1
    assert call(api, "recall_file", path_substring="a.py")["linked_memories"] == []
    assert call(api, "list_sessions", user_id=project.space)["error"] == "forbidden"


@pytest.mark.parametrize(
    ("options", "status", "cause"),
    [
        ({"json": message("tools/list"), "headers": {"Origin": "http://example.com"}}, 403, "Origin"),
        ({"content": b'{"jsonrpc": '}, 400, "-32700"),
        ({"content": b"[]"}, 422, "object"),
        ({"content": b"{}"}, 400, "error"),
        ({"content": b'{"a":' + b"[" * 64 + b"]" * 64 + b"}"}, 422, "64 levels"),
        ({"content": b" " * (MAX_REQUEST_BYTES + 1)}, 413, "32 MB"),
        ({"json": message("tools/call", name="nothing")}, 200, "-32602"),
        ({"json": message("tools/call", name="recall_file", arguments=[])}, 200, "-32602"),
        ({"json": message("tools/call", name="recall_file")}, 200, "path_substring"),
        ({"json": message("nothing")}, 200, "-32601"),
    ],
    ids=range(10),
)
def test_a_bad_request_is_refused_with_its_cause(server, options, status, cause):
    reply = server.http.post("/mcp", **options)
    assert (reply.status_code, cause in reply.text) == (status, True)


def test_there_is_no_stream_to_get(server):
    assert server.http.get("/mcp").status_code == 405


def test_the_server_starts_without_the_sdk():
    check = "import sys, api.app; sys.exit('mcp' in sys.modules)"
    assert subprocess.run([sys.executable, "-c", check]).returncode == 0


@pytest.mark.parametrize("tool", tool_definitions(), ids=lambda tool: tool["name"])
def test_a_tool_says_when_to_use_it_and_types_its_parameters(tool):
    jsonschema.Draft202012Validator.check_schema(tool["inputSchema"])
    assert "Use it " in tool["description"]
    assert all("type" in field or "anyOf" in field for field in tool["inputSchema"]["properties"].values())
    writes = tool["name"] in ("remember", "revert_session_changes", "reforge_chronicle")
    assert tool["annotations"]["readOnlyHint"] != writes


def test_the_list_of_tools_is_short(server):
    assert len(json.dumps(server.http.post("/mcp", json=message("tools/list")).json())) < 12_000
