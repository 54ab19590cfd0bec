"""Timelines and drafts of real transcripts, checked against a separate, naive reading of them."""

import json
import re
from collections import Counter

from tests.harness.postgres import fetch
from tests.harness.server import wait_until
from tests.harness.volundr import Volundr

COUNTS = ("input_tokens", "output_tokens", "cache_read_input_tokens", "cache_creation_input_tokens")


def messages_in(value):
    if isinstance(value, dict):
        if value.get("role") == "assistant" and value.get("usage"):
            yield value
        for name in ("data", "message"):
            yield from messages_in(value.get(name))


def claude_tokens(folder):
    """The largest count that each reply was given, in whichever file."""
    replies = Counter()
    for path in folder.rglob("*.jsonl"):
        text, offset = path.read_text(), 0
        while start := re.compile(r"\S").search(text, offset):
            record, offset = json.JSONDecoder().raw_decode(text, start.start())
            for message in messages_in(record):
                tokens = sum(message["usage"].get(name) or 0 for name in COUNTS)
                replies[message["id"]] = max(replies[message["id"]], tokens)
    return replies.total()


def test_real_sessions_have_true_timelines_and_chronicles_that_survive_a_rebuild(start_server, shared):
    server = start_server()
    api, volundr = server.api(), Volundr(server.api())
    sessions = server.cli_json("import", shared / "transcripts")["sessions"]
    drafts = volundr.get("/chronicles")
    assert len(drafts) == sessions
    for draft in drafts:
        timeline = volundr.timeline(draft["session_id"])
        lines = {}
        for change in api.get("/code-changes", session_id=draft["session_id"], hours_ago=0, limit=1000)[
            "changes"
        ]:
            added, removed = lines.get(change["file_path"], (0, 0))
            lines[change["file_path"]] = added + change["lines_added"], removed + change["lines_removed"]
        assert {file["path"]: (file["ins"], file["del"]) for file in timeline["files"]} == lines
        assert sum(timeline["token_burn"]) == draft["token_usage"] > 0
        assert all(draft[name] for name in ("project", "model", "summary", "cost", "duration_seconds"))
    counted = sum(draft["token_usage"] for draft in drafts if draft["ai_tool"] == "claude-code")
    assert counted == claude_tokens(shared / "transcripts" / "claude-code")

    stored = "SELECT FROM views.summaries WHERE draft IS NOT NULL"
    wait_until(lambda: len(fetch(server.database_url, stored)) == sessions)
    assert volundr.get("/chronicles") == drafts

    volundr.edit(drafts[0]["id"], summary="Mine", tags=["kept"], status="complete")
    child = volundr.reforge(drafts[0]["id"])["chronicle_id"]
    grandchild = volundr.reforge(child)["chronicle_id"]
    volundr.delete(child)
    volundr.delete(drafts[1]["id"])
    before = volundr.get("/chronicles")
    assert [server.cli(command).returncode for command in ("verify", "rebuild")] == [0, 0]
    assert (volundr.get("/chronicles"), volundr.chain(grandchild)) == (before, [drafts[0]["id"], grandchild])
