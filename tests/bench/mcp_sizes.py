"""`python -m tests.bench.mcp_sizes URL`: the sizes of the tools' default replies, for all a server holds.

Each tool is asked about every session, chronicle and edited file, and the search about everyday words.
"""

import json
import statistics
import sys
from collections import defaultdict

from ingest.capture.client import Client

WORDS = ("error", "test", "fail*", "commit", "README.md", '"go test"')


def calls(client):
    everything = {"hours_ago": 0}
    for tool in ("list_code_changes", "list_git_commits", "list_terminal_logs", "list_sessions"):
        yield tool, everything
    yield "list_chronicles", {}
    yield from (("search_terminal_logs", everything | {"query": word}) for word in WORDS)
    files = {}
    for session in client.get("/api/v1/sessions", hours_ago=0, limit=1000)["sessions"]:
        named = {"session_id": session["session_id"]}
        for tool in ("get_timeline", "list_terminal_logs", "get_digest_window", "list_code_changes"):
            yield tool, named
        yield from ((tool, named) for tool in ("list_git_commits", "revert_session_changes"))
        for change in client.get("/api/v1/code-changes", **named, hours_ago=0, limit=1000)["changes"]:
            files.setdefault(change["file_path"], change["id"])
    for path, change_id in files.items():
        file = {"file_path": path}
        yield from ((tool, file) for tool in ("blame_file", "explain_change", "get_code_diff"))
        yield "list_file_versions", file | everything
        yield "reconstruct_file", file | {"change_id": change_id}
        yield "recall_file", {"path_substring": path.rpartition("/")[2]}
    for chronicle in client.get("/api/v1/volundr/chronicles", limit=200):
        yield from (
            (tool, {"chronicle_id": chronicle["id"]}) for tool in ("get_chronicle", "get_chronicle_chain")
        )


def answers(client):
    for tool, arguments in list(calls(client)):
        call = {
            "jsonrpc": "2.0",
            "id": 1,
            "method": "tools/call",
            "params": {"name": tool, "arguments": arguments},
        }
        result = client.post("/mcp", call)["result"]
        text = result["content"][0]["text"]
        if result.get("isError"):  # such as a file whose content the record does not determine
            assert json.loads(text)["error"] in ("not_found", "invalid"), text
        else:
            yield tool, arguments, text


def main(url):
    texts = defaultdict(list)
    with Client(url) as client:
        for tool, _, text in answers(client):
            texts[tool].append(text)
    print(f"{'tool':24} {'calls':>6} {'median':>7} {'largest':>8} {'shortened':>10}")
    for tool, own in sorted(texts.items()):
        sizes, shortened = list(map(len, own)), sum("truncated" in json.loads(text) for text in own)
        print(f"{tool:24} {len(own):6} {statistics.median(sizes):7,.0f} {max(sizes):8,} {shortened:10}")


if __name__ == "__main__":
    main(sys.argv[1])
