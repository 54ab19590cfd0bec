"""Importing again with a newer importer."""

import pytest

from ingest.capture.transcripts import sending
from ingest.events.conversation import Log, Usage
from ingest.events.files import Checkpoint, Edit
from tests.ingest.capture.transcripts.builders import Claude


@pytest.fixture
def transcript(tmp_path):
    session = (
        Claude().user("first").user("second, about the walrus").reply("ok", id="m", usage={"input_tokens": 9})
    )
    return session.bash("echo walrus > notes.txt").edit("a", "b", "a\n").save(tmp_path / "s1.jsonl")


@pytest.fixture
def import_as_before(run_import, transcript, monkeypatch):
    """An importer that misses shell writes, and misreads prompts, the cause of edits and costs."""

    def misread(deliveries):
        kept = [each for each in deliveries if not getattr(each.event, "path", "").endswith("notes.txt")]
        for event in (each.event for each in kept):
            if isinstance(event, Log) and event.content == "first":
                event.content = "garbled"
            elif isinstance(event, Edit | Checkpoint):
                event.prompt_id = kept[0].event.prompt_id
            elif isinstance(event, Usage):
                event.cost = "1.00"
        return kept

    def run(**options):
        with monkeypatch.context() as older:
            older.setattr(sending, "EDITION", 0)
            return run_import(transcript, select=misread, **options)

    return run


def record(api):
    [group] = api.get("/code-changes/explain", file_path="a.py")["code_changes_by_terminal"]
    logs = api.get("/terminal-logs/list", hours_ago=0)["logs"]
    return (
        [edit["prompt"] for edit in group["edits"]],
        [log["content"] for log in logs],
        api.get("/stats")["total"],
    )


def test_a_newer_importer_leaves_the_record_as_its_own_first_import_would(
    run_import, import_as_before, transcript, api, server
):
    fresh = server.new_space()
    run_import(transcript, space=fresh.space)
    import_as_before()
    assert record(api)[0] == ["garbled"]
    report = run_import(transcript)
    assert (report.prompts, report.edits, report.corrected_events) == (0, 1, 3)
    assert record(api) == record(fresh)
    assert api.get("/terminal-logs/search", query="garbled", hours_ago=0)["count"] == 0
    assert (import_as_before().new_events, run_import(transcript).new_events) == (0, 0)


def test_an_edit_that_now_gets_another_path_is_not_doubled(run_import, import_as_before, transcript, api):
    def past_a_symlink(deliveries):
        for each in deliveries:
            if isinstance(each.event, Edit | Checkpoint):
                each.event.path = each.event.path.replace("a.py", "target.py")
        return deliveries

    import_as_before()
    run_import(transcript, select=past_a_symlink)
    changes = api.get("/code-changes", hours_ago=0)["changes"]
    assert sorted(change["file_path"].rpartition("/")[2] for change in changes) == ["a.py", "notes.txt"]
    assert record(api)[0] == ["second, about the walrus"]


def test_what_was_forgotten_stays_gone(run_import, import_as_before, transcript, start_server, tmp_path):
    server = start_server()
    import_as_before(url=server.url, space=None)
    assert server.cli("forget", "--text", "walrus", "--yes").returncode == 0
    assert run_import(transcript, url=server.url, space=None).corrected_events == 3
    server.cli("export", tmp_path / "log.jsonl")
    assert b"walrus" not in (tmp_path / "log.jsonl").read_bytes()
    assert "No edit" in server.cli("log", "notes.txt").stdout
    assert server.cli("verify").returncode == 0
