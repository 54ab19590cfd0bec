"""The whole way from real transcripts to answers, checked against a separate, naive reading of them."""

import json
from collections import Counter

from ingest.capture.agents.claude_code import tools as claude_edits
from ingest.events.files import change_id_of
from tests.ingest.capture.transcripts.builders import read

ALL_TIME = {"start_date": "2025-01-01", "limit": 1000}
# The transcripts' README counts 400. It misses these two, whose results stand above their calls.
ANSWERED_EARLY = {"toolu_019ZphgPhnbMF6WJdZsSJTgh", "toolu_01WEvH3FtEdkZJ6KR7BmwLJe"}


def records_in(path):
    for line in path.read_text().split("\n"):
        while line.strip():
            record, end = json.JSONDecoder().raw_decode(line)
            line = line[end:]
            yield record["data"]["message"] if record.get("data", {}).get("agentId") else record


def edits_in(path):
    """Each successful edit's call id, path, and the file before it if the transcript states that."""
    records = list(records_in(path))
    blocks = [
        (record, block)
        for record in records
        for block in record.get("message", {}).get("content", "")
        if isinstance(block, dict)
    ]
    calls = {block["id"]: block for _, block in blocks if block.get("name") in ("Edit", "MultiEdit", "Write")}
    for record, block in blocks:
        if (call := calls.get(block.get("tool_use_id"))) and not block.get("is_error"):
            result = record.get("toolUseResult", {})
            before = result.get("originalFile", result.get("originalFileContents"))
            yield call["id"], call["input"]["file_path"], before
    for payload in (record.get("payload", {}) for record in records):
        if payload.get("type") == "patch_apply_end" and payload["success"]:
            for file, change in payload["changes"].items():
                yield payload["call_id"], file, change["content"] if change["type"] == "delete" else None


def answers(api):
    changes = api.get("/code-changes", **ALL_TIME)["changes"]
    firsts = {(change["session_id"], change["file_path"]): change["id"] for change in changes}
    originals = {}
    for (session, path), change_id in firsts.items():
        reply = api.request(
            "GET", "/file-checkpoints/reconstruct", {"session_id": session, "file_path": path}
        )
        assert reply.status_code == 404 or reply.json()["exact"]
        originals[change_id] = reply.json().get("content")
    prompts = {
        edit["id"]: edit["prompt"]
        for path in {path for _, path in firsts}
        for group in api.get("/code-changes/explain", file_path=path)["code_changes_by_terminal"]
        for edit in group["edits"]
    }
    others = [
        api.get(route, **ALL_TIME) for route in ("/sessions", "/git-commits/list", "/terminal-logs/list")
    ]
    return changes, originals, prompts, others


def test_real_transcripts_give_every_edit_its_prompt_and_its_original(start_server, shared):
    folder, server = shared / "transcripts", start_server()
    edits = [edit for path in folder.rglob("*.jsonl") for edit in edits_in(path)]
    before = {change_id_of(call, path): content for call, path, content in edits}
    assert len({(call, path) for call, path, _ in edits if call not in ANSWERED_EARLY}) == 400

    report = server.cli_json("import", folder)
    changes, originals, prompts, _ = first_answers = answers(server.api())
    here_documents = {change["id"]: None for change in changes if change["tool_name"] == "shell"}
    assert len(here_documents) == 2
    before |= here_documents
    assert (report["edits"], report["skipped_lines"], report["skipped_events"]) == (len(before), 0, 0)
    assert Counter(change["id"] for change in changes) == Counter(before.keys())
    assert originals == {change_id: before[change_id] for change_id in originals}
    assert sum(content is not None for content in originals.values()) > 40
    assert prompts.keys() == before.keys()
    assert [text for text in prompts.values() if not text or text.startswith("<")] == []

    without_marks = {"BACKSTORY_HOME": str(server.folder / "elsewhere")}
    assert server.cli_json("import", folder, env=without_marks)["new_events"] == 0
    assert server.cli("rebuild").returncode == 0
    assert answers(server.api()) == first_answers


def test_carried_content_is_right_wherever_a_real_transcript_can_tell(shared, monkeypatch):
    verdicts, replaced = Counter(), claude_edits._replaced

    def checking(path, given, result, carried):
        if carried is not None and result.original_file is not None:
            verdicts[carried == result.original_file] += 1
        return replaced(path, given, result, carried)

    monkeypatch.setattr(claude_edits, "_replaced", checking)
    read(shared / "transcripts")
    assert verdicts.keys() == {True}
