"""Plain JSON-RPC, as a script sends it."""

import json
import subprocess
import sys

import jsonschema
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from api.mcp.replies import cut_to_fit, size_of
from api.mcp.tools import tool_definitions
from ingest.limits import MAX_REQUEST_BYTES
from tests.harness.history import Recording, ago


def message(method, **params):
    return {"jsonrpc": "2.0", "id": 7, "method": method, "params": params}


def call(api, tool, **arguments):
    reply = api.http.post(
        f"/mcp/test/{api.space}", json=message("tools/call", name=tool, arguments=arguments)
    )
    assert len(reply.text) < 80_000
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


@pytest.mark.parametrize("at_once", [1, 3, 60])
def test_a_cursor_skips_nothing_that_was_cut(api, at_once):
    texts = [f"{number} " + '"\n' * (200_000 if number == 30 else 900) for number in range(60)]
    times = [ago(minutes=60 - step) for step in range(60)]
    logs = [
        {
            "event_type": "user_prompt",
            "content": text,
            "session_id": "s",
            "timestamp": times[number // at_once],
        }
        for number, text in enumerate(texts)
    ]
    api.post("/terminal-logs/batch", logs=logs)
    pages = [call(api, "list_terminal_logs", limit=1000)]
    while cursor := pages[-1]["next_cursor"]:
        pages.append(call(api, "list_terminal_logs", limit=1000, cursor=cursor))
    assert [int(log["content"].split()[0]) for page in pages for log in page["logs"]] == [*range(60)][::-1]
    assert all(page["truncated"] for page in pages[:-1])
    windows = [call(api, "get_digest_window", max_chars=10**6)]
    while windows[-1]["has_more"]:
        windows.append(call(api, "get_digest_window", max_chars=10**6, cursor=windows[-1]["next_cursor"]))
    assert sum(window["transcript"].count("User: ") for window in windows) == 60


def test_cut_file_content_is_never_exact(api):
    recording = Recording()
    for path, content in [("/big", b"line\n" * 30_000), ("/binary", b"\xff" * 90_000), ("/small", b"a\n")]:
        recording.edit(path, content, content + b"\n")
    recording.send(api)
    big = call(api, "reconstruct_file", file_path="/big", session_id=recording.session)
    assert (big["truncated"], big["exact"], big["content"][:5]) == (True, False, "line\n")
    plan = call(api, "revert_session_changes", session_id=recording.session)["files"]
    assert {f["file_path"]: (f["action"], f["exact"], f["content"], "content_base64" in f) for f in plan} == {
        "/big": ("unavailable", False, None, False),
        "/binary": ("unavailable", False, None, False),
        "/small": ("restore", True, "a\n", False),
    }


@settings(max_examples=30)
@given(st.text(max_size=8), st.integers(1, 30_000), st.integers(1, 40), st.booleans())
def test_any_reply_can_be_cut_to_fit(text, repeats, count, bare):
    items = [{"text": text * repeats, "numbers": [1] * (repeats // 300)}] * count
    cut = cut_to_fit(items if bare else {"items": items, "next_cursor": "c"}, [])
    assert size_of(cut) < 79_000
    assert ("next_cursor" in cut) == (not bare and len(cut["items"]) == count)


def test_a_cut_list_keeps_both_ends():
    events = cut_to_fit({"events": list(range(50_000))}, [])["events"]
    assert (events[0], events[-1]) == (0, 49_999)
